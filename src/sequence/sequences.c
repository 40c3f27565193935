/* Batches of sequences: three arrays under one handle. */
#include "sequence/sequences.h"

#include "base/text.h"
#include "ops/core/shapes.h"
#include "ops/sparse/segments.h"

#include <inttypes.h>
#include <ndengine/ndengine.h>

nde_sequences *nde_sequences_retain(nde_sequences *batch)
{
    if (batch)
        nde_retain(batch->object.handle);
    return batch;
}

void nde_sequences_release(nde_sequences *batch)
{
    if (batch)
        nde_release(batch->object.handle);
}

bool nde_check_batch(nde_scope *s, const char *call, const nde_sequences *batch)
{
    if (nde_scope_enter(s, call) && !batch)
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: the batch is NULL", call);
    return batch && nde_scope_is_ok(s);
}

nde_sequences *nde_keep_batch(nde_scope *s, int64_t mark, nde_array *steps, nde_array *lengths, nde_array *starts)
{
    nde_array *handle =
        nde_object_new(s, "sequences", NDE_SEQUENCES, sizeof(nde_sequences), NDE_N_BATCH_PARTS, NDE_BOOL, NDE_SCALAR);
    if (handle) {
        handle->object->parts[NDE_BATCH_STEPS] = nde_retain(steps);
        handle->object->parts[NDE_BATCH_LENGTHS] = nde_retain(lengths);
        handle->object->parts[NDE_BATCH_STARTS] = nde_retain(starts);
    }
    nde_scope_keep_only(s, mark, handle);
    return handle ? (nde_sequences *)handle->object : NULL;
}

nde_sequences *nde_sequences_from_arrays(nde_scope *s, nde_array *steps, nde_array *lengths, nde_array *starts)
{
    if (!nde_scope_enter(s, "sequences_from_arrays"))
        return NULL;
    const int64_t mark = s->n_handles;
    lengths = nde_segment_lengths(s, steps, lengths, starts);
    return nde_keep_batch(s, mark, steps, lengths, nde_as_read_only(s, nde_full_like(s, lengths, starts, NDE_BOOL)));
}

static bool check_host_lengths(nde_scope *s, const char *call, const nde_array *steps, const int64_t *lengths,
                               int64_t count)
{
    if (!steps || count < 0 || (count > 0 && !lengths))
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT,
                              "%s: the steps or lengths are NULL, or the count of %" PRId64 " is negative", call,
                              count);
    if (steps->ndim == 0)
        return nde_scope_fail(s, NDE_ERROR_SHAPE, "%s: the steps need an axis", call);
    int64_t total = 0;
    for (int64_t i = 0; i < count; i++) {
        if (lengths[i] < 0)
            return nde_scope_fail(s, NDE_ERROR_SHAPE, "%s: sequence %" PRId64 " has length %" PRId64, call, i,
                                  lengths[i]);
        total = nde_saturating_sum(total, lengths[i]);
    }
    return total == steps->shape[0] || steps->shape[0] == NDE_OPEN ||
           nde_scope_fail(s, NDE_ERROR_SHAPE, "%s: the lengths add up to %" PRId64 ", but there are %" PRId64 " steps",
                          call, total, steps->shape[0]);
}

nde_sequences *nde_sequences_create(nde_scope *s, nde_array *steps, const int64_t *lengths, const bool *starts,
                                    int64_t count)
{
    const char *call = "sequences_create";
    if (!nde_scope_enter(s, call) || !check_host_lengths(s, call, steps, lengths, count))
        return NULL;
    const nde_storage *storage = nde_storage_of(steps);
    if (storage && storage->engine != s->engine) {
        nde_refuse_array(s, call, steps);
        return NULL;
    }
    const int64_t mark = s->n_handles;
    nde_device *own = s->device;
    s->device = storage ? storage->device : own;
    nde_array *stored = nde_as_read_only(s, NDE_FROM_HOST(s, lengths, count, &count, 1));
    nde_array *flags =
        nde_as_read_only(s, starts ? NDE_FROM_HOST(s, starts, count, &count, 1) : nde_ones(s, NDE_BOOL, &count, 1));
    s->device = own;
    return nde_keep_batch(s, mark, steps,
                          steps->shape[0] == NDE_OPEN ? nde_segment_lengths(s, steps, stored, flags) : stored, flags);
}

static nde_array *vector_input(nde_scope *s, const char *name, const char *suffix, nde_dtype dtype)
{
    nde_text text = {0};
    nde_text_add(&text, "%s%s", name, suffix);
    if (text.failed)
        nde_scope_fail(s, NDE_ERROR_MEMORY, "sequences_input: out of memory for a name");
    nde_array *input = nde_input(s, text.data, dtype, NDE_SHAPE(NDE_OPEN));
    nde_free(text.data);
    return input;
}

nde_sequences *nde_sequences_input(nde_scope *s, const char *name, nde_dtype dtype, const int64_t *sample_shape,
                                   int32_t sample_ndim, bool sparse)
{
    if (!nde_scope_enter(s, "sequences_input") ||
        !nde_check_list(s, "sequences_input", "sample shape", sample_shape, sample_ndim))
        return NULL;
    const int64_t mark = s->n_handles;
    int64_t shape[NDE_MAX_NDIM + 1] = {NDE_OPEN};
    for (int32_t axis = 0; axis < sample_ndim; axis++)
        shape[axis + 1] = sample_shape[axis];
    nde_array *steps = (sparse ? nde_sparse_input : nde_input)(s, name, dtype, shape, sample_ndim + 1);
    if (!steps)
        return NULL;
    nde_array *lengths = vector_input(s, name, ".lengths", NDE_INT64);
    nde_sequences *batch = nde_sequences_from_arrays(s, steps, lengths, vector_input(s, name, ".starts", NDE_BOOL));
    nde_scope_keep_only(s, mark, batch ? batch->object.handle : NULL);
    return batch;
}

nde_sequences *nde_sequences_with_steps(nde_scope *s, nde_sequences *batch, nde_array *steps)
{
    const char *call = "sequences_with_steps";
    if (!nde_check_batch(s, call, batch))
        return NULL;
    const nde_array *old = nde_batch_part(batch, NDE_BATCH_STEPS);
    nde_array *lengths = nde_batch_part(batch, NDE_BATCH_LENGTHS), *starts = nde_batch_part(batch, NDE_BATCH_STARTS);
    if (!steps)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: the steps are NULL", call);
    if (steps->ndim == 0 || !nde_extents_agree(steps->shape[0], old->shape[0]))
        return nde_scope_fail(s, NDE_ERROR_SHAPE, "%s: shape %s does not have the steps of %s", call,
                              NDE_SHAPE_TEXT(steps), NDE_SHAPE_TEXT(old));
    const int64_t mark = s->n_handles;
    return nde_keep_batch(s, mark, steps, nde_segment_lengths(s, steps, lengths, starts), starts);
}

int64_t nde_sequences_count(const nde_sequences *batch)
{
    return batch ? nde_batch_part(batch, NDE_BATCH_LENGTHS)->size : -1;
}

static nde_array *hold_part(nde_scope *s, const char *call, const nde_sequences *batch, int part)
{
    return nde_check_batch(s, call, batch) ? nde_scope_hold(s, nde_batch_part(batch, part)) : NULL;
}

nde_array *nde_sequences_steps(nde_scope *s, nde_sequences *batch)
{
    return hold_part(s, "sequences_steps", batch, NDE_BATCH_STEPS);
}

nde_array *nde_sequences_lengths(nde_scope *s, nde_sequences *batch)
{
    return hold_part(s, "sequences_lengths", batch, NDE_BATCH_LENGTHS);
}

nde_array *nde_sequences_starts(nde_scope *s, nde_sequences *batch)
{
    return hold_part(s, "sequences_starts", batch, NDE_BATCH_STARTS);
}

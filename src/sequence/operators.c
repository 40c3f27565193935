/* Operators on batches of sequences. They never look at an extent, so they serve symbols too. */
#include "ops/core/shapes.h"
#include "ops/shape/like.h"
#include "ops/sparse/segments.h"
#include "sequence/sequences.h"

#include <ndengine/ndengine.h>

/* ---- Padding ---- */

nde_array *nde_sequences_pad(nde_scope *s, nde_sequences *batch, nde_array **mask)
{
    nde_array *results[2] = {0};
    if (nde_check_batch(s, "sequences_pad", batch)) {
        const int64_t mark = s->n_handles;
        nde_array *lengths = nde_batch_part(batch, NDE_BATCH_LENGTHS);
        results[0] = nde_segment_pad(s, nde_batch_part(batch, NDE_BATCH_STEPS), lengths);
        if (mask) {
            nde_array *firsts = nde_minimum(s, lengths, nde_batch_part(batch, NDE_BATCH_STARTS));
            results[1] = nde_add(s, nde_astype(s, nde_segment_mask(s, results[0], lengths), NDE_UINT8),
                                 nde_segment_mask(s, results[0], firsts));
        }
        nde_scope_keep_these(s, mark, results, mask ? 2 : 1);
    }
    if (mask)
        *mask = results[1];
    return results[0];
}

nde_sequences *nde_sequences_unpad(nde_scope *s, nde_array *padded, nde_array *lengths, nde_array *starts)
{
    if (!nde_scope_enter(s, "sequences_unpad"))
        return NULL;
    const int64_t mark = s->n_handles;
    nde_array *steps = nde_getitem(s, padded, &(nde_index)NDE_BY(nde_segment_mask(s, padded, lengths)), 1);
    nde_sequences *batch = nde_sequences_from_arrays(s, steps, lengths, starts);
    nde_scope_keep_only(s, mark, batch ? batch->object.handle : NULL);
    return batch;
}

/* ---- One result for each sequence ---- */

/* A vector, with axes added so that it broadcasts along the first axis of the steps. */
static nde_array *as_column(nde_scope *s, nde_array *vector, const nde_array *steps)
{
    int64_t later[NDE_MAX_NDIM];
    return nde_expand_dims(s, vector, later, nde_list_axes(later, ~UINT64_C(1), steps->ndim));
}

static nde_array *ends_of(nde_scope *s, nde_array *lengths)
{
    return nde_cumulative_sum(s, lengths, 0, false);
}

static nde_array *reduce(nde_scope *s, const char *call, nde_sequences *batch,
                         nde_array *(*formula)(nde_scope *s, nde_array *steps, nde_array *lengths))
{
    if (!nde_check_batch(s, call, batch))
        return NULL;
    const int64_t mark = s->n_handles;
    const char *outside = s->outermost;
    s->outermost = outside ? outside : call;
    nde_array *result = formula(s, nde_batch_part(batch, NDE_BATCH_STEPS), nde_batch_part(batch, NDE_BATCH_LENGTHS));
    s->outermost = outside;
    return nde_scope_keep_only(s, mark, result);
}

static nde_array *sum_of(nde_scope *s, nde_array *steps, nde_array *lengths)
{
    return nde_segment_sum(s, steps, lengths, NDE_DEFAULT_DTYPE);
}

nde_array *nde_sequences_sum(nde_scope *s, nde_sequences *batch)
{
    return reduce(s, "sequences_sum", batch, sum_of);
}

static nde_array *mean_of(nde_scope *s, nde_array *steps, nde_array *lengths)
{
    nde_array *mean = nde_divide(s, nde_segment_sum(s, steps, lengths, NDE_FLOAT64),
                                 as_column(s, nde_segment_nonempty(s, lengths), steps));
    return nde_in_dtype(s, mean, nde_is_float(steps->dtype) ? steps->dtype : NDE_FLOAT64);
}

nde_array *nde_sequences_mean(nde_scope *s, nde_sequences *batch)
{
    return reduce(s, "sequences_mean", batch, mean_of);
}

static nde_array *max_of(nde_scope *s, nde_array *steps, nde_array *lengths)
{
    return nde_segment_max(s, steps, nde_segment_nonempty(s, lengths));
}

nde_array *nde_sequences_max(nde_scope *s, nde_sequences *batch)
{
    return reduce(s, "sequences_max", batch, max_of);
}

static nde_array *first_of(nde_scope *s, nde_array *steps, nde_array *lengths)
{
    return nde_take(s, steps, nde_subtract(s, ends_of(s, lengths), nde_segment_nonempty(s, lengths)), 0);
}

nde_array *nde_sequences_first(nde_scope *s, nde_sequences *batch)
{
    return reduce(s, "sequences_first", batch, first_of);
}

static nde_array *last_of(nde_scope *s, nde_array *steps, nde_array *lengths)
{
    return nde_take(s, steps, nde_subtract(s, ends_of(s, nde_segment_nonempty(s, lengths)), nde_int(s, 1)), 0);
}

nde_array *nde_sequences_last(nde_scope *s, nde_sequences *batch)
{
    return reduce(s, "sequences_last", batch, last_of);
}

/* ---- Shifting ---- */

/* `value` as one step for each sequence. An empty slice of the steps gives the samples' shape without reading them. */
static nde_array *step_for_each(nde_scope *s, const nde_sequences *batch, nde_array *value)
{
    nde_array *steps = nde_batch_part(batch, NDE_BATCH_STEPS);
    nde_array *sample = nde_any(s, nde_slice(s, steps, 0, 0, 0, 1), NDE_AXES(0), true);
    nde_array *like = nde_broadcast_like(s, as_column(s, nde_batch_part(batch, NDE_BATCH_LENGTHS), steps), &sample, 1);
    return nde_full_like(s, like, value, steps->dtype);
}

/* `pool` is a step for each sequence, and then the batch's own. A step takes the former if it has no neighbour. */
static nde_array *shifted_steps(nde_scope *s, const nde_sequences *batch, nde_array *pool, int64_t neighbour)
{
    nde_array *lengths = nde_batch_part(batch, NDE_BATCH_LENGTHS), *ends = ends_of(s, lengths);
    nde_array *ids = nde_segment_ids(s, nde_batch_part(batch, NDE_BATCH_STEPS), lengths),
              *positions = nde_positions_like(s, ids);
    nde_array *edges = nde_subtract(s, ends, neighbour < 0 ? lengths : nde_int(s, 1));
    nde_array *sources =
        nde_add(s, nde_add(s, positions, nde_int(s, neighbour)), nde_size_over(s, lengths, 1, NDE_INT64));
    return nde_take(s, pool, nde_where(s, nde_equal(s, positions, nde_take(s, edges, ids, 0)), ids, sources), 0);
}

static nde_array *pool_of(nde_scope *s, const nde_sequences *batch, nde_array *outside)
{
    return nde_concat(s, (nde_array *[]){outside, nde_batch_part(batch, NDE_BATCH_STEPS)}, 2, 0);
}

nde_sequences *nde_sequences_shift(nde_scope *s, nde_sequences *batch, nde_array *initial, nde_array *carried,
                                   nde_array **state)
{
    if (state)
        *state = NULL;
    if (!nde_check_batch(s, "sequences_shift", batch))
        return NULL;
    const int64_t mark = s->n_handles;
    nde_array *lengths = nde_batch_part(batch, NDE_BATCH_LENGTHS), *starts = nde_batch_part(batch, NDE_BATCH_STARTS);
    nde_array *anew = as_column(s, starts, nde_batch_part(batch, NDE_BATCH_STEPS));
    nde_array *pool =
        pool_of(s, batch, nde_where(s, anew, step_for_each(s, batch, initial), step_for_each(s, batch, carried)));
    nde_array *next = NULL;
    if (state) {
        nde_array *lasts =
            nde_add(s, nde_subtract(s, ends_of(s, lengths), nde_int(s, 1)), nde_size_over(s, lengths, 1, NDE_INT64));
        next = nde_retain(nde_take(s, pool, nde_where(s, lengths, lasts, nde_positions_like(s, lengths)), 0));
    }
    nde_sequences *shifted = nde_keep_batch(s, mark, shifted_steps(s, batch, pool, -1), lengths, starts);
    if (state)
        *state = nde_scope_hold(s, next);
    nde_release(next);
    return nde_scope_is_ok(s) ? shifted : NULL;
}

nde_sequences *nde_sequences_shift_back(nde_scope *s, nde_sequences *batch, nde_array *final)
{
    if (!nde_check_batch(s, "sequences_shift_back", batch))
        return NULL;
    const int64_t mark = s->n_handles;
    nde_array *steps = shifted_steps(s, batch, pool_of(s, batch, step_for_each(s, batch, final)), 1);
    return nde_keep_batch(s, mark, steps, nde_batch_part(batch, NDE_BATCH_LENGTHS),
                          nde_batch_part(batch, NDE_BATCH_STARTS));
}

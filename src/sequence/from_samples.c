/* Batches and sequences from dense elements and from one-hot indices. */
#include "ops/core/shapes.h"
#include "sequence/host_values.h"

#include <inttypes.h>
#include <ndengine/sparse.h>

/* The number of samples, or -1. */
static int64_t count_samples(const nde_host_call *call, const char *what, int64_t count, int64_t a_sample)
{
    if (count == 0 || (a_sample > 0 && count % a_sample == 0))
        return count ? count / a_sample : 0;
    nde_host_refuse(call, NDE_ERROR_SHAPE, "%" PRId64 " %s are no multiple of the %" PRId64 " in a sample of shape %s",
                    count, what, a_sample, NDE_SHAPE_TEXT(&call->spec));
    return -1;
}

static int64_t count_dense_samples(const nde_host_call *call, const nde_host_data *data)
{
    if (!nde_check_host_elements(call, "elements", data))
        return -1;
    return count_samples(call, "elements", data->count, call->sample_size);
}

static bool check_has_depth(const nde_host_call *call)
{
    return call->spec.ndim > 0 || nde_host_refuse(call, NDE_ERROR_SHAPE, "a one-hot sample needs at least one axis");
}

static int64_t count_one_hot_samples(const nde_host_call *call, const nde_host_data *indices)
{
    if (!nde_check_host_indices(call, "indices", indices))
        return -1;
    int64_t depth = call->spec.shape[call->spec.ndim - 1];
    int64_t a_sample = nde_extent_over(call->spec.shape, call->spec.ndim - 1, UINT64_MAX);
    int64_t samples = count_samples(call, "indices", indices->count, a_sample);
    for (int64_t i = 0; samples > 0 && i < indices->count; i++) {
        int64_t index = nde_host_index(indices, i);
        if (index < NDE_SKIP || index >= depth) {
            nde_host_refuse(call, NDE_ERROR_INDEX,
                            "index %" PRId64 ", at position %" PRId64 ", is out of range for a depth of %" PRId64,
                            index, i, depth);
            return -1;
        }
    }
    return samples;
}

static nde_array *make_batch(const nde_host_call *call, bool one_hot, const nde_host_data *data, int64_t samples)
{
    int64_t shape[NDE_MAX_NDIM];
    int32_t ndim = nde_batch_shape(call, samples, shape);
    nde_array *given = nde_from_host(call->scope, data->data, data->count, data->dtype, shape, ndim - one_hot);
    return one_hot ? nde_one_hot(call->scope, given, shape[ndim - 1], call->spec.dtype) : given;
}

nde_array *nde_batch_from_dense(nde_scope *s, const nde_value_spec *spec, const nde_host_data *data, int64_t start,
                                int64_t count)
{
    nde_host_call call;
    if (!nde_host_begin_making(&call, s, "batch_from_dense", spec))
        return NULL;
    if (!nde_check_host_elements(&call, "elements", data))
        return nde_host_end(&call, NULL);
    if (start < 0 || count < 0 || start > data->count || count > data->count - start) {
        nde_host_refuse(&call, NDE_ERROR_INDEX, "%" PRId64 " elements from %" PRId64 " are not in a buffer of %" PRId64,
                        count, start, data->count);
        return nde_host_end(&call, NULL);
    }
    nde_host_data part = {count ? (const char *)data->data + start * nde_dtype_size(data->dtype) : NULL, count,
                          data->dtype};
    int64_t samples = count_dense_samples(&call, &part);
    return nde_host_end(&call, samples < 0 ? NULL : make_batch(&call, false, &part, samples));
}

nde_array *nde_batch_from_one_hot(nde_scope *s, const nde_value_spec *spec, const nde_host_data *indices)
{
    nde_host_call call;
    if (!nde_host_begin_making(&call, s, "batch_from_one_hot", spec))
        return NULL;
    int64_t samples = check_has_depth(&call) ? count_one_hot_samples(&call, indices) : -1;
    return nde_host_end(&call, samples < 0 ? NULL : make_batch(&call, true, indices, samples));
}

/* One buffer, so that a GPU gets one transfer. Indices become int64, since sequences may differ in that. */
static nde_array *join_sequences(const nde_host_call *call, bool one_hot, const nde_host_data *sequences, int64_t count,
                                 int64_t steps)
{
    if (count == 1)
        return make_batch(call, one_hot, sequences, steps);
    nde_host_data all = {NULL, 0, one_hot ? NDE_INT64 : call->spec.dtype};
    for (int64_t i = 0; i < count; i++)
        all.count = nde_saturating_sum(all.count, sequences[i].count);
    void *joined = nde_host_allocate(call, all.count, (size_t)nde_dtype_size(all.dtype));
    if (!joined)
        return NULL;
    char *elements = joined;
    int64_t *indices = joined;
    for (int64_t i = 0; i < count; i++) {
        if (!one_hot)
            elements = nde_append_host_data(elements, &sequences[i]);
        for (int64_t j = 0; one_hot && j < sequences[i].count; j++)
            *indices++ = nde_host_index(&sequences[i], j);
    }
    all.data = joined;
    nde_array *batch = make_batch(call, one_hot, &all, steps);
    nde_free(joined);
    return batch;
}

/* Returns their sum, or -1. */
static int64_t find_lengths(nde_host_call *call, bool one_hot, const nde_host_data *sequences, int64_t count,
                            int64_t *lengths)
{
    int64_t steps = 0;
    for (int64_t i = 0; i < count; i++) {
        call->sequence = i;
        lengths[i] = one_hot ? count_one_hot_samples(call, &sequences[i]) : count_dense_samples(call, &sequences[i]);
        if (lengths[i] < 0)
            return -1;
        steps = nde_saturating_sum(steps, lengths[i]);
    }
    call->sequence = NDE_NO_SEQUENCE;
    return steps;
}

nde_sequences *nde_sequences_from_host(nde_scope *s, const char *name, const nde_value_spec *spec, bool one_hot,
                                       const nde_host_data *sequences, const bool *starts, int64_t count)
{
    nde_host_call call;
    if (!nde_host_begin_making(&call, s, name, spec))
        return NULL;
    bool usable = nde_check_host_list(&call, sequences, count) && (!one_hot || check_has_depth(&call));
    int64_t *lengths = usable ? nde_host_allocate(&call, count, sizeof *lengths) : NULL;
    int64_t steps = lengths ? find_lengths(&call, one_hot, sequences, count, lengths) : -1;
    nde_array *joined = steps < 0 ? NULL : join_sequences(&call, one_hot, sequences, count, steps);
    nde_sequences *batch = nde_host_end_sequences(&call, joined, lengths, starts, count);
    nde_free(lengths);
    return batch;
}

nde_sequences *nde_sequences_from_dense(nde_scope *s, const nde_value_spec *spec, const nde_host_data *sequences,
                                        const bool *starts, int64_t count)
{
    return nde_sequences_from_host(s, "sequences_from_dense", spec, false, sequences, starts, count);
}

nde_sequences *nde_sequences_from_one_hot(nde_scope *s, const nde_value_spec *spec, const nde_host_data *sequences,
                                          const bool *starts, int64_t count)
{
    return nde_sequences_from_host(s, "sequences_from_one_hot", spec, true, sequences, starts, count);
}

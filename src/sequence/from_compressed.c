/* Matrices and sequences from CSR and CSC buffers. */
#include "base/integers.h"
#include "sequence/host_values.h"

#include <inttypes.h>
#include <ndengine/sparse.h>

static bool check_starts(const nde_host_call *call, const nde_host_data *starts, int64_t entries)
{
    int64_t previous = nde_host_index(starts, 0);
    if (previous != 0)
        return nde_host_refuse(call, NDE_ERROR_ARGUMENT, "the starts begin at %" PRId64 ", not 0", previous);
    for (int64_t i = 1; i < starts->count; i++) {
        int64_t start = nde_host_index(starts, i);
        if (start < previous)
            return nde_host_refuse(call, NDE_ERROR_ARGUMENT,
                                   "the starts fall from %" PRId64 " to %" PRId64 " at position %" PRId64, previous,
                                   start, i);
        previous = start;
    }
    return previous == entries ||
           nde_host_refuse(call, NDE_ERROR_ARGUMENT, "the starts end at %" PRId64 ", but there are %" PRId64 " values",
                           previous, entries);
}

/* `lines` is how many rows or columns there must be, or NDE_OPEN. `extent` bounds the indices. */
static bool check_structure(const nde_host_call *call, const nde_host_sparse *x, int64_t lines, int64_t extent)
{
    if (!nde_check_host_indices(call, "starts", &x->starts) || !nde_check_host_indices(call, "indices", &x->indices) ||
        !nde_check_host_elements(call, "values", &x->values))
        return false;
    if (lines != NDE_OPEN && x->starts.count - 1 != lines)
        return nde_host_refuse(call, NDE_ERROR_SHAPE, "there are %" PRId64 " starts, but shape %s needs %" PRIu64,
                               x->starts.count, NDE_SHAPE_TEXT(&call->spec), (uint64_t)lines + 1);
    if (x->starts.count == 0)
        return nde_host_refuse(call, NDE_ERROR_SHAPE, "there are 0 starts, but even an empty sequence has 1");
    if (x->indices.count != x->values.count)
        return nde_host_refuse(call, NDE_ERROR_SHAPE, "there are %" PRId64 " indices but %" PRId64 " values",
                               x->indices.count, x->values.count);
    if (!check_starts(call, &x->starts, x->values.count))
        return false;
    for (int64_t i = 0; i < x->indices.count; i++) {
        int64_t index = nde_host_index(&x->indices, i);
        if (index < 0 || index >= extent)
            return nde_host_refuse(call, NDE_ERROR_INDEX,
                                   "index %" PRId64 ", at position %" PRId64
                                   ", is out of range for an extent of %" PRId64,
                                   index, i, extent);
    }
    return true;
}

static nde_array *make_matrix(nde_scope *s, const nde_host_sparse *x, bool by_rows, int64_t rows, int64_t cols)
{
    nde_array *starts = nde_from_host(s, x->starts.data, x->starts.count, x->starts.dtype, &x->starts.count, 1);
    nde_array *indices = nde_from_host(s, x->indices.data, x->indices.count, x->indices.dtype, &x->indices.count, 1);
    nde_array *values = nde_from_host(s, x->values.data, x->values.count, x->values.dtype, &x->values.count, 1);
    return (by_rows ? nde_from_csr : nde_from_csc)(s, starts, indices, values, rows, cols);
}

static nde_array *matrix_from_host(nde_scope *s, const char *name, const nde_value_spec *spec, const nde_host_sparse *x,
                                   bool by_rows)
{
    nde_host_call call;
    if (!nde_host_begin_making(&call, s, name, spec))
        return NULL;
    const int64_t *shape = call.spec.shape;
    nde_array *matrix = NULL;
    if (!x)
        nde_host_refuse(&call, NDE_ERROR_ARGUMENT, "the matrix is NULL");
    else if (call.spec.ndim != 2)
        nde_host_refuse(&call, NDE_ERROR_SHAPE, "shape %s is not a matrix's", NDE_SHAPE_TEXT(&call.spec));
    else if (check_structure(&call, x, shape[!by_rows], shape[by_rows]))
        matrix = make_matrix(s, x, by_rows, shape[0], shape[1]);
    return nde_host_end(&call, matrix);
}

nde_array *nde_csr_from_host(nde_scope *s, const nde_value_spec *spec, const nde_host_sparse *matrix)
{
    return matrix_from_host(s, "csr_from_host", spec, matrix, true);
}

nde_array *nde_csc_from_host(nde_scope *s, const nde_value_spec *spec, const nde_host_sparse *matrix)
{
    return matrix_from_host(s, "csc_from_host", spec, matrix, false);
}

static void join_into(int64_t *starts, int64_t *indices, char *values, const nde_host_sparse *sequences, int64_t count)
{
    int64_t entries = 0;
    *starts++ = 0;
    for (int64_t i = 0; i < count; i++) {
        const nde_host_sparse *x = &sequences[i];
        for (int64_t j = 1; j < x->starts.count; j++)
            *starts++ = entries + nde_host_index(&x->starts, j);
        for (int64_t j = 0; j < x->indices.count; j++)
            indices[entries++] = nde_host_index(&x->indices, j);
        values = nde_append_host_data(values, &x->values);
    }
}

/* A column of each sequence is a row of the steps, so their buffers end to end are the steps in CSR. */
static nde_array *join_sequences(const nde_host_call *call, const nde_host_sparse *sequences, int64_t count)
{
    int64_t n_starts = 1, entries = 0;
    for (int64_t i = 0; i < count; i++) {
        n_starts = nde_saturating_sum(n_starts, sequences[i].starts.count - 1);
        entries = nde_saturating_sum(entries, sequences[i].values.count);
    }
    int64_t *starts = nde_host_allocate(call, n_starts, sizeof *starts);
    int64_t *indices = nde_host_allocate(call, entries, sizeof *indices);
    char *values = nde_host_allocate(call, entries, (size_t)nde_dtype_size(call->spec.dtype));
    nde_array *steps = NULL;
    if (starts && indices && values) {
        join_into(starts, indices, values, sequences, count);
        nde_host_sparse all = {
            {starts, n_starts, NDE_INT64}, {indices, entries, NDE_INT64}, {values, entries, call->spec.dtype}};
        steps = make_matrix(call->scope, &all, true, n_starts - 1, call->sample_size);
    }
    nde_free(starts);
    nde_free(indices);
    nde_free(values);
    int64_t shape[NDE_MAX_NDIM];
    int32_t ndim = nde_batch_shape(call, n_starts - 1, shape);
    return ndim == 2 ? steps : nde_sparse_reshape(call->scope, steps, shape, ndim);
}

static bool find_lengths(nde_host_call *call, const nde_host_sparse *sequences, int64_t count, int64_t *lengths)
{
    for (int64_t i = 0; i < count; i++) {
        call->sequence = i;
        if (!check_structure(call, &sequences[i], NDE_OPEN, call->sample_size))
            return false;
        lengths[i] = sequences[i].starts.count - 1;
    }
    call->sequence = NDE_NO_SEQUENCE;
    return true;
}

nde_sequences *nde_sequences_from_csc(nde_scope *s, const nde_value_spec *spec, const nde_host_sparse *sequences,
                                      const bool *starts, int64_t count)
{
    nde_host_call call;
    if (!nde_host_begin_making(&call, s, "sequences_from_csc", spec))
        return NULL;
    bool usable = nde_check_host_list(&call, sequences, count);
    int64_t *lengths = usable ? nde_host_allocate(&call, count, sizeof *lengths) : NULL;
    usable = lengths && find_lengths(&call, sequences, count, lengths);
    nde_array *steps = usable ? join_sequences(&call, sequences, count) : NULL;
    nde_sequences *batch = nde_host_end_sequences(&call, steps, lengths, starts, count);
    nde_free(lengths);
    return batch;
}

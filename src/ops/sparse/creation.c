/* Making sparse arrays from their parts. */
#include "ops/core/families.h"
#include "ops/index/gather_scatter.h"
#include "ops/sparse/sparse.h"

#include <inttypes.h>
#include <ndengine/ndengine.h>

typedef struct compressed_attributes {
    int64_t n_rows;
    int64_t n_cols;
} compressed_attributes;

typedef struct one_hot_attributes {
    int64_t depth;
    nde_dtype dtype;
} one_hot_attributes;

static bool check_indices(const nde_application *call, const nde_array *indices, const char *what)
{
    if (!nde_check_integers(call, indices, what))
        return false;
    return indices->ndim == 1 ||
           nde_refuse(call, NDE_ERROR_SHAPE, "the %s have shape %s, not a vector's", what, NDE_SHAPE_TEXT(indices));
}

/* ---- CSR, and CSC, which swaps the axes ---- */

static bool infer_compressed(nde_application *call)
{
    const compressed_attributes *given = call->attributes;
    const nde_array *starts = call->inputs[0], *indices = call->inputs[1], *values = call->inputs[2];
    call->dtype = values->dtype;
    call->axis = call->op->swaps_inputs;
    nde_set_shape(call, NDE_SHAPE(given->n_rows, given->n_cols));
    if (!check_indices(call, starts, "starts") || !check_indices(call, indices, "indices") ||
        nde_check_shape(call->scope, call->op->name, call->shape, 2, call->dtype) < 0)
        return false;
    if (!nde_extents_agree(starts->size, call->shape[call->axis] + 1))
        return nde_refuse(call, NDE_ERROR_SHAPE, "%" PRId64 " %s need %" PRId64 " starts, not %" PRId64,
                          call->shape[call->axis], call->axis ? "columns" : "rows", call->shape[call->axis] + 1,
                          starts->size);
    return (values->ndim == 1 && nde_extents_agree(indices->size, values->size)) ||
           nde_refuse(call, NDE_ERROR_SHAPE, "the indices have shape %s, but the values %s", NDE_SHAPE_TEXT(indices),
                      NDE_SHAPE_TEXT(values));
}

static nde_array *checked_starts(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *starts = nde_in_dtype(s, call->inputs[0], NDE_INT64);
    nde_array *earlier = nde_slice(s, starts, 0, 0, -1, 1), *later = nde_slice(s, starts, 0, 1, NDE_NONE, 1);
    nde_array *faults[] = {nde_not_equal(s, nde_slice(s, starts, 0, 0, 1, 1), nde_int(s, 0)),
                           nde_less(s, later, earlier)};
    nde_array *violated = nde_concat(s, faults, 2, 0), *last = nde_slice(s, violated, 0, -1, NDE_NONE, 1);
    nde_array *ends_wrongly =
        nde_not_equal(s, nde_slice(s, starts, 0, -1, NDE_NONE, 1), nde_int(s, call->inputs[2]->size));
    nde_assign(s, last, nde_logical_or(s, last, ends_wrongly));
    return nde_unless(call, starts, violated, NDE_ERROR_ARGUMENT,
                      "the starts do not climb from 0 to the number of values");
}

/* Each part fails if any check does. */
static nde_array *run_compressed(const nde_application *call)
{
    const int32_t minor = 1 - call->axis;
    nde_array *indices = call->inputs[1];
    nde_array *starts =
        nde_copy_after(call, checked_starts(call), nde_check_indices(call, indices, call->shape[minor], minor, false));
    indices = nde_copy_after(call, nde_in_dtype(call->scope, indices, nde_index_dtype(call->shape[minor])), starts);
    return nde_sparse_new(call, &(nde_sparse){.layout = call->axis ? NDE_CSC : NDE_CSR, .split = 1},
                          (nde_array *[]){nde_copy_after(call, call->inputs[2], starts), indices, starts});
}

static const nde_op from_csr_op = {
    NDE_OPERATOR("from_csr", 3, "row_starts, col_indices, values", "A sparse matrix from its rows."),
    NDE_TAKES(compressed_attributes, NDE_REQUIRED(compressed_attributes, n_rows, "rows", INT),
              NDE_REQUIRED(compressed_attributes, n_cols, "cols", INT)),
    .gives_sparse = nde_sparse_rule_of, .infer = infer_compressed, .run = run_compressed};

nde_array *nde_from_csr(nde_scope *s, nde_array *row_starts, nde_array *col_indices, nde_array *values, int64_t rows,
                        int64_t cols)
{
    return nde_apply(s, &from_csr_op, (nde_array *[]){row_starts, col_indices, values},
                     &(compressed_attributes){.n_rows = rows, .n_cols = cols});
}

static const nde_op from_csc_op = {
    NDE_OPERATOR("from_csc", 3, "col_starts, row_indices, values", "A sparse matrix from its columns."),
    NDE_TAKES(compressed_attributes, NDE_REQUIRED(compressed_attributes, n_rows, "rows", INT),
              NDE_REQUIRED(compressed_attributes, n_cols, "cols", INT)),
    .gives_sparse = nde_sparse_rule_of,
    .swaps_inputs = true,
    .infer = infer_compressed,
    .run = run_compressed};

nde_array *nde_from_csc(nde_scope *s, nde_array *col_starts, nde_array *row_indices, nde_array *values, int64_t rows,
                        int64_t cols)
{
    return nde_apply(s, &from_csc_op, (nde_array *[]){col_starts, row_indices, values},
                     &(compressed_attributes){.n_rows = rows, .n_cols = cols});
}

/* ---- Whole rows ---- */

static bool infer_from_rows(nde_application *call)
{
    const compressed_attributes *given = call->attributes;
    const nde_array *indices = call->inputs[0], *values = call->inputs[1];
    if (!check_indices(call, indices, "indices"))
        return false;
    if (values->ndim == 0 || !nde_extents_agree(values->shape[0], indices->size))
        return nde_refuse(call, NDE_ERROR_SHAPE, "the indices have shape %s, but the values %s",
                          NDE_SHAPE_TEXT(indices), NDE_SHAPE_TEXT(values));
    call->dtype = values->dtype;
    nde_set_shape(call, values->shape, values->ndim);
    call->shape[0] = given->n_rows;
    return nde_check_shape(call->scope, call->op->name, call->shape, 1, call->dtype) >= 0;
}

static nde_array *run_from_rows(const nde_application *call)
{
    nde_array *check = nde_check_indices(call, call->inputs[0], call->shape[0], 0, false);
    nde_array *indices = nde_copy_after(call, nde_in_dtype(call->scope, call->inputs[0], NDE_INT64), check);
    return nde_sparse_new(call, &(nde_sparse){.layout = NDE_ROW_SPARSE, .split = 1},
                          (nde_array *[]){nde_copy_after(call, call->inputs[1], check), indices});
}

static const nde_op from_rows_op = {
    NDE_OPERATOR("from_rows", 2, "row_indices, values", "A sparse array from some of its rows."),
    NDE_TAKES(compressed_attributes, NDE_REQUIRED(compressed_attributes, n_rows, "rows", INT)),
    .gives_sparse = nde_sparse_rule_of, .infer = infer_from_rows, .run = run_from_rows};

nde_array *nde_from_rows(nde_scope *s, nde_array *row_indices, nde_array *values, int64_t rows)
{
    return nde_apply(s, &from_rows_op, (nde_array *[]){row_indices, values}, &(compressed_attributes){.n_rows = rows});
}

/* ---- one_hot ---- */

static bool infer_one_hot(nde_application *call)
{
    const one_hot_attributes *given = call->attributes;
    if (!nde_check_integers(call, call->inputs[0], "indices"))
        return false;
    if (given->depth < 1)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "the depth is %" PRId64 ", not 1 or more", given->depth);
    if (!nde_infer_same(call) || !nde_check_rank(call, call->ndim + 1))
        return false;
    call->shape[call->ndim++] = given->depth;
    return nde_take_dtype(call, NDE_FLOAT64);
}

/* The skipped indices all land on one more entry, which is then cut off. */
static nde_array *run_one_hot(const nde_application *call)
{
    nde_scope *s = call->scope;
    const int64_t count = call->inputs[0]->size, depth = call->shape[call->ndim - 1];
    nde_array *given = nde_reshape(s, call->inputs[0], &count, 1),
              *is_set = nde_not_equal(s, given, nde_int(s, NDE_SKIP));
    given = nde_where(s, is_set, given, nde_int(s, 0));
    nde_array *check = given ? nde_check_indices(call, given, depth, call->ndim - 1, false) : NULL;
    nde_array *starts = nde_copy_after(call, nde_cumulative_sum(s, is_set, 0, true), check);
    nde_array *indices = nde_zeros(s, nde_index_dtype(depth), NDE_SHAPE(count + 1));
    nde_put(s, indices, nde_where(s, is_set, nde_slice(s, starts, 0, 0, count, 1), nde_int(s, count)),
            nde_in_dtype(s, given, nde_index_dtype(depth)), 0);
    nde_array *values = nde_copy_after(call, nde_ones(s, call->dtype, &count, 1), check);
    return nde_sparse_new(call, &(nde_sparse){.layout = NDE_CSR, .split = call->ndim - 1, .has_spares = true},
                          (nde_array *[]){values, nde_slice(s, indices, 0, 0, count, 1), starts});
}

static const nde_op one_hot_op = {
    NDE_OPERATOR("one_hot", 1, "indices", "A sparse array with a 1 at each index, on a new last axis."),
    NDE_TAKES(one_hot_attributes, NDE_REQUIRED(one_hot_attributes, depth, "depth", INT),
              NDE_A_DTYPE(one_hot_attributes, NDE_FLOAT64)),
    .gives_sparse = nde_sparse_rule_of, .infer = infer_one_hot, .run = run_one_hot};

nde_array *nde_one_hot(nde_scope *s, nde_array *indices, int64_t depth, nde_dtype dtype)
{
    return nde_apply(s, &one_hot_op, &indices, &(one_hot_attributes){.depth = depth, .dtype = dtype});
}

const nde_op *const nde_sparse_creation_ops[] = {&from_csr_op, &from_csc_op, &from_rows_op, &one_hot_op, NULL};

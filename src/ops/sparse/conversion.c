/* Between sparse and dense arrays, and taking sparse ones apart. */
#include "ndarray/exec/history.h"
#include "ops/core/families.h"
#include "ops/index/searching.h"
#include "ops/sparse/sparse.h"

#include <ndengine/ndengine.h>

static nde_array *copy_dense(const nde_application *call)
{
    return nde_copy(call->scope, call->inputs[0]);
}

static nde_array *densify(const nde_application *call)
{
    nde_array *dense = nde_zeros(call->scope, call->dtype, call->shape, call->ndim);
    nde_accumulate(call->scope, dense, call->inputs[0]);
    return dense;
}

static const nde_op to_dense_op = {NDE_OPERATOR("to_dense", 1, "x", "A dense copy."),
                                   .takes_weak = true,
                                   .takes_complex = true,
                                   .infer = nde_infer_same,
                                   .run = copy_dense,
                                   .on_sparse = &(const nde_sparse_rule){.run = densify}};

nde_array *nde_to_dense(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &to_dense_op, &x, NULL);
}

static bool infer_to_sparse(nde_application *call)
{
    nde_infer_same(call);
    return call->ndim > 0 || nde_refuse(call, NDE_ERROR_SHAPE, "a sparse array needs an axis");
}

/* CSR whose indices ascend in each row, without repeating and without spares. */
static nde_array *run_to_sparse(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0], *values = NULL;
    nde_array *positions = nde_sparse_of(x) ? nde_distinct_entries(s, x, &values) : nde_true_positions(call, x);
    if (!nde_sparse_of(x))
        values = nde_take(s, nde_reshape(s, x, NDE_SHAPE(-1)), positions, 0);
    return nde_csr_of_ascending(call, call->ndim - 1, false, positions, values);
}

static const nde_op to_sparse_op = {
    NDE_OPERATOR("to_sparse", 1, "x", "A sparse copy, of the elements that are not zero."),
    .gives_sparse = nde_sparse_rule_of, .infer = infer_to_sparse, .run = run_to_sparse,
    .on_sparse = &(const nde_sparse_rule){.run = run_to_sparse}};

nde_array *nde_to_sparse(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &to_sparse_op, &x, NULL);
}

static bool infer_sparse_reshape(nde_application *call)
{
    const nde_array *x = call->inputs[0];
    if (!nde_infer_reshaped(call))
        return false;
    int64_t size = nde_check_shape(call->scope, call->op->name, call->shape, call->ndim, call->dtype);
    return (call->ndim > 0 && nde_extents_agree(size, x->size)) ||
           nde_refuse(call, NDE_ERROR_SHAPE, "shape %s cannot become %s", NDE_SHAPE_TEXT(x), NDE_SHAPE_TEXT(call));
}

static nde_array *reshape_dense(const nde_application *call)
{
    return nde_to_sparse(call->scope, nde_reshape(call->scope, call->inputs[0], call->shape, call->ndim));
}

/* Where the rows stay as they are, so does the structure. */
static nde_array *reshape_sparse(const nde_application *call)
{
    nde_array *x = call->inputs[0];
    nde_sparse form = *nde_sparse_of(x);
    const int64_t rows = nde_extent_over(x->shape, form.split, UINT64_MAX);
    for (form.split = call->ndim; form.layout == NDE_CSR && form.split >= 0; form.split--)
        if (nde_extent_over(call->shape, form.split, UINT64_MAX) == rows)
            return nde_sparse_new(call, &form, x->object->parts);
    nde_entries entries = nde_entries_of(call->scope, x);
    return nde_csr_at(call, call->ndim - 1, &entries, nde_entry_positions(call->scope, &entries, UINT64_MAX));
}

static const nde_op sparse_reshape_op = {
    NDE_OPERATOR("sparse_reshape", 1, "x", "The same elements in another shape, sparse."),
    NDE_TAKES(nde_shape_attributes, NDE_A_SHAPE(nde_shape_attributes)),
    .gives_sparse = nde_sparse_rule_of,
    .infer = infer_sparse_reshape,
    .run = reshape_dense,
    .on_sparse = &(const nde_sparse_rule){.run = reshape_sparse}};

nde_array *nde_sparse_reshape(nde_scope *s, nde_array *x, const int64_t *shape, int32_t ndim)
{
    return nde_apply(s, &sparse_reshape_op, &x, &(nde_shape_attributes){.shape = shape, .ndim = ndim});
}

/* ---- The parts ---- */

static bool infer_parts(nde_application *call)
{
    nde_infer_same(call);
    if (call->has_symbols)
        return nde_refuse(call, NDE_ERROR_UNSUPPORTED, "a symbol has no parts");
    bool suits = call->n_outputs == 3 ? call->ndim == 2 : call->ndim > 0;
    return suits || nde_refuse(call, NDE_ERROR_SHAPE, "shape %s is not that of %s", NDE_SHAPE_TEXT(call),
                               call->n_outputs == 3 ? "a matrix" : "rows");
}

static void expand_compressed(const nde_application *call, nde_array **parts)
{
    nde_scope *s = call->scope;
    nde_array *csr =
        nde_to_sparse(s, call->op->swaps_inputs ? nde_matrix_transpose(s, call->inputs[0]) : call->inputs[0]);
    if (!csr)
        return;
    parts[0] = nde_scope_hold(s, nde_part(csr, NDE_STARTS));
    parts[1] = nde_astype(s, nde_part(csr, NDE_INDICES), NDE_INT64);
    parts[2] = nde_scope_hold(s, nde_part(csr, NDE_VALUES));
    nde_wait(s, csr);
}

static const nde_sparse_rule expands = {0};

static nde_status take_apart(nde_scope *s, const nde_op *op, nde_array *x, nde_array **first, nde_array **const *others)
{
    nde_array *part = nde_expand_into(s, op, x, NULL, others);
    if (first)
        *first = part;
    return nde_scope_status(s);
}

static const nde_op to_csr_op = {NDE_OPERATOR("to_csr", 1, "x", "The starts, indices and values of a matrix's rows."),
                                 .n_outputs = 3, .on_sparse = &expands, .infer = infer_parts,
                                 .expand = expand_compressed};

nde_status nde_to_csr(nde_scope *s, nde_array *x, nde_array **row_starts, nde_array **col_indices, nde_array **values)
{
    return take_apart(s, &to_csr_op, x, row_starts, (nde_array * *[]){col_indices, values});
}

static const nde_op to_csc_op = {
    NDE_OPERATOR("to_csc", 1, "x", "The starts, indices and values of a matrix's columns."),
    .n_outputs = 3,
    .swaps_inputs = true,
    .on_sparse = &expands,
    .infer = infer_parts,
    .expand = expand_compressed};

nde_status nde_to_csc(nde_scope *s, nde_array *x, nde_array **col_starts, nde_array **row_indices, nde_array **values)
{
    return take_apart(s, &to_csc_op, x, col_starts, (nde_array * *[]){row_indices, values});
}

static void expand_to_rows(const nde_application *call, nde_array **parts)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0], *inverse, *values = NULL;
    const int64_t width = nde_extent_over(x->shape, x->ndim, ~UINT64_C(1));
    nde_application stored = *call;
    if (nde_layout_of(x) == NDE_ROW_SPARSE) {
        parts[0] = nde_unique_inverse(s, nde_part(x, NDE_INDICES), &inverse);
        stored.shape[0] = nde_size(parts[0]);
        parts[1] = nde_zeros(s, x->dtype, stored.shape, stored.ndim);
        nde_scatter_add(s, parts[1], inverse, nde_part(x, NDE_VALUES), 0);
        return;
    }
    x = nde_sparse_of(x) ? x : nde_to_sparse(s, x);
    nde_array *positions = x ? nde_distinct_entries(s, x, &values) : NULL, *extent = nde_int(s, width);
    parts[0] = nde_unique_inverse(s, nde_floor_divide(s, positions, extent), &inverse);
    stored.shape[0] = nde_size(parts[0]);
    parts[1] =
        nde_sum_at(&stored, nde_add(s, nde_multiply(s, inverse, extent), nde_remainder(s, positions, extent)), values);
}

static const nde_op to_rows_op = {
    NDE_OPERATOR("to_rows", 1, "x", "The numbers and the values of the rows that have any entry."), .n_outputs = 2,
    .on_sparse = &expands, .infer = infer_parts, .expand = expand_to_rows};

nde_status nde_to_rows(nde_scope *s, nde_array *x, nde_array **row_indices, nde_array **values)
{
    return take_apart(s, &to_rows_op, x, row_indices, (nde_array * *[]){values});
}

nde_array *nde_sparse_values(nde_scope *s, nde_array *x)
{
    if (!nde_scope_enter(s, "sparse_values"))
        return NULL;
    if (!nde_sparse_of(x))
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "sparse_values: the array is %s", x ? "not a sparse one" : "NULL");
    if (!nde_check_untracked(s, "sparse_values", x))
        return NULL;
    nde_array *values = nde_part(x, NDE_VALUES);
    if (!nde_sparse_of(x)->has_spares)
        return nde_alias(s, values);
    int64_t mark = s->n_handles, count = 0;
    NDE_READ(s, nde_slice(s, nde_part(x, NDE_STARTS), 0, -1, NDE_NONE, 1), &count, 1);
    return nde_scope_keep_only(s, mark, nde_slice(s, values, 0, 0, count, 1));
}

const nde_op *const nde_sparse_conversion_ops[] = {
    &to_dense_op, &to_sparse_op, &sparse_reshape_op, &to_csr_op, &to_csc_op, &to_rows_op, NULL};

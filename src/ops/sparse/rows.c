/* Row-sparse gradients: making them, adding them up and applying them. */
#include "ops/core/families.h"
#include "ops/core/promote.h"
#include "ops/index/gather_scatter.h"
#include "ops/sparse/sparse.h"

#include <ndengine/ndengine.h>

static const nde_sparse whole_rows = {.layout = NDE_ROW_SPARSE, .split = 1};

static bool check_same_shape(const nde_application *call, const nde_array *b)
{
    const nde_array *a = call->inputs[0];
    return nde_shapes_agree(a->shape, a->ndim, b->shape, b->ndim) ||
           nde_refuse(call, NDE_ERROR_SHAPE, "shapes %s and %s differ", NDE_SHAPE_TEXT(a), NDE_SHAPE_TEXT(b));
}

/* ---- accumulate ---- */

static bool infer_accumulate(nde_application *call)
{
    if (nde_is_sparse(call->inputs[0]))
        return nde_refuse(call, NDE_ERROR_UNSUPPORTED, "the target is sparse");
    return nde_infer_same(call) && check_same_shape(call, call->inputs[1]) &&
           nde_check_assignable(call, call->inputs[0], call->inputs[1]);
}

static nde_array *accumulate_dense(const nde_application *call)
{
    nde_add_at(call->scope, call->inputs[0], NULL, 0, call->inputs[1]);
    return NULL;
}

static nde_array *accumulate_sparse(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *dst = call->inputs[0], *x = nde_merged_for(call, call->inputs[1], dst->dtype);
    if (!x)
        return NULL;
    if (nde_layout_of(x) == NDE_ROW_SPARSE) {
        nde_scatter_add(s, dst, nde_part(x, NDE_INDICES), nde_part(x, NDE_VALUES), 0);
        return NULL;
    }
    nde_entries entries = nde_entries_of(s, x);
    if (nde_array_is_contiguous(dst) && dst->size > 0) {
        nde_scatter_add(s, nde_reshape(s, dst, NDE_SHAPE(-1)), nde_entry_positions(s, &entries, UINT64_MAX),
                        entries.values, 0);
    } else if (dst->size > 0) {
        nde_index items[NDE_MAX_NDIM];
        for (int32_t axis = 0; axis < dst->ndim; axis++)
            items[axis] = (nde_index)NDE_BY(nde_entry_positions(s, &entries, UINT64_C(1) << axis));
        nde_add_at(s, dst, items, dst->ndim, entries.values);
    } else {
        nde_assign(s, dst, nde_any(s, entries.values, NDE_ALL_AXES, false));
    }
    return NULL;
}

static const nde_op accumulate_op = {
    NDE_OPERATOR("accumulate", 2, "dst, x", "dst += x, in time for the entries alone if x is sparse."),
    .takes_weak = true,
    .writes_first_input = true,
    .infer = infer_accumulate,
    .run = accumulate_dense,
    .on_sparse = &(const nde_sparse_rule){.run = accumulate_sparse}};

nde_status nde_accumulate(nde_scope *s, nde_array *dst, nde_array *x)
{
    nde_apply(s, &accumulate_op, (nde_array *[]){dst, x}, NULL);
    return nde_scope_status(s);
}

/* ---- The gradients of an embedding ---- */

static bool infer_rows_of_take(nde_application *call)
{
    const nde_array *like = call->inputs[0], *indices = call->inputs[1], *upstream = call->inputs[2];
    nde_infer_same(call);
    call->dtype = upstream->dtype;
    if (!nde_check_integers(call, indices, "indices"))
        return false;
    bool suits = like->ndim > 0 && upstream->ndim == indices->ndim + like->ndim - 1;
    for (int32_t axis = 0; suits && axis < upstream->ndim; axis++)
        suits = nde_extents_agree(upstream->shape[axis],
                                  axis < indices->ndim ? indices->shape[axis] : like->shape[axis - indices->ndim + 1]);
    return suits || nde_refuse(call, NDE_ERROR_SHAPE, "shape %s is not that of rows of %s", NDE_SHAPE_TEXT(upstream),
                               NDE_SHAPE_TEXT(like));
}

static nde_array *run_rows_of_take(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *given = nde_reshape(s, call->inputs[1], NDE_SHAPE(-1));
    nde_array *check = given ? nde_check_indices(call, given, call->shape[0], 0, true) : NULL;
    nde_array *indices = nde_in_dtype(s, given, NDE_INT64);
    indices = nde_where(s, nde_logical_or(s, nde_less(s, indices, nde_int(s, 0)), check),
                        nde_add(s, indices, nde_int(s, call->shape[0])), indices);
    nde_application rows = *call;
    rows.shape[0] = call->inputs[1]->size;
    return nde_sparse_new(
        call, &whole_rows,
        (nde_array *[]){nde_reshape(s, nde_copy(s, call->inputs[2]), rows.shape, rows.ndim), indices});
}

static const nde_op rows_of_take_op = {
    NDE_OPERATOR("rows_of_take", 3, "like, indices, values",
                 "A row-sparse array in like's shape, with values where take would read."),
    .gives_sparse = nde_sparse_rule_of, .gives_rows = true, .infer = infer_rows_of_take, .run = run_rows_of_take};

nde_array *nde_rows_of_take(nde_scope *s, nde_array *like, nde_array *indices, nde_array *upstream)
{
    return nde_apply(s, &rows_of_take_op, (nde_array *[]){like, indices, upstream}, NULL);
}

static bool infer_rows_of_product(nde_application *call)
{
    const nde_array *left = call->inputs[0], *upstream = call->inputs[1];
    if (left->ndim == 0 || nde_is_sparse(upstream) ||
        !nde_shapes_agree(left->shape, left->ndim - 1, upstream->shape, upstream->ndim - 1))
        return nde_refuse(call, NDE_ERROR_SHAPE, "shape %s is not that of a dense product of %s",
                          NDE_SHAPE_TEXT(upstream), NDE_SHAPE_TEXT(left));
    call->dtype = upstream->dtype;
    nde_set_shape(call, NDE_SHAPE(left->shape[left->ndim - 1], upstream->shape[left->ndim - 1]));
    return true;
}

/* A dense array may be given for a sparse input, and then touches every row. */
static nde_array *rows_of_dense_product(const nde_application *call)
{
    int64_t batch[NDE_MAX_NDIM];
    int32_t count = nde_list_axes(batch, UINT64_MAX, call->inputs[0]->ndim - 1);
    nde_array *values = nde_tensordot(call->scope, call->inputs[0], call->inputs[1], batch, count, batch, count);
    return nde_from_rows(call->scope, nde_arange(call->scope, 0, call->shape[0], 1, NDE_INT64),
                         nde_in_dtype(call->scope, values, call->dtype), call->shape[0]);
}

static nde_array *rows_of_sparse_product(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *left = nde_merged_for(call, call->inputs[0], call->dtype);
    if (!left)
        return NULL;
    const uint64_t last = UINT64_C(1) << (left->ndim - 1);
    nde_entries entries = nde_entries_of(s, left);
    nde_array *rows =
        nde_reshape(s, call->inputs[1], NDE_SHAPE(nde_extent_over(left->shape, left->ndim, ~last), call->shape[1]));
    rows = nde_take(s, rows, nde_entry_positions(s, &entries, ~last), 0);
    rows = nde_multiply(s, rows, nde_expand_dims(s, nde_in_dtype(s, entries.values, call->dtype), NDE_AXES(1)));
    if (entries.is_live)
        rows = nde_where(s, nde_expand_dims(s, entries.is_live, NDE_AXES(1)), rows, nde_bool(s, false));
    return nde_sparse_new(call, &whole_rows, (nde_array *[]){rows, nde_entry_positions(s, &entries, last)});
}

static const nde_op rows_of_product_op = {
    NDE_OPERATOR("rows_of_product", 2, "left, values",
                 "The transpose of left times values, summed over any batch, as a row-sparse matrix."),
    .gives_sparse = nde_sparse_rule_of,
    .gives_rows = true,
    .infer = infer_rows_of_product,
    .run = rows_of_dense_product,
    .on_sparse = &(const nde_sparse_rule){.run = rows_of_sparse_product}};

nde_array *nde_rows_of_product(nde_scope *s, nde_array *left, nde_array *upstream)
{
    return nde_apply(s, &rows_of_product_op, (nde_array *[]){left, upstream}, NULL);
}

static bool infer_add_rows(nde_application *call)
{
    nde_infer_same(call);
    call->dtype = nde_promote_all(call->inputs, call->n_inputs, NULL, 0);
    for (int32_t i = 1; i < call->n_inputs; i++)
        if (!check_same_shape(call, call->inputs[i]))
            return false;
    return nde_resolve_axis(call, 0, call->ndim, &call->axis);
}

static nde_array *run_add_rows(const nde_application *call)
{
    nde_scope *s = call->scope;
    const int32_t count = call->n_inputs;
    nde_array **indices = nde_inputs_with(s, call->inputs, count, count, NULL), *sum = NULL;
    nde_array **values = nde_inputs_with(s, call->inputs, count, count, NULL);
    for (int32_t i = 0; indices && values && i < count; i++) {
        nde_array *x = nde_sparse_of(call->inputs[i]) ? nde_in_dtype(s, call->inputs[i], call->dtype) : call->inputs[i];
        if (nde_layout_of(x) == NDE_ROW_SPARSE) {
            indices[i] = nde_part(x, NDE_INDICES);
            values[i] = nde_part(x, NDE_VALUES);
        } else {
            nde_to_rows(s, x, &indices[i], &values[i]);
        }
    }
    if (indices && values)
        sum = nde_sparse_new(call, &whole_rows,
                             (nde_array *[]){nde_concat(s, values, count, 0), nde_concat(s, indices, count, 0)});
    nde_free((void *)indices);
    nde_free((void *)values);
    return sum;
}

static const nde_op add_rows_op = {NDE_OPERATOR("add_rows", 2, "a, b, more...", "The sum, as a row-sparse array."),
                                   .n_optional = NDE_ANY_NUMBER,
                                   .gives_sparse = nde_sparse_rule_of,
                                   .gives_rows = true,
                                   .infer = infer_add_rows,
                                   .run = run_add_rows,
                                   .on_sparse = &nde_sparse_as_dense};

nde_array *nde_add_rows(nde_scope *s, nde_array *const *terms, int32_t count)
{
    return nde_apply_to(s, &add_rows_op, terms, count, NULL);
}

const nde_op *const nde_sparse_row_ops[] = {&accumulate_op, &rows_of_take_op, &rows_of_product_op, &add_rows_op, NULL};

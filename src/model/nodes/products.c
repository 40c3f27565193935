/* Matrix products. */
#include "model/nodes/layer_inputs.h"

static nde_array *run_matmul(const nde_node_call *call)
{
    return nde_matmul(call->scope, call->inputs[0], call->inputs[1]);
}

static nde_array *scaled(nde_scope *s, nde_array *x, double factor)
{
    return factor == 1 ? x : nde_multiply(s, x, nde_float(s, factor));
}

static nde_array *run_gemm(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    const double alpha = nde_float_setting(call->node, "alpha"), beta = nde_float_setting(call->node, "beta");
    nde_array *a = call->inputs[0], *b = call->inputs[1], *c = beta == 0 ? NULL : nde_input_at(call, 2);
    const nde_dtype dtype = a->dtype;
    if (!nde_expect_shape(s, "B", b, NDE_SHAPE(NDE_OPEN, NDE_OPEN)))
        return NULL;
    if (nde_int_setting(call->node, "transA") && a->ndim > 1)
        a = nde_matrix_transpose(s, a);
    const bool is_transposed = nde_int_setting(call->node, "transB");
    if (is_transposed && nde_is_float(dtype) && alpha == 1 &&
        (!c || (beta == 1 && c->ndim == 1 && c->shape[0] == b->shape[0])))
        return nde_linear(s, a, b, c);
    nde_array *y = scaled(s, nde_matmul(s, a, is_transposed ? nde_matrix_transpose(s, b) : b), alpha);
    if (c && y)
        y = nde_add(s, y, scaled(s, nde_broadcast_to(s, c, y->shape, y->ndim), beta));
    return nde_in_dtype(s, y, dtype);
}

static nde_array *run_einsum(const nde_node_call *call)
{
    return nde_einsum(call->scope, nde_setting_of(call->node, "equation")->string, call->inputs, call->n_inputs);
}

/* One step of Gaussian elimination with partial pivoting, on (batch, n, n). Returns what is left, of n - 1. */
static nde_array *eliminate(nde_scope *s, nde_array *a, nde_array **determinants)
{
    const int64_t n = a->shape[1];
    nde_array *best = nde_argmax(s, nde_abs(s, nde_slice(s, a, 2, 0, 1, 1)), NDE_AXES(1), true);
    nde_array *row = nde_take_along_axis(s, a, best, 1), *pivot = nde_slice(s, row, 2, 0, 1, 1);
    nde_array *is_best = nde_equal(s, nde_expand_dims(s, nde_arange(s, 1, n, 1, NDE_INT64), NDE_AXES(1)), best);
    nde_array *others = nde_where(s, is_best, nde_slice(s, a, 1, 0, 1, 1), nde_slice(s, a, 1, 1, n, 1));
    *determinants = nde_multiply(s, *determinants, nde_where(s, best, nde_negative(s, pivot), pivot));
    nde_array *factors = nde_divide(s, nde_slice(s, others, 2, 0, 1, 1), nde_where(s, pivot, pivot, nde_int(s, 1)));
    return nde_subtract(s, nde_slice(s, others, 2, 1, n, 1), nde_multiply(s, factors, nde_slice(s, row, 2, 1, n, 1)));
}

static nde_array *run_det(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0];
    if (!nde_expect_floats(s, "X", x))
        return NULL;
    if (x->ndim < 2 || x->shape[x->ndim - 1] != x->shape[x->ndim - 2])
        return nde_scope_fail(s, NDE_ERROR_SHAPE, "shape %s does not end in a square", NDE_SHAPE_TEXT(x));
    if (x->size == 0)
        return nde_ones(s, x->dtype, x->shape, x->ndim - 2);
    const int64_t n = x->shape[x->ndim - 1], mark = s->n_handles;
    nde_array *left[] = {nde_reshape(s, nde_in_dtype(s, x, NDE_FLOAT64), NDE_SHAPE(-1, n, n)), nde_int(s, 1)};
    for (int64_t i = 0; i < n && left[0]; i++) {
        left[0] = eliminate(s, left[0], &left[1]);
        nde_scope_keep_these(s, mark, left, 2);
    }
    return nde_in_dtype(s, nde_reshape(s, left[1], x->shape, x->ndim - 2), x->dtype);
}

/* One product for each group that is used, over the rows that chose it. `choices` is flat, and `y` has a row for each.
 */
static void multiply_groups(const nde_node_call *call, nde_array *choices, nde_array *y)
{
    nde_scope *s = call->scope;
    nde_array *counts = NULL, *used = nde_unique_counts(s, choices, &counts);
    nde_array *order = nde_argsort(s, choices, 0, false);
    nde_array *rows = nde_floor_divide(s, order, nde_int(s, call->inputs[2]->shape[1]));
    if (!rows)
        return;
    const int64_t n_used = used->size, mark = s->n_handles;
    int64_t *table = nde_malloc((size_t)n_used * 2 * sizeof *table);
    if (!table) {
        nde_scope_fail(s, NDE_ERROR_MEMORY, "out of memory for the groups");
        return;
    }
    nde_read(s, nde_stack(s, (nde_array *[]){used, counts}, 2, 1), table, 2 * n_used, NDE_INT64);
    for (int64_t i = 0, first = 0; i < n_used && nde_scope_is_ok(s); i++) {
        const int64_t group = table[2 * i], end = first + table[2 * i + 1];
        if (group < 0 || group >= call->inputs[1]->shape[0]) {
            nde_scope_fail(s, NDE_ERROR_INDEX, "there is no group %" PRId64, group);
            break;
        }
        nde_array *w = nde_view_at(s, call->inputs[1], 0, group);
        nde_array *products = nde_linear(s, nde_take(s, call->inputs[0], nde_slice(s, rows, 0, first, end, 1), 0),
                                         nde_int_setting(call->node, "transB") ? w : nde_matrix_transpose(s, w),
                                         nde_view_at(s, nde_input_at(call, 3), 0, group));
        nde_put(s, y, nde_slice(s, order, 0, first, end, 1), products, 0);
        nde_scope_keep_only(s, mark, NULL);
        first = end;
    }
    nde_free(table);
}

static nde_array *run_grouped_matmul(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0], *w = call->inputs[1], *choices = call->inputs[2];
    if (!nde_expect_shape(s, "weights", w, NDE_SHAPE(NDE_OPEN, NDE_OPEN, NDE_OPEN)))
        return NULL;
    const bool is_transposed = nde_int_setting(call->node, "transB");
    const int64_t in = w->shape[1 + is_transposed], out = w->shape[2 - is_transposed];
    if (!nde_expect_shape(s, "input", x, NDE_SHAPE(NDE_OPEN, in)) ||
        !nde_expect_shape(s, "group_indices", choices, NDE_SHAPE(x->shape[0], NDE_OPEN)) ||
        !nde_expect_shape(s, "bias", nde_input_at(call, 3), NDE_SHAPE(w->shape[0], out)))
        return NULL;
    nde_array *y = nde_zeros(s, x->dtype, NDE_SHAPE(choices->size, out));
    if (y && y->size > 0)
        multiply_groups(call, nde_reshape(s, nde_in_dtype(s, choices, NDE_INT64), NDE_SHAPE(-1)), y);
    return nde_reshape(s, y, NDE_SHAPE(choices->shape[0], choices->shape[1], out));
}

const nde_node_type nde_products_nodes[] = {
    {"MatMul", 0, 2, 2, .run = run_matmul},
    {"Gemm", 0, 2, 3, .run = run_gemm,
     NDE_SETTINGS(NDE_FLOAT_SETTING("alpha", 1), NDE_FLOAT_SETTING("beta", 1), NDE_INT_SETTING("transA", 0),
                  NDE_INT_SETTING("transB", 0))},
    {"Einsum", 12, 1, NDE_ANY_NUMBER, .run = run_einsum, NDE_SETTINGS(NDE_REQUIRED_SETTING("equation", STRING))},
    {"Det", 11, 1, 1, .run = run_det},
    {"GroupedMatMul", 29, 3, 4, .run = run_grouped_matmul, NDE_SETTINGS(NDE_INT_SETTING("transB", 0))},
    {0}};

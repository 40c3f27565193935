/* Products of many elements. Their gradients divide nothing, so they hold at zeros and infinities, to any order. */
#include "ops/reduce/products.h"
#include "ops/core/families.h"
#include "ops/core/shapes.h"
#include "ops/elementwise/slopes.h"
#include "ops/reduce/reduce.h"

#include <ndengine/ndengine.h>

static bool infer_lines(nde_application *call)
{
    call->dtype = NDE_FLOAT64;
    return nde_infer_broadcast_shape(call) && nde_resolve_axis(call, -1, call->ndim, &call->axis);
}

/* ---- recurrence ---- */

/* Neighbours are joined into one step, which halves the line. Then the places between are filled in. */
static nde_array *solve(nde_scope *s, nde_array *factors, nde_array *terms)
{
    if (!factors || !terms || terms->shape[terms->ndim - 1] < 2)
        return nde_copy(s, terms);
    const int64_t mark = s->n_handles;
    nde_array *second = part_of(s, factors, 1, NDE_NONE, 2);
    nde_array *odd =
        solve(s, times(s, part_of(s, factors, 0, -1, 2), second),
              nde_add(s, times(s, part_of(s, terms, 0, -1, 2), second), part_of(s, terms, 1, NDE_NONE, 2)));
    nde_array *all = nde_copy(s, terms), *even = part_of(s, all, 2, NDE_NONE, 2);
    nde_assign(s, part_of(s, all, 1, NDE_NONE, 2), odd);
    nde_assign(s, even, nde_add(s, even, times(s, part_of(s, all, 1, -1, 2), part_of(s, factors, 2, NDE_NONE, 2))));
    return nde_scope_keep_only(s, mark, nde_scope_is_ok(s) ? all : NULL);
}

static nde_array *run_recurrence(const nde_application *call)
{
    nde_array *in[2];
    if (nde_extent_over(call->shape, call->ndim, UINT64_MAX) == 0 || call->shape[call->axis] == 1)
        return nde_copy_after(call, nde_full(call->scope, call->inputs[1], call->dtype, call->shape, call->ndim),
                              call->inputs[0]);
    for (int i = 0; i < 2; i++)
        in[i] = nde_broadcast_to(call->scope, nde_in_dtype(call->scope, call->inputs[i], call->dtype), call->shape,
                                 call->ndim);
    return solve(call->scope, in[0], in[1]);
}

const nde_op nde_recurrence_op = {
    NDE_OPERATOR("recurrence", 2, "factors, terms",
                 "y[i] = factors[i] * y[i - 1] + terms[i] along the last axis, in float64."),
    .infer = infer_lines, .run = run_recurrence};

/* ---- other_products ---- */

/* In two halves, since the power of 2 may itself be out of range. */
static nde_array *times_two_to(nde_scope *s, nde_array *x, nde_array *exponent)
{
    enum { WIDEST = 2040 };
    exponent = nde_maximum(s, nde_minimum(s, exponent, nde_int(s, WIDEST)), nde_int(s, -WIDEST));
    nde_array *two = nde_float(s, 2), *half = nde_floor_divide(s, exponent, two);
    return nde_multiply(s, nde_multiply(s, x, nde_pow(s, two, half)), nde_pow(s, two, nde_subtract(s, exponent, half)));
}

/* Each element gives up the power of 2 that keeps the running product near 1, so only a result can overflow. */
static nde_array *run_other_products(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *x = nde_in_dtype(s, call->inputs[0], NDE_FLOAT64), *logs = nde_log2(s, nde_abs(s, x));
    logs = nde_where(s, nde_isfinite(s, logs), logs, nde_int(s, 0));
    nde_array *running = nde_round(s, nde_cumulative_sum(s, logs, -1, true)), *own = nde_diff(s, running, -1, 1);
    x = times_two_to(s, x, nde_negative(s, own));
    nde_array *others = nde_multiply(s, products_before(s, x), reversed(s, products_before(s, reversed(s, x))));
    return times_two_to(s, others, nde_subtract(s, part_of(s, running, -1, NDE_NONE, 1), own));
}

const nde_op nde_other_products_op = {
    NDE_OPERATOR("other_products", 1, "x", "The product of the other elements along the last axis, in float64."),
    .infer = infer_lines, .run = run_other_products};

/* ---- prod and cumulative_prod ---- */

/* No kernel multiplies complex numbers, so halves of the elements are multiplied as arrays, in complex128. */
static nde_array *run_complex_prod(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0], *left_over = NULL;
    if (x->size == 0)
        return nde_constant_result(call, 1);
    int64_t order[NDE_MAX_NDIM], n = nde_reduced_count(call);
    nde_list_axes(order + nde_list_axes(order, call->axes, x->ndim), ~call->axes, x->ndim);
    x = nde_permute_dims(s, nde_in_dtype(s, x, call->dtype), order, x->ndim);
    x = nde_reshape(s, nde_in_dtype(s, x, NDE_COMPLEX128), NDE_SHAPE(n, -1));
    for (; n > 1; n /= 2) {
        if (n % 2) {
            nde_array *last = nde_slice(s, x, 0, n - 1, n, 1);
            left_over = left_over ? nde_multiply(s, left_over, last) : last;
        }
        x = nde_multiply(s, nde_slice(s, x, 0, 0, n / 2, 1), nde_slice(s, x, 0, n / 2, n / 2 * 2, 1));
    }
    x = nde_astype(s, left_over ? nde_multiply(s, x, left_over) : x, call->dtype);
    return nde_reshape(s, x, call->shape, call->ndim);
}

/* The products of neighbours give the running products at the odd places, and those give the even ones. */
static nde_array *running_products(const nde_application *call, nde_array *x)
{
    nde_scope *s = call->scope;
    const int32_t axis = call->axis;
    nde_array *all = nde_astype(s, x, NDE_COMPLEX128);
    if (!all || all->shape[axis] < 2)
        return all;
    const int64_t mark = s->n_handles;
    nde_array *odd = nde_slice(s, all, axis, 1, NDE_NONE, 2), *even = nde_slice(s, all, axis, 2, NDE_NONE, 2);
    nde_assign(s, odd, running_products(call, nde_multiply(s, nde_slice(s, all, axis, 0, -1, 2), odd)));
    nde_assign(s, even, nde_multiply(s, nde_slice(s, all, axis, 1, -1, 2), even));
    nde_scope_keep_only(s, mark, NULL);
    return all;
}

static nde_array *run_complex_cumulative_prod(const nde_application *call)
{
    return nde_accumulate_with(call, running_products);
}

static const nde_op prod_op = {NDE_OPERATOR("prod", 1, "x", "The product over some axes."),
                               NDE_TAKES(nde_reduction_attributes, NDE_REDUCED_AXES(nde_reduction_attributes),
                                         NDE_A_DTYPE(nde_reduction_attributes, NDE_DEFAULT_DTYPE)),
                               .infer = nde_infer_total,
                               .run = nde_run_total,
                               .reduction = NDE_PROD,
                               .takes_complex = true,
                               .run_complex = run_complex_prod};

nde_array *nde_prod(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims)
{
    return nde_apply_reduction(s, &prod_op, x, axes, n_axes, keepdims);
}

static const nde_op cumulative_prod_op = {NDE_OPERATOR("cumulative_prod", 1, "x", "Running products along an axis."),
                                          NDE_TAKES(nde_cumulative_attributes,
                                                    NDE_AN_AXIS(nde_cumulative_attributes, NDE_NONE),
                                                    NDE_A_FLAG(nde_cumulative_attributes, include_initial),
                                                    NDE_A_DTYPE(nde_cumulative_attributes, NDE_DEFAULT_DTYPE)),
                                          .infer = nde_infer_cumulative,
                                          .run = nde_run_cumulative,
                                          .reduction = NDE_PROD,
                                          .takes_complex = true,
                                          .run_complex = run_complex_cumulative_prod};

nde_array *nde_cumulative_prod(nde_scope *s, nde_array *x, int64_t axis, bool include_initial)
{
    return nde_apply(
        s, &cumulative_prod_op, &x,
        &(nde_cumulative_attributes){.axis = axis, .include_initial = include_initial, .dtype = NDE_DEFAULT_DTYPE});
}

const nde_op *const nde_product_ops[] = {&prod_op, &cumulative_prod_op, &nde_recurrence_op, &nde_other_products_op,
                                         NULL};

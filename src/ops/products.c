/* Products of many elements. Their gradients divide nothing, so they hold at zeros and infinities, to any order. */
#include "ops/adjoints.h"
#include "ops/families.h"
#include "ops/picks.h"
#include "ops/reduce.h"
#include "ops/shapes.h"
#include "ops/slopes.h"

#include <ndengine/ndengine.h>

static bool infer_lines(nde_application *call)
{
    call->dtype = NDE_FLOAT64;
    return nde_infer_broadcast_shape(call) && nde_resolve_axis(call, -1, call->ndim, &call->axis);
}

static nde_array *part_of(nde_scope *s, nde_array *x, int64_t start, int64_t stop, int64_t step)
{
    return nde_slice(s, x, -1, start, stop, step);
}

static nde_array *reversed(nde_scope *s, nde_array *x)
{
    return nde_flip(s, x, NDE_AXES(-1));
}

/* Each element's predecessor, with 0 for the first. */
static nde_array *shifted(nde_scope *s, nde_array *x)
{
    const nde_index later[] = {NDE_ELLIPSIS, NDE_RANGE(1, NDE_NONE, 1)};
    return nde_getitem_adjoint(s, x, later, 2, part_of(s, x, 0, -1, 1));
}

static nde_array *products_before(nde_scope *s, nde_array *x)
{
    return part_of(s, nde_cumulative_prod(s, x, -1, true), 0, -1, 1);
}

/* A term of 0 is one that is absent, whatever it would be multiplied by. */
static nde_array *times(nde_scope *s, nde_array *term, nde_array *factor)
{
    return nde_power_term(s, term, factor, nde_int(s, 1), 0);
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
    nde_accumulate(s, even, times(s, part_of(s, all, 1, -1, 2), part_of(s, factors, 2, NDE_NONE, 2)));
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

static nde_array *recurrence_gradient(nde_scope *s, const nde_backward *b);

static const nde_op recurrence_op = {
    NDE_OPERATOR("recurrence", 2, "factors, terms",
                 "y[i] = factors[i] * y[i - 1] + terms[i] along the last axis, in float64."),
    .infer = infer_lines, .run = run_recurrence, .gradient = recurrence_gradient, .flow = NDE_FLOW_RUNNING};

/* y[i] = factors[i] * y[i - 1] + terms[i]. */
static nde_array *from_start(nde_scope *s, nde_array *factors, nde_array *terms)
{
    return nde_apply(s, &recurrence_op, (nde_array *[]){factors, terms}, NULL);
}

/* y[i] = factors[i + 1] * y[i + 1] + terms[i]. */
static nde_array *from_end(nde_scope *s, nde_array *factors, nde_array *terms)
{
    return reversed(s, from_start(s, shifted(s, reversed(s, factors)), reversed(s, terms)));
}

static nde_array *recurrence_gradient(nde_scope *s, const nde_backward *b)
{
    nde_array *of_terms = from_end(s, nde_broadcast_like(s, b->call->inputs[0], &b->y, 1), b->upstream);
    return b->input == 1 ? of_terms : times(s, of_terms, shifted(s, b->y));
}

static nde_array *slopes_of_running_products(nde_scope *s, nde_array *x, nde_array *upstream, int64_t axis)
{
    x = nde_moveaxis(s, nde_in_dtype(s, x, NDE_FLOAT64), &axis, 1, NDE_AXES(-1));
    nde_array *later = from_end(s, x, nde_moveaxis(s, upstream, &axis, 1, NDE_AXES(-1)));
    return nde_moveaxis(s, times(s, later, products_before(s, x)), NDE_AXES(-1), &axis, 1);
}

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

/* The part of the gradient that comes from the results before each element. */
static nde_array *from_earlier_results(nde_scope *s, nde_array *x, nde_array *upstream)
{
    nde_array *earlier = shifted(s, from_start(s, x, times(s, upstream, products_before(s, x))));
    return times(s, earlier, reversed(s, products_before(s, reversed(s, x))));
}

static nde_array *other_products_gradient(nde_scope *s, const nde_backward *b)
{
    nde_array *x = nde_in_dtype(s, b->x, NDE_FLOAT64);
    return nde_add(s, from_earlier_results(s, x, b->upstream),
                   reversed(s, from_earlier_results(s, reversed(s, x), reversed(s, b->upstream))));
}

static const nde_op other_products_op = {
    NDE_OPERATOR("other_products", 1, "x", "The product of the other elements along the last axis, in float64."),
    .infer = infer_lines, .run = run_other_products, .gradient = other_products_gradient, .flow = NDE_FLOW_LINES};

/* Over the axes in the mask. */
static nde_array *other_products(nde_scope *s, nde_array *x, uint64_t axes)
{
    if (!x)
        return NULL;
    int64_t order[NDE_MAX_NDIM], inverse[NDE_MAX_NDIM], shape[NDE_MAX_NDIM + 1];
    const int32_t n_kept = nde_list_axes(order, ~axes, x->ndim);
    if (nde_list_axes(order + n_kept, axes, x->ndim) == 0)
        return nde_ones_like(s, x, NDE_FLOAT64);
    for (int32_t axis = 0; axis < x->ndim; axis++) {
        inverse[order[axis]] = axis;
        shape[axis] = axis < n_kept ? NDE_OPEN : -1;
    }
    nde_array *ordered = nde_permute_dims(s, x, order, x->ndim), *lines = nde_reshape(s, ordered, shape, n_kept + 1);
    return nde_permute_dims(s, nde_reshape_like(s, nde_apply(s, &other_products_op, &lines, NULL), ordered), inverse,
                            x->ndim);
}

/* ---- prod and cumulative_prod ---- */

static nde_array *prod_gradient(nde_scope *s, const nde_backward *b)
{
    return nde_multiply(s, nde_with_reduced_axes(s, b, b->upstream), other_products(s, b->x, b->call->axes));
}

static const nde_op prod_op = {NDE_OPERATOR("prod", 1, "x", "The product over some axes."),
                               NDE_TAKES(NDE_REDUCED_AXES, NDE_A_DTYPE(NDE_DEFAULT_DTYPE)),
                               .infer = nde_infer_total,
                               .run = nde_run_total,
                               .reduction = NDE_PROD,
                               .gradient = prod_gradient,
                               .flow = NDE_FLOW_REDUCED};

nde_array *nde_prod(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims)
{
    return nde_apply_reduction(s, &prod_op, x, axes, n_axes, keepdims);
}

static nde_array *cumulative_prod_gradient(nde_scope *s, const nde_backward *b)
{
    nde_array *x = b->x->ndim ? b->x : nde_reshape(s, b->x, NDE_SHAPE(1));
    return slopes_of_running_products(s, x, nde_without_initial(s, b, b->upstream), b->call->axis);
}

static const nde_op cumulative_prod_op = {
    NDE_OPERATOR("cumulative_prod", 1, "x", "Running products along an axis."),
    NDE_TAKES(NDE_AN_AXIS(NDE_NONE), NDE_A_FLAG(include_initial), NDE_A_DTYPE(NDE_DEFAULT_DTYPE)),
    .infer = nde_infer_cumulative,
    .run = nde_run_cumulative,
    .reduction = NDE_PROD,
    .gradient = cumulative_prod_gradient,
    .flow = NDE_FLOW_RUNNING};

nde_array *nde_cumulative_prod(nde_scope *s, nde_array *x, int64_t axis, bool include_initial)
{
    return nde_apply(s, &cumulative_prod_op, &x,
                     &(nde_attributes){.axis = axis, .include_initial = include_initial, .dtype = NDE_DEFAULT_DTYPE});
}

const nde_op *const nde_product_ops[] = {&prod_op, &cumulative_prod_op, &recurrence_op, &other_products_op, NULL};

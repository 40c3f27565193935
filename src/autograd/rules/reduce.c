/* The gradients of reductions, running sums and statistics. */
#include "autograd/rules/rule.h"
#include "ops/core/promote.h"
#include "ops/sparse/sparse.h"

#include <math.h>
#include <ndengine/ndengine.h>

static nde_array *sum_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_broadcast_like(s, nde_with_reduced_axes(s, b, b->upstream), &b->x, 1);
}

/* Equal extremes share it evenly. */
static nde_array *extreme_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_reduction_attributes *given = b->call->attributes;
    nde_array *is_extreme = nde_is_extreme(s, b->x, nde_with_reduced_axes(s, b, b->y));
    nde_array *count = nde_sum_as(s, is_extreme, given->axes, given->n_axes, true, nde_without_halves(b->y->dtype));
    return nde_where(s, is_extreme, nde_divide(s, nde_with_reduced_axes(s, b, b->upstream), count), nde_int(s, 0));
}

/* The upstream gradient over the number of reduced elements, less a correction. */
static nde_array *share_of(nde_scope *s, const nde_pullback *b, double correction)
{
    nde_array *count = nde_size_over(s, b->x, b->call->axes, nde_without_halves(b->y->dtype));
    if (count && correction != 0)
        count = nde_is_weak(count) ? nde_float(s, nde_weak_value(count) - correction)
                                   : nde_subtract(s, count, nde_float(s, correction));
    nde_array *upstream = nde_in_dtype(s, b->upstream, nde_without_halves(b->y->dtype));
    return nde_divide(s, nde_with_reduced_axes(s, b, upstream), count);
}

static nde_array *mean_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_broadcast_like(s, share_of(s, b, 0), &b->x, 1);
}

/* In float64, since a narrower mean may be further off than the elements are apart. */
static nde_array *deviations(nde_scope *s, const nde_pullback *b)
{
    const nde_variance_attributes *given = b->call->attributes;
    nde_array *x = nde_in_dtype(s, b->x, NDE_FLOAT64);
    x = nde_subtract(s, x, nde_mean(s, x, given->axes, given->n_axes, true));
    /* What rounding left of the mean, which only float64 can see. */
    return b->x->dtype == NDE_FLOAT64 ? nde_subtract(s, x, nde_mean(s, x, given->axes, given->n_axes, true)) : x;
}

static nde_array *var_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_variance_attributes *given = b->call->attributes;
    return nde_multiply(s, deviations(s, b), nde_multiply(s, share_of(s, b, given->correction), nde_int(s, 2)));
}

/* It does not depend on the scale, so the deviations are brought near 1, where their squares stay in range. */
static nde_array *std_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_variance_attributes *given = b->call->attributes;
    nde_array *x = deviations(s, b);
    nde_array *scale = nde_stop_gradient(s, nde_mean(s, nde_abs(s, x), given->axes, given->n_axes, true));
    x = nde_divide(s, x, scale);
    x = nde_divide(s, x, nde_std(s, x, given->axes, given->n_axes, true, given->correction));
    return nde_where(s, scale, nde_multiply(s, x, share_of(s, b, given->correction)), nde_int(s, 0));
}

const nde_gradient_rule nde_reduce_gradients[] = {
    {"cumulative_sum", nde_cumulative_sum_gradient, NDE_FLOW_LINEAR},
    {"sum", sum_gradient, NDE_FLOW_LINEAR},
    {"min", extreme_gradient, NDE_FLOW_SELECTIVE},
    {"max", extreme_gradient, NDE_FLOW_SELECTIVE},
    {"mean", mean_gradient, NDE_FLOW_LINEAR},
    {"var", var_gradient, NDE_FLOW_REDUCED},
    {"std", std_gradient, NDE_FLOW_REDUCED},
    {0},
};

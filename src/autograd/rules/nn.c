/* The gradients of activations and norms. */
#include "autograd/rules/rule.h"
#include "ops/core/promote.h"
#include "ops/elementwise/slopes.h"
#include "ops/nn/normalization.h"

#include <math.h>
#include <ndengine/ndengine.h>

/* A NaN counts as true, so its gradient is not hidden. */
static nde_array *relu_gradient(nde_scope *s, const nde_backward *b)
{
    return nde_where(s, b->y, b->upstream, nde_bool(s, false));
}

static nde_array *sigmoid_gradient(nde_scope *s, const nde_backward *b)
{
    nde_array *slope = nde_tanh_slope(s, nde_multiply(s, b->x, nde_float(s, 0.5)));
    return nde_multiply(s, b->upstream, nde_multiply(s, slope, nde_float(s, 0.25)));
}

/* Beyond 40 the density is 0. To the left, 1 + erf cancels, but the result has that factor in it. */
static nde_array *gelu_gradient(nde_scope *s, const nde_backward *b)
{
    nde_array *x = nde_clip(s, b->x, nde_float(s, -40), nde_float(s, 40));
    nde_array *below = nde_multiply(
        s, nde_add(s, nde_erf(s, nde_multiply(s, x, nde_float(s, M_SQRT1_2))), nde_float(s, 1)), nde_float(s, 0.5));
    below = nde_where(s, nde_less(s, x, nde_float(s, -1)), nde_divide(s, b->y, x), below);
    nde_array *density = nde_multiply(s, nde_exp(s, nde_multiply(s, nde_square(s, x), nde_float(s, -0.5))),
                                      nde_float(s, M_2_SQRTPI * M_SQRT1_2 / 2));
    return nde_multiply(s, b->upstream, nde_add(s, below, nde_multiply(s, x, density)));
}

/* Where one element has nearly all the weight, its own term cancels. So it gets what the others leave of `total`. */
static nde_array *by_the_others(nde_scope *s, nde_array *terms, nde_array *is_top, int64_t total, const int64_t *axes,
                                int32_t n_axes)
{
    nde_array *others = nde_sum(s, nde_where(s, is_top, nde_int(s, 0), terms), axes, n_axes, true);
    return nde_where(s, is_top, nde_subtract(s, nde_int(s, total), others), terms);
}

/* Only one element can have more, whatever the rounding. */
static const double TOP_WEIGHT = 0.75;

static nde_array *softmax_gradient(nde_scope *s, const nde_backward *b)
{
    nde_array *average = nde_sum(s, nde_multiply(s, b->upstream, b->y), NDE_AXES(b->call->axis), true);
    return by_the_others(s, nde_multiply(s, b->y, nde_subtract(s, b->upstream, average)),
                         nde_greater(s, b->y, nde_float(s, TOP_WEIGHT)), 0, NDE_AXES(b->call->axis));
}

static nde_array *log_softmax_gradient(nde_scope *s, const nde_backward *b)
{
    nde_array *total = nde_sum(s, b->upstream, NDE_AXES(b->call->axis), true);
    return by_the_others(s, nde_subtract(s, b->upstream, nde_multiply(s, nde_exp(s, b->y), total)),
                         nde_greater(s, b->y, nde_float(s, log(TOP_WEIGHT))), 0, NDE_AXES(b->call->axis));
}

/* Far from 0 the result has rounded the elements' gaps away, so it serves only as a shift, and the powers are
 * scaled to sum to 1. Infinities that decide it share evenly. */
static nde_array *logsumexp_gradient(nde_scope *s, const nde_backward *b)
{
    const nde_reduction_attributes *given = b->call->attributes;
    nde_array *shift = nde_stop_gradient(s, nde_with_reduced_axes(s, b, b->y));
    nde_array *is_tied = nde_logical_and(s, nde_equal(s, b->x, shift), nde_isinf(s, shift));
    nde_array *powers = nde_exp(s, nde_where(s, is_tied, nde_int(s, 0), nde_subtract(s, b->x, shift)));
    nde_array *shares = nde_divide(s, powers, nde_sum(s, powers, given->axes, given->n_axes, true));
    shares = by_the_others(s, shares, nde_greater(s, shares, nde_float(s, TOP_WEIGHT)), 1, given->axes, given->n_axes);
    return nde_multiply(s, shares, nde_with_reduced_axes(s, b, b->upstream));
}

static nde_array *layer_norm_gradient(nde_scope *s, const nde_backward *b)
{
    const nde_layer_norm_attributes *given = b->call->attributes;
    nde_array *const *inputs = b->call->inputs;
    const double epsilon = given->epsilon;
    if (b->input == 2)
        return b->upstream;
    nde_array *standard = nde_layer_norm(s, inputs[0], nde_int(s, 1), nde_int(s, 0), epsilon);
    if (b->input == 1)
        return nde_multiply(s, b->upstream, standard);
    nde_array *weighted = nde_multiply(s, b->upstream, inputs[1]);
    nde_array *centred = nde_subtract(s, weighted, nde_mean(s, weighted, NDE_AXES(-1), true));
    nde_array *along = nde_multiply(s, standard, nde_mean(s, nde_multiply(s, weighted, standard), NDE_AXES(-1), true));
    return nde_divide(s, nde_subtract(s, centred, along),
                      nde_in_dtype(s, nde_layer_spread(s, b->x, epsilon), b->y->dtype));
}

const nde_gradient_rule nde_nn_gradients[] = {
    {"relu", relu_gradient, NDE_FLOW_SELECTIVE},           {"sigmoid", sigmoid_gradient, NDE_FLOW_POINTWISE},
    {"gelu", gelu_gradient, NDE_FLOW_POINTWISE},           {"softmax", softmax_gradient, NDE_FLOW_LINES},
    {"log_softmax", log_softmax_gradient, NDE_FLOW_LINES}, {"logsumexp", logsumexp_gradient, NDE_FLOW_REDUCED},
    {"layer_norm", layer_norm_gradient, NDE_FLOW_LINES},   {0},
};

/* The gradients of activations. */
#include "ops/nn/activations.h"
#include "autograd/rules/rule.h"
#include "ops/elementwise/slopes.h"

#include <ndengine/ndengine.h>

/* A NaN counts as true, so its gradient is not hidden. */
static nde_array *relu_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_where(s, b->y, b->upstream, nde_bool(s, false));
}

static nde_array *scaled(nde_scope *s, nde_array *x, double factor)
{
    return factor == 1 ? x : nde_multiply(s, x, nde_float(s, factor));
}

static nde_array *sigmoid_slope(nde_scope *s, nde_array *x)
{
    return scaled(s, nde_tanh_slope(s, scaled(s, x, 0.5)), 0.25);
}

static nde_array *sigmoid_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_multiply(s, b->upstream, sigmoid_slope(s, b->x));
}

static nde_array *gelu_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_multiply(s, b->upstream, nde_gelu_slope(s, b->x, b->y));
}

/* Beyond 40 the density is 0. */
static nde_array *gelu_slope_gradient(nde_scope *s, const nde_pullback *b)
{
    if (b->input == 1)
        return NULL;
    nde_array *square = nde_square(s, nde_clip(s, b->x, nde_float(s, -40), nde_float(s, 40)));
    nde_array *density = scaled(s, nde_exp(s, scaled(s, square, -0.5)), NDE_PEAK_OF_NORMAL);
    return nde_multiply(s, b->upstream, nde_multiply(s, density, nde_subtract(s, nde_int(s, 2), square)));
}

/* Further out a gate is flat even in float64, and an infinite x times its slope of 0 would be NaN. */
static nde_array *within(nde_scope *s, nde_array *x, double bound)
{
    return nde_clip(s, x, nde_float(s, -bound), nde_float(s, bound));
}

static const double EXP_VANISHES = 800, CUBIC_EXP_VANISHES = 30;

/* Of x times a gate. */
static nde_array *gated_gradient(nde_scope *s, const nde_pullback *b, nde_array *x, nde_array *gate, nde_array *slope)
{
    return nde_multiply(s, b->upstream, nde_add(s, gate, nde_multiply(s, x, slope)));
}

static nde_array *silu_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *x = within(s, b->x, EXP_VANISHES);
    return gated_gradient(s, b, x, nde_sigmoid(s, x), sigmoid_slope(s, x));
}

static nde_array *gelu_tanh_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *x = within(s, b->x, CUBIC_EXP_VANISHES), *square = nde_square(s, x);
    nde_array *linear = nde_float(s, NDE_GELU_LINEAR);
    nde_array *cubic = nde_multiply(s, x, nde_add(s, scaled(s, square, NDE_GELU_CUBIC), linear));
    nde_array *rate = nde_add(s, scaled(s, square, 3 * NDE_GELU_CUBIC), linear);
    return gated_gradient(s, b, x, nde_sigmoid(s, cubic), nde_multiply(s, rate, sigmoid_slope(s, cubic)));
}

static nde_array *mish_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *x = within(s, b->x, EXP_VANISHES), *soft = nde_softplus(s, x, 1);
    return gated_gradient(s, b, x, nde_tanh(s, soft), nde_multiply(s, nde_tanh_slope(s, soft), nde_sigmoid(s, x)));
}

/* At a corner, the slope is that of the outer side. */
static nde_array *hard_swish_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *slope = nde_add(s, scaled(s, b->x, 1.0 / 3), nde_float(s, 0.5));
    slope = nde_where(s, nde_greater_equal(s, b->x, nde_int(s, 3)), nde_int(s, 1), slope);
    return nde_where(s, nde_less_equal(s, b->x, nde_int(s, -3)), nde_int(s, 0), nde_multiply(s, b->upstream, slope));
}

static nde_array *hard_sigmoid_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_activation_attributes *given = b->call->attributes;
    nde_array *is_flat = nde_logical_or(s, nde_equal(s, b->y, nde_int(s, 0)), nde_equal(s, b->y, nde_int(s, 1)));
    return nde_where(s, is_flat, nde_int(s, 0), scaled(s, b->upstream, given->alpha));
}

static nde_array *is_positive(nde_scope *s, nde_array *x)
{
    return nde_greater(s, x, nde_int(s, 0));
}

static nde_array *leaky_relu_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_activation_attributes *given = b->call->attributes;
    return nde_where(s, is_positive(s, b->x), b->upstream, scaled(s, b->upstream, given->alpha));
}

static nde_array *sloped_relu_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_where(s, is_positive(s, b->call->inputs[0]), b->input == 0 ? b->upstream : nde_int(s, 0),
                     nde_multiply(s, b->upstream, b->other));
}

static nde_array *exponential_unit_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_exponential_unit unit = nde_exponential_unit_of(b->call);
    nde_array *is_above = is_positive(s, b->x), *left = nde_where(s, is_above, nde_int(s, 0), b->x);
    nde_array *below = scaled(s, nde_exp(s, scaled(s, left, unit.rate)), unit.below * unit.rate);
    return nde_multiply(s, b->upstream, nde_where(s, is_above, nde_float(s, unit.above), below));
}

static nde_array *softplus_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_activation_attributes *given = b->call->attributes;
    return nde_multiply(s, b->upstream, nde_sigmoid(s, scaled(s, b->x, given->beta)));
}

static nde_array *softsign_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *root = nde_reciprocal(s, nde_add(s, nde_abs(s, b->x), nde_int(s, 1)));
    return nde_multiply(s, b->upstream, nde_square(s, root));
}

const nde_gradient_rule nde_activation_gradients[] = {
    {"relu", relu_gradient, NDE_FLOW_SELECTIVE},
    {"sigmoid", sigmoid_gradient, NDE_FLOW_POINTWISE},
    {"gelu", gelu_gradient, NDE_FLOW_POINTWISE},
    {"gelu_slope", gelu_slope_gradient, NDE_FLOW_POINTWISE},
    {"silu", silu_gradient, NDE_FLOW_POINTWISE},
    {"gelu_tanh", gelu_tanh_gradient, NDE_FLOW_POINTWISE},
    {"mish", mish_gradient, NDE_FLOW_POINTWISE},
    {"hard_swish", hard_swish_gradient, NDE_FLOW_POINTWISE},
    {"hard_sigmoid", hard_sigmoid_gradient, NDE_FLOW_POINTWISE},
    {"leaky_relu", leaky_relu_gradient, NDE_FLOW_POINTWISE},
    {"sloped_relu", sloped_relu_gradient, NDE_FLOW_POINTWISE},
    {"elu", exponential_unit_gradient, NDE_FLOW_POINTWISE},
    {"selu", exponential_unit_gradient, NDE_FLOW_POINTWISE},
    {"celu", exponential_unit_gradient, NDE_FLOW_POINTWISE},
    {"softplus", softplus_gradient, NDE_FLOW_POINTWISE},
    {"softsign", softsign_gradient, NDE_FLOW_POINTWISE},
    {0},
};

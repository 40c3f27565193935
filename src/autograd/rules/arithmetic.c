/* The gradients of arithmetic, choices and clipping. */
#include "autograd/rules/rule.h"
#include "ops/core/promote.h"
#include "ops/sparse/sparse.h"

#include <math.h>
#include <ndengine/ndengine.h>

static nde_array *subtract_gradient(nde_scope *s, const nde_pullback *b)
{
    return b->input == 0 ? b->upstream : nde_negative(s, b->upstream);
}

static nde_array *multiply_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_multiply(s, b->upstream, b->other);
}

static nde_array *divide_gradient(nde_scope *s, const nde_pullback *b)
{
    return b->input == 0 ? nde_divide(s, b->upstream, b->other)
                         : nde_negative(s, nde_multiply(s, b->upstream, nde_divide(s, b->y, b->x)));
}

static nde_array *remainder_gradient(nde_scope *s, const nde_pullback *b)
{
    return b->input == 0 ? b->upstream
                         : nde_negative(s, nde_multiply(s, b->upstream, nde_floor_divide(s, b->other, b->x)));
}

static nde_array *negative_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_negative(s, b->upstream);
}

static nde_array *abs_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_multiply(s, b->upstream, nde_sign(s, b->x));
}

static nde_array *square_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_multiply(s, b->upstream, nde_add(s, b->x, b->x));
}

/* The root of -0 is -0, but the slope there is positive. */
static nde_array *sqrt_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_divide(s, b->upstream, nde_add(s, nde_add(s, b->y, b->y), nde_float(s, 0)));
}

static nde_array *reciprocal_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_negative(s, nde_multiply(s, b->upstream, nde_square(s, b->y)));
}

static nde_array *copysign_gradient(nde_scope *s, const nde_pullback *b)
{
    return b->input == 0 ? nde_multiply(s, b->upstream, nde_multiply(s, nde_sign(s, b->x), nde_sign(s, b->y))) : NULL;
}

static nde_array *is_result(nde_scope *s, const nde_pullback *b, nde_array *input)
{
    return nde_is_weak(input) ? nde_equal(s, input, b->y)
                              : nde_is_extreme(s, nde_in_dtype(s, input, b->y->dtype), b->y);
}

/* It goes to the first of the three inputs that the result is. */
static nde_array *clip_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *chosen = is_result(s, b, b->x);
    for (int32_t i = 0; i < b->input; i++)
        chosen = nde_logical_and(s, chosen, nde_logical_not(s, is_result(s, b, b->call->inputs[i])));
    return nde_where(s, chosen, b->upstream, nde_bool(s, false));
}

/* Equal inputs get half each. */
static nde_array *extreme_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *share =
        nde_where(s, nde_equal(s, b->x, b->other), nde_multiply(s, b->upstream, nde_float(s, 0.5)), b->upstream);
    return nde_where(s, nde_is_extreme(s, b->x, b->y), share, nde_float(s, 0));
}

static nde_array *where_gradient(nde_scope *s, const nde_pullback *b)
{
    if (b->input == 0)
        return NULL;
    nde_array *condition = b->call->inputs[0];
    return b->input == 1 ? nde_where(s, condition, b->upstream, nde_bool(s, false))
                         : nde_where(s, condition, nde_bool(s, false), b->upstream);
}

const nde_gradient_rule nde_arithmetic_gradients[] = {
    {"add", nde_same_gradient, NDE_FLOW_LINEAR},
    {"subtract", subtract_gradient, NDE_FLOW_LINEAR},
    {"multiply", multiply_gradient, NDE_FLOW_POINTWISE},
    {"divide", divide_gradient, NDE_FLOW_POINTWISE},
    {"remainder", remainder_gradient, NDE_FLOW_POINTWISE},
    {"negative", negative_gradient, NDE_FLOW_LINEAR},
    {"abs", abs_gradient, NDE_FLOW_POINTWISE},
    {"square", square_gradient, NDE_FLOW_POINTWISE},
    {"sqrt", sqrt_gradient, NDE_FLOW_POINTWISE},
    {"reciprocal", reciprocal_gradient, NDE_FLOW_POINTWISE},
    {"positive", nde_same_gradient, NDE_FLOW_LINEAR},
    {"real", nde_same_gradient, NDE_FLOW_LINEAR},
    {"conj", nde_same_gradient, NDE_FLOW_LINEAR},
    {"copysign", copysign_gradient, NDE_FLOW_POINTWISE},
    {"nextafter", nde_first_input_gradient, NDE_FLOW_POINTWISE},
    {"clip", clip_gradient, NDE_FLOW_SELECTIVE},
    {"minimum", extreme_gradient, NDE_FLOW_SELECTIVE},
    {"maximum", extreme_gradient, NDE_FLOW_SELECTIVE},
    {"where", where_gradient, NDE_FLOW_SELECTIVE},
    {0},
};

/* The gradients of powers, exponentials and trigonometric functions. */
#include "autograd/rules/rule.h"
#include "ops/core/promote.h"
#include "ops/elementwise/slopes.h"

#include <math.h>
#include <ndengine/ndengine.h>

static nde_array *exp_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_multiply(s, b->upstream, b->y);
}

static nde_array *expm1_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_multiply(s, b->upstream, nde_exp(s, b->x));
}

/* Adding 0 turns -0, whose logarithm is that of 0, into that. */
static nde_array *over_x(nde_scope *s, const nde_pullback *b, nde_array *above)
{
    return nde_divide(s, above, nde_add(s, b->x, nde_float(s, 0)));
}

static nde_array *log_gradient(nde_scope *s, const nde_pullback *b)
{
    return over_x(s, b, b->upstream);
}

static nde_array *log1p_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_divide(s, b->upstream, nde_add(s, b->x, nde_float(s, 1)));
}

static nde_array *log2_gradient(nde_scope *s, const nde_pullback *b)
{
    return over_x(s, b, nde_multiply(s, b->upstream, nde_float(s, M_LOG2E)));
}

static nde_array *log10_gradient(nde_scope *s, const nde_pullback *b)
{
    return over_x(s, b, nde_multiply(s, b->upstream, nde_float(s, M_LOG10E)));
}

/* A power of 0 is constant in the base. 0 to the power 0 counts as constant in the exponent, as the higher ones are. */
static nde_array *pow_gradient(nde_scope *s, const nde_pullback *b)
{
    const double known = nde_weak_value(b->other);
    if (b->input == 1) {
        nde_array *factor = nde_in_dtype(s, nde_logical_or(s, b->other, b->x), b->y->dtype);
        return nde_multiply(s, b->upstream, nde_power_term(s, factor, b->other, b->x, 1));
    }
    if (known == 0)
        return NULL;
    if (known == 2)
        return nde_multiply(s, b->upstream, nde_add(s, b->x, b->x));
    nde_array *lower = nde_is_weak(b->other) ? nde_float(s, known - 1) : nde_subtract(s, b->other, nde_int(s, 1));
    return nde_multiply(s, b->upstream,
                        isfinite(known) ? nde_multiply(s, nde_pow(s, b->x, lower), b->other)
                                        : nde_power_term(s, b->other, b->x, lower, 0));
}

/* Arithmetic on weak scalars alone would give an array on the scope's device. */
static nde_array *scaled(nde_scope *s, nde_array *a, nde_array *b)
{
    return a && b && nde_is_weak(a) && nde_is_weak(b) ? nde_float(s, nde_weak_value(a) * nde_weak_value(b))
                                                      : nde_multiply(s, a, b);
}

static nde_array *slope_in_base(nde_scope *s, nde_array *const *in, int64_t n)
{
    nde_array *lower = nde_is_weak(in[NDE_EXPONENT]) ? nde_float(s, nde_weak_value(in[NDE_EXPONENT]) - 1)
                                                     : nde_subtract(s, in[NDE_EXPONENT], nde_int(s, 1));
    nde_array *slope = nde_power_term(s, scaled(s, in[NDE_FACTOR], in[NDE_EXPONENT]), in[NDE_BASE], lower, n);
    return n == 0 ? slope
                  : nde_add(s, slope,
                            nde_power_term(s, scaled(s, in[NDE_FACTOR], nde_int(s, n)), in[NDE_BASE], lower, n - 1));
}

static nde_array *power_term_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_power_term_attributes *given = b->call->attributes;
    nde_array *const *in = b->call->inputs;
    const int64_t n = given->n;
    if (b->input == NDE_BASE)
        return nde_multiply(s, b->upstream, slope_in_base(s, in, n));
    nde_array *factor = b->input == NDE_FACTOR ? nde_ones_like(s, b->x, NDE_DEFAULT_DTYPE) : in[NDE_FACTOR];
    return nde_multiply(
        s, b->upstream,
        nde_power_term(s, factor, in[NDE_BASE], in[NDE_EXPONENT], nde_saturating_sum(n, b->input == NDE_EXPONENT)));
}

static nde_array *tanh_slope_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_multiply(s, b->upstream, nde_multiply(s, b->y, nde_multiply(s, nde_tanh(s, b->x), nde_float(s, -2))));
}

static nde_array *one_less_square_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_multiply(s, b->upstream, nde_multiply(s, b->x, nde_float(s, -2)));
}

static nde_array *hypot_slope_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *const *in = b->call->inputs;
    nde_array *across = nde_hypot_slope(s, in[1], in[0]), *radius = nde_hypot(s, in[0], in[1]);
    nde_array *over_radius = nde_divide(s, across, nde_where(s, radius, radius, nde_float(s, INFINITY)));
    return nde_multiply(s, b->upstream, nde_multiply(s, b->input == 0 ? across : nde_negative(s, b->y), over_radius));
}

/* From the inputs alone, since far from 0 the result has rounded their gap away. Equal infinities share evenly. */
static nde_array *logaddexp_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *are_tied = nde_logical_and(s, nde_equal(s, b->x, b->other), nde_isinf(s, b->x));
    nde_array *gap = nde_where(s, are_tied, nde_int(s, 0), nde_subtract(s, b->x, b->other));
    return nde_multiply(s, b->upstream, nde_sigmoid(s, gap));
}

/* Beyond 30 the slope is 0, and so must its own be, even at infinity. */
static nde_array *erf_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *square = nde_square(s, nde_clip(s, b->x, nde_float(s, -30), nde_float(s, 30)));
    return nde_multiply(s, b->upstream, nde_multiply(s, nde_exp(s, nde_negative(s, square)), nde_float(s, M_2_SQRTPI)));
}

static nde_array *sin_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_multiply(s, b->upstream, nde_cos(s, b->x));
}

static nde_array *cos_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_negative(s, nde_multiply(s, b->upstream, nde_sin(s, b->x)));
}

static nde_array *tan_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_multiply(s, b->upstream, nde_add(s, nde_square(s, b->y), nde_float(s, 1)));
}

static nde_array *asin_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_divide(s, b->upstream, nde_sqrt(s, nde_one_less_square(s, b->x)));
}

static nde_array *acos_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_negative(s, asin_gradient(s, b));
}

/* 1 + x * x would overflow long before the slope's own slope is 0. */
static nde_array *atan_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *radius = nde_hypot(s, b->x, nde_float(s, 1));
    return nde_divide(s, nde_divide(s, b->upstream, radius), radius);
}

static nde_array *sinh_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_multiply(s, b->upstream, nde_cosh(s, b->x));
}

static nde_array *cosh_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_multiply(s, b->upstream, nde_sinh(s, b->x));
}

static nde_array *tanh_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_multiply(s, b->upstream, nde_tanh_slope(s, b->x));
}

static nde_array *asinh_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_divide(s, b->upstream, nde_hypot(s, b->x, nde_float(s, 1)));
}

static nde_array *acosh_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *one = nde_float(s, 1);
    return nde_divide(s, nde_divide(s, b->upstream, nde_sqrt(s, nde_subtract(s, b->x, one))),
                      nde_sqrt(s, nde_add(s, b->x, one)));
}

static nde_array *atanh_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_divide(s, b->upstream, nde_one_less_square(s, b->x));
}

static nde_array *atan2_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *radius = nde_hypot(s, b->x, b->other);
    return nde_multiply(s, b->input == 0 ? b->upstream : nde_negative(s, b->upstream),
                        nde_divide(s, nde_hypot_slope(s, b->other, b->x), radius));
}

static nde_array *hypot_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_multiply(s, b->upstream, nde_hypot_slope(s, b->x, b->other));
}

const nde_gradient_rule nde_math_gradients[] = {
    {"exp", exp_gradient, NDE_FLOW_POINTWISE},
    {"expm1", expm1_gradient, NDE_FLOW_POINTWISE},
    {"log", log_gradient, NDE_FLOW_POINTWISE},
    {"log1p", log1p_gradient, NDE_FLOW_POINTWISE},
    {"log2", log2_gradient, NDE_FLOW_POINTWISE},
    {"log10", log10_gradient, NDE_FLOW_POINTWISE},
    {"pow", pow_gradient, NDE_FLOW_POINTWISE},
    {"power_term", power_term_gradient, NDE_FLOW_POINTWISE},
    {"tanh_slope", tanh_slope_gradient, NDE_FLOW_POINTWISE},
    {"one_less_square", one_less_square_gradient, NDE_FLOW_POINTWISE},
    {"hypot_slope", hypot_slope_gradient, NDE_FLOW_POINTWISE},
    {"logaddexp", logaddexp_gradient, NDE_FLOW_POINTWISE},
    {"erf", erf_gradient, NDE_FLOW_POINTWISE},
    {"sin", sin_gradient, NDE_FLOW_POINTWISE},
    {"cos", cos_gradient, NDE_FLOW_POINTWISE},
    {"tan", tan_gradient, NDE_FLOW_POINTWISE},
    {"asin", asin_gradient, NDE_FLOW_POINTWISE},
    {"acos", acos_gradient, NDE_FLOW_POINTWISE},
    {"atan", atan_gradient, NDE_FLOW_POINTWISE},
    {"sinh", sinh_gradient, NDE_FLOW_POINTWISE},
    {"cosh", cosh_gradient, NDE_FLOW_POINTWISE},
    {"tanh", tanh_gradient, NDE_FLOW_POINTWISE},
    {"asinh", asinh_gradient, NDE_FLOW_POINTWISE},
    {"acosh", acosh_gradient, NDE_FLOW_POINTWISE},
    {"atanh", atanh_gradient, NDE_FLOW_POINTWISE},
    {"atan2", atan2_gradient, NDE_FLOW_POINTWISE},
    {"hypot", hypot_gradient, NDE_FLOW_POINTWISE},
    {0},
};

/* Circular and hyperbolic functions. */
#include "ops/elementwise_rules.h"
#include "ops/slopes.h"

#include <ndengine/ndengine.h>

static nde_array *sin_gradient(nde_scope *s, const nde_backward *b)
{
    return nde_multiply(s, b->upstream, nde_cos(s, b->x));
}

static const nde_op sin_op = {NDE_UNARY_OP("sin", NDE_RULE_FLOAT, "The sine of radians."), .step = NDE_STEP_SIN,
                              .gradient = sin_gradient};

nde_array *nde_sin(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &sin_op, &x, NULL);
}

static nde_array *cos_gradient(nde_scope *s, const nde_backward *b)
{
    return nde_negative(s, nde_multiply(s, b->upstream, nde_sin(s, b->x)));
}

static const nde_op cos_op = {NDE_UNARY_OP("cos", NDE_RULE_FLOAT, "The cosine of radians."), .step = NDE_STEP_COS,
                              .gradient = cos_gradient};

nde_array *nde_cos(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &cos_op, &x, NULL);
}

static nde_array *tan_gradient(nde_scope *s, const nde_backward *b)
{
    return nde_multiply(s, b->upstream, nde_add(s, nde_square(s, b->y), nde_float(s, 1)));
}

static const nde_op tan_op = {NDE_UNARY_OP("tan", NDE_RULE_FLOAT, "The tangent of radians."), .step = NDE_STEP_TAN,
                              .gradient = tan_gradient};

nde_array *nde_tan(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &tan_op, &x, NULL);
}

static nde_array *asin_gradient(nde_scope *s, const nde_backward *b)
{
    return nde_divide(s, b->upstream, nde_sqrt(s, nde_one_less_square(s, b->x)));
}

static const nde_op asin_op = {NDE_UNARY_OP("asin", NDE_RULE_FLOAT, "The inverse sine."), .step = NDE_STEP_ASIN,
                               .gradient = asin_gradient};

nde_array *nde_asin(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &asin_op, &x, NULL);
}

static nde_array *acos_gradient(nde_scope *s, const nde_backward *b)
{
    return nde_negative(s, asin_gradient(s, b));
}

static const nde_op acos_op = {NDE_UNARY_OP("acos", NDE_RULE_FLOAT, "The inverse cosine."), .step = NDE_STEP_ACOS,
                               .gradient = acos_gradient};

nde_array *nde_acos(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &acos_op, &x, NULL);
}

/* 1 + x * x would overflow long before the slope's own slope is 0. */
static nde_array *atan_gradient(nde_scope *s, const nde_backward *b)
{
    nde_array *radius = nde_hypot(s, b->x, nde_float(s, 1));
    return nde_divide(s, nde_divide(s, b->upstream, radius), radius);
}

static const nde_op atan_op = {NDE_UNARY_OP("atan", NDE_RULE_FLOAT, "The inverse tangent."), .step = NDE_STEP_ATAN,
                               .gradient = atan_gradient};

nde_array *nde_atan(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &atan_op, &x, NULL);
}

static nde_array *sinh_gradient(nde_scope *s, const nde_backward *b)
{
    return nde_multiply(s, b->upstream, nde_cosh(s, b->x));
}

static const nde_op sinh_op = {NDE_UNARY_OP("sinh", NDE_RULE_FLOAT, "The hyperbolic sine."), .step = NDE_STEP_SINH,
                               .gradient = sinh_gradient};

nde_array *nde_sinh(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &sinh_op, &x, NULL);
}

static nde_array *cosh_gradient(nde_scope *s, const nde_backward *b)
{
    return nde_multiply(s, b->upstream, nde_sinh(s, b->x));
}

static const nde_op cosh_op = {NDE_UNARY_OP("cosh", NDE_RULE_FLOAT, "The hyperbolic cosine."), .step = NDE_STEP_COSH,
                               .gradient = cosh_gradient};

nde_array *nde_cosh(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &cosh_op, &x, NULL);
}

static nde_array *tanh_gradient(nde_scope *s, const nde_backward *b)
{
    return nde_multiply(s, b->upstream, nde_tanh_slope(s, b->x));
}

static const nde_op tanh_op = {NDE_UNARY_OP("tanh", NDE_RULE_FLOAT, "The hyperbolic tangent."), .step = NDE_STEP_TANH,
                               .gradient = tanh_gradient};

nde_array *nde_tanh(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &tanh_op, &x, NULL);
}

static nde_array *asinh_gradient(nde_scope *s, const nde_backward *b)
{
    return nde_divide(s, b->upstream, nde_hypot(s, b->x, nde_float(s, 1)));
}

static const nde_op asinh_op = {NDE_UNARY_OP("asinh", NDE_RULE_FLOAT, "The inverse hyperbolic sine."),
                                .step = NDE_STEP_ASINH, .gradient = asinh_gradient};

nde_array *nde_asinh(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &asinh_op, &x, NULL);
}

static nde_array *acosh_gradient(nde_scope *s, const nde_backward *b)
{
    nde_array *one = nde_float(s, 1);
    return nde_divide(s, nde_divide(s, b->upstream, nde_sqrt(s, nde_subtract(s, b->x, one))),
                      nde_sqrt(s, nde_add(s, b->x, one)));
}

static const nde_op acosh_op = {NDE_UNARY_OP("acosh", NDE_RULE_FLOAT, "The inverse hyperbolic cosine."),
                                .step = NDE_STEP_ACOSH, .gradient = acosh_gradient};

nde_array *nde_acosh(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &acosh_op, &x, NULL);
}

static nde_array *atanh_gradient(nde_scope *s, const nde_backward *b)
{
    return nde_divide(s, b->upstream, nde_one_less_square(s, b->x));
}

static const nde_op atanh_op = {NDE_UNARY_OP("atanh", NDE_RULE_FLOAT, "The inverse hyperbolic tangent."),
                                .step = NDE_STEP_ATANH, .gradient = atanh_gradient};

nde_array *nde_atanh(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &atanh_op, &x, NULL);
}

static nde_array *atan2_gradient(nde_scope *s, const nde_backward *b)
{
    nde_array *radius = nde_hypot(s, b->x, b->other);
    return nde_multiply(s, b->input == 0 ? b->upstream : nde_negative(s, b->upstream),
                        nde_divide(s, nde_hypot_slope(s, b->other, b->x), radius));
}

static const nde_op atan2_op = {NDE_ELEMENTWISE("atan2", 2, "y, x", NDE_RULE_FLOAT, "The angle of the point (x, y)."),
                                .step = NDE_STEP_ATAN2, .gradient = atan2_gradient};

nde_array *nde_atan2(nde_scope *s, nde_array *y, nde_array *x)
{
    return nde_apply(s, &atan2_op, (nde_array *[]){y, x}, NULL);
}

static nde_array *hypot_gradient(nde_scope *s, const nde_backward *b)
{
    return nde_multiply(s, b->upstream, nde_hypot_slope(s, b->x, b->other));
}

static const nde_op hypot_op = {NDE_BINARY_OP("hypot", NDE_RULE_FLOAT, "sqrt(a * a + b * b), without overflow."),
                                .step = NDE_STEP_HYPOT, .gradient = hypot_gradient};

nde_array *nde_hypot(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &hypot_op, (nde_array *[]){a, b}, NULL);
}

const nde_op *const nde_trigonometric_ops[] = {&sin_op,   &cos_op,   &tan_op,   &asin_op,  &acos_op,
                                               &atan_op,  &sinh_op,  &cosh_op,  &tanh_op,  &asinh_op,
                                               &acosh_op, &atanh_op, &atan2_op, &hypot_op, NULL};

/* Circular and hyperbolic functions. */
#include "ops/elementwise/complex.h"
#include "ops/elementwise/elementwise.h"
#include "ops/elementwise/slopes.h"

#include <ndengine/ndengine.h>

static const nde_op sin_op = {NDE_UNARY_OP("sin", NDE_RULE_FLOAT, "The sine of radians."), .step = NDE_STEP_SIN,
                              NDE_ON_COMPLEX(nde_emit_complex_sin)};

nde_array *nde_sin(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &sin_op, &x, NULL);
}

static const nde_op cos_op = {NDE_UNARY_OP("cos", NDE_RULE_FLOAT, "The cosine of radians."), .step = NDE_STEP_COS,
                              NDE_ON_COMPLEX(nde_emit_complex_cos)};

nde_array *nde_cos(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &cos_op, &x, NULL);
}

static const nde_op tan_op = {NDE_UNARY_OP("tan", NDE_RULE_FLOAT, "The tangent of radians."), .step = NDE_STEP_TAN,
                              NDE_ON_COMPLEX(nde_emit_complex_tan)};

nde_array *nde_tan(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &tan_op, &x, NULL);
}

static const nde_op asin_op = {NDE_UNARY_OP("asin", NDE_RULE_FLOAT, "The inverse sine."), .step = NDE_STEP_ASIN,
                               NDE_ON_COMPLEX(nde_emit_complex_asin)};

nde_array *nde_asin(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &asin_op, &x, NULL);
}

static const nde_op acos_op = {NDE_UNARY_OP("acos", NDE_RULE_FLOAT, "The inverse cosine."), .step = NDE_STEP_ACOS,
                               NDE_ON_COMPLEX(nde_emit_complex_acos)};

nde_array *nde_acos(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &acos_op, &x, NULL);
}

static const nde_op atan_op = {NDE_UNARY_OP("atan", NDE_RULE_FLOAT, "The inverse tangent."), .step = NDE_STEP_ATAN,
                               NDE_ON_COMPLEX(nde_emit_complex_atan)};

nde_array *nde_atan(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &atan_op, &x, NULL);
}

static const nde_op sinh_op = {NDE_UNARY_OP("sinh", NDE_RULE_FLOAT, "The hyperbolic sine."), .step = NDE_STEP_SINH,
                               NDE_ON_COMPLEX(nde_emit_complex_sinh)};

nde_array *nde_sinh(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &sinh_op, &x, NULL);
}

static const nde_op cosh_op = {NDE_UNARY_OP("cosh", NDE_RULE_FLOAT, "The hyperbolic cosine."), .step = NDE_STEP_COSH,
                               NDE_ON_COMPLEX(nde_emit_complex_cosh)};

nde_array *nde_cosh(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &cosh_op, &x, NULL);
}

static const nde_op tanh_op = {NDE_UNARY_OP("tanh", NDE_RULE_FLOAT, "The hyperbolic tangent."), .step = NDE_STEP_TANH,
                               NDE_ON_COMPLEX(nde_emit_complex_tanh)};

nde_array *nde_tanh(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &tanh_op, &x, NULL);
}

static const nde_op asinh_op = {NDE_UNARY_OP("asinh", NDE_RULE_FLOAT, "The inverse hyperbolic sine."),
                                .step = NDE_STEP_ASINH, NDE_ON_COMPLEX(nde_emit_complex_asinh)};

nde_array *nde_asinh(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &asinh_op, &x, NULL);
}

static const nde_op acosh_op = {NDE_UNARY_OP("acosh", NDE_RULE_FLOAT, "The inverse hyperbolic cosine."),
                                .step = NDE_STEP_ACOSH, NDE_ON_COMPLEX(nde_emit_complex_acosh)};

nde_array *nde_acosh(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &acosh_op, &x, NULL);
}

static const nde_op atanh_op = {NDE_UNARY_OP("atanh", NDE_RULE_FLOAT, "The inverse hyperbolic tangent."),
                                .step = NDE_STEP_ATANH, NDE_ON_COMPLEX(nde_emit_complex_atanh)};

nde_array *nde_atanh(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &atanh_op, &x, NULL);
}

static const nde_op atan2_op = {NDE_ELEMENTWISE("atan2", 2, "y, x", NDE_RULE_FLOAT, "The angle of the point (x, y)."),
                                .step = NDE_STEP_ATAN2};

nde_array *nde_atan2(nde_scope *s, nde_array *y, nde_array *x)
{
    return nde_apply(s, &atan2_op, (nde_array *[]){y, x}, NULL);
}

static const nde_op hypot_op = {NDE_BINARY_OP("hypot", NDE_RULE_FLOAT, "sqrt(a * a + b * b), without overflow."),
                                .step = NDE_STEP_HYPOT};

nde_array *nde_hypot(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &hypot_op, (nde_array *[]){a, b}, NULL);
}

const nde_op *const nde_trigonometric_ops[] = {&sin_op,   &cos_op,   &tan_op,   &asin_op,  &acos_op,
                                               &atan_op,  &sinh_op,  &cosh_op,  &tanh_op,  &asinh_op,
                                               &acosh_op, &atanh_op, &atan2_op, &hypot_op, NULL};

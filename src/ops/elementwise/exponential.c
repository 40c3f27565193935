/* Exponentials and logarithms. */
#include "ops/elementwise/complex.h"
#include "ops/elementwise/elementwise.h"

#include <math.h>
#include <ndengine/ndengine.h>

static const nde_op exp_op = {NDE_UNARY_OP("exp", NDE_RULE_FLOAT, "e to the power x."), .step = NDE_STEP_EXP,
                              NDE_ON_COMPLEX(nde_emit_complex_exp)};

nde_array *nde_exp(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &exp_op, &x, NULL);
}

static const nde_op expm1_op = {NDE_UNARY_OP("expm1", NDE_RULE_FLOAT, "exp(x) - 1, accurate near 0."),
                                .step = NDE_STEP_EXPM1, NDE_ON_COMPLEX(nde_emit_complex_expm1)};

nde_array *nde_expm1(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &expm1_op, &x, NULL);
}

static const nde_op log_op = {NDE_UNARY_OP("log", NDE_RULE_FLOAT, "The natural logarithm."), .step = NDE_STEP_LOG,
                              NDE_ON_COMPLEX(nde_emit_complex_log)};

nde_array *nde_log(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &log_op, &x, NULL);
}

static const nde_op log1p_op = {NDE_UNARY_OP("log1p", NDE_RULE_FLOAT, "log(1 + x), accurate near 0."),
                                .step = NDE_STEP_LOG1P, NDE_ON_COMPLEX(nde_emit_complex_log1p)};

nde_array *nde_log1p(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &log1p_op, &x, NULL);
}

static const nde_op log2_op = {NDE_UNARY_OP("log2", NDE_RULE_FLOAT, "The logarithm to base 2."), .step = NDE_STEP_LOG2,
                               NDE_ON_COMPLEX(nde_emit_complex_log2)};

nde_array *nde_log2(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &log2_op, &x, NULL);
}

static const nde_op log10_op = {NDE_UNARY_OP("log10", NDE_RULE_FLOAT, "The logarithm to base 10."),
                                .step = NDE_STEP_LOG10, NDE_ON_COMPLEX(nde_emit_complex_log10)};

nde_array *nde_log10(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &log10_op, &x, NULL);
}

const nde_op *const nde_exponential_ops[] = {&exp_op, &expm1_op, &log_op, &log1p_op, &log2_op, &log10_op, NULL};

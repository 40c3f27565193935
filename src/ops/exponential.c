/* Exponentials and logarithms. */
#include "ops/elementwise_rules.h"

#include <math.h>
#include <ndengine/ndengine.h>

static nde_array *exp_gradient(nde_scope *s, const nde_backward *b)
{
    return nde_multiply(s, b->upstream, b->y);
}

static const nde_op exp_op = {NDE_UNARY_OP("exp", NDE_RULE_FLOAT, "e to the power x."), .step = NDE_STEP_EXP,
                              .gradient = exp_gradient};

nde_array *nde_exp(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &exp_op, &x, NULL);
}

static nde_array *expm1_gradient(nde_scope *s, const nde_backward *b)
{
    return nde_multiply(s, b->upstream, nde_exp(s, b->x));
}

static const nde_op expm1_op = {NDE_UNARY_OP("expm1", NDE_RULE_FLOAT, "exp(x) - 1, accurate near 0."),
                                .step = NDE_STEP_EXPM1, .gradient = expm1_gradient};

nde_array *nde_expm1(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &expm1_op, &x, NULL);
}

/* Adding 0 turns -0, whose logarithm is that of 0, into that. */
static nde_array *over_x(nde_scope *s, const nde_backward *b, nde_array *above)
{
    return nde_divide(s, above, nde_add(s, b->x, nde_float(s, 0)));
}

static nde_array *log_gradient(nde_scope *s, const nde_backward *b)
{
    return over_x(s, b, b->upstream);
}

static const nde_op log_op = {NDE_UNARY_OP("log", NDE_RULE_FLOAT, "The natural logarithm."), .step = NDE_STEP_LOG,
                              .gradient = log_gradient};

nde_array *nde_log(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &log_op, &x, NULL);
}

static nde_array *log1p_gradient(nde_scope *s, const nde_backward *b)
{
    return nde_divide(s, b->upstream, nde_add(s, b->x, nde_float(s, 1)));
}

static const nde_op log1p_op = {NDE_UNARY_OP("log1p", NDE_RULE_FLOAT, "log(1 + x), accurate near 0."),
                                .step = NDE_STEP_LOG1P, .gradient = log1p_gradient};

nde_array *nde_log1p(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &log1p_op, &x, NULL);
}

static nde_array *log2_gradient(nde_scope *s, const nde_backward *b)
{
    return over_x(s, b, nde_multiply(s, b->upstream, nde_float(s, M_LOG2E)));
}

static const nde_op log2_op = {NDE_UNARY_OP("log2", NDE_RULE_FLOAT, "The logarithm to base 2."), .step = NDE_STEP_LOG2,
                               .gradient = log2_gradient};

nde_array *nde_log2(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &log2_op, &x, NULL);
}

static nde_array *log10_gradient(nde_scope *s, const nde_backward *b)
{
    return over_x(s, b, nde_multiply(s, b->upstream, nde_float(s, M_LOG10E)));
}

static const nde_op log10_op = {NDE_UNARY_OP("log10", NDE_RULE_FLOAT, "The logarithm to base 10."),
                                .step = NDE_STEP_LOG10, .gradient = log10_gradient};

nde_array *nde_log10(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &log10_op, &x, NULL);
}

const nde_op *const nde_exponential_ops[] = {&exp_op, &expm1_op, &log_op, &log1p_op, &log2_op, &log10_op, NULL};

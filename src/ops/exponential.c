/* Exponentials, logarithms and the error function. */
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

static nde_array *log_gradient(nde_scope *s, const nde_backward *b)
{
    return nde_divide(s, b->upstream, b->x);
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
    return nde_divide(s, b->upstream, nde_multiply(s, b->x, nde_float(s, M_LN2)));
}

static const nde_op log2_op = {NDE_UNARY_OP("log2", NDE_RULE_FLOAT, "The logarithm to base 2."), .step = NDE_STEP_LOG2,
                               .gradient = log2_gradient};

nde_array *nde_log2(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &log2_op, &x, NULL);
}

static nde_array *log10_gradient(nde_scope *s, const nde_backward *b)
{
    return nde_divide(s, b->upstream, nde_multiply(s, b->x, nde_float(s, M_LN10)));
}

static const nde_op log10_op = {NDE_UNARY_OP("log10", NDE_RULE_FLOAT, "The logarithm to base 10."),
                                .step = NDE_STEP_LOG10, .gradient = log10_gradient};

nde_array *nde_log10(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &log10_op, &x, NULL);
}

/* Equal infinities have no difference, so equality is set apart. */
static nde_value_id emit_logaddexp(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    (void)call;
    nde_value_id zero = nde_emit_number(program, 0, nde_value_dtype(program, in[0]));
    nde_value_id gap = nde_emit_unary(
        program, NDE_STEP_NEGATIVE,
        nde_emit_unary(program, NDE_STEP_ABS, nde_emit_binary(program, NDE_STEP_SUBTRACT, in[0], in[1])));
    gap = nde_emit_where(program, nde_emit_binary(program, NDE_STEP_EQUAL, in[0], in[1]), zero, gap);
    nde_value_id excess = nde_emit_unary(program, NDE_STEP_LOG1P, nde_emit_unary(program, NDE_STEP_EXP, gap));
    return nde_emit_binary(program, NDE_STEP_ADD, nde_emit_binary(program, NDE_STEP_MAXIMUM, in[0], in[1]), excess);
}

static nde_array *logaddexp_gradient(nde_scope *s, const nde_backward *b)
{
    return nde_multiply(s, b->upstream, nde_exp(s, nde_subtract(s, b->x, b->y)));
}

static const nde_op logaddexp_op = {
    NDE_BINARY_OP("logaddexp", NDE_RULE_FLOAT, "log(exp(a) + exp(b)), without overflow."), .emit = emit_logaddexp,
    .widens_halves = true, .gradient = logaddexp_gradient};

nde_array *nde_logaddexp(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &logaddexp_op, (nde_array *[]){a, b}, NULL);
}

static nde_array *erf_gradient(nde_scope *s, const nde_backward *b)
{
    return nde_multiply(s, b->upstream,
                        nde_multiply(s, nde_exp(s, nde_negative(s, nde_square(s, b->x))), nde_float(s, M_2_SQRTPI)));
}

static const nde_op erf_op = {NDE_UNARY_OP("erf", NDE_RULE_FLOAT, "The error function."), .step = NDE_STEP_ERF,
                              .gradient = erf_gradient};

nde_array *nde_erf(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &erf_op, &x, NULL);
}

const nde_op *const nde_exponential_ops[] = {&exp_op,   &expm1_op,     &log_op, &log1p_op, &log2_op,
                                             &log10_op, &logaddexp_op, &erf_op, NULL};

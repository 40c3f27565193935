/* The special functions of probability. */
#include "ops/elementwise_rules.h"

#include <math.h>
#include <ndengine/ndengine.h>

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

/* From the inputs alone, since far from 0 the result has rounded their gap away. Equal infinities share evenly. */
static nde_array *logaddexp_gradient(nde_scope *s, const nde_backward *b)
{
    nde_array *are_tied = nde_logical_and(s, nde_equal(s, b->x, b->other), nde_isinf(s, b->x));
    nde_array *gap = nde_where(s, are_tied, nde_int(s, 0), nde_subtract(s, b->x, b->other));
    return nde_multiply(s, b->upstream, nde_sigmoid(s, gap));
}

static const nde_op logaddexp_op = {
    NDE_BINARY_OP("logaddexp", NDE_RULE_FLOAT, "log(exp(a) + exp(b)), without overflow."), .emit = emit_logaddexp,
    .widens_halves = true, .gradient = logaddexp_gradient};

nde_array *nde_logaddexp(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &logaddexp_op, (nde_array *[]){a, b}, NULL);
}

/* Beyond 30 the slope is 0, and so must its own be, even at infinity. */
static nde_array *erf_gradient(nde_scope *s, const nde_backward *b)
{
    nde_array *square = nde_square(s, nde_clip(s, b->x, nde_float(s, -30), nde_float(s, 30)));
    return nde_multiply(s, b->upstream, nde_multiply(s, nde_exp(s, nde_negative(s, square)), nde_float(s, M_2_SQRTPI)));
}

static const nde_op erf_op = {NDE_UNARY_OP("erf", NDE_RULE_FLOAT, "The error function."), .step = NDE_STEP_ERF,
                              .gradient = erf_gradient};

nde_array *nde_erf(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &erf_op, &x, NULL);
}

const nde_op *const nde_special_ops[] = {&logaddexp_op, &erf_op, NULL};

/* The special functions of probability. */
#include "ops/elementwise/elementwise.h"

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

static const nde_op logaddexp_op = {
    NDE_BINARY_OP("logaddexp", NDE_RULE_FLOAT, "log(exp(a) + exp(b)), without overflow."), .emit = emit_logaddexp,
    .widens_halves = true};

nde_array *nde_logaddexp(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &logaddexp_op, (nde_array *[]){a, b}, NULL);
}

static const nde_op erf_op = {NDE_UNARY_OP("erf", NDE_RULE_FLOAT, "The error function."), .step = NDE_STEP_ERF};

nde_array *nde_erf(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &erf_op, &x, NULL);
}

const nde_op *const nde_special_ops[] = {&logaddexp_op, &erf_op, NULL};

/* Rounding to whole numbers. */
#include "ops/elementwise/complex.h"
#include "ops/elementwise/elementwise.h"

#include <ndengine/ndengine.h>

static nde_value_id emit_rounding(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    return nde_is_float(call->dtype) ? nde_emit_unary(program, call->op->step, in[0]) : in[0];
}

static const nde_op floor_op = {NDE_UNARY_OP("floor", NDE_RULE_SAME, "Rounds down."), .step = NDE_STEP_FLOOR,
                                .emit = emit_rounding};

nde_array *nde_floor(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &floor_op, &x, NULL);
}

static const nde_op ceil_op = {NDE_UNARY_OP("ceil", NDE_RULE_SAME, "Rounds up."), .step = NDE_STEP_CEIL,
                               .emit = emit_rounding};

nde_array *nde_ceil(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &ceil_op, &x, NULL);
}

static const nde_op trunc_op = {NDE_UNARY_OP("trunc", NDE_RULE_SAME, "Rounds toward zero."), .step = NDE_STEP_TRUNC,
                                .emit = emit_rounding};

nde_array *nde_trunc(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &trunc_op, &x, NULL);
}

static const nde_op round_op = {
    NDE_UNARY_OP("round", NDE_RULE_SAME, "Rounds to the nearest whole number, and halves to the even one."),
    .step = NDE_STEP_ROUND, .emit = emit_rounding, NDE_ON_COMPLEX(nde_emit_on_parts)};

nde_array *nde_round(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &round_op, &x, NULL);
}

const nde_op *const nde_rounding_ops[] = {&floor_op, &ceil_op, &trunc_op, &round_op, NULL};

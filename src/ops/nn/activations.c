/* The element-wise functions of neural networks. */
#include "ops/elementwise/elementwise.h"
#include "ops/elementwise/slopes.h"

#include <math.h>
#include <ndengine/ndengine.h>

static nde_value_id emit_relu(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    return nde_emit_binary(program, NDE_STEP_MAXIMUM, in[0], nde_emit_number(program, 0, call->operand_dtype));
}

static const nde_op relu_op = {NDE_UNARY_OP("relu", NDE_RULE_SAME, "max(x, 0)."), .emit = emit_relu};

nde_array *nde_relu(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &relu_op, &x, NULL);
}

/* The exponential is of a negative number on both sides, so it never overflows. */
static nde_value_id emit_sigmoid(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    (void)call;
    nde_dtype dtype = nde_value_dtype(program, in[0]);
    if (dtype == NDE_FLOAT32)
        return nde_emit_unary(program, NDE_STEP_SIGMOID, in[0]);
    nde_value_id one = nde_emit_number(program, 1, dtype);
    nde_value_id small = nde_emit_unary(
        program, NDE_STEP_EXP, nde_emit_binary(program, NDE_STEP_COPYSIGN, in[0], nde_emit_number(program, -1, dtype)));
    nde_value_id is_negative = nde_emit_binary(program, NDE_STEP_LESS, in[0], nde_emit_number(program, 0, dtype));
    nde_value_id above = nde_emit_where(program, is_negative, small, one);
    return nde_emit_binary(program, NDE_STEP_DIVIDE, above, nde_emit_binary(program, NDE_STEP_ADD, one, small));
}

static const nde_op sigmoid_op = {NDE_UNARY_OP("sigmoid", NDE_RULE_FLOAT, "1 / (1 + exp(-x))."), .emit = emit_sigmoid,
                                  .widens_halves = true};

nde_array *nde_sigmoid(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &sigmoid_op, &x, NULL);
}

static const nde_op gelu_op = {NDE_UNARY_OP("gelu", NDE_RULE_FLOAT, "x times the normal distribution function of x."),
                               .step = NDE_STEP_GELU};

nde_array *nde_gelu(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &gelu_op, &x, NULL);
}

const nde_op *const nde_activation_ops[] = {&relu_op, &sigmoid_op, &gelu_op, NULL};

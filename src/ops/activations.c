/* The element-wise functions of neural networks. */
#include "ops/elementwise_rules.h"
#include "ops/slopes.h"

#include <math.h>
#include <ndengine/ndengine.h>

static nde_value_id emit_relu(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    return nde_emit_binary(program, NDE_STEP_MAXIMUM, in[0], nde_emit_number(program, 0, call->operand_dtype));
}

/* A NaN counts as true, so its gradient is not hidden. */
static nde_array *relu_gradient(nde_scope *s, const nde_backward *b)
{
    return nde_where(s, b->y, b->upstream, nde_bool(s, false));
}

static const nde_op relu_op = {NDE_UNARY_OP("relu", NDE_RULE_SAME, "max(x, 0)."), .emit = emit_relu,
                               .gradient = relu_gradient, .flow = NDE_FLOW_SELECTIVE};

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

static nde_array *sigmoid_gradient(nde_scope *s, const nde_backward *b)
{
    nde_array *slope = nde_tanh_slope(s, nde_multiply(s, b->x, nde_float(s, 0.5)));
    return nde_multiply(s, b->upstream, nde_multiply(s, slope, nde_float(s, 0.25)));
}

static const nde_op sigmoid_op = {NDE_UNARY_OP("sigmoid", NDE_RULE_FLOAT, "1 / (1 + exp(-x))."), .emit = emit_sigmoid,
                                  .widens_halves = true, .gradient = sigmoid_gradient};

nde_array *nde_sigmoid(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &sigmoid_op, &x, NULL);
}

/* Beyond 40 the density is 0. To the left, 1 + erf cancels, but the result has that factor in it. */
static nde_array *gelu_gradient(nde_scope *s, const nde_backward *b)
{
    nde_array *x = nde_clip(s, b->x, nde_float(s, -40), nde_float(s, 40));
    nde_array *below = nde_multiply(
        s, nde_add(s, nde_erf(s, nde_multiply(s, x, nde_float(s, M_SQRT1_2))), nde_float(s, 1)), nde_float(s, 0.5));
    below = nde_where(s, nde_less(s, x, nde_float(s, -1)), nde_divide(s, b->y, x), below);
    nde_array *density = nde_multiply(s, nde_exp(s, nde_multiply(s, nde_square(s, x), nde_float(s, -0.5))),
                                      nde_float(s, M_2_SQRTPI * M_SQRT1_2 / 2));
    return nde_multiply(s, b->upstream, nde_add(s, below, nde_multiply(s, x, density)));
}

static const nde_op gelu_op = {NDE_UNARY_OP("gelu", NDE_RULE_FLOAT, "x times the normal distribution function of x."),
                               .step = NDE_STEP_GELU, .gradient = gelu_gradient};

nde_array *nde_gelu(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &gelu_op, &x, NULL);
}

const nde_op *const nde_activation_ops[] = {&relu_op, &sigmoid_op, &gelu_op, NULL};

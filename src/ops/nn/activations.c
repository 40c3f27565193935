/* The element-wise functions of neural networks. */
#include "ops/nn/activations.h"
#include "ops/elementwise/elementwise.h"
#include "ops/nn/channels.h"

#include <float.h>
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

/* ---- What the rest share. Each must stay within NDE_STEPS_OF_AN_OPERATOR, its constants included. ---- */

static bool infer_activation(nde_application *call)
{
    for (const nde_attribute_spec *spec = call->op->attributes; spec && spec->described.name; spec++) {
        const double value = nde_get_attribute(call->attributes, spec).real;
        if (!isfinite(value))
            return nde_refuse(call, NDE_ERROR_ARGUMENT, "%s is %g, not a finite number", spec->described.name, value);
    }
    return nde_infer_elementwise(call);
}

/* For one that divides by its only setting. */
static bool infer_with_divisor(nde_application *call)
{
    const nde_attribute divisor = nde_get_attribute(call->attributes, call->op->attributes);
    return divisor.real == 0 ? nde_refuse(call, NDE_ERROR_ARGUMENT, "%s cannot be 0", divisor.name)
                             : infer_activation(call);
}

#define ACTIVATION(op_name, check, function, text)                                                                     \
    NDE_OPERATOR(op_name, 1, "x", text), .takes_weak = true, .infer = (check), .run = nde_run_elementwise,             \
                                         .rule = NDE_RULE_FLOAT, .emit = (function), .widens_halves = true
#define SETTING(member, label, otherwise)                                                                              \
    NDE_OPTIONAL(nde_activation_attributes, member, label, FLOAT, .real = (otherwise))

static nde_value_id emit_scaled(nde_program *program, nde_value_id x, double factor)
{
    return factor == 1 ? x : nde_emit_with_number(program, NDE_STEP_MULTIPLY, x, factor);
}

static nde_value_id emit_clipped(nde_program *program, nde_value_id x, double low, double high)
{
    return nde_emit_with_number(program, NDE_STEP_MINIMUM, nde_emit_with_number(program, NDE_STEP_MAXIMUM, x, low),
                                high);
}

static nde_value_id emit_by_sign(nde_program *program, nde_value_id x, nde_value_id above, nde_value_id otherwise)
{
    const nde_value_id zero = nde_emit_number(program, 0, nde_value_dtype(program, x));
    return nde_emit_where(program, nde_emit_binary(program, NDE_STEP_LESS, zero, x), above, otherwise);
}

/* x times a gate that is 0 far to the left, where -infinity would make it NaN. */
static nde_value_id emit_gated(nde_program *program, nde_value_id x, nde_value_id gate)
{
    return nde_emit_binary(program, NDE_STEP_MULTIPLY, nde_emit_with_number(program, NDE_STEP_MAXIMUM, x, -FLT_MAX),
                           gate);
}

/* ---- x times a gate ---- */

static nde_value_id emit_silu(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    return emit_gated(program, in[0], emit_sigmoid(call, program, in));
}

static const nde_op silu_op = {ACTIVATION("silu", infer_activation, emit_silu, "x * sigmoid(x).")};

nde_array *nde_silu(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &silu_op, &x, NULL);
}

static nde_value_id emit_gelu_tanh(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    const nde_value_id square = nde_emit_binary(program, NDE_STEP_MULTIPLY, in[0], in[0]);
    const nde_value_id factor =
        nde_emit_with_number(program, NDE_STEP_ADD, emit_scaled(program, square, NDE_GELU_CUBIC), NDE_GELU_LINEAR);
    const nde_value_id cubic = nde_emit_binary(program, NDE_STEP_MULTIPLY, in[0], factor);
    return emit_gated(program, in[0], emit_sigmoid(call, program, &cubic));
}

static const nde_op gelu_tanh_op = {
    ACTIVATION("gelu_tanh", infer_activation, emit_gelu_tanh, "The approximation of gelu with tanh.")};

nde_array *nde_gelu_tanh(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &gelu_tanh_op, &x, NULL);
}

/* tanh(softplus(x)) is n / (n + 2) for n = e (e + 2) and e = exp(x). It is 1 long before n overflows. */
static nde_value_id emit_mish(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    (void)call;
    const nde_value_id e =
        nde_emit_unary(program, NDE_STEP_EXP, nde_emit_with_number(program, NDE_STEP_MINIMUM, in[0], 40));
    const nde_value_id n =
        nde_emit_binary(program, NDE_STEP_MULTIPLY, e, nde_emit_with_number(program, NDE_STEP_ADD, e, 2));
    return emit_gated(program, in[0],
                      nde_emit_binary(program, NDE_STEP_DIVIDE, n, nde_emit_with_number(program, NDE_STEP_ADD, n, 2)));
}

static const nde_op mish_op = {ACTIVATION("mish", infer_activation, emit_mish, "x * tanh(softplus(x)).")};

nde_array *nde_mish(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &mish_op, &x, NULL);
}

static nde_value_id emit_hard_swish(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    (void)call;
    const nde_value_id sixths = emit_clipped(program, nde_emit_with_number(program, NDE_STEP_ADD, in[0], 3), 0, 6);
    return emit_gated(program, in[0], emit_scaled(program, sixths, 1.0 / 6));
}

static const nde_op hard_swish_op = {
    ACTIVATION("hard_swish", infer_activation, emit_hard_swish, "x * clip(x / 6 + 1 / 2, 0, 1).")};

nde_array *nde_hard_swish(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &hard_swish_op, &x, NULL);
}

/* ---- Another slope below 0 ---- */

static nde_value_id emit_leaky_relu(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    const nde_activation_attributes *given = call->attributes;
    return emit_by_sign(program, in[0], in[0], emit_scaled(program, in[0], given->alpha));
}

static const nde_op leaky_relu_op = {
    ACTIVATION("leaky_relu", infer_activation, emit_leaky_relu, "x if it is positive, or else x * negative_slope."),
    NDE_TAKES(nde_activation_attributes, SETTING(alpha, "negative_slope", 0.01))};

nde_array *nde_leaky_relu(nde_scope *s, nde_array *x, double negative_slope)
{
    return nde_apply(s, &leaky_relu_op, &x, &(nde_activation_attributes){.alpha = negative_slope});
}

static nde_value_id emit_sloped_relu(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    (void)call;
    return emit_by_sign(program, in[0], in[0], nde_emit_binary(program, NDE_STEP_MULTIPLY, in[0], in[1]));
}

static const nde_op sloped_relu_op = {
    NDE_ELEMENTWISE("sloped_relu", 2, "x, slope", NDE_RULE_FLOAT, "prelu, with a slope that broadcasts as usual."),
    .emit = emit_sloped_relu, .widens_halves = true};

static bool has_slope_per_channel(const nde_application *call)
{
    return call->inputs[1]->ndim == 1 && call->inputs[1]->shape[0] != 1 && call->inputs[0]->ndim >= 2;
}

static bool infer_prelu(nde_application *call)
{
    if (has_slope_per_channel(call))
        return nde_check_per_channel(call, 1, "weight");
    return nde_infer_same(call) && nde_check_broadcasts(call, call->inputs[1]);
}

static void expand_prelu(const nde_application *call, nde_array **outputs)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0], *weight = call->inputs[1];
    int64_t axes[NDE_MAX_NDIM];
    if (has_slope_per_channel(call))
        weight = nde_along_channels(s, weight, x->ndim);
    else if (weight->ndim > x->ndim)
        weight = nde_squeeze(s, weight, axes, nde_list_axes(axes, UINT64_MAX, weight->ndim - x->ndim));
    outputs[0] = nde_apply(s, &sloped_relu_op, (nde_array *[]){x, weight}, NULL);
}

static const nde_op prelu_op = {
    NDE_OPERATOR("prelu", 2, "x, weight", "x if it is positive, or else x times its channel's weight."),
    .takes_weak = true, .infer = infer_prelu, .expand = expand_prelu, .n_outputs = 1};

nde_array *nde_prelu(nde_scope *s, nde_array *x, nde_array *weight)
{
    return nde_apply(s, &prelu_op, (nde_array *[]){x, weight}, NULL);
}

/* ---- An exponential below 0 ---- */

static nde_value_id emit_exponential_unit(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    const nde_exponential_unit unit = nde_exponential_unit_of(call);
    /* The side that is not taken stays out of the math library's slow paths. */
    const nde_value_id left = nde_emit_with_number(program, NDE_STEP_MINIMUM, in[0], 0);
    const nde_value_id curve = nde_emit_unary(program, NDE_STEP_EXPM1, emit_scaled(program, left, unit.rate));
    const nde_value_id below = emit_scaled(program, curve, unit.below);
    return emit_by_sign(program, in[0], emit_scaled(program, in[0], unit.above), below);
}

static const nde_op elu_op = {
    ACTIVATION("elu", infer_activation, emit_exponential_unit, "x if it is positive, or else alpha * expm1(x)."),
    NDE_TAKES(nde_activation_attributes, SETTING(alpha, "alpha", 1))};

nde_array *nde_elu(nde_scope *s, nde_array *x, double alpha)
{
    return nde_apply(s, &elu_op, &x, &(nde_activation_attributes){.alpha = alpha});
}

static const nde_op selu_op = {ACTIVATION("selu", infer_activation, emit_exponential_unit, "gamma * elu(x, alpha)."),
                               NDE_TAKES(nde_activation_attributes, SETTING(alpha, "alpha", NDE_SELU_ALPHA),
                                         SETTING(gamma, "gamma", NDE_SELU_GAMMA))};

nde_array *nde_selu(nde_scope *s, nde_array *x, double alpha, double gamma)
{
    return nde_apply(s, &selu_op, &x, &(nde_activation_attributes){.alpha = alpha, .gamma = gamma});
}

static const nde_op celu_op = {ACTIVATION("celu", infer_with_divisor, emit_exponential_unit,
                                          "x if it is positive, or else alpha * expm1(x / alpha)."),
                               NDE_TAKES(nde_activation_attributes, SETTING(alpha, "alpha", 1))};

nde_array *nde_celu(nde_scope *s, nde_array *x, double alpha)
{
    return nde_apply(s, &celu_op, &x, &(nde_activation_attributes){.alpha = alpha});
}

nde_exponential_unit nde_exponential_unit_of(const nde_application *call)
{
    const nde_activation_attributes *given = call->attributes;
    const double gamma = call->op == &selu_op ? given->gamma : 1;
    return (nde_exponential_unit){gamma, gamma * given->alpha, call->op == &celu_op ? 1 / given->alpha : 1};
}

/* ---- Others ---- */

/* A ramp, and the little that the curve adds to it. */
static nde_value_id emit_softplus(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    const double beta = ((const nde_activation_attributes *)call->attributes)->beta;
    const nde_value_id exponent = emit_scaled(program, nde_emit_unary(program, NDE_STEP_ABS, in[0]), -fabs(beta));
    const nde_value_id rest = nde_emit_unary(program, NDE_STEP_LOG1P, nde_emit_unary(program, NDE_STEP_EXP, exponent));
    const nde_value_id ramp = nde_emit_with_number(program, beta > 0 ? NDE_STEP_MAXIMUM : NDE_STEP_MINIMUM, in[0], 0);
    return nde_emit_binary(program, NDE_STEP_ADD, ramp, emit_scaled(program, rest, 1 / beta));
}

static const nde_op softplus_op = {
    ACTIVATION("softplus", infer_with_divisor, emit_softplus, "log(1 + exp(beta * x)) / beta."),
    NDE_TAKES(nde_activation_attributes, SETTING(beta, "beta", 1))};

nde_array *nde_softplus(nde_scope *s, nde_array *x, double beta)
{
    return nde_apply(s, &softplus_op, &x, &(nde_activation_attributes){.beta = beta});
}

static nde_value_id emit_softsign(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    (void)call;
    const nde_value_id finite = emit_clipped(program, in[0], -FLT_MAX, FLT_MAX);
    const nde_value_id size = nde_emit_unary(program, NDE_STEP_ABS, finite);
    return nde_emit_binary(program, NDE_STEP_DIVIDE, finite, nde_emit_with_number(program, NDE_STEP_ADD, size, 1));
}

static const nde_op softsign_op = {ACTIVATION("softsign", infer_activation, emit_softsign, "x / (1 + abs(x)).")};

nde_array *nde_softsign(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &softsign_op, &x, NULL);
}

static nde_value_id emit_hard_sigmoid(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    const nde_activation_attributes *given = call->attributes;
    const nde_value_id scaled = emit_scaled(program, in[0], given->alpha);
    return emit_clipped(program, nde_emit_with_number(program, NDE_STEP_ADD, scaled, given->beta), 0, 1);
}

static const nde_op hard_sigmoid_op = {
    ACTIVATION("hard_sigmoid", infer_activation, emit_hard_sigmoid, "clip(alpha * x + beta, 0, 1)."),
    NDE_TAKES(nde_activation_attributes, SETTING(alpha, "alpha", 1.0 / 6), SETTING(beta, "beta", 0.5))};

nde_array *nde_hard_sigmoid(nde_scope *s, nde_array *x, double alpha, double beta)
{
    return nde_apply(s, &hard_sigmoid_op, &x, &(nde_activation_attributes){.alpha = alpha, .beta = beta});
}

const nde_op *const nde_activation_ops[] = {
    &relu_op,       &sigmoid_op,    &gelu_op,        &silu_op,         &gelu_tanh_op, &mish_op,
    &hard_swish_op, &leaky_relu_op, &sloped_relu_op, &prelu_op,        &elu_op,       &selu_op,
    &celu_op,       &softplus_op,   &softsign_op,    &hard_sigmoid_op, NULL};

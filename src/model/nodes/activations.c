/* Activations and softmax. */
#include "model/nodes/operands.h"

/* The first input, or NULL with an error. */
static nde_array *floats_of(const nde_node_call *call)
{
    return nde_operand_is(call, 0, NDE_FLOAT_KINDS) ? call->inputs[0] : NULL;
}

static double alpha_of(const nde_node_call *call)
{
    return nde_float_setting(call->node, "alpha");
}

static nde_array *run_plain(const nde_node_call *call)
{
    return call->node->type->unary(call->scope, floats_of(call));
}

static nde_array *run_relu(const nde_node_call *call)
{
    return nde_operand_is(call, 0, NDE_NUMBER_KINDS) ? nde_relu(call->scope, call->inputs[0]) : NULL;
}

static nde_array *softplus(nde_scope *s, nde_array *x)
{
    return nde_softplus(s, x, 1);
}

static nde_array *run_leaky_relu(const nde_node_call *call)
{
    return nde_leaky_relu(call->scope, floats_of(call), alpha_of(call));
}

static nde_array *run_elu(const nde_node_call *call)
{
    return nde_elu(call->scope, floats_of(call), alpha_of(call));
}

static nde_array *run_celu(const nde_node_call *call)
{
    return nde_celu(call->scope, floats_of(call), alpha_of(call));
}

static nde_array *run_selu(const nde_node_call *call)
{
    return nde_selu(call->scope, floats_of(call), alpha_of(call), nde_float_setting(call->node, "gamma"));
}

static nde_array *run_hard_sigmoid(const nde_node_call *call)
{
    return nde_hard_sigmoid(call->scope, floats_of(call), alpha_of(call), nde_float_setting(call->node, "beta"));
}

static nde_array *run_thresholded_relu(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = floats_of(call);
    return nde_where(s, nde_greater(s, x, nde_float(s, alpha_of(call))), x, nde_int(s, 0));
}

static nde_array *run_shrink(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0], *bias = nde_float(s, nde_float_setting(call->node, "bias"));
    const double bound = nde_float_setting(call->node, "lambd");
    if (!nde_operand_is(call, 0, NDE_NUMBER_KINDS))
        return NULL;
    nde_array *upper = nde_where(s, nde_greater(s, x, nde_float(s, bound)), nde_subtract(s, x, bias), nde_int(s, 0));
    return nde_in_dtype(s, nde_where(s, nde_less(s, x, nde_float(s, -bound)), nde_add(s, x, bias), upper), x->dtype);
}

/* Unlike nde_prelu's, a vector of slopes lies along the last axis. */
static nde_array *run_prelu(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0];
    if (!nde_operands_are(call, 0, NDE_NUMBER_KINDS))
        return NULL;
    nde_array *slopes = nde_broadcast_to(s, call->inputs[1], x->shape, x->ndim);
    return nde_where(s, nde_less(s, x, nde_int(s, 0)), nde_multiply(s, x, slopes), x);
}

/* ---- Activations that may gate a second input ---- */

static nde_array *gelu(const nde_node_call *call, nde_array *x)
{
    return (nde_setting_is(call->node, "approximate", "tanh") ? nde_gelu_tanh : nde_gelu)(call->scope, x);
}

static nde_array *swish(const nde_node_call *call, nde_array *x)
{
    nde_scope *s = call->scope;
    if (alpha_of(call) == 1)
        return nde_silu(s, x);
    return nde_multiply(s, x, nde_sigmoid(s, nde_multiply(s, x, nde_float(s, alpha_of(call)))));
}

static nde_array *gated(const nde_node_call *call, nde_array *(*activate)(const nde_node_call *, nde_array *))
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0], *values = nde_input_at(call, 1);
    if (!nde_operands_are(call, 0, NDE_FLOAT_KINDS) || !nde_operand_has_shape(call, 1, x->shape, x->ndim))
        return NULL;
    nde_array *gate = activate(call, nde_in_dtype(s, x, nde_without_halves(x->dtype)));
    return nde_in_dtype(s, values ? nde_multiply(s, gate, values) : gate, x->dtype);
}

static nde_array *run_gelu(const nde_node_call *call)
{
    return gated(call, gelu);
}

static nde_array *run_swish(const nde_node_call *call)
{
    return gated(call, swish);
}

/* ---- Softmax and its kin ---- */

static nde_array *hardmax(nde_scope *s, nde_array *x, int64_t axis)
{
    if (!x || x->size == 0)
        return x;
    nde_array *positions = nde_positions_along(s, x->shape[axis], x->ndim - 1 - (int32_t)axis);
    return nde_astype(s, nde_equal(s, nde_argmax(s, x, &axis, 1, true), positions), x->dtype);
}

enum { SOFTMAX, LOG_SOFTMAX, HARDMAX };

/* Before operator set 13, the axis and all those after it count as one. */
static nde_array *run_softmax(const nde_node_call *call)
{
    static nde_array *(*const functions[])(nde_scope *, nde_array *, int64_t) = {
        [SOFTMAX] = nde_softmax, [LOG_SOFTMAX] = nde_log_softmax, [HARDMAX] = hardmax};
    nde_scope *s = call->scope;
    nde_array *x = floats_of(call);
    const int64_t variant = call->node->type->variant;
    const int32_t axis = x ? nde_operand_axis(call, nde_int_setting(call->node, "axis"), x->ndim) : -1;
    if (axis < 0)
        return NULL;
    if (call->node->type->since >= 13 || axis == x->ndim - 1 || x->size == 0)
        return functions[variant](s, x, axis);
    const int64_t rows = nde_extent_over(x->shape, axis, UINT64_MAX);
    return nde_reshape(s, functions[variant](s, nde_reshape(s, x, NDE_SHAPE(rows, -1)), 1), x->shape, x->ndim);
}

#define PLAIN(name, function)                                                                                          \
    {                                                                                                                  \
        NDE_ARRAY_NODE(name, 1, 1, run_plain), .unary = (function)                                                     \
    }
#define ALPHA(value) NDE_FLOAT_SETTING("alpha", value)
#define APPROXIMATE NDE_CHOICE_SETTING("approximate", "none", "none tanh")
#define ALONG(name, which, first_opset, axis)                                                                          \
    {                                                                                                                  \
        NDE_ARRAY_NODE(name, 1, 1, run_softmax), .since = (first_opset), .variant = (which),                           \
                                                 NDE_SETTINGS(NDE_INT_SETTING("axis", axis))                           \
    }

const nde_node_type nde_activations_nodes[] = {
    {NDE_ARRAY_NODE("Relu", 1, 1, run_relu)},
    PLAIN("Sigmoid", nde_sigmoid),
    PLAIN("Softplus", softplus),
    PLAIN("Softsign", nde_softsign),
    PLAIN("HardSwish", nde_hard_swish),
    PLAIN("Mish", nde_mish),
    {NDE_ARRAY_NODE("LeakyRelu", 1, 1, run_leaky_relu), NDE_SETTINGS(ALPHA(0.01F))},
    {NDE_ARRAY_NODE("Elu", 1, 1, run_elu), NDE_SETTINGS(ALPHA(1))},
    {NDE_ARRAY_NODE("Celu", 1, 1, run_celu), NDE_SETTINGS(ALPHA(1))},
    {NDE_ARRAY_NODE("Selu", 1, 1, run_selu),
     NDE_SETTINGS(ALPHA((float)NDE_SELU_ALPHA), NDE_FLOAT_SETTING("gamma", (float)NDE_SELU_GAMMA))},
    {NDE_ARRAY_NODE("HardSigmoid", 1, 1, run_hard_sigmoid), NDE_SETTINGS(ALPHA(0.2F), NDE_FLOAT_SETTING("beta", 0.5))},
    {NDE_ARRAY_NODE("ThresholdedRelu", 1, 1, run_thresholded_relu), NDE_SETTINGS(ALPHA(1))},
    {NDE_ARRAY_NODE("Shrink", 1, 1, run_shrink),
     NDE_SETTINGS(NDE_FLOAT_SETTING("bias", 0), NDE_FLOAT_SETTING("lambd", 0.5))},
    {NDE_ARRAY_NODE("PRelu", 2, 2, run_prelu)},
    {NDE_ARRAY_NODE("Gelu", 1, 1, run_gelu), NDE_SETTINGS(APPROXIMATE)},
    {NDE_ARRAY_NODE("GeGLU", 2, 2, run_gelu), NDE_SETTINGS(APPROXIMATE)},
    {NDE_ARRAY_NODE("Swish", 1, 1, run_swish), NDE_SETTINGS(ALPHA(1))},
    {NDE_ARRAY_NODE("SwiGLU", 2, 2, run_swish), NDE_SETTINGS(ALPHA(1))},
    ALONG("Softmax", SOFTMAX, 0, 1),
    ALONG("Softmax", SOFTMAX, 13, -1),
    ALONG("LogSoftmax", LOG_SOFTMAX, 0, 1),
    ALONG("LogSoftmax", LOG_SOFTMAX, 13, -1),
    ALONG("Hardmax", HARDMAX, 0, 1),
    ALONG("Hardmax", HARDMAX, 13, -1),
    {0}};

/* The other operators that onnxruntime's quantiser writes. Each is its float namesake between levels. An input comes
 * with its scale and its zero point, and the result's two are last. */
#include "model/nodes/layer_inputs.h"
#include "model/nodes/levels.h"
#include "model/nodes/windows.h"

enum { TRIPLE = 3 };

static bool has_inputs(const nde_node_call *call, int32_t first, int32_t count)
{
    bool has_all = true;
    for (int32_t i = first; i < first + count; i++)
        has_all = has_all && nde_input_at(call, i);
    return has_all || nde_scope_fail(call->scope, NDE_ERROR_ARGUMENT, "an input or its scale is left out");
}

static nde_array *floats_at(const nde_node_call *call, int32_t position, bool moves)
{
    return has_inputs(call, position, 2)
               ? nde_dequantize_input(call, nde_channels_to_end(call->scope, call->inputs[position], moves),
                                      position + 1)
               : NULL;
}

static nde_array *levels_of(const nde_node_call *call, nde_array *y, int32_t scale_at, bool moves)
{
    return nde_channels_from_end(call->scope, nde_quantize_output(call, y, scale_at, call->inputs[0]->dtype), moves);
}

static nde_array *run_binary(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    if (!has_inputs(call, TRIPLE, 2))
        return NULL;
    const nde_array *a = call->inputs[0], *b = call->inputs[TRIPLE];
    const bool moves = a->ndim == b->ndim && (nde_has_channels_last(a) || nde_has_channels_last(b));
    nde_array *y = call->node->type->binary(s, floats_at(call, 0, moves), floats_at(call, TRIPLE, moves));
    return levels_of(call, nde_int_setting(call->node, "relu") ? nde_relu(s, y) : y, 2 * TRIPLE, moves);
}

static nde_array *run_activation(const nde_node_call *call)
{
    const bool moves = nde_has_channels_last(call->inputs[0]);
    nde_array *x = floats_at(call, 0, moves);
    return levels_of(call,
                     call->node->type->unary ? call->node->type->unary(call->scope, x)
                                             : nde_leaky_relu(call->scope, x, nde_float_setting(call->node, "alpha")),
                     TRIPLE, moves);
}

/* Before operator set 13, the axis and all those after it count as one. */
static nde_array *run_softmax(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = floats_at(call, 0, false);
    const int32_t axis = x ? nde_operand_axis(call, nde_int_setting(call->node, "axis"), x->ndim) : -1;
    if (axis < 0)
        return NULL;
    if (nde_int_setting(call->node, "opset") >= 13 || x->size == 0)
        return levels_of(call, nde_softmax(s, x, axis), TRIPLE, false);
    nde_array *rows = nde_reshape(s, x, NDE_SHAPE(nde_extent_over(x->shape, axis, UINT64_MAX), -1));
    return levels_of(call, nde_reshape(s, nde_softmax(s, rows, 1), x->shape, x->ndim), TRIPLE, false);
}

static const char *check_pool(const nde_model_node *node)
{
    return nde_int_setting(node, "channels_last") ? "channels_last" : nde_check_window(node);
}

static nde_array *run_average_pool(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    const nde_model_node *node = call->node;
    nde_array *x = floats_at(call, 0, false);
    nde_node_window w;
    if (!nde_read_window(s, node, x, (nde_integers){0}, &w))
        return NULL;
    return levels_of(call,
                     nde_avg_pool(s, x, w.kernel, w.n_axes, w.stride, w.n_axes, w.padding, 2 * w.n_axes,
                                  nde_int_setting(node, "ceil_mode") && nde_setting_is(node, "auto_pad", "NOTSET"),
                                  nde_int_setting(node, "count_include_pad")),
                     TRIPLE, false);
}

static nde_array *run_global_average_pool(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    const int32_t ndim = call->inputs[0]->ndim;
    const bool moves = nde_has_channels_last(call->inputs[0]);
    int64_t axes[NDE_MAX_NDIM];
    const int32_t count = nde_list_axes(axes, ~UINT64_C(3) >> moves, ndim - moves);
    return levels_of(call, nde_mean(s, floats_at(call, 0, moves), axes, count, true), TRIPLE, moves);
}

/* Here the result's scale and zero point come first. */
static nde_array *run_concat(const nde_node_call *call)
{
    enum { AT_ONCE = 64 };
    nde_scope *s = call->scope;
    const int32_t count = (int32_t)nde_pieces(call->n_inputs - 2, TRIPLE), ndim = call->inputs[2]->ndim;
    const int32_t axis = nde_operand_axis(call, nde_int_setting(call->node, "axis"), ndim);
    const bool moves = axis == 1 && nde_has_channels_last(call->inputs[2]);
    nde_array *parts[AT_ONCE];
    int32_t n_parts = 0;
    for (int32_t i = 0; i < count; i++) {
        parts[n_parts++] = nde_quantize_output(call, floats_at(call, 2 + i * TRIPLE, moves), 0, call->inputs[1]->dtype);
        if (n_parts == AT_ONCE || i == count - 1) {
            parts[0] = nde_concat(s, parts, n_parts, moves ? -1 : axis);
            n_parts = 1;
        }
    }
    return n_parts ? nde_channels_from_end(s, parts[0], moves) : NULL;
}

static nde_array *run_where(const nde_node_call *call)
{
    nde_array *y =
        nde_where(call->scope, call->inputs[0], floats_at(call, 1, false), floats_at(call, 1 + TRIPLE, false));
    return nde_quantize_output(call, y, 1 + 2 * TRIPLE, call->inputs[1]->dtype);
}

#define CHANNELS_LAST NDE_INT_SETTING("channels_last", 0)

/* The first zero point is optional, so only two inputs are sure to be there. */
const nde_node_type nde_quantized_layers_nodes[] = {
    {"com.microsoft.QLinearAdd", 0, 2, 8, .run = run_binary, .binary = nde_add},
    {"com.microsoft.QLinearMul", 0, 2, 8, .run = run_binary, .binary = nde_multiply},
    {"QuantizedAdd", NDE_OWN_TYPE, 2, 8, .run = run_binary, .binary = nde_add,
     NDE_SETTINGS(NDE_INT_SETTING("relu", 0))},
    {"com.microsoft.QLinearSigmoid", 0, 2, 5, .run = run_activation, .unary = nde_sigmoid},
    {"com.microsoft.QLinearLeakyRelu", 0, 2, 5, .run = run_activation, NDE_SETTINGS(NDE_FLOAT_SETTING("alpha", 0.01F))},
    {"com.microsoft.QLinearSoftmax", 0, 2, 5, .run = run_softmax,
     NDE_SETTINGS(NDE_INT_SETTING("axis", -1), NDE_REQUIRED_SETTING("opset", INT))},
    {"com.microsoft.QLinearAveragePool", 0, 2, 5, .run = run_average_pool, .check = check_pool,
     NDE_SETTINGS(NDE_REQUIRED_SETTING("kernel_shape", INTS), NDE_OPTIONAL_SETTING("strides", INTS),
                  NDE_OPTIONAL_SETTING("pads", INTS),
                  NDE_CHOICE_SETTING("auto_pad", "NOTSET", "NOTSET VALID SAME_UPPER SAME_LOWER"),
                  NDE_INT_SETTING("ceil_mode", 0), NDE_INT_SETTING("count_include_pad", 0), CHANNELS_LAST)},
    {"com.microsoft.QLinearGlobalAveragePool", 0, 5, 5, .run = run_global_average_pool, .check = check_pool,
     NDE_SETTINGS(CHANNELS_LAST)},
    {"com.microsoft.QLinearConcat", 0, 5, NDE_ANY_NUMBER, .run = run_concat,
     NDE_SETTINGS(NDE_REQUIRED_SETTING("axis", INT))},
    {"com.microsoft.QLinearWhere", 0, 9, 9, .run = run_where},
    {0}};

/* Between floats and levels. */
#include "model/nodes/layer_inputs.h"
#include "model/nodes/levels.h"

enum { X, SCALE, ZERO };

static bool is_single(const nde_node_call *call, int32_t position)
{
    const nde_array *x = nde_input_at(call, position);
    return !x || x->size == 1;
}

static bool expect_single(const nde_node_call *call, int32_t scale_at)
{
    return (nde_input_at(call, scale_at) && is_single(call, scale_at) && is_single(call, scale_at + 1)) ||
           nde_scope_fail(call->scope, NDE_ERROR_SHAPE,
                          "input %d and any after it must be one scale and one zero point", scale_at);
}

static bool expect_levels(nde_scope *s, const nde_array *levels, const nde_array *zero)
{
    if (levels && (!nde_is_integer(levels->dtype) || nde_itemsize(levels->dtype) > 4))
        return nde_scope_fail(s, NDE_ERROR_DTYPE, "the levels are %s, not integers of up to 32 bits",
                              nde_dtype_name(levels->dtype));
    if (levels && zero && zero->dtype != levels->dtype)
        return nde_scope_fail(s, NDE_ERROR_DTYPE, "the levels are %s, but their zero point is %s",
                              nde_dtype_name(levels->dtype), nde_dtype_name(zero->dtype));
    return levels;
}

static nde_array *dequantize(nde_scope *s, nde_array *levels, nde_array *scale, nde_array *zero)
{
    const nde_dtype exact = nde_itemsize(levels->dtype) < 4 ? NDE_FLOAT32 : NDE_INT64;
    if (zero)
        levels = nde_subtract(s, nde_astype(s, levels, exact), nde_is_weak(zero) ? zero : nde_astype(s, zero, exact));
    return nde_multiply(s, nde_in_dtype(s, levels, NDE_FLOAT32), scale);
}

static nde_array *single_value(const nde_node_call *call, int32_t position)
{
    nde_array *x = nde_input_at(call, position) ? nde_weak_if_constant(call, position) : NULL;
    return x && x->ndim > 0 ? nde_reshape(call->scope, x, NDE_SCALAR) : x;
}

nde_array *nde_dequantize_input(const nde_node_call *call, nde_array *levels, int32_t scale_at)
{
    nde_scope *s = call->scope;
    if (!expect_single(call, scale_at) || !expect_levels(s, levels, nde_input_at(call, scale_at + 1)))
        return NULL;
    return dequantize(s, levels, single_value(call, scale_at), single_value(call, scale_at + 1));
}

nde_array *nde_quantize_output(const nde_node_call *call, nde_array *x, int32_t scale_at, nde_dtype dtype)
{
    nde_scope *s = call->scope;
    nde_array *zero = nde_input_at(call, scale_at + 1);
    return expect_single(call, scale_at)
               ? nde_quantize(s, x, call->inputs[scale_at], zero ? zero : nde_zeros(s, dtype, NDE_SCALAR))
               : NULL;
}

/* A scale or a zero point for a whole tensor, an axis or blocks, as something that broadcasts to x. */
static nde_array *spread_over(const nde_node_call *call, nde_array *values)
{
    nde_scope *s = call->scope;
    const nde_array *x = call->inputs[X];
    if (!values || values->size == 1)
        return values;
    const int64_t block = nde_int_setting(call->node, "block_size");
    const int32_t axis = x->ndim == 1 ? 0 : nde_operand_axis(call, nde_int_setting(call->node, "axis"), x->ndim);
    if (axis < 0)
        return NULL;
    int64_t shape[NDE_MAX_NDIM];
    for (int32_t i = 0; i < x->ndim; i++)
        shape[i] = i == axis ? nde_pieces(x->shape[i], nde_larger(block, 1)) : block ? x->shape[i] : 1;
    if (!nde_expect_shape(s, "the scale or the zero point", values, block ? shape : shape + axis, block ? x->ndim : 1))
        return NULL;
    return block ? nde_take(s, values,
                            nde_floor_divide(s, nde_positions_along(s, x->shape[axis], 0), nde_int(s, block)), axis)
                 : nde_reshape(s, values, shape, x->ndim);
}

static bool keeps_channels_last(const nde_node_call *call)
{
    return is_single(call, SCALE) && is_single(call, ZERO) && nde_has_channels_last(call->inputs[X]);
}

static const char *check_quantize(const nde_model_node *node)
{
    const nde_dtype dtype = nde_dtype_of_onnx(nde_int_setting(node, "output_dtype")),
                    precision = nde_dtype_of_onnx(nde_int_setting(node, "precision"));
    if (nde_int_setting(node, "output_dtype") && !(nde_is_dtype(dtype) && nde_is_integer(dtype)))
        return "an output_dtype that is a float, or of under 8 bits";
    if (nde_int_setting(node, "precision") && !(nde_is_dtype(precision) && nde_is_float(precision)))
        return "a precision that is not a float of 16 bits or more";
    return nde_int_setting(node, "block_size") < 0 ? "a negative block_size" : NULL;
}

static nde_dtype named_dtype(const nde_node_call *call, const char *setting, nde_dtype otherwise)
{
    const int64_t number = nde_int_setting(call->node, setting);
    return number ? nde_dtype_of_onnx(number) : otherwise;
}

static nde_array *run_quantize(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *scale = call->inputs[SCALE], *zero = nde_input_at(call, ZERO);
    const nde_dtype dtype = named_dtype(call, "output_dtype", zero ? zero->dtype : NDE_UINT8);
    const nde_dtype precision = named_dtype(call, "precision", nde_is_float(scale->dtype) ? scale->dtype : NDE_FLOAT64);
    if (zero && zero->dtype != dtype)
        return nde_scope_fail(s, NDE_ERROR_DTYPE, "output_dtype is %s, but the zero point is %s", nde_dtype_name(dtype),
                              nde_dtype_name(zero->dtype));
    const bool moves = keeps_channels_last(call);
    nde_array *x = nde_in_dtype(s, nde_channels_to_end(s, call->inputs[X], moves), precision);
    scale = spread_over(call, nde_in_dtype(s, scale, precision));
    zero = zero ? spread_over(call, zero) : nde_zeros(s, dtype, NDE_SCALAR);
    return nde_channels_from_end(s, nde_quantize(s, x, scale, zero), moves);
}

static const char *check_dequantize(const nde_model_node *node)
{
    const nde_dtype dtype = nde_dtype_of_onnx(nde_int_setting(node, "output_dtype"));
    if (nde_int_setting(node, "output_dtype") && !(nde_is_dtype(dtype) && nde_is_float(dtype)))
        return "an output_dtype that is not a float of 16 bits or more";
    return nde_int_setting(node, "block_size") < 0 ? "a negative block_size" : NULL;
}

static nde_array *run_dequantize(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[X], *scale = call->inputs[SCALE], *zero = nde_input_at(call, ZERO);
    if (!nde_expect_floats(s, "the scale", scale) || !expect_levels(s, x, zero))
        return NULL;
    const bool moves = keeps_channels_last(call);
    nde_array *y = is_single(call, SCALE) && is_single(call, ZERO)
                       ? nde_dequantize_input(call, nde_channels_to_end(s, x, moves), SCALE)
                       : dequantize(s, x, spread_over(call, scale), spread_over(call, zero));
    return nde_channels_from_end(s, nde_in_dtype(s, y, named_dtype(call, "output_dtype", scale->dtype)), moves);
}

static nde_array *run_dynamic_quantize(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    const bool moves = nde_has_channels_last(call->inputs[X]);
    nde_array *x = nde_channels_to_end(s, call->inputs[X], moves);
    return nde_channels_from_end(s, nde_quantize_dynamically(s, x, &call->outputs[SCALE], &call->outputs[ZERO]), moves);
}

#define AXIS NDE_INT_SETTING("axis", 1)
#define SETTINGS AXIS, NDE_INT_SETTING("block_size", 0), NDE_INT_SETTING("output_dtype", 0)

/* `saturate` concerns only 8-bit floats. */
const nde_node_type nde_quantized_nodes[] = {
    {"QuantizeLinear", 10, 2, 3, .run = run_quantize, .check = check_quantize,
     NDE_SETTINGS(SETTINGS, NDE_INT_SETTING("precision", 0), NDE_INT_SETTING("saturate", 1))},
    {"DequantizeLinear", 10, 2, 3, .run = run_dequantize, .check = check_dequantize, NDE_SETTINGS(SETTINGS)},
    {"DynamicQuantizeLinear", 11, 1, 1, 3, .run = run_dynamic_quantize},
    {"com.microsoft.QuantizeLinear", 0, 2, 3, .run = run_quantize, .check = check_quantize, NDE_SETTINGS(AXIS)},
    {"com.microsoft.DequantizeLinear", 0, 2, 3, .run = run_dequantize, NDE_SETTINGS(AXIS)},
    {0}};

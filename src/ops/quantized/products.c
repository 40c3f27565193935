#include "ops/quantized/products.h"

#include <ndengine/ndengine.h>

static const char *const input_names[] = {"x", "w", "x_zero", "w_zero", "x_scale", "w_scale", "y_scale", "y_zero"};

/* A few rows cost what reading the weights does. */
static int64_t cost_of_product(const nde_call *call)
{
    enum { MULTIPLY_ADDS_AN_ADD = 32, DEPTHWISE_AN_ADD = 4, FEW_ROWS = 4 };
    const nde_level_product *given = NDE_PARAMETERS(call, nde_level_product);
    const int64_t taps = NDE_WINDOW_PRODUCT(&given->window, kernel);
    return nde_saturating_product(
        nde_saturating_product(call->shape[0] * call->shape[2], call->shape[1] + FEW_ROWS),
        1 + (given->is_depthwise ? taps / DEPTHWISE_AN_ADD : taps * call->shape[3] / MULTIPLY_ADDS_AN_ADD));
}

const nde_primitive nde_level_product_primitive = {
    .name = "level_product", .cpu = nde_cpu_level_product, .cost = cost_of_product};

/* The inputs come in pairs, so an odd one is the bias. */
static bool is_bias(const nde_application *call, int32_t input)
{
    return call->n_inputs % 2 && input == call->n_inputs - 1;
}

static bool is_per_column(const nde_application *call, int32_t input)
{
    return input == NDE_Q_W_ZERO || input == NDE_Q_W_SCALE || is_bias(call, input);
}

nde_integers nde_shape_of_levels(const nde_application *call)
{
    const nde_quantized_attributes *given = nde_quantized_given(call);
    const nde_array *w = call->inputs[NDE_Q_W];
    return given->n_packed_shape ? (nde_integers){given->packed_shape, given->n_packed_shape}
                                 : (nde_integers){w->shape, w->ndim};
}

static bool has_right_dtype(const nde_application *call, int32_t input)
{
    const nde_dtype dtype = call->inputs[input]->dtype;
    if (is_bias(call, input))
        return dtype == NDE_INT32 || (dtype == NDE_FLOAT32 && input > NDE_Q_W_SCALE);
    if (input == NDE_Q_X_ZERO || (input == NDE_Q_W_ZERO && !nde_quantized_given(call)->n_packed_shape))
        return dtype == call->inputs[input - 2]->dtype;
    return input < NDE_Q_X_SCALE || input == NDE_Q_Y_ZERO ? nde_is_byte(dtype) : dtype == NDE_FLOAT32;
}

static const char *name_of(const nde_application *call, int32_t input)
{
    return is_bias(call, input) ? "bias" : input_names[input];
}

bool nde_infer_level_dtype(nde_application *call, int64_t groups)
{
    for (int32_t i = 0; i < call->n_inputs; i++)
        if (!has_right_dtype(call, i))
            return nde_refuse(call, NDE_ERROR_DTYPE,
                              "%s is %s; levels and their zero are both int8 or both uint8, scales are float32, and a "
                              "bias is int32 or, with scales, float32",
                              name_of(call, i), nde_dtype_name(call->inputs[i]->dtype));
    call->dtype = call->n_inputs > NDE_Q_Y_ZERO    ? call->inputs[NDE_Q_Y_ZERO]->dtype
                  : call->n_inputs > NDE_Q_W_SCALE ? NDE_FLOAT32
                                                   : NDE_INT32;
    if (nde_quantized_given(call)->relu && !nde_is_byte(call->dtype))
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "relu needs y_scale and y_zero");
    return !nde_quantized_given(call)->n_packed_shape ||
           nde_check_packed_levels(call, call->inputs[NDE_Q_W], nde_shape_of_levels(call), groups);
}

bool nde_check_level_settings(const nde_application *call, int64_t cols, const nde_application *batched)
{
    for (int32_t i = NDE_Q_X_ZERO; i < call->n_inputs; i++) {
        const nde_array *x = call->inputs[i];
        if (x->size == 1 || (is_per_column(call, i) && x->ndim && x->size == cols && x->shape[x->ndim - 1] == cols))
            continue;
        if (!batched || !is_per_column(call, i))
            return nde_refuse(call, NDE_ERROR_SHAPE, "%s has shape %s, not one element%s", name_of(call, i),
                              NDE_SHAPE_TEXT(x), is_per_column(call, i) ? " or one for each output channel" : "");
        if (!nde_check_broadcasts(batched, x))
            return false;
    }
    return !nde_shape_is_known(call->inputs[NDE_Q_X]) || !nde_shape_is_known(call->inputs[NDE_Q_W]) ||
           nde_check_storable(call);
}

bool nde_suits_level_kernel(const nde_application *call)
{
    return nde_has_kernel(call, &nde_level_product_primitive) && call->inputs[NDE_Q_X]->size > 0 &&
           call->inputs[NDE_Q_W]->size > 0;
}

nde_array *nde_multiply_levels(const nde_application *call, nde_array **operands, const nde_level_product *product,
                               const int64_t *job_shape, const int64_t *shape, int64_t groups_of_filters)
{
    nde_scope *s = call->scope;
    if (!nde_quantized_given(call)->n_packed_shape)
        operands[NDE_Q_W] = nde_pack_quantized(s, operands[NDE_Q_W], groups_of_filters);
    else if (operands[NDE_Q_W]->offset % NDE_QUAD) /* a strip's header is int32 */
        operands[NDE_Q_W] = nde_copy(s, operands[NDE_Q_W]);
    for (int32_t i = 0; i < call->n_inputs && nde_scope_is_ok(s); i++)
        operands[i] = nde_packed(call, operands[i], operands[i]->dtype);
    nde_array *result =
        nde_scope_is_ok(s) ? nde_array_new(s, call->op->name, call->device, call->dtype, shape, call->ndim) : NULL;
    if (!result)
        return NULL;
    const int64_t groups = job_shape[0], rows = job_shape[1], cols = job_shape[2], channels = job_shape[3];
    nde_job job;
    nde_begin_job(&job, call, &nde_level_product_primitive, job_shape, 4);
    NDE_SET_PARAMETERS(&job.call, nde_level_product, product->window, product->is_depthwise,
                       nde_quantized_given(call)->relu, nde_quantized_given(call)->curve);
    for (int32_t i = 0; i < call->n_inputs; i++) {
        int64_t *strides = nde_job_add_operand(&job, operands[i])->strides;
        if (i == NDE_Q_X) {
            strides[0] = groups_of_filters ? channels : rows * channels;
            strides[1] = groups_of_filters ? groups * channels : channels;
        } else if (i == NDE_Q_W) {
            strides[0] = operands[i]->size / groups;
        } else if (operands[i]->size > 1) {
            strides[0] = operands[i]->size == groups * cols ? cols : 0;
            strides[2] = 1;
        }
    }
    nde_job_set_packed_result(&job, result);
    job.call.out.strides[0] = groups_of_filters ? cols : rows * cols;
    job.call.out.strides[1] = groups_of_filters ? groups * cols : cols;
    job.call.out.strides[2] = 1;
    nde_job_submit(&job);
    return result;
}

/* An input as a formula takes it: with `trailing` unit axes after the columns. */
static nde_array *spread(const nde_application *call, int32_t input, int32_t trailing)
{
    nde_array *x = call->inputs[input];
    if (x->size == 1)
        return nde_reshape(call->scope, x, NDE_SCALAR);
    return trailing ? nde_reshape(call->scope, x, (const int64_t[]){x->size, 1, 1, 1, 1}, 1 + trailing) : x;
}

nde_array *nde_centred_levels(const nde_application *call, int32_t input, int64_t groups, nde_dtype dtype)
{
    nde_scope *s = call->scope;
    nde_array *levels = call->inputs[input], *zero = spread(call, input + 2, groups ? call->ndim - 1 : 0);
    if (input == NDE_Q_W && nde_quantized_given(call)->n_packed_shape)
        levels = nde_unpack_levels(s, levels, nde_shape_of_levels(call), groups, call->inputs[NDE_Q_W_ZERO]->dtype);
    return nde_subtract(s, nde_astype(s, levels, dtype), nde_astype(s, zero, dtype));
}

nde_array *nde_finish_sums(const nde_application *call, nde_array *y, int32_t trailing)
{
    nde_scope *s = call->scope;
    nde_array *bias = call->n_inputs % 2 ? spread(call, call->n_inputs - 1, trailing) : NULL;
    if (bias && bias->dtype == NDE_INT32) {
        y = nde_add(s, y, bias);
        bias = NULL;
    }
    if (call->dtype == NDE_INT32)
        return y;
    nde_array *scale = nde_multiply(s, spread(call, NDE_Q_W_SCALE, trailing), spread(call, NDE_Q_X_SCALE, 0));
    nde_array *y_scale = call->dtype == NDE_FLOAT32 ? NULL : spread(call, NDE_Q_Y_SCALE, 0);
    y = nde_multiply(s, nde_astype(s, y, NDE_FLOAT32), y_scale ? nde_divide(s, scale, y_scale) : scale);
    if (bias)
        y = nde_add(s, y, y_scale ? nde_divide(s, bias, y_scale) : bias);
    if (!y_scale)
        return y;
    nde_array *zero = spread(call, NDE_Q_Y_ZERO, 0);
    y = nde_round_to_levels(s, y, zero);
    return nde_quantized_given(call)->relu ? nde_maximum(s, y, zero) : y;
}

nde_array *nde_apply_to_levels(nde_scope *s, const nde_op *op, const nde_quantized_operands *o,
                               const nde_quantized_attributes *attributes)
{
    nde_array *inputs[NDE_MOST_LEVEL_INPUTS] = {o->x,       o->w,       o->x_zero,  o->w_zero,
                                                o->x_scale, o->w_scale, o->y_scale, o->y_zero};
    const int32_t count = o->y_scale ? NDE_Q_Y_ZERO + 1 : o->x_scale ? NDE_Q_Y_SCALE : NDE_Q_X_SCALE;
    inputs[count] = o->bias;
    return nde_apply_to(s, op, inputs, count + (o->bias != NULL), attributes);
}

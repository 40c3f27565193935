/* Matmuls and convolutions of levels. The types differ mainly in the order of their inputs. */
#include "model/nodes/layer_inputs.h"
#include "model/nodes/levels.h"
#include "model/nodes/windows.h"
#include "ndarray/exec/history.h"
#include "ops/nn/epilogue.h"

static const int8_t own_order[NDE_Q_INPUTS] = {0, 1, 2, 3, 4, 5, 6, 7, 8};
static const int8_t integer_order[NDE_Q_INPUTS] = {0, 1, 2, 3, -1, -1, -1, -1, -1};
static const int8_t qlinear_order[NDE_Q_INPUTS] = {0, 3, 2, 5, 1, 4, 6, 7, 8};
static const int8_t qgemm_order[NDE_Q_INPUTS] = {0, 3, 2, 5, 1, 4, 7, 8, 6};

/* Zero points that are left out become 0, and 16-bit scales float32. */
static bool read_operands(const nde_node_call *call, nde_quantized_operands *o, nde_quantized_attributes *attributes)
{
    nde_scope *s = call->scope;
    const int8_t *order = call->node->type->detail;
    nde_array *at[NDE_Q_INPUTS];
    for (int i = 0; i < NDE_Q_INPUTS; i++) {
        at[i] = order[i] < 0 ? NULL : nde_input_at(call, order[i]);
        if (at[i] && i >= NDE_Q_X_SCALE && nde_is_half(at[i]->dtype))
            at[i] = nde_astype(s, at[i], NDE_FLOAT32);
    }
    for (int i = NDE_Q_X; i <= NDE_Q_W; i++)
        at[i + NDE_Q_X_ZERO] = at[i + NDE_Q_X_ZERO] ? at[i + NDE_Q_X_ZERO] : nde_zeros(s, at[i]->dtype, NDE_SCALAR);
    *o = (nde_quantized_operands){at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7], at[8]};
    const nde_integers packed_shape = nde_ints_setting(call->node, "packed_shape");
    *attributes =
        (nde_quantized_attributes){packed_shape.items, packed_shape.count, .relu = nde_int_setting(call->node, "relu")};
    if (!o->y_scale != !o->y_zero)
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "y_scale and y_zero_point must be given together");
    return nde_scope_is_ok(s);
}

/* ---- Matmuls ---- */

static bool varies(const nde_array *x)
{
    return x && x->size != 1;
}

static bool varies_by_row(const nde_array *bias)
{
    return varies(bias) && bias->size != bias->shape[bias->ndim - 1];
}

/* A value for each row of x, or one for all, as something that broadcasts to the product. */
static nde_array *down_rows(nde_scope *s, nde_array *values, const nde_array *sums)
{
    if (!varies(values) || !sums)
        return nde_reshape(s, values, NDE_SCALAR);
    values = values->ndim == 1 ? nde_expand_dims(s, values, NDE_AXES(1)) : values;
    if (values && values->shape[values->ndim - 1] != 1)
        return nde_scope_fail(s, NDE_ERROR_SHAPE, "shape %s is not a value for each row", NDE_SHAPE_TEXT(values));
    return nde_broadcast_to(s, values, sums->shape, sums->ndim);
}

/* The operator takes nothing by the row. A row's zero point is taken off afterwards, times the sums for a row of ones.
 */
static nde_array *multiply_by_rows(nde_scope *s, const nde_quantized_operands *o, const nde_quantized_attributes *given)
{
    const nde_quantized_attributes a = {given->packed_shape, given->n_packed_shape, .relu = false};
    if (o->x_zero->dtype != o->x->dtype)
        return nde_scope_fail(s, NDE_ERROR_DTYPE, "the levels are %s, but their zero point is %s",
                              nde_dtype_name(o->x->dtype), nde_dtype_name(o->x_zero->dtype));
    nde_quantized_operands plain = {o->x, o->w, nde_zeros(s, o->x->dtype, NDE_SCALAR), .w_zero = o->w_zero};
    nde_array *y = nde_quantized_matmul(s, &plain, &a);
    if (!y)
        return NULL;
    plain.x = nde_ones(s, o->x->dtype, NDE_SHAPE(1, o->x->shape[o->x->ndim - 1]));
    y = nde_subtract(s, y, nde_multiply(s, down_rows(s, o->x_zero, y), nde_quantized_matmul(s, &plain, &a)));
    const bool has_float_bias = o->bias && nde_is_float(o->bias->dtype);
    if (y && o->bias && !has_float_bias)
        y = nde_add(s, y, nde_broadcast_to(s, o->bias, y->shape, y->ndim));
    if (!y || !o->x_scale)
        return y;
    nde_array *scale = nde_multiply(s, down_rows(s, o->x_scale, y), nde_broadcast_to(s, o->w_scale, y->shape, y->ndim));
    y = nde_plus_any(s, nde_multiply(s, nde_astype(s, y, NDE_FLOAT32), scale), has_float_bias ? o->bias : NULL);
    if (!o->y_scale)
        return y;
    return nde_quantize(s, given->relu ? nde_relu(s, y) : y, down_rows(s, o->y_scale, y), down_rows(s, o->y_zero, y));
}

static bool is_by_rows(const nde_quantized_operands *o)
{
    return o->x->ndim > 1 && (varies(o->x_zero) || varies(o->x_scale) || varies(o->y_scale) || varies(o->y_zero) ||
                              varies_by_row(o->bias));
}

static nde_array *multiply(nde_scope *s, const nde_quantized_operands *o, const nde_quantized_attributes *attributes)
{
    if (!nde_scope_is_ok(s))
        return NULL;
    return is_by_rows(o) ? multiply_by_rows(s, o, attributes) : nde_quantized_matmul(s, o, attributes);
}

static nde_array *run_matmul(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_quantized_operands o;
    nde_quantized_attributes attributes;
    if (!read_operands(call, &o, &attributes))
        return NULL;
    const bool is_column = o.w->ndim == 1, is_row = o.x->ndim == 1 && o.w->ndim > 2 && !attributes.n_packed_shape;
    o.x = is_row ? nde_expand_dims(s, o.x, NDE_AXES(0)) : o.x;
    o.w = is_column ? nde_expand_dims(s, o.w, NDE_AXES(1)) : o.w;
    const nde_curve curve = (nde_curve)nde_int_setting(call->node, "curve");
    attributes.curve = !nde_scope_is_ok(s) || is_by_rows(&o) || nde_is_recording(s) ? NDE_NO_CURVE : curve;
    nde_array *y = multiply(s, &o, &attributes);
    y = attributes.curve ? y : nde_run_sequel(s, y, &(nde_sequel){.curve = curve});
    return is_row || is_column ? nde_squeeze(s, y, NDE_AXES(is_row ? -2 : -1)) : y;
}

static nde_array *run_qgemm(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_quantized_operands o;
    nde_quantized_attributes attributes;
    if (!read_operands(call, &o, &attributes) || !nde_expect_shape(s, "A", o.x, NDE_SHAPE(NDE_OPEN, NDE_OPEN)) ||
        !nde_expect_shape(s, "B", o.w, NDE_SHAPE(NDE_OPEN, NDE_OPEN)))
        return NULL;
    o.x = nde_int_setting(call->node, "transA") ? nde_matrix_transpose(s, o.x) : o.x;
    o.w = nde_int_setting(call->node, "transB") ? nde_matrix_transpose(s, o.w) : o.w;
    o.x_scale = nde_multiply(s, o.x_scale, nde_float(s, nde_float_setting(call->node, "alpha")));
    return multiply(s, &o, &attributes);
}

/* ---- Convolutions ---- */

static nde_array *run_conv(const nde_node_call *call)
{
    nde_quantized_operands o;
    nde_quantized_attributes a;
    nde_node_window window;
    if (!read_operands(call, &o, &a) ||
        !(a.n_packed_shape ? nde_read_window(call->scope, call->node, o.x,
                                             (nde_integers){a.packed_shape + 2, a.n_packed_shape - 2}, &window)
                           : nde_read_conv_window(call->scope, call->node, o.x, o.w, &window)))
        return NULL;
    return nde_quantized_conv(call->scope, &o,
                              &(nde_quantized_attributes){a.packed_shape, a.n_packed_shape, a.relu,
                                                          NDE_WINDOW_LISTS(window),
                                                          .groups = nde_int_setting(call->node, "group")});
}

const int8_t *nde_product_input_order(const nde_node_type *type)
{
    return type->run == run_matmul || type->run == run_conv || type->run == run_qgemm ? type->detail : NULL;
}

#define OWN_SETTINGS NDE_OPTIONAL_SETTING("packed_shape", INTS), NDE_INT_SETTING("relu", 0)

const nde_node_type nde_quantized_products_nodes[] = {
    {"MatMulInteger", 10, 2, 4, .run = run_matmul, .detail = integer_order},
    {"QLinearMatMul", 10, 8, 8, .run = run_matmul, .detail = qlinear_order},
    {"com.microsoft.QGemm", 0, 6, 9, .run = run_qgemm, .detail = qgemm_order,
     NDE_SETTINGS(NDE_FLOAT_SETTING("alpha", 1), NDE_INT_SETTING("transA", 0), NDE_INT_SETTING("transB", 0))},
    {"QuantizedMatMul", NDE_OWN_TYPE, 2, NDE_Q_INPUTS, .run = run_matmul, .detail = own_order,
     NDE_SETTINGS(OWN_SETTINGS, NDE_INT_SETTING("curve", 0))},
    {"ConvInteger", 10, 2, 4, .run = run_conv, .check = nde_check_window, .detail = integer_order,
     NDE_SETTINGS(NDE_CONV_SETTINGS)},
    {"QLinearConv", 10, 8, 9, .run = run_conv, .check = nde_check_window, .detail = qlinear_order,
     NDE_SETTINGS(NDE_CONV_SETTINGS)},
    {"QuantizedConv", NDE_OWN_TYPE, 2, NDE_Q_INPUTS, .run = run_conv, .detail = own_order,
     NDE_SETTINGS(NDE_CONV_SETTINGS, OWN_SETTINGS)},
    {0}};

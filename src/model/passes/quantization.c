/* Recognising integer products in a quantised model. Each form of them becomes a QuantizedMatMul or a QuantizedConv,
 * which then takes in what follows it:
 *
 *     operator form    QLinearMatMul, QGemm, QLinearConv
 *     dynamic form     MatMulInteger or ConvInteger -> Cast -> Mul by the scales [-> Add of a bias]
 *     QDQ form         DequantizeLinear -> MatMul, Gemm or Conv [-> Add of a bias] [[-> Relu] -> QuantizeLinear]
 */
#include "model/passes/quantization.h"

#include <string.h>

enum { LEVELS, SCALE, ZERO, MOST_SETTINGS = 8 };

/* A node in the making. */
typedef struct product {
    bool is_conv;
    nde_tensor *inputs[NDE_Q_INPUTS];
    nde_setting settings[MOST_SETTINGS];
    int32_t n_settings;
} product;

static product product_like(const nde_model_node *node)
{
    const int8_t *order = nde_product_input_order(node->type);
    product p = {.is_conv = strstr(node->type->name, "Conv")};
    for (int i = 0; order && i < NDE_Q_INPUTS; i++)
        p.inputs[i] = nde_input_tensor(node, order[i]);
    for (int32_t i = 0; p.is_conv && i < node->n_settings && i < MOST_SETTINGS - 1; i++)
        p.settings[p.n_settings++] = node->settings[i];
    return p;
}

static void replace_by(nde_pass *pass, nde_model_node *node, const product *p)
{
    nde_replace_node(pass, node, p->is_conv ? "QuantizedConv" : "QuantizedMatMul", p->inputs, NDE_Q_INPUTS, p->settings,
                     p->n_settings);
}

/* A product that nothing else uses, and whose last input before the bias is `last`. */
static bool find_product(const nde_tensor *result, int32_t last, product *p)
{
    const nde_model_node *node = nde_sole_producer(result, "QuantizedMatMul");
    node = node ? node : nde_sole_producer(result, "QuantizedConv");
    if (node)
        *p = product_like(node);
    return node && !p->inputs[last + 1] && (last == NDE_Q_W_ZERO || p->inputs[last]);
}

static bool is_float32(const nde_tensor *tensor)
{
    return nde_dense_constant(tensor) && tensor->constant->dtype == NDE_FLOAT32;
}

/* Constant floats as a vector, if they broadcast along the product's columns alone and add no axes. Otherwise NULL. */
static nde_tensor *along_columns(nde_pass *pass, const product *p, nde_tensor *tensor, int32_t least_rank)
{
    const nde_array *w = nde_dense_constant(p->inputs[NDE_Q_W]);
    if (!w || w->ndim < 2 || !is_float32(tensor))
        return NULL;
    nde_array *x = tensor->constant;
    const int64_t cols = w->shape[p->is_conv ? 0 : w->ndim - 1];
    const int32_t axis = x->ndim - (p->is_conv ? w->ndim - 1 : 1);
    if (x->ndim > (p->is_conv ? w->ndim : least_rank) ||
        (x->size != 1 && (axis < 0 || x->size != cols || x->shape[axis] != cols)))
        return NULL;
    return x->ndim <= 1 ? tensor : nde_new_constant(pass, nde_reshape(pass->scope, x, NDE_SHAPE(x->size)));
}

/* ---- The operator form ---- */

/* Gemm's B as (in, out), or NULL if its settings ask for more than a matmul. */
static nde_tensor *gemm_weights(nde_pass *pass, const nde_model_node *node, nde_tensor *b)
{
    if (!nde_dense_constant(b) || b->constant->ndim != 2 || nde_int_setting(node, "transA") ||
        nde_float_setting(node, "alpha") != 1)
        return NULL;
    return nde_int_setting(node, "transB") ? nde_new_constant(pass, nde_matrix_transpose(pass->scope, b->constant)) : b;
}

static void adopt_operator(nde_pass *pass, nde_model_node *node)
{
    product p = product_like(node);
    if (nde_node_is(node, "com.microsoft.QGemm"))
        p.inputs[NDE_Q_W] = gemm_weights(pass, node, p.inputs[NDE_Q_W]);
    if (p.inputs[NDE_Q_W])
        replace_by(pass, node, &p);
}

/* ---- The dynamic form ---- */

static bool is_one_scale(const nde_tensor *tensor)
{
    if (nde_node_is(tensor->producer, "DynamicQuantizeLinear"))
        return tensor->producer->n_outputs > SCALE && tensor->producer->outputs[SCALE] == tensor;
    return is_float32(tensor) && tensor->constant->size == 1 && tensor->constant->ndim <= 1;
}

static bool take_scales(nde_pass *pass, product *p, nde_tensor *factor)
{
    const nde_model_node *both = nde_producer(factor, "Mul");
    const int side = both && !is_one_scale(both->inputs[0]);
    if (both && !is_one_scale(both->inputs[side]))
        return false;
    p->inputs[NDE_Q_W_SCALE] = along_columns(pass, p, both ? both->inputs[!side] : factor, 1);
    if (p->inputs[NDE_Q_W_SCALE])
        p->inputs[NDE_Q_X_SCALE] =
            both ? both->inputs[side] : nde_new_constant(pass, nde_ones(pass->scope, NDE_FLOAT32, NDE_SCALAR));
    return p->inputs[NDE_Q_X_SCALE];
}

static void absorb_scales(nde_pass *pass, nde_model_node *mul)
{
    for (int side = 0; side < 2; side++) {
        const nde_model_node *cast = nde_sole_producer(mul->inputs[side], "Cast");
        product p;
        if (cast && nde_dtype_of_onnx(nde_int_setting(cast, "to")) == NDE_FLOAT32 &&
            find_product(cast->inputs[0], NDE_Q_W_ZERO, &p) && take_scales(pass, &p, mul->inputs[!side])) {
            replace_by(pass, mul, &p);
            return;
        }
    }
}

static void absorb_bias(nde_pass *pass, nde_model_node *add)
{
    for (int side = 0; side < 2; side++) {
        product p;
        if (!find_product(add->inputs[side], NDE_Q_W_SCALE, &p) || p.inputs[NDE_Q_BIAS])
            continue;
        p.inputs[NDE_Q_BIAS] = along_columns(pass, &p, add->inputs[!side], 1);
        if (p.inputs[NDE_Q_BIAS]) {
            replace_by(pass, add, &p);
            return;
        }
    }
}

/* ---- The QDQ form ---- */

/* Whether a QuantizeLinear or DequantizeLinear is between float32 and 8 bits, without blocks. */
static bool is_plain(const nde_model_node *node)
{
    if (!node)
        return false;
    const nde_tensor *zero = nde_input_tensor(node, ZERO), *typed = zero ? zero : node->inputs[LEVELS];
    const bool is_dynamic = zero && nde_node_is(zero->producer, "DynamicQuantizeLinear");
    const bool dequantizes = nde_node_is(node, "DequantizeLinear");
    const int64_t stated = nde_int_setting(node, dequantizes ? "output_dtype" : "precision");
    return (is_dynamic ||
            ((zero || dequantizes) && nde_dense_constant(typed) && nde_is_byte(typed->constant->dtype))) &&
           (is_float32(node->inputs[SCALE]) || is_one_scale(node->inputs[SCALE])) &&
           !nde_int_setting(node, "block_size") && (!stated || nde_dtype_of_onnx(stated) == NDE_FLOAT32);
}

static bool is_per_tensor(const nde_model_node *node)
{
    const nde_array *zero = node ? nde_dense_constant(nde_input_tensor(node, ZERO)) : NULL;
    return is_plain(node) && is_one_scale(node->inputs[SCALE]) && (!zero || zero->size == 1);
}

/* Whether the weights have one scale, or one for each position of that axis. */
static bool is_per_column(const nde_model_node *node, int32_t axis)
{
    const nde_array *w = nde_dense_constant(node->inputs[LEVELS]), *scale = nde_dense_constant(node->inputs[SCALE]);
    if (is_per_tensor(node))
        return true;
    const int64_t given = nde_int_setting(node, "axis");
    return is_plain(node) && w && w->ndim >= 2 && scale && scale->ndim == 1 &&
           (given < 0 ? given + w->ndim : given) == (axis < 0 ? axis + w->ndim : axis);
}

/* Gemm's C, or Conv's B. */
static bool take_bias(nde_pass *pass, product *p, const nde_model_node *node)
{
    nde_tensor *bias = nde_input_tensor(node, 2);
    if (!bias)
        return true;
    if (p->is_conv)
        p->inputs[NDE_Q_BIAS] = bias;
    else if (nde_float_setting(node, "beta") == 1)
        p->inputs[NDE_Q_BIAS] = along_columns(pass, p, bias, 2);
    return p->inputs[NDE_Q_BIAS];
}

/* A GPU has no integer kernel, and is faster with the floats. */
static void lower_product(nde_pass *pass, nde_model_node *node)
{
    if (pass->device->type != NDE_CPU)
        return;
    const nde_model_node *x = nde_producer(node->inputs[0], "DequantizeLinear"),
                         *w = nde_producer(node->inputs[1], "DequantizeLinear");
    product p = product_like(node);
    if (!is_per_tensor(x) || !w || !is_per_column(w, p.is_conv || nde_int_setting(node, "transB") ? 0 : -1))
        return;
    for (int side = NDE_Q_X; side <= NDE_Q_W; side++) {
        const nde_model_node *from = side == NDE_Q_X ? x : w;
        p.inputs[side] = from->inputs[LEVELS];
        p.inputs[NDE_Q_X_ZERO + side] = nde_input_tensor(from, ZERO);
        p.inputs[NDE_Q_X_SCALE + side] = from->inputs[SCALE];
    }
    if (nde_node_is(node, "Gemm"))
        p.inputs[NDE_Q_W] = gemm_weights(pass, node, p.inputs[NDE_Q_W]);
    if (p.inputs[NDE_Q_W] && take_bias(pass, &p, node))
        replace_by(pass, node, &p);
}

/* Whether quantising undoes the dequantising, and that keeps the levels' order. */
static bool is_inverse(nde_pass *pass, const nde_model_node *quantize, const nde_model_node *dequantize)
{
    double numbers[2][2];
    for (int i = SCALE; i <= ZERO; i++)
        if (!is_per_tensor(dequantize) || !nde_constant_number(pass, quantize->inputs[i], &numbers[0][i - SCALE]) ||
            !nde_constant_number(pass, nde_input_tensor(dequantize, i), &numbers[1][i - SCALE]) ||
            quantize->inputs[i]->constant->dtype != dequantize->inputs[i]->constant->dtype)
            return false;
    return numbers[0][0] == numbers[1][0] && numbers[0][1] == numbers[1][1] && numbers[0][0] > 1e-30 &&
           numbers[0][0] < 1e30;
}

/* A node that only moves or picks elements of its first input can do so with the levels. */
static bool skip_floats(nde_pass *pass, nde_model_node *quantize)
{
    enum { MOST_INPUTS = 5 };
    static const char *const movers[] = {"Reshape", "Transpose", "Flatten", "Squeeze",      "Unsqueeze",   "Slice",
                                         "Gather",  "Expand",    "MaxPool", "DepthToSpace", "SpaceToDepth"};
    const nde_model_node *mover = NULL;
    for (size_t i = 0; !mover && i < sizeof movers / sizeof *movers; i++)
        mover = nde_sole_producer(quantize->inputs[0], movers[i]);
    const nde_model_node *dequantize = nde_producer((mover ? mover : quantize)->inputs[0], "DequantizeLinear");
    if (!is_inverse(pass, quantize, dequantize) ||
        (mover && (mover->opset != quantize->opset || mover->n_inputs > MOST_INPUTS)))
        return false;
    if (!mover) {
        nde_replace_uses(quantize->outputs[0], dequantize->inputs[LEVELS]);
        nde_discard_node(quantize);
        return true;
    }
    nde_tensor *inputs[MOST_INPUTS];
    for (int32_t i = 0; i < mover->n_inputs; i++)
        inputs[i] = i ? mover->inputs[i] : dequantize->inputs[LEVELS];
    nde_replace_node(pass, quantize, mover->type->name, inputs, mover->n_inputs, mover->settings, mover->n_settings);
    return true;
}

/* A residual sum, as a node that keeps the channels last. */
static void lower_sum(nde_pass *pass, nde_model_node *quantize, const nde_model_node *add, const nde_setting *relu)
{
    nde_tensor *inputs[8] = {[6] = quantize->inputs[SCALE], [7] = quantize->inputs[ZERO]};
    for (int i = 0; i < 6; i++) {
        const nde_model_node *dequantize = nde_producer(add->inputs[i / 3], "DequantizeLinear");
        if (!is_per_tensor(dequantize))
            return;
        inputs[i] = nde_input_tensor(dequantize, i % 3);
    }
    nde_replace_node(pass, quantize, "QuantizedAdd", inputs, 8, relu, 1);
}

static void absorb_quantize(nde_pass *pass, nde_model_node *quantize)
{
    double scale;
    if (!quantize->outputs[0] || !is_per_tensor(quantize) ||
        !nde_constant_number(pass, quantize->inputs[SCALE], &scale) || !(scale > 0) || skip_floats(pass, quantize))
        return;
    const nde_model_node *rectifier = nde_sole_producer(quantize->inputs[0], "Relu");
    const nde_tensor *floats = (rectifier ? rectifier : quantize)->inputs[0];
    const nde_setting relu = {"relu", NDE_SETTING_INT, .integer = rectifier != NULL};
    product p;
    if (find_product(floats, NDE_Q_W_SCALE, &p)) {
        p.inputs[NDE_Q_Y_SCALE] = quantize->inputs[SCALE];
        p.inputs[NDE_Q_Y_ZERO] = quantize->inputs[ZERO];
        p.settings[p.n_settings++] = relu;
        replace_by(pass, quantize, &p);
    } else if (nde_sole_producer(floats, "Add")) {
        lower_sum(pass, quantize, floats->producer, &relu);
    }
}

/* An embedding stays as levels, and only the rows that are taken become floats. */
static void gather_levels(nde_pass *pass, nde_model_node *gather)
{
    const nde_model_node *table = nde_producer(gather->inputs[0], "DequantizeLinear");
    if (!is_per_tensor(table) || !table->inputs[LEVELS]->constant || table->opset != gather->opset)
        return;
    nde_tensor *rows =
        nde_insert_node(pass, gather, "Gather", (nde_tensor *[]){table->inputs[LEVELS], gather->inputs[1]}, 2,
                        gather->settings, gather->n_settings);
    if (rows)
        nde_replace_node(pass, gather, "DequantizeLinear",
                         (nde_tensor *[]){rows, table->inputs[SCALE], nde_input_tensor(table, ZERO)}, 3, NULL, 0);
}

void nde_fuse_quantization(nde_pass *pass, nde_model_node *node)
{
    if (nde_product_input_order(node->type))
        adopt_operator(pass, node);
    else if (nde_node_is(node, "Mul"))
        absorb_scales(pass, node);
    else if (nde_node_is(node, "Add"))
        absorb_bias(pass, node);
    else if (nde_node_is(node, "MatMul") || nde_node_is(node, "Gemm") || nde_node_is(node, "Conv"))
        lower_product(pass, node);
    else if (nde_node_is(node, "QuantizeLinear"))
        absorb_quantize(pass, node);
    else if (nde_node_is(node, "Gather"))
        gather_levels(pass, node);
    else if (nde_node_is(node, "DequantizeLinear") && nde_dense_constant(node->inputs[LEVELS]) &&
             node->inputs[LEVELS]->constant->ndim < 2)
        nde_fold_dequantize(pass, node); /* a bias, which the rules above want as floats */
}

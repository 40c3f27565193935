/* Products with constant weights become linear layers on packed ones. Those and convolutions then take in the bias,
 * residual and activation that follow them. */
#include "backend/primitives/linear.h"
#include "backend/primitives/quantized.h"
#include "base/alloc.h"
#include "model/nodes/fused.h"
#include "model/passes/patterns.h"

#include <float.h>

/* ---- Packing ---- */

static nde_array *restore_columns(nde_scope *s, nde_array *packed)
{
    return nde_copy(s, nde_matrix_transpose(s, nde_unpack(s, packed)));
}

static bool survives(nde_scope *s, nde_array *w, nde_dtype dtype)
{
    bool all = false;
    nde_read(s, nde_all(s, nde_equal(s, nde_astype(s, nde_astype(s, w, dtype), NDE_FLOAT32), w), NDE_ALL_AXES, false),
             &all, 1, NDE_BOOL);
    return all;
}

/* Many float32 files were trained or stored in 16 bits. Such weights lose nothing in half the memory, and a few rows
 * against them take half the time. One row rules out any others. */
static nde_array *narrowest(nde_scope *s, nde_array *w)
{
    static const nde_dtype halves[] = {NDE_BFLOAT16, NDE_FLOAT16};
    for (int i = 0; i < 2 && w->dtype == NDE_FLOAT32; i++)
        if (survives(s, nde_slice(s, w, 0, 0, 1, 1), halves[i]) && survives(s, w, halves[i]))
            return nde_astype(s, w, halves[i]);
    return w;
}

/* The pass's state has two for each tensor, so that shared weights are packed once. */
static nde_tensor *packed_weights(nde_pass *pass, const nde_tensor *weights, bool by_columns)
{
    nde_scope *s = pass->scope;
    nde_tensor **made = (nde_tensor **)pass->state + 2 * (int64_t)weights->id + by_columns;
    if (!*made) {
        nde_array *w = narrowest(s, weights->constant),
                  *packed = nde_pack(s, by_columns ? nde_matrix_transpose(s, w) : w, 0);
        /* One at a time, so that each original is freed before the next copy is made. */
        if (packed && nde_wait(s, packed->object->parts[0]) == NDE_OK)
            nde_release_original(pass, weights, packed, by_columns ? restore_columns : nde_unpack);
        *made = nde_new_constant(pass, packed);
    }
    return *made;
}

static bool is_bias(const nde_tensor *tensor, int64_t count)
{
    const nde_array *x = nde_float_constant(tensor);
    return x && x->dtype != NDE_FLOAT64 && nde_shapes_agree(x->shape, x->ndim, &count, 1);
}

static void pack_product(nde_pass *pass, nde_model_node *node)
{
    const bool is_gemm = nde_node_is(node, "Gemm"), by_columns = !is_gemm || !nde_int_setting(node, "transB");
    const nde_array *w = is_gemm || nde_node_is(node, "MatMul") ? nde_float_constant(node->inputs[1]) : NULL;
    if (!w || w->ndim != 2 || w->dtype == NDE_FLOAT64 || w->shape[by_columns] < NDE_STRIP_ROWS / 2 || w->size == 0 ||
        w->size > INT32_MAX)
        return;
    nde_tensor *added = nde_operand_of(node, 2);
    if (is_gemm && (nde_int_setting(node, "transA") || nde_float_setting(node, "alpha") != 1 ||
                    (added && nde_float_setting(node, "beta") != 1)))
        return;
    nde_tensor *inputs[NDE_LAYER_INPUTS] = {node->inputs[0]};
    inputs[is_bias(added, w->shape[by_columns]) ? NDE_LAYER_BIAS : NDE_LAYER_RESIDUAL] = added;
    inputs[NDE_LAYER_WEIGHTS] = packed_weights(pass, node->inputs[1], by_columns);
    nde_replace_node(pass, node, "Linear", inputs, NDE_LAYER_INPUTS, NULL, 0);
}

/* A GPU would only unpack them again. */
void nde_pack_weights(nde_pass *pass)
{
    if (pass->device->type != NDE_CPU)
        return;
    pass->state = nde_calloc((2 * (size_t)nde_form_tensor_count(pass->form) + 1) * sizeof(nde_tensor *));
    if (pass->state)
        nde_apply_rule(pass, pack_product);
    else
        nde_scope_fail(pass->scope, NDE_ERROR_MEMORY, "out of memory for a model's weights");
    nde_free(pass->state);
}

/* ---- Epilogues ---- */

/* One that has not been activated yet. */
static const nde_model_node *layer_behind(const nde_tensor *tensor)
{
    static const char *const layers[] = {"Conv", "FusedConv", "Linear"};
    for (size_t i = 0; i < sizeof layers / sizeof layers[0]; i++)
        if (nde_sole_producer(tensor, layers[i]) && !nde_has_setting(tensor->producer, "low") &&
            !nde_has_setting(tensor->producer, "curve"))
            return tensor->producer;
    return NULL;
}

static nde_curve curve_of(const nde_model_node *node)
{
    if (nde_node_is(node, "Gelu"))
        return nde_setting_is(node, "approximate", "tanh") ? NDE_GELU_TANH : NDE_GELU;
    return nde_node_is(node, "Swish") && nde_float_setting(node, "alpha") == 1 ? NDE_SILU : NDE_NO_CURVE;
}

static nde_setting *settings_with_room(nde_pass *pass, const nde_model_node *layer, int32_t more)
{
    nde_setting *settings = nde_form_allocate(pass->scope, pass->form, layer->n_settings + more, sizeof *settings);
    for (int32_t i = 0; settings && i < layer->n_settings; i++)
        settings[i] = layer->settings[i];
    return settings;
}

/* `added` and `bounds` may be NULL. */
static void extend_layer(nde_pass *pass, nde_model_node *node, const nde_model_node *layer, nde_tensor *added,
                         const double *bounds)
{
    const bool is_linear = nde_node_is(layer, "Linear");
    nde_tensor *inputs[NDE_LAYER_INPUTS];
    for (int32_t i = 0; i < NDE_LAYER_INPUTS; i++)
        inputs[i] = nde_operand_of(layer, i);
    const nde_array *w = inputs[NDE_LAYER_WEIGHTS]->constant;
    if (added)
        inputs[is_linear && !inputs[NDE_LAYER_BIAS] && is_bias(added, w->shape[0]) ? NDE_LAYER_BIAS
                                                                                   : NDE_LAYER_RESIDUAL] = added;
    int32_t count = layer->n_settings;
    nde_setting *settings = settings_with_room(pass, layer, 3);
    if (!settings)
        return;
    for (int i = 0; bounds && i < 2; i++)
        settings[count++] = (nde_setting){i ? "high" : "low", NDE_SETTING_FLOAT, .real = bounds[i]};
    if (nde_node_is(node, "HardSwish"))
        settings[count++] = (nde_setting){"gates", NDE_SETTING_INT, .integer = 1};
    if (curve_of(node))
        settings[count++] = (nde_setting){"curve", NDE_SETTING_INT, .integer = curve_of(node)};
    nde_replace_node(pass, node, is_linear ? "Linear" : "FusedConv", inputs, NDE_LAYER_INPUTS, settings, count);
}

/* Bounds are float32, which must hold them exactly. */
static bool find_bounds(nde_pass *pass, const nde_model_node *node, double *bounds)
{
    enum { FIRST_WITH_INPUTS = 11 };
    bounds[0] = nde_node_is(node, "Clip") ? -INFINITY : 0;
    bounds[1] = nde_node_is(node, "HardSwish") ? 1 : INFINITY;
    for (int i = 0; i < 2 && nde_node_is(node, "Clip"); i++) {
        if (node->opset < FIRST_WITH_INPUTS)
            bounds[i] = nde_float_setting(node, i ? "max" : "min");
        else if (nde_operand_of(node, 1 + i))
            bounds[i] = nde_scalar_of(pass, node->inputs[1 + i]);
        if (!isinf(bounds[i]) && !(fabs(bounds[i]) <= FLT_MAX && (float)bounds[i] == bounds[i]))
            return false;
    }
    return bounds[0] <= bounds[1];
}

static void extend_quantized_product(nde_pass *pass, nde_model_node *node)
{
    const nde_model_node *product = nde_sole_producer(node->inputs[0], "QuantizedMatMul");
    if (!product || !nde_operand_of(product, NDE_Q_X_SCALE) || nde_operand_of(product, NDE_Q_Y_SCALE) ||
        nde_has_setting(product, "curve"))
        return;
    nde_setting *settings = settings_with_room(pass, product, 1);
    if (!settings)
        return;
    settings[product->n_settings] = (nde_setting){"curve", NDE_SETTING_INT, .integer = curve_of(node)};
    nde_replace_node(pass, node, "QuantizedMatMul", product->inputs, product->n_inputs, settings,
                     product->n_settings + 1);
}

void nde_attach_epilogue(nde_pass *pass, nde_model_node *node)
{
    double bounds[2];
    if ((nde_node_is(node, "Relu") || nde_node_is(node, "Clip") || nde_node_is(node, "HardSwish")) &&
        layer_behind(node->inputs[0]) && find_bounds(pass, node, bounds)) {
        extend_layer(pass, node, layer_behind(node->inputs[0]), NULL, bounds);
        return;
    }
    if (curve_of(node) && layer_behind(node->inputs[0]) &&
        !nde_operand_of(node->inputs[0]->producer, NDE_LAYER_RESIDUAL))
        extend_layer(pass, node, node->inputs[0]->producer, NULL, NULL);
    else if (curve_of(node))
        extend_quantized_product(pass, node);
    for (int side = 0; side < 2 && nde_node_is(node, "Add"); side++) {
        const nde_model_node *layer = layer_behind(node->inputs[side]);
        if (layer && !nde_operand_of(layer, NDE_LAYER_RESIDUAL)) {
            extend_layer(pass, node, layer, node->inputs[!side], NULL);
            return;
        }
    }
}

/* What becomes of quantised weights, once the integer products are known: those are given them packed, and any other
 * node is given floats. */
#include "model/passes/quantization.h"
#include "model/run/run.h"

/* Each use makes a copy, so weights with more are left for the run, and memory at loading stays in proportion. */
enum { MOST_USES = 4, MOST_RANK = 2 + NDE_WINDOW_AXES, MOST_SETTINGS = 8 };

void nde_fold_dequantize(nde_pass *pass, nde_model_node *node)
{
    nde_array *inputs[3] = {NULL}, *outputs[1];
    for (int32_t i = 0; i < node->n_inputs; i++) {
        inputs[i] = nde_dense_constant(node->inputs[i]);
        if (node->inputs[i] && !inputs[i])
            return;
    }
    if (node->inputs[0]->n_uses > MOST_USES || !node->outputs[0])
        return;
    nde_run run = {.scope = pass->scope, .device = pass->device};
    nde_run_node(&run, node, inputs, outputs);
    pass->scope->device = pass->device;
    if (nde_wait(pass->scope, outputs[0]) != NDE_OK)
        return;
    nde_set_constant(node->outputs[0], outputs[0]);
    nde_discard_node(node);
}

/* What the model keeps in the place of a parameter, and gives only to `restore`. Its part is the packed array, and its
 * dtype and shape the weights'.
 */
typedef struct packed_parameter {
    nde_object object;
    int64_t groups;
} packed_parameter;

static nde_array *restore(nde_scope *s, nde_array *kept)
{
    return nde_unpack_levels(s, kept->object->parts[0], (nde_integers){kept->shape, kept->ndim},
                             ((const packed_parameter *)kept->object)->groups, kept->dtype);
}

static void release_original(nde_pass *pass, const nde_tensor *w, nde_array *packed, int64_t groups)
{
    nde_array *kept = nde_object_new(pass->scope, "pack", NDE_PACKED_WEIGHTS, sizeof(packed_parameter), 1,
                                     w->constant->dtype, w->constant->shape, w->constant->ndim);
    if (!kept)
        return;
    ((packed_parameter *)kept->object)->groups = groups;
    kept->object->parts[0] = nde_retain(packed);
    nde_release_original(pass, w, kept, restore);
}

/* Weights that are wrong in some way are left for the run to refuse. */
static bool can_pack(const nde_model_node *node, const nde_array *w, int64_t groups)
{
    const nde_tensor *zero = node->inputs[NDE_Q_W_ZERO];
    if (!w || !nde_is_byte(w->dtype) || w->size == 0 || node->inputs[NDE_Q_W]->n_uses > MOST_USES ||
        (zero && !(nde_dense_constant(zero) && zero->constant->dtype == w->dtype)) || node->n_settings >= MOST_SETTINGS)
        return false;
    return nde_node_is(node, "QuantizedMatMul")
               ? w->ndim == 2
               : w->ndim > 2 && w->ndim <= MOST_RANK && groups > 0 && w->shape[0] % groups == 0;
}

static void pack_weights(nde_pass *pass, nde_model_node *node)
{
    nde_scope *s = pass->scope;
    nde_array *w = nde_dense_constant(node->inputs[NDE_Q_W]);
    const int64_t groups = nde_int_setting(node, "group");
    if (pass->device->type != NDE_CPU || !can_pack(node, w, groups) || nde_device_of(w) != NDE_CPU)
        return;
    nde_array *packed = nde_pack_quantized(s, w, groups);
    if (nde_wait(s, packed) != NDE_OK)
        return;
    nde_tensor *inputs[NDE_Q_INPUTS];
    for (int i = 0; i < NDE_Q_INPUTS; i++)
        inputs[i] = i == NDE_Q_W ? nde_new_constant(pass, packed) : node->inputs[i];
    /* Its dtype tells what the weights' was. */
    if (!inputs[NDE_Q_W_ZERO])
        inputs[NDE_Q_W_ZERO] = nde_new_constant(pass, nde_zeros(s, w->dtype, NDE_SCALAR));
    nde_setting settings[MOST_SETTINGS] = {{"packed_shape", NDE_SETTING_INTS, w->ndim, .integers = w->shape}};
    for (int32_t i = 0; i < node->n_settings; i++)
        settings[i + 1] = node->settings[i];
    release_original(pass, node->inputs[NDE_Q_W], packed, groups);
    nde_replace_node(pass, node, node->type->name, inputs, NDE_Q_INPUTS, settings, node->n_settings + 1);
}

void nde_prepare_quantized_weights(nde_pass *pass, nde_model_node *node)
{
    if (nde_node_is(node, "QuantizedMatMul") || nde_node_is(node, "QuantizedConv"))
        pack_weights(pass, node);
    else if (nde_node_is(node, "DequantizeLinear") || nde_node_is(node, "com.microsoft.DequantizeLinear"))
        nde_fold_dequantize(pass, node);
}

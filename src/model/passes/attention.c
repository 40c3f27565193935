/* Attention, where an exporter spelled it out. nodes/fused.h has the formula. */
#include "model/nodes/fused.h"
#include "model/passes/patterns.h"

/* A factor of q or k is a constant, or the root that PyTorch's exporter computes from the depth. */
static nde_tensor *without_factor(nde_tensor *tensor, nde_tensor **factor)
{
    const nde_model_node *product = nde_sole_producer(tensor, "Mul");
    const nde_array *constant = nde_float_constant(nde_operand_of(product, 1));
    const bool has_factor =
        product && (constant ? constant->size == 1 : nde_producer(product->inputs[1], "Sqrt") != NULL);
    *factor = has_factor ? product->inputs[1] : NULL;
    return has_factor ? product->inputs[0] : tensor;
}

/* The settings, in the order of the list in nde_fuse_attention. */
enum { AXIS, ALLOW_ZERO, DIVIDES, CLEARS_NAN, N_SETTINGS };

static bool match_scores(const nde_tensor *tensor, nde_tensor **inputs, nde_setting *settings)
{
    const nde_model_node *quotient = nde_sole_producer(tensor, "Div");
    const nde_model_node *scaling = quotient ? quotient : nde_sole_producer(tensor, "Mul");
    const int side = scaling && !quotient && !nde_producer(scaling->inputs[0], "MatMul");
    const nde_model_node *product = nde_sole_producer(scaling ? scaling->inputs[side] : tensor, "MatMul");
    if (!product)
        return false;
    inputs[NDE_ATTENTION_Q] = without_factor(product->inputs[0], &inputs[NDE_ATTENTION_Q_FACTOR]);
    inputs[NDE_ATTENTION_TURNED_K] = without_factor(product->inputs[1], &inputs[NDE_ATTENTION_K_FACTOR]);
    inputs[NDE_ATTENTION_FACTOR] = nde_operand_of(scaling, !side);
    settings[DIVIDES].integer = quotient != NULL;
    return true;
}

static bool match_masked_scores(const nde_tensor *tensor, nde_tensor **inputs, nde_setting *settings)
{
    const nde_model_node *outer = nde_sole_producer(tensor, "Reshape");
    const nde_model_node *sum = nde_sole_producer(outer ? outer->inputs[0] : tensor, "Add");
    for (int side = 0; sum && side < 2; side++) {
        const nde_model_node *inner = outer ? nde_sole_producer(sum->inputs[side], "Reshape") : NULL;
        if (outer && (!inner || nde_int_setting(inner, "allowzero") != nde_int_setting(outer, "allowzero")))
            continue;
        if (match_scores(inner ? inner->inputs[0] : sum->inputs[side], inputs, settings)) {
            inputs[NDE_ATTENTION_MASK] = sum->inputs[!side];
            inputs[NDE_ATTENTION_MASKED_SHAPE] = nde_operand_of(inner, 1);
            inputs[NDE_ATTENTION_SCORES_SHAPE] = nde_operand_of(outer, 1);
            settings[ALLOW_ZERO].integer = outer ? nde_int_setting(outer, "allowzero") : 0;
            return true;
        }
    }
    return match_scores(tensor, inputs, settings);
}

/* Of Where(IsNaN(weights), 0, weights), if nothing else uses the weights. */
static const nde_model_node *cleared_softmax(nde_pass *pass, const nde_tensor *tensor)
{
    const nde_model_node *choice = nde_sole_producer(tensor, "Where");
    const nde_tensor *weights = nde_operand_of(nde_sole_producer(nde_operand_of(choice, 0), "IsNaN"), 0);
    double filler;
    return weights && weights == choice->inputs[2] && weights->n_uses == 2 && !weights->is_captured &&
                   nde_constant_number(pass, choice->inputs[1], &filler) && filler == 0 &&
                   choice->inputs[1]->constant->ndim <= 1
               ? nde_producer(weights, "Softmax")
               : NULL;
}

void nde_fuse_attention(nde_pass *pass, nde_model_node *node)
{
    if (!nde_node_is(node, "MatMul"))
        return;
    const nde_model_node *cleared = cleared_softmax(pass, node->inputs[0]);
    const nde_model_node *softmax = cleared ? cleared : nde_sole_producer(node->inputs[0], "Softmax");
    if (!softmax || softmax->opset != node->opset)
        return;
    nde_tensor *inputs[NDE_ATTENTION_INPUTS] = {[NDE_ATTENTION_V] = node->inputs[1]};
    nde_setting settings[N_SETTINGS] = {{"axis", NDE_SETTING_INT, .integer = nde_int_setting(softmax, "axis")},
                                        {"allowzero", .kind = NDE_SETTING_INT},
                                        {"divides", .kind = NDE_SETTING_INT},
                                        {"clears_nan", NDE_SETTING_INT, .integer = cleared != NULL}};
    if (match_masked_scores(softmax->inputs[0], inputs, settings))
        nde_replace_node(pass, node, "FusedAttention", inputs, NDE_ATTENTION_INPUTS, settings, N_SETTINGS);
}

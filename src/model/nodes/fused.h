/* The inputs of the nodes that the passes make. Any but the first few may be left out. */
#ifndef NDE_MODEL_NODES_FUSED_H
#define NDE_MODEL_NODES_FUSED_H

#include "model/nodes/layer_inputs.h"

/* FusedConv and Linear: clip(layer(x, weights) + bias + residual, low, high), or with `gates` a hard swish in
 * the place of the clip. Linear's weights are packed. */
enum { NDE_LAYER_WEIGHTS = 1, NDE_LAYER_BIAS, NDE_LAYER_RESIDUAL, NDE_LAYER_INPUTS };

/* FusedAttention:
 *
 *     scores = (q * q_factor) @ (turned_k * k_factor), times or over `factor`
 *     scores = reshape(reshape(scores, masked_shape) + mask, scores_shape)
 *     softmax(scores, axis) @ v, with `clears_nan` after putting 0 for each NaN of the softmax
 */
enum {
    NDE_ATTENTION_Q,
    NDE_ATTENTION_TURNED_K,
    NDE_ATTENTION_V,
    NDE_ATTENTION_MASK,
    NDE_ATTENTION_Q_FACTOR,
    NDE_ATTENTION_K_FACTOR,
    NDE_ATTENTION_FACTOR,
    NDE_ATTENTION_MASKED_SHAPE,
    NDE_ATTENTION_SCORES_SHAPE,
    NDE_ATTENTION_INPUTS
};

nde_array *nde_run_fused_attention(const nde_node_call *call);

#endif

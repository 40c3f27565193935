/* What the passes over quantised models share. */
#ifndef NDE_MODEL_PASSES_QUANTIZATION_H
#define NDE_MODEL_PASSES_QUANTIZATION_H

#include "model/nodes/levels.h"
#include "model/passes/passes.h"

/* NULL for any position that the node does not have. */
static inline nde_tensor *nde_input_tensor(const nde_model_node *node, int32_t position)
{
    return position >= 0 && position < node->n_inputs ? node->inputs[position] : NULL;
}

static inline nde_array *nde_dense_constant(const nde_tensor *tensor)
{
    return tensor && tensor->constant && tensor->constant->storage ? tensor->constant : NULL;
}

/* Computes a DequantizeLinear now, if its inputs are constants. */
void nde_fold_dequantize(nde_pass *pass, nde_model_node *node);

#endif

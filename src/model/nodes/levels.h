/* What the nodes of quantised operators share. Each passes NULL on. */
#ifndef NDE_MODEL_NODES_LEVELS_H
#define NDE_MODEL_NODES_LEVELS_H

#include "model/nodes/operands.h"
#include "ops/quantized/quantized.h"

/* The inputs of our own QuantizedMatMul and QuantizedConv are those of the operators, and then the bias. */
enum { NDE_Q_BIAS = NDE_Q_Y_ZERO + 1, NDE_Q_INPUTS };

/* For a type of quantised product, where each of those is among its inputs, or -1. NULL for any other type. */
const int8_t *nde_product_input_order(const nde_node_type *type);

/* Integer convolutions leave an image with its channels last in memory, and want it so. An element-wise result is
 * row-major, so it keeps that layout by being computed between these two views. */
static inline bool nde_has_channels_last(const nde_array *x)
{
    return x && x->ndim > 2 && x->shape[1] > 1 && x->strides[1] == 1 && !nde_array_is_contiguous(x);
}

static inline nde_array *nde_channels_to_end(nde_scope *s, nde_array *x, bool moves)
{
    return moves ? nde_moveaxis(s, x, NDE_AXES(1), NDE_AXES(-1)) : x;
}

static inline nde_array *nde_channels_from_end(nde_scope *s, nde_array *x, bool moves)
{
    return moves ? nde_moveaxis(s, x, NDE_AXES(-1), NDE_AXES(1)) : x;
}

/* (levels - zero) * scale in float32, for the scale at that input and any zero after it. Each has one element. */
nde_array *nde_dequantize_input(const nde_node_call *call, nde_array *levels, int32_t scale_at);

/* The other way. Without a zero, the levels are of `dtype`. */
nde_array *nde_quantize_output(const nde_node_call *call, nde_array *x, int32_t scale_at, nde_dtype dtype);

#endif

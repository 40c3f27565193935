/* Operators on quantised arrays, for models. A level q stands for (q - zero) * scale. They have no gradients. */
#ifndef NDE_OPS_QUANTIZED_QUANTIZED_H
#define NDE_OPS_QUANTIZED_QUANTIZED_H

#include "backend/primitives/quantized.h"
#include "ops/core/shapes.h"

/* x / scale in their promoted dtype, rounded to even, plus the zero, and saturated to the zero's dtype: an integer of
 * up to 32 bits. NaN gives the lowest level. The scale and the zero broadcast to x. */
nde_array *nde_quantize(nde_scope *s, nde_array *x, nde_array *scale, nde_array *zero);

/* The same, for an x that has been divided by the scale. */
nde_array *nde_round_to_levels(nde_scope *s, nde_array *x, nde_array *zero);

/* The uint8 levels of float32 x, and the scale and zero at which those span x and 0. If x is all zeros the scale is 1,
 * and if it holds a NaN the scale is NaN. */
nde_array *nde_quantize_dynamically(nde_scope *s, nde_array *x, nde_array **scale, nde_array **zero);

/* ---- Products. x and w are int8 or uint8, each with a zero of its own dtype. Scales are float32.
 *
 *     given               the result
 *     the zeros           int32: the sums of (x - x_zero) * (w - w_zero), which are exact until they wrap
 *     and two scales      float32: the sums times x_scale * w_scale
 *     and y's too         y_zero's dtype: the sums times x_scale * w_scale / y_scale, rounded as by nde_quantize
 *
 * An int32 bias is added to the sums, and a float32 one to what they stand for. The bias and w's zero and scale have
 * one element, or one for each column or output channel; the others have one. In a batched matmul, those three may be
 * anything that broadcasts to (batch..., 1, columns). ---- */

typedef struct nde_quantized_operands {
    nde_array *x, *w, *x_zero, *w_zero, *x_scale, *w_scale, *y_scale, *y_zero, *bias;
} nde_quantized_operands;

typedef struct nde_quantized_attributes {
    const int64_t *packed_shape; /* if w is packed, the shape that it had; otherwise empty */
    int32_t n_packed_shape;
    bool relu; /* no level of the result is below y_zero */

    /* Of a convolution, as for nde_conv. */
    const int64_t *stride;
    int32_t n_stride;
    const int64_t *padding;
    int32_t n_padding;
    const int64_t *dilation;
    int32_t n_dilation;
    int64_t groups;

    nde_curve curve; /* after a matmul with a float32 result, on arrays that are not recorded */
} nde_quantized_attributes;

/* Both have two axes or more, or x has one and w two. */
nde_array *nde_quantized_matmul(nde_scope *s, const nde_quantized_operands *operands,
                                const nde_quantized_attributes *attributes);

/* The padding is x's zero. The CPU's kernel wants the channels last in memory, and gives them so. */
nde_array *nde_quantized_conv(nde_scope *s, const nde_quantized_operands *operands,
                              const nde_quantized_attributes *attributes);

/* Packs the right side of a matmul, for 0 groups, or else a convolution's weights. w must be on the CPU and not empty,
 * but the result serves on any device. */
nde_array *nde_pack_quantized(nde_scope *s, nde_array *w, int64_t groups);

/* The weights again, given their shape and dtype. */
nde_array *nde_unpack_levels(nde_scope *s, nde_array *packed, nde_integers shape, int64_t groups, nde_dtype dtype);

static inline bool nde_is_byte(nde_dtype dtype)
{
    return dtype == NDE_INT8 || dtype == NDE_UINT8;
}

#endif

/* Products of 8-bit integers, and the way from floats to those. A level q stands for (q - zero) * scale. */
#ifndef NDE_BACKEND_PRIMITIVES_QUANTIZED_H
#define NDE_BACKEND_PRIMITIVES_QUANTIZED_H

#include "backend/primitives/epilogue.h"
#include "backend/primitives/window.h"

/* A packed matrix of (depth, cols) lies in strips of 16 columns, padded with zeros. A strip is a header, which only the
 * CPU's loops read, and then int8 of (depth / 4, 16, 4) in whole steps of 8 rows. uint8 weights are stored less 128. */
enum { NDE_LEVEL_COLS = 16, NDE_QUAD = 4, NDE_STEP_DEPTH = 8, NDE_STEP_BYTES = NDE_STEP_DEPTH * NDE_LEVEL_COLS };

/* Two int32 for each column, and a byte for each step, in whole cache lines. */
static inline int64_t nde_strip_header_bytes(int64_t depth)
{
    return NDE_STEP_BYTES + nde_round_up(nde_pieces(depth, NDE_STEP_DEPTH), 64);
}

static inline int64_t nde_level_strip_bytes(int64_t depth)
{
    return nde_strip_header_bytes(depth) + nde_pieces(depth, NDE_STEP_DEPTH) * NDE_STEP_BYTES;
}

/* Packs matrices with any strides, on a shape of (matrices, depth, cols). */
extern const nde_primitive nde_pack_levels_primitive;
nde_kernel nde_cpu_pack_levels;

/* The operands of a product, as far as its result needs them. A bias, of int32 or float32, comes after the last. */
enum { NDE_Q_X, NDE_Q_W, NDE_Q_X_ZERO, NDE_Q_W_ZERO, NDE_Q_X_SCALE, NDE_Q_W_SCALE, NDE_Q_Y_SCALE, NDE_Q_Y_ZERO };

typedef struct nde_level_product {
    nde_window window; /* a plain product has a row for each image, of one pixel */
    bool is_depthwise; /* column j takes channel j alone, so the weights are (taps, cols) */
    bool rectifies;
    nde_curve curve; /* of a float32 result */
} nde_level_product;

/* Patches of x times packed weights, on a shape of (groups, result's pixels, cols, x's channels). x has its channels
 * side by side, and strides for a group and a pixel, as the result has. The weights have a stride for a group; their
 * zero, their scale and the bias have that and one of 0 or 1 for a column. ops/quantized/quantized.h has the sums. */
extern const nde_primitive nde_level_product_primitive;
nde_kernel nde_cpu_level_product;

/* Contiguous float32 to 8 bits, on a shape of (count). The operands are x, one scale and one zero. Given x alone, it
 * finds those from x's range, and they are its further results. */
extern const nde_primitive nde_quantize_primitive;
nde_kernel nde_cpu_quantize;

#endif

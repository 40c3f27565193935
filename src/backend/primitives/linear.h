/* Linear layers, and the layout of packed weights. */
#ifndef NDE_BACKEND_PRIMITIVES_LINEAR_H
#define NDE_BACKEND_PRIMITIVES_LINEAR_H

#include "backend/primitives/epilogue.h"

/* Packed weights lie in strips of this many rows, with zeros after the last row. Each strip has its rows side by side:
 *
 *     as they are    (strips, in, 16), in their own dtype
 *     in blocks      (strips, blocks * words, 16) uint32, and bfloat16 scales of (strips, blocks, 16)
 *
 * A word has neighbouring levels of a row, the first in its lowest bits. A weight is (level - 2^(bits - 1)) * scale. */
enum { NDE_STRIP_ROWS = 16, NDE_BLOCK_WEIGHTS = 32 };

typedef struct nde_weight_format {
    bool is_packed;
    int32_t bits;          /* 8 or 4 for blocks, or else 0 */
    nde_epilogue epilogue; /* of a linear layer */
} nde_weight_format;

static inline const nde_weight_format *nde_weight_format_of(const nde_call *call)
{
    return NDE_PARAMETERS(call, nde_weight_format);
}

/* out = x @ w.T + bias, on a shape of (rows, out, in). The operands are x, w, any scales, and the epilogue's. All but
 * the weights are contiguous float32. Unpacked weights are float32 or 16-bit floats, with unit stride along `in`. */
extern const nde_primitive nde_linear_primitive;
nde_kernel nde_cpu_linear;

/* Packs weights of that kind, on a shape of (out, in); only blocks need the unit stride. With blocks, a further result
 * gets the scales. A block's scale is its element of the largest size over -2^(bits - 1), rounded; the negative one if
 * two tie. */
extern const nde_primitive nde_pack_primitive;
nde_kernel nde_cpu_pack;

#endif

/* The micro-kernel in this instruction set's shape, for each dtype. */
#include "base/integers.h"
#include "cpu/gemm/tiny_products.h"
#include "cpu/gemm/weighted_rows.h"

#define TILE_VECTOR_BYTES NDE_VECTOR_BYTES

/* NEON has 32 registers. With SSE2, a multiply and an add that are apart need one more of its 16. */
#ifdef __aarch64__
#define TILE_VECTORS 4
#else
#define TILE_VECTORS 2
#endif
#define TILE_ROWS (NDE_IS_FALLBACK ? 4 : 6)

#define TILE_NAME block_float32
#define TILE_TYPE float
#define TILE_ADD_PRODUCT(sum, a, b) NDE_ADD_PRODUCT("ps", sum, a, b)
#define TILE_CLIP clip_f32
#include "cpu/gemm/tile.h"

#define TILE_NAME block_float64
#define TILE_TYPE double
#define TILE_ADD_PRODUCT(sum, a, b) NDE_ADD_PRODUCT("pd", sum, a, b)
#include "cpu/gemm/tile.h"

#undef TILE_ROWS
#define TILE_ROWS 4

#define TILE_NAME block_32
#define TILE_TYPE uint32_t
#define TILE_ADD_PRODUCT(sum, a, b) ((sum) += (a) * (b))
#include "cpu/gemm/tile.h"

#define TILE_NAME block_64
#define TILE_TYPE uint64_t
#define TILE_ADD_PRODUCT(sum, a, b) ((sum) += (a) * (b))
#include "cpu/gemm/tile.h"

static void pack_rows(char *packed, const char *from, int64_t row_bytes, int64_t depth, int64_t strips)
{
    enum { LEAST_ROWS_AHEAD = 4, LINES_AHEAD = 32 };
    const int64_t ahead = nde_larger(LEAST_ROWS_AHEAD, LINES_AHEAD / strips) * row_bytes;
    for (int64_t p = 0; p < depth; p++, from += row_bytes) {
        nde_fetch(from, ahead + strips * NDE_STRIP_BYTES - 1);
        for (int64_t strip = 0; strip < strips; strip++) {
            nde_fetch(from, ahead + strip * NDE_STRIP_BYTES);
            for (int64_t i = 0; i < NDE_STRIP_BYTES / 4; i += LANES_f32)
                store_f32((float *)(packed + (strip * depth + p) * NDE_STRIP_BYTES) + i,
                          load_f32((const float *)(from + strip * NDE_STRIP_BYTES) + i));
        }
    }
}

const nde_product_loops NDE_FOR_THIS_ISA(nde_product_loops) = {
    .of = {[NDE_INT32] = block_32,
           [NDE_UINT32] = block_32,
           [NDE_INT64] = block_64,
           [NDE_UINT64] = block_64,
           [NDE_FLOAT32] = block_float32,
           [NDE_FLOAT64] = block_float64},
    .pack_rows = pack_rows,
    .tiny = {tiny_f32, tiny_f64},
    .weighted_rows = {weighted_rows_f32, weighted_rows_f64},
};

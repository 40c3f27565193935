/* The micro-kernel in the shape for AVX-512: six rows of four vectors. The build gives this file its own flags. */
#include "cpu/gemm/loops.h"

#ifdef __x86_64__
#include <immintrin.h>

#define TILE_VECTOR_BYTES 64
#define TILE_VECTORS 4
#define TILE_ROWS 6

#define TILE_NAME wide_float32
#define TILE_TYPE float
#define TILE_CLIP(x, low, high) _mm512_min_ps(high, _mm512_max_ps(low, x))
#define TILE_ADD_PRODUCT(sum, a, b) ((sum) += (a) * (b))
#include "cpu/gemm/tile.h"

#define TILE_NAME wide_float64
#define TILE_TYPE double
#define TILE_ADD_PRODUCT(sum, a, b) ((sum) += (a) * (b))
#include "cpu/gemm/tile.h"

const nde_block_loop nde_wide_blocks[NDE_N_DTYPES] = {[NDE_FLOAT32] = wide_float32, [NDE_FLOAT64] = wide_float64};
#else
const nde_block_loop nde_wide_blocks[NDE_N_DTYPES] = {0};
#endif

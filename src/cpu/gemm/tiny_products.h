/* Batches of float matrices whose rows fit one vector, for which any set-up would outweigh the arithmetic. */
#ifndef NDE_CPU_GEMM_TINY_PRODUCTS_H
#define NDE_CPU_GEMM_TINY_PRODUCTS_H

#include "cpu/gemm/loops.h"
#include "cpu/simd/vectors.h"

#include <string.h>

#ifdef __AVX2__
/* The results are packed, so each row is stored as a whole vector, and the next overwrites the excess. */
#define TINY_PRODUCTS(compute, T, suffix)                                                                              \
    NDE_INLINE void tiny_batch_##compute(T *c, nde_panel a, nde_panel b, const nde_tiny_batch *batch, int64_t k)       \
    {                                                                                                                  \
        const int64_t m = batch->m, n = batch->n, a_step = batch->a_step, b_step = batch->b_step;                      \
        const __m256i inside = _mm256_cmpgt_epi32(_mm256_set1_epi32((int)(n * (int64_t)sizeof(T) / 4)),                \
                                                  _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));                          \
        const T *const end = c + batch->count * m * n;                                                                 \
        for (int64_t i = 0; c < end; i++) {                                                                            \
            const T *left = (const T *)a.data + i * a_step, *right = (const T *)b.data + i * b_step;                   \
            vector_##compute lines[NDE_DEEPEST_TINY];                                                                  \
            _Pragma("GCC unroll 4") for (int64_t p = 0; p < k; p++) lines[p] =                                         \
                _mm256_maskload_##suffix(right + p * b.row_stride, inside);                                            \
            for (int64_t row = 0; row < m; row++, c += n) {                                                            \
                vector_##compute sum = {0};                                                                            \
                _Pragma("GCC unroll 4") for (int64_t p = 0; p < k; p++) sum = multiply_add_##compute(                  \
                    spread_##compute(left[row * a.row_stride + p * a.col_stride]), lines[p], sum);                     \
                if (end - c >= LANES_##compute)                                                                        \
                    store_##compute(c, sum);                                                                           \
                else                                                                                                   \
                    _mm256_maskstore_##suffix(c, inside, sum);                                                         \
            }                                                                                                          \
        }                                                                                                              \
    }                                                                                                                  \
    static void tiny_##compute(void *c, const nde_panel *a, const nde_panel *b, const nde_tiny_batch *batch)           \
    {                                                                                                                  \
        if (batch->k == 3)                                                                                             \
            tiny_batch_##compute(c, *a, *b, batch, 3);                                                                 \
        else if (batch->k == 4)                                                                                        \
            tiny_batch_##compute(c, *a, *b, batch, 4);                                                                 \
        else                                                                                                           \
            tiny_batch_##compute(c, *a, *b, batch, batch->k);                                                          \
    }

TINY_PRODUCTS(f32, float, ps)
TINY_PRODUCTS(f64, double, pd)
#else
#define tiny_f32 NULL
#define tiny_f64 NULL
#endif

#endif

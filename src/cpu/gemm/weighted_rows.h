/* A vector times a matrix whose rows are contiguous. Each element is used once, so nothing is packed: a few rows at a
 * time are read where they lie, and added to the result. */
#ifndef NDE_CPU_GEMM_WEIGHTED_ROWS_H
#define NDE_CPU_GEMM_WEIGHTED_ROWS_H

#include "cpu/gemm/loops.h"
#include "cpu/simd/vectors.h"

#include <string.h>

enum { WEIGHTED_ROWS = 8 };

#define WEIGHTED_ROWS_LOOP(compute, T)                                                                                 \
    NDE_INLINE void add_rows_##compute(T *restrict out, const T *x, int64_t step, const T *rows, int64_t stride,       \
                                       int64_t n, int count)                                                           \
    {                                                                                                                  \
        vector_##compute weights[WEIGHTED_ROWS];                                                                       \
        _Pragma("GCC unroll 8") for (int j = 0; j < count; j++) weights[j] = spread_##compute(x[j * step]);            \
        int64_t i = 0;                                                                                                 \
        NDE_ROLLED for (; i + LANES_##compute <= n; i += LANES_##compute)                                              \
        {                                                                                                              \
            vector_##compute sum = weights[0] * load_##compute(rows + i);                                              \
            _Pragma("GCC unroll 8") for (int j = 1; j < count; j++) sum =                                              \
                multiply_add_##compute(weights[j], load_##compute(rows + j * stride + i), sum);                        \
            store_##compute(out + i, load_##compute(out + i) + sum);                                                   \
        }                                                                                                              \
        NDE_ROLLED for (; i < n; i++)                                                                                  \
        {                                                                                                              \
            T sum = weights[0][0] * rows[i];                                                                           \
            _Pragma("GCC unroll 8") for (int j = 1; j < count; j++) sum += weights[j][0] * rows[j * stride + i];       \
            out[i] += sum;                                                                                             \
            NDE_STAY_SCALAR();                                                                                         \
        }                                                                                                              \
    }                                                                                                                  \
    static void weighted_rows_##compute(void *out, const nde_panel *vector, const nde_panel *matrix, int64_t n,        \
                                        int64_t k)                                                                     \
    {                                                                                                                  \
        const T *x = (const T *)vector->data, *rows = (const T *)matrix->data;                                         \
        const int64_t step = vector->col_stride, stride = matrix->row_stride;                                          \
        memset(out, 0, (size_t)n * sizeof(T));                                                                         \
        int64_t p = 0;                                                                                                 \
        for (; p + WEIGHTED_ROWS <= k; p += WEIGHTED_ROWS)                                                             \
            add_rows_##compute(out, x + p * step, step, rows + p * stride, stride, n, WEIGHTED_ROWS);                  \
        NDE_ROLLED for (; p < k; p++) add_rows_##compute(out, x + p * step, step, rows + p * stride, stride, n, 1);    \
    }

WEIGHTED_ROWS_LOOP(f32, float)
WEIGHTED_ROWS_LOOP(f64, double)

#endif

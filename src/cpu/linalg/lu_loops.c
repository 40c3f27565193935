#include "cpu/linalg/lu_loops.h"

#include "cpu/simd/vectors.h"

#include <math.h>

#define LU_LOOPS(compute, T, absolute)                                                                                 \
    NDE_INLINE void add_multiple_##compute(T *to, T factor, const T *from, int64_t count)                              \
    {                                                                                                                  \
        int64_t i = 0;                                                                                                 \
        for (; i + LANES_##compute <= count; i += LANES_##compute)                                                     \
            store_##compute(to + i, load_##compute(to + i) + factor * load_##compute(from + i));                       \
        for (; i < count; i++) {                                                                                       \
            to[i] += factor * from[i];                                                                                 \
            NDE_STAY_SCALAR();                                                                                         \
        }                                                                                                              \
    }                                                                                                                  \
    static int64_t find_pivot_##compute(const void *column, int64_t stride, int64_t rows)                              \
    {                                                                                                                  \
        int64_t best = 0;                                                                                              \
        T largest = 0;                                                                                                 \
        for (int64_t i = 0; i < rows; i++) {                                                                           \
            const T size = absolute(((const T *)column)[i * stride]);                                                  \
            best = size > largest ? i : best;                                                                          \
            largest = size > largest ? size : largest;                                                                 \
        }                                                                                                              \
        return best;                                                                                                   \
    }                                                                                                                  \
    static int64_t eliminate_##compute(void *pivot, int64_t stride, int64_t rows, int64_t cols)                        \
    {                                                                                                                  \
        T *top = pivot, divisor = -*top, largest = 0;                                                                  \
        int64_t best = 0;                                                                                              \
        for (int64_t i = 1; i < rows; i++) {                                                                           \
            T *row = top + i * stride;                                                                                 \
            const T factor = divisor == 0 ? 0 : *row / divisor;                                                        \
            const T size = cols > 1 ? absolute(row[1] + factor * top[1]) : 0;                                          \
            *row = factor;                                                                                             \
            add_multiple_##compute(row + 1, factor, top + 1, cols - 1);                                                \
            best = size > largest ? i - 1 : best;                                                                      \
            largest = size > largest ? size : largest;                                                                 \
        }                                                                                                              \
        return best;                                                                                                   \
    }                                                                                                                  \
    static void forward_##compute(const void *lower, void *x, int64_t stride, int64_t rows, int64_t cols)              \
    {                                                                                                                  \
        for (int64_t p = 0; p < rows; p++)                                                                             \
            for (int64_t i = p + 1; i < rows; i++)                                                                     \
                add_multiple_##compute((T *)x + i * stride, ((const T *)lower)[i * stride + p], (T *)x + p * stride,   \
                                       cols);                                                                          \
    }                                                                                                                  \
    static void backward_##compute(const void *upper, void *x, int64_t stride, int64_t rows, int64_t cols)             \
    {                                                                                                                  \
        for (int64_t p = rows - 1; p >= 0; p--) {                                                                      \
            T *row = (T *)x + p * stride;                                                                              \
            const T divisor = -((const T *)upper)[p * stride + p];                                                     \
            for (int64_t j = 0; j < cols; j++)                                                                         \
                row[j] /= divisor;                                                                                     \
            for (int64_t i = 0; i < p; i++)                                                                            \
                add_multiple_##compute((T *)x + i * stride, ((const T *)upper)[i * stride + p], row, cols);            \
        }                                                                                                              \
    }                                                                                                                  \
    static void swap_##compute(void *restrict a, void *restrict b, int64_t count)                                      \
    {                                                                                                                  \
        for (int64_t i = 0; i < count; i++) {                                                                          \
            const T held = ((T *)a)[i];                                                                                \
            ((T *)a)[i] = ((T *)b)[i];                                                                                 \
            ((T *)b)[i] = held;                                                                                        \
        }                                                                                                              \
    }                                                                                                                  \
    static void negate_##compute(void *restrict to, const void *restrict from, int64_t count)                          \
    {                                                                                                                  \
        for (int64_t i = 0; i < count; i++)                                                                            \
            ((T *)to)[i] = 0 - ((const T *)from)[i];                                                                   \
    }

LU_LOOPS(f32, float, fabsf)
LU_LOOPS(f64, double, fabs)

const nde_lu_loops NDE_FOR_THIS_ISA(nde_lu_loops) = {
    {{find_pivot_f32, eliminate_f32, forward_f32, backward_f32, swap_f32, negate_f32},
     {find_pivot_f64, eliminate_f64, forward_f64, backward_f64, swap_f64, negate_f64}}};

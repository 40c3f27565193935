/* float32 functions on a group of AVX2 vectors. Each is a long chain of operations, of which the processor sees too
 * few at a time to overlap one vector's with the next's. So every operation is written out for the whole group. */
#ifndef NDE_CPU_MAP_GROUPED_MATH_H
#define NDE_CPU_MAP_GROUPED_MATH_H

#include "cpu/simd/exponential.h"

#ifdef __AVX2__
enum { GROUP = TAME_GROUP / LANES_f32 };

typedef uint32_t vector_u32 __attribute__((vector_size(NDE_VECTOR_BYTES)));

/* For each of the n vectors. The empty statement keeps the compiler from sorting them into chains again. */
#define ABREAST(to, value)                                                                                             \
    _Pragma("GCC unroll 4") for (int v = 0; v < n; v++)                                                                \
    {                                                                                                                  \
        (to)[v] = (value);                                                                                             \
        __asm__ volatile("" : "+x"((to)[v]));                                                                          \
    }
#define STORE_EACH(value) _Pragma("GCC unroll 4") for (int v = 0; v < n; v++) store_f32(out + v * LANES_f32, value)
#define LOADED(x) load_f32((x) + v * LANES_f32)

/* r + r^2 p(r), where the highest power of p comes first. It replaces r. */
NDE_INLINE void add_square_times(vector_f32 *r, const float *p, int count, int n)
{
    vector_f32 sum[GROUP];
    ABREAST(sum, multiply_add_f32(spread_f32(p[0]), r[v], spread_f32(p[1])))
#pragma GCC unroll 8
    for (int i = 2; i < count; i++)
        ABREAST(sum, multiply_add_f32(sum[v], r[v], spread_f32(p[i])))
    ABREAST(r, multiply_add_f32(sum[v], r[v] * r[v], r[v]))
}

/* As split_exponential, in place. `exponents` gets n, where a float keeps its own. */
NDE_INLINE void split_exponentials(vector_f32 *x, vector_u32 *exponents, int n)
{
    const float fit[] = {NDE_EXP_FIT};
    vector_f32 whole[GROUP];
    ABREAST(whole, multiply_add_f32(x[v], spread_f32(NDE_LOG2_E), spread_f32(NDE_ROUNDER)))
    ABREAST(exponents, (vector_u32)whole[v] << 23)
    ABREAST(whole, whole[v] - NDE_ROUNDER)
    ABREAST(x, multiply_add_f32(whole[v], spread_f32(-NDE_LN2_HIGH), x[v]))
    ABREAST(x, multiply_add_f32(whole[v], spread_f32(-NDE_LN2_LOW), x[v]))
    add_square_times(x, fit, 5, n);
}

NDE_INLINE void tame_exponentials(vector_f32 *x, int n)
{
    vector_u32 exponents[GROUP];
    split_exponentials(x, exponents, n);
    ABREAST(x, (vector_f32)((vector_u32)(1 + x[v]) + exponents[v]))
}

/* These three give the bits of exp_of, sigmoid_of and tanh_of; the first two only where are_tame. */

NDE_INLINE void exp_group(float *out, const float *x, int n)
{
    vector_f32 y[GROUP];
    ABREAST(y, LOADED(x))
    tame_exponentials(y, n);
    STORE_EACH(y[v]);
}

/* For -0, the choice is between 1 and 1. */
NDE_INLINE void sigmoid_group(float *out, const float *x, int n)
{
    vector_f32 small[GROUP];
    ABREAST(small, _mm256_or_ps(LOADED(x), spread_f32(-0.0F)))
    tame_exponentials(small, n);
    STORE_EACH(_mm256_blendv_ps(spread_f32(1), small[v], LOADED(x)) / (1 + small[v]));
}

NDE_INLINE void tanh_group(float *out, const float *x, int n)
{
    const vector_f32 sign = spread_f32(-0.0F);
    vector_f32 y[GROUP];
    vector_u32 scales[GROUP];
    ABREAST(y, _mm256_min_ps(spread_f32(10), _mm256_andnot_ps(sign, LOADED(x))))
    ABREAST(y, y[v] + y[v])
    split_exponentials(y, scales, n);
    ABREAST(scales, scales[v] + (vector_u32)spread_f32(1))
    ABREAST(y, multiply_add_f32((vector_f32)scales[v], y[v], (vector_f32)scales[v] - 1))
    STORE_EACH(_mm256_or_ps(_mm256_andnot_ps(sign, y[v] / (y[v] + 2)), _mm256_and_ps(sign, LOADED(x))));
}

/* All ones where x is not a positive normal number. */
NDE_INLINE vector_f32 is_irregular(vector_f32 x)
{
    return (vector_f32)_mm256_cmpgt_epi32(_mm256_set1_epi32(2 << 23), (__m256i)((vector_u32)x + (1 << 23)));
}

/* For positive normal numbers, within 1.2 ULP. x is 2^k (1 + r), with 1 + r between the roots of 1/2 and of 2. */
NDE_INLINE void log_group(float *out, const float *x, int n)
{
    /* A fit of (log(1 + r) - r) / r^2, weighted for the least relative error of the logarithm. */
    const float fit[] = {0x1.65c396p-4F, -0x1.2503cep-3F, 0x1.318576p-3F, -0x1.535d5p-3F,
                         0x1.98d2bcp-3F, -0x1.00049ap-2F, 0x1.5556f4p-2F, -0x1.fffffap-2F};
    vector_u32 k[GROUP];
    vector_f32 r[GROUP];
    ABREAST(k, ((vector_u32)LOADED(x) - (vector_u32)spread_f32(0x1.6a09e6p-1F)) & 0xff800000U)
    ABREAST(r, (vector_f32)((vector_u32)LOADED(x) - k[v]) - 1)
    add_square_times(r, fit, 8, n);
    STORE_EACH(multiply_add_f32(_mm256_cvtepi32_ps((__m256i)k[v]), spread_f32(0x1.62e43p-24F), r[v]));
}

/* The bits of nde_box_muller_f32. */
NDE_INLINE void box_muller_group(float *out, const float *u, const float *t, int n)
{
    enum { TERMS = 6 };
    vector_u32 halvings[GROUP];
    vector_f32 x[GROUP], square[GROUP], sum[GROUP], radius[GROUP];
    ABREAST(halvings, ((vector_u32)spread_f32((float)1.4142135623730951) - (vector_u32)LOADED(u)) >> 23)
    ABREAST(x, (vector_f32)((vector_u32)LOADED(u) + (halvings[v] << 23)))
    ABREAST(x, (1 - x[v]) / (1 + x[v]))
    ABREAST(square, x[v] * x[v])
    ABREAST(sum, spread_f32(4.0F / (2 * TERMS - 1)))
#pragma GCC unroll 8
    for (int k = TERMS - 1; k > 0; k--)
        ABREAST(sum, sum[v] * square[v] + 4.0F / (float)(2 * k - 1))
    ABREAST(radius,
            _mm256_sqrt_ps(_mm256_cvtepi32_ps((__m256i)halvings[v]) * (float)1.3862943611198906 + x[v] * sum[v]))
    ABREAST(x, LOADED(t) * (float)3.141592653589793)
    ABREAST(square, x[v] * x[v])
    ABREAST(sum, 1 - square[v] * (1.0F / (2 * TERMS * (2 * TERMS + 1))))
#pragma GCC unroll 8
    for (int k = TERMS - 1; k > 0; k--)
        ABREAST(sum, 1 - sum[v] * square[v] * (1.0F / (float)(2 * k * (2 * k + 1))))
    STORE_EACH(radius[v] * (sum[v] * x[v]));
}
#endif

#endif

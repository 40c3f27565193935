/* exp and tanh of float32, written so that the compiler vectorises them.
 *
 * libmvec's exp leaves its vector path for any result near underflow or overflow, which costs nine times as
 * much, and a softmax is full of those. These are within 1.1 and 2.6 ULP. */
#ifndef NDE_CPU_SIMD_EXPONENTIAL_H
#define NDE_CPU_SIMD_EXPONENTIAL_H

#include "backend/exponential.h"
#include "cpu/simd/vectors.h"

/* Writes x as n ln 2 + r, and returns e^r - 1. */
NDE_INLINE float split_exponential(float x, int32_t *n)
{
    float shifted = nde_multiply_add(x, NDE_LOG2_E, NDE_ROUNDER), whole = shifted - NDE_ROUNDER;
    *n = nde_rounded_integer(shifted);
    return nde_exp_less_one(nde_multiply_add(whole, -NDE_LN2_LOW, nde_multiply_add(whole, -NDE_LN2_HIGH, x)));
}

/* The limit gives 0 or infinity, and lets NaN through. Scaling in two halves reaches the subnormals. */
NDE_INLINE float exp_of(float x)
{
    int32_t n;
    x = fabsf(x) > 105 ? copysignf(105, x) : x;
    float mantissa = 1 + split_exponential(x, &n);
    return mantissa * nde_power_of_two(n >> 1) * nde_power_of_two(n - (n >> 1));
}

/* For a softmax: e^x times RAISED_BY, for x of at most 0. The factor keeps every result that matters normal,
 * and the least is 0 once it is divided out. */
#define RAISED_BY_f32 0x1p64
#define RAISED_BY_f64 0x1p128

/* Just above that least result, which stands for 0. */
#define RAISED_NOTHING_f32 0x1p-94F
#define RAISED_NOTHING_f64 0x1p-968

NDE_INLINE float raised_exp_f32(float x)
{
    int32_t n;
    float rest = split_exponential(x < -110 ? -110 : x, &n), scale = nde_power_of_two(n + 64);
    return nde_multiply_add(rest, scale, scale);
}

NDE_INLINE double multiply_add_wide(double a, double b, double c)
{
#ifdef __FMA__
    return __builtin_fma(a, b, c);
#else
    return a * b + c;
#endif
}

NDE_INLINE double raised_exp_f64(double x)
{
    const double rounder = 0x1.8p52, log2_e = 0x1.71547652b82fep0, ln2_high = 0x1.62e42feep-1,
                 ln2_low = 0x1.a39ef35793c76p-33;
    const double factorials[] = {479001600, 39916800, 3628800, 362880, 40320, 5040, 720, 120, 24, 6, 2, 1, 1};
    x = x < -760 ? -760 : x;
    double shifted = multiply_add_wide(x, log2_e, rounder), whole = shifted - rounder, series = 1 / 6227020800.0;
    double r = multiply_add_wide(whole, -ln2_low, multiply_add_wide(whole, -ln2_high, x));
#pragma GCC unroll 13
    for (int i = 0; i < 13; i++)
        series = multiply_add_wide(series, r, 1 / factorials[i]);
    return series * nde_f64_of_bits((nde_bits_of_f64(shifted) + 1023 + 128) << 52);
}

NDE_INLINE float sigmoid_of(float x)
{
    float small = exp_of(-fabsf(x));
    return (x < 0 ? small : 1) / (1 + small);
}

#ifdef __AVX2__
enum { TAME_GROUP = 4 * LANES_f32 };

/* Whether all of a group are numbers whose exponential, and its reciprocal, are normal. */
NDE_INLINE bool are_tame(const float *x)
{
    __m256i largest = {0};
#pragma GCC unroll 4
    for (int i = 0; i < TAME_GROUP; i += LANES_f32)
        largest = _mm256_max_epi32(largest, (__m256i)load_f32(x + i) & _mm256_set1_epi32(INT32_MAX));
    return !_mm256_movemask_epi8(_mm256_cmpgt_epi32(largest, (__m256i)spread_f32(86)));
}

NDE_INLINE vector_f32 tame_exp(vector_f32 x)
{
    const vector_f32 shifted = multiply_add_f32(x, spread_f32(NDE_LOG2_E), spread_f32(NDE_ROUNDER)),
                     whole = shifted - NDE_ROUNDER;
    const vector_f32 r =
        multiply_add_f32(whole, spread_f32(-NDE_LN2_LOW), multiply_add_f32(whole, spread_f32(-NDE_LN2_HIGH), x));
    const float exp_fit[] = {NDE_EXP_FIT};
    vector_f32 fit = spread_f32(exp_fit[0]);
#pragma GCC unroll 4
    for (int i = 1; i < 5; i++)
        fit = multiply_add_f32(fit, r, spread_f32(exp_fit[i]));
    const vector_f32 mantissa = 1 + multiply_add_f32(fit, r * r, r);
    return (vector_f32)_mm256_add_epi32((__m256i)mantissa, _mm256_slli_epi32((__m256i)shifted, 23));
}
#endif

/* From e^2x - 1, which does not cancel near 0. Past 10 the result rounds to 1. */
NDE_INLINE float tanh_of(float x)
{
    int32_t n;
    float size = fabsf(x) > 10 ? 10 : fabsf(x);
    float rest = split_exponential(size + size, &n), scale = nde_power_of_two(n);
    float grown = nde_multiply_add(scale, rest, scale - 1);
    return copysignf(grown / (grown + 2), x);
}

#endif

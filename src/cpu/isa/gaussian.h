/* erf and gelu of float32, written so that the compiler vectorises them. */
#ifndef NDE_CPU_ISA_GAUSSIAN_H
#define NDE_CPU_ISA_GAUSSIAN_H

#include "cpu/isa/exponential.h"

/* The highest power comes first. */
NDE_INLINE float polynomial(float x, const float *coefficients, int count)
{
    float sum = coefficients[0];
#pragma GCC unroll 16
    for (int i = 1; i < count; i++)
        sum = multiply_add(sum, x, coefficients[i]);
    return sum;
}

/* |x|, or the limit if that is less or x is NaN. On the bits, it is one instruction and not a choice. */
NDE_INLINE float size_up_to(float x, float limit)
{
    int32_t size = (int32_t)(nde_bits_of_f32(x) & INT32_MAX), most = (int32_t)nde_bits_of_f32(limit);
    return nde_f32_of_bits((uint32_t)(size < most ? size : most));
}

/* 1 - e^(t p(t) - t), where p is a minimax fit of 1 + log(erfc(t)) / t. Past 4 the result rounds to 1. */
NDE_INLINE float erf_of(float x)
{
    const float fit[] = {-0x1.241926p-15F, 0x1.6834eep-12F, -0x1.307898p-10F, -0x1.443ba4p-12F,
                         0x1.3d8552p-6F,   -0x1.a53046p-4F, -0x1.45f26cp-1F,  -0x1.06eba8p-3F};
    int32_t n;
    float t = size_up_to(x, 4);
    float rest = split_exponential(multiply_add(polynomial(t, fit, 8), t, -t), &n), scale = power_of_two(n);
    float result = copysignf(multiply_add(scale, rest, scale - 1), x);
    return x != x ? x : result;
}

#ifdef __FMA__
/* max(x, 0) less the tail t Phi(-t) of t = |x|. That is e^(-t^2 / 2) (q + q^2 p(q)), for q = t / (t + 2) and a fit p.
 * The square is rounded only after the whole multiples of ln 2 are taken off, which needs the fused operation. */
NDE_INLINE float gelu_of(float x)
{
    const float fit[] = {-0x1.338910p-4F, 0x1.9166fep-2F, -0x1.786deap-1F, 0x1.4dd94cp-1F,  -0x1.8c413ap-2F,
                         0x1.61244ep-3F,  0x1.43b9c4p-4F, 0x1.69494ap-4F,  -0x1.88a70cp-3F, -0x1.310828p-1F};
    const float t = size_up_to(x, 15), half = -0.5F * t, q = t / (t + 2);
    const float shifted = multiply_add(half * t, LOG2_E, ROUNDER), whole = shifted - ROUNDER;
    const float rest = exp_less_one(multiply_add(whole, -LN2_LOW, multiply_add(half, t, whole * -LN2_HIGH)));
    const float factor = multiply_add(q * polynomial(q, fit, 10), q, q);
    const float raised = multiply_add(factor, rest, factor) * power_of_two(rounded_integer(shifted) + 64);
    /* On the bits, because clang 14 turns x < 0 ? -0.0F : x into a maximum that gives -0 for 0. */
    return multiply_add(raised, -0x1p-64F, nde_f32_of_bits(nde_bits_of_f32(x) & ~(x < 0 ? (uint32_t)INT32_MAX : 0)));
}
#endif

#endif

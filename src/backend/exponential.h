/* The parts of our own float32 exponential, as C11 and NVRTC source. */
#ifndef NDE_BACKEND_EXPONENTIAL_H
#define NDE_BACKEND_EXPONENTIAL_H

#include "backend/portable.h"

#ifdef __CUDACC_RTC__
#define NDE_HAS_FMA 1
#define NDE_UNROLLED _Pragma("unroll")
#else
#ifdef __FMA__
#define NDE_HAS_FMA 1
#endif
#define NDE_UNROLLED _Pragma("GCC unroll 32")
#endif

NDE_KERNEL_FN float nde_multiply_add(float a, float b, float c)
{
#ifdef NDE_HAS_FMA
    return fmaf(a, b, c);
#else
    return a * b + c;
#endif
}

/* The highest power comes first. */
NDE_KERNEL_FN float nde_polynomial(float x, const float *coefficients, int count)
{
    float sum = coefficients[0];
    NDE_UNROLLED
    for (int i = 1; i < count; i++)
        sum = nde_multiply_add(sum, x, coefficients[i]);
    return sum;
}

/* Adding NDE_ROUNDER leaves an integer in the low bits. The high part of ln 2 is short, so its multiples are exact. */
#define NDE_ROUNDER 0x1.8p23F
#define NDE_LOG2_E 0x1.715476p0F
#define NDE_LN2_HIGH 0x1.62e4p-1F
#define NDE_LN2_LOW 0x1.7f7d1cp-20F

/* For r of at most half of ln 2, a least-squares fit of (e^r - 1 - r) / r^2 at Chebyshev points. */
#define NDE_EXP_FIT 0x1.6d5f16p-10F, 0x1.121ca4p-7F, 0x1.5554c8p-5F, 0x1.5554c2p-3F, 0x1.p-1F

NDE_KERNEL_FN int32_t nde_rounded_integer(float shifted)
{
    return (int32_t)(nde_bits_of_f32(shifted) - nde_bits_of_f32(NDE_ROUNDER));
}

NDE_KERNEL_FN float nde_exp_less_one(float r)
{
    const float fit[] = {NDE_EXP_FIT};
    return nde_multiply_add(nde_polynomial(r, fit, 5), r * r, r);
}

NDE_KERNEL_FN float nde_power_of_two(int32_t n)
{
    return nde_f32_of_bits(((uint32_t)n + 127) << 23);
}

/* |x|, or the limit if that is less or x is NaN. On the bits, it is one instruction and not a choice. */
NDE_KERNEL_FN float nde_size_up_to(float x, float limit)
{
    int32_t size = (int32_t)(nde_bits_of_f32(x) & 0x7fffffffU), most = (int32_t)nde_bits_of_f32(limit);
    return nde_f32_of_bits((uint32_t)(size < most ? size : most));
}

#endif

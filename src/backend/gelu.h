/* GELU, as C11 and NVRTC source: max(x, 0) less the tail t Phi(-t) of t = |x|. */
#ifndef NDE_BACKEND_GELU_H
#define NDE_BACKEND_GELU_H

#include "backend/exponential.h"

/* The tail is e^(-t^2 / 2) t / (t + 1) times a Chebyshev fit, which is nearly flat and so magnifies no rounding.
 * CUDA's erfc alone may be 5 ULP off. What the square and the ratio lose to rounding is added back. */
NDE_KERNEL_FN double nde_gelu_f64(double x)
{
    const double fit[] = {-0x1.b8fb1261c21e8p-31, -0x1.b14514241344cp-30, 0x1.aebe35b78fb74p-28,  0x1.31255cdd06919p-26,
                          -0x1.56036bcfccdc0p-26, -0x1.dd6dbf3d7cec6p-24, 0x1.87a8e823403e1p-30,  0x1.286abb182f7f7p-21,
                          0x1.b25db929cb978p-22,  -0x1.5eb4bbc94b62cp-19, -0x1.ccaa7fe696948p-19, 0x1.c93e10eda1e4ap-17,
                          0x1.64844fea4ed90p-16,  -0x1.707ba43fbd1adp-14, -0x1.8c11b7270b0c0p-14, 0x1.6c5382b90340ap-11,
                          -0x1.2b7f5dd12d8bap-12, -0x1.47d5fc736f73bp-8,  0x1.25dd7205f363dp-6,   -0x1.07c3c2582d6efp-5,
                          0x1.d4969f10e06bfp-6,   0x1.cabd72a60fa9cp-7,   -0x1.8c18f2086e34ep-4};
    const double constant = 0x1.e361ea6fba141p-2, t = fabs(x);
    if (!(t < 40))
        return x < 0 ? -0.0 : x;
    const double u = (t - 4) / (t + 4), next = t + 1, ratio = t / next, half = -0.5 * t, exponent = half * t;
    const double ratio_lost = (fma(-ratio, next, t) - ratio * (t - (next - 1))) * (1 - ratio);
    const double lost = ratio * fma(half, t, -exponent) + ratio_lost;
    double rest = 0;
    NDE_UNROLLED
    for (int i = 0; i < 23; i++)
        rest = (rest + fit[i]) * u;
    const double tail = exp(exponent) * fma(ratio, constant, ratio * rest + (constant + rest) * lost);
    return (x < 0 ? -0.0 : x) - tail;
}

#ifdef NDE_HAS_FMA
/* The tail is e^(-t^2 / 2) (q + q^2 p(q)), for q = t / (t + 2) and a fit p.
 * The square is rounded only after the whole multiples of ln 2 are taken off, which needs the fused operation. */
NDE_KERNEL_FN float nde_gelu_f32(float x)
{
    const float fit[] = {-0x1.338910p-4F, 0x1.9166fep-2F, -0x1.786deap-1F, 0x1.4dd94cp-1F,  -0x1.8c413ap-2F,
                         0x1.61244ep-3F,  0x1.43b9c4p-4F, 0x1.69494ap-4F,  -0x1.88a70cp-3F, -0x1.310828p-1F};
    const float t = nde_size_up_to(x, 15), half = -0.5F * t, q = t / (t + 2);
    const float shifted = nde_multiply_add(half * t, NDE_LOG2_E, NDE_ROUNDER), whole = shifted - NDE_ROUNDER;
    const float rest =
        nde_exp_less_one(nde_multiply_add(whole, -NDE_LN2_LOW, nde_multiply_add(half, t, whole * -NDE_LN2_HIGH)));
    const float factor = nde_multiply_add(q * nde_polynomial(q, fit, 10), q, q);
    const float raised = nde_multiply_add(factor, rest, factor) * nde_power_of_two(nde_rounded_integer(shifted) + 64);
    /* On the bits, because clang 14 turns x < 0 ? -0.0F : x into a maximum that gives -0 for 0. */
    return nde_multiply_add(raised, -0x1p-64F, nde_f32_of_bits(nde_bits_of_f32(x) & ~(x < 0 ? 0x7fffffffU : 0)));
}
#else
NDE_KERNEL_FN float nde_gelu_f32(float x)
{
    return x < -40 ? -0.0F : (float)(0.5 * x * erfc(x * -0x1.6a09e667f3bcdp-1));
}
#endif

#endif

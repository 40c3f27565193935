/* erf of float32, written so that the compiler vectorises it. */
#ifndef NDE_CPU_MAP_ERF_H
#define NDE_CPU_MAP_ERF_H

#include "cpu/simd/exponential.h"

/* 1 - e^(t p(t) - t), where p is a minimax fit of 1 + log(erfc(t)) / t. Past 4 the result rounds to 1. */
NDE_INLINE float erf_of(float x)
{
    const float fit[] = {-0x1.241926p-15F, 0x1.6834eep-12F, -0x1.307898p-10F, -0x1.443ba4p-12F,
                         0x1.3d8552p-6F,   -0x1.a53046p-4F, -0x1.45f26cp-1F,  -0x1.06eba8p-3F};
    int32_t n;
    float t = nde_size_up_to(x, 4);
    float rest = split_exponential(nde_multiply_add(nde_polynomial(t, fit, 8), t, -t), &n), scale = nde_power_of_two(n);
    float result = copysignf(nde_multiply_add(scale, rest, scale - 1), x);
    return x != x ? x : result;
}

#endif

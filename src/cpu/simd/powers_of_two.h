/* 2^x for float32, where x has been rounded already and so needs no exact reduction. Each step is taken on several
 * vectors abreast, since one's steps wait for each other. */
#ifndef NDE_CPU_SIMD_POWERS_OF_TWO_H
#define NDE_CPU_SIMD_POWERS_OF_TWO_H

#include "backend/exponential.h"
#include "cpu/simd/vectors.h"

enum { NDE_ABREAST = 4 };
#define NDE_EACH_ABREAST(i) _Pragma("GCC unroll 4") for (int i = 0; i < NDE_ABREAST; i++)

/* The highest power comes first. */
NDE_INLINE void polynomials(vector_f32 *y, const vector_f32 *x, const float *fit, int count)
{
    NDE_EACH_ABREAST(i) y[i] = spread_f32(fit[0]);
    _Pragma("GCC unroll 8") for (int k = 1; k < count; k++)
    {
        NDE_EACH_ABREAST(i) y[i] = multiply_add_f32(y[i], x[i], spread_f32(fit[k]));
    }
}

/* In place, within 2e-7, for results that are normal. A NaN passes through, and -127 gives 0. */
NDE_INLINE void powers_of_two(vector_f32 *x)
{
    typedef uint32_t bits __attribute__((vector_size(NDE_VECTOR_BYTES)));
    static const float fit[] = {0x1.5bba16p-10F, 0x1.3cea88p-7F, 0x1.c6b752p-5F, 0x1.ebf9bcp-3F, 0x1.62e42ap-1F, 1};
    const float rounder = NDE_ROUNDER + 127; /* with an exponent's bias */
    vector_f32 shifted[NDE_ABREAST], rest[NDE_ABREAST];
    NDE_EACH_ABREAST(i) shifted[i] = x[i] + rounder;
    NDE_EACH_ABREAST(i) rest[i] = x[i] - (shifted[i] - rounder);
    polynomials(x, rest, fit, 6);
    NDE_EACH_ABREAST(i) x[i] *= (vector_f32)((bits)shifted[i] << 23);
}

#endif

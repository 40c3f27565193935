/* Whole vectors of floats, for loops that the compiler would not vectorise well by itself. */
#ifndef NDE_CPU_SIMD_VECTORS_H
#define NDE_CPU_SIMD_VECTORS_H

#include "cpu/simd/isa.h"

/* These may lie wherever their elements may. */
typedef float vector_f32 __attribute__((vector_size(NDE_VECTOR_BYTES), aligned(4), may_alias));
typedef double vector_f64 __attribute__((vector_size(NDE_VECTOR_BYTES), aligned(8), may_alias));

enum { LANES_f32 = NDE_VECTOR_BYTES / 4, LANES_f64 = NDE_VECTOR_BYTES / 8 };

#ifdef __AVX2__
#define FUSED(suffix, a, b, c) _mm256_fmadd_##suffix(a, b, c)
#else
#define FUSED(suffix, a, b, c) ((a) * (b) + (c))
#endif

/* Given the intrinsic, gcc moves the sums from register to register until some spill, which halves the speed. */
#ifdef __AVX2__
#define NDE_ADD_PRODUCT(suffix, sum, a, b)                                                                             \
    __asm__ volatile("vfmadd231" suffix " %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b))
#else
#define NDE_ADD_PRODUCT(suffix, sum, a, b) ((sum) += (a) * (b))
#endif

/* In a short tail, which the compiler would otherwise vectorise at a great cost in size. */
#define NDE_STAY_SCALAR() __asm__("")

#define VECTOR_FUNCTIONS(compute, T, suffix)                                                                           \
    NDE_INLINE vector_##compute load_##compute(const T *x)                                                             \
    {                                                                                                                  \
        return *(const vector_##compute *)x;                                                                           \
    }                                                                                                                  \
    NDE_INLINE void store_##compute(T *out, vector_##compute v)                                                        \
    {                                                                                                                  \
        *(vector_##compute *)out = v;                                                                                  \
    }                                                                                                                  \
    NDE_INLINE vector_##compute spread_##compute(T value)                                                              \
    {                                                                                                                  \
        return value - (vector_##compute){0};                                                                          \
    }                                                                                                                  \
    NDE_INLINE vector_##compute multiply_add_##compute(vector_##compute a, vector_##compute b, vector_##compute c)     \
    {                                                                                                                  \
        return FUSED(suffix, a, b, c);                                                                                 \
    }

VECTOR_FUNCTIONS(f32, float, ps)
VECTOR_FUNCTIONS(f64, double, pd)

/* A NaN in x passes through. */
NDE_INLINE vector_f32 clip_f32(vector_f32 x, vector_f32 low, vector_f32 high)
{
#ifdef __AVX2__
    return _mm256_min_ps(high, _mm256_max_ps(low, x));
#else
    typedef int32_t bits __attribute__((vector_size(NDE_VECTOR_BYTES)));
    const bits under = x<low, over = x> high;
    return (vector_f32)((under & (bits)low) | (over & (bits)high) | (~(under | over) & (bits)x));
#endif
}

#define NDE_VECTOR(compute, T, array) load_##compute((const T *)(array) + i)

/* A step loop, from the vector that starts at element i. */
#define NDE_VECTOR_LOOP(name, compute, T, vector_i)                                                                    \
    NDE_STEP_LOOP_HEAD(name)                                                                                           \
    {                                                                                                                  \
        for (int64_t group = 0; group < count; group += 2 * LANES_##compute)                                           \
            _Pragma("GCC unroll 2") for (int half = 0; half < 2; half++)                                               \
            {                                                                                                          \
                const int64_t i = group + half * LANES_##compute;                                                      \
                store_##compute((T *)out + i, vector_i);                                                               \
            }                                                                                                          \
    }

/* One vector of float64, from either dtype. */
NDE_INLINE vector_f64 load_wide_f32(const float *x)
{
#ifdef __AVX2__
    return _mm256_cvtps_pd(_mm_loadu_ps(x));
#else
    return (vector_f64){x[0], x[1]};
#endif
}

NDE_INLINE vector_f64 load_wide_f64(const double *x)
{
    return load_f64(x);
}

NDE_INLINE double sum_of_lanes(vector_f64 v)
{
#ifdef __AVX2__
    __m128d halves = _mm256_castpd256_pd128(v) + _mm256_extractf128_pd(v, 1);
    return halves[0] + halves[1];
#else
    return v[0] + v[1];
#endif
}

#endif

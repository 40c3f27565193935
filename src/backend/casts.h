/* Casts, as C11 and NVRTC source.
 *
 * Arithmetic exists for four compute types: f32, f64, i64 and u64. Each dtype widens exactly to one
 * of them (nde_widen_int8), and is made from any of them (nde_int8_from_f32). A cast is one of each,
 * and compilers narrow the pair to the instruction that it amounts to. */
#ifndef NDE_BACKEND_CASTS_H
#define NDE_BACKEND_CASTS_H

#include "backend/portable.h"

/* ---- Bool, float32 and float64: C's own conversions are right ---- */

#define NDE_PLAIN_CASTS(dtype, type, convert)                                                                          \
    NDE_KERNEL_FN type nde_##dtype##_from_f32(float x)                                                                 \
    {                                                                                                                  \
        return (type)(convert);                                                                                        \
    }                                                                                                                  \
    NDE_KERNEL_FN type nde_##dtype##_from_f64(double x)                                                                \
    {                                                                                                                  \
        return (type)(convert);                                                                                        \
    }                                                                                                                  \
    NDE_KERNEL_FN type nde_##dtype##_from_i64(int64_t x)                                                               \
    {                                                                                                                  \
        return (type)(convert);                                                                                        \
    }                                                                                                                  \
    NDE_KERNEL_FN type nde_##dtype##_from_u64(uint64_t x)                                                              \
    {                                                                                                                  \
        return (type)(convert);                                                                                        \
    }

NDE_PLAIN_CASTS(boolean, uint8_t, x != 0)
NDE_PLAIN_CASTS(float32, float, x)
NDE_PLAIN_CASTS(float64, double, x)

NDE_KERNEL_FN uint64_t nde_widen_boolean(uint8_t x)
{
    return x;
}
NDE_KERNEL_FN float nde_widen_float32(float x)
{
    return x;
}
NDE_KERNEL_FN double nde_widen_float64(double x)
{
    return x;
}

/* ---- Integers wrap from integers, and saturate from floats ---- */

/* `highest` may round up to a power of two as a float, which is then the first value out of range. */
#define NDE_SATURATE(type, real, x, lowest, highest)                                                                   \
    (type)((x) != (x) ? 0 : (x) <= (real)(lowest) ? (lowest) : (x) >= (real)(highest) ? (highest) : (type)(x))

#define NDE_INTEGER_CASTS(dtype, wide, lowest, highest)                                                                \
    NDE_KERNEL_FN wide nde_widen_##dtype(dtype##_t x)                                                                  \
    {                                                                                                                  \
        return x;                                                                                                      \
    }                                                                                                                  \
    NDE_KERNEL_FN dtype##_t nde_##dtype##_from_i64(int64_t x)                                                          \
    {                                                                                                                  \
        return (dtype##_t)x;                                                                                           \
    }                                                                                                                  \
    NDE_KERNEL_FN dtype##_t nde_##dtype##_from_u64(uint64_t x)                                                         \
    {                                                                                                                  \
        return (dtype##_t)x;                                                                                           \
    }                                                                                                                  \
    NDE_KERNEL_FN dtype##_t nde_##dtype##_from_f32(float x)                                                            \
    {                                                                                                                  \
        return NDE_SATURATE(dtype##_t, float, x, lowest, highest);                                                     \
    }                                                                                                                  \
    NDE_KERNEL_FN dtype##_t nde_##dtype##_from_f64(double x)                                                           \
    {                                                                                                                  \
        return NDE_SATURATE(dtype##_t, double, x, lowest, highest);                                                    \
    }

NDE_INTEGER_CASTS(int8, int64_t, -128, 127)
NDE_INTEGER_CASTS(int16, int64_t, -32768, 32767)
NDE_INTEGER_CASTS(int32, int64_t, -2147483647 - 1, 2147483647)
NDE_INTEGER_CASTS(int64, int64_t, -9223372036854775807LL - 1, 9223372036854775807LL)
NDE_INTEGER_CASTS(uint8, uint64_t, 0, 255)
NDE_INTEGER_CASTS(uint16, uint64_t, 0, 65535)
NDE_INTEGER_CASTS(uint32, uint64_t, 0U, 4294967295U)
NDE_INTEGER_CASTS(uint64, uint64_t, 0ULL, 18446744073709551615ULL)

/* ---- The 16-bit floats, held as bit patterns ---- */

NDE_KERNEL_FN float nde_widen_bfloat16(uint16_t x)
{
    return nde_f32_of_bits((uint32_t)x << 16);
}

/* A GPU's conversions turn every NaN into this one. */
#ifdef __CUDACC_RTC__
#define NDE_HALF_NAN(otherwise) 0x7fffU
#else
#define NDE_HALF_NAN(otherwise) (otherwise)
#endif

NDE_KERNEL_FN uint16_t nde_bfloat16_from_f32(float x)
{
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    /* The form for a pair is the faster one. */
    uint32_t pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(0.0F), "f"(x));
    return (uint16_t)pair;
#else
    uint32_t bits = nde_bits_of_f32(x);
    return (uint16_t)(x != x ? NDE_HALF_NAN((bits | 0x400000U) >> 16) : (bits + 0x7fffU + (bits >> 16 & 1)) >> 16);
#endif
}

#ifdef __CUDA_ARCH__
NDE_KERNEL_FN float nde_widen_float16(uint16_t x)
{
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x));
    return wide;
}

NDE_KERNEL_FN uint16_t nde_float16_from_f32(float x)
{
    uint16_t narrow;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow) : "f"(x));
    return narrow;
}
#else
NDE_KERNEL_FN float nde_widen_float16(uint16_t x)
{
    uint32_t size = x & 0x7fffU;
    uint32_t subnormal = nde_bits_of_f32((float)(int32_t)size * 0x1p-24F);
    uint32_t rebiased = (size << 13) + (size >= 0x7c00U ? 224U << 23 : 112U << 23);
    return nde_f32_of_bits((size < 0x400U ? subnormal : rebiased) | (x & 0x8000U) << 16);
}

NDE_KERNEL_FN uint16_t nde_float16_from_f32(float x)
{
    uint32_t bits = nde_bits_of_f32(x), size = bits & 0x7fffffffU;
    /* The floats next to 0.5 are 2^-24 apart, as subnormal halves are, so the addition does the rounding. */
    uint32_t subnormal = nde_bits_of_f32(nde_f32_of_bits(size) + 0.5F) - nde_bits_of_f32(0.5F);
    uint32_t normal = (size - (112U << 23) + 0xfffU + (size >> 13 & 1)) >> 13;
    uint32_t finite = size < 113U << 23 ? subnormal : normal < 0x7c00U ? normal : 0x7c00U;
    uint32_t sign = bits >> 16 & 0x8000U;
    return (uint16_t)(x != x ? NDE_HALF_NAN(0x7e00U | sign) : finite | sign);
}
#endif

/* Rounding twice to nearest can be wrong. Truncating first, with the last bit set if anything was lost, is not. */
NDE_KERNEL_FN float nde_sticky_f64(double x)
{
    float nearest = (float)x;
    uint32_t truncated = nde_bits_of_f32(nearest) - (fabs((double)nearest) > fabs(x));
    return nde_f32_of_bits(truncated | ((double)nearest != x));
}

NDE_KERNEL_FN float nde_sticky_u64(uint64_t x)
{
    return nde_sticky_f64((double)(x >> 53 ? (x | ((x & 0x7ff) + 0x7ff)) >> 11 << 11 : x));
}

NDE_KERNEL_FN float nde_sticky_i64(int64_t x)
{
    return x < 0 ? -nde_sticky_u64(0 - (uint64_t)x) : nde_sticky_u64((uint64_t)x);
}

#define NDE_HALF_CASTS(dtype)                                                                                          \
    NDE_KERNEL_FN uint16_t nde_##dtype##_from_f64(double x)                                                            \
    {                                                                                                                  \
        return nde_##dtype##_from_f32(nde_sticky_f64(x));                                                              \
    }                                                                                                                  \
    NDE_KERNEL_FN uint16_t nde_##dtype##_from_i64(int64_t x)                                                           \
    {                                                                                                                  \
        return nde_##dtype##_from_f32(nde_sticky_i64(x));                                                              \
    }                                                                                                                  \
    NDE_KERNEL_FN uint16_t nde_##dtype##_from_u64(uint64_t x)                                                          \
    {                                                                                                                  \
        return nde_##dtype##_from_f32(nde_sticky_u64(x));                                                              \
    }

NDE_HALF_CASTS(float16)
NDE_HALF_CASTS(bfloat16)

#endif

/* A loop for each pair of dtypes. */
#include "cpu/simd/isa.h"

#include "backend/casts.h"

/* A macro cannot expand inside itself, so the inner list waits for a second scan, which RESCAN gives it. */
#define NOTHING()
#define DTYPES_AGAIN() NDE_FOR_DTYPES
#define RESCAN(...) __VA_ARGS__
#define FOR_TARGETS(constant, dtype, type, compute, X) DTYPES_AGAIN NOTHING()()(X, constant, dtype, type, compute)
#define FOR_PAIRS(X) RESCAN(NDE_FOR_DTYPES(FOR_TARGETS, X))

#define LOOP(to_constant, to, to_type, to_compute, from_constant, from, from_type, compute)                            \
    NDE_STEP_LOOP(from##_to_##to, to_type, nde_##to##_from_##compute(nde_widen_##from(NDE_ITEM(from_type, a))))
FOR_PAIRS(LOOP)

#if defined(__F16C__) && defined(__AVX2__)
NDE_STEP_LOOP_HEAD(widen_float16)
{
#pragma GCC unroll 4
    for (int64_t i = 0; i < count >> 3; i++)
        _mm256_storeu_ps((float *)out + 8 * i, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)a + i)));
}

NDE_STEP_LOOP_HEAD(narrow_to_float16)
{
#pragma GCC unroll 4
    for (int64_t i = 0; i < count >> 3; i++)
        _mm_storeu_si128((__m128i *)out + i,
                         _mm256_cvtps_ph(_mm256_loadu_ps((const float *)a + 8 * i), _MM_FROUND_TO_NEAREST_INT));
}

/* Too low a value, or NaN, converts to the lowest int32. Packing saturates that, so NaN needs care only if signed. */
NDE_INLINE __m256i truncated(const float *x, bool is_signed)
{
    __m256 v = _mm256_loadu_ps(x);
    if (is_signed)
        v = _mm256_and_ps(v, _mm256_cmp_ps(v, v, _CMP_ORD_Q));
    return _mm256_cvttps_epi32(_mm256_min_ps(_mm256_set1_ps(UINT16_MAX), v));
}

NDE_INLINE void saturate(char *out, const float *x, int64_t count, int64_t size, bool is_signed)
{
    for (int64_t i = 0; i < count; i += NDE_LANES) {
        __m256i early = truncated(x + i, is_signed), late = truncated(x + i + 8, is_signed);
        __m256i words = size == 2 && !is_signed ? _mm256_packus_epi32(early, late) : _mm256_packs_epi32(early, late);
        words = _mm256_permute4x64_epi64(words, 0xd8);
        __m128i low = _mm256_castsi256_si128(words), high = _mm256_extracti128_si256(words, 1);
        if (size == 2)
            _mm256_storeu_si256((__m256i *)(out + 2 * i), words);
        else
            _mm_storeu_si128((__m128i *)(out + i),
                             is_signed ? _mm_packs_epi16(low, high) : _mm_packus_epi16(low, high));
    }
}

#define SATURATE(dtype, size, is_signed)                                                                               \
    NDE_STEP_LOOP_HEAD(saturate_to_##dtype)                                                                            \
    {                                                                                                                  \
        saturate(out, a, count, size, is_signed);                                                                      \
    }

SATURATE(int8, 1, true)
SATURATE(uint8, 1, false)
SATURATE(int16, 2, true)
SATURATE(uint16, 2, false)

/* There is no vector instruction for 64 bits, but most values fit 32. Any that does not gives the lowest int32. */
#define THROUGH_INT32(from, T, truncate_four)                                                                          \
    NDE_STEP_LOOP_HEAD(from##_through_int32)                                                                           \
    {                                                                                                                  \
        int64_t i = 0;                                                                                                 \
        for (; i < count; i += NDE_LANES) {                                                                            \
            __m128i least = _mm_setzero_si128();                                                                       \
            for (int64_t at = i; at < i + NDE_LANES; at += 4) {                                                        \
                const __m128i narrow = truncate_four((const T *)a + at);                                               \
                least = _mm_min_epi32(least, narrow);                                                                  \
                _mm256_storeu_si256((__m256i *)((int64_t *)out + at), _mm256_cvtepi32_epi64(narrow));                  \
            }                                                                                                          \
            if (_mm_movemask_epi8(_mm_cmpeq_epi32(least, _mm_set1_epi32(INT32_MIN))))                                  \
                break;                                                                                                 \
        }                                                                                                              \
        from##_to_int64((int64_t *)out + i, (const T *)a + i, NULL, NULL, count - i);                                  \
    }
#define FOUR_FLOAT32(x) _mm_cvttps_epi32(_mm_loadu_ps(x))
#define FOUR_FLOAT64(x) _mm256_cvttpd_epi32(_mm256_loadu_pd(x))

THROUGH_INT32(float32, float, FOUR_FLOAT32)
THROUGH_INT32(float64, double, FOUR_FLOAT64)

#define IN_HARDWARE(from, to, otherwise)                                                                               \
    ((from) == NDE_FLOAT32 && (to) == NDE_INT64     ? float32_through_int32                                            \
     : (from) == NDE_FLOAT64 && (to) == NDE_INT64   ? float64_through_int32                                            \
     : (from) == NDE_FLOAT16 && (to) == NDE_FLOAT32 ? widen_float16                                                    \
     : (from) == NDE_FLOAT32 && (to) == NDE_FLOAT16 ? narrow_to_float16                                                \
     : (from) == NDE_FLOAT32 && (to) == NDE_INT8    ? saturate_to_int8                                                 \
     : (from) == NDE_FLOAT32 && (to) == NDE_UINT8   ? saturate_to_uint8                                                \
     : (from) == NDE_FLOAT32 && (to) == NDE_INT16   ? saturate_to_int16                                                \
     : (from) == NDE_FLOAT32 && (to) == NDE_UINT16  ? saturate_to_uint16                                               \
                                                    : (otherwise))
#else
#define IN_HARDWARE(from, to, otherwise) otherwise
#endif

/* Each half goes into the digits of a float, and only their sum rounds. */
NDE_INLINE double float_of_halves(uint64_t x)
{
    double low = nde_f64_of_bits((x & UINT32_MAX) | nde_bits_of_f64(0x1p52));
    double high = nde_f64_of_bits(x >> 32 ^ nde_bits_of_f64(0x1p84 + 0x1p63));
    return high - (0x1p84 + 0x1p63 + 0x1p52) + low;
}

NDE_STEP_LOOP(join_halves, double, float_of_halves(NDE_ITEM(uint64_t, a)))

#define OWN_OR(from, to, otherwise)                                                                                    \
    ((from) == NDE_INT64 && (to) == NDE_FLOAT64 ? join_halves : IN_HARDWARE(from, to, otherwise))

#define ENTRY(to_constant, to, to_type, to_compute, from_constant, from, from_type, compute)                           \
    [from_constant][to_constant] = OWN_OR(from_constant, to_constant, from##_to_##to),

const nde_cast_loops NDE_FOR_THIS_ISA(nde_cast_loops) = {{FOR_PAIRS(ENTRY)}};

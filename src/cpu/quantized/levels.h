/* Vectors of integers, and the rounding of 16 floats to levels. */
#ifndef NDE_CPU_QUANTIZED_LEVELS_H
#define NDE_CPU_QUANTIZED_LEVELS_H

#include "cpu/quantized/loops.h"
#include "cpu/simd/vectors.h"

#define INTEGER_VECTOR(name, T) typedef T name __attribute__((vector_size(NDE_VECTOR_BYTES), aligned(1), may_alias))
INTEGER_VECTOR(vector_u8, uint8_t);
INTEGER_VECTOR(vector_i16, int16_t);
INTEGER_VECTOR(vector_u16, uint16_t);
INTEGER_VECTOR(vector_i32, int32_t);
INTEGER_VECTOR(vector_u32, uint32_t);

/* Vectors of 32-bit lanes across a strip. */
enum { ACROSS = NDE_LEVEL_COLS / LANES_f32 };

#define EACH(i, end) _Pragma("GCC unroll 4") for (int64_t i = 0; i < (end); i++)

/* Each gives b if either is NaN. */
#ifdef __AVX2__
#define greater_of(a, b) _mm256_max_ps(a, b)
#define lesser_of(a, b) _mm256_min_ps(a, b)
#else
NDE_INLINE vector_f32 chosen(vector_i32 mask, vector_f32 a, vector_f32 b)
{
    return (vector_f32)((mask & (vector_i32)a) | (~mask & (vector_i32)b));
}
#define greater_of(a, b) chosen((a) > (b), a, b)
#define lesser_of(a, b) chosen((a) < (b), a, b)
#endif

typedef struct rounding {
    vector_f32 low, high;
    vector_u8 zero;
} rounding;

/* The zero is counted from the lowest level, and `flip` makes the levels signed. */
NDE_INLINE rounding rounding_to(uint8_t zero, uint8_t flip, bool rectifies)
{
    return (rounding){spread_f32(rectifies ? 0 : (float)-zero), spread_f32((float)(255 - zero)),
                      (vector_u8){0} + (uint8_t)(zero ^ flip)};
}

/* Clamps, rounds to even, and adds the zero. A NaN gives the lowest level. */
NDE_INLINE void store_levels(uint8_t *out, const vector_f32 *values, const rounding *r)
{
    /* A sum with this has no bits for a fraction, and its low ones are the integer. */
    const float rounder = 0x1.8p23F;
    vector_u32 levels[ACROSS];
    EACH(v, ACROSS)
    {
        const vector_f32 raised = greater_of(values[v], r->low);
        levels[v] = (vector_u32)(lesser_of(raised, r->high) + rounder);
    }
#ifdef __AVX2__
    const __m256i low_bytes = _mm256_set1_epi32(0x0c080400);
    const __m256i both = _mm256_blend_epi32(_mm256_shuffle_epi8((__m256i)levels[0], low_bytes),
                                            _mm256_shuffle_epi8((__m256i)levels[1], low_bytes), 0xaa);
    const __m128i bytes = _mm_unpacklo_epi32(_mm256_castsi256_si128(both), _mm256_extracti128_si256(both, 1));
    _mm_storeu_si128((__m128i *)out, _mm_add_epi8(bytes, _mm256_castsi256_si128((__m256i)r->zero)));
#else
    NDE_ROLLED for (int i = 0; i < NDE_LEVEL_COLS; i++) out[i] =
        (uint8_t)(levels[i / LANES_f32][i % LANES_f32] + r->zero[0]);
#endif
}

#endif

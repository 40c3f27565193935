/* The position of the first extreme in a row of floats, with the processor's own minimum and maximum. */
#ifndef NDE_CPU_REDUCE_EXTREMES_H
#define NDE_CPU_REDUCE_EXTREMES_H

#include "base/integers.h"
#include "cpu/simd/vectors.h"

/* Each gives -1 for a row that is short or has a NaN, which is left to the general loop. */
#define first_minimum_i64(line, count) (-1)
#define first_maximum_i64(line, count) (-1)
#define first_minimum_u64(line, count) (-1)
#define first_maximum_u64(line, count) (-1)

#ifdef __AVX2__
NDE_INLINE uint32_t least_lane(__m256i v)
{
    __m128i least = _mm_min_epu32(_mm256_castsi256_si128(v), _mm256_extracti128_si256(v, 1));
    least = _mm_min_epu32(least, _mm_shuffle_epi32(least, 0x4e));
    return (uint32_t)_mm_cvtsi128_si32(_mm_min_epu32(least, _mm_shuffle_epi32(least, 0xb1)));
}

#define ACROSS_LANES(v, compute, choose, suffix)                                                                       \
    v = choose##_##suffix(v, _mm256_permute2f128_##suffix(v, v, 1));                                                   \
    v = choose##_##suffix(v, (vector_##compute)_mm256_permute_pd((__m256d)v, 5));                                      \
    if (LANES_##compute == 8)                                                                                          \
    v = choose##_##suffix(v, (vector_##compute)_mm256_permute_ps((__m256)v, 0xb1))

/* Each lane notes the group in which it last improved. The last group is moved back to end with the row. */
#define FIRST_EXTREME(name, compute, T, choose, suffix)                                                                \
    NDE_INLINE int64_t first_##name##_##compute(const T *line, int64_t count)                                          \
    {                                                                                                                  \
        enum { W = LANES_##compute, GROUP = 4 * W };                                                                   \
        if (count < GROUP || count > INT32_MAX)                                                                        \
            return -1;                                                                                                 \
        vector_##compute best = load_##compute(line), unordered = {0};                                                 \
        __m256i since = _mm256_setzero_si256(), here = since;                                                          \
        for (int64_t next = 0; next < count; next += GROUP) {                                                          \
            const T *x = line + nde_lesser(next, count - GROUP);                                                       \
            vector_##compute a = load_##compute(x), b = load_##compute(x + W), c = load_##compute(x + 2 * W),          \
                             d = load_##compute(x + 3 * W);                                                            \
            nde_fetch(x, NDE_FETCH_AHEAD);                                                                             \
            nde_fetch(x, NDE_FETCH_AHEAD + NDE_CACHE_LINE);                                                            \
            vector_##compute before = best;                                                                            \
            best = choose##_##suffix(best, choose##_##suffix(choose##_##suffix(a, b), choose##_##suffix(c, d)));       \
            since = _mm256_max_epi32(since, here & (__m256i)(best != before));                                         \
            here = _mm256_add_epi32(here, _mm256_set1_epi32(GROUP));                                                   \
            unordered = _mm256_or_##suffix(unordered, _mm256_or_##suffix(_mm256_cmp_##suffix(a, b, _CMP_UNORD_Q),      \
                                                                         _mm256_cmp_##suffix(c, d, _CMP_UNORD_Q)));    \
        }                                                                                                              \
        if (_mm256_movemask_##suffix(unordered))                                                                       \
            return -1;                                                                                                 \
        const vector_##compute own = best;                                                                             \
        ACROSS_LANES(best, compute, choose, suffix);                                                                   \
        const int64_t start = least_lane(since | (__m256i)(own != best));                                              \
        for (int64_t next = nde_lesser(start, count - GROUP); next < count; next += 2 * W) {                           \
            const int64_t at = nde_lesser(next, count - 2 * W);                                                        \
            int found = _mm256_movemask_##suffix(_mm256_cmp_##suffix(load_##compute(line + at), best, _CMP_EQ_OQ)) |   \
                        _mm256_movemask_##suffix(_mm256_cmp_##suffix(load_##compute(line + at + W), best, _CMP_EQ_OQ)) \
                            << W;                                                                                      \
            if (found)                                                                                                 \
                return at + __builtin_ctz((unsigned)found);                                                            \
        }                                                                                                              \
        return -1;                                                                                                     \
    }

FIRST_EXTREME(minimum, f32, float, _mm256_min, ps)
FIRST_EXTREME(maximum, f32, float, _mm256_max, ps)
FIRST_EXTREME(minimum, f64, double, _mm256_min, pd)
FIRST_EXTREME(maximum, f64, double, _mm256_max, pd)
#else
#define first_minimum_f32(line, count) (-1)
#define first_maximum_f32(line, count) (-1)
#define first_minimum_f64(line, count) (-1)
#define first_maximum_f64(line, count) (-1)
#endif

#endif

/* Sorting networks on AVX2 vectors.
 *
 * The keys lie in a table with a vector for each row, and are sorted column after column. So nearly every
 * comparison is between two rows, and needs no shuffle. Lanes are counted in 32 bits, whatever the keys. */
#ifndef NDE_CPU_SORT_NETWORKS_H
#define NDE_CPU_SORT_NETWORKS_H

#include "base/integers.h"
#include "cpu/simd/isa.h"
#include "cpu/sort/loops.h"

/* There is no minimum of 64-bit integers, but all except the most extreme can stand in for float64 numbers. */
typedef enum { AS_INT32, AS_INT64, AS_FLOAT64 } key_form;

#define INFINITY_BITS (INT64_C(0x7ff) << 52)

enum { MOST_ROWS = 32 };

/* Between two's complement and a float's sign and magnitude, in either direction. */
NDE_INLINE __m256i converted(__m256i v, key_form form)
{
    if (form != AS_FLOAT64)
        return v;
    return (__m256i)_mm256_blendv_pd((__m256d)v, (__m256d)_mm256_sub_epi64(_mm256_set1_epi64x(INT64_MIN), v),
                                     (__m256d)v);
}

#define EACH(i, first, end, step) _Pragma("GCC unroll 32") for (int i = (first); i < (end); i += (step))

NDE_INLINE void order(__m256i *a, __m256i *b, key_form form)
{
    __m256i x = *a, y = *b;
    if (form == AS_INT32) {
        *a = _mm256_min_epi32(x, y);
        *b = _mm256_max_epi32(x, y);
    } else if (form == AS_FLOAT64) {
        *a = (__m256i)_mm256_min_pd((__m256d)x, (__m256d)y);
        *b = (__m256i)_mm256_max_pd((__m256d)x, (__m256d)y);
    } else {
        __m256i change = (x ^ y) & _mm256_cmpgt_epi64(x, y);
        *a = x ^ change;
        *b = y ^ change;
    }
}

/* Lane i gets lane i ^ distance. */
NDE_INLINE __m256i partners(__m256i v, int distance)
{
    return distance == 1   ? _mm256_shuffle_epi32(v, 0xb1)
           : distance == 2 ? _mm256_shuffle_epi32(v, 0x4e)
           : distance == 3 ? _mm256_shuffle_epi32(v, 0x1b)
           : distance == 6 ? _mm256_permute4x64_epi64(v, 0x1b)
                           : _mm256_permutevar8x32_epi32(v, _mm256_setr_epi32(7, 6, 5, 4, 3, 2, 1, 0));
}

/* Of two partners, the earlier lane comes from `earlier`. */
NDE_INLINE __m256i join(__m256i earlier, __m256i later, int distance)
{
    return distance == 1  ? _mm256_blend_epi32(earlier, later, 0xaa)
           : distance < 4 ? _mm256_blend_epi32(earlier, later, 0xcc)
                          : _mm256_blend_epi32(earlier, later, 0xf0);
}

#define NOTHING_FOR_ONE_ROW(...) ((void)0)
#define merge_1 NOTHING_FOR_ONE_ROW
#define sort_columns_1 NOTHING_FOR_ONE_ROW
#define settle_1 NOTHING_FOR_ONE_ROW

/* Batcher's odd-even merge sort of each column, and the bitonic merge that settles one. */
#define COLUMN_NETWORKS(rows, half)                                                                                    \
    NDE_INLINE void merge_##rows(__m256i *v, int step, key_form form)                                                  \
    {                                                                                                                  \
        merge_##half(v, 2 * step, form);                                                                               \
        merge_##half(v + step, 2 * step, form);                                                                        \
        EACH(i, (half) > 1, (rows)-1, 2) order(&v[i * step], &v[(i + 1) * step], form);                                \
    }                                                                                                                  \
    NDE_INLINE void sort_columns_##rows(__m256i *v, key_form form)                                                     \
    {                                                                                                                  \
        sort_columns_##half(v, form);                                                                                  \
        sort_columns_##half(v + (half), form);                                                                         \
        merge_##rows(v, 1, form);                                                                                      \
    }                                                                                                                  \
    NDE_INLINE void settle_##rows(__m256i *v, key_form form)                                                           \
    {                                                                                                                  \
        EACH(i, 0, half, 1) order(&v[i], &v[i + (half)], form);                                                        \
        settle_##half(v, form);                                                                                        \
        settle_##half(v + (half), form);                                                                               \
    }

COLUMN_NETWORKS(2, 1)
COLUMN_NETWORKS(4, 2)
COLUMN_NETWORKS(8, 4)
COLUMN_NETWORKS(16, 8)
COLUMN_NETWORKS(32, 16)

#define FOR_ROWS(network, rows, ...)                                                                                   \
    ((rows) == 2    ? network##_2(__VA_ARGS__)                                                                         \
     : (rows) == 4  ? network##_4(__VA_ARGS__)                                                                         \
     : (rows) == 8  ? network##_8(__VA_ARGS__)                                                                         \
     : (rows) == 16 ? network##_16(__VA_ARGS__)                                                                        \
                    : network##_32(__VA_ARGS__))

NDE_INLINE __m256i order_lanes(__m256i v, int distance, key_form form)
{
    __m256i other = partners(v, distance);
    order(&v, &other, form);
    return join(v, other, distance);
}

/* The first steps of merging neighbouring sorted runs of `lanes` lanes: all those that cross columns. */
NDE_INLINE void cross_columns(__m256i *v, int rows, int lanes, key_form form)
{
    const int unit = form == AS_INT32 ? 1 : 2, mirror = 2 * lanes - unit;
    EACH(i, 0, rows / 2, 1)
    {
        __m256i low = v[i], high = partners(v[rows - 1 - i], mirror);
        order(&low, &high, form);
        __m256i a = join(low, high, mirror), b = partners(join(high, low, mirror), mirror);
        if (lanes > 2)
            a = order_lanes(a, 2, form), b = order_lanes(b, 2, form);
        if (lanes > 1 && unit == 1)
            a = order_lanes(a, 1, form), b = order_lanes(b, 1, form);
        v[i] = a;
        v[rows - 1 - i] = b;
    }
}

/* Interleaves two or four rows within each half of the vectors. */
NDE_INLINE void interleave(__m256i *v, int rows, key_form form)
{
    __m256i a = v[0], b = v[1];
    if (rows == 2) {
        v[0] = form == AS_INT32 ? _mm256_unpacklo_epi32(a, b) : _mm256_unpacklo_epi64(a, b);
        v[1] = form == AS_INT32 ? _mm256_unpackhi_epi32(a, b) : _mm256_unpackhi_epi64(a, b);
        return;
    }
    __m256i ab_low = _mm256_unpacklo_epi32(a, b), ab_high = _mm256_unpackhi_epi32(a, b);
    __m256i cd_low = _mm256_unpacklo_epi32(v[2], v[3]), cd_high = _mm256_unpackhi_epi32(v[2], v[3]);
    v[0] = _mm256_unpacklo_epi64(ab_low, cd_low);
    v[1] = _mm256_unpackhi_epi64(ab_low, cd_low);
    v[2] = _mm256_unpacklo_epi64(ab_high, cd_high);
    v[3] = _mm256_unpackhi_epi64(ab_high, cd_high);
}

/* Sorts keys that fill `lanes` lanes: at least half of the rows.
 * Rows that would pass the end are moved back to it, so nothing outside is touched. */
NDE_INLINE void run_network(int32_t *keys, int lanes, int rows, key_form form)
{
    const __m256i lane = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    const __m256i padding = form == AS_INT32 ? _mm256_set1_epi32(INT32_MAX)
                                             : _mm256_set1_epi64x(form == AS_INT64 ? INT64_MAX : INFINITY_BITS);
    const __m256i last_lanes = _mm256_add_epi32(lane, _mm256_set1_epi32(lanes - 8));
    __m256i v[MOST_ROWS];
    EACH(i, 0, rows, 1)
    {
        int at = i < rows / 2 || 8 * i < lanes - 8 ? 8 * i : lanes - 8;
        v[i] = converted(_mm256_loadu_si256((const __m256i *)(keys + at)), form);
        if (i >= rows / 2)
            v[i] = _mm256_blendv_epi8(v[i], padding, _mm256_cmpgt_epi32(_mm256_set1_epi32(8 * i), last_lanes));
    }

    FOR_ROWS(sort_columns, rows, v, form);
    EACH(level, form != AS_INT32, 3, 1)
    {
        cross_columns(v, rows, 1 << level, form);
        FOR_ROWS(settle, rows, v, form);
    }

    const int group = form == AS_INT32 && rows > 2 ? 4 : 2, groups = rows / group;
    EACH(i, 0, rows, group) interleave(v + i, group, form);
    /* Last row first, since what it writes before its own keys is wrong. */
    EACH(back, 0, rows, 1)
    {
        const int i = rows - 1 - back, piece = 2 * i % rows;
        __m256i a = v[piece % groups * group + piece / groups],
                b = v[(piece + 1) % groups * group + (piece + 1) / groups];
        __m256i row = i < rows / 2 ? _mm256_permute2x128_si256(a, b, 0x20) : _mm256_permute2x128_si256(a, b, 0x31);
        int at = i < rows / 2 || 8 * i < lanes - 8 ? 8 * i : lanes - 8;
        row = converted(row, form);
        if (i >= rows / 2)
            row = _mm256_permutevar8x32_epi32(row, _mm256_add_epi32(lane, _mm256_set1_epi32(at)));
        _mm256_storeu_si256((__m256i *)(keys + at), row);
    }
}

#endif

/* Loading the columns of a few rows as vectors. */
#ifndef NDE_CPU_SIMD_TRANSPOSE_H
#define NDE_CPU_SIMD_TRANSPOSE_H

#include "cpu/simd/isa.h"

#ifdef __AVX2__
NDE_INLINE __m256 load_halves(const char *low, const char *high)
{
    return _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps((const float *)low)),
                                _mm_loadu_ps((const float *)high), 1);
}

/* 16 bytes of each row, for elements of 4 or 8 bytes. The loads do the exchange between 128-bit halves. */
NDE_INLINE void load_turned(__m256 *columns, const char *from, int64_t row_bytes, int64_t size)
{
    if (size == 8) {
        __m256d a = _mm256_castps_pd(load_halves(from, from + 2 * row_bytes));
        __m256d b = _mm256_castps_pd(load_halves(from + row_bytes, from + 3 * row_bytes));
        columns[0] = _mm256_castpd_ps(_mm256_unpacklo_pd(a, b));
        columns[1] = _mm256_castpd_ps(_mm256_unpackhi_pd(a, b));
        return;
    }
    __m256 in[4];
    for (int64_t i = 0; i < 4; i++)
        in[i] = load_halves(from + i * row_bytes, from + (i + 4) * row_bytes);
    __m256 low01 = _mm256_unpacklo_ps(in[0], in[1]), high01 = _mm256_unpackhi_ps(in[0], in[1]);
    __m256 low23 = _mm256_unpacklo_ps(in[2], in[3]), high23 = _mm256_unpackhi_ps(in[2], in[3]);
    columns[0] = _mm256_shuffle_ps(low01, low23, 0x44);
    columns[1] = _mm256_shuffle_ps(low01, low23, 0xee);
    columns[2] = _mm256_shuffle_ps(high01, high23, 0x44);
    columns[3] = _mm256_shuffle_ps(high01, high23, 0xee);
}
#endif

#endif

/* Sums and extremes along rows of floats, in AVX2 vectors. They give the bits of the plain loops in fold_loops.c. */
#ifndef NDE_CPU_REDUCE_FLOAT_FOLDS_H
#define NDE_CPU_REDUCE_FLOAT_FOLDS_H

#include "backend/scalar.h"
#include "base/integers.h"
#include "cpu/reduce/loops.h"
#include "cpu/simd/transpose.h"
#include "cpu/simd/vectors.h"

#ifdef __AVX2__
#define EACH_VECTOR(count) _Pragma("GCC unroll 4") for (int v = 0, n_vectors = (count); v < n_vectors; v++)

/* Vectors of either dtype travel as __m256, and `size` says which they hold. It is a constant wherever these are
 * inlined, and so is `kind`. */

typedef enum { SUM, SUM_OF_SQUARES, MIN_OF, MAX_OF } vector_fold;

NDE_INLINE bool is_sum(vector_fold kind)
{
    return kind == SUM || kind == SUM_OF_SQUARES;
}

/* What four float32 add to a sum, and what a vector of float64 does. */
NDE_INLINE __m256 widened_terms(vector_fold kind, __m128 x)
{
    return (__m256)_mm256_cvtps_pd(kind == SUM_OF_SQUARES ? _mm_mul_ps(x, x) : x);
}

NDE_INLINE __m256 terms(vector_fold kind, __m256 x)
{
    return kind == SUM_OF_SQUARES ? _mm256_castpd_ps((__m256d)x * (__m256d)x) : x;
}

NDE_INLINE int64_t accumulator_size(vector_fold kind, int64_t size)
{
    return is_sum(kind) ? 8 : size;
}

NDE_INLINE __m256 identities(vector_fold kind, int64_t size)
{
    const float identity = is_sum(kind) ? 0 : kind == MIN_OF ? INFINITY : -INFINITY;
    return size == 8 ? (__m256)_mm256_set1_pd(identity) : _mm256_set1_ps(identity);
}

/* The processor's extremes keep a NaN that is held, but pass over a new one. */
NDE_INLINE __m256 combined(vector_fold kind, int64_t size, __m256 x, __m256 held)
{
    if (is_sum(kind))
        return (__m256)((__m256d)x + (__m256d)held);
    if (size == 8)
        return (__m256)(kind == MIN_OF ? _mm256_min_pd((__m256d)x, (__m256d)held)
                                       : _mm256_max_pd((__m256d)x, (__m256d)held));
    return kind == MIN_OF ? _mm256_min_ps(x, held) : _mm256_max_ps(x, held);
}

/* A multiplication by 1 gives the same sum, on a unit that conversions leave idle. Its longer wait needs eight sums. */
NDE_INLINE vector_f64 plus_widened(vector_f64 total, const float *x)
{
    NDE_ADD_PRODUCT("pd", total, load_wide_f32(x), spread_f64(1));
    return total;
}

/* All ones, which is itself a NaN, where either is one. */
NDE_INLINE __m256 unordered(int64_t size, __m256 a, __m256 b)
{
    return size == 8 ? (__m256)_mm256_cmp_pd((__m256d)a, (__m256d)b, _CMP_UNORD_Q) : _mm256_cmp_ps(a, b, _CMP_UNORD_Q);
}

typedef struct vector_lanes {
    __m256 held[4], nans;
} vector_lanes;

NDE_INLINE int vectors_of_lanes(vector_fold kind, int64_t size)
{
    return (int)(NDE_LANES * accumulator_size(kind, size) / NDE_VECTOR_BYTES);
}

NDE_INLINE void fold_vectors(vector_fold kind, int64_t size, vector_lanes *lanes, const __m256 *x)
{
    EACH_VECTOR(vectors_of_lanes(kind, size))
    {
        lanes->held[v] = combined(kind, size, x[v], lanes->held[v]);
        if (!is_sum(kind) && v % 2)
            lanes->nans = _mm256_or_ps(lanes->nans, unordered(size, x[v - 1], x[v]));
    }
}

NDE_INLINE void fold_groups(vector_fold kind, int64_t size, vector_lanes *lanes, const char *x, int64_t count)
{
#pragma GCC unroll 2
    for (const char *end = x + count * size; x < end; x += NDE_LANES * size) {
        EACH_VECTOR((int)size / 4) nde_fetch(x, NDE_FETCH_AHEAD + v * NDE_CACHE_LINE);
        __m256 group[4];
        EACH_VECTOR(vectors_of_lanes(kind, size))
        group[v] = is_sum(kind) && size == 4 ? widened_terms(kind, _mm_loadu_ps((const float *)x + 4 * v))
                                             : terms(kind, _mm256_loadu_ps((const float *)x + 8 * v));
        fold_vectors(kind, size, lanes, group);
    }
}

/* Fewer elements than lanes. The masks keep the loads within them. */
NDE_INLINE void fold_tail(vector_fold kind, int64_t size, vector_lanes *lanes, const float *x, int64_t count)
{
    const __m256i words = _mm256_set1_epi32((int)(count * size / 4)),
                  places = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    const int step = is_sum(kind) && size == 4 ? 4 : 8;
    __m256 group[4];
    EACH_VECTOR(vectors_of_lanes(kind, size))
    {
        const __m256i inside = _mm256_cmpgt_epi32(words, _mm256_add_epi32(places, _mm256_set1_epi32(step * v)));
        if (step * v >= count * size / 4)
            group[v] = identities(kind, size);
        else if (step == 4)
            group[v] = widened_terms(kind, _mm_maskload_ps(x + 4 * v, _mm256_castsi256_si128(inside)));
        else
            group[v] = _mm256_blendv_ps(identities(kind, size), terms(kind, _mm256_maskload_ps(x + 8 * v, inside)),
                                        (__m256)inside);
    }
    fold_vectors(kind, size, lanes, group);
}

NDE_INLINE void extend_lanes(vector_fold kind, int64_t size, float *stored, const char *x, int64_t count)
{
    vector_lanes lanes = {0};
    EACH_VECTOR(vectors_of_lanes(kind, size)) lanes.held[v] = _mm256_loadu_ps(stored + 8 * v);
    fold_groups(kind, size, &lanes, x, count);
    lanes.held[0] = _mm256_or_ps(lanes.held[0], lanes.nans);
    EACH_VECTOR(vectors_of_lanes(kind, size)) _mm256_storeu_ps(stored + 8 * v, lanes.held[v]);
}

NDE_INLINE void finish_line(vector_fold kind, int64_t size, char *out, vector_lanes lanes, const char *tail,
                            int64_t rest)
{
    const int64_t total_size = accumulator_size(kind, size);
    if (rest)
        fold_tail(kind, size, &lanes, (const float *)tail, rest);
    if (total_size == 8)
        EACH_VECTOR(2) lanes.held[v] = combined(kind, size, lanes.held[v + 2], lanes.held[v]);
    __m256 total = combined(kind, size, lanes.held[1], lanes.held[0]);
    total = combined(kind, size, _mm256_castps128_ps256(_mm256_extractf128_ps(total, 1)), total);
    total = combined(kind, size, _mm256_permute_ps(total, 0xee), total);
    if (total_size == 4)
        total = combined(kind, size, _mm256_permute_ps(total, 0x55), total);
    uint64_t bits = (uint64_t)((__m256i)total)[0];
    bits |= !is_sum(kind) && _mm256_movemask_ps(lanes.nans) ? UINT64_MAX : 0;
    memcpy(out, &bits, (size_t)total_size);
}

NDE_INLINE vector_lanes lanes_of(const vector_f64 *sums)
{
    return (vector_lanes){.held = {(__m256)sums[0], (__m256)sums[1], (__m256)sums[2], (__m256)sums[3]}};
}

/* A conversion from memory costs half of one from a register, so squares pass through `room`. */
NDE_INLINE const float *group_of_terms(vector_fold kind, float *room, const float *x)
{
    if (kind == SUM)
        return x;
    EACH_VECTOR(2) store_f32(room + 8 * v, load_f32(x + 8 * v) * load_f32(x + 8 * v));
    __asm__("" : "+m"(*(float(*)[NDE_LANES])room));
    return room;
}

NDE_INLINE void sum_two_lines(vector_fold kind, char *totals, const float *x, int64_t cols, int64_t stride)
{
    const int64_t whole = cols & -(int64_t)NDE_LANES;
    /* Short lines fetch the next pair. */
    enum { LEAST_AHEAD = 1024, MOST_AHEAD = 8192 };
    const int64_t pair_bytes = 2 * stride * (int64_t)sizeof(float);
    const int64_t ahead = pair_bytes > LEAST_AHEAD && pair_bytes <= MOST_AHEAD ? pair_bytes : LEAST_AHEAD;
    vector_f64 first[4] = {0}, second[4] = {0};
    for (int64_t i = 0; i < whole; i += NDE_LANES) {
        nde_fetch(x + i, ahead);
        nde_fetch(x + stride + i, ahead);
        _Alignas(NDE_CACHE_LINE) float room[2][NDE_LANES];
        const float *upper = group_of_terms(kind, room[0], x + i),
                    *lower = group_of_terms(kind, room[1], x + stride + i);
        EACH_VECTOR(4)
        {
            first[v] = plus_widened(first[v], upper + 4 * v);
            second[v] = plus_widened(second[v], lower + 4 * v);
        }
    }
    finish_line(kind, 4, totals, lanes_of(first), (const char *)(x + whole), cols - whole);
    finish_line(kind, 4, totals + sizeof(double), lanes_of(second), (const char *)(x + stride + whole), cols - whole);
}

NDE_INLINE void fold_rows(vector_fold kind, int64_t size, char *totals, const char *x, int64_t rows, int64_t cols,
                          int64_t stride)
{
    const int64_t whole = cols & -(int64_t)NDE_LANES, total_size = accumulator_size(kind, size);
    int64_t row = 0;
    for (; is_sum(kind) && size == 4 && row + 2 <= rows; row += 2)
        sum_two_lines(kind, totals + row * total_size, (const float *)x + row * stride, cols, stride);
    for (; row < rows; row++) {
        const char *line = x + row * stride * size;
        vector_lanes lanes = {0};
        EACH_VECTOR(4) lanes.held[v] = identities(kind, size);
        fold_groups(kind, size, &lanes, line, whole);
        finish_line(kind, size, totals + row * total_size, lanes, line + whole * size, cols - whole);
    }
}

/* Adds rows to the totals of their columns, in order. Returns how many columns it did. */
NDE_INLINE int64_t sum_columns_widened(double *totals, const float *x, int64_t rows, int64_t cols, int64_t stride)
{
    int64_t col = 0;
    for (; col + NDE_LANES <= cols; col += NDE_LANES) {
        vector_f64 sums[4];
        EACH_VECTOR(4) sums[v] = load_f64(totals + col + 4 * v);
#pragma GCC unroll 8
        for (int64_t row = 0; row < rows; row++)
            EACH_VECTOR(4) sums[v] = plus_widened(sums[v], x + row * stride + col + 4 * v);
        EACH_VECTOR(4) store_f64(totals + col + 4 * v, sums[v]);
    }
    return col;
}

/* Folds the columns from `first` to below `end` of the 16 bytes at x, for a vector's worth of rows. */
NDE_INLINE void fold_turned(vector_fold kind, int64_t size, vector_lanes *totals, const char *x, int64_t row_bytes,
                            int64_t first, int64_t end)
{
    __m256 columns[4];
    load_turned(columns, x, row_bytes, size);
    EACH_VECTOR((int)(16 / size))
    {
        if (v < first || v >= end)
            continue;
        if (is_sum(kind) && size == 4) {
            totals->held[0] =
                combined(kind, 8, (__m256)_mm256_cvtps_pd(_mm256_castps256_ps128(columns[v])), totals->held[0]);
            totals->held[1] =
                combined(kind, 8, (__m256)_mm256_cvtps_pd(_mm256_extractf128_ps(columns[v], 1)), totals->held[1]);
            continue;
        }
        totals->held[0] = combined(kind, size, columns[v], totals->held[0]);
        if (!is_sum(kind))
            totals->nans = _mm256_or_ps(totals->nans, unordered(size, columns[v], columns[v]));
    }
}

/* Returns how many rows it did. One that is shorter than a load reads on into the next, so the last is left. */
NDE_INLINE int64_t fold_rows_turned(vector_fold kind, int64_t size, char *totals, const char *x, int64_t rows,
                                    int64_t cols, int64_t stride)
{
    const int64_t at_once = NDE_VECTOR_BYTES / size, in_load = 16 / size, total_size = accumulator_size(kind, size);
    const int64_t safe = cols >= in_load ? rows : stride + cols >= in_load ? rows - 1 : 0, rest = cols % in_load;
    for (int64_t next = 0; next < safe && safe >= at_once; next += at_once) {
        const int64_t row = nde_lesser(next, safe - at_once);
        const char *line = x + row * stride * size;
        /* Short rows, read side by side, look like no stream at all. */
        for (int64_t at = 0; stride * size <= NDE_CACHE_LINE && at < at_once * stride * size; at += NDE_CACHE_LINE)
            nde_fetch(line, NDE_FETCH_AHEAD + at);
        vector_lanes found = {{identities(kind, size), identities(kind, size)}, {0}};
        for (int64_t col = 0; col + in_load <= cols; col += in_load)
            fold_turned(kind, size, &found, line + col * size, stride * size, 0, in_load);
        if (cols < in_load)
            fold_turned(kind, size, &found, line, stride * size, 0, cols);
        else if (rest)
            fold_turned(kind, size, &found, line + (cols - in_load) * size, stride * size, in_load - rest, in_load);
        _mm256_storeu_ps((float *)(totals + row * total_size), _mm256_or_ps(found.held[0], found.nans));
        if (total_size > size)
            _mm256_storeu_ps((float *)(totals + row * total_size) + 8, found.held[1]);
    }
    return safe >= at_once ? safe : 0;
}

#define LANED_FOLD(name, kind, T)                                                                                      \
    static void name##_in_vectors(void *totals, const void *x, int64_t rows, int64_t cols, int64_t stride)             \
    {                                                                                                                  \
        fold_rows(kind, sizeof(T), totals, x, rows, cols, stride);                                                     \
    }                                                                                                                  \
    static void name##_extend_vectors(void *lanes, const void *x, int64_t count)                                       \
    {                                                                                                                  \
        extend_lanes(kind, sizeof(T), lanes, x, count);                                                                \
    }

#define VECTOR_FOLD(name, kind, T, A, combine, identity)                                                               \
    LANED_FOLD(name, kind, T)                                                                                          \
    static void name##_in_order(void *totals, const void *x, int64_t rows, int64_t cols, int64_t stride)               \
    {                                                                                                                  \
        for (int64_t row = fold_rows_turned(kind, sizeof(T), totals, x, rows, cols, stride); row < rows; row++) {      \
            A total = identity;                                                                                        \
            NDE_ROLLED for (int64_t col = 0; col < cols; col++) total =                                                \
                combine(((const T *)x)[row * stride + col], total);                                                    \
            ((A *)totals)[row] = total;                                                                                \
        }                                                                                                              \
    }

#define VECTOR_FOLDS(dtype, T, compute)                                                                                \
    VECTOR_FOLD(sum_##dtype, SUM, T, double, nde_add_f64, 0)                                                           \
    LANED_FOLD(squares_##dtype, SUM_OF_SQUARES, T)                                                                     \
    VECTOR_FOLD(min_##dtype, MIN_OF, T, T, nde_minimum_##compute, INFINITY)                                            \
    VECTOR_FOLD(max_##dtype, MAX_OF, T, T, nde_maximum_##compute, -INFINITY)

VECTOR_FOLDS(float32, float, f32)
VECTOR_FOLDS(float64, double, f64)
#else
#define sum_columns_widened(...) 0
#endif

#endif

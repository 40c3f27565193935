/* The loops of running totals. */
#include "base/integers.h"
#include "cpu/reduce/loops.h"
#include "cpu/simd/vectors.h"

#include <math.h>

#define ADD(a, b) ((a) + (b))
#define MULTIPLY(a, b) ((a) * (b))

/* ---- Float sums, eight at a time. Each is a sum of the one before's terms and more, in the same order,
 * so that totals of elements that are not negative never go down. ---- */

#ifdef __AVX2__
NDE_INLINE __m256d running_sums(__m256d v)
{
    const __m256d nothing = _mm256_set1_pd(-0.0);
    v += _mm256_unpacklo_pd(nothing, v);
    return v + _mm256_insertf128_pd(nothing, _mm_permute_pd(_mm256_castpd256_pd128(v), 3), 1);
}

NDE_INLINE __m256d last_of(__m256d v)
{
    return _mm256_permute4x64_pd(v, 0xff);
}

NDE_INLINE void store_wide_f32(float *out, __m256d v, bool streams)
{
    if (streams)
        _mm_stream_ps(out, _mm256_cvtpd_ps(v));
    else
        _mm_storeu_ps(out, _mm256_cvtpd_ps(v));
}

NDE_INLINE void store_wide_f64(double *out, __m256d v, bool streams)
{
    if (streams)
        _mm256_stream_pd(out, v);
    else
        _mm256_storeu_pd(out, v);
}

/* Returns how many it did. */
#define SUM_GROUPS(compute, T)                                                                                         \
    NDE_INLINE int64_t sum_groups_##compute(T *out, const T *x, int64_t count, double base, double *total,             \
                                            bool writes, int64_t next_bytes)                                           \
    {                                                                                                                  \
        const bool streams = next_bytes && (uintptr_t)out % NDE_VECTOR_BYTES == 0;                                     \
        __m256d run = _mm256_set1_pd(-0.0);                                                                            \
        int64_t i = 0;                                                                                                 \
        for (; i + 8 <= count; i += 8) {                                                                               \
            __m256d early = running_sums(load_wide_##compute(x + i));                                                  \
            __m256d late = last_of(early) + running_sums(load_wide_##compute(x + i + 4));                              \
            nde_fetch(x + i, next_bytes ? next_bytes : NDE_FETCH_AHEAD);                                               \
            if (writes) {                                                                                              \
                store_wide_##compute(out + i, base + (run + early), streams);                                          \
                store_wide_##compute(out + i + 4, base + (run + late), streams);                                       \
            }                                                                                                          \
            run += last_of(late);                                                                                      \
        }                                                                                                              \
        *total = run[0];                                                                                               \
        return i;                                                                                                      \
    }

SUM_GROUPS(f32, float)
SUM_GROUPS(f64, double)
#define GROUPS_f32 sum_groups_f32
#define GROUPS_f64 sum_groups_f64
#else
#define GROUPS_f32 NO_GROUPS
#define GROUPS_f64 NO_GROUPS
#endif
#define NO_GROUPS(...) 0

/* Rows of fewer columns than this are walked one column at a time, in strips that stay in cache. */
enum { NARROW = 8, STRIP = 128 };

#define IS_NAN(x) _Generic((x), double : isnan((double)(x)), default : false)

#define SCAN(name, T, Out, A, member, combine, identity, groups)                                                       \
    /* Which of two NaNs a sum keeps depends on the loop, and so on the threads. So only one comes out. */             \
    static void name##_settle_nans(Out *out, int64_t count, int64_t stride)                                            \
    {                                                                                                                  \
        NDE_ROLLED for (int64_t i = 0; i < count * stride; i += stride) out[i] =                                       \
            IS_NAN((A)out[i]) ? _Generic((A)0, double : NAN, default : 0) : out[i];                                    \
    }                                                                                                                  \
    static nde_scalar name##_line(void *restrict out, const void *restrict x, int64_t rows, int64_t cols,              \
                                  nde_scalar base, NDE_UNUSED int64_t next_bytes)                                      \
    {                                                                                                                  \
        A total = identity;                                                                                            \
        Out *to = out;                                                                                                 \
        for (const T *from = x; rows > 0; rows--, from += cols, to += cols) {                                          \
            total = identity;                                                                                          \
            for (int64_t i = groups(to, from, cols, base.member, &total, true, next_bytes); i < cols; i++) {           \
                total = combine(total, (A)from[i]);                                                                    \
                to[i] = (Out)combine(base.member, total);                                                              \
            }                                                                                                          \
            if (IS_NAN(total) || IS_NAN(base.member))                                                                  \
                name##_settle_nans(to, cols, 1);                                                                       \
        }                                                                                                              \
        return (nde_scalar){.member = total};                                                                          \
    }                                                                                                                  \
    NDE_UNUSED static nde_scalar name##_total(const void *x, int64_t count)                                            \
    {                                                                                                                  \
        A total = identity;                                                                                            \
        for (int64_t i = groups(NULL, x, count, 0, &total, false, 0); i < count; i++)                                  \
            total = combine(total, (A)NDE_ITEM(T, x));                                                                 \
        return (nde_scalar){.member = total};                                                                          \
    }                                                                                                                  \
    static void name##_columns(void *restrict out, const void *restrict x, int64_t rows, int64_t cols, int64_t stride, \
                               void *restrict room)                                                                    \
    {                                                                                                                  \
        A *totals = room;                                                                                              \
        NDE_ROLLED for (int64_t col = 0; col < cols; col++) totals[col] = identity;                                    \
        for (int64_t first = 0; first < rows && cols < NARROW; first += STRIP)                                         \
            for (int64_t col = 0, end = nde_lesser(first + STRIP, rows) * stride; col < cols; col++) {                 \
                A total = totals[col];                                                                                 \
                for (int64_t i = first * stride + col; i < end; i += stride)                                           \
                    ((Out *)out)[i] = (Out)(total = combine(total, (A)NDE_ITEM(T, x)));                                \
                totals[col] = total;                                                                                   \
            }                                                                                                          \
        for (int64_t row = 0; row < rows && cols >= NARROW; row++)                                                     \
            NDE_ROLLED for (int64_t col = 0, i = row * stride; col < cols; col++, i++)((Out *)out)[i] =                \
                (Out)(totals[col] = combine(totals[col], (A)NDE_ITEM(T, x)));                                          \
        for (int64_t col = 0; col < cols; col++)                                                                       \
            if (IS_NAN(totals[col]))                                                                                   \
                name##_settle_nans((Out *)out + col, rows, stride);                                                    \
    }

#define FLOAT_SCANS(compute, T)                                                                                        \
    SCAN(sum_##compute, T, T, double, float64, ADD, -0.0, GROUPS_##compute)                                            \
    SCAN(product_##compute, T, T, double, float64, MULTIPLY, 1, NO_GROUPS)
#define INTEGER_SCANS(name, T)                                                                                         \
    SCAN(sum_##name, T, uint64_t, uint64_t, uint64, ADD, 0, NO_GROUPS)                                                 \
    SCAN(product_##name, T, uint64_t, uint64_t, uint64, MULTIPLY, 1, NO_GROUPS)

FLOAT_SCANS(f32, float)
FLOAT_SCANS(f64, double)
INTEGER_SCANS(boolean, uint8_t)
INTEGER_SCANS(int32, int32_t)
INTEGER_SCANS(int64, int64_t)

#define ENTRY(constant, name)                                                                                          \
    [NDE_SUM][constant] = {sum_##name##_line, sum_##name##_total, sum_##name##_columns}, [NDE_PROD][constant] = {      \
                                                                                             product_##name##_line,    \
                                                                                             NULL,                     \
                                                                                             product_##name##_columns}

const nde_scan_loops NDE_FOR_THIS_ISA(nde_scan_loops) = {
    .of = {ENTRY(NDE_FLOAT32, f32), ENTRY(NDE_FLOAT64, f64), ENTRY(NDE_BOOL, boolean), ENTRY(NDE_INT32, int32),
           ENTRY(NDE_INT64, int64), ENTRY(NDE_UINT64, int64)},
};

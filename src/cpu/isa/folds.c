/* The loops of each reduction and dtype. */
#include "base/integers.h"
#include "cpu/isa/extremes.h"
#include "kernel/casts.h"
#include "kernel/scalar.h"

/* The sign and payload of a NaN depend on the order of a processor's operands, so only one NaN comes out. */
static void finish_f64(void *accumulators, int64_t count, double divisor)
{
    double *values = accumulators;
    if (divisor != 1)
        NDE_ROLLED for (int64_t i = 0; i < count; i++) values[i] /= divisor;
    NDE_ROLLED for (int64_t i = 0; i < count; i++) values[i] = values[i] != values[i] ? NAN : values[i];
}

static void finish_f32(void *accumulators, int64_t count, NDE_UNUSED double divisor)
{
    float *values = accumulators;
    NDE_ROLLED for (int64_t i = 0; i < count; i++) values[i] = values[i] != values[i] ? NAN : values[i];
}

static void finish_integers(NDE_UNUSED void *accumulators, NDE_UNUSED int64_t count, NDE_UNUSED double divisor)
{
}

static void finish_candidates(void *accumulators, int64_t count, NDE_UNUSED double divisor)
{
    NDE_ROLLED for (int64_t i = 0; i < count; i++)
    {
        int64_t position = ((const nde_candidate *)accumulators)[i].position;
        memcpy((int64_t *)accumulators + i, &position, sizeof position);
    }
}

/* ---- Sums, products and extremes: `combine(element, accumulator)` on accumulators of type A ---- */

/* Several rows at a time keep an accumulator in a register, and several streams of memory in flight. */
enum { ROWS_AT_ONCE = 8, STRIP_BYTES = 4 * NDE_CACHE_LINE };

/* The processor follows long rows by itself. Short ones, read side by side, look like no stream at all.
 * So the next group is fetched: where the rows are packed, in the order of memory. */
__attribute__((noinline)) static void fetch_next_group(const void *group, int64_t stride, int64_t cols, int64_t col,
                                                       int64_t itemsize)
{
    enum { LONG_ROW_BYTES = 4096 };
    const int64_t row_step = stride * itemsize, row_bytes = cols * itemsize, done_bytes = col * itemsize;
    if (row_bytes >= LONG_ROW_BYTES)
        return;
    int64_t strip = nde_lesser(STRIP_BYTES, row_bytes - done_bytes);
    for (int64_t row = 0; row < ROWS_AT_ONCE; row++) {
        int64_t first = row_step == row_bytes ? ROWS_AT_ONCE * done_bytes + row * strip : row * row_step + done_bytes;
        for (int64_t at = 0; at < strip; at += NDE_CACHE_LINE)
            nde_fetch(group, ROWS_AT_ONCE * row_step + first + at);
    }
    /* Or the compiler would see a function with no effect, and drop the calls. */
    __asm__ volatile("");
}

#define FOLD_COLUMNS(name, T, A, combine)                                                                              \
    NDE_INLINE void name##_group(A *restrict totals, const T *restrict x, int64_t rows, int64_t cols, int64_t stride)  \
    {                                                                                                                  \
        NDE_ROLLED for (int64_t col = 0; col < cols; col++)                                                            \
        {                                                                                                              \
            A total = totals[col];                                                                                     \
            _Pragma("GCC unroll 8") for (int64_t row = 0; row < rows; row++) total =                                   \
                (A)combine((A)x[row * stride + col], total);                                                           \
            totals[col] = total;                                                                                       \
        }                                                                                                              \
    }                                                                                                                  \
    static void name##_columns(void *totals, const void *x, int64_t rows, int64_t cols, int64_t stride,                \
                               NDE_UNUSED int64_t first, NDE_UNUSED int64_t step)                                      \
    {                                                                                                                  \
        int64_t row = 0;                                                                                               \
        for (; row + ROWS_AT_ONCE <= rows; row += ROWS_AT_ONCE)                                                        \
            for (int64_t col = 0; col < cols; col += STRIP_BYTES / (int64_t)sizeof(T)) {                               \
                const T *strip = (const T *)x + row * stride + col;                                                    \
                fetch_next_group(strip - col, stride, cols, col, sizeof(T));                                           \
                name##_group((A *)totals + col, strip, ROWS_AT_ONCE, nde_lesser(cols - col, STRIP_BYTES / sizeof(T)),  \
                             stride);                                                                                  \
            }                                                                                                          \
        for (; row < rows; row++)                                                                                      \
            name##_group(totals, (const T *)x + row * stride, 1, cols, stride);                                        \
    }

/* A loop over lanes must be vectorised before it is unrolled, or the compiler leaves it as scalars. */
#define EACH_LANE(count) _Pragma("GCC unroll 4") for (int lane = 0; lane < (count); lane++)

/* The processor's own prefetcher runs too little ahead of a single stream. */
enum { FETCH_AHEAD = 2048 };

#define FOLD_LINE(name, T, A, combine, identity, n_lanes)                                                              \
    NDE_INLINE void name##_halve(A *lanes, int half)                                                                   \
    {                                                                                                                  \
        EACH_LANE(half) lanes[lane] = (A)combine(lanes[lane + half], lanes[lane]);                                     \
    }                                                                                                                  \
    NDE_INLINE A name##_line(const T *x, int64_t count)                                                                \
    {                                                                                                                  \
        A lanes[n_lanes];                                                                                              \
        EACH_LANE(n_lanes) lanes[lane] = identity;                                                                     \
        for (; count >= (n_lanes); count -= (n_lanes), x += (n_lanes)) {                                               \
            for (size_t at = 0; at < (n_lanes) * sizeof(T); at += NDE_CACHE_LINE)                                      \
                nde_fetch(x, FETCH_AHEAD + (int64_t)at);                                                               \
            EACH_LANE(n_lanes) lanes[lane] = (A)combine((A)x[lane], lanes[lane]);                                      \
        }                                                                                                              \
        if (count) {                                                                                                   \
            EACH_LANE(n_lanes)                                                                                         \
            {                                                                                                          \
                T element = lane < (int)count ? x[lane] : (T)(identity);                                               \
                lanes[lane] = (A)combine((A)element, lanes[lane]);                                                     \
            }                                                                                                          \
        }                                                                                                              \
        _Pragma("GCC unroll 8") for (int half = (n_lanes) / 2; half; half /= 2) name##_halve(lanes, half);             \
        return lanes[0];                                                                                               \
    }

/* Integers may be folded in any order, so they take as many lanes as suit their width. */
#define FLOAT_LANES(A) NDE_LANES
#define INTEGER_LANES(A) (sizeof(A) < sizeof(int32_t) ? 2 * NDE_LANES : NDE_LANES)

#define FOLD(name, T, A, combine, identity, LANES)                                                                     \
    FOLD_COLUMNS(name, T, A, combine)                                                                                  \
    FOLD_LINE(name, T, A, combine, identity, (int)LANES(A))                                                            \
    static void name##_start(void *totals, int64_t count)                                                              \
    {                                                                                                                  \
        NDE_ROLLED for (int64_t i = 0; i < count; i++)((A *)totals)[i] = identity;                                     \
    }                                                                                                                  \
    static void name##_rows(void *totals, const void *x, int64_t rows, int64_t cols, int64_t stride)                   \
    {                                                                                                                  \
        for (int64_t row = 0; row < rows; row++)                                                                       \
            ((A *)totals)[row] = name##_line((const T *)x + row * stride, cols);                                       \
    }                                                                                                                  \
    static void name##_merge(void *restrict totals, const void *restrict others, int64_t count,                        \
                             NDE_UNUSED int64_t shift)                                                                 \
    {                                                                                                                  \
        NDE_ROLLED for (int64_t i = 0; i < count; i++)((A *)totals)[i] =                                               \
            (A)combine(NDE_ITEM(A, others), NDE_ITEM(A, totals));                                                      \
    }

/* ---- Positions of extremes ---- */

enum { CANDIDATES_AT_ONCE = 128 };

/* Loses every tie, and still has room to be shifted. */
#define NO_POSITION (INT64_MAX / 2)

#define FOLD_POSITIONS(name, extreme, dtype, T, beats, identity)                                                       \
    NDE_INLINE void name##_offer(nde_candidate *best, T value, int64_t position)                                       \
    {                                                                                                                  \
        T held = best->value.dtype;                                                                                    \
        bool wins = (int)beats(value, held) | ((int)!beats(held, value) & (position < best->position));                \
        best->value.dtype = wins ? value : held;                                                                       \
        best->position = wins ? position : best->position;                                                             \
    }                                                                                                                  \
    static void name##_start(void *best, int64_t count)                                                                \
    {                                                                                                                  \
        NDE_ROLLED for (int64_t i = 0; i < count; i++)((nde_candidate *)best)[i] =                                     \
            (nde_candidate){.value.dtype = identity, .position = NO_POSITION};                                         \
    }                                                                                                                  \
    static void name##_columns(void *best, const void *x, int64_t rows, int64_t cols, int64_t stride, int64_t first,   \
                               int64_t step)                                                                           \
    {                                                                                                                  \
        for (int64_t start = 0; start < cols; start += CANDIDATES_AT_ONCE) {                                           \
            const T *group = (const T *)x + start;                                                                     \
            int64_t count = nde_lesser(cols - start, CANDIDATES_AT_ONCE);                                              \
            T values[CANDIDATES_AT_ONCE];                                                                              \
            int32_t found_in[CANDIDATES_AT_ONCE] = {0};                                                                \
            memcpy(values, group, (size_t)count * sizeof(T));                                                          \
            for (int32_t row = 1; row < rows; row++) {                                                                 \
                NDE_ROLLED for (int64_t i = 0; i < count; i++)                                                         \
                {                                                                                                      \
                    T value = group[row * stride + i], held = values[i];                                               \
                    int32_t wins = -(int32_t)beats(value, held);                                                       \
                    values[i] = nde_##extreme(value, held);                                                            \
                    found_in[i] = (row & wins) | (found_in[i] & ~wins);                                                \
                }                                                                                                      \
            }                                                                                                          \
            NDE_ROLLED for (int64_t i = 0; i < count; i++)                                                             \
                name##_offer((nde_candidate *)best + start + i, values[i], first + found_in[i] * step);                \
        }                                                                                                              \
    }                                                                                                                  \
    static void name##_merge(void *best, const void *others, int64_t count, int64_t shift)                             \
    {                                                                                                                  \
        const nde_candidate *other = others;                                                                           \
        NDE_ROLLED for (int64_t i = 0; i < count; i++)                                                                 \
            name##_offer((nde_candidate *)best + i, other[i].value.dtype, other[i].position + shift);                  \
    }

/* The extreme comes from the fast loop for it. Then the row, by now in cache, is searched for its first match. */
#define FIND_IN_ROWS(name, extreme_rows, first_extreme, dtype, T, beats)                                               \
    static void name##_rows(void *best, const void *x, int64_t rows, int64_t cols, int64_t stride)                     \
    {                                                                                                                  \
        for (int64_t row = 0; row < rows; row++) {                                                                     \
            const T *line = (const T *)x + row * stride;                                                               \
            const int64_t at = first_extreme(line, cols);                                                              \
            if (at >= 0) {                                                                                             \
                ((nde_candidate *)best)[row] = (nde_candidate){.value.dtype = line[at], .position = at};               \
                continue;                                                                                              \
            }                                                                                                          \
            T extreme;                                                                                                 \
            extreme_rows(&extreme, line, 1, cols, 0);                                                                  \
            int32_t first = INT32_MAX;                                                                                 \
            NDE_ROLLED for (int32_t i = 0; i < (int32_t)cols; i++)                                                     \
            {                                                                                                          \
                int32_t found = i | (-(int32_t)beats(extreme, line[i]) & INT32_MAX);                                   \
                first = found < first ? found : first;                                                                 \
            }                                                                                                          \
            ((nde_candidate *)best)[row] = (nde_candidate){.value.dtype = extreme, .position = first};                 \
        }                                                                                                              \
    }

/* ---- One of each for every dtype ---- */

#define HIGHEST(dtype) nde_##dtype##_from_f32(INFINITY)
#define LOWEST(dtype) nde_##dtype##_from_f32(-INFINITY)

#define EXTREME(side, extreme, identity, dtype, T, compute, LANES)                                                     \
    FOLD(side##_##dtype, T, T, nde_##extreme##_##compute, identity, LANES)                                             \
    FOLD_POSITIONS(arg##side##_##dtype, extreme##_##compute, dtype, T, nde_beats_##extreme##_##compute, identity)      \
    FIND_IN_ROWS(arg##side##_##dtype, side##_##dtype##_rows, first_##extreme##_##compute, dtype, T,                    \
                 nde_beats_##extreme##_##compute)

#define DEFINE_FOLDS(constant, dtype, T, compute, A, add, LANES)                                                       \
    FOLD(sum_##dtype, T, A, add, 0, LANES)                                                                             \
    EXTREME(min, minimum, HIGHEST(dtype), dtype, T, compute, LANES)                                                    \
    EXTREME(max, maximum, LOWEST(dtype), dtype, T, compute, LANES)

NDE_FOR_FLOATS(DEFINE_FOLDS, double, nde_add_f64, FLOAT_LANES)
NDE_FOR_INTEGERS(DEFINE_FOLDS, uint64_t, nde_add_u64, INTEGER_LANES)
FOLD(prod_floats, double, double, nde_multiply_f64, 1, FLOAT_LANES)
FOLD(prod_integers, uint64_t, uint64_t, nde_multiply_u64, 1, INTEGER_LANES)

#ifdef __AVX2__
/* Counting bools comes here too. */
static void sum_bytes(void *totals, const void *x, int64_t rows, int64_t cols, int64_t stride)
{
    for (int64_t row = 0; row < rows; row++) {
        const uint8_t *line = (const uint8_t *)x + row * stride;
        __m256i sums = _mm256_setzero_si256();
        int64_t i = 0;
        for (; i + 32 <= cols; i += 32)
            sums += _mm256_sad_epu8(_mm256_loadu_si256((const __m256i *)(line + i)), _mm256_setzero_si256());
        uint64_t total = (uint64_t)(sums[0] + sums[1] + sums[2] + sums[3]);
        NDE_ROLLED for (; i < cols; i++) total += line[i];
        ((uint64_t *)totals)[row] = total;
    }
}

/* FOLD_LINE's order, with the lanes kept in registers through the tail. */
static void sum_floats(void *totals, const void *x, int64_t rows, int64_t cols, int64_t stride)
{
    const int64_t whole = cols & -(int64_t)NDE_LANES, rest = cols - whole;
    for (int64_t row = 0; row < rows; row++) {
        const float *line = (const float *)x + row * stride;
        vector_f64 lanes[4] = {0};
        for (int64_t i = 0; i < whole; i += NDE_LANES) {
            nde_fetch(line + i, FETCH_AHEAD);
            for (int v = 0; v < 4; v++)
                lanes[v] += load_wide_f32(line + i + 4 * v);
        }
        for (int v = 0; v < 4; v++) {
            __m128i inside = _mm_cmpgt_epi32(_mm_set1_epi32((int)rest - 4 * v), _mm_setr_epi32(0, 1, 2, 3));
            if (4 * v < rest)
                lanes[v] += _mm256_cvtps_pd(_mm_maskload_ps(line + whole + 4 * v, inside));
        }
        ((double *)totals)[row] = sum_of_lanes((lanes[0] + lanes[2]) + (lanes[1] + lanes[3]));
    }
}

#define OWN_SUM_OR(constant, otherwise)                                                                                \
    ((constant) == NDE_UINT8 ? sum_bytes : (constant) == NDE_FLOAT32 ? sum_floats : (otherwise))
#else
#define OWN_SUM_OR(constant, otherwise) otherwise
#endif

#define finish_i64 finish_integers
#define finish_u64 finish_integers

/* clang-format off */
#define ENTRY(name, A, finish) {sizeof(A), name##_start, name##_columns, name##_rows, name##_merge, finish}
#define ENTRIES(constant, dtype, T, compute, finish_sum)                             \
    [NDE_SUM][constant] = {sizeof(uint64_t), sum_##dtype##_start, sum_##dtype##_columns, \
                           OWN_SUM_OR(constant, sum_##dtype##_rows),                \
                           sum_##dtype##_merge, finish_sum},                         \
    [NDE_MIN][constant] = ENTRY(min_##dtype, T, finish_##compute),                   \
    [NDE_MAX][constant] = ENTRY(max_##dtype, T, finish_##compute),                   \
    [NDE_ARGMIN][constant] = ENTRY(argmin_##dtype, nde_candidate, finish_candidates), \
    [NDE_ARGMAX][constant] = ENTRY(argmax_##dtype, nde_candidate, finish_candidates),

const nde_fold_loops NDE_FOR_THIS_ISA(nde_fold_loops) = {{
    NDE_FOR_FLOATS(ENTRIES, finish_f64)
    NDE_FOR_INTEGERS(ENTRIES, finish_integers)
    [NDE_PROD][NDE_FLOAT64] = ENTRY(prod_floats, double, finish_f64),
    [NDE_PROD][NDE_INT64] = ENTRY(prod_integers, uint64_t, finish_integers),
    [NDE_PROD][NDE_UINT64] = ENTRY(prod_integers, uint64_t, finish_integers),
}};
/* clang-format on */

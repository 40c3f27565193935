/* The loops of each reduction and dtype. */
#include "backend/casts.h"
#include "backend/scalar.h"
#include "base/integers.h"
#include "cpu/reduce/candidates.h"
#include "cpu/reduce/float_folds.h"
#include "cpu/reduce/loops.h"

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

/* ---- Sums, products and extremes: `combine(element, accumulator)` on accumulators of type A ---- */

/* Several rows at a time keep an accumulator in a register, and several streams of memory in flight. */
enum { ROWS_AT_ONCE = NDE_IS_FALLBACK ? 2 : 8, STRIP_BYTES = 4 * NDE_CACHE_LINE };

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

#define WIDENS_FLOATS(T, A) (sizeof(T) == 4 && _Generic((A)0, double : true, default : false))

#define FOLD_COLUMNS(name, T, A, combine, widens)                                                                      \
    NDE_INLINE void name##_group(A *restrict totals, const T *restrict x, int64_t rows, int64_t cols, int64_t stride)  \
    {                                                                                                                  \
        const int64_t done =                                                                                           \
            (widens) ? sum_columns_widened((double *)totals, (const float *)x, rows, cols, stride) : 0;                \
        NDE_ROLLED for (int64_t col = done; col < cols; col++)                                                         \
        {                                                                                                              \
            A total = totals[col];                                                                                     \
            _Pragma("GCC unroll 8") for (int64_t row = 0; row < rows; row++) total =                                   \
                (A)combine((A)x[row * stride + col], total);                                                           \
            totals[col] = total;                                                                                       \
        }                                                                                                              \
    }                                                                                                                  \
    __attribute__((noinline)) static void name##_columns(void *totals, const void *x, int64_t rows, int64_t cols,      \
                                                         int64_t stride, NDE_UNUSED int64_t first,                     \
                                                         NDE_UNUSED int64_t step, bool is_far)                         \
    {                                                                                                                  \
        int64_t row = 0;                                                                                               \
        for (; row + ROWS_AT_ONCE <= rows; row += ROWS_AT_ONCE)                                                        \
            for (int64_t col = 0; col < cols; col += STRIP_BYTES / (int64_t)sizeof(T)) {                               \
                const T *strip = (const T *)x + row * stride + col;                                                    \
                if (is_far)                                                                                            \
                    fetch_next_group(strip - col, stride, cols, col, sizeof(T));                                       \
                name##_group((A *)totals + col, strip, ROWS_AT_ONCE, nde_lesser(cols - col, STRIP_BYTES / sizeof(T)),  \
                             stride);                                                                                  \
            }                                                                                                          \
        for (; row < rows; row++)                                                                                      \
            name##_group(totals, (const T *)x + row * stride, 1, cols, stride);                                        \
    }

/* A loop over lanes must be vectorised before it is unrolled, or the compiler leaves it as scalars. */
#define EACH_LANE(count) _Pragma("GCC unroll 4") for (int lane = 0; lane < (count); lane++)

/* Left to itself, the compiler loads whole vectors of float32 and takes them apart. */
NDE_INLINE void add_widened(double *totals, const float *x)
{
#pragma GCC unroll 8
    for (int lane = 0; lane < NDE_LANES; lane += LANES_f64)
        store_f64(totals + lane, load_wide_f32(x + lane) + load_f64(totals + lane));
}

#define FOLD_TOGETHER(name, T, A, combine, widens)                                                                     \
    NDE_INLINE void name##_lanes(A *restrict totals, const T *restrict x)                                              \
    {                                                                                                                  \
        if (widens)                                                                                                    \
            add_widened((double *)totals, (const float *)x);                                                           \
        else                                                                                                           \
            EACH_LANE(NDE_LANES) totals[lane] = (A)combine((A)x[lane], totals[lane]);                                  \
    }                                                                                                                  \
    NDE_UNUSED static void name##_together(void *totals, int64_t total_gap, const void *x, int64_t gap, int64_t rows,  \
                                           int64_t cols, int64_t stride)                                               \
    {                                                                                                                  \
        const int64_t whole = cols & -(int64_t)NDE_LANES;                                                              \
        for (int64_t row = 0; row < rows; row++) {                                                                     \
            const T *line = (const T *)x + row * stride;                                                               \
            for (int64_t col = 0; col < whole; col += NDE_LANES) {                                                     \
                _Pragma("GCC unroll 4") for (int way = 0; way < NDE_MOST_WAYS; way++)                                  \
                {                                                                                                      \
                    for (size_t at = 0; at < NDE_LANES * sizeof(T); at += NDE_CACHE_LINE)                              \
                        nde_fetch(line + way * gap + col, NDE_FETCH_AHEAD_TOGETHER + (int64_t)at);                     \
                    name##_lanes((A *)totals + way * total_gap + col, line + way * gap + col);                         \
                }                                                                                                      \
            }                                                                                                          \
            for (int way = 0; way < NDE_MOST_WAYS && whole < cols; way++)                                              \
                name##_columns((A *)totals + way * total_gap + whole, line + way * gap + whole, 1, cols - whole, 0, 0, \
                               0, false);                                                                              \
        }                                                                                                              \
    }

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
                nde_fetch(x, NDE_FETCH_AHEAD + (int64_t)at);                                                           \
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
#define INTEGER_LANES(A) (sizeof(A) < sizeof(int32_t) ? NDE_CACHE_LINE / sizeof(A) : NDE_LANES)

#define FOLD(name, T, A, combine, identity, LANES)                                                                     \
    FOLD_COLUMNS(name, T, A, combine, WIDENS_FLOATS(T, A))                                                             \
    FOLD_TOGETHER(name, T, A, combine, WIDENS_FLOATS(T, A))                                                            \
    FOLD_LINE(name, T, A, combine, identity, (int)LANES(A))                                                            \
    static void name##_start(void *totals, int64_t count)                                                              \
    {                                                                                                                  \
        NDE_ROLLED for (int64_t i = 0; i < count; i++)((A *)totals)[i] = identity;                                     \
    }                                                                                                                  \
    NDE_UNUSED static void name##_extend(void *restrict lanes, const void *restrict x, int64_t count)                  \
    {                                                                                                                  \
        for (int64_t i = 0; i < count; i += NDE_LANES)                                                                 \
            name##_lanes(lanes, (const T *)x + i);                                                                     \
    }                                                                                                                  \
    NDE_UNUSED static void name##_rows(void *totals, const void *x, int64_t rows, int64_t cols, int64_t stride)        \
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

/* The square rounds to the element's own dtype, as a step would. */
#define SQUARES(constant, dtype, T, compute, A)                                                                        \
    NDE_INLINE A add_square_##compute(A x, A total)                                                                    \
    {                                                                                                                  \
        return (A)((T)x * (T)x) + total;                                                                               \
    }                                                                                                                  \
    FOLD_COLUMNS(squares_##dtype, T, A, add_square_##compute, false)                                                   \
    FOLD_TOGETHER(squares_##dtype, T, A, add_square_##compute, false)
NDE_FOR_FLOATS(SQUARES, double)

#define SQUARES_ENTRY(dtype)                                                                                           \
    {                                                                                                                  \
        sizeof(double), sum_##dtype##_start, squares_##dtype##_columns, squares_##dtype##_in_vectors, NULL,            \
            squares_##dtype##_extend_vectors, squares_##dtype##_together, sum_##dtype##_merge, finish_f64              \
    }
#define INTEGER_SUM_ROWS(constant, dtype) ((constant) == NDE_UINT8 ? sum_bytes : sum_##dtype##_rows)
#define FLOAT_ROWS(name) name##_in_vectors, name##_in_order, name##_extend_vectors, name##_together
#else
#define SQUARES_ENTRY(dtype)                                                                                           \
    {                                                                                                                  \
        0                                                                                                              \
    }
#define INTEGER_SUM_ROWS(constant, dtype) sum_##dtype##_rows
#define FLOAT_ROWS(name) name##_rows, NULL, name##_extend, name##_together
#endif

/* clang-format off */
#define ENTRY(name, A, finish, ...) {sizeof(A), name##_start, name##_columns, __VA_ARGS__, name##_merge, finish}
#define IN_ANY_ORDER(name, A, finish) ENTRY(name, A, finish, name##_rows, NULL, NULL, NULL)
/* Narrower integers take longer to fold than to fetch. */
#define INTEGERS(name, T, A, rows) ENTRY(name, A, finish_integers, rows, NULL, NULL, sizeof(T) >= 4 && !NDE_IS_FALLBACK ? name##_together : NULL)
#define POSITIONS(constant, dtype)                                                               \
    [NDE_ARGMIN][constant] = IN_ANY_ORDER(argmin_##dtype, nde_candidate, finish_candidates),     \
    [NDE_ARGMAX][constant] = IN_ANY_ORDER(argmax_##dtype, nde_candidate, finish_candidates),
#define FLOAT_ENTRIES(constant, dtype, T, compute, A)                                            \
    [NDE_SUM][constant] = ENTRY(sum_##dtype, A, finish_f64, FLOAT_ROWS(sum_##dtype)),            \
    [NDE_MIN][constant] = ENTRY(min_##dtype, T, finish_##compute, FLOAT_ROWS(min_##dtype)),      \
    [NDE_MAX][constant] = ENTRY(max_##dtype, T, finish_##compute, FLOAT_ROWS(max_##dtype)),      \
    POSITIONS(constant, dtype)
#define INTEGER_ENTRIES(constant, dtype, T, compute, A)                                          \
    [NDE_SUM][constant] = INTEGERS(sum_##dtype, T, A, INTEGER_SUM_ROWS(constant, dtype)), \
    [NDE_MIN][constant] = INTEGERS(min_##dtype, T, T, min_##dtype##_rows),                         \
    [NDE_MAX][constant] = INTEGERS(max_##dtype, T, T, max_##dtype##_rows),                         \
    POSITIONS(constant, dtype)

const nde_fold_loops NDE_FOR_THIS_ISA(nde_fold_loops) = {{
    NDE_FOR_FLOATS(FLOAT_ENTRIES, double)
    NDE_FOR_INTEGERS(INTEGER_ENTRIES, uint64_t)
    [NDE_PROD][NDE_FLOAT64] = ENTRY(prod_floats, double, finish_f64, prod_floats_rows, NULL, prod_floats_extend, NULL),
    [NDE_PROD][NDE_INT64] = IN_ANY_ORDER(prod_integers, uint64_t, finish_integers),
    [NDE_PROD][NDE_UINT64] = IN_ANY_ORDER(prod_integers, uint64_t, finish_integers),
}, {SQUARES_ENTRY(float32), SQUARES_ENTRY(float64)}};
/* clang-format on */

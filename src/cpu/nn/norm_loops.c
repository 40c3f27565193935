/* Softmax, its logarithm, logsumexp, and layer and RMS norms, of rows that are in cache. */
#include "cpu/map/loops.h"
#include "cpu/nn/loops.h"
#include "cpu/simd/exponential.h"
#include "cpu/simd/vectors.h"

#include <string.h>

/* Rows are taken this many at a time, one pass after another, so that one's last sums need not be waited for. */
enum { GROUP = NDE_LANES, EXP_LANES = 8 };

#define EACH_LANE(count) NDE_ROLLED for (int lane = 0; lane < (count); lane++)

/* Silences the lanes of a last vector that have been summed already. */
static const double last_lanes[2 * EXP_LANES] = {0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1};

/* Turns sums of raised exponentials into what each element is multiplied by, or has taken off. For a logarithm they
 * lack the largest element's own 1, which would round the small ones away. */
static void finish_totals(double *totals, int64_t count, double raised_by, bool gives_logarithm)
{
    double plain[NDE_TURNED_ROWS];
    for (int64_t i = 0; i < count; i++)
        plain[i] = gives_logarithm ? totals[i] * (1 / raised_by) : 1 / totals[i];
    if (gives_logarithm)
        NDE_FOR_THIS_ISA(nde_step_loops).arithmetic[NDE_STEP_LOG1P][NDE_FLOAT64](totals, plain, NULL, NULL, count);
    else
        memcpy(totals, plain, (size_t)count * sizeof *totals);
}

#ifdef __AVX2__
#define LARGER_f32 _mm256_max_ps
#define LARGER_f64 _mm256_max_pd
#elif defined(__x86_64__)
#define LARGER_f32 _mm_max_ps
#define LARGER_f64 _mm_max_pd
#else
#define LARGER(V, a, b) (V)(((__typeof__(a > b))a & (a > b)) | ((__typeof__(a > b))b & ~(a > b)))
#define LARGER_f32(a, b) LARGER(vector_f32, (a), (b))
#define LARGER_f64(a, b) LARGER(vector_f64, (a), (b))
#endif

/* ---- Long rows. The last vector is moved back to end with the row. A NaN spreads through the sum. ---- */

/* float64 has nothing wider to add up in, so longer rows of it are summed by halves. */
enum { LONGEST_RUN = 256 };
static double sum_by_halves(const double *x, int64_t n, double centre, double *squares);

#define SOFTMAX_ROWS(compute, T)                                                                                       \
    NDE_INLINE T largest_##compute(const T *x, int64_t n)                                                              \
    {                                                                                                                  \
        enum { W = LANES_##compute };                                                                                  \
        vector_##compute a = load_##compute(x + n - W), b = load_##compute(x + n - 2 * W);                             \
        for (int64_t i = 0; i + 2 * W < n; i += 2 * W) {                                                               \
            a = LARGER_##compute(a, load_##compute(x + i));                                                            \
            b = LARGER_##compute(b, load_##compute(x + i + W));                                                        \
        }                                                                                                              \
        a = LARGER_##compute(a, b);                                                                                    \
        T largest = a[0];                                                                                              \
        for (int lane = 1; lane < W; lane++)                                                                           \
            largest = a[lane] > largest ? a[lane] : largest;                                                           \
        return largest;                                                                                                \
    }                                                                                                                  \
    NDE_INLINE void exponentiate_##compute(T *restrict out, const T *restrict x, int64_t n, T largest, int64_t ahead)  \
    {                                                                                                                  \
        for (int64_t i = 0; i + 2 * EXP_LANES <= n; i += 2 * EXP_LANES) {                                              \
            for (size_t line = 0; line < 2 * EXP_LANES * sizeof(T); line += NDE_CACHE_LINE) {                          \
                nde_fetch(x + i, ahead + (int64_t)line);                                                               \
                nde_fetch(out + i, ahead + (int64_t)line);                                                             \
            }                                                                                                          \
            _Pragma("GCC unroll 4") for (int lane = 0; lane < 2 * EXP_LANES; lane++) out[i + lane] =                   \
                raised_exp_##compute(x[i + lane] - largest);                                                           \
        }                                                                                                              \
        for (int64_t i = n - EXP_LANES; i > (n & -2 * EXP_LANES) - EXP_LANES; i -= EXP_LANES)                          \
            EACH_LANE(EXP_LANES) out[i + lane] = raised_exp_##compute(x[i + lane] - largest);                          \
    }                                                                                                                  \
    /* The sum of the elements less `centre`, and of the squares of those. */                                          \
    NDE_INLINE double sum_##compute(const T *x, int64_t n, double centre, double *squares)                             \
    {                                                                                                                  \
        if (sizeof(T) == 8 && n > LONGEST_RUN)                                                                         \
            return sum_by_halves((const double *)x, n, centre, squares);                                               \
        vector_f64 sums[4] = {0}, square_sums[4] = {0};                                                                \
        int64_t i = 0;                                                                                                 \
        for (; i + 4 * LANES_f64 <= n; i += 4 * LANES_f64)                                                             \
            for (int k = 0; k < 4; k++) {                                                                              \
                vector_f64 v = load_wide_##compute(x + i + k * LANES_f64) - centre;                                    \
                sums[k] += v;                                                                                          \
                square_sums[k] = multiply_add_f64(v, v, square_sums[k]);                                               \
            }                                                                                                          \
        for (; i < n; i += LANES_f64) {                                                                                \
            int64_t at = i + LANES_f64 < n ? i : n - LANES_f64;                                                        \
            vector_f64 v = (load_wide_##compute(x + at) - centre) * load_f64(last_lanes + EXP_LANES + at - i);         \
            sums[0] += v;                                                                                              \
            square_sums[0] = multiply_add_f64(v, v, square_sums[0]);                                                   \
        }                                                                                                              \
        if (squares)                                                                                                   \
            *squares = sum_of_lanes((square_sums[0] + square_sums[1]) + (square_sums[2] + square_sums[3]));            \
        return sum_of_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));                                                \
    }                                                                                                                  \
    NDE_ONE_COPY static double total_##compute(const T *x, int64_t n)                                                  \
    {                                                                                                                  \
        return sum_##compute(x, n, 0, NULL);                                                                           \
    }                                                                                                                  \
    /* `total` less the largest element's 1. Where that would cancel, the other powers are added up again. */          \
    static double excess_##compute(T *powers, int64_t n, double total)                                                 \
    {                                                                                                                  \
        if (!(total < RAISED_BY_##compute * (sizeof(T) == 4 ? 1 + 0x1p-20 : 1.5)))                                     \
            return total - RAISED_BY_##compute;                                                                        \
        for (int64_t next = 0; next < n; next += LANES_##compute) {                                                    \
            T *at = powers + (next + LANES_##compute < n ? next : n - LANES_##compute);                                \
            const vector_##compute v = load_##compute(at);                                                             \
            const __typeof__(v > v) counts = (v > RAISED_NOTHING_##compute) & (v < (T)RAISED_BY_##compute);            \
            store_##compute(at, (vector_##compute)((__typeof__(counts))v & counts));                                   \
        }                                                                                                              \
        return total_##compute(powers, n);                                                                             \
    }                                                                                                                  \
    static void softmax_rows_##compute(const nde_norm *norm, void *restrict to, const void *restrict from,             \
                                       int64_t rows)                                                                   \
    {                                                                                                                  \
        enum { W = LANES_##compute };                                                                                  \
        const int64_t n = norm->n;                                                                                     \
        const bool gives_logarithm = norm->kind == NDE_LOG_SOFTMAX;                                                    \
        T largest[GROUP];                                                                                              \
        double totals[GROUP] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};                                       \
        for (int64_t row = 0; row < rows; row++)                                                                       \
            largest[row] = largest_##compute((const T *)from + row * n, n);                                            \
        for (int64_t row = 0; row < rows; row++)                                                                       \
            exponentiate_##compute((T *)to + row * n, (const T *)from + row * n, n, largest[row],                      \
                                   rows * n * (int64_t)sizeof(T));                                                     \
        for (int64_t row = 0; row < rows; row++)                                                                       \
            totals[row] = total_##compute((T *)to + row * n, n);                                                       \
        for (int64_t row = 0; gives_logarithm && row < rows; row++)                                                    \
            totals[row] = excess_##compute((T *)to + row * n, n, totals[row]);                                         \
        finish_totals(totals, GROUP, RAISED_BY_##compute, gives_logarithm);                                            \
        if (norm->gives_shift) {                                                                                       \
            NDE_ROLLED for (int64_t row = 0; row < rows; row++)                                                        \
            {                                                                                                          \
                ((T *)to)[row] = (T)(largest[row] + totals[row]);                                                      \
                NDE_STAY_SCALAR();                                                                                     \
            }                                                                                                          \
            return;                                                                                                    \
        }                                                                                                              \
        for (int64_t row = 0; row < rows; row++) {                                                                     \
            const T *x = (const T *)from + row * n, by = (T)totals[row];                                               \
            T *out = (T *)to + row * n;                                                                                \
            vector_##compute last =                                                                                    \
                gives_logarithm ? load_##compute(x + n - W) - largest[row] - by : load_##compute(out + n - W) * by;    \
            for (int64_t i = 0; i + W < n; i += W)                                                                     \
                store_##compute(out + i, gives_logarithm ? load_##compute(x + i) - largest[row] - by                   \
                                                         : load_##compute(out + i) * by);                              \
            store_##compute(out + n - W, last);                                                                        \
        }                                                                                                              \
    }

/* float64 has digits to spare for the variance of float32 about any element. It needs the mean for its own.
 * The mean is taken off in two parts, so that float32 arithmetic does not lose what its rounding would. */
#define LAYER_NORM_ROWS(compute, T)                                                                                    \
    static void layer_norm_rows_##compute(const nde_norm *norm, void *restrict to, const void *restrict from,          \
                                          int64_t rows)                                                                \
    {                                                                                                                  \
        enum { W = LANES_##compute };                                                                                  \
        const int64_t n = norm->n, ahead = rows * n * (int64_t)sizeof(T);                                              \
        const T *weights = norm->weights, *biases = norm->biases;                                                      \
        const double share = 1 / (double)n;                                                                            \
        double centres[GROUP], shifts[GROUP], scales[GROUP];                                                           \
        for (int64_t row = 0; row < rows; row++) {                                                                     \
            const T *x = (const T *)from + row * n;                                                                    \
            centres[row] = x[0] + (sizeof(T) == 8 ? sum_##compute(x, n, x[0], NULL) * share : 0);                      \
            shifts[row] = sum_##compute(x, n, centres[row], &scales[row]) * share;                                     \
        }                                                                                                              \
        for (int64_t row = 0; row < rows; row++) {                                                                     \
            double variance = scales[row] * share - shifts[row] * shifts[row];                                         \
            scales[row] = 1 / sqrt((variance < 0 ? 0 : variance) + norm->epsilon);                                     \
        }                                                                                                              \
        for (int64_t row = 0; row < rows; row++) {                                                                     \
            const T *x = (const T *)from + row * n;                                                                    \
            T *out = (T *)to + row * n;                                                                                \
            if (sizeof(T) == 4 && !(scales[row] > 1e-30 && scales[row] < 1e30)) {                                      \
                for (int64_t i = 0; i < n; i++)                                                                        \
                    out[i] = (T)((x[i] - centres[row] - shifts[row]) * scales[row]) * weights[i] + biases[i];          \
                continue;                                                                                              \
            }                                                                                                          \
            const T high = (T)(centres[row] + shifts[row]), low = (T)(centres[row] - high + shifts[row]);              \
            const T scale = (T)scales[row];                                                                            \
            for (int64_t next = 0; next < n; next += W) {                                                              \
                int64_t i = next + W < n ? next : n - W;                                                               \
                nde_fetch(x + i, ahead);                                                                               \
                store_##compute(out + i, (load_##compute(x + i) - high - low) * scale * load_##compute(weights + i) +  \
                                             load_##compute(biases + i));                                              \
            }                                                                                                          \
        }                                                                                                              \
    }

/* A scale near the ends of float32 is applied in float64. */
#define RMS_NORM_ROWS(compute, T)                                                                                      \
    static double plain_squares_##compute(const T *x, int64_t n)                                                       \
    {                                                                                                                  \
        double squares = 0;                                                                                            \
        NDE_ROLLED for (int64_t i = 0; i < n; i++) squares += (double)x[i] * x[i];                                     \
        return squares;                                                                                                \
    }                                                                                                                  \
    static void rms_norm_rows_##compute(const nde_norm *norm, void *restrict to, const void *restrict from,            \
                                        int64_t rows)                                                                  \
    {                                                                                                                  \
        enum { W = LANES_##compute };                                                                                  \
        const int64_t n = norm->n, ahead = rows * n * (int64_t)sizeof(T);                                              \
        const T *weights = norm->weights;                                                                              \
        double scales[GROUP];                                                                                          \
        for (int64_t row = 0; row < rows; row++) {                                                                     \
            double squares;                                                                                            \
            sum_##compute((const T *)from + row * n, n, 0, &squares);                                                  \
            /* The silenced lanes of a last vector turn an infinity into NaN. */                                       \
            squares = isnan(squares) ? plain_squares_##compute((const T *)from + row * n, n) : squares;                \
            scales[row] = 1 / sqrt(squares / (double)n + norm->epsilon);                                               \
        }                                                                                                              \
        for (int64_t row = 0; row < rows; row++) {                                                                     \
            const T *x = (const T *)from + row * n;                                                                    \
            T *out = (T *)to + row * n;                                                                                \
            if (sizeof(T) == 4 && !(scales[row] > 1e-30 && scales[row] < 1e30)) {                                      \
                for (int64_t i = 0; i < n; i++)                                                                        \
                    out[i] = (T)(x[i] * scales[row]) * weights[i];                                                     \
                continue;                                                                                              \
            }                                                                                                          \
            const T scale = (T)scales[row];                                                                            \
            for (int64_t next = 0; next < n; next += W) {                                                              \
                int64_t i = next + W < n ? next : n - W;                                                               \
                nde_fetch(x + i, ahead);                                                                               \
                store_##compute(out + i, load_##compute(x + i) * scale * load_##compute(weights + i));                 \
            }                                                                                                          \
        }                                                                                                              \
    }

/* ---- Short rows, turned so that each is a column ---- */

#define EACH_COLUMN NDE_ROLLED for (int col = 0; col < NDE_TURNED_ROWS; col++)
#define EACH_ELEMENT                                                                                                   \
    for (int64_t i = 0; i < norm->n; i++)                                                                              \
    EACH_COLUMN

#define DEVIATION (x[i][col] - centres[col] - shifts[col])

#define TURNED(compute, T)                                                                                             \
    static void softmax_turned_##compute(const nde_norm *norm, void *tile)                                             \
    {                                                                                                                  \
        T(*x)[NDE_TURNED_ROWS] = tile, largest[NDE_TURNED_ROWS];                                                       \
        double totals[NDE_TURNED_ROWS] = {0};                                                                          \
        EACH_COLUMN largest[col] = x[0][col];                                                                          \
        EACH_ELEMENT largest[col] = x[i][col] > largest[col] ? x[i][col] : largest[col];                               \
        if (norm->kind == NDE_LOG_SOFTMAX) {                                                                           \
            /* Each power joins the sum unless it is the largest so far, which stays out in the place of the last. */  \
            T top[NDE_TURNED_ROWS] = {0};                                                                              \
            EACH_ELEMENT                                                                                               \
            {                                                                                                          \
                const T power = raised_exp_##compute(x[i][col] -= largest[col]);                                       \
                const T lesser = top[col] < power ? top[col] : power;                                                  \
                totals[col] += lesser;                                                                                 \
                top[col] = power > top[col] ? power : top[col];                                                        \
            }                                                                                                          \
        } else {                                                                                                       \
            EACH_ELEMENT totals[col] += x[i][col] = raised_exp_##compute(x[i][col] - largest[col]);                    \
        }                                                                                                              \
        finish_totals(totals, NDE_TURNED_ROWS, RAISED_BY_##compute, norm->kind == NDE_LOG_SOFTMAX);                    \
        if (norm->gives_shift) {                                                                                       \
            EACH_COLUMN x[0][col] = (T)(largest[col] + totals[col]);                                                   \
            return;                                                                                                    \
        }                                                                                                              \
        EACH_COLUMN largest[col] = (T)totals[col];                                                                     \
        EACH_ELEMENT x[i][col] = norm->kind == NDE_LOG_SOFTMAX ? x[i][col] - largest[col] : x[i][col] * largest[col];  \
    }                                                                                                                  \
    static void layer_norm_turned_##compute(const nde_norm *norm, void *restrict tile)                                 \
    {                                                                                                                  \
        T(*x)[NDE_TURNED_ROWS] = tile;                                                                                 \
        const T *weights = norm->weights, *biases = norm->biases;                                                      \
        double centres[NDE_TURNED_ROWS], shifts[NDE_TURNED_ROWS] = {0}, scales[NDE_TURNED_ROWS] = {0};                 \
        EACH_COLUMN centres[col] = x[0][col];                                                                          \
        EACH_ELEMENT shifts[col] += x[i][col] - centres[col];                                                          \
        EACH_COLUMN shifts[col] /= (double)norm->n;                                                                    \
        EACH_ELEMENT scales[col] += DEVIATION * DEVIATION;                                                             \
        EACH_COLUMN scales[col] = 1 / sqrt(scales[col] / (double)norm->n + norm->epsilon);                             \
        EACH_ELEMENT x[i][col] = (T)(DEVIATION * scales[col]) * weights[i] + biases[i];                                \
    }

#define RMS_NORM_TURNED(compute, T)                                                                                    \
    static void rms_norm_turned_##compute(const nde_norm *norm, void *restrict tile)                                   \
    {                                                                                                                  \
        T(*x)[NDE_TURNED_ROWS] = tile;                                                                                 \
        const T *weights = norm->weights;                                                                              \
        double scales[NDE_TURNED_ROWS] = {0};                                                                          \
        EACH_ELEMENT scales[col] += (double)x[i][col] * x[i][col];                                                     \
        EACH_COLUMN scales[col] = 1 / sqrt(scales[col] / (double)norm->n + norm->epsilon);                             \
        EACH_ELEMENT x[i][col] = (T)(x[i][col] * scales[col]) * weights[i];                                            \
    }

#define NORMS(compute, T)                                                                                              \
    SOFTMAX_ROWS(compute, T)                                                                                           \
    LAYER_NORM_ROWS(compute, T) RMS_NORM_ROWS(compute, T) TURNED(compute, T) RMS_NORM_TURNED(compute, T)
NORMS(f32, float)
NORMS(f64, double)

static double sum_by_halves(const double *x, int64_t n, double centre, double *squares)
{
    const int64_t half = n / 2 & -4 * LANES_f64;
    double left_squares, right_squares;
    const double left = sum_f64(x, half, centre, &left_squares),
                 right = sum_f64(x + half, n - half, centre, &right_squares);
    if (squares)
        *squares = left_squares + right_squares;
    return left + right;
}

const nde_norm_loops NDE_FOR_THIS_ISA(nde_norm_loops) = {
    .softmax = {{softmax_rows_f32, softmax_turned_f32}, {softmax_rows_f64, softmax_turned_f64}},
    .layer_norm = {{layer_norm_rows_f32, layer_norm_turned_f32}, {layer_norm_rows_f64, layer_norm_turned_f64}},
    .rms_norm = {{rms_norm_rows_f32, rms_norm_turned_f32}, {rms_norm_rows_f64, rms_norm_turned_f64}},
};

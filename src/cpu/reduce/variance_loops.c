/* The sums of squared deviations of several rows, read side by side. */
#include "base/integers.h"
#include "cpu/reduce/loops.h"
#include "cpu/simd/vectors.h"

#include <math.h>

enum { WAYS = NDE_MOST_WAYS };

/* Runs this long are summed apart, which keeps the rounding errors of float64 small. */
enum { RUN = 256 };

#define EACH(i, end) _Pragma("GCC unroll 8") for (int i = 0; i < (end); i++)

/* float64 has digits to spare for the variance of float32 about any element. It needs the mean for its own. */
#define VARIANCE(compute, T)                                                                                           \
    NDE_INLINE void moments_##compute(double *sums, double *squares, const T *const *x, int64_t n,                     \
                                      const double *centres)                                                           \
    {                                                                                                                  \
        const int64_t whole = n & -(int64_t)NDE_LANES;                                                                 \
        EACH(way, WAYS) sums[way] = squares[way] = 0;                                                                  \
        for (int64_t first = 0; first < whole; first += RUN) {                                                         \
            vector_f64 sum[WAYS] = {0}, square[WAYS] = {0};                                                            \
            for (int64_t i = first, end = nde_lesser(first + RUN, whole); i < end; i += NDE_LANES)                     \
                EACH(way, WAYS)                                                                                        \
                {                                                                                                      \
                    EACH(line, (int)sizeof(T) / 4)                                                                     \
                    nde_fetch(x[way] + i, NDE_FETCH_AHEAD_TOGETHER + line * NDE_CACHE_LINE);                           \
                    EACH(v, NDE_LANES / LANES_f64)                                                                     \
                    {                                                                                                  \
                        const vector_f64 deviation = load_wide_##compute(x[way] + i + v * LANES_f64) - centres[way];   \
                        sum[way] += deviation;                                                                         \
                        square[way] += deviation * deviation;                                                          \
                    }                                                                                                  \
                }                                                                                                      \
            EACH(way, WAYS) sums[way] += sum_of_lanes(sum[way]), squares[way] += sum_of_lanes(square[way]);            \
        }                                                                                                              \
        NDE_ROLLED for (int64_t i = whole; i < n; i++) EACH(way, WAYS)                                                 \
        {                                                                                                              \
            const double deviation = x[way][i] - centres[way];                                                         \
            sums[way] += deviation;                                                                                    \
            squares[way] += deviation * deviation;                                                                     \
        }                                                                                                              \
    }                                                                                                                  \
    static void deviations_##compute(double *out, const void *const *rows, int64_t n)                                  \
    {                                                                                                                  \
        const T *x[WAYS];                                                                                              \
        double centres[WAYS], sums[WAYS], squares[WAYS];                                                               \
        EACH(way, WAYS) x[way] = rows[way], centres[way] = *x[way];                                                    \
        NDE_ROLLED for (size_t pass = 0; pass < sizeof(T) / 4; pass++)                                                 \
        {                                                                                                              \
            moments_##compute(sums, squares, x, n, centres);                                                           \
            EACH(way, WAYS) centres[way] += sums[way] / (double)n;                                                     \
        }                                                                                                              \
        EACH(way, WAYS)                                                                                                \
        {                                                                                                              \
            const double excess =                                                                                      \
                squares[way] == INFINITY && isfinite(sums[way]) ? 0 : sums[way] * (sums[way] / (double)n);             \
            out[way] = squares[way] < excess ? 0 : squares[way] - excess;                                              \
        }                                                                                                              \
    }

VARIANCE(f32, float)
VARIANCE(f64, double)

const nde_variance_loops NDE_FOR_THIS_ISA(nde_variance_loops) = {{deviations_f32, deviations_f64}};

/* Softmax and layer norm on turned rows, whole vectors and every remainder, against long double. */
#include "cpu/kernels.h"
#include "support/engines.h"

#include <float.h>
#include <math.h>

typedef enum { SOFTMAX, LOG_SOFTMAX, LAYER_NORM } norm;

enum { N_ROW_KINDS = 9 };

/* All are exact in float32. */
static double element(int64_t row, int64_t i, int64_t n, uint64_t *state)
{
    const double x = round(next_real(state) * 256) / 64;
    const bool is_last = i == n - 1;
    switch (row % N_ROW_KINDS) {
    case 0:
        return x + 65536;
    case 1:
        return x * 32;
    case 2:
        return x * 256;
    case 3:
        return is_last ? NAN : x;
    case 4:
        return i % 2 ? -INFINITY : x;
    case 5:
        return is_last ? INFINITY : x;
    case 6:
        return x * 0x1p125;
    case 7:
        return 3;
    default:
        return x;
    }
}

static void reference(norm kind, const double *x, const double *weights, int64_t n, long double *want)
{
    long double largest = -INFINITY, mean = 0, total = 0;
    for (int64_t i = 0; i < n; i++) {
        largest = x[i] > largest ? x[i] : largest;
        mean += (long double)x[i] - x[0];
    }
    mean /= n;
    for (int64_t i = 0; i < n; i++)
        total += kind == LAYER_NORM ? powl((long double)x[i] - x[0] - mean, 2) : expl(x[i] - largest);
    for (int64_t i = 0; i < n; i++)
        want[i] = kind == SOFTMAX ? expl(x[i] - largest) / total
                  : kind == LOG_SOFTMAX
                      ? x[i] - largest - logl(total)
                      : ((long double)x[i] - x[0] - mean) / sqrtl(total / n + 1e-5) * weights[i] + weights[n + i];
}

static nde_array *compute(nde_scope *s, norm kind, nde_dtype dtype, const double *x, const double *weights,
                          int64_t rows, int64_t n)
{
    nde_array *a = nde_astype(s, nde_from_host(s, x, rows * n, NDE_FLOAT64, NDE_SHAPE(rows, n)), dtype);
    nde_array *result = kind == SOFTMAX ? nde_softmax(s, a, 1)
                        : kind == LOG_SOFTMAX
                            ? nde_log_softmax(s, a, 1)
                            : nde_layer_norm(s, a, nde_from_host(s, weights, n, NDE_FLOAT64, &n, 1),
                                             nde_from_host(s, weights + n, n, NDE_FLOAT64, &n, 1), 1e-5);
    return nde_astype(s, result, NDE_FLOAT64);
}

static void expect_rows(nde_scope *alone, nde_scope *shared, norm kind, nde_dtype dtype, int64_t rows, int64_t n)
{
    const bool narrow = dtype == NDE_FLOAT32;
    const long double unit = narrow ? FLT_EPSILON : DBL_EPSILON, least = narrow ? FLT_TRUE_MIN : DBL_TRUE_MIN;
    double *x = new_items(rows * n, sizeof *x), *weights = new_items(2 * n, sizeof *weights);
    long double *want = new_items(n, sizeof *want);
    uint64_t state = (uint64_t)n;
    for (int64_t i = 0; i < rows * n; i++)
        x[i] = element(i / n, i % n, n, &state);
    for (int64_t i = 0; i < 2 * n; i++)
        weights[i] = (float)next_real(&state);

    double *got = read_items(alone, compute(alone, kind, dtype, x, weights, rows, n));
    double *again = read_items(shared, compute(shared, kind, dtype, x, weights, rows, n));
    for (int64_t row = 0; row < rows; row++) {
        reference(kind, x + row * n, weights, n, want);
        for (int64_t i = 0, at = row * n; i < n; i++, at++) {
            long double allowed = 6 * unit * (fabsl(want[i]) + (kind != SOFTMAX)) + least;
            bool agrees = isnan(want[i])
                              ? isnan(got[at])
                              : got[at] == (narrow ? (float)want[i] : want[i]) || fabsl(got[at] - want[i]) <= allowed;
            if (!agrees || (got[at] != again[at] && !isnan(got[at])))
                ck_abort_msg("kind %d, %s, [%d, %d] of %d: %.17g and %.17g, not %.17Lg", kind, nde_dtype_name(dtype),
                             (int)row, (int)i, (int)n, got[at], again[at], want[i]);
        }
    }
    nde_scope_reset(alone);
    nde_scope_reset(shared);
    free(x);
    free(weights);
    free(want);
    free(got);
    free(again);
}

START_TEST(rows_agree_with_the_reference_on_any_threads)
{
    nde_scope *alone = open_setup(2 * _i), *shared = open_setup(2 * _i + 1);
    if (!alone)
        return;
    for (norm kind = SOFTMAX; kind <= LAYER_NORM; kind++) {
        for (int wide = 0; wide < 2; wide++) {
            for (int64_t n = 1; n <= 49; n++)
                expect_rows(alone, shared, kind, wide ? NDE_FLOAT64 : NDE_FLOAT32, n % 11 ? N_ROW_KINDS : 131, n);
            expect_rows(alone, shared, kind, wide ? NDE_FLOAT64 : NDE_FLOAT32, N_ROW_KINDS, 1031);
        }
    }
    close_scope(alone);
    close_scope(shared);
}
END_TEST

/* Lines of one thread, part of a warp, several warps, and more than a block's registers hold. */
START_TEST(rows_agree_with_the_reference_on_a_gpu)
{
    static const int64_t lengths[] = {1, 3, 8, 33, 260, 1031, 8192 + 5};
    nde_scope *unfused = open_scope_in_mode(0), *fused = open_scope(NULL);
    for (int i = 0; i < COUNT(lengths); i++)
        expect_rows(unfused, fused, _i / 2, _i % 2 ? NDE_FLOAT64 : NDE_FLOAT32, i % 2 ? 70 : N_ROW_KINDS, lengths[i]);
    close_scope(unfused);
    close_scope(fused);
}
END_TEST

/* One element of each row is 0 and has nearly all the weight. The others are `gap` lower, or some are masked. */
static void expect_small_logarithms(nde_scope *s, nde_dtype dtype, int64_t n)
{
    static const double gaps[] = {1, 5, 14, 20, 40, 80, 600, INFINITY};
    const long double unit = dtype == NDE_FLOAT32 ? FLT_EPSILON : DBL_EPSILON;
    const int64_t rows = 3 * COUNT(gaps);
    double *x = new_items(rows * n, sizeof *x);
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t i = 0; i < n; i++)
            x[row * n + i] = i % 5 == 4 ? -INFINITY : -gaps[row / 3];
        x[row * n + row % 3 * (n - 1) / 2] = 0;
    }
    double *got = read_items(s, compute(s, LOG_SOFTMAX, dtype, x, NULL, rows, n));
    nde_array *a = nde_astype(s, NDE_FROM_HOST(s, x, rows * n, NDE_SHAPE(rows, n)), dtype);
    double *shifts = read_items(s, nde_astype(s, nde_logsumexp(s, a, NDE_AXES(1), false), NDE_FLOAT64));
    for (int64_t row = 0; row < rows; row++) {
        long double others = 0;
        for (int64_t i = 0; i < n; i++)
            others += x[row * n + i] < 0 ? expl(x[row * n + i]) : 0;
        const long double want = dtype == NDE_FLOAT32 ? (float)-log1pl(others) : -log1pl(others);
        const double top = got[row * n + row % 3 * (n - 1) / 2];
        ck_assert_msg(fabsl(top - want) <= 6 * unit * fabsl(want), "%s, row %d of length %d: %.17g, not %.17Lg",
                      nde_dtype_name(dtype), (int)row, (int)n, top, want);
        ck_assert_msg(fabsl(shifts[row] + want) <= 6 * unit * fabsl(want),
                      "%s, logsumexp of row %d of length %d: %.17g", nde_dtype_name(dtype), (int)row, (int)n,
                      shifts[row]);
    }
    free(shifts);
    free(x);
    free(got);
    nde_scope_reset(s);
}

START_TEST(log_softmax_keeps_a_logarithm_near_zero)
{
    static const int64_t lengths[] = {1, 2, 3, 23, 24, 33, 260, 1031, 8192 + 5};
    nde_scope *s = test_device() == NDE_CPU ? open_setup(_i) : open_scope(NULL);
    if (!s)
        return;
    for (int i = 0; i < 2 * COUNT(lengths); i++)
        expect_small_logarithms(s, i % 2 ? NDE_FLOAT64 : NDE_FLOAT32, lengths[i / 2]);
    close_scope(s);
}
END_TEST

static void expect_logsumexp(nde_scope *s, nde_dtype dtype, int64_t rows, int64_t n)
{
    const long double unit = dtype == NDE_FLOAT32 ? FLT_EPSILON : DBL_EPSILON;
    double *x = new_items(rows * n, sizeof *x);
    uint64_t state = (uint64_t)n;
    for (int64_t i = 0; i < rows * n; i++)
        x[i] = i / n == rows - 1 ? -INFINITY : element(i / n, i % n, n, &state);
    x[3 * n] = INFINITY; /* before that row's NaN */
    nde_array *a = nde_astype(s, NDE_FROM_HOST(s, x, rows * n, NDE_SHAPE(rows, n)), dtype);
    double *got = read_items(s, nde_astype(s, nde_logsumexp(s, a, NDE_AXES(-1), true), NDE_FLOAT64));
    for (int64_t row = 0; row < rows; row++) {
        long double largest = -INFINITY, total = 0;
        for (int64_t i = row * n; i < (row + 1) * n; i++)
            largest = x[i] > largest || isnan(x[i]) ? x[i] : largest;
        for (int64_t i = row * n; i < (row + 1) * n; i++)
            total += expl(x[i] - largest);
        const long double want = isfinite(largest) ? largest + logl(total) : largest;
        const bool is_close = isfinite(want) && fabsl(got[row] - want) <= 4 * unit * (fabsl(want) + 1);
        ck_assert_msg(isnan(want) ? isnan(got[row]) : got[row] == want || is_close,
                      "%s, row %d of length %d: %.17g, not %.17Lg", nde_dtype_name(dtype), (int)row, (int)n, got[row],
                      want);
    }
    free(x);
    free(got);
    nde_scope_reset(s);
}

START_TEST(logsumexp_agrees_with_the_reference)
{
    static const int64_t lengths[] = {2, 7, 23, 24, 49, 1031, 13001};
    nde_scope *s = test_device() == NDE_CPU ? open_setup(_i) : open_scope(NULL);
    if (!s)
        return;
    for (int i = 0; i < 2 * COUNT(lengths); i++)
        expect_logsumexp(s, i % 2 ? NDE_FLOAT64 : NDE_FLOAT32, lengths[i / 2] < 50 ? 131 : N_ROW_KINDS + 1,
                         lengths[i / 2]);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, logsumexp_agrees_with_the_reference, 0, test_device() == NDE_CPU ? N_SETUPS : 1);
    tcase_add_loop_test(tc, log_softmax_keeps_a_logarithm_near_zero, 0, test_device() == NDE_CPU ? N_SETUPS : 1);
    if (test_device() != NDE_CPU)
        tcase_add_loop_test(tc, rows_agree_with_the_reference_on_a_gpu, 0, 2 * (LAYER_NORM + 1));
    else
        tcase_add_loop_test(tc, rows_agree_with_the_reference_on_any_threads, 0, N_ISAS);
}

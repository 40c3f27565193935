/* Every way through the fourier primitive, against the definition, and the cache of plans. */
#include "support/engines.h"
#include "support/values.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

typedef struct trial {
    int64_t outer, length, inner;
} trial;

static const trial trials[] = {
    /* Across the lanes: each radix, Rader's and Bluestein's convolutions, and lanes left over. */
    {1, 1, 1},
    {3, 2, 1},
    {9, 3, 1},
    {1, 4, 11},
    {70, 16, 1},
    {2, 35, 3},
    {8, 286, 1},
    {2, 146, 40},
    {8, 2048, 1},
    {16, 194, 1},
    {2, 166, 9},
    {8, 321, 1},
    {1, 600, 70},
    /* Split: near and far, ragged, with a convolution in one half, and strided. */
    {1, 256, 1},
    {1, 1000, 1},
    {3, 1155, 1},
    {1, 32768, 1},
    {1, 30030, 1},
    {1, 97 * 128, 1},
    {1, 20000, 2},
    /* One convolution. */
    {1, 503, 1},
    {2, 2 * 1019, 1},
    {1, 16411, 2},
};

typedef struct form {
    int64_t parts;
    bool inverse, onesided;
} form;

static const form forms[] = {{2, false, false}, {2, true, false}, {1, true, false}, {1, false, true}, {2, true, true}};

static nde_array *operand_for(nde_scope *s, trial t, form f, int64_t surplus, nde_dtype dtype)
{
    const int64_t needed = f.inverse && f.onesided ? t.length / 2 + 1 : t.length;
    const int64_t extent = needed + surplus > 0 ? needed + surplus : 1;
    return nde_random_uniform(s, 7, -1, 1, dtype, NDE_SHAPE(t.outer, extent, t.inner, f.parts));
}

static nde_array *transform(nde_scope *s, nde_array *x, trial t, form f)
{
    return nde_dft(s, x, t.length, 1, f.inverse, f.onesided, NDE_FFT_ORTHO);
}

static double *doubles_of(nde_scope *s, nde_array *x)
{
    ck_assert_msg(x, "%s", nde_scope_message(s));
    double *items = malloc((size_t)nde_size(x) * sizeof *items);
    ck_assert_msg(nde_read(s, nde_astype(s, x, NDE_FLOAT64), items, nde_size(x), NDE_FLOAT64) == NDE_OK, "%s",
                  nde_scope_message(s));
    return items;
}

/* One part of point k of a line, whose elements are `stride` apart. `roots` is a cosine and a sine for each point. */
static double by_definition(const double *x, int64_t extent, int64_t stride, trial t, form f, const double *roots,
                            int64_t k, int64_t part)
{
    const int64_t n = t.length;
    long double sum = 0;
    for (int64_t j = 0, power = 0; j < n; j++, power += power + k < n ? k : k - n) {
        const bool is_image = f.inverse && f.onesided && 2 * j > n;
        const int64_t at = is_image ? n - j : j;
        const double re = at < extent ? x[at * stride] : 0,
                     sine = f.inverse ? roots[2 * power + 1] : -roots[2 * power + 1];
        const double im = at < extent && f.parts == 2 ? (is_image ? -1 : 1) * x[at * stride + 1] : 0;
        sum += part ? re * sine + im * roots[2 * power] : re * roots[2 * power] - im * sine;
    }
    return (double)sum / sqrt((double)n);
}

/* A few points tell the transform from any other. The round trip shows a fault in any of the rest. */
static void expect_definition(nde_scope *s, nde_array *x, nde_array *y, trial t, form f, const double *roots)
{
    const int64_t extent = nde_shape(x)[1], points = nde_shape(y)[1], parts = nde_shape(y)[3];
    const double allowed = nde_dtype_of(y) == NDE_FLOAT32 ? 2e-6 : 5e-15;
    double *in = doubles_of(s, x), *out = doubles_of(s, y);
    for (int64_t i = 0; i < 6; i++) {
        const int64_t matrix = (t.outer - 1) * i / 5, column = (t.inner - 1) * i / 5, part = i % parts;
        const int64_t k = i < 2 ? (points - 1) * i : i == 2 ? points / 2 : 7919 * i % points;
        const double want = by_definition(in + (matrix * extent * t.inner + column) * f.parts, extent,
                                          t.inner * f.parts, t, f, roots, k, part);
        const double got = out[((matrix * points + k) * t.inner + column) * parts + part];
        ck_assert_msg(fabs(got - want) <= allowed, "length %d, form %d%d%d: [%d] is off by %g", (int)t.length,
                      (int)f.parts, f.inverse, f.onesided, (int)k, got - want);
    }
    free(in);
    free(out);
}

static double greatest_difference(nde_scope *s, nde_array *a, nde_array *b)
{
    double *greatest = doubles_of(s, nde_max(s, nde_abs(s, nde_subtract(s, a, b)), NDE_ALL_AXES, false));
    const double value = *greatest;
    free(greatest);
    return value;
}

static void expect_round_trip(nde_scope *s, nde_array *x, nde_array *y, trial t, form f)
{
    nde_array *back = transform(s, y, t, (form){2, !f.inverse, f.onesided});
    const double error = greatest_difference(s, nde_slice(s, back, -1, 0, f.parts, 1), x);
    ck_assert_msg(error <= (nde_dtype_of(x) == NDE_FLOAT32 ? 4e-6 : 1e-14), "length %d: %g", (int)t.length, error);
}

START_TEST(matches_the_definition)
{
    const trial t = trials[_i / 2];
    nde_engine_config config = config_with_threads(3);
    config.isa = _i % 2 ? "baseline" : NULL;
    config.grain = 64;
    nde_scope *s = open_scope_with(&config);
    double *roots = malloc(2 * (size_t)t.length * sizeof *roots);
    for (int64_t i = 0; i < t.length; i++) {
        roots[2 * i] = cos(2 * M_PI * (double)i / (double)t.length);
        roots[2 * i + 1] = sin(2 * M_PI * (double)i / (double)t.length);
    }
    for (int turn = 0; turn < 3 * COUNT(forms); turn++) {
        const form f = forms[turn % COUNT(forms)];
        const int64_t surplus = (int64_t[]){0, -3, 2}[turn % 3];
        if (skips_turn(turn + _i) || (_i % 2 && surplus))
            continue;
        nde_array *x = operand_for(s, t, f, surplus, (turn + _i / 2) % 2 ? NDE_FLOAT32 : NDE_FLOAT64);
        nde_array *y = transform(s, x, t, f);
        expect_definition(s, x, y, t, f, roots);
        if (surplus == 0 && !(f.inverse && f.onesided))
            expect_round_trip(s, x, y, t, f);
        nde_scope_reset(s);
    }
    free(roots);
    close_scope(s);
}
END_TEST

START_TEST(threads_change_no_bit)
{
    const trial t = trials[_i];
    double *results[2];
    int64_t size = 0;
    for (int i = 0; i < 2; i++) {
        nde_engine_config config = config_with_threads(1 + 2 * i);
        config.grain = i ? 4 : 0;
        nde_scope *s = open_scope_with(&config);
        const form f = forms[_i % COUNT(forms)];
        nde_array *y = transform(s, operand_for(s, t, f, 0, NDE_FLOAT64), t, f);
        results[i] = doubles_of(s, y);
        size = nde_size(y);
        close_scope(s);
    }
    ck_assert(memcmp(results[0], results[1], (size_t)size * sizeof(double)) == 0);
    free(results[0]);
    free(results[1]);
}
END_TEST

/* ---- The cache ---- */

static _Atomic int64_t live_bytes, n_allocations, failing;

static void *allocate(void *context, size_t bytes, size_t alignment)
{
    (void)context;
    void *block = NULL;
    if ((++n_allocations >= failing && failing) || posix_memalign(&block, alignment, bytes) != 0)
        return NULL;
    live_bytes += (int64_t)bytes;
    return block;
}

static void deallocate(void *context, void *block, size_t bytes)
{
    (void)context;
    live_bytes -= (int64_t)bytes;
    free(block);
}

static nde_engine_config counted(int64_t max_cached_bytes, bool synchronous)
{
    nde_engine_config config = config_with_threads(3);
    config.allocate = allocate;
    config.deallocate = deallocate;
    config.max_cached_bytes = max_cached_bytes;
    config.synchronous = synchronous;
    config.grain = 64;
    return config;
}

/* The transform of one sample, padded, is flat. */
static bool spreads_an_impulse(nde_scope *s, int64_t lines, int64_t length)
{
    nde_array *y = nde_dft(s, nde_ones(s, NDE_FLOAT64, NDE_SHAPE(lines, 1, 2)), length, 1, false, false, 0);
    double error = 1;
    NDE_READ(s, nde_max(s, nde_abs(s, nde_subtract(s, y, nde_int(s, 1))), NDE_ALL_AXES, false), &error, 1);
    return error < 1e-13;
}

START_TEST(plans_are_reused_bounded_and_given_back)
{
    enum { LIMIT = 1 << 20, SCRATCH = 256 << 10 };
    const nde_engine_config config = counted(LIMIT, true);
    nde_scope *s = open_scope_with(&config);
    for (int64_t length = 500; length < 600; length++) {
        ck_assert(spreads_an_impulse(s, 1, length));
        nde_scope_reset(s);
    }
    ck_assert_int_le(live_bytes, LIMIT + SCRATCH);
    const int64_t before = n_allocations;
    ck_assert(spreads_an_impulse(s, 1, 599));
    ck_assert_int_eq(n_allocations, before);
    nde_scope_reset(s);
    nde_empty_cache(s);
    ck_assert_int_eq(live_bytes, 0);
    ck_assert(spreads_an_impulse(s, 1, 599));
    close_scope(s);
    ck_assert_int_eq(nde_shutdown(NULL, 0), NDE_OK);
    ck_assert_int_eq(live_bytes, 0);
}
END_TEST

START_TEST(memory_may_run_out_anywhere)
{
    const nde_engine_config config = counted(-1, _i % 2);
    int n_failures = 0;
    for (bool is_done = false; !is_done; n_failures += !is_done) {
        nde_scope *s = open_scope_with(&config);
        failing = n_allocations + n_failures + 1;
        is_done = _i / 2 ? spreads_an_impulse(s, 8, 2 * 1019) : spreads_an_impulse(s, 1, 4099);
        ck_assert_int_eq(nde_scope_status(s), is_done ? NDE_OK : NDE_ERROR_MEMORY);
        nde_scope_close(s);
        ck_assert_int_eq(nde_shutdown(NULL, 0), NDE_OK);
        ck_assert_int_eq(live_bytes, 0);
    }
    failing = 0;
    ck_assert_int_ge(n_failures, 3);
}
END_TEST

static void *use_and_drop_plans(void *engine)
{
    nde_scope *s = nde_scope_open(engine);
    bool is_right = true;
    for (int64_t round = 0; round < 60; round++) {
        is_right &= spreads_an_impulse(s, 1, 250 + round % 7);
        nde_scope_reset(s);
        if (round % 10 == 0)
            nde_empty_cache(s);
    }
    nde_scope_close(s);
    return is_right ? engine : NULL;
}

START_TEST(threads_share_plans)
{
    const nde_engine_config config = counted(100 << 10, false);
    nde_engine *engine = create_engine(&config);
    pthread_t threads[3];
    for (int i = 0; i < COUNT(threads); i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, use_and_drop_plans, engine), 0);
    for (int i = 0; i < COUNT(threads); i++) {
        void *outcome;
        pthread_join(threads[i], &outcome);
        ck_assert(outcome);
    }
    nde_engine_release(engine);
}
END_TEST

void add_tests(TCase *tc)
{
    if (test_device() != NDE_CPU) {
        tcase_add_loop_test(tc, matches_the_definition, 10, 11);
        return;
    }
    tcase_add_loop_test(tc, matches_the_definition, 0, 2 * COUNT(trials));
    tcase_add_loop_test(tc, threads_change_no_bit, 0, COUNT(trials));
    tcase_add_test(tc, plans_are_reused_bounded_and_given_back);
    tcase_add_loop_test(tc, memory_may_run_out_anywhere, 0, 4);
    tcase_add_test(tc, threads_share_plans);
}

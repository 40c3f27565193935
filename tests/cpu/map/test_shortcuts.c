/* Loops that stand in for others where they can, and must agree with them. */
#include "cpu/kernels.h"
#include "support/values.h"

#include <math.h>

typedef nde_array *(*binary)(nde_scope *s, nde_array *a, nde_array *b);
static const binary arithmetic[] = {nde_add, nde_subtract, nde_multiply, nde_divide};

enum { ROWS = 6, COLUMNS = 80 };

/* A third are NaNs, each with a payload of its own. */
static nde_array *operand(nde_scope *s, nde_dtype dtype, int64_t cols, uint64_t *state)
{
    double items[ROWS * COLUMNS];
    for (int64_t i = 0; i < ROWS * cols; i++) {
        const uint64_t nan = next_random(state) | UINT64_C(0x7ff8) << 48;
        items[i] = next_real(state);
        if (nan % 3 == 0)
            memcpy(&items[i], &nan, sizeof nan);
    }
    return stored(s, nde_astype(s, NDE_FROM_HOST(s, items, ROWS * cols, NDE_SHAPE(ROWS, cols)), dtype));
}

static nde_array *spread(nde_scope *s, nde_array *x)
{
    return nde_broadcast_to(s, x, NDE_SHAPE(ROWS, COLUMNS));
}

START_TEST(two_fused_steps_give_the_bits_of_two_passes)
{
    nde_scope *s = open_setup(2 * _i + 1);
    uint64_t state = 1;
    for (int i = 0; s && i < 512; i++) {
        const nde_dtype dtype = i & 1 ? NDE_FLOAT64 : NDE_FLOAT32;
        const binary first = arithmetic[i >> 1 & 3], second = arithmetic[i >> 3 & 3];
        nde_array *a = operand(s, dtype, i & 256 ? 1 : COLUMNS, &state),
                  *b = operand(s, dtype, i & 32 ? 1 : COLUMNS, &state);
        nde_array *c = operand(s, dtype, i & 64 ? 1 : COLUMNS, &state), *fused = first(s, spread(s, a), b),
                  *apart = first(s, stored(s, nde_copy(s, spread(s, a))), b);
        nde_wait(s, apart);
        void *want = read_items(s, i & 128 ? second(s, c, apart) : second(s, apart, c));
        ck_assert_msg(has_bits(s, i & 128 ? second(s, c, fused) : second(s, fused, c), want, ROWS * COLUMNS), "case %d",
                      i);
        free(want);
        nde_scope_reset(s);
    }
    if (s)
        close_scope(s);
}
END_TEST

/* Beside a NaN, every value takes the general loop. */
START_TEST(an_exponential_does_not_depend_on_its_neighbours)
{
    enum { SIZE = 20000 };
    nde_scope *s = open_setup(2 * (_i / 2));
    if (!s)
        return;
    nde_array *(*function)(nde_scope *, nde_array *) = _i % 2 ? nde_sigmoid : nde_exp;
    float *alone = new_items(SIZE, sizeof *alone), *mixed = new_items(2 * SIZE, sizeof *mixed);
    for (int i = 0; i < SIZE; i++) {
        mixed[2 * i] = alone[i] = i == SIZE / 2 ? -0.0F : (float)(2 * i - SIZE) * (90.0F / SIZE);
        mixed[2 * i + 1] = NAN;
    }
    nde_array *beside = function(s, NDE_FROM_HOST(s, mixed, 2 * SIZE, NDE_SHAPE(2 * SIZE)));
    void *want = read_items(s, nde_slice(s, beside, 0, 0, NDE_NONE, 2));
    /* In pieces, so that one value near a limit does not send all the later ones the long way. */
    nde_array *x = NDE_FROM_HOST(s, alone, SIZE, NDE_SHAPE(SIZE));
    for (int at = 0; at < SIZE; at += 160)
        ck_assert_msg(has_bits(s, function(s, nde_slice(s, x, 0, at, at + 160, 1)), (float *)want + at, 160), "from %g",
                      alone[at]);
    free(want);
    free(mixed);
    free(alone);
    close_scope(s);
}
END_TEST

START_TEST(running_totals_give_one_nan_on_any_threads)
{
    nde_scope *s = open_setup(_i);
    uint64_t state = 1;
    for (int i = 0; s && i < 4; i++) {
        nde_array *x = nde_tile(s, operand(s, NDE_FLOAT64, COLUMNS, &state), (const int64_t[]){1, 5}, 2);
        double *got = read_items(s, (i & 1 ? nde_cumulative_prod : nde_cumulative_sum)(s, x, i / 2, false));
        int nans = 0;
        for (int64_t at = 0; at < nde_size(x); at++) {
            uint64_t bits;
            memcpy(&bits, &got[at], sizeof bits);
            nans += isnan(got[at]) != 0;
            ck_assert_msg(!isnan(got[at]) || bits == UINT64_C(0x7ff8) << 48, "case %d, element %d", i, (int)at);
        }
        ck_assert_int_gt(nans, nde_size(x) / 2);
        free(got);
    }
    if (s)
        close_scope(s);
}
END_TEST

/* Whole vectors, all within 32 bits but for one value. */
START_TEST(a_cast_to_int64_keeps_a_value_beyond_32_bits)
{
    const number cases[][2] = {{-0x1p31, -0x1p31},  {0x1p31, 0x1p31}, {-0x1p40, -0x1p40},
                               {0x1p70, INT64_MAX}, {NAN, 0},         {-7.75, -7}};
    nde_scope *s = open_setup(2 * (_i / 2));
    for (int i = 0; s && i < COUNT(cases); i++) {
        values x = counting_values(_i % 2 ? NDE_FLOAT64 : NDE_FLOAT32, NDE_SHAPE(64)),
               want = counting_values(NDE_INT64, NDE_SHAPE(64));
        x.at[9 * i] = cases[i][0];
        want.at[9 * i] = cases[i][1];
        expect_values(s, nde_astype(s, to_array(s, &x), NDE_INT64), &want, EXACTLY, "case %d", i);
        free_values(&x);
        free_values(&want);
    }
    if (s)
        close_scope(s);
}
END_TEST

START_TEST(small_whole_powers_are_within_3_ulp)
{
    nde_scope *s = open_setup(0);
    const int power = 3 + _i / 2;
    values x = random_values(1, _i % 2 ? NDE_FLOAT64 : NDE_FLOAT32, -9, 9, NDE_SHAPE(5000)),
           want = cast_values(&x, x.dtype);
    for (int64_t i = 0; i < x.size; i++)
        want.at[i] = powl(x.at[i], power);
    if (s) {
        expect_values(s, nde_pow(s, to_array(s, &x), nde_int(s, power)), &want, (tolerance){3, false}, "power %d",
                      power);
        close_scope(s);
    }
    free_values(&x);
    free_values(&want);
}
END_TEST

static const struct variance_case {
    const char *name;
    nde_dtype dtype;
    number first, even, odd, want; /* a row of 64: its first element, and then the others in turn */
} variance_cases[] = {
    {"equal", NDE_FLOAT32, 0.1F, 0.1F, 0.1F, 0},
    {"far from 0", NDE_FLOAT32, 0x1p24 - 2, 0x1p24 - 2, 0x1p24, 1},
    {"far from 0, in float64", NDE_FLOAT64, 0x1p53 - 1, 0x1p53 - 1, 0x1p53, 0.25},
    {"an outlier first", NDE_FLOAT32, 0x1p30, 0, 0, 63 * 0x1p48},
    {"squares beyond float32", NDE_FLOAT32, -0x1p63, -0x1p63, 0x1p63, 0x1p126},
    {"squares beyond float64", NDE_FLOAT64, -0x1p600, -0x1p600, 0x1p600, INFINITY},
    {"an infinity", NDE_FLOAT32, 1, 1, INFINITY, NAN},
    {"a NaN", NDE_FLOAT64, NAN, 1, 2, NAN},
};

START_TEST(the_variance_of_rows_is_exact_where_one_pass_could_cancel)
{
    const struct variance_case *c = &variance_cases[_i / N_ISAS];
    nde_scope *s = open_setup(2 * (_i % N_ISAS));
    if (!s)
        return;
    values x = zero_values(c->dtype, NDE_SHAPE(5, 64));
    for (int64_t i = 0; i < x.size; i++)
        x.at[i] = i % 64 == 0 ? c->first : i % 2 ? c->odd : c->even;
    expect_named(s, c->name, nde_var(s, to_array(s, &x), NDE_AXES(1), false, 0), c->dtype,
                 NUMBERS(c->want, c->want, c->want, c->want, c->want), NDE_SHAPE(5));
    free_values(&x);
    close_scope(s);
}
END_TEST

START_TEST(the_variance_of_rows_makes_no_wider_copy)
{
    enum { LINES = 64, LENGTH = 4096 };
    nde_scope *s = open_setup(0);
    nde_array *x = nde_full(s, nde_int(s, 3), _i ? NDE_FLOAT16 : NDE_UINT8, NDE_SHAPE(LINES, LENGTH));
    nde_memory_stats stats = {.size = sizeof stats};
    nde_wait(s, x);
    nde_wait(s, nde_var(s, x, NDE_AXES(1), false, 0));
    ck_assert_int_eq(nde_get_memory_stats(s, &stats), NDE_OK);
    ck_assert_int_lt(stats.peak_live_bytes, LINES * LENGTH * 3);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    if (test_device() != NDE_CPU)
        return;
    tcase_add_loop_test(tc, two_fused_steps_give_the_bits_of_two_passes, 0, N_ISAS);
    tcase_add_loop_test(tc, running_totals_give_one_nan_on_any_threads, 0, N_SETUPS);
    tcase_add_loop_test(tc, a_cast_to_int64_keeps_a_value_beyond_32_bits, 0, 2 * N_ISAS);
    tcase_add_loop_test(tc, small_whole_powers_are_within_3_ulp, 0, 4);
    tcase_add_loop_test(tc, an_exponential_does_not_depend_on_its_neighbours, 0, 2 * N_ISAS);
    tcase_add_loop_test(tc, the_variance_of_rows_is_exact_where_one_pass_could_cancel, 0,
                        COUNT(variance_cases) * N_ISAS);
    tcase_add_loop_test(tc, the_variance_of_rows_makes_no_wider_copy, 0, 2);
}

/* Running totals across vectors, blocks, strips and threads. */
#include "cpu/kernels.h"

static const int64_t shapes[][3] = {{1, 131075, 1}, {4, 16385, 1}, {50, 7, 1},  {9, 25, 1},
                                    {2, 300, 3},    {3, 11, 8},    {1, 5, 4111}};

/* Small whole numbers, whose totals are exact in any order. */
static void expect_totals(nde_scope *s, const int64_t *shape, nde_dtype dtype, bool sums)
{
    const int64_t cols = shape[2], count = shape[0] * shape[1] * cols;
    int64_t *x = new_items(count, sizeof *x), *want = new_items(count, sizeof *want);
    uint64_t state = 1;
    for (int64_t i = 0; i < count; i++) {
        int64_t bits = (int64_t)(next_random(&state) >> 1);
        x[i] = dtype == NDE_BOOL ? bits % 9 > 0 : sums ? bits % 19 - 9 : bits % 2 * 2 - 1;
        want[i] = i / cols % shape[1] == 0 ? x[i] : sums ? want[i - cols] + x[i] : want[i - cols] * x[i];
    }
    nde_array *a = nde_astype(s, nde_from_host(s, x, count, NDE_INT64, shape, 3), dtype);
    nde_array *got = (sums ? nde_cumulative_sum : nde_cumulative_prod)(s, a, 1, false);
    ck_assert_msg(has_bits(s, nde_astype(s, got, NDE_INT64), want, count), "%s of %s (%d, %d, %d)",
                  sums ? "sum" : "product", nde_dtype_name(dtype), (int)shape[0], (int)shape[1], (int)cols);
    nde_scope_reset(s);
    free(x);
    free(want);
}

START_TEST(totals_are_exact)
{
    static const nde_dtype dtypes[] = {NDE_FLOAT32, NDE_FLOAT64, NDE_INT32, NDE_INT64, NDE_BOOL};
    nde_scope *s = open_setup(_i);
    if (!s)
        return;
    for (int i = 0; i < COUNT(shapes); i++)
        for (int d = 0; d < COUNT(dtypes); d++)
            for (int sums = i == 0; sums < 2; sums++)
                expect_totals(s, shapes[i], dtypes[d], sums);
    close_scope(s);
}
END_TEST

START_TEST(threads_change_no_bit_and_totals_never_fall)
{
    enum { N = 200003 };
    nde_scope *alone = open_setup(2 * _i), *shared = open_setup(2 * _i + 1);
    if (!alone)
        return;
    double *x = new_items(N, sizeof *x);
    uint64_t state = 2;
    for (int i = 0; i < N; i++)
        x[i] = i % 4096 == 0 || next_random(&state) % 2 ? 0 : 1 + next_real(&state);
    double *totals =
        read_items(alone, nde_cumulative_sum(alone, nde_from_host(alone, x, N, NDE_FLOAT64, NDE_SHAPE(N)), 0, false));

    int n_falls = 0;
    for (int i = 1; i < N; i++)
        n_falls += totals[i] < totals[i - 1];
    ck_assert_int_eq(n_falls, 0);
    nde_array *a = nde_from_host(shared, x, N, NDE_FLOAT64, NDE_SHAPE(N));
    for (int round = 0; round < 5; round++)
        ck_assert(has_bits(shared, nde_cumulative_sum(shared, a, 0, false), totals, N));
    free(x);
    free(totals);
    close_scope(alone);
    close_scope(shared);
}
END_TEST

void add_tests(TCase *tc)
{
    if (test_device() != NDE_CPU)
        return;
    tcase_add_loop_test(tc, totals_are_exact, 0, N_SETUPS);
    tcase_add_loop_test(tc, threads_change_no_bit_and_totals_never_fall, 0, N_ISAS);
}

/* Each way in which gather, scatter, select and search divide their work. */
#include "cpu/kernels.h"

#include <math.h>

static int64_t *random_indices(int64_t count, int64_t extent)
{
    int64_t *indices = new_items(count, sizeof *indices);
    uint64_t state = 3;
    for (int64_t i = 0; i < count; i++)
        indices[i] = (int64_t)(next_random(&state) % (uint64_t)(2 * extent)) - extent;
    return indices;
}

static float *random_floats(int64_t count)
{
    float *x = new_items(count, sizeof *x);
    uint64_t state = 4;
    for (int64_t i = 0; i < count; i++)
        x[i] = (float)next_real(&state);
    return x;
}

static const struct scatter_case {
    int64_t outer, extent, inner, picks;
} scatter_cases[] = {
    {1, 11, 1, 5001}, {1, 2100001, 1, 5001}, {1, 37, 19, 700}, {1, 5, 300, 40},
    {40, 9, 1, 21},   {200, 9, 1, 2},        {3, 50, 2, 90},
};

/* The last value that is put shows any change of order. */
START_TEST(scatter_keeps_the_order_of_its_indices)
{
    nde_scope *s = open_setup(_i);
    if (!s)
        return;
    for (const struct scatter_case *c = scatter_cases; c < scatter_cases + COUNT(scatter_cases); c++) {
        const int64_t count = c->outer * c->picks * c->inner, size = c->outer * c->extent * c->inner;
        int64_t *indices = random_indices(count, c->extent);
        float *x = random_floats(count), *sums = new_items(size, 4), *last = new_items(size, 4);
        float *taken = new_items(count, 4);
        double *wide = new_items(size, sizeof *wide);
        for (int pass = 0; pass < 2; pass++) {
            for (int64_t i = 0; i < count; i++) {
                int64_t line = i / c->inner / c->picks * c->extent;
                int64_t at =
                    (line + (indices[i / c->inner % c->picks] + c->extent) % c->extent) * c->inner + i % c->inner;
                if (pass) {
                    taken[i] = sums[at];
                    continue;
                }
                sums[at] = (float)(wide[at] += x[i]);
                last[(line + (indices[i] + c->extent) % c->extent) * c->inner + i % c->inner] = x[i];
            }
        }

        nde_array *values = nde_from_host(s, x, count, NDE_FLOAT32, NDE_SHAPE(c->outer, c->picks, c->inner));
        nde_array *picks = nde_from_host(s, indices, c->picks, NDE_INT64, NDE_SHAPE(c->picks));
        for (int layout = ROW_MAJOR; layout <= (c->extent < 1000 ? REVERSED : ROW_MAJOR); layout++) {
            nde_array *zeros = nde_zeros(s, NDE_FLOAT32, NDE_SHAPE(c->outer, c->extent, c->inner));
            nde_array *added = with_layout(s, zeros, layout), *put = with_layout(s, zeros, layout);
            nde_scatter_add(s, added, picks, values, 1);
            nde_put_along_axis(s, put, nde_from_host(s, indices, count, NDE_INT64, nde_shape(values), 3), values, 1);
            ck_assert_msg(has_bits(s, added, sums, size) && has_bits(s, put, last, size) &&
                              has_bits(s, nde_take(s, added, picks, 1), taken, count),
                          "case %d, %s", (int)(c - scatter_cases), layout_names[layout]);
        }
        nde_scope_reset(s);
        free(indices);
        free(x);
        free(sums);
        free(wide);
        free(last);
        free(taken);
    }
    close_scope(s);
}
END_TEST

START_TEST(the_first_bad_index_is_named_and_nothing_is_written)
{
    enum { N = 13001, EXTENT = 7 };
    static const struct {
        int64_t index;
        const char *message;
    } bad[] = {{EXTENT, "index 7 "},
               {-EXTENT - 1, "index -8 "},
               {INT64_MIN, "index -9223372036854775808 "},
               {INT64_MAX, "index 9223372036854775807 "}};
    nde_scope *s = open_setup(_i);
    if (!s)
        return;
    int64_t *indices = random_indices(N, EXTENT);
    indices[N - 1] = 99;
    for (int i = 0; i < COUNT(bad); i++) {
        indices[4097] = bad[i].index;
        nde_array *target = nde_zeros(s, NDE_INT32, NDE_SHAPE(EXTENT));
        nde_array *picks = nde_from_host(s, indices, N, NDE_INT64, NDE_SHAPE(N));
        nde_wait(s, nde_take(s, target, picks, 0));
        expect_error(s, NDE_ERROR_INDEX, bad[i].message);
        nde_scatter_add(s, target, picks, nde_int(s, 1), 0);
        nde_wait(s, target);
        expect_error(s, NDE_ERROR_INDEX, bad[i].message);
        nde_clear_failure(s, target);
        ck_assert(has_bits(s, target, (int32_t[EXTENT]){0}, EXTENT));
    }
    free(indices);
    close_scope(s);
}
END_TEST

START_TEST(select_finds_sparse_and_dense_masks)
{
    static const int lengths[] = {31, 64, 1000, 40003}, in_a_thousand[] = {1, 50, 500, 1000};
    nde_scope *s = open_setup(_i);
    if (!s)
        return;
    uint64_t state = 5;
    for (int i = 0; i < COUNT(lengths) * COUNT(in_a_thousand); i++) {
        const int n = lengths[i / COUNT(in_a_thousand)];
        bool *mask = new_items(n, 1);
        int64_t *want = new_items(n, sizeof *want), found = 0;
        for (int at = 0; at < n; at++) {
            mask[at] = (int)(next_random(&state) % 1000) < in_a_thousand[i % COUNT(in_a_thousand)];
            if (mask[at])
                want[found++] = at;
        }
        ck_assert_msg(has_bits(s, nde_argwhere(s, nde_from_host(s, mask, n, NDE_BOOL, NDE_SHAPE(n))), want, found),
                      "%d of %d", (int)found, n);
        free(mask);
        free(want);
    }
    close_scope(s);
}
END_TEST

START_TEST(search_counts_what_comes_before)
{
    enum { SOUGHT = 131, LONGEST = 40 };
    nde_scope *s = open_setup(_i);
    if (!s)
        return;
    double table[LONGEST], sought[SOUGHT];
    for (int i = 0; i < SOUGHT; i++)
        sought[i] = i % 50 == 49 ? NAN : i % 50 == 48 ? INFINITY : i % 50 * 0.5 - 1;
    for (int n = 1; n <= LONGEST; n++) {
        const bool right = n % 2;
        int64_t want[SOUGHT] = {0};
        for (int at = 0; at < n; at++) {
            table[at] = at >= n - n % 3 ? NAN : floor(at * 0.4);
            for (int i = 0; i < SOUGHT; i++)
                want[i] += isnan(sought[i]) ? right || !isnan(table[at])
                                            : table[at] < sought[i] || (right && table[at] == sought[i]);
        }
        nde_array *got = nde_searchsorted(s, nde_from_host(s, table, n, NDE_FLOAT64, NDE_SHAPE(n)),
                                          nde_from_host(s, sought, SOUGHT, NDE_FLOAT64, NDE_SHAPE(SOUGHT)), right);
        ck_assert_msg(has_bits(s, got, want, SOUGHT), "a table of %d", n);
    }
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    if (test_device() != NDE_CPU)
        return;
    tcase_add_loop_test(tc, scatter_keeps_the_order_of_its_indices, 0, N_SETUPS);
    tcase_add_loop_test(tc, the_first_bad_index_is_named_and_nothing_is_written, 0, N_SETUPS);
    tcase_add_loop_test(tc, select_finds_sparse_and_dense_masks, 0, N_SETUPS);
    tcase_add_loop_test(tc, search_counts_what_comes_before, 0, N_SETUPS);
}

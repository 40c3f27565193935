/* The paths for work that is too large for the cache. A fine grain brings them down to these sizes. */
#include "kernels.h"
#include "support/reference_reductions.h"

#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

/* NULL if the instruction set is ruled out. */
static nde_scope *open_far(int setup)
{
    nde_scope *s = open_scope_on_isa(isa_names[setup / 2]);
    if (!s)
        return NULL;
    nde_scope_close(s);
    return open_scope_with(&(nde_engine_config){sizeof(nde_engine_config), .isa = isa_names[setup / 2], .grain = 2,
                                                .threads = setup % 2 ? 3 : 1});
}

static const int64_t matrices[][2] = {{1, 9001}, {9, 1237}, {37, 300}, {150, 64}, {130, 77}, {1500, 7}, {3001, 3}};
static const nde_dtype map_dtypes[] = {NDE_FLOAT32, NDE_FLOAT64, NDE_INT16, NDE_UINT8};

/* (x * y + column) - row, where y has each layout in turn. */
START_TEST(a_chain_over_every_layout)
{
    nde_scope *s = open_far(_i);
    for (int i = 0; s && i < COUNT(matrices) * N_LAYOUTS; i++) {
        const int64_t *shape = matrices[i / N_LAYOUTS], cols = shape[1];
        const nde_dtype dtype = map_dtypes[(i + i / N_LAYOUTS) % COUNT(map_dtypes)];
        values x = random_whole_values(1, dtype, 2, 12, shape, 2), y = random_whole_values(2, dtype, 2, 12, shape, 2);
        values column = random_whole_values(3, dtype, 0, 99, NDE_SHAPE(shape[0], 1));
        values row = random_whole_values(4, dtype, 0, 4, &cols, 1), want = zero_values(dtype, shape, 2);
        for (int64_t at = 0; at < want.size; at++)
            want.at[at] = x.at[at] * y.at[at] + column.at[at / cols] - row.at[at % cols];

        nde_array *product =
            nde_multiply(s, to_array(s, &x), stored(s, with_layout(s, to_array(s, &y), i % N_LAYOUTS)));
        nde_array *chain = nde_subtract(s, nde_add(s, product, to_array(s, &column)), to_array(s, &row));
        nde_array *target = stored(s, with_layout(s, to_array(s, &x), PADDED_ROWS));
        nde_assign(s, target, chain);
        expect_values(s, target, &want, EXACTLY, "into padded rows of %d, %s", (int)cols, layout_names[i % N_LAYOUTS]);
        expect_values(s, stored(s, chain), &want, EXACTLY, "rows of %d, %s", (int)cols, layout_names[i % N_LAYOUTS]);
        for (values *v = (values[]){x, y, column, row, want}, *end = v + 5; v < end; v++)
            free_values(v);
        nde_scope_reset(s);
    }
    if (s)
        close_scope(s);
}
END_TEST

static const struct fold_case {
    int_list shape, axes;
} fold_cases[] = {
    {LIST(106503), LIST(0)},        {LIST(13, 8200), LIST(1)},   {LIST(330, 301), LIST(1)}, {LIST(13, 30, 70), LIST(1)},
    {LIST(33000, 3), LIST(0)},      {LIST(3001, 3), LIST(1)},    {LIST(700, 13), LIST(1)},  {LIST(9, 4500), LIST(0)},
    {LIST(14, 3, 300), LIST(0, 2)}, {LIST(13, 600, 5), LIST(1)},
};

static bool skips_fold(reduction op, nde_dtype dtype)
{
    return op == PROD || op == MEAN || op == ARGMIN || op == ANY || op == ALL || (op == VAR && dtype == NDE_INT32);
}

START_TEST(reductions_agree_with_the_reference_and_with_the_cached_paths)
{
    const struct fold_case *c = &fold_cases[_i / N_ISAS];
    nde_scope *far = open_far(2 * (_i % N_ISAS) + _i / N_ISAS % 2);
    if (!far)
        return;
    nde_scope *near = open_scope_on_isa(isa_names[_i % N_ISAS]);
    const nde_dtype dtypes[] = {NDE_FLOAT32, NDE_FLOAT64, NDE_INT32};
    for (int i = 0; i < N_REDUCTIONS * COUNT(dtypes); i++) {
        const reduction op = (reduction)(i / COUNT(dtypes));
        const nde_dtype dtype = dtypes[i % COUNT(dtypes)];
        if (skips_fold(op, dtype))
            continue;
        int64_t count = 1;
        for (int axis = 0; axis < c->axes.count; axis++)
            count *= c->shape.at[c->axes.at[axis]];
        values x = reduction_input(op, dtype, count, ITEMS(c->shape)),
               want = reference_reduction(op, &x, &c->axes, false);
        nde_array *cached = call_reduction(near, op, to_array(near, &x), ITEMS(c->axes), false), *a = to_array(far, &x);
        expect_values(near, cached, &want, reduction_tolerance(op, want.dtype), "%s", reduction_name(op));
        void *bits = read_items(near, cached);
        nde_array *forms[] = {a, nde_maximum(far, a, a), stored(far, with_layout(far, a, COLUMN_MAJOR))};
        for (int form = 0; form < COUNT(forms); form++)
            ck_assert_msg(has_bits(far, call_reduction(far, op, forms[form], ITEMS(c->axes), false), bits, want.size),
                          "%s of %s, form %d", reduction_name(op), nde_dtype_name(dtype), form);
        /* A sum of squares leaves its last step to the fold. */
        if (op == SUM) {
            free(bits);
            nde_array *squares = stored(near, nde_square(near, to_array(near, &x)));
            bits = read_items(near, nde_sum(near, squares, ITEMS(c->axes), false));
            ck_assert(has_bits(far, nde_sum(far, nde_square(far, a), ITEMS(c->axes), false), bits, want.size));
            ck_assert(has_bits(near, nde_sum(near, nde_square(near, to_array(near, &x)), ITEMS(c->axes), false), bits,
                               want.size));
        }
        free(bits);
        free_values(&x);
        free_values(&want);
        nde_scope_reset(far);
        nde_scope_reset(near);
    }
    close_scope(far);
    close_scope(near);
}
END_TEST

/* Row r has its NaN in column r, and the last row has none. */
START_TEST(a_nan_anywhere_in_a_row_is_its_extreme)
{
    nde_scope *s = _i % 2 ? open_far(_i - 1) : open_setup(_i);
    for (int64_t n = 2; s && n < 600; n += 1 + n / 2) {
        for (nde_dtype dtype = NDE_FLOAT32, turn = 0; turn < 2; dtype = NDE_FLOAT64, turn++) {
            nde_array *is_nan = nde_eye(s, n + 1, n, 0, NDE_BOOL);
            nde_array *x = stored(s, nde_where(s, is_nan, nde_float(s, NAN), nde_ones(s, dtype, NDE_SHAPE(n + 1, n))));
            values want = zero_values(dtype, NDE_SHAPE(n + 1));
            for (int64_t row = 0; row <= n; row++)
                want.at[row] = row < n ? NAN : 1;
            expect_values(s, nde_max(s, x, NDE_AXES(1), false), &want, EXACTLY, "max of %d", (int)n);
            expect_values(s, nde_min(s, x, NDE_AXES(1), false), &want, EXACTLY, "min of %d", (int)n);
            free_values(&want);
            nde_scope_reset(s);
        }
    }
    if (s)
        close_scope(s);
}
END_TEST

/* Overlapping lines, in memory that ends with the last. 4097 leaves each a last block of one element. */
START_TEST(short_lines_are_not_read_past_their_end)
{
    enum { LINES = 65, STEP = 2 };
    nde_scope *s = open_setup(2 * _i);
    if (!s)
        return;
    const int64_t page = sysconf(_SC_PAGESIZE), bytes = (32768 + page - 1) / page * page;
    char *pages = mmap(NULL, (size_t)(bytes + page), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert(pages != MAP_FAILED && mprotect(pages + bytes, (size_t)page, PROT_NONE) == 0);
    float *const end = (float *)(pages + bytes);
    for (float *item = (float *)pages; item < end; item++)
        *item = 1;
    for (int64_t length = 4097; length < 4101; length++) {
        for (int64_t lines = LINES - 1; lines <= LINES; lines++) {
            nde_array *x =
                nde_wrap_strided(s, end - length - STEP * (lines - 1), NDE_FLOAT32, (const int64_t[]){length, lines},
                                 (const int64_t[]){1, STEP}, 2, 0, NULL, NULL);
            expect_scalar(s, nde_min(s, nde_sum(s, x, NDE_AXES(0), false), NDE_ALL_AXES, false), NDE_FLOAT32, length);
        }
    }
    close_scope(s);
    munmap(pages, (size_t)(bytes + page));
}
END_TEST

static const int_list joined_widths[] = {LIST(1, 1),   LIST(1, 1, 1),   LIST(1, 1, 1, 1), LIST(1, 1, 1, 1, 1),
                                         LIST(40, 24), LIST(3, 130, 9), LIST(511, 1),     LIST(500, 13)};

START_TEST(rows_are_joined)
{
    nde_scope *s = _i % 2 ? open_far(_i) : open_setup(_i);
    for (int i = 0; s && i < COUNT(joined_widths) * COUNT(map_dtypes); i++) {
        const int_list *widths = &joined_widths[i / COUNT(map_dtypes)];
        int64_t total = 0, at = 0;
        for (int part = 0; part < widths->count; part++)
            total += widths->at[part];
        values want = random_whole_values(1, map_dtypes[i % COUNT(map_dtypes)], 0, 250, NDE_SHAPE(9001 / total, total));
        nde_array *whole = to_array(s, &want), *packed[8], *laid_out[8];
        for (int part = 0; part < widths->count; at += widths->at[part++]) {
            packed[part] = nde_copy(s, nde_slice(s, whole, 1, at, at + widths->at[part], 1));
            laid_out[part] = with_layout(s, packed[part], (i + part) % N_LAYOUTS);
        }
        expect_values(s, nde_concat(s, packed, widths->count, 1), &want, EXACTLY, "packed, case %d", i);
        expect_values(s, nde_concat(s, laid_out, widths->count, 1), &want, EXACTLY, "laid out, case %d", i);
        free_values(&want);
        nde_scope_reset(s);
    }
    if (s)
        close_scope(s);
}
END_TEST

START_TEST(gathers_and_scans_store_past_the_cache)
{
    enum { ROWS = 61 };
    nde_scope *s = open_far(_i);
    for (int64_t cols = 64; s && cols < 300; cols += 99) {
        values x = random_whole_values(1, cols % 2 ? NDE_FLOAT64 : NDE_FLOAT32, -9, 9, NDE_SHAPE(ROWS, cols));
        values reversed = strided_values(&x, (ROWS - 1) * cols, (const int64_t[]){-cols, 1}, x.shape, 2);
        nde_array *a = to_array(s, &x);
        expect_values(s, nde_take(s, a, nde_arange(s, ROWS - 1, -1, -1, NDE_INT64), 0), &reversed, EXACTLY, "take");
        for (int64_t at = 0; at < x.size; at++)
            x.at[at] += at % cols ? x.at[at - 1] : 0;
        expect_values(s, nde_cumulative_sum(s, a, 1, false), &x, (tolerance){0, true}, "cumulative_sum");
        free_values(&x);
        free_values(&reversed);
    }
    if (s)
        close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    if (test_device() != NDE_CPU)
        return;
    tcase_add_loop_test(tc, a_chain_over_every_layout, 0, N_SETUPS);
    tcase_add_loop_test(tc, reductions_agree_with_the_reference_and_with_the_cached_paths, 0,
                        COUNT(fold_cases) * N_ISAS);
    tcase_add_loop_test(tc, a_nan_anywhere_in_a_row_is_its_extreme, 0, N_SETUPS);
    tcase_add_loop_test(tc, short_lines_are_not_read_past_their_end, 0, N_ISAS);
    tcase_add_loop_test(tc, rows_are_joined, 0, N_SETUPS);
    tcase_add_loop_test(tc, gathers_and_scans_store_past_the_cache, 0, N_SETUPS);
}

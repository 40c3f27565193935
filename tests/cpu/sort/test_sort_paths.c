/* Every size of sorting network, the partition's remainders, ties in shortened keys, and the paths of top_k. */
#include "cpu/kernels.h"
#include "cpu/sort/quicksort.h"

#include <math.h>

typedef enum { ANY_BITS, ORDINARY, FEW_VALUES, ASCENDING, DESCENDING, CLOSE_BUT_FOR_ONE, PERIODIC, N_PATTERNS } pattern;

static void set_bits(char *x, int64_t i, nde_dtype dtype, uint64_t bits)
{
    memcpy(x + i * nde_dtype_size(dtype), &bits, (size_t)nde_dtype_size(dtype));
}

static void set_number(char *x, int64_t i, nde_dtype dtype, double number)
{
    if (dtype == NDE_FLOAT32)
        ((float *)x)[i] = (float)number;
    else if (dtype == NDE_FLOAT64)
        ((double *)x)[i] = number;
    else
        set_bits(x, i, dtype, isfinite(number) ? (uint64_t)(int64_t)number : UINT64_MAX / 2 + (number < 0));
}

static char *generate(nde_dtype dtype, pattern kind, int64_t count)
{
    const double few[] = {0.0, -0.0, NAN, -NAN, INFINITY, -INFINITY, 1, -1, 5e-324, -5e-324};
    char *x = new_items(count, 8);
    uint64_t state = (uint64_t)count;
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = next_random(&state);
        if (kind == ANY_BITS)
            set_bits(x, i, dtype, bits);
        else if (kind == CLOSE_BUT_FOR_ONE)
            set_bits(x, i, dtype, i % 997 == 1 ? bits : bits % 3000);
        else
            set_number(x, i, dtype,
                       kind == ORDINARY     ? 1e4 * next_real(&state)
                       : kind == FEW_VALUES ? few[bits % COUNT(few)]
                                            : (double)(kind == PERIODIC    ? i % 32
                                                       : kind == ASCENDING ? i
                                                                           : -i));
    }
    return x;
}

#define NUMBER_CASE(constant, name, type, compute, unused)                                                             \
    case constant:                                                                                                     \
        return (long double)((const type *)x)[i];

static long double number_at(const char *x, int64_t i, nde_dtype dtype)
{
    switch (dtype) {
        NDE_FOR_NUMBERS(NUMBER_CASE, )
    default:
        return 0;
    }
}

typedef struct item {
    long double number;
    int64_t position;
    int is_nan, direction;
} item;

static int compare_items(const void *left, const void *right)
{
    const item *a = left, *b = right;
    int order = a->is_nan || b->is_nan ? a->is_nan - b->is_nan : (a->number > b->number) - (a->number < b->number);
    return order ? order * a->direction : a->position < b->position ? -1 : 1;
}

static void expect_order(nde_scope *s, nde_dtype dtype, pattern kind, int64_t rows, int64_t n, int64_t kept,
                         bool descending)
{
    const int64_t size = nde_dtype_size(dtype);
    char *x = generate(dtype, kind, rows * n), *values = new_items(rows * kept, size);
    int64_t *positions = new_items(rows * kept, sizeof *positions);
    item *items = new_items(n, sizeof *items);
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t i = 0; i < n; i++) {
            long double number = number_at(x, row * n + i, dtype);
            items[i] = (item){number, i, number != number, descending ? -1 : 1};
        }
        qsort(items, (size_t)n, sizeof *items, compare_items);
        for (int64_t i = 0; i < kept; i++) {
            positions[row * kept + i] = items[i].position;
            memcpy(values + (row * kept + i) * size, x + (row * n + items[i].position) * size, (size_t)size);
        }
    }

    nde_array *a = nde_from_host(s, x, rows * n, dtype, NDE_SHAPE(rows, n)), *got_positions;
    nde_array *got_values = kept < n ? nde_top_k(s, a, kept, 1, descending, NULL) : nde_sort(s, a, 1, descending);
    if (kept < n)
        nde_top_k(s, a, kept, 1, descending, &got_positions);
    else
        got_positions = nde_argsort(s, a, 1, descending);
    bool has_values = has_bits(s, got_values, values, rows * kept);
    ck_assert_msg(has_values && has_bits(s, got_positions, positions, rows * kept),
                  "%s of %s, pattern %d, %d of (%d, %d), descending %d", has_values ? "positions" : "values",
                  nde_dtype_name(dtype), kind, (int)kept, (int)rows, (int)n, descending);
    nde_scope_reset(s);
    free(x);
    free(values);
    free(positions);
    free(items);
}

static const nde_dtype dtypes[] = {NDE_FLOAT32, NDE_FLOAT64, NDE_INT64,  NDE_INT32, NDE_UINT64,
                                   NDE_UINT32,  NDE_INT16,   NDE_UINT16, NDE_INT8,  NDE_UINT8};

START_TEST(every_short_length)
{
    nde_scope *s = open_setup(2 * _i);
    if (!s)
        return;
    for (int64_t n = 1; n <= 330; n++)
        for (int d = 0; d < 3; d++)
            expect_order(s, dtypes[d], n % 3 == d ? ORDINARY : ANY_BITS, n < 40 ? 3 : 1, n, n, n % 2);
    close_scope(s);
}
END_TEST

START_TEST(every_dtype_and_pattern)
{
    nde_scope *s = open_setup(_i);
    if (!s)
        return;
    for (int d = 0; d < COUNT(dtypes); d++)
        for (pattern kind = 0; kind < N_PATTERNS; kind++)
            expect_order(s, dtypes[d], kind, 1, d < 2 ? 5003 : 701, d < 2 ? 5003 : 701, (d + kind + _i) % 2);
    expect_order(s, NDE_FLOAT64, FEW_VALUES, 301, 9, 9, _i % 2);
    expect_order(s, NDE_INT64, CLOSE_BUT_FOR_ONE, 2, 3001, 3001, false);
    expect_order(s, NDE_INT8, ANY_BITS, 2, 2100, 2100, _i / 2);
    expect_order(s, NDE_INT16, ANY_BITS, 1, 26001, 26001, true);
    close_scope(s);
}
END_TEST

START_TEST(the_first_few)
{
    static const int64_t shapes[][3] = {{5, 40, 7}, {2, 129, 1}, {1, 2051, 16}, {1, 900, 400}};
    nde_scope *s = open_setup(_i);
    if (!s)
        return;
    for (int i = 0; i < COUNT(shapes); i++)
        for (pattern kind = 0; kind < N_PATTERNS; kind++)
            expect_order(s, dtypes[(i + kind + _i) % 4], kind, shapes[i][0], shapes[i][1], shapes[i][2], kind % 2);
    expect_order(s, NDE_UINT8, ANY_BITS, 1, 9001, 600, true);
    /* The least are all in a few groups, so there are too many candidates. */
    expect_order(s, NDE_FLOAT32, PERIODIC, 1, 4001, 16, false);
    close_scope(s);
}
END_TEST

START_TEST(the_last_resort_sorts)
{
    enum { N = 1001 };
    int64_t wide[N];
    int32_t narrow[N];
    for (int i = 0; i < N; i++)
        wide[i] = narrow[i] = i * 400 % N / 2 - 100;
    nde_heapsort_keys(&(nde_keys){.data = (char *)wide, .count = N, .wide = true});
    nde_heapsort_keys(&(nde_keys){.data = (char *)narrow, .count = N});
    int n_wrong = 0;
    for (int i = 0; i < N; i++)
        n_wrong += wide[i] != i / 2 - 100 || narrow[i] != i / 2 - 100;
    ck_assert_int_eq(n_wrong, 0);
}
END_TEST

void add_tests(TCase *tc)
{
    if (test_device() != NDE_CPU)
        return;
    tcase_add_loop_test(tc, every_short_length, 0, N_ISAS);
    tcase_add_loop_test(tc, every_dtype_and_pattern, 0, N_SETUPS);
    tcase_add_loop_test(tc, the_first_few, 0, N_SETUPS);
    tcase_add_test(tc, the_last_resort_sorts);
}

/* Matrix products across the edges of each kernel's tiles, blocks and panels. Small whole numbers add up exactly. */
#include "cpu/kernels.h"
#include "support/values.h"

static const struct product_case {
    const char *name;
    int64_t batch, m, k, n;
} cases[] = {
    {"tiny", 70, 3, 3, 3},
    {"tiny, of whole vectors", 33, 5, 4, 8},
    {"tiny, with one column", 9, 2, 8, 1},
    {"tiny, and tall", 1, 301, 2, 5},
    {"just too deep to be tiny", 3, 7, 9, 4},
    {"every remainder of the rows", 1, 11, 20, 24},
    {"rows in two fours", 2, 14, 33, 41},
    {"narrow, and deeper than a block", 1, 67, 300, 3},
    {"narrow, of two vectors", 1, 31, 17, 13},
    {"narrow, of several of the baseline's tiles", 1, 9, 3, 11},
    {"wider than a packed block", 1, 9, 257, 530},
    {"panels both ways", 1, 520, 12, 270},
    {"wide enough to turn the left side once", 1, 129, 131, 770},
    {"a divided inner axis", 1, 3, 6200, 5},
    {"a divided dot product", 1, 1, 9001, 1},
    {"a matrix and a vector", 1, 523, 45, 1},
    {"a vector and a matrix", 2, 1, 45, 523},
    {"a vector too short for dot products", 1, 1, 7, 131},
    {"a tall matrix too shallow for them", 1, 16400, 3, 1},
    {"a vector a little longer than a block", 1, 6, 4099, 1},
    {"a vector of three blocks", 1, 1, 8200, 11},
    {"deeper than a block of OpenBLAS's", 1, 131, 1030, 130},
    {"taller than one", 1, 2050, 9, 33},
    {"wider than one", 1, 33, 9, 2050},
};

static values product_of(const values *a, const values *b, const struct product_case *c)
{
    values want = zero_values(a->dtype, NDE_SHAPE(c->batch, c->m, c->n));
    for (int64_t row = 0; row < c->batch * c->m; row++)
        for (int64_t p = 0; p < c->k; p++)
            for (int64_t col = 0; col < c->n; col++)
                want.at[row * c->n + col] += a->at[row * c->k + p] * b->at[(row / c->m * c->k + p) * c->n + col];
    return want;
}

START_TEST(agrees_with_three_loops)
{
    const struct product_case *c = &cases[_i];
    const nde_dtype dtypes[] = {NDE_FLOAT32, NDE_FLOAT64, NDE_INT32, NDE_INT64};
    const int layouts[] = {ROW_MAJOR, LAST_TWO_SWAPPED, PADDED_ROWS};
    values a = random_whole_values(1, NDE_FLOAT64, -7, 7, NDE_SHAPE(c->batch, c->m, c->k));
    values b = random_whole_values(2, NDE_FLOAT64, -7, 7, NDE_SHAPE(c->batch, c->k, c->n)),
           want = product_of(&a, &b, c);
    for (int setup = 0; setup < N_SETUPS; setup++) {
        nde_scope *s = open_setup(setup);
        for (int i = 0; s && i < 9; i++) {
            a.dtype = b.dtype = want.dtype = dtypes[(i + setup) % COUNT(dtypes)];
            nde_array *left = with_layout(s, to_array(s, &a), layouts[i / 3]),
                      *right = with_layout(s, to_array(s, &b), layouts[i % 3]);
            expect_values(s, nde_matmul(s, left, right), &want, (tolerance){0, true}, "%s, setup %d, layouts %d",
                          c->name, setup, i);
            nde_scope_reset(s);
        }
        if (s)
            close_scope(s);
    }
    free_values(&a);
    free_values(&b);
    free_values(&want);
}
END_TEST

void add_tests(TCase *tc)
{
    if (test_device() == NDE_CPU)
        tcase_add_loop_test(tc, agrees_with_three_loops, 0, COUNT(cases));
}

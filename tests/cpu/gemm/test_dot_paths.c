/* Products of a few vectors with many, on both sides and for every remainder of the tiles and the lanes. */
#include "cpu/kernels.h"

#include <math.h>

/* Views of wider matrices, whose other columns are NaN. The small whole numbers add up exactly. */
static nde_array *vectors(nde_scope *s, double *items, int64_t count, int64_t k, nde_dtype dtype, uint64_t *state)
{
    for (int64_t i = 0; i < count * (k + 2); i++)
        items[i] = (i + 1) % (k + 2) < 2 ? NAN : (double)(next_random(state) % 15) - 7;
    /* In the lanes that the last vector shares with the one before. */
    items[k - 1] = INFINITY;
    nde_array *wide = nde_astype(s, NDE_FROM_HOST(s, items, count * (k + 2), NDE_SHAPE(count, k + 2)), dtype);
    return nde_slice(s, wide, 1, 1, k + 1, 1);
}

static void expect_products(nde_scope *s, int64_t m, int64_t n, int64_t k, nde_dtype dtype, uint64_t *state)
{
    double *a = new_items(m * (k + 2), sizeof *a), *b = new_items(n * (k + 2), sizeof *b);
    nde_array *left = vectors(s, a, m, k, dtype, state), *right = vectors(s, b, n, k, dtype, state);
    double *got = read_items(s, nde_astype(s, nde_matmul(s, left, nde_matrix_transpose(s, right)), NDE_FLOAT64));
    for (int64_t i = 0; i < m * n; i++) {
        double want = 0;
        for (int64_t p = 1; p <= k; p++)
            want += a[i / n * (k + 2) + p] * b[i % n * (k + 2) + p];
        if (got[i] != want && !(isnan(got[i]) && isnan(want)))
            ck_abort_msg("%d x %d x %d: element %d is %g, not %g", (int)m, (int)k, (int)n, (int)i, got[i], want);
    }
    free(got);
    free(b);
    free(a);
    nde_scope_reset(s);
}

START_TEST(few_by_many)
{
    nde_scope *s = open_setup(_i / 2);
    if (!s)
        return;
    const nde_dtype dtype = _i % 2 ? NDE_FLOAT64 : NDE_FLOAT32;
    uint64_t state = 1;
    for (int64_t few = 2; few <= 10; few++) {
        expect_products(s, few, few + few % 5, 38 + few, dtype, &state);
        expect_products(s, few, 200 + few, 38 + few, dtype, &state);
        expect_products(s, 200 + few, few, 41 + few, dtype, &state);
    }
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, few_by_many, 0, 2 * N_SETUPS);
}

/* Adding to float32 by index, against sums taken one by one in float64. */
#include "support/engines.h"
#include "support/harness.h"

#include <stdlib.h>

/* The target is (outer, extent, inner), and the indices pick along its middle axis. */
static const struct sums_case {
    const char *name;
    int64_t outer, extent, inner, count, n_distinct;
    bool is_transposed;
} cases[] = {
    {"one place", 1, 1, 1, 5000, 1, false},
    {"a few bins", 1, 37, 1, 9000, 37, false},
    {"a large target", 1, 300007, 1, 90000, 20000, false},
    {"a few of many", 1, 100003, 1, 500, 60, false},
    {"short rows", 1, 50, 3, 700, 50, false},
    {"rows", 1, 300, 21, 3000, 200, false},
    {"long rows", 1, 5, 1100, 90, 3, false},
    {"a few rows of many", 1, 5000, 9, 100, 30, false},
    {"many lines", 90, 40, 1, 800, 40, false},
    {"many lines of rows", 7, 900, 8, 2000, 100, false},
    {"strided", 3, 60, 10, 500, 60, true},
};

static uint64_t next(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state >> 33;
}

static float *drawn_floats(uint64_t *state, int64_t count)
{
    float *x = malloc((size_t)count * sizeof *x);
    for (int64_t i = 0; i < count; i++)
        x[i] = ((float)next(state) - 0x1p30F) / (float)(1 << next(state) % 20);
    return x;
}

START_TEST(each_sum_is_rounded_once)
{
    const struct sums_case *c = &cases[_i / 2];
    const bool has_bad_index = _i % 2;
    const int64_t size = c->outer * c->extent * c->inner, n_values = c->outer * c->count * c->inner;
    uint64_t state = (uint64_t)_i;
    float *target = drawn_floats(&state, size), *given = drawn_floats(&state, n_values);
    int64_t *indices = malloc((size_t)c->count * sizeof *indices);
    double *want = malloc((size_t)size * sizeof *want);
    for (int64_t i = 0; i < size; i++)
        want[i] = target[i];
    for (int64_t i = 0; i < c->count; i++)
        indices[i] = (int64_t)next(&state) % c->n_distinct * (c->extent / c->n_distinct);
    for (int64_t i = 0; i < n_values && !has_bad_index; i++)
        want[(i / c->inner / c->count * c->extent + indices[i / c->inner % c->count]) * c->inner + i % c->inner] +=
            given[i];
    for (int64_t i = c->count / 2; i < c->count; i += 3)
        indices[i] -= c->extent;
    indices[c->count - 1] = has_bad_index ? c->extent : indices[c->count - 1];

    nde_scope *s = open_scope_with(&(nde_engine_config){.size = sizeof(nde_engine_config), .threads = 3, .grain = 256});
    nde_array *x = nde_from_host(s, target, size, NDE_FLOAT32, NDE_SHAPE(c->outer, c->extent, c->inner));
    if (c->is_transposed)
        x = nde_matrix_transpose(s, nde_copy(s, nde_matrix_transpose(s, x)));
    nde_scatter_add(s, x, nde_from_host(s, indices, c->count, NDE_INT64, NDE_SHAPE(c->count)),
                    nde_from_host(s, given, n_values, NDE_FLOAT32, NDE_SHAPE(c->outer, c->count, c->inner)), 1);
    ck_assert_int_eq(nde_wait(s, x), has_bad_index ? NDE_ERROR_INDEX : NDE_OK);
    nde_scope_clear_error(s);
    nde_clear_failure(s, x);
    ck_assert_int_eq(nde_read(s, x, target, size, NDE_FLOAT32), NDE_OK);
    for (int64_t i = 0; i < size; i++)
        if (target[i] != (float)want[i])
            ck_abort_msg("%s: [%d] is %.9g, not %.9g", c->name, (int)i, target[i], (float)want[i]);
    close_scope(s);
    free(target);
    free(given);
    free(indices);
    free(want);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, each_sum_is_rounded_once, 0, 2 * COUNT(cases));
}

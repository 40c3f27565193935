/* Results too large for the processor's cache, which are stored past it in aligned pieces. */
#include "support/reference_setups.h"

#include <stdlib.h>

/* 40 MB of int32, in rows that each start at another place in a cache line. */
enum { ROWS = 1001, COLUMNS = 10007, SIZE = ROWS * COLUMNS };

/* Element i must be 2 * i, but for `margin` columns on either side, which keep i. */
static void expect_doubled(nde_scope *s, const char *name, nde_array *x, int margin)
{
    int32_t *got = malloc(SIZE * sizeof *got);
    ck_assert_msg(got && NDE_READ(s, x, got, SIZE) == NDE_OK, "%s: %s", name, nde_scope_message(s));
    for (int32_t i = 0; i < SIZE; i++) {
        int32_t want = margin <= i % COLUMNS && i % COLUMNS < COLUMNS - margin ? 2 * i : i;
        if (got[i] != want)
            ck_abort_msg("%s: [%d] is %d, not %d", name, i, got[i], want);
    }
    free(got);
}

static nde_array *counting_matrix(nde_scope *s)
{
    return nde_reshape(s, nde_arange(s, 0, SIZE, 1, NDE_INT32), NDE_SHAPE(ROWS, COLUMNS));
}

/* A buffer that is fresh from the system is not streamed to, so the target has been written before. */
START_TEST(fills_a_target_to_its_edges_and_no_further)
{
    nde_scope *s = open_scope_on_isa(isa_names[_i]);
    if (!s)
        return;
    nde_array *x = counting_matrix(s), *target = counting_matrix(s);
    nde_array *inner = nde_slice(s, x, 1, 1, -1, 1);

    nde_assign(s, nde_slice(s, target, 1, 1, -1, 1), nde_add(s, inner, inner));
    expect_doubled(s, "misaligned rows", target, 1);

    nde_assign(s, target, nde_add(s, x, x));
    expect_doubled(s, "the whole array", target, 0);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    if (test_device() == NDE_CPU)
        tcase_add_loop_test(tc, fills_a_target_to_its_edges_and_no_further, 0, N_ISAS);
}

/* Open extents as values. */
#include "support/engines.h"
#include "support/harness.h"
#include "support/notation.h"

START_TEST(each_run_decides_the_bounds)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_input(s, "x", NDE_INT32, NDE_SHAPE(NDE_OPEN, NDE_OPEN));
    nde_array *rows = nde_extent(s, x, 0), *cols = nde_extent(s, x, -1), *one = nde_int(s, 1);
    nde_array *none = nde_int(s, NDE_NONE), *got[5];
    nde_array *outputs[] = {
        nde_dynamic_arange(s, one, cols, one, NDE_INT8),
        nde_dynamic_slice(s, written(s, "f32[9 8 7 6]"), 0, none, nde_subtract(s, cols, one), none),
        nde_dynamic_reshape(s, x, (nde_array *[]){cols, rows}, 2),
        nde_dynamic_full(s, nde_float(s, 0.5), NDE_FLOAT32, (nde_array *[]){rows, one}, 2),
        nde_dynamic_broadcast_to(s, written(s, "i8[4]"), (nde_array *[]){nde_multiply(s, rows, cols)}, 1),
    };
    static const char *const runs[][6] = {
        {"i32[[1 2 3] [4 5 6]]", "i8[1 2]", "f32[9 8]", "i32[[1 2] [3 4] [5 6]]", "f32[[0.5] [0.5]]",
         "i8[4 4 4 4 4 4]"},
        {"i32[[7]]", "i8[]", "f32[]", "i32[[7]]", "f32[[0.5]]", "i8[4]"},
    };
    nde_graph *graph = nde_graph_create(s, outputs, COUNT(outputs));
    for (int i = 0; i < COUNT(runs); i++) {
        nde_graph_run(s, graph, &x, (nde_array *[]){written(s, runs[i][0])}, 1, got, COUNT(got));
        for (int k = 0; k < COUNT(got); k++)
            expect_written(s, got[k], runs[i][k + 1]);
    }
    close_scope(s);
}
END_TEST

START_TEST(a_known_extent_stays_known)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_input(s, "x", NDE_FLOAT32, NDE_SHAPE(NDE_OPEN, 3));
    nde_array *y = nde_dynamic_reshape(s, x, (nde_array *[]){nde_extent(s, x, 1), nde_extent(s, x, 0)}, 2);
    ck_assert(nde_ndim(y) == 2 && nde_shape(y)[0] == 3 && nde_shape(y)[1] == NDE_OPEN);
    expect_refusal(s, nde_extent(s, x, 2), NDE_ERROR_ARGUMENT, "extent");
    expect_refusal(s, nde_extent(s, NULL, 0), NDE_ERROR_ARGUMENT, "extent");
    expect_refusal(s, nde_dynamic_reshape(s, x, NULL, 1), NDE_ERROR_ARGUMENT, "dynamic_reshape");
    expect_refusal(s, nde_dynamic_reshape(s, x, &x, 1), NDE_ERROR_DTYPE, "not integers");
    expect_refusal(s, nde_dynamic_reshape(s, x, (nde_array *[]){written(s, "i64[3]")}, 1), NDE_ERROR_SHAPE, "rank 0");
    expect_refusal(s, nde_dynamic_reshape(s, x, (nde_array *[]){nde_int(s, NDE_OPEN)}, 1), NDE_ERROR_SHAPE, "negative");
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, each_run_decides_the_bounds);
    tcase_add_test(tc, a_known_extent_stays_known);
}

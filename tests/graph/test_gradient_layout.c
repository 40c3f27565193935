#include "support/harness.h"
#include "support/notation.h"

/* For the sum of (x @ w.T) * scale, row i of the gradient of w is scale[i] times the sum of x's rows. */
static const struct layout_case {
    const char *x, *want;
    int64_t shape[3];
    int32_t ndim;
} cases[] = {
    {"f32[[1 2 3] [4 5 6]]", "f32[[5 7 9] [50 70 90]]", {NDE_OPEN, 3}, 2},
    {"f32[[[1 2 3] [4 5 6]] [[1 0 0] [0 0 2]]]", "f32[[6 7 11] [60 70 110]]", {NDE_OPEN, NDE_OPEN, 3}, 3},
};

START_TEST(a_transposed_weight_has_a_gradient_laid_out_like_itself)
{
    const struct layout_case *c = &cases[_i];
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_input(s, "x", NDE_FLOAT32, c->shape, c->ndim);
    nde_array *w = nde_parameter(s, "w", nde_ones(s, NDE_FLOAT32, NDE_SHAPE(2, 3)));
    nde_array *y = nde_multiply(s, nde_matmul(s, x, nde_matrix_transpose(s, w)), written(s, "f32[1 10]"));
    nde_array *gradient = NULL, *got = NULL;
    nde_grad(s, nde_sum(s, y, NDE_ALL_AXES, false), &w, 1, &gradient);
    nde_graph_run(s, nde_graph_create(s, &gradient, 1), &x, (nde_array *[]){written(s, c->x)}, 1, &got, 1);

    expect_written(s, got, c->want);
    ck_assert_int_eq(nde_is_contiguous(got), 1);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, a_transposed_weight_has_a_gradient_laid_out_like_itself, 0, COUNT(cases));
}

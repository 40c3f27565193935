/* Models made from graphs. tests/python/model/test_from_graph.py compares random ones with replay. */
#include "support/notation.h"

static nde_array *run(nde_scope *s, nde_model *model, nde_array *x)
{
    nde_array *y;
    nde_model_run(s, model, (const char *[]){"x"}, &x, 1, &y, 1);
    return y;
}

START_TEST(a_model_outlives_its_graph_and_keeps_the_old_values)
{
    nde_scope *s = open_scope(NULL), *building = open_scope(NULL);
    nde_array *w = written(s, "f32[[1 2] [3 -4] [5 6]]"), *positions;
    nde_array *x = nde_input(building, "x", NDE_FLOAT32, NDE_SHAPE(NDE_OPEN, 2));
    nde_array *scores = nde_named(building, "scores", nde_linear(building, x, nde_parameter(building, "w", w), NULL));
    nde_top_k(building, nde_roll(building, scores, NDE_SHAPE(1), NDE_AXES(1)), 2, -1, true, &positions);
    nde_array *y = nde_multiply(building, positions, nde_float(building, 0.5));
    nde_model *model = nde_model_from_graph(s, nde_graph_create(building, &y, 1), NULL);
    close_scope(building);
    nde_assign(s, w, nde_int(s, 0));

    expect_written(s, run(s, model, written(s, "f32[[1 1]]")), "f64[[0 0.5]]");
    nde_model *inner = nde_model_with_outputs(s, model, (const char *[]){"scores"}, 1);
    expect_written(s, run(s, inner, written(s, "f32[[1 1]]")), "f32[[3 -1 11]]");
    nde_assign(s, nde_model_parameter(s, model, "w"), nde_int(s, 2));
    expect_written(s, run(s, inner, written(s, "f32[[1 1]]")), "f32[[4 4 4]]");
    close_scope(s);
}
END_TEST

START_TEST(sparse_arrays_pass_in_and_out)
{
    nde_scope *s = open_scope(NULL);
    nde_array *y = nde_multiply(s, nde_sparse_input(s, "x", NDE_FLOAT32, NDE_SHAPE(NDE_OPEN, 2)), nde_int(s, 3));
    nde_model *model = nde_model_from_graph(s, nde_graph_create(s, &y, 1), NULL);
    nde_array *result = run(s, model, nde_to_sparse(s, written(s, "f32[[0 1] [2 0]]")));
    ck_assert_msg(nde_is_sparse(result) == 1, "%s", nde_scope_message(s));
    expect_written(s, nde_to_dense(s, result), "f32[[0 3] [6 0]]");
    close_scope(s);
}
END_TEST

START_TEST(bad_calls)
{
    nde_scope *s = open_scope(NULL), *other = open_scope_with(&(nde_engine_config){.size = sizeof(nde_engine_config)});
    ck_assert_ptr_null(nde_model_from_graph(NULL, NULL, NULL));
    ck_assert_ptr_null(nde_model_from_graph(s, NULL, NULL));
    expect_error(s, NDE_ERROR_ARGUMENT, "model_from_graph");
    nde_array *x = nde_input(s, "x", NDE_FLOAT32, NDE_SHAPE(1));
    nde_array *twice = nde_add(s, x, nde_input(s, "x", NDE_FLOAT32, NDE_SHAPE(1)));
    ck_assert_ptr_null(nde_model_from_graph(s, nde_graph_create(s, &twice, 1), NULL));
    expect_error(s, NDE_ERROR_AMBIGUOUS, "two inputs are named \"x\"");
    nde_array *y = nde_add(s, x, written(s, "f32[1]"));
    ck_assert_ptr_null(nde_model_from_graph(other, nde_graph_create(s, &y, 1), NULL));
    expect_error(other, NDE_ERROR_ARGUMENT, "engine");
    close_scope(other);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, a_model_outlives_its_graph_and_keeps_the_old_values);
    tcase_add_test(tc, sparse_arrays_pass_in_and_out);
    tcase_add_test(tc, bad_calls);
}

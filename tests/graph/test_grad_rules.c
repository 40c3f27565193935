/* What nde_grad does beyond each operator's derivative. */
#include "support/differences.h"
#include "support/engines.h"

static nde_array *total(nde_scope *s, nde_array *x)
{
    return nde_sum(s, x, NDE_ALL_AXES, false);
}

/* Of a loss that has parameters and no inputs. */
static nde_array *gradient(nde_scope *s, nde_array *loss, nde_array *w)
{
    nde_array *symbol, *result;
    nde_grad(s, loss, &w, 1, &symbol);
    nde_graph_run(s, nde_graph_create(s, &symbol, 1), NULL, NULL, 0, &result, 1);
    return result;
}

static nde_array *parameter(nde_scope *s, const char *text)
{
    return nde_parameter(s, "w", written(s, text));
}

START_TEST(every_path_counts_unless_it_is_stopped)
{
    nde_scope *s = open_scope(NULL);
    nde_array *w = parameter(s, "f32[3 4]"), *square = nde_multiply(s, w, w);
    nde_array *loss = total(s, nde_add(s, nde_named(s, "square", square), nde_multiply(s, square, w)));
    expect_written(s, gradient(s, loss, w), "f32[33 56]");
    expect_written(s, gradient(s, loss, square), "f32[4 5]");
    expect_written(s, gradient(s, loss, loss), "f32<>[1]");
    expect_written(s, gradient(s, total(s, nde_multiply(s, w, nde_stop_gradient(s, square))), w), "f32[9 16]");
    expect_written(s, gradient(s, total(s, nde_astype(s, nde_astype(s, w, NDE_INT32), NDE_FLOAT32)), w), "f32[0 0]");
    expect_written(s, gradient(s, loss, parameter(s, "f64[[1 2]]")), "f64[[0 0]]");
    expect_written(s, gradient(s, total(s, nde_multiply(s, w, written(s, "f64[[1] [2]]"))), w), "f32[3 3]");
    close_scope(s);
}
END_TEST

START_TEST(a_gradient_has_a_gradient)
{
    nde_scope *s = open_scope(NULL);
    nde_array *w = parameter(s, "f32[3 4]"), *slope;
    nde_grad(s, total(s, nde_multiply(s, nde_square(s, w), w)), &w, 1, &slope);
    expect_written(s, gradient(s, total(s, slope), w), "f32[18 24]");
    close_scope(s);
}
END_TEST

START_TEST(an_extent_stays_open_beside_an_empty_one)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_input(s, "x", NDE_FLOAT32, NDE_SHAPE(NDE_OPEN, 0)), *value = written(s, "f32<3 0>[]");
    nde_array *uses[] = {nde_reshape(s, x, NDE_SHAPE(-1)), nde_expand_dims(s, x, NDE_AXES(0)),
                         nde_broadcast_to(s, x, NDE_SHAPE(2, 3, 0)), nde_tile(s, x, NDE_SHAPE(2, 2)),
                         nde_concat(s, (nde_array *[]){x, x}, 2, NDE_NONE)};
    for (int i = 0; i < COUNT(uses); i++) {
        nde_array *slope, *result;
        nde_grad(s, total(s, uses[i]), &x, 1, &slope);
        nde_graph_run(s, nde_graph_create(s, &slope, 1), &x, &value, 1, &result, 1);
        expect_written(s, result, "f32<3 0>[]");
    }
    close_scope(s);
}
END_TEST

START_TEST(equal_extremes_share_evenly)
{
    nde_scope *s = open_scope(NULL);
    nde_array *w = parameter(s, "f32[2 1 2 0]");
    expect_written(s, gradient(s, nde_max(s, w, NDE_ALL_AXES, false), w), "f32[0.5 0 0.5 0]");
    expect_written(s, gradient(s, total(s, nde_minimum(s, w, nde_int(s, 1))), w), "f32[0 0.5 0 1]");
    nde_sequences *batch = nde_sequences_create(s, w, (int64_t[]){3, 1}, NULL, 2);
    expect_written(s, gradient(s, total(s, nde_sequences_max(s, batch)), w), "f32[0.5 0 0.5 1]");
    close_scope(s);
}
END_TEST

START_TEST(a_branch_that_was_not_taken_gives_nothing)
{
    nde_scope *s = open_scope(NULL);
    nde_array *w = parameter(s, "f32[-1 0 4]"), *zero = nde_int(s, 0), *root = nde_sqrt(s, w);
    expect_written(s, gradient(s, total(s, nde_where(s, nde_greater(s, w, zero), root, zero)), w), "f32[0 0 0.25]");
    expect_written(s, gradient(s, total(s, nde_square(s, root)), w), "f32[nan nan 1]");
    close_scope(s);
}
END_TEST

START_TEST(a_row_of_masked_scores_shares_evenly)
{
    nde_scope *s = open_scope(NULL);
    nde_array *w = parameter(s, "f32[[-1e9 -1e9 -1e9 -1e9] [inf 0 1 2]]");
    expect_written(s, gradient(s, total(s, nde_logsumexp(s, w, NDE_AXES(1), false)), w),
                   "f32[[0.25 0.25 0.25 0.25] [1 0 0 0]]");
    close_scope(s);
}
END_TEST

START_TEST(many_uses_add_up_before_they_are_rounded)
{
    nde_scope *s = open_scope(NULL);
    nde_array *w = parameter(s, "bf16[0 0 0]"), *sum = w;
    for (int i = 1; i < 512 + _i; i++)
        sum = nde_add(s, sum, _i ? nde_slice(s, w, 0, i % 2, i % 2 + 1, 1) : w);
    expect_written(s, gradient(s, total(s, sum), w), _i ? "bf16[768 768 1]" : "bf16[512 512 512]");
    close_scope(s);
}
END_TEST

START_TEST(an_open_extent_stays_open_beside_an_empty_one)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_input(s, "x", NDE_FLOAT32, NDE_SHAPE(0, NDE_OPEN)), *twice[] = {x, x}, *symbol, *got;
    nde_array *value = nde_zeros(s, NDE_FLOAT32, NDE_SHAPE(0, 3));
    nde_grad(s, total(s, _i ? nde_stack(s, twice, 2, 0) : nde_concat(s, twice, 2, NDE_NONE)), &x, 1, &symbol);
    nde_graph_run(s, nde_graph_create(s, &symbol, 1), &x, &value, 1, &got, 1);
    ck_assert_msg(nde_ndim(got) == 2 && nde_shape(got)[0] == 0 && nde_shape(got)[1] == 3, "%s", nde_scope_message(s));
    close_scope(s);
}
END_TEST

START_TEST(rows_of_take_needs_values_in_the_shape_that_take_gives)
{
    nde_scope *s = open_scope(NULL);
    nde_array *inputs[] = {nde_zeros(s, NDE_FLOAT32, NDE_SHAPE(5, 3)), nde_zeros(s, NDE_INT64, NDE_SHAPE(2)),
                           nde_zeros(s, NDE_FLOAT32, NDE_SHAPE(3, 2))},
              *rows;
    nde_invoke(s, "rows_of_take", inputs, 3, NULL, 0, &rows, 1);
    expect_error(s, NDE_ERROR_SHAPE, "shape (3, 2) is not that of rows of (5, 3)");
    close_scope(s);
}
END_TEST

START_TEST(misuse_is_refused)
{
    nde_scope *s = open_scope(NULL);
    nde_array *w = parameter(s, "f32[3 4]"), *whole = parameter(s, "i32[3]"), *array = written(s, "f32<>[1]");
    const struct {
        nde_array *loss, *x;
        nde_status status;
    } cases[] = {{w, w, NDE_ERROR_SHAPE},        {total(s, w), whole, NDE_ERROR_DTYPE},
                 {whole, w, NDE_ERROR_DTYPE},    {total(s, w), array, NDE_ERROR_ARGUMENT},
                 {array, w, NDE_ERROR_ARGUMENT}, {NULL, w, NDE_ERROR_ARGUMENT}};
    for (int i = 0; i < COUNT(cases); i++) {
        nde_array *result = w;
        nde_grad(s, cases[i].loss, &cases[i].x, 1, &result);
        expect_refusal(s, result, cases[i].status, "grad");
    }
    close_scope(s);
}
END_TEST

enum { N_LOOKUPS = 5 };

static nde_array *look_up(nde_scope *s, int way, nde_array *table, nde_array *words)
{
    switch (way) {
    case 0:
        return nde_take(s, table, words, 0);
    case 1:
        return nde_matmul(s, nde_one_hot(s, words, nde_shape(table)[0], NDE_FLOAT32), table);
    case 2:
        return nde_getitem(s, table, (nde_index[]){NDE_BY(words)}, 1);
    case 3:
        return nde_take(s, nde_named(s, "embedding", table), words, -2);
    default:
        return nde_multiply(s, nde_add(s, look_up(s, 0, table, words), look_up(s, 1, table, words)), nde_float(s, 0.5));
    }
}

/* Had any step touched every row, it would have needed memory for them, or for a copy of the table. */
START_TEST(an_embedding_gets_a_row_sparse_gradient)
{
    enum { VOCABULARY = 100000 };
    nde_scope *s = open_scope_with(NULL);
    nde_array *value = nde_create(s, NDE_SHAPE(VOCABULARY, 2), test_device(), 0, false, NDE_FLOAT32);
    nde_array *table = nde_parameter(s, "table", value), *words = nde_input(s, "words", NDE_INT64, NDE_SHAPE(NDE_OPEN));
    nde_array *loss = total(s, nde_multiply(s, look_up(s, _i, table, words), written(s, "f32[[1 2] [3 4] [5 6]]")));
    nde_array *given = written(s, "i64[99999 7 99999]"), *symbol, *got, *rows, *slices;
    nde_grad(s, loss, &table, 1, &symbol);
    int64_t baseline = start_measuring_memory(s);

    nde_graph_run(s, nde_graph_create(s, &symbol, 1), &words, &given, 1, &got, 1);
    nde_accumulate(s, value, nde_multiply(s, got, nde_float(s, -0.5)));
    nde_wait(s, value);

    ck_assert_msg(nde_layout_of(got) == NDE_ROW_SPARSE && nde_is_sparse(symbol) == 1, "%s", nde_scope_message(s));
    ck_assert_int_lt(peak_bytes_above(s, baseline), VOCABULARY / 10);
    nde_to_rows(s, got, &rows, &slices);
    expect_written(s, rows, "i64[7 99999]");
    expect_written(s, slices, "f32[[3 4] [6 8]]");
    expect_written(s, nde_take(s, value, written(s, "i64[0 7 99999]"), 0), "f32[[0 0] [-1.5 -2] [-3 -4]]");
    close_scope(s);
}
END_TEST

START_TEST(another_use_makes_the_gradient_dense)
{
    nde_scope *s = open_scope(NULL);
    nde_array *w = parameter(s, "f32[[1] [2] [3]]"), *rows = total(s, nde_take(s, w, written(s, "i64[-1 2]"), 0));
    expect_written(s, nde_to_dense(s, gradient(s, rows, w)), "f32[[0] [0] [2]]");
    expect_written(s, gradient(s, nde_add(s, rows, total(s, w)), w), "f32[[1] [1] [3]]");
    expect_written(s, gradient(s, nde_add(s, total(s, w), rows), w), "f32[[1] [1] [3]]");
    expect_written(s, gradient(s, total(s, nde_take(s, nde_square(s, w), written(s, "i64[1]"), 0)), w),
                   "f32[[0] [4] [0]]");
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, every_path_counts_unless_it_is_stopped);
    tcase_add_test(tc, a_gradient_has_a_gradient);
    tcase_add_test(tc, an_extent_stays_open_beside_an_empty_one);
    tcase_add_test(tc, equal_extremes_share_evenly);
    tcase_add_loop_test(tc, an_open_extent_stays_open_beside_an_empty_one, 0, 2);
    tcase_add_test(tc, rows_of_take_needs_values_in_the_shape_that_take_gives);
    tcase_add_test(tc, a_branch_that_was_not_taken_gives_nothing);
    tcase_add_test(tc, a_row_of_masked_scores_shares_evenly);
    tcase_add_loop_test(tc, many_uses_add_up_before_they_are_rounded, 0, 2);
    tcase_add_test(tc, misuse_is_refused);
    tcase_add_loop_test(tc, an_embedding_gets_a_row_sparse_gradient, 0, N_LOOKUPS);
    tcase_add_test(tc, another_use_makes_the_gradient_dense);
}

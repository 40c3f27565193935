#include "ops/nn/calls.h"

/* Saturated gates make this a counter: the cell adds up the signs of x, and half of its tanh is the output. */
static nde_recurrent_layer counter(nde_scope *s, nde_direction direction)
{
    return (nde_recurrent_layer){written(s, "f32[[0] [0] [100] [0]]"), written(s, "f32[[0] [0] [0] [0]]"),
                                 written(s, "f32[100 100 0 0]"), NULL, direction};
}

/* The candidate is the sign of x, and the update gate a half. */
static nde_recurrent_layer averager(nde_scope *s)
{
    return (nde_recurrent_layer){.input_weights = written(s, "f32[[0] [0] [100]]"),
                                 .hidden_weights = written(s, "f32[[0] [0] [0]]")};
}

#define STEPS "f32<3 1 1>[1 1 -1]"

START_TEST(lstm_counts)
{
    nde_scope *s = open_scope(NULL);
    nde_recurrent_layer layer = counter(s, NDE_FORWARD);
    nde_recurrent_state state = {0};
    expect_about(s, nde_lstm(s, written(s, STEPS), &layer, NULL, &state),
                 "f32<3 1 1>[0.38079707798 0.48201379004 0.38079707798]");
    expect_written(s, state.cell, "f32[[1]]");
    layer.direction = NDE_REVERSE;
    expect_about(s, nde_lstm(s, written(s, STEPS), &layer, written(s, "i32[1]"), &state),
                 "f32<3 1 1>[0.48201379004 0 0]");
    expect_written(s, state.cell, "f32[[2]]");
    expect_written(s, nde_lstm(s, written(s, "f32<0 1 1>[]"), &layer, NULL, &state), "f32<0 1 1>[]");
    expect_written(s, state.cell, "f32[[2]]");
    close_scope(s);
}
END_TEST

START_TEST(gru_averages)
{
    nde_scope *s = open_scope(NULL);
    nde_recurrent_layer layer = averager(s);
    expect_written(s, nde_gru(s, written(s, STEPS), &layer, NULL, NULL), "f32<3 1 1>[0.5 0.75 -0.125]");
    expect_written(s, nde_gru(s, written(s, "f32<3 0 1>[]"), &layer, NULL, NULL), "f32<3 0 1>[]");
    layer.input_weights = nde_broadcast_to(s, layer.input_weights, NDE_SHAPE(2, 3, 1));
    layer.hidden_weights = nde_broadcast_to(s, layer.hidden_weights, NDE_SHAPE(2, 3, 1));
    layer.direction = NDE_BIDIRECTIONAL;
    nde_recurrent_state state = {0};
    expect_written(s, nde_gru(s, written(s, STEPS), &layer, NULL, &state),
                   "f32<3 1 2>[0.5 0.625 0.75 0.25 -0.125 -0.5]");
    expect_written(s, state.hidden, "f32<2 1 1>[-0.125 0.625]");
    close_scope(s);
}
END_TEST

START_TEST(refuses_what_does_not_suit)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = written(s, STEPS);
    nde_recurrent_layer layer = counter(s, NDE_FORWARD);
    nde_recurrent_state state = {.cell = x};
    expect_refusal(s, nde_gru(s, x, &layer, NULL, NULL), NDE_ERROR_SHAPE, "gru: hidden_weights has shape (4, 1)");
    expect_refusal(s, nde_lstm(s, written(s, "f32<1 1 2>[1 2]"), &layer, NULL, NULL), NDE_ERROR_SHAPE, "input_weights");
    expect_refusal(s, nde_lstm(s, written(s, "f32[[1]]"), &layer, NULL, NULL), NDE_ERROR_SHAPE, "(steps, batch");
    expect_refusal(s, nde_lstm(s, x, &layer, written(s, "f32[1]"), NULL), NDE_ERROR_DTYPE, "lengths");
    expect_refusal(s, nde_lstm(s, x, &layer, NULL, &state), NDE_ERROR_SHAPE, "cell");
    ck_assert_ptr_null(state.cell);
    expect_refusal(s, nde_lstm(s, x, NULL, NULL, NULL), NDE_ERROR_ARGUMENT, "NULL");
    layer.direction = 3;
    expect_refusal(s, nde_lstm(s, x, &layer, NULL, NULL), NDE_ERROR_ARGUMENT, "direction");
    close_scope(s);
}
END_TEST

START_TEST(open_steps_are_one_node_with_one_gradient)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_input(s, "x", NDE_FLOAT32, NDE_SHAPE(NDE_OPEN, 1, 1)), *gradient;
    const nde_recurrent_layer layer = _i ? averager(s) : counter(s, NDE_FORWARD);
    nde_array *y = (_i ? nde_gru : nde_lstm)(s, x, &layer, NULL, NULL), *first = written(s, "f32<1 1 1>[1]"), *got;
    ck_assert_str_eq(nde_operator_name(nde_node_operator(y)), _i ? "dynamic_gru" : "dynamic_lstm");
    nde_graph_run(s, nde_graph_create(s, &y, 1), &x, &first, 1, &got, 1);
    expect_about(s, got, _i ? "f32<1 1 1>[0.5]" : "f32<1 1 1>[0.38079707798]");
    nde_grad(s, nde_sum(s, y, NDE_ALL_AXES, false), &x, 1, &gradient);
    /* Without steps there is nothing to go back through. */
    nde_array *none = written(s, "f32<0 1 1>[]");
    nde_graph *graph = nde_graph_create(s, &gradient, 1);
    nde_graph_run(s, graph, &x, &none, 1, &got, 1);
    expect_written(s, got, "f32<0 1 1>[]");
    ck_assert_ptr_nonnull(nde_operator_find("recurrent_adjoint"));
    nde_grad(s, nde_sum(s, gradient, NDE_ALL_AXES, false), &x, 1, &got);
    expect_error(s, NDE_ERROR_UNSUPPORTED, "fixed number of steps");
    close_scope(s);
}
END_TEST

#define X "f64<3 2 1>[0.21 -0.93 1.41 0.66 -0.38 1.07]"

static const char *const sloped[] = {
    "gru(" X ", f64[[0.5] [-0.8] [1.1]], f64[[0.9] [0.3] [-0.6]], f64[0.2 -0.1 0.4], i64[3 1], hidden_bias=true, "
    "lengths=true, reverse=true)",
    "lstm(" X ", f64[[0.5] [-0.8] [1.1] [0.7]], f64[[0.9] [0.3] [-0.6] [1.2]], "
    "f64[[0.3] [-0.5]], f64[[-0.7] [0.6]], hidden=true, cell=true)",
};

START_TEST(has_gradients)
{
    expect_call_gradients(sloped[_i]);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, lstm_counts);
    tcase_add_test(tc, gru_averages);
    tcase_add_test(tc, refuses_what_does_not_suit);
    tcase_add_loop_test(tc, open_steps_are_one_node_with_one_gradient, 0, 2);
    tcase_add_loop_test(tc, has_gradients, 0, GRADIENT_ROWS(sloped));
}

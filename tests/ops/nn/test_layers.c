#include "ops/nn/calls.h"

#include <math.h>
#include <stdio.h>

#define UNSET NULL, 0

/* float32 and bfloat16 take the CPU's kernels, and float64 the formulas. */
static const nde_dtype floats[] = {NDE_FLOAT32, NDE_FLOAT64, NDE_BFLOAT16};

START_TEST(convolves_as_worked_by_hand)
{
    const nde_dtype dtype = floats[_i];
    nde_scope *s = open_scope(NULL);
    nde_array *x = array_of(s, dtype, NUMBERS(1, 2, 3, 4, 5), NDE_SHAPE(1, 1, 5));
    nde_array *w = array_of(s, dtype, NUMBERS(1, 10), NDE_SHAPE(1, 1, 2)),
              *bias = array_of(s, dtype, NUMBERS(7), NDE_SHAPE(1));
    expect_array(s, nde_conv(s, x, w, NULL, UNSET, NDE_AXES(1, 2), NDE_AXES(3), 1), dtype, NUMBERS(30, 41, 52, 3, 4),
                 NDE_SHAPE(1, 1, 5));
    expect_array(s, nde_conv(s, x, w, bias, NDE_AXES(2), UNSET, UNSET, 1), dtype, NUMBERS(28, 50), NDE_SHAPE(1, 1, 2));
    expect_array(s, nde_conv_transpose(s, x, w, NULL, UNSET, NDE_AXES(1), UNSET, 1, UNSET), dtype,
                 NUMBERS(12, 23, 34, 45), NDE_SHAPE(1, 1, 4));
    expect_array(s, nde_conv_transpose(s, w, w, bias, NDE_AXES(3), UNSET, UNSET, 1, NDE_AXES(1)), dtype,
                 NUMBERS(8, 17, 7, 17, 107, 7), NDE_SHAPE(1, 1, 6));
    nde_array *two = array_of(s, dtype, NUMBERS(1, 2, 3, 4, 5, 6, 7, 8), NDE_SHAPE(1, 2, 2, 2));
    expect_array(
        s,
        nde_conv(s, two, array_of(s, dtype, NUMBERS(1, 2, -1, 3), NDE_SHAPE(2, 1, 2, 1)), NULL, UNSET, UNSET, UNSET, 2),
        dtype, NUMBERS(7, 10, 16, 18), NDE_SHAPE(1, 2, 1, 2));
    close_scope(s);
}
END_TEST

START_TEST(linear_and_attention_as_worked_by_hand)
{
    const nde_dtype dtype = floats[_i];
    nde_scope *s = open_scope(NULL);
    nde_array *w = array_of(s, dtype, NUMBERS(1, 2, 3, -4, 0, 8), NDE_SHAPE(2, 3)),
              *x = array_of(s, dtype, NUMBERS(1, 2, 3), NDE_SHAPE(3));
    expect_array(s, nde_linear(s, x, w, array_of(s, dtype, NUMBERS(1, -1), NDE_SHAPE(2))), dtype, NUMBERS(15, 19),
                 NDE_SHAPE(2));

    /* Equal scores give the mean of what is seen. */
    nde_array *q = nde_zeros(s, dtype, NDE_SHAPE(2, 3, 1)), *v = array_of(s, dtype, NUMBERS(2, 6), NDE_SHAPE(1, 2, 1));
    expect_array(s, nde_attention(s, q, v, v, NULL, true, NAN), dtype, NUMBERS(0, 2, 4, 0, 2, 4), NDE_SHAPE(2, 3, 1));
    expect_array(s, nde_attention(s, q, v, v, written(s, "b[[[0 1]] [[1 0]]]"), true, NAN), dtype,
                 NUMBERS(0, 0, 6, 0, 2, 2), NDE_SHAPE(2, 3, 1));
    expect_array(s, nde_attention(s, v, v, v, written(s, "f32[[0 -inf] [-inf -inf]]"), false, 1000), dtype,
                 NUMBERS(2, 0), NDE_SHAPE(1, 2, 1));
    close_scope(s);
}
END_TEST

START_TEST(rows_of_packed_weights)
{
    nde_scope *s = open_scope(NULL);
    nde_array *w = written(s, "f32[[-8 1 7] [4 .5 -1]]"), *packed = nde_pack(s, w, (int32_t[]){0, 8, 4}[_i]);
    expect_written(s, nde_unpack_rows(s, packed, written(s, "i8[[-1] [0]]")), "f32[[[4 .5 -1]] [[-8 1 7]]]");
    nde_wait(s, nde_unpack_rows(s, packed, written(s, "i64[2]")));
    expect_error(s, NDE_ERROR_INDEX, "2");
    expect_refusal(s, nde_unpack_rows(s, packed, w), NDE_ERROR_DTYPE, "not integers");
    expect_refusal(s, nde_unpack_rows(s, w, w), NDE_ERROR_ARGUMENT, "not from nde_pack");
    close_scope(s);
}
END_TEST

START_TEST(packed_weights_are_a_value_for_linear_alone)
{
    const int32_t bits = (int32_t[]){0, 8, 4}[_i];
    nde_scope *s = open_scope(NULL);
    nde_array *w = written(s, "f32[[-8 1 7] [4 .5 -1]]"), *x = written(s, "f32[[1 2 3]]"),
              *packed = nde_pack(s, w, bits);
    nde_assign(s, w, nde_int(s, 0));
    expect_written(s, nde_round(s, nde_linear(s, x, packed, written(s, "f32[1 0]"))), "f32[[16 2]]");
    expect_written(s, nde_unpack(s, packed), "f32[[-8 1 7] [4 .5 -1]]");
    expect_refusal(s, nde_add(s, packed, packed), NDE_ERROR_UNSUPPORTED, "pack");
    expect_refusal(s, nde_linear(s, packed, packed, NULL), NDE_ERROR_UNSUPPORTED, "pack");
    expect_refusal(s, nde_unpack(s, w), NDE_ERROR_ARGUMENT, "not from nde_pack");

    /* A graph sees the same as two arrays, which a damaged file may get wrong. */
    nde_attribute settings[] = {{"bits", NDE_ATTRIBUTE_INT, .integer = bits},
                                {"out_features", NDE_ATTRIBUTE_INT, .integer = 2},
                                {"in_features", NDE_ATTRIBUTE_INT, .integer = 3},
                                {"dtype", NDE_ATTRIBUTE_DTYPE, .integer = NDE_FLOAT32}};
    nde_array *in[3] = {nde_input(s, "x", NDE_FLOAT32, NDE_SHAPE(NDE_OPEN, 3))}, *y, *slope;
    w = nde_unpack(s, packed);
    nde_invoke(s, "pack_weights", &w, 1, settings, 1, in + 1, 2);
    nde_invoke(s, "packed_linear", in, 3, settings, COUNT(settings), &y, 1);
    nde_grad(s, nde_sum(s, y, NULL, -1, false), in, 1, &slope);
    nde_graph_run(s, nde_graph_create(s, &slope, 1), in, &x, 1, &y, 1);
    expect_written(s, y, "f32[[-4 1.5 6]]");
    settings[1].integer = 17;
    nde_invoke(s, "unpack_weights", in + 1, 2, settings, COUNT(settings), &y, 1);
    expect_error(s, NDE_ERROR_SHAPE, "not what pack_weights gives");
    close_scope(s);
}
END_TEST

START_TEST(empty_arrays_give_their_shapes)
{
    nde_scope *s = open_scope(NULL);
    nde_array *bias = written(s, "f32[3]"), *none = written(s, "f32<1 0 2>[]"), *one = written(s, "f32[[[1 2]]]");
    expect_written(s, nde_conv(s, none, none, bias, UNSET, UNSET, UNSET, 1), "f32[[[3]]]");
    expect_written(s, nde_conv(s, written(s, "f32<0 1 3>[]"), one, bias, UNSET, UNSET, UNSET, 1), "f32<0 1 2>[]");
    expect_written(s, nde_linear(s, written(s, "f32<2 0>[]"), nde_pack(s, written(s, "f32<1 0>[]"), 4), bias),
                   "f32[[3] [3]]");
    expect_written(s, nde_attention(s, one, none, none, NULL, false, NAN), "f32[[[0 0]]]");
    expect_written(s, nde_attention(s, none, one, one, NULL, true, NAN), "f32<1 0 2>[]");
    close_scope(s);
}
END_TEST

START_TEST(refuses_bad_settings_at_the_call)
{
    const nde_status shape = NDE_ERROR_SHAPE, argument = NDE_ERROR_ARGUMENT;
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_zeros(s, NDE_FLOAT32, NDE_SHAPE(1, 4, 5)), *w = nde_zeros(s, NDE_FLOAT32, NDE_SHAPE(6, 4, 3));
    nde_array *matrix = nde_zeros(s, NDE_FLOAT32, NDE_SHAPE(2, 3)), *integers = nde_astype(s, x, NDE_INT32);
    expect_refusal(s, nde_conv(s, x, w, NULL, UNSET, UNSET, UNSET, 2), shape, "4 channels, but the weights take 8");
    expect_refusal(s, nde_conv(s, x, w, NULL, UNSET, UNSET, UNSET, 4), argument, "4 groups");
    expect_refusal(s, nde_conv(s, x, w, NULL, NDE_AXES(0), UNSET, UNSET, 1), argument, "stride");
    expect_refusal(s, nde_conv(s, x, w, NULL, UNSET, UNSET, NDE_AXES(3), 1), shape, "window");
    expect_refusal(s, nde_conv(s, x, w, NULL, UNSET, NDE_AXES(-1), UNSET, 1), argument, "padding");
    expect_refusal(s, nde_conv(s, x, w, matrix, UNSET, UNSET, UNSET, 1), shape, "bias");
    expect_refusal(s, nde_conv(s, x, matrix, NULL, UNSET, UNSET, UNSET, 1), shape, "weights");
    expect_refusal(s, nde_conv(s, integers, integers, NULL, UNSET, UNSET, UNSET, 1), NDE_ERROR_DTYPE, "int32");
    expect_refusal(s, nde_conv_transpose(s, x, w, NULL, UNSET, UNSET, UNSET, 1, UNSET), shape, "channels");
    w = nde_permute_dims(s, w, NDE_AXES(1, 0, 2));
    expect_refusal(s, nde_conv_transpose(s, x, w, NULL, UNSET, UNSET, UNSET, 1, NDE_AXES(1)), argument,
                   "output padding");
    expect_refusal(s, nde_conv_transpose(s, x, w, NULL, UNSET, NDE_AXES(4), UNSET, 1, UNSET), shape, "leaves nothing");
    expect_refusal(s, nde_linear(s, x, matrix, NULL), shape, "3 input features");
    expect_refusal(s, nde_linear(s, x, x, NULL), shape, "(out, in)");
    expect_refusal(s, nde_pack(s, matrix, 3), argument, "bits is 3");
    expect_refusal(s, nde_pack(s, nde_astype(s, matrix, NDE_FLOAT64), 0), NDE_ERROR_DTYPE, "float64");
    expect_refusal(s, nde_attention(s, x, w, w, NULL, false, NAN), shape, "depth of q and k");
    expect_refusal(s, nde_attention(s, nde_slice(s, w, 0, 0, 3, 1), w, w, NULL, false, NAN), shape, "heads");
    expect_refusal(s, nde_attention(s, x, x, x, integers, false, NAN), NDE_ERROR_DTYPE, "mask");
    expect_refusal(s, nde_attention(s, x, x, x, matrix, false, NAN), shape, "(2, 3)");
    close_scope(s);
}
END_TEST

#define IMAGE "f64<1 2 4>[.3 -1 2 .7 1.5 -.2 .9 -.6]"
#define KERNELS "f64<2 1 2>[1.1 2.5 .1 -.4]"
#define RESULT "f64<1 2 2>[.8 -1.3 1.9 .5]"
#define SETTINGS ", stride=(2), padding=(1 0), groups=2)"
#define QKV "f64<2 2 2>[.3 -1 2 .7 1.5 -.2 .9 -.6], f64<1 3 2>[1.1 .5 .1 -.4 .8 -1.3], f64<1 3 1>[1.9 .5 -1.2]"
#define MASK "f64<2 3>[.1 -.5 .3 0 .7 -1]"

/* With the adjoints, these cover second gradients too. */
static const struct gradient_case {
    const char *name, *call;
} gradient_cases[] = {
    {"conv", "(" IMAGE ", " KERNELS ", f64[.5 -2]" SETTINGS},
    {"conv_transpose", "(" IMAGE ", " KERNELS ", f64[.5 -2]" SETTINGS},
    {"conv_input_adjoint", "(" IMAGE ", " KERNELS ", " RESULT SETTINGS},
    {"conv_weight_adjoint", "(" IMAGE ", " KERNELS ", " RESULT SETTINGS},
    {"linear", "(" RESULT ", f64<3 2>[.3 -1 2 .7 1.5 -.2], f64[1 2 3])"},
    {"attention", "(" QKV ", " MASK ", causal=true)"},
    {"attention", "(" QKV ", b[[0 0 0] [1 0 1]], scale=0.3)"},
    {"attention_adjoint", "(" QKV ", f64<2 2 1>[.8 -1.3 1.9 .5], " MASK ", causal=true)"},
};

START_TEST(gradients_match_differences)
{
    char text[400];
    written_call call;
    snprintf(text, sizeof text, "%s%s", gradient_cases[_i].name, gradient_cases[_i].call);
    parse_call(text, &call);
    /* A kernel's extents cannot be open. */
    const formula f = {text, invoke_written, &call, call.inputs, call.n_inputs, .needs_fixed_extents = text[0] == 'c'};
    ck_assert(expect_gradients(&f) > 0.01);
    free_operands(call.inputs, call.n_inputs);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, convolves_as_worked_by_hand, 0, COUNT(floats));
    tcase_add_loop_test(tc, linear_and_attention_as_worked_by_hand, 0, COUNT(floats));
    tcase_add_loop_test(tc, rows_of_packed_weights, 0, 3);
    tcase_add_loop_test(tc, packed_weights_are_a_value_for_linear_alone, 0, 3);
    tcase_add_test(tc, empty_arrays_give_their_shapes);
    tcase_add_test(tc, refuses_bad_settings_at_the_call);
    tcase_add_loop_test(tc, gradients_match_differences, 0, COUNT(gradient_cases));
}

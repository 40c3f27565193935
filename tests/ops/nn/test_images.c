#include "support/differences.h"

#include <math.h>
#include <stdio.h>

#define UNSET NULL, 0
#define SCALES(...) ((const double[]){__VA_ARGS__}), COUNT(((const double[]){__VA_ARGS__}))
#define OPTIONS(...) (&(nde_resize_options){.size = sizeof(nde_resize_options), __VA_ARGS__})

/* float32 takes the CPU's kernel, and float64 the formula. */
START_TEST(pools_as_worked_by_hand)
{
    const nde_dtype dtype = (nde_dtype[]){NDE_FLOAT32, NDE_FLOAT64, NDE_BFLOAT16}[_i];
    nde_scope *s = open_scope(NULL);
    nde_array *evens = array_of(s, dtype, NUMBERS(2, 4, 6, 8, 10, 12), NDE_SHAPE(1, 1, 6));
    nde_array *odds = array_of(s, dtype, NUMBERS(3, 5, 7), NDE_SHAPE(1, 1, 3));
    nde_array *square = array_of(s, dtype, NUMBERS(-1, -5, -3, -4, -2, NAN, -7, -8, -9), NDE_SHAPE(1, 1, 3, 3));

    expect_array(s, nde_avg_pool(s, evens, NDE_AXES(3), NDE_AXES(2), NDE_AXES(1), true, true), dtype,
                 NUMBERS(2, 6, 10, 6), NDE_SHAPE(1, 1, 4));
    expect_array(s, nde_avg_pool(s, odds, NDE_AXES(2), NDE_AXES(2), NDE_AXES(1), true, false), dtype, NUMBERS(3, 6),
                 NDE_SHAPE(1, 1, 2));
    expect_array(s, nde_avg_pool(s, odds, NDE_AXES(2), UNSET, NDE_AXES(0, 1), false, true), dtype, NUMBERS(4, 3.5),
                 NDE_SHAPE(1, 1, 2));
    expect_array(s, nde_adaptive_avg_pool(s, evens, NDE_AXES(4)), dtype, NUMBERS(3, 5, 9, 11), NDE_SHAPE(1, 1, 4));
    expect_array(s, nde_adaptive_avg_pool(s, evens, NDE_AXES(1)), dtype, NUMBERS(7), NDE_SHAPE(1, 1, 1));
    expect_array(s, nde_max_pool(s, square, NDE_AXES(2), UNSET, NDE_AXES(1), UNSET, false), dtype,
                 NUMBERS(-1, -3, -4, NAN), NDE_SHAPE(1, 1, 2, 2));
    expect_array(s, nde_max_pool(s, square, NDE_AXES(2, 1), NDE_AXES(1), UNSET, NDE_AXES(2), false), dtype,
                 NUMBERS(-1, -5, -3), NDE_SHAPE(1, 1, 1, 3));
    expect_array(s, nde_adaptive_max_pool(s, square, NDE_AXES(-1, 1)), dtype, NUMBERS(-1, NAN, -7),
                 NDE_SHAPE(1, 1, 3, 1));
    close_scope(s);
}
END_TEST

START_TEST(the_first_maximum_is_chosen)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = array_of(s, (nde_dtype[]){NDE_FLOAT32, NDE_FLOAT64}[_i],
                            NUMBERS(1, 7, 7, 7, 9, NAN, NAN, 9, -INFINITY, -INFINITY, -INFINITY, -INFINITY),
                            NDE_SHAPE(1, 3, 2, 2));
    const nde_attribute kernel = {"kernel", NDE_ATTRIBUTE_INT, .integer = 2};
    const nde_attribute sizes = {"sizes", NDE_ATTRIBUTE_INT, .integer = 1};
    nde_array *got[2];
    nde_invoke(s, "max_pool_indices", &x, 1, &kernel, 1, &got[0], 1);
    nde_invoke(s, "adaptive_max_pool_indices", &x, 1, &sizes, 1, &got[1], 1);
    for (int i = 0; i < 2; i++)
        expect_array(s, got[i], NDE_INT64, NUMBERS(1, 5, 8), NDE_SHAPE(1, 3, 1, 1));
    close_scope(s);
}
END_TEST

START_TEST(pads_as_worked_by_hand)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = written(s, "i64[1 2 3]");
    expect_written(s, nde_pad(s, written(s, "i64[1 2 3 4]"), NDE_AXES(-1, 2), NDE_PAD_REFLECT, NULL), "i64[2 3 4 3 2]");
    expect_written(s, nde_pad(s, x, NDE_AXES(5, 0), NDE_PAD_REFLECT, NULL), "i64[2 1 2 3 2 1 2 3]");
    expect_written(s, nde_pad(s, x, NDE_AXES(1, 4), NDE_PAD_SYMMETRIC, NULL), "i64[1 1 2 3 3 2 1 1]");
    expect_written(s, nde_pad(s, x, NDE_AXES(4, -1), NDE_PAD_WRAP, NULL), "i64[1 2 1 2 1 2]");
    expect_written(s, nde_pad(s, x, NDE_AXES(2), NDE_PAD_EDGE, NULL), "i64[1 1 1 2 3 3 3]");
    expect_written(s, nde_pad(s, x, NDE_AXES(1, -2), NDE_PAD_CONSTANT, nde_int(s, INT64_MAX)),
                   "i64[9223372036854775807 1]");
    expect_written(s, nde_pad(s, written(s, "i64[[1 2]]"), NDE_AXES(1, 0), NDE_PAD_CONSTANT, NULL),
                   "i64[[0 0] [1 2] [0 0]]");
    expect_written(s, nde_pad(s, nde_int(s, 4), UNSET, NDE_PAD_EDGE, NULL), "i64<>[4]");
    close_scope(s);
}
END_TEST

START_TEST(resizes_as_worked_by_hand)
{
    static const struct {
        nde_resize_mode mode;
        nde_coordinates coordinates;
        nde_nearest_rounding rounding;
        double scale;
        const char *want;
    } cases[] = {
        {NDE_RESIZE_LINEAR, NDE_COORDINATES_ASYMMETRIC, 0, 2, "f32[10 15 20 30 40 40]"},
        {NDE_RESIZE_LINEAR, NDE_COORDINATES_HALF_PIXEL, 0, 2, "f32[10 12.5 17.5 25 35 40]"},
        {NDE_RESIZE_LINEAR, NDE_COORDINATES_DEFAULT, 0, 0.5, "f32[15]"},
        {NDE_RESIZE_LINEAR, NDE_COORDINATES_PYTORCH_HALF_PIXEL, 0, 0.5, "f32[10]"},
        {NDE_RESIZE_LINEAR, NDE_COORDINATES_HALF_PIXEL_SYMMETRIC, 0, 0.5, "f32[20]"},
        {NDE_RESIZE_LINEAR, NDE_COORDINATES_ALIGN_CORNERS, 0, 1.7, "f32[10 15 20 30 40]"},
        {NDE_RESIZE_CUBIC, NDE_COORDINATES_ALIGN_CORNERS, 0, 1.7, "f32[10 13.125 20 30.9375 40]"},
        {NDE_RESIZE_NEAREST, NDE_COORDINATES_DEFAULT, NDE_NEAREST_FLOOR, 1.5, "f32[10 10 20 40]"},
        {NDE_RESIZE_NEAREST, NDE_COORDINATES_ASYMMETRIC, NDE_NEAREST_CEIL, 1.5, "f32[10 20 40 40]"},
        {NDE_RESIZE_NEAREST, NDE_COORDINATES_ASYMMETRIC, NDE_NEAREST_HALF_DOWN, 2, "f32[10 10 20 20 40 40]"},
        {NDE_RESIZE_NEAREST, NDE_COORDINATES_ASYMMETRIC, NDE_NEAREST_HALF_UP, 2, "f32[10 20 20 40 40 40]"},
    };
    nde_scope *s = open_scope(NULL);
    nde_array *x = written(s, "f32[10 20 40]");
    for (int i = 0; i < COUNT(cases); i++) {
        const nde_resize_options *options =
            OPTIONS(.mode = cases[i].mode, .coordinates = cases[i].coordinates, .rounding = cases[i].rounding);
        expect_named_written(s, cases[i].want, nde_resize(s, x, NDE_AXES(0), UNSET, &cases[i].scale, 1, options),
                             cases[i].want);
    }
    /* Halfway, the weights are a / 8, and 1 / 2 less that. */
    expect_written(
        s,
        nde_resize(s, x, NDE_AXES(0), UNSET, SCALES(0.5),
                   OPTIONS(.mode = NDE_RESIZE_CUBIC, .has_cubic_coefficient = true, .cubic_coefficient = -1)),
        "f32[12.5]");
    expect_written(s, nde_resize(s, written(s, "i64[[1 2]]"), NDE_ALL_AXES, NDE_AXES(2, 3), UNSET, NULL),
                   "i64[[1 1 2] [1 1 2]]");
    close_scope(s);
}
END_TEST

START_TEST(empty_arrays_give_their_shapes)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = written(s, "f32<0 2 4>[]");
    expect_written(s, nde_max_pool(s, x, NDE_AXES(2), UNSET, UNSET, UNSET, false), "f32<0 2 2>[]");
    expect_written(s, nde_adaptive_avg_pool(s, x, NDE_AXES(3)), "f32<0 2 3>[]");
    expect_written(s, nde_adaptive_max_pool(s, written(s, "f32<1 1 2>[1 2]"), NDE_AXES(0)), "f32<1 1 0>[]");
    expect_written(s, nde_pad(s, x, NDE_AXES(0, 0, 1), NDE_PAD_WRAP, NULL), "f32<0 2 6>[]");
    expect_written(s, nde_pad(s, written(s, "f32<0>[]"), NDE_AXES(1), NDE_PAD_CONSTANT, nde_int(s, 3)), "f32[3 3]");
    expect_written(s, nde_resize(s, x, NDE_ALL_AXES, UNSET, SCALES(2), NULL), "f32<0 4 8>[]");
    expect_written(s, nde_resize(s, written(s, "f32[1 2]"), NDE_AXES(0), UNSET, SCALES(0.1), NULL), "f32<0>[]");
    close_scope(s);
}
END_TEST

START_TEST(a_result_never_shares_its_input)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = written(s, "f32[1 2]");
    nde_array *results[] = {nde_pad(s, x, NDE_AXES(0), NDE_PAD_EDGE, NULL),
                            nde_pad(s, x, NDE_AXES(0), NDE_PAD_CONSTANT, NULL),
                            nde_resize(s, x, NDE_AXES(0), NDE_AXES(2), UNSET, NULL)};
    nde_assign(s, x, nde_int(s, 0));
    for (int i = 0; i < COUNT(results); i++)
        expect_written(s, results[i], "f32[1 2]");
    close_scope(s);
}
END_TEST

START_TEST(refuses_bad_settings_at_the_call)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_zeros(s, NDE_FLOAT32, NDE_SHAPE(1, 2, 4, 4)), *flat = written(s, "i8[1 2]");
    nde_array *empty = written(s, "f32<1 1 0>[]"), *single = written(s, "i8<1 1 1>[1]");
    const nde_status argument = NDE_ERROR_ARGUMENT, shape = NDE_ERROR_SHAPE;

    expect_refusal(s, nde_max_pool(s, flat, NDE_AXES(1), UNSET, UNSET, UNSET, false), shape, "max_pool: shape");
    expect_refusal(s, nde_max_pool(s, x, UNSET, UNSET, UNSET, UNSET, false), argument, "kernel is 0");
    expect_refusal(s, nde_max_pool(s, x, NDE_AXES(2, 2, 2), UNSET, UNSET, UNSET, false), argument, "kernel");
    expect_refusal(s, nde_max_pool(s, x, NDE_AXES(2), NDE_AXES(0), UNSET, UNSET, false), argument, "stride is 0");
    expect_refusal(s, nde_max_pool(s, x, NDE_AXES(2), UNSET, NDE_AXES(-1), UNSET, false), argument, "padding is -1");
    expect_refusal(s, nde_max_pool(s, x, NDE_AXES(2), UNSET, NDE_AXES(2), UNSET, false), argument, "padding is 2");
    expect_refusal(s, nde_max_pool(s, x, NDE_AXES(2), UNSET, UNSET, NDE_AXES(0), false), argument, "dilation is 0");
    expect_refusal(s, nde_max_pool(s, x, NDE_AXES(3), UNSET, UNSET, NDE_AXES(2), false), shape, "window of 5");
    expect_refusal(s, nde_max_pool(s, single, NDE_AXES(2), UNSET, NDE_AXES(1), NDE_AXES(2), false), shape,
                   "no element");
    expect_refusal(s, nde_avg_pool(s, empty, NDE_AXES(2), UNSET, NDE_AXES(1), false, true), shape, "no element");
    expect_refusal(s, nde_avg_pool(s, single, NDE_AXES(1), UNSET, UNSET, false, true), NDE_ERROR_DTYPE, "int8");
    expect_refusal(s, nde_adaptive_avg_pool(s, x, UNSET), argument, "no sizes");
    expect_refusal(s, nde_adaptive_avg_pool(s, x, NDE_AXES(-3)), argument, "size is -3");
    expect_refusal(s, nde_adaptive_max_pool(s, empty, NDE_AXES(1)), shape, "axis 2 is empty");

    expect_refusal(s, nde_pad(s, x, NDE_AXES(1, 1), NDE_PAD_EDGE, NULL), argument, "2 widths for 4 axes");
    expect_refusal(s, nde_pad(s, x, NULL, 4, NDE_PAD_EDGE, NULL), argument, "NULL for the widths");
    expect_refusal(s, nde_pad(s, x, NDE_AXES(1), 5, NULL), argument, "mode 5");
    expect_refusal(s, nde_pad(s, flat, NDE_AXES(INT64_MIN), NDE_PAD_EDGE, NULL), argument, "too large");
    expect_refusal(s, nde_pad(s, flat, NDE_AXES(-2, -1), NDE_PAD_CONSTANT, NULL), shape, "crop 3");
    expect_refusal(s, nde_pad(s, flat, NDE_AXES(-2, 1), NDE_PAD_WRAP, NULL), shape, "only a constant");
    expect_refusal(s, nde_pad(s, flat, NDE_AXES(1), NDE_PAD_CONSTANT, flat), shape, "the value");
    expect_refusal(s, nde_pad(s, flat, NDE_AXES(1), NDE_PAD_CONSTANT, nde_int(s, 300)), NDE_ERROR_DTYPE, "300");

    expect_refusal(s, nde_resize(s, x, NDE_AXES(2), UNSET, UNSET, NULL), argument, "0 sizes for 1 axes");
    expect_refusal(s, nde_resize(s, x, NDE_AXES(2), NDE_AXES(2), SCALES(2), NULL), argument, "both");
    expect_refusal(s, nde_resize(s, x, NDE_AXES(2), NDE_AXES(-1), UNSET, NULL), argument, "size is -1");
    expect_refusal(s, nde_resize(s, x, NDE_AXES(2), UNSET, SCALES(NAN), NULL), argument, "scale");
    expect_refusal(s, nde_resize(s, x, NDE_AXES(2), UNSET, SCALES(1e300), NULL), shape, "resize");
    expect_refusal(s, nde_resize(s, x, NDE_AXES(2, -2), NDE_AXES(2), UNSET, NULL), argument, "axis");
    expect_refusal(s, nde_resize(s, empty, NDE_AXES(2), NDE_AXES(2), UNSET, NULL), shape, "axis 2 is empty");
    expect_refusal(s, nde_resize(s, x, NDE_AXES(2), NDE_AXES(2), UNSET, OPTIONS(.edges = 3)), argument, "edges");
    expect_refusal(s, nde_resize(s, x, NDE_AXES(2), NDE_AXES(2), UNSET, OPTIONS(.antialias = true)), argument,
                   "antialias");
    expect_refusal(s, nde_resize(s, x, NDE_AXES(2), NDE_AXES(2), UNSET, &(nde_resize_options){0}), argument,
                   "size is 0");
    expect_refusal(s, nde_resize(s, flat, NDE_AXES(0), NDE_AXES(3), UNSET, OPTIONS(.mode = NDE_RESIZE_LINEAR)),
                   NDE_ERROR_DTYPE, "int8");
    close_scope(s);
}
END_TEST

START_TEST(a_table_beyond_the_memory_limit_is_never_built)
{
    nde_engine_config config = NDE_ENGINE_CONFIG_INIT;
    config.max_memory_bytes = 1 << 20;
    nde_scope *s = open_scope_with(&config);
    expect_refusal(s, nde_resize(s, written(s, "i8[1 2]"), NDE_ALL_AXES, NDE_AXES(1 << 19), NULL, 0, NULL),
                   NDE_ERROR_MEMORY, "a table");
    close_scope(s);
}
END_TEST

/* ---- Gradients ---- */

#define IMAGE "f64<1 2 3 3>[.3 -1 2 .7 1.5 -.2 .9 -.6 1.1 2.5 .1 -.4 .8 -1.3 1.9 .5 1.2 -.9]"
#define THREE "f64<1 1 3>[.3 -1 2]"
#define FOUR "f64<1 1 4>[1.5 -.2 .9 -.6]"

/* With the adjoints, these cover the gradients of every order. */
static const struct gradient_case {
    const char *name, *call;
} gradient_cases[] = {
    {"max_pool", "(" IMAGE ", kernel=(2), stride=(1), padding=(1 0 0 1))"},
    {"adaptive_max_pool", "(" IMAGE ", sizes=(2))"},
    {"avg_pool", "(" IMAGE ", kernel=(2), padding=(1 0), ceil_mode=true)"},
    {"avg_pool_adjoint", "(" FOUR ", " THREE ", kernel=(2), padding=(1), count_include_pad=false)"},
    {"adaptive_avg_pool", "(" IMAGE ", sizes=(2 -1))"},
    {"adaptive_avg_pool_adjoint", "(" FOUR ", " THREE ", sizes=(3))"},
    {"pad", "(" IMAGE ", f64<>[.5], widths=(0 0 0 0 -1 2 1 0))"},
    {"pad", "(" IMAGE ", f64<>[.5], widths=(0 0 0 0 -1 2 4 0), mode=2)"},
    {"pad_adjoint", "(" THREE ", " FOUR ", widths=(0 0 0 0 -1 2))"},
    {"pad_adjoint", "(" THREE ", " FOUR ", widths=(0 0 0 0 -1 2), mode=4)"},
    {"resize", "(" IMAGE ", axes=(2 3), sizes=(5 2))"},
    {"resize", "(" IMAGE ", axes=(2 3), sizes=(5 2), mode=2, antialias=true)"},
    {"resize_adjoint", "(" THREE ", " FOUR ", axes=(2), sizes=(4), mode=1)"},
};

static int32_t invoke_written(nde_scope *s, nde_array *const *inputs, const void *context, nde_array **outputs)
{
    const written_call *call = context;
    return nde_invoke(s, call->name, inputs, call->n_inputs, call->attributes, call->n_attributes, outputs, 1);
}

START_TEST(gradients_match_differences)
{
    char text[256];
    written_call call;
    snprintf(text, sizeof text, "%s%s", gradient_cases[_i].name, gradient_cases[_i].call);
    parse_call(text, &call);
    ck_assert(expect_gradients(&(formula){text, invoke_written, &call, call.inputs, call.n_inputs, false}) > 0);
    free_operands(call.inputs, call.n_inputs);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, pools_as_worked_by_hand, 0, 3);
    tcase_add_loop_test(tc, the_first_maximum_is_chosen, 0, 2);
    tcase_add_test(tc, pads_as_worked_by_hand);
    tcase_add_test(tc, resizes_as_worked_by_hand);
    tcase_add_test(tc, empty_arrays_give_their_shapes);
    tcase_add_test(tc, a_result_never_shares_its_input);
    tcase_add_test(tc, refuses_bad_settings_at_the_call);
    tcase_add_test(tc, a_table_beyond_the_memory_limit_is_never_built);
    tcase_add_loop_test(tc, gradients_match_differences, 0, COUNT(gradient_cases));
}

#include "ops/nn/calls.h"

/* The shares are 1/4 and 3/4, then a half each, then 1 and 0. */
#define LOGITS "f32[[0 1.09861228867] [5 5] [0 -inf]]"

START_TEST(cross_entropy_gives_known_values)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = written(s, LOGITS), *labels = written(s, "i32[0 1 7]");
    expect_about(s, nde_cross_entropy(s, x, labels, 7, 0, NDE_LOSS_UNREDUCED), "f32[1.38629436112 0.69314718056 0]");
    expect_about(s, nde_cross_entropy(s, x, labels, 7, 0, NDE_LOSS_MEAN), "f32<>[1.03972077084]");
    expect_about(s, nde_cross_entropy(s, x, labels, 7, 0.5, NDE_LOSS_SUM), "f32<>[1.80478846951]");
    expect_about(s, nde_cross_entropy(s, x, written(s, "u8[1 1 0]"), -100, 0, NDE_LOSS_SUM), "f32<>[0.98082925301]");
    expect_about(s, nde_cross_entropy(s, written(s, "f32[5 5]"), nde_int(s, 1), -100, 0, NDE_LOSS_MEAN),
                 "f32<>[0.69314718056]");
    x = written(s, "f32<0 2>[]");
    expect_written(s, nde_cross_entropy(s, x, written(s, "i32[]"), 7, 0, NDE_LOSS_SUM), "f32<>[0]");
    expect_written(s, nde_cross_entropy(s, x, written(s, "i32[]"), 7, 0, NDE_LOSS_MEAN), "f32<>[nan]");
    close_scope(s);
}
END_TEST

START_TEST(cross_entropy_refuses_bad_calls_and_labels)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = written(s, LOGITS), *labels = written(s, "i32[0 1 2]");
    expect_refusal(s, nde_cross_entropy(s, x, labels, 0, 1.5, NDE_LOSS_SUM), NDE_ERROR_ARGUMENT, "label_smoothing");
    expect_refusal(s, nde_cross_entropy(s, x, labels, 0, 0, 3), NDE_ERROR_ARGUMENT, "cross_entropy: reduction");
    expect_refusal(s, nde_cross_entropy(s, x, written(s, "i32[0]"), 0, 0, NDE_LOSS_SUM), NDE_ERROR_SHAPE, "labels");
    expect_refusal(s, nde_cross_entropy(s, x, written(s, "f32[0 1 0]"), 0, 0, NDE_LOSS_SUM), NDE_ERROR_DTYPE, "labels");
    expect_refusal(s, nde_cross_entropy(s, written(s, "f32<3 0>[]"), labels, 0, 0, NDE_LOSS_SUM), NDE_ERROR_SHAPE,
                   "no classes");
    nde_array *loss = nde_cross_entropy(s, x, labels, -100, 0, NDE_LOSS_SUM);
    ck_assert_ptr_nonnull(loss);
    nde_wait(s, loss);
    expect_error(s, NDE_ERROR_INDEX, "index 2");
    close_scope(s);
}
END_TEST

#define X "f64<2 3 2>[0.21 -0.93 1.41 0.66 -0.38 1.07 -1.52 0.84 0.49 -0.17 1.76 -0.74]"

static const char *const sloped[] = {"cross_entropy(" X ", i64[[2 0] [-100 1]])",
                                     "cross_entropy(" X ", i8[[2 0] [1 1]], ignore_index=0, label_smoothing=0.3)"};

START_TEST(cross_entropy_has_gradients)
{
    expect_call_gradients(sloped[_i]);
}
END_TEST

/* The shares are a quarter, none and three quarters. */
START_TEST(a_draw_is_where_the_uniform_number_falls)
{
    nde_scope *s = open_scope(NULL);
    nde_array *logits = nde_broadcast_to(s, written(s, "f32[0 -inf 1.09861228867 -inf]"), NDE_SHAPE(200, 4));
    nde_array *is_first = nde_less(s, nde_random_uniform(s, 5, 0, 1, NDE_FLOAT64, NDE_SHAPE(200)), nde_float(s, 0.25));
    values want = read_values(s, nde_where(s, is_first, nde_int(s, 0), nde_int(s, 2)));
    expect_values(s, nde_random_categorical(s, 5, logits), &want, EXACTLY, "the draws");
    free_values(&want);
    expect_written(s, nde_random_categorical(s, 1, written(s, "f32[-inf -1e38]")), "i64<>[1]");
    expect_written(s, nde_random_categorical(s, 1, written(s, "f32<0 2>[]")), "i64[]");
    close_scope(s);
}
END_TEST

START_TEST(a_draw_needs_a_distribution)
{
    static const char *const bad[] = {"f32[[0 1] [-inf -inf]]", "f32[[0 1] [nan 0]]", "f32[[0 1] [inf 0]]"};
    nde_scope *s = open_scope(NULL);
    expect_refusal(s, nde_random_categorical(s, 1, written(s, "f32<2 0>[]")), NDE_ERROR_SHAPE, "no classes");
    for (int i = 0; i < COUNT(bad); i++) {
        nde_wait(s, nde_random_categorical(s, 1, written(s, bad[i])));
        expect_error(s, NDE_ERROR_ARGUMENT, "a row of logits");
    }
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, cross_entropy_gives_known_values);
    tcase_add_test(tc, cross_entropy_refuses_bad_calls_and_labels);
    tcase_add_loop_test(tc, cross_entropy_has_gradients, 0, GRADIENT_ROWS(sloped));
    tcase_add_test(tc, a_draw_is_where_the_uniform_number_falls);
    tcase_add_test(tc, a_draw_needs_a_distribution);
}

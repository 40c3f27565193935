#include "ops/nn/calls.h"

START_TEST(rms_norm_gives_known_values)
{
    nde_scope *s = open_scope(NULL);
    nde_array *one = nde_int(s, 1), *x = written(s, "f32[[1 7] [-5 5]]");
    expect_about(s, nde_rms_norm(s, x, written(s, "f32[5 10]"), 0), "f32[[1 14] [-5 10]]");
    expect_about(s, nde_rms_norm(s, x, written(s, "f32[[1] [2]]"), 75), "f32[[0.1 0.7] [-1 1]]");
    expect_written(s, nde_rms_norm(s, written(s, "f16[-1024 1024]"), one, 0), "f16[-1 1]");
    expect_written(s, nde_rms_norm(s, written(s, "f32<2 0>[]"), one, 1), "f32<2 0>[]");
    expect_refusal(s, nde_rms_norm(s, x, one, -1), NDE_ERROR_ARGUMENT, "rms_norm: epsilon");
    expect_refusal(s, nde_rms_norm(s, x, written(s, "f32[1 2 3]"), 1), NDE_ERROR_SHAPE, "rms_norm");
    expect_refusal(s, nde_rms_norm(s, written(s, "f32<>[1]"), one, 1), NDE_ERROR_ARGUMENT, "rms_norm");
    close_scope(s);
}
END_TEST

/* Short rows, long ones with each kind of end, and enough for several threads. */
START_TEST(rms_norm_is_its_formula)
{
    static const int64_t shapes[][2] = {{1, 576}, {70, 1}, {70, 23}, {19, 24}, {19, 29}, {3, 2051}, {256, 576}};
    const nde_dtype dtype = _i ? NDE_FLOAT64 : NDE_FLOAT32;
    nde_scope *s = open_scope(NULL);
    for (int i = 0; i < (test_device() == NDE_CPU ? COUNT(shapes) : 5); i++) {
        nde_array *x = nde_random_normal(s, 1, 0.5, 2, dtype, shapes[i], 2);
        nde_array *w = nde_random_normal(s, 2, 0, 1, dtype, shapes[i] + 1, 1), *wide = nde_astype(s, x, NDE_FLOAT64);
        nde_array *mean = nde_add(s, nde_mean(s, nde_square(s, wide), NDE_AXES(1), true), nde_float(s, 0.01));
        values want = read_values(s, nde_astype(s, nde_multiply(s, nde_divide(s, wide, nde_sqrt(s, mean)), w), dtype));
        expect_values(s, nde_rms_norm(s, x, w, 0.01), &want, (tolerance){6, true}, "shape %d", i);
        free_values(&want);
    }
    close_scope(s);
}
END_TEST

START_TEST(batch_norm_gives_known_values)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = written(s, "f32<1 2 2>[3 5 6 -2]"), *one = nde_int(s, 1), *two = written(s, "f32[1 2]");
    nde_array *variance = written(s, "f64[3 15]");
    expect_written(s, nde_batch_norm(s, x, two, variance, written(s, "f32[1 3]"), two, 1), "f32<1 2 2>[2 3 5 -1]");
    expect_written(s, nde_batch_norm(s, x, one, one, one, one, 3), "f32<1 2 2>[2 3 3.5 -0.5]");
    expect_written(s, nde_batch_norm(s, written(s, "f32<0 2>[]"), two, two, two, two, 1), "f32<0 2>[]");
    expect_refusal(s, nde_batch_norm(s, x, two, written(s, "f32[1]"), two, two, 1), NDE_ERROR_SHAPE,
                   "batch_norm: variance has shape (1)");
    expect_refusal(s, nde_batch_norm(s, two, two, two, two, two, 1), NDE_ERROR_SHAPE, "channels");
    expect_refusal(s, nde_batch_norm(s, x, two, two, two, two, NAN), NDE_ERROR_ARGUMENT, "epsilon");
    close_scope(s);
}
END_TEST

START_TEST(group_norm_gives_known_values)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = written(s, "f32[[1 5 9 3]]"), *one = nde_int(s, 1);
    expect_about(s, nde_group_norm(s, x, 2, written(s, "f32[2 3 4 5]"), one, 0), "f32[[-1 4 5 -4]]");
    expect_written(s, nde_group_norm(s, written(s, "f32<1 2 0>[]"), 2, one, one, 0), "f32<1 2 0>[]");
    expect_refusal(s, nde_group_norm(s, x, 3, one, one, 0), NDE_ERROR_SHAPE, "4 channels do not divide into 3 groups");
    expect_refusal(s, nde_group_norm(s, x, 0, one, one, 0), NDE_ERROR_ARGUMENT, "group_norm: groups is 0");
    expect_refusal(s, nde_group_norm(s, x, 2, one, written(s, "f32[1 2]"), 0), NDE_ERROR_SHAPE, "bias");
    close_scope(s);
}
END_TEST

#define X "f64<2 2 3>[0.21 -0.93 1.41 0.66 -0.38 1.07 -1.52 0.84 0.49 -0.17 1.76 -0.74]"

static const char *const sloped[] = {
    "rms_norm(" X ", f64[0.7 -1.1 0.4], epsilon=0.1)",
    "rms_norm(" X ", 1, epsilon=0.0)",
    "batch_norm(" X ", f64[0.3 -0.2], f64[0.8 1.9], f64[1.2 -0.6], f64[0.1 0.5], epsilon=0.1)",
    "batch_norm(" X ", f64<>[0.3], 2, 1, f64<>[0.5])",
    "group_norm(" X ", f64[1.2 -0.6], f64[0.1 0.5], groups=1)",
    "group_norm(" X ", f64<>[1.2], 0, groups=2, epsilon=0.1)",
};

START_TEST(has_gradients)
{
    expect_call_gradients(sloped[_i]);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, rms_norm_gives_known_values);
    tcase_add_loop_test(tc, rms_norm_is_its_formula, 0, 2);
    tcase_add_test(tc, batch_norm_gives_known_values);
    tcase_add_test(tc, group_norm_gives_known_values);
    tcase_add_loop_test(tc, has_gradients, 0, GRADIENT_ROWS(sloped));
}

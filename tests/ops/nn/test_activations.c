#include "ops/nn/calls.h"

/* At ln 3, exp is 3, sigmoid is 3/4, and tanh(softplus) is 15/17. */
START_TEST(gives_known_values)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = written(s, "f32[1.09861228867 -1.09861228867 0 -inf inf nan]");
    expect_about(s, nde_silu(s, x), "f32[0.8239592165 -0.27465307217 0 0 inf nan]");
    expect_about(s, nde_mish(s, x), "f32[0.96936378412 -0.30761144083 0 0 inf nan]");
    expect_about(s, nde_softplus(s, x, 1), "f32[1.38629436112 0.28768207245 0.69314718056 0 inf nan]");
    expect_about(s, nde_elu(s, x, 3), "f32[1.09861228867 -2 0 -3 inf nan]");
    expect_about(s, nde_selu(s, x, 3, 2), "f32[2.19722457734 -4 0 -6 inf nan]");
    expect_about(s, nde_celu(s, x, 0.5), "f32[1.09861228867 -0.44444444444 0 -0.5 inf nan]");
    x = written(s, "f32[1 -3 4 -inf inf nan]");
    expect_about(s, nde_softsign(s, x), "f32[0.5 -0.75 0.8 -1 1 nan]");
    expect_about(s, nde_leaky_relu(s, x, 0.5), "f32[1 -1.5 4 -inf inf nan]");
    expect_about(s, nde_hard_sigmoid(s, x, 0.25, 0.5), "f32[0.75 0 1 0 1 nan]");
    expect_about(s, nde_hard_swish(s, x), "f32[0.66666666667 0 4 0 inf nan]");
    expect_about(s, nde_gelu_tanh(s, written(s, "f32[1 0 -inf inf nan]")), "f32[0.84119199061 0 0 inf nan]");
    expect_written(s, nde_softsign(s, written(s, "i8[1 -3]")), "f16[0.5 -0.75]");
    expect_written(s, nde_silu(s, written(s, "f32<0 2>[]")), "f32<0 2>[]");
    close_scope(s);
}
END_TEST

START_TEST(prelu_has_a_slope_for_each_channel)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = written(s, "f32<1 2 2>[-1 -2 -3 4]");
    expect_written(s, nde_prelu(s, x, written(s, "f32[2 10]")), "f32<1 2 2>[-2 -4 -30 4]");
    expect_written(s, nde_prelu(s, x, written(s, "f32[[2 10]]")), "f32<1 2 2>[-2 -20 -6 4]");
    expect_written(s, nde_prelu(s, written(s, "f32<>[-1]"), written(s, "f32[2]")), "f32<>[-2]");
    expect_refusal(s, nde_prelu(s, x, written(s, "f32[1 2 3]")), NDE_ERROR_SHAPE, "prelu: weight has shape (3)");
    expect_refusal(s, nde_prelu(s, x, written(s, "f32<2 1 1>[1 2]")), NDE_ERROR_SHAPE, "prelu");
    close_scope(s);
}
END_TEST

START_TEST(refuses_bad_settings)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = written(s, "f32[1]");
    expect_refusal(s, nde_celu(s, x, 0), NDE_ERROR_ARGUMENT, "celu: alpha cannot be 0");
    expect_refusal(s, nde_softplus(s, x, 0), NDE_ERROR_ARGUMENT, "softplus: beta cannot be 0");
    expect_refusal(s, nde_leaky_relu(s, x, NAN), NDE_ERROR_ARGUMENT, "leaky_relu: negative_slope is nan");
    expect_refusal(s, nde_selu(s, x, 1, INFINITY), NDE_ERROR_ARGUMENT, "selu: gamma is inf");
    close_scope(s);
}
END_TEST

#define X "f64[[0.31 -1.23 3.77] [1.87 -4.44 -0.58]]"

static const char *const sloped[] = {
    "silu(" X ")",
    "gelu_tanh(" X ")",
    "mish(" X ")",
    "hard_swish(" X ")",
    "hard_sigmoid(" X ", alpha=0.2, beta=0.4)",
    "leaky_relu(" X ")",
    "elu(" X ", alpha=0.7)",
    "selu(" X ")",
    "celu(" X ", alpha=1.7)",
    "softplus(" X ", beta=2.5)",
    "softsign(" X ")",
    "prelu(" X ", f64[0.2 -0.7 1.3])",
};

START_TEST(has_gradients)
{
    expect_call_gradients(sloped[_i]);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, gives_known_values);
    tcase_add_test(tc, prelu_has_a_slope_for_each_channel);
    tcase_add_test(tc, refuses_bad_settings);
    tcase_add_loop_test(tc, has_gradients, 0, GRADIENT_ROWS(sloped));
}

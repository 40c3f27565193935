#include "ops/nn/trials.h"

START_TEST(the_kernels_give_what_the_formulas_do)
{
    nde_scope *s = open_setup(_i % N_SETUPS);
    if (!s)
        return;
    try_layer(s, _i / N_SETUPS, (uint64_t)_i);
    close_scope(s);
}
END_TEST

/* Sizes on both sides of a vector and of a band, and large enough for the threads to divide. */
START_TEST(depthwise_planes_give_what_the_formula_does)
{
    nde_scope *s = open_setup(_i);
    uint64_t state = (uint64_t)_i;
    for (int round = 0; s && round < 60; round++) {
        const int64_t step = 1 + round % 2, most = round % 5 ? 9 * step : 60, groups = between(&state, 1, 9);
        const int64_t stride[] = {step, step}, dilation[] = {1, between(&state, 1, 2)};
        const int64_t w_shape[] = {groups, 1, 3 + round % 3 * 2, between(&state, 1, 7)};
        int64_t pads[4], x_shape[4] = {between(&state, 1, 2), groups};
        for (int i = 0; i < 4; i++)
            pads[i] = between(&state, 0, round % 7 ? 3 : 20);
        for (int i = 0; i < 2; i++)
            x_shape[2 + i] = w_shape[2 + i] * dilation[i] + between(&state, 0, most);
        nde_array *x = noise(s, &state, x_shape, 4), *w = noise(s, &state, w_shape, 4);
        nde_array *bias = round % 4 ? noise(s, &state, &groups, 1) : NULL;
        /* It must not reach the row after, through that one's padding. */
        nde_assign(s, nde_slice(s, nde_slice(s, x, 2, 1, 2, 1), 3, x_shape[3] - 1, x_shape[3], 1), nde_float(s, NAN));
        nde_array *want = nde_conv(s, wide(s, x), w, bias, stride, 2, pads, 4, dilation, 2, groups);
        nde_sequel sequel = {.clips = between(&state, 0, 1), .bounds = {0, 1, between(&state, 0, 1)}};
        sequel.curve = sequel.clips ? NDE_NO_CURVE : (nde_curve)between(&state, NDE_NO_CURVE, NDE_GELU_TANH);
        want = nde_run_sequel(s, want, &sequel);
        const nde_conv_attributes settings = {stride, 2, pads, 4, dilation, 2, .groups = groups};
        expect_formula(s, nde_conv_then(s, x, w, bias, &settings, &sequel), want, round);
        nde_scope_reset(s);
    }
    if (s)
        close_scope(s);
}
END_TEST

/* Every way to cut a kernel into pieces, with one block and many, and channels that fill no whole vector. */
START_TEST(long_signals_give_what_the_formula_does)
{
    nde_scope *s = open_setup(_i);
    uint64_t state = (uint64_t)_i;
    for (int round = 0; s && round < 24; round++) {
        const int64_t stride = 1, dilation = round % 5 ? between(&state, 1, 3) : between(&state, 4, 17);
        const int64_t pads[] = {between(&state, 0, 30), between(&state, 0, 30)};
        const int64_t w_shape[] = {between(&state, 16, round % 7 ? 40 : 140), between(&state, 32, round % 6 ? 50 : 200),
                                   2 + round % 12};
        const int64_t length = (w_shape[2] + 24) * dilation + between(&state, 40, round % 8 == 1 ? 1500 : 100);
        nde_array *x = noise(s, &state, NDE_SHAPE(between(&state, 1, 2), w_shape[1], length));
        nde_array *w = noise(s, &state, w_shape, 3), *bias = round % 3 ? noise(s, &state, w_shape, 1) : NULL;
        if (round >= 20)
            nde_assign(s, nde_slice(s, x, 2, length / 2, length / 2 + 1, 1), nde_float(s, NAN));
        nde_sequel sequel;
        nde_array *want =
            choose_sequel(s, &state, &sequel, nde_conv(s, wide(s, x), w, bias, &stride, 1, pads, 2, &dilation, 1, 1));
        const nde_conv_attributes settings = {&stride, 1, pads, 2, &dilation, 1, .groups = 1};
        expect_formula(s, nde_conv_then(s, x, w, bias, &settings, &sequel), want, round);
        nde_scope_reset(s);
    }
    if (s)
        close_scope(s);
}
END_TEST

static double curve_at(nde_curve curve, double x)
{
    const double argument = curve == NDE_SILU ? x : sqrt(8 / M_PI) * (x + 0.044715 * x * x * x);
    return x == -INFINITY ? 0 : curve == NDE_GELU ? x * erfc(-x / M_SQRT2) / 2 : x / (1 + exp(-argument));
}

START_TEST(an_epilogues_curves_are_within_their_bound)
{
    enum { SIZE = 20001 };
    static const float extremes[] = {NAN, INFINITY, -INFINITY, 3e38F, -3e38F, 1e13F, -1e13F, 1e-30F, -1e-30F, 87, -87};
    static float x[SIZE], y[SIZE];
    nde_scope *s = open_setup(_i % N_SETUPS);
    if (!s)
        return;
    for (int i = 0; i < SIZE; i++)
        x[i] = (size_t)i < sizeof extremes / sizeof *extremes ? extremes[i] : (float)(i * 24.0 / SIZE - 12);
    const nde_sequel sequel = {.curve = (nde_curve)(NDE_SILU + _i / N_SETUPS)};
    nde_array *image = nde_from_host(s, x, SIZE, NDE_FLOAT32, NDE_SHAPE(1, 1, SIZE));
    nde_array *got = nde_conv_then(s, image, nde_ones(s, NDE_FLOAT32, NDE_SHAPE(1, 1, 1)), NULL,
                                   &(nde_conv_attributes){.groups = 1}, &sequel);
    ck_assert_int_eq(nde_read(s, got, y, SIZE, NDE_FLOAT32), NDE_OK);
    ck_assert(isnan(y[0]));
    for (int i = 1; i < SIZE; i++) {
        const double want = curve_at(sequel.curve, x[i]), size = fabs((double)x[i]);
        if (y[i] != want && !(fabs(y[i] - want) <= 3e-7 * (size < 1 ? size : fmax(1, want)) && isfinite(want)))
            ck_abort_msg("curve %d of %.9g is %.9g, not %.9g", sequel.curve, x[i], y[i], want);
    }
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    if (test_device() != NDE_CPU)
        return;
    tcase_add_loop_test(tc, the_kernels_give_what_the_formulas_do, 0, N_LAYERS * N_SETUPS);
    tcase_add_loop_test(tc, depthwise_planes_give_what_the_formula_does, 0, N_SETUPS);
    tcase_add_loop_test(tc, long_signals_give_what_the_formula_does, 0, N_SETUPS);
    tcase_add_loop_test(tc, an_epilogues_curves_are_within_their_bound, 0, (NDE_N_CURVES - NDE_SILU) * N_SETUPS);
}

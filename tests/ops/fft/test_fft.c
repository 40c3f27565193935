/* What each Fourier operator means. tests/cpu/fft/ has the kernel's paths. */
#include "ops/nn/calls.h"

#include <math.h>

#define PLAIN NDE_FFT_BACKWARD

static nde_array *pairs(nde_scope *s, const char *text)
{
    return nde_view_as_complex(s, written(s, text));
}

/* Within a few roundings of the small numbers here. A complex result is written as pairs. */
#define expect_near(s, got, text) expect_named_near(s, #got, got, text)
static void expect_named_near(nde_scope *s, const char *name, nde_array *got, const char *text)
{
    ck_assert_msg(got, "%s: %s", name, nde_scope_message(s));
    const bool is_complex = nde_dtype_of(got) == NDE_COMPLEX64 || nde_dtype_of(got) == NDE_COMPLEX128;
    values have = read_values(s, is_complex ? nde_view_as_real(s, got) : got);
    operand want;
    parse_operands(text, &want);
    ck_assert_msg(have.dtype == want.values.dtype && have.ndim == want.values.ndim, "%s: dtype or rank", name);
    for (int32_t axis = 0; axis < have.ndim; axis++)
        ck_assert_msg(have.shape[axis] == want.values.shape[axis], "%s: extent %d", name, axis);
    for (int64_t i = 0; i < have.size; i++)
        ck_assert_msg(fabsl(have.at[i] - want.values.at[i]) <= (have.dtype == NDE_FLOAT64 ? 1e-13L : 1e-5L),
                      "%s: [%d] is %Lg", name, (int)i, have.at[i]);
    free_values(&have);
    free_operands(&want, 1);
}

START_TEST(one_axis)
{
    nde_scope *s = open_scope(NULL);
    nde_array *z = pairs(s, "f64[[1 0] [0 2] [3 0] [0 0]]"), *x = written(s, "f64[1 2 3 4]");
    expect_near(s, nde_fft(s, z, NDE_NONE, 0, PLAIN), "f64[[4 2] [0 0] [4 -2] [-4 0]]");
    expect_near(s, nde_ifft(s, z, NDE_NONE, -1, NDE_FFT_FORWARD), "f64[[4 2] [-4 0] [4 -2] [0 0]]");
    expect_near(s, nde_ifft(s, z, 2, 0, PLAIN), "f64[[0.5 1] [0.5 -1]]");
    expect_near(s, nde_fft(s, x, NDE_NONE, 0, PLAIN), "f64[[10 0] [-2 2] [-2 0] [-2 -2]]");
    expect_near(s, nde_fft(s, x, 1, 0, PLAIN), "f64[[1 0]]");
    expect_near(s, nde_rfft(s, written(s, "f64[3 1]"), 4, 0, NDE_FFT_ORTHO), "f64[[2 0] [1.5 -0.5] [1 0]]");
    expect_near(s, nde_rfft(s, nde_slice(s, x, 0, 1, 3, 1), NDE_NONE, 0, PLAIN), "f64[[5 0] [-1 0]]");
    expect_near(s, nde_rfft(s, written(s, "f64[[1 2] [3 5]]"), NDE_NONE, 0, PLAIN),
                "f64[[[4 0] [7 0]] [[-2 0] [-3 0]]]");
    expect_near(s, nde_ihfft(s, x, NDE_NONE, 0, PLAIN), "f64[[2.5 0] [-0.5 -0.5] [-0.5 0]]");
    expect_near(s, nde_hfft(s, pairs(s, "f64[[2.5 0] [-0.5 -0.5] [-0.5 0]]"), NDE_NONE, 0, PLAIN), "f64[1 2 3 4]");
    close_scope(s);
}
END_TEST

START_TEST(points_that_mirror_themselves_count_as_real)
{
    nde_scope *s = open_scope(NULL);
    nde_array *half = pairs(s, "f64[[4 9] [0 0] [8 7]]");
    expect_near(s, nde_irfft(s, half, 4, 0, PLAIN), "f64[3 -1 3 -1]");
    expect_near(s, half, "f64[[4 9] [0 0] [8 7]]");
    expect_near(s, nde_irfft(s, pairs(s, "f64[[4 nan] [0 0] [8 inf]]"), NDE_NONE, 0, PLAIN), "f64[3 -1 3 -1]");
    expect_near(s, nde_irfft(s, pairs(s, "f64[[6 nan] [3 0]]"), 3, 0, PLAIN), "f64[4 1 1]");
    close_scope(s);
}
END_TEST

START_TEST(several_axes)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = written(s, "f64[[1 2] [3 5]]");
    nde_array *spectrum = nde_fftn(s, x, NULL, 0, NDE_ALL_AXES, PLAIN);
    expect_near(s, spectrum, "f64[[[11 0] [-3 0]] [[-5 0] [1 0]]]");
    expect_near(s, nde_ifftn(s, spectrum, NULL, 0, NDE_AXES(1, 0), PLAIN), "f64[[[1 0] [2 0]] [[3 0] [5 0]]]");
    expect_near(s, nde_fftn(s, x, NDE_SHAPE(1), NDE_ALL_AXES, PLAIN), "f64[[[1 0]] [[3 0]]]");
    spectrum = nde_rfftn(s, x, NDE_SHAPE(-1, 4), NDE_AXES(1, 0), PLAIN);
    expect_near(s, spectrum, "f64[[[11 0] [-3 0]] [[3 -8] [-1 2]] [[-5 0] [1 0]]]");
    expect_near(s, nde_irfftn(s, spectrum, NULL, 0, NDE_AXES(1, 0), PLAIN), "f64[[1 2] [3 5] [0 0] [0 0]]");
    close_scope(s);
}
END_TEST

START_TEST(dtypes_and_empty_arrays)
{
    nde_scope *s = open_scope(NULL);
    expect_near(s, nde_rfft(s, written(s, "i8[100 100]"), NDE_NONE, 0, PLAIN), "f64[[200 0] [0 0]]");
    expect_near(s, nde_rfft(s, written(s, "f16[2048 1]"), NDE_NONE, 0, PLAIN), "f32[[2049 0] [2047 0]]");
    expect_near(s, nde_irfft(s, written(s, "f32[4 2]"), NDE_NONE, 0, PLAIN), "f32[3 1]");
    expect_near(s, nde_fft(s, written(s, "f32[]"), 2, 0, PLAIN), "f32[[0 0] [0 0]]");
    expect_near(s, nde_rfft(s, written(s, "f32<0 6>[]"), NDE_NONE, 1, PLAIN), "f32<0 4 2>[]");
    int64_t ones[NDE_MAX_NDIM];
    for (int axis = 0; axis < NDE_MAX_NDIM; axis++)
        ones[axis] = 1;
    nde_array *deep =
        nde_fftn(s, nde_reshape(s, pairs(s, "f32[3 4]"), ones, NDE_MAX_NDIM), NULL, 0, NDE_ALL_AXES, PLAIN);
    ck_assert_int_eq(nde_ndim(deep), NDE_MAX_NDIM);
    expect_near(s, nde_reshape(s, deep, NDE_SCALAR), "f32[3 4]");
    close_scope(s);
}
END_TEST

START_TEST(in_real_arrays)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = written(s, "f32[[1] [2] [3] [4]]"), *half = nde_dft(s, x, NDE_NONE, 0, false, true, PLAIN);
    expect_near(s, half, "f32[[10 0] [-2 2] [-2 0]]");
    expect_near(s, nde_dft(s, half, NDE_NONE, -2, true, true, PLAIN), "f32[[1] [2] [3] [4]]");
    expect_near(s, nde_dft(s, half, 2, 0, true, false, PLAIN), "f32[[4 1] [6 -1]]");
    expect_near(s, nde_dft(s, written(s, "f16[[1] [2]]"), NDE_NONE, 0, false, false, PLAIN), "f16[[3 0] [-1 0]]");
    close_scope(s);
}
END_TEST

START_TEST(frequencies)
{
    nde_scope *s = open_scope(NULL);
    expect_near(s, nde_fftfreq(s, 4, 0.5, NDE_FLOAT64), "f64[0 0.5 -1 -0.5]");
    expect_near(s, nde_fftfreq(s, 5, 0.1, NDE_FLOAT32), "f32[0 2 4 -4 -2]");
    expect_near(s, nde_rfftfreq(s, 4, 0.5, NDE_FLOAT64), "f64[0 0.5 1]");
    nde_array *x = written(s, "i32[[0 1 -1] [3 4 5]]");
    expect_written(s, nde_fftshift(s, x, NDE_AXES(-1)), "i32[[-1 0 1] [5 3 4]]");
    expect_written(s, nde_ifftshift(s, x, NDE_ALL_AXES), "i32[[4 5 3] [1 -1 0]]");
    close_scope(s);
}
END_TEST

START_TEST(refusals)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = written(s, "f32[[1 2] [3 4]]"), *z = nde_view_as_complex(s, x);
    expect_refusal(s, nde_fft(s, x, 0, 0, PLAIN), NDE_ERROR_ARGUMENT, "fft: the length is 0");
    expect_refusal(s, nde_fft(s, x, -1, 0, PLAIN), NDE_ERROR_ARGUMENT, "the length is -1");
    expect_refusal(s, nde_fft(s, x, INT64_MAX, 0, PLAIN), NDE_ERROR_SHAPE, "fft");
    expect_refusal(s, nde_fft(s, written(s, "f32[]"), NDE_NONE, 0, PLAIN), NDE_ERROR_ARGUMENT, "no points");
    expect_refusal(s, nde_irfft(s, written(s, "f32[1]"), NDE_NONE, 0, PLAIN), NDE_ERROR_ARGUMENT, "no points");
    expect_refusal(s, nde_ifft(s, x, NDE_NONE, 2, PLAIN), NDE_ERROR_ARGUMENT, "axis");
    expect_refusal(s, nde_fft(s, nde_float(s, 1), NDE_NONE, -1, PLAIN), NDE_ERROR_ARGUMENT, "axis");
    expect_refusal(s, nde_fft(s, x, NDE_NONE, 0, 3), NDE_ERROR_ARGUMENT, "norm");
    expect_refusal(s, nde_fft(s, NULL, NDE_NONE, 0, PLAIN), NDE_ERROR_ARGUMENT, "NULL");
    expect_refusal(s, nde_rfft(s, z, NDE_NONE, 0, PLAIN), NDE_ERROR_DTYPE, "use fft");
    expect_refusal(s, nde_fftn(s, x, NULL, 0, NDE_AXES(0, -2), PLAIN), NDE_ERROR_ARGUMENT, "repeated");
    expect_refusal(s, nde_fftn(s, x, NDE_SHAPE(2), NDE_AXES(0, 1), PLAIN), NDE_ERROR_ARGUMENT, "1 sizes for 2 axes");
    expect_refusal(s, nde_fftn(s, x, NDE_SHAPE(2, 2, 2), NDE_ALL_AXES, PLAIN), NDE_ERROR_ARGUMENT, "3 axes");
    expect_refusal(s, nde_fftn(s, x, NULL, 2, NDE_ALL_AXES, PLAIN), NDE_ERROR_ARGUMENT, "sizes");
    expect_refusal(s, nde_rfftn(s, x, NULL, 0, NULL, 0, PLAIN), NDE_ERROR_ARGUMENT, "no axis");
    expect_refusal(s, nde_dft(s, x, NDE_NONE, 1, false, false, PLAIN), NDE_ERROR_ARGUMENT, "last axis");
    expect_refusal(s, nde_dft(s, x, NDE_NONE, 0, false, true, PLAIN), NDE_ERROR_SHAPE, "real input");
    expect_refusal(s, nde_dft(s, written(s, "f32[[1 2 3]]"), 1, 0, false, false, PLAIN), NDE_ERROR_SHAPE, "1 or 2");
    expect_refusal(s, nde_dft(s, written(s, "i32[[1 2]]"), 1, 0, false, false, PLAIN), NDE_ERROR_DTYPE, "int32");
    expect_refusal(s, nde_fftfreq(s, 0, 1, NDE_FLOAT64), NDE_ERROR_ARGUMENT, "the length is 0");
    expect_refusal(s, nde_rfftfreq(s, 4, 1, NDE_INT32), NDE_ERROR_DTYPE, "int32");
    close_scope(s);
}
END_TEST

#define REALS "f64<5 1>[0.21 -0.93 1.41 0.66 -0.38]"
#define PAIRS "f64<3 2>[0.21 -0.93 1.41 0.66 -0.38 1.07]"

static const char *const sloped[] = {
    "dft(" PAIRS ", inverse=true, onesided=true, norm=1)",
    "dft(" PAIRS ", inverse=true, onesided=true, n=3)",
    "dft(" PAIRS ", inverse=true, onesided=true, n=7)",
    "dft(" PAIRS ")",
    "dft(" PAIRS ", inverse=true, n=2)",
    "dft(" REALS ", n=6)",
    "dft(" REALS ", onesided=true)",
    "dft(" REALS ", onesided=true, n=4, norm=2)",
    "dft_adjoint(" REALS ", " PAIRS ", onesided=true)",
    "fftshift(" REALS ")",
    "ifftshift(" PAIRS ", axes=(0))",
};

START_TEST(has_gradients)
{
    expect_call_gradients(sloped[_i]);
}
END_TEST

START_TEST(an_adjoint_takes_only_the_results_shape)
{
    nde_scope *s = open_scope(NULL);
    nde_array *inputs[] = {written(s, REALS), written(s, PAIRS)}, *result;
    ck_assert_int_eq(nde_invoke(s, "dft_adjoint", inputs, 2, NULL, 0, &result, 1), -1);
    expect_error(s, NDE_ERROR_SHAPE, "the gradient has shape (3, 2), not (5, 2)");
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, one_axis);
    tcase_add_test(tc, points_that_mirror_themselves_count_as_real);
    tcase_add_test(tc, several_axes);
    tcase_add_test(tc, dtypes_and_empty_arrays);
    tcase_add_test(tc, in_real_arrays);
    tcase_add_test(tc, frequencies);
    tcase_add_test(tc, refusals);
    tcase_add_loop_test(tc, has_gradients, 0, GRADIENT_ROWS(sloped));
    tcase_add_test(tc, an_adjoint_takes_only_the_results_shape);
}

/* Softmax and variance along any axis and in any float dtype, against long double. */
#include "support/engines.h"
#include "support/values.h"

#include <math.h>

/* The middle axis is the one that is normalised or reduced. The last is too long and narrow for the fused kernel. */
static const int64_t shapes[][3] = {{3, 21, 50}, {2, 300, 3}, {1, 1100, 9}, {5, 70, 1}, {300, 2, 2}, {1, 8200, 2}};
static const nde_dtype dtypes[] = {NDE_FLOAT32, NDE_FLOAT64, NDE_BFLOAT16, NDE_FLOAT16};

static int64_t start_of_line(const int64_t *shape, int64_t line)
{
    return line / shape[2] * shape[1] * shape[2] + line % shape[2];
}

START_TEST(softmax_is_within_a_few_ulp)
{
    const int64_t *shape = shapes[_i / COUNT(dtypes)], step = shape[2];
    const nde_dtype dtype = dtypes[_i % COUNT(dtypes)];
    values x = random_whole_values(1, dtype, -9, 9, shape, 3), want = zero_values(dtype, shape, 3);
    for (int64_t line = 0; line < shape[0] * shape[2]; line++) {
        const int64_t first = start_of_line(shape, line), end = first + shape[1] * step;
        number total = 0;
        for (int64_t i = first; i < end; i += step)
            total += expl(x.at[i]);
        for (int64_t i = first; i < end; i += step)
            want.at[i] = expl(x.at[i]) / total;
    }
    nde_scope *s = open_scope(NULL);
    const tolerance within = {nde_dtype_size(dtype) == 2 ? 0.51 : 8, false};
    expect_values(s, nde_softmax(s, to_array(s, &x), 1), &want, within, "case %d", _i);
    close_scope(s);
    free_values(&x);
    free_values(&want);
}
END_TEST

/* The mean is as far from 0 as the dtype allows, which would ruin a plain sum of squares. */
START_TEST(a_variance_is_within_a_few_ulp)
{
    static const number means[] = {0x1p23, 0x1p52, 0x1p7, 0x1p10};
    const int64_t *shape = shapes[_i / COUNT(dtypes)], step = shape[2];
    const nde_dtype dtype = dtypes[_i % COUNT(dtypes)];
    const number mean = means[_i % COUNT(dtypes)];
    values x = random_whole_values(2, dtype, -9, 9, shape, 3), want = zero_values(dtype, NDE_SHAPE(shape[0], step));
    for (int64_t line = 0; line < want.size; line++) {
        number sum = 0, squares = 0;
        for (int64_t k = 0, i = start_of_line(shape, line); k < shape[1]; k++, i += step) {
            sum += x.at[i];
            squares += x.at[i] * x.at[i];
            x.at[i] += mean;
        }
        want.at[line] = (squares - sum * sum / shape[1]) / (shape[1] - 1);
    }
    nde_scope *s = open_scope(NULL);
    const tolerance within = {dtype == NDE_FLOAT64 ? 16 : 0.51, false};
    expect_values(s, nde_var(s, to_array(s, &x), NDE_AXES(1), false, 1), &want, within, "var, case %d", _i);
    for (int64_t line = 0; line < want.size; line++)
        want.at[line] = sqrtl(want.at[line]);
    expect_values(s, nde_std(s, to_array(s, &x), NDE_AXES(1), false, 1), &want, within, "std, case %d", _i);
    close_scope(s);
    free_values(&x);
    free_values(&want);
}
END_TEST

START_TEST(a_variance_overflows_or_is_nan_as_two_passes_would)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = array_of(
        s, NDE_FLOAT64, NUMBERS(1e200, -1e200, 1, INFINITY, INFINITY, INFINITY, NAN, 1, 1e300, 1e300), NDE_SHAPE(5, 2));
    expect_vector(s, nde_var(s, x, NDE_AXES(1), false, 0), NDE_FLOAT64, INFINITY, NAN, NAN, NAN, 0);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, softmax_is_within_a_few_ulp, 0, COUNT(shapes) * COUNT(dtypes));
    tcase_add_loop_test(tc, a_variance_is_within_a_few_ulp, 0, COUNT(shapes) * COUNT(dtypes));
    tcase_add_test(tc, a_variance_overflows_or_is_nan_as_two_passes_would);
}

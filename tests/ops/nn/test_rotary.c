#include "ops/nn/calls.h"

/* The first pair makes a quarter turn, and the second a half. */
START_TEST(gives_known_values)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = written(s, "f32[[1 2 3 4 5]]"), *c = written(s, "f32[[0 -1]]"), *n = written(s, "f32[[1 0]]");
    nde_array *none = written(s, "f32<1 0>[]");
    expect_written(s, nde_rotary_embedding(s, x, c, n, false), "f32[[-3 -2 1 -4 5]]");
    expect_written(s, nde_rotary_embedding(s, x, c, n, true), "f32[[-2 1 -3 -4 5]]");
    expect_written(s, nde_rotary_embedding(s, nde_flip(s, x, NDE_AXES(1)), c, n, true), "f32[[-4 5 -3 -2 1]]");
    expect_written(s, nde_rotary_embedding(s, x, none, none, false), "f32[[1 2 3 4 5]]");
    expect_written(s, nde_rotary_embedding(s, written(s, "f32<0 1 4>[]"), c, n, false), "f32<0 1 4>[]");
    close_scope(s);
}
END_TEST

START_TEST(refuses_angles_that_do_not_suit)
{
    nde_scope *s = open_scope(NULL);
    nde_array *c = written(s, "f32[[0 -1]]");
    expect_refusal(s, nde_rotary_embedding(s, written(s, "f32[[1 2 3]]"), c, c, false), NDE_ERROR_SHAPE, "more pairs");
    expect_refusal(s, nde_rotary_embedding(s, written(s, "f32[[1 2 3 4] [1 2 3 4]]"), c, c, false), NDE_ERROR_SHAPE,
                   "not (..., steps, pairs)");
    expect_refusal(s, nde_rotary_embedding(s, written(s, "f32[[1 2 3 4]]"), c, written(s, "f32[[1]]"), false),
                   NDE_ERROR_SHAPE, "but sin");
    expect_refusal(s, nde_rotary_embedding(s, written(s, "f32[1 2 3 4]"), c, c, false), NDE_ERROR_SHAPE,
                   "rotary_embedding");
    close_scope(s);
}
END_TEST

/* With heads transposed and reversed, and on the CPU enough rows for several threads. */
START_TEST(has_the_bits_of_its_formula)
{
    enum { PAIRS = 19 };
    const bool interleaved = _i & 1;
    const nde_dtype dtype = _i & 2 ? NDE_FLOAT64 : NDE_FLOAT32;
    const int64_t steps = test_device() == NDE_CPU ? 101 : 3;
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_random_normal(s, 1, 0, 1, dtype, NDE_SHAPE(2, steps, 7, 2 * PAIRS));
    x = nde_flip(s, nde_permute_dims(s, x, NDE_AXES(0, 2, 1, 3)), NDE_AXES(1));
    nde_array *c = nde_random_normal(s, 2, 0, 1, dtype, NDE_SHAPE(2, 1, steps, PAIRS)), *n = nde_square(s, c);
    nde_array *a = interleaved ? nde_slice(s, x, -1, 0, NDE_NONE, 2) : nde_slice(s, x, -1, 0, PAIRS, 1);
    nde_array *b = interleaved ? nde_slice(s, x, -1, 1, NDE_NONE, 2) : nde_slice(s, x, -1, PAIRS, NDE_NONE, 1);
    nde_array *sides[] = {nde_subtract(s, nde_multiply(s, a, c), nde_multiply(s, b, n)),
                          nde_add(s, nde_multiply(s, b, c), nde_multiply(s, a, n))};
    values want = read_values(s, nde_reshape(s, nde_stack(s, sides, 2, interleaved ? -1 : -2), nde_shape(x), 4));
    expect_values(s, nde_rotary_embedding(s, x, c, n, interleaved), &want, EXACTLY, "case %d", _i);
    free_values(&want);
    close_scope(s);
}
END_TEST

#define OPERANDS "f64<2 1 5>[0.21 -0.93 1.41 0.66 -0.38 1.07 -1.52 0.84 0.49 -0.17], f64[[0.8 -0.3]], f64[[0.6 0.9]]"

static const char *const sloped[] = {"rotary_embedding(" OPERANDS ")",
                                     "rotary_embedding(" OPERANDS ", interleaved=true)"};

START_TEST(has_gradients)
{
    expect_call_gradients(sloped[_i]);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, gives_known_values);
    tcase_add_test(tc, refuses_angles_that_do_not_suit);
    tcase_add_loop_test(tc, has_the_bits_of_its_formula, 0, test_device() == NDE_CPU ? 4 : 1);
    tcase_add_loop_test(tc, has_gradients, 0, GRADIENT_ROWS(sloped));
}

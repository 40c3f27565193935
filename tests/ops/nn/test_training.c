/* Dropout, batch norm in training, and seeds that are arrays. */
#include "ops/nn/calls.h"

#include <math.h>
#include <stdio.h>

static double number_of(nde_scope *s, nde_array *x)
{
    double value = NAN;
    ck_assert_msg(nde_read(s, nde_astype(s, x, NDE_FLOAT64), &value, 1, NDE_FLOAT64) == NDE_OK, "%s",
                  nde_scope_message(s));
    return value;
}

static double share_of(nde_scope *s, nde_array *truths)
{
    return number_of(s, nde_mean(s, truths, NDE_ALL_AXES, false));
}

static bool are_equal(nde_scope *s, nde_array *a, nde_array *b)
{
    return share_of(s, nde_equal(s, a, b)) == 1;
}

START_TEST(dropout_keeps_its_share_and_the_mean)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_full(s, nde_int(s, 3), _i ? NDE_BFLOAT16 : NDE_FLOAT32, NDE_SHAPE(100, 200));
    nde_array *y = nde_dropout(s, x, 0.25, nde_int(s, 7));
    ck_assert_int_eq(nde_dtype_of(y), nde_dtype_of(x));
    const double kept = share_of(s, nde_equal(s, y, nde_int(s, 4)));
    ck_assert_double_eq_tol(kept, 0.75, 0.012); /* four standard deviations */
    ck_assert_double_eq_tol(kept + share_of(s, nde_equal(s, y, nde_int(s, 0))), 1, 1e-12);
    ck_assert(are_equal(s, y, nde_dropout(s, x, 0.25, nde_full(s, nde_int(s, 7), NDE_UINT8, NDE_SCALAR))));
    ck_assert_double_eq_tol(share_of(s, nde_equal(s, y, nde_dropout(s, x, 0.25, nde_int(s, 8)))), 0.625, 0.014);
    ck_assert(!are_equal(s, nde_dropout(s, x, 0.25, NULL), nde_dropout(s, x, 0.25, NULL)));
    close_scope(s);
}
END_TEST

/* Philox4x32-10's known answer for a key and counter of 0 begins 6627e8d5, whose halves are 0.91 and 0.40. */
START_TEST(dropout_follows_philox_and_hides_what_it_drops)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = vector_of(s, NDE_FLOAT32, 3, NAN);
    expect_vector(s, nde_dropout(s, x, 0.5, nde_int(s, 0)), NDE_FLOAT32, 6, 0);
    expect_vector(s, nde_dropout(s, x, 0.25, nde_int(s, 0)), NDE_FLOAT32, 4, NAN);
    expect_vector(s, nde_dropout(s, x, 0.9375, nde_int(s, 0)), NDE_FLOAT32, 0, 0);
    expect_vector(s, nde_dropout(s, x, 0, NULL), NDE_FLOAT32, 3, NAN);
    expect_vector(s, nde_dropout(s, x, 1, NULL), NDE_FLOAT32, 0, 0);
    close_scope(s);
}
END_TEST

START_TEST(a_graph_draws_anew_and_its_gradient_has_the_same_mask)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_input(s, "x", NDE_FLOAT32, NDE_SHAPE(NDE_OPEN)), *outputs[2], *runs[2][2];
    outputs[0] = nde_dropout(s, x, 0.5, NULL);
    nde_grad(s, nde_sum(s, outputs[0], NDE_ALL_AXES, false), &x, 1, &outputs[1]);
    nde_graph *graph = nde_graph_create(s, outputs, 2);
    nde_array *ones = nde_ones(s, NDE_FLOAT32, NDE_SHAPE(128));
    for (int run = 0; run < 2; run++) {
        nde_graph_run(s, graph, &x, &ones, 1, runs[run], 2);
        ck_assert(are_equal(s, runs[run][0], runs[run][1]));
    }
    ck_assert(!are_equal(s, runs[0][0], runs[1][0]));
    close_scope(s);
}
END_TEST

START_TEST(an_array_seeds_as_its_value_does)
{
    const uint64_t value = UINT64_MAX - 4;
    nde_scope *s = open_scope(NULL);
    nde_array *seed = nde_full(s, nde_int(s, -5), NDE_INT32, NDE_SCALAR);
    nde_array *logits = nde_zeros(s, NDE_FLOAT32, NDE_SHAPE(40, 9));
    ck_assert(are_equal(s, nde_random_uniform_from(s, seed, 1, 3, NDE_FLOAT32, NDE_SHAPE(9000)),
                        nde_random_uniform(s, value, 1, 3, NDE_FLOAT32, NDE_SHAPE(9000))));
    if (test_device() == NDE_CPU) {
        ck_assert(are_equal(s, nde_random_normal_from(s, seed, 1, 3, NDE_FLOAT64, NDE_SHAPE(40)),
                            nde_random_normal(s, value, 1, 3, NDE_FLOAT64, NDE_SHAPE(40))));
        ck_assert(are_equal(s, nde_random_integers_from(s, seed, 1, 99, NDE_INT8, NDE_SHAPE(40)),
                            nde_random_integers(s, value, 1, 99, NDE_INT8, NDE_SHAPE(40))));
        ck_assert(are_equal(s, nde_random_permutation_from(s, seed, 40), nde_random_permutation(s, value, 40)));
        ck_assert(are_equal(s, nde_random_categorical_from(s, seed, logits), nde_random_categorical(s, value, logits)));
    }
    ck_assert(!are_equal(s, nde_random_seed(s, NULL), nde_random_seed(s, logits)));
    close_scope(s);
}
END_TEST

/* The first channel has mean 2 and variance 1, and the second 10 and 4. float32 takes the CPU's kernel. */
START_TEST(batch_norm_as_worked_by_hand)
{
    const nde_dtype dtype = (nde_dtype[]){NDE_FLOAT32, NDE_FLOAT64, NDE_FLOAT16}[_i];
    nde_scope *s = open_scope(NULL);
    nde_array *x = array_of(s, dtype, NUMBERS(1, 3, 1, 3, 8, 8, 12, 12), NDE_SHAPE(1, 2, 4)), *mean, *variance;
    nde_array *weight = vector_of(s, dtype, 2, 3), *running[2];
    expect_array(s, nde_normalize_batch(s, x, weight, nde_int(s, 1), 0, &mean, &variance), dtype,
                 NUMBERS(-1, 3, -1, 3, -2, -2, 4, 4), NDE_SHAPE(1, 2, 4));
    expect_vector(s, mean, dtype == NDE_FLOAT64 ? dtype : NDE_FLOAT32, 2, 10);
    expect_vector(s, variance, nde_dtype_of(mean), 1, 4);
    for (int i = 0; i < 2; i++)
        running[i] = vector_of(s, dtype, 4, 8);
    expect_array(s, nde_batch_norm_training(s, x, running[0], running[1], nde_int(s, 1), nde_int(s, 0), 0.75, 0), dtype,
                 NUMBERS(-1, 1, -1, 1, -1, -1, 1, 1), NDE_SHAPE(1, 2, 4));
    nde_array *none = nde_slice(s, x, 0, 0, 0, 1);
    ck_assert_int_eq(nde_size(nde_batch_norm_training(s, none, running[0], running[1], weight, weight, 0.5, 0)), 0);
    expect_vector(s, running[0], dtype, 2.5, 9.5);
    expect_vector(s, running[1], dtype, 2, 6);
    close_scope(s);
}
END_TEST

START_TEST(refuses_at_the_call_and_changes_nothing)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_ones(s, NDE_FLOAT32, NDE_SHAPE(3, 2)), *running = vector_of(s, NDE_FLOAT32, 5, 6);
    nde_array *one = nde_int(s, 1), *whole = vector_of(s, NDE_INT32, 1, 2);
    expect_refusal(s, nde_dropout(s, x, NAN, NULL), NDE_ERROR_ARGUMENT, "not from 0 to 1");
    expect_refusal(s, nde_dropout(s, whole, 0.5, NULL), NDE_ERROR_DTYPE, "not a float");
    expect_refusal(s, nde_dropout(s, NULL, 0.5, NULL), NDE_ERROR_ARGUMENT, "NULL");
    expect_refusal(s, nde_dropout(s, x, 0.5, whole), NDE_ERROR_SHAPE, "the seed has shape");
    expect_refusal(s, nde_random_permutation_from(s, nde_float(s, 1), 3), NDE_ERROR_DTYPE, "not an integer");
    expect_refusal(s, nde_batch_norm_training(s, x, running, running, one, one, 2, 0), NDE_ERROR_ARGUMENT, "momentum");
    expect_refusal(s, nde_batch_norm_training(s, x, running, one, one, one, 0.1, 0), NDE_ERROR_SHAPE, "one number");
    expect_refusal(s, nde_batch_norm_training(s, x, running, whole, one, one, 0.1, 0), NDE_ERROR_DTYPE, "not a float");
    expect_refusal(s, nde_batch_norm_training(s, x, running, running, x, one, 0.1, 0), NDE_ERROR_SHAPE, "weight");
    expect_refusal(s, nde_batch_norm_training(s, nde_slice(s, x, 0, 0, 1, 1), running, running, one, one, 0.1, 0),
                   NDE_ERROR_SHAPE, "gives no variance");
    nde_array *symbol = nde_input(s, "x", NDE_FLOAT32, NDE_SHAPE(3, 2));
    expect_refusal(s, nde_batch_norm_training(s, symbol, running, running, one, one, 0.1, 0), NDE_ERROR_UNSUPPORTED,
                   "normalize_batch");
    expect_vector(s, running, NDE_FLOAT32, 5, 6);
    close_scope(s);
}
END_TEST

#define IMAGE "f64<2 2 2>[.3 -1 2 .7 1.5 -.2 -.9 1.1]"
#define UPSTREAM "f64<2 2 2>[.8 -1.3 1.9 .5 -.4 1.2 .1 -2]"
#define ROWS "f64[[.3 -1 2 .7] [1.5 -.2 -.9 1.1]], f64[[.8 -1.3 1.9 .5] [-.4 1.2 .1 -2]]"

/* With the adjoints, these cover second gradients too. */
static const struct gradient_case {
    const char *name, *call;
} gradient_cases[] = {
    {"normalize_batch", "(" IMAGE ", f64[.5 -2], f64[1 3])"},
    {"normalize_batch_adjoint", "(" IMAGE ", " UPSTREAM ", f64[.5 -2], epsilon=0.1)"},
    {"layer_norm_adjoint", "(" ROWS ", epsilon=0.1)"},
    {"layer_norm_adjoint", "(" ROWS ", keeps_mean=true)"},
    {"dropout", "(" IMAGE ", i64<>[3], rate=0.4)"},
    {"max_pool_adjoint", "(" IMAGE ", f64<2 2 1>[1 -2 3 .5], kernel=(2))"},
    {"label_losses", "(f64[[.3 -1 2] [1.5 -.2 -.9]], i64[2 1], label_smoothing=0.2)"},
};

START_TEST(gradients_match_differences)
{
    char text[400];
    snprintf(text, sizeof text, "%s%s", gradient_cases[_i].name, gradient_cases[_i].call);
    expect_call_gradients(text);
}
END_TEST

void add_tests(TCase *tc)
{
    const bool is_cpu = test_device() == NDE_CPU;
    tcase_add_loop_test(tc, dropout_keeps_its_share_and_the_mean, 0, is_cpu ? 2 : 1);
    tcase_add_test(tc, dropout_follows_philox_and_hides_what_it_drops);
    tcase_add_test(tc, a_graph_draws_anew_and_its_gradient_has_the_same_mask);
    tcase_add_test(tc, an_array_seeds_as_its_value_does);
    tcase_add_loop_test(tc, batch_norm_as_worked_by_hand, 0, is_cpu ? 3 : 1);
    tcase_add_test(tc, refuses_at_the_call_and_changes_nothing);
    tcase_add_loop_test(tc, gradients_match_differences, 0, GRADIENT_ROWS(gradient_cases));
}

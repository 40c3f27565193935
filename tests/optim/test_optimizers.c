/* Steps worked out by hand, and refusals. tests/python/optim compares long runs with PyTorch's. */
#include "support/temp_file.h"
#include "support/values.h"

#include <math.h>

typedef nde_optimizer *method_fn(nde_scope *, nde_array *const *, int32_t, const nde_optimizer_options *);

static double first_element(nde_scope *s, nde_array *a)
{
    values v = read_values(s, a);
    const double element = (double)v.at[0];
    free_values(&v);
    return element;
}

static const struct step_case {
    const char *name;
    method_fn *method;
    double weight_decay, momentum, dampening;
    bool nesterov;
    double gradient;
    int n_steps;
    double want;
} step_cases[] = {
    {"SGD with decay", nde_sgd, 0.5, 0, 0, false, 3, 1, 1.6},
    {"momentum", nde_sgd, 0, 0.5, 0, false, 3, 2, 1.25},
    {"dampening spares the first step", nde_sgd, 0, 0.5, 0.5, false, 3, 2, 1.4},
    {"Nesterov", nde_sgd, 0, 0.5, 0, true, 3, 2, 1.025},
    {"Adam adds eps after the correction", nde_adam, 0, 0, 0, false, 1e-8, 1, 1.95},
    {"Adam adds decay to the gradient", nde_adam, 0.5, 0, 0, false, -0.5, 1, 1.9},
    {"AdamW decays first", nde_adamw, 0.5, 0, 0, false, 3, 1, 1.8},
};

START_TEST(steps_from_2_at_a_rate_of_a_tenth)
{
    const struct step_case *c = &step_cases[_i / 2];
    const nde_dtype dtype = _i % 2 ? NDE_FLOAT32 : NDE_FLOAT64;
    nde_scope *s = open_scope(NULL);
    nde_optimizer_options options = NDE_OPTIMIZER_OPTIONS(c->weight_decay);
    options.lr = 0.1;
    options.momentum = c->momentum;
    options.dampening = c->dampening;
    options.nesterov = c->nesterov;
    nde_array *p = vector_of(s, dtype, 2), *gradient = vector_of(s, dtype, c->gradient);
    nde_optimizer *optimizer = c->method(s, &p, 1, &options);
    for (int i = 0; i < c->n_steps; i++)
        nde_optimizer_step_with(s, optimizer, &gradient, 1);
    const double got = first_element(s, p);
    ck_assert_msg(fabs(got - c->want) < 1e-6, "%s: %.9g, not %g", c->name, got, c->want);
    close_scope(s);
}
END_TEST

START_TEST(small_updates_of_16_bit_weights_add_up)
{
    const nde_dtype dtype = _i ? NDE_FLOAT16 : NDE_BFLOAT16;
    nde_scope *s = open_scope(NULL);
    nde_array *p = vector_of(s, dtype, 4096, 4096), *gradient = vector_of(s, dtype, 1, 1);
    nde_optimizer *sgd = nde_sgd(s, &p, 1, NULL);
    nde_optimizer_set_lr(s, sgd, 0.5);
    for (int i = 0; i < 32; i++) {
        if (i == 30)
            nde_assign(s, nde_slice(s, p, 0, 1, 2, 1), nde_int(s, 7));
        nde_optimizer_step_with(s, sgd, &gradient, 1);
    }
    expect_vector(s, p, dtype, 4080, 6);
    close_scope(s);
}
END_TEST

START_TEST(rows_are_added_up_and_others_are_left_alone)
{
    const nde_dtype dtype = _i ? NDE_FLOAT32 : NDE_BFLOAT16;
    nde_scope *s = open_scope(NULL);
    nde_optimizer_options options = NDE_OPTIMIZER_OPTIONS(0.25);
    options.lr = 1;
    options.momentum = 0.5;
    options.lazy_update = true;
    nde_array *p = vector_of(s, dtype, 4, 4, 4);
    nde_optimizer *sgd = nde_sgd(s, &p, 1, &options);
    nde_array *first = nde_from_rows(s, vector_of(s, NDE_INT32, 2, 0, 2), vector_of(s, dtype, 1, 1, 2), 3);
    nde_array *second = nde_from_rows(s, vector_of(s, NDE_INT32, 0), vector_of(s, dtype, 1), 3);
    nde_optimizer_step_with(s, sgd, &first, 1);
    expect_vector(s, p, dtype, 2, 4, 0);
    nde_optimizer_step_with(s, sgd, &second, 1);
    expect_vector(s, p, dtype, -0.5, 4, 0);
    close_scope(s);
}
END_TEST

START_TEST(gradients_are_read_before_any_parameter_changes)
{
    enum { SIZE = 40000 };
    nde_scope *s = open_scope(NULL);
    nde_array *a = counting_array(s, NDE_FLOAT32, NDE_SHAPE(SIZE)), *b = nde_add(s, a, a);
    nde_array *sum = nde_add(s, a, b);
    nde_optimizer *sgd = nde_sgd(s, (nde_array *[]){a, b}, 2, NULL);
    nde_optimizer_set_lr(s, sgd, 1);
    nde_optimizer_step_with(s, sgd, (nde_array *[]){b, a}, 2);
    expect_scalar(s, nde_all(s, nde_equal(s, nde_negative(s, a), b), NDE_ALL_AXES, false), NDE_BOOL, 1);
    expect_scalar(s, nde_all(s, nde_equal(s, nde_multiply(s, b, nde_int(s, 3)), sum), NDE_ALL_AXES, false), NDE_BOOL,
                  1);
    close_scope(s);
}
END_TEST

/* Had a refused step touched the count or the moments, the last would not move by exactly the rate. */
START_TEST(a_refused_step_changes_nothing)
{
    nde_scope *s = open_scope(NULL);
    nde_optimizer_options options = NDE_OPTIMIZER_OPTIONS_INIT;
    options.lr = 0.5;
    options.eps = 0;
    options.beta1 = options.beta2 = 0.75;
    options.max_norm = INFINITY;
    options.names = (const char *[]){"bias", "table"};
    nde_array *p[] = {vector_of(s, NDE_FLOAT32, 1), vector_of(s, NDE_FLOAT32, 1, 2)};
    nde_optimizer *adam = nde_adam(s, p, 2, &options);
    nde_array *one = vector_of(s, NDE_FLOAT32, 1), *good = vector_of(s, NDE_FLOAT32, -2, 2);
    const struct {
        nde_array *gradient;
        nde_status status;
        const char *text;
    } bad[] = {
        {nde_take(s, good, vector_of(s, NDE_INT32, 0, 9), 0), NDE_ERROR_INDEX, "changed: the gradient of \"table\""},
        {nde_from_rows(s, vector_of(s, NDE_INT32, 5), one, 2), NDE_ERROR_INDEX, "\"table\""},
        {vector_of(s, NDE_FLOAT32, 1, NAN), NDE_ERROR_ARGUMENT, "norm is NaN"},
        {vector_of(s, NDE_FLOAT32, 1, INFINITY), NDE_ERROR_ARGUMENT, "norm is infinite"},
        {vector_of(s, NDE_FLOAT64, 1, 1), NDE_ERROR_DTYPE, "it is float64, not float32"},
        {one, NDE_ERROR_SHAPE, "its shape is (1), not (2)"},
        {nde_int(s, 1), NDE_ERROR_ARGUMENT, "weak"},
    };
    for (int i = 0; i < COUNT(bad); i++) {
        nde_optimizer_step_with(s, adam, (nde_array *[]){good, bad[i].gradient}, 1);
        expect_error(s, NDE_ERROR_ARGUMENT, "1 gradients for 2 parameters");
        nde_optimizer_step_with(s, adam, (nde_array *[]){nde_negative(s, one), bad[i].gradient}, 2);
        expect_error(s, bad[i].status, bad[i].text);
    }
    ck_assert_int_eq(nde_optimizer_step_count(adam), 0);
    nde_optimizer_step_with(s, adam, (nde_array *[]){one, good}, 2);
    expect_vector(s, p[0], NDE_FLOAT32, 0.5);
    expect_vector(s, p[1], NDE_FLOAT32, 1.5, 1.5);
    ck_assert_double_eq(nde_optimizer_gradient_norm(adam), 3);
    nde_wait_all(s);
    close_scope(s);
}
END_TEST

START_TEST(wrong_parameters_and_settings)
{
    nde_scope *s = open_scope(NULL);
    nde_array *p = vector_of(s, NDE_FLOAT32, 1, 2, 3), *tail = nde_slice(s, p, 0, 2, 3, 1);
    ck_assert_ptr_nonnull(nde_adam(s, (nde_array *[]){tail, nde_slice(s, p, 0, 0, 2, 1)}, 2, NULL));
    ck_assert_ptr_null(nde_adam(s, (nde_array *[]){tail, p}, 2, NULL));
    expect_error(s, NDE_ERROR_ARGUMENT, "adam: parameters \"1\" and \"0\" share elements");
    nde_sgd(s, (nde_array *[]){p, NULL}, 2, NULL);
    expect_error(s, NDE_ERROR_ARGUMENT, "parameter \"1\"");
    nde_sgd(s, (nde_array *[]){vector_of(s, NDE_INT32, 1)}, 1, NULL);
    expect_error(s, NDE_ERROR_DTYPE, "int32");
    nde_sgd(s, (nde_array *[]){nde_float(s, 1)}, 1, NULL);
    expect_error(s, NDE_ERROR_READ_ONLY, "read-only");

    nde_optimizer_options options = NDE_OPTIMIZER_OPTIONS_INIT;
    options.nesterov = true;
    nde_sgd(s, &p, 1, &options);
    expect_error(s, NDE_ERROR_ARGUMENT, "nesterov needs momentum");
    nde_adamw(s, &p, 1, &options);
    expect_error(s, NDE_ERROR_ARGUMENT, "are SGD's");
    nde_optimizer_set_scales(s, nde_sgd(s, &p, 1, NULL), 1, 1, 1);
    expect_error(s, NDE_ERROR_INDEX, "no parameter 1");
    nde_optimizer_step(s, NULL);
    expect_error(s, NDE_ERROR_ARGUMENT, "is NULL");
    close_scope(s);
}
END_TEST

START_TEST(a_checkpoint_restores_the_run)
{
    nde_scope *s = open_scope(NULL);
    const temp_file file = temp_file_of("", 0);
    nde_optimizer_options options = NDE_OPTIMIZER_OPTIONS_INIT;
    options.lr = 1;
    options.momentum = 0.5;
    nde_array *p = vector_of(s, NDE_FLOAT16, 8), *q = vector_of(s, NDE_FLOAT16, 0);
    nde_array *gradient = vector_of(s, NDE_FLOAT16, 2);
    nde_optimizer *first = nde_sgd(s, &p, 1, &options), *second = nde_optimizer_retain(nde_sgd(s, &q, 1, NULL));
    nde_optimizer_step_with(s, first, &gradient, 1);
    nde_optimizer_save(s, first, file.path);
    nde_optimizer_load(s, nde_adam(s, &q, 1, NULL), file.path);
    expect_error(s, NDE_ERROR_FORMAT, "the state of sgd, not of adam");
    expect_vector(s, q, NDE_FLOAT16, 0);

    nde_retain(q);
    nde_scope_reset(s);
    nde_optimizer_load(s, second, file.path);
    nde_optimizer_step_with(s, second, (nde_array *[]){vector_of(s, NDE_FLOAT16, 2)}, 1);
    expect_vector(s, q, NDE_FLOAT16, 3);
    nde_optimizer_release(second);
    nde_release(q);
    remove_temp_file(&file);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, steps_from_2_at_a_rate_of_a_tenth, 0, 2 * COUNT(step_cases));
    tcase_add_loop_test(tc, small_updates_of_16_bit_weights_add_up, 0, 2);
    tcase_add_loop_test(tc, rows_are_added_up_and_others_are_left_alone, 0, 2);
    tcase_add_test(tc, gradients_are_read_before_any_parameter_changes);
    tcase_add_test(tc, a_refused_step_changes_nothing);
    tcase_add_test(tc, wrong_parameters_and_settings);
    tcase_add_test(tc, a_checkpoint_restores_the_run);
}

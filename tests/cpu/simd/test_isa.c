/* Each instruction set's loops, chosen by name. */
#include "support/reference_elementwise.h"
#include "support/reference_reductions.h"
#include "support/reference_setups.h"

START_TEST(the_engine_runs_on_the_set_that_was_asked_for)
{
    nde_scope *s = open_scope_on_isa(isa_names[_i]);
    if (!s)
        return;
    nde_engine_config config = NDE_ENGINE_CONFIG_INIT;

    ck_assert_int_eq(nde_get_engine_config(s, &config), NDE_OK);
    ck_assert_str_eq(config.isa, isa_names[_i]);
    close_scope(s);
}
END_TEST

START_TEST(every_elementwise_loop_agrees_with_its_reference)
{
    nde_scope *s = open_scope_on_isa(isa_names[_i]);
    if (!s)
        return;
    for (int op = 0; op < N_ELEMENTWISE_OPS; op++)
        for (nde_dtype dtype = 0; dtype < N_DTYPES; dtype++)
            expect_edge_values_agree(s, isa_names[_i], &elementwise_ops[op], dtype, dtype);
    close_scope(s);
}
END_TEST

static void expect_reduction(nde_scope *s, const char *isa, reduction op, nde_dtype dtype, int axis)
{
    const int_list shape = LIST(37, 139), axes = LIST(axis);
    values x = reduction_input(op, dtype, shape.at[axis], ITEMS(shape));
    values want = reference_reduction(op, &x, &axes, false);

    expect_values(s, call_reduction(s, op, to_array(s, &x), ITEMS(axes), false), &want,
                  reduction_tolerance(op, want.dtype), "%s of %s over axis %d, %s", reduction_name(op),
                  nde_dtype_name(dtype), axis, isa);
    free_values(&x);
    free_values(&want);
}

START_TEST(every_reduction_loop_agrees_with_its_reference)
{
    nde_scope *s = open_scope_on_isa(isa_names[_i]);
    if (!s)
        return;
    for (reduction op = 0; op < N_REDUCTIONS; op++)
        for (nde_dtype dtype = 0; dtype < N_DTYPES; dtype++)
            for (int axis = 0; axis < 2; axis++)
                expect_reduction(s, isa_names[_i], op, dtype, axis);
    close_scope(s);
}
END_TEST

enum { LENGTH = 1061 };

static void expect_slice_gives_the_same_bits(nde_scope *s, const elementwise_op *op, nde_array *a, nde_array *b,
                                             const values *whole, int64_t start, int64_t count, int64_t step)
{
    values want = strided_values(whole, start, &step, NDE_SHAPE(count));
    int64_t stop = start + count * step;
    nde_array *got =
        call_elementwise(s, op, nde_slice(s, a, 0, start, stop, step), nde_slice(s, b, 0, start, stop, step));
    expect_values(s, got, &want, EXACTLY, "%s of %s, [%d:%d:%d]", op->name, nde_dtype_name(whole->dtype), (int)start,
                  (int)stop, (int)step);
    free_values(&want);
}

/* Scalar and vector versions of a math function differ in their last bits, so a tail must not change version. */
static void expect_position_is_irrelevant(nde_scope *s, const elementwise_op *op, nde_dtype dtype)
{
    values x = random_values(1, dtype, 0.01, 6, NDE_SHAPE(LENGTH)),
           y = random_values(2, dtype, -4, 4, NDE_SHAPE(LENGTH));
    /* A special value can send its whole vector down another path. */
    for (int i = 0; i < LENGTH; i += 29)
        x.at[i] = i % 2 ? NAN : -INFINITY;
    nde_array *a = to_array(s, &x), *b = to_array(s, &y);
    values whole = read_values(s, call_elementwise(s, op, a, b));

    for (int64_t count = 1; count <= 45; count++)
        expect_slice_gives_the_same_bits(s, op, a, b, &whole, count * (count - 1) / 2, count, 1);
    for (int64_t start = 1; start <= 100; start++)
        expect_slice_gives_the_same_bits(s, op, a, b, &whole, start, 1, 1);
    expect_slice_gives_the_same_bits(s, op, a, b, &whole, 1, LENGTH - 1, 1);
    expect_slice_gives_the_same_bits(s, op, a, b, &whole, 0, LENGTH / 3, 3);
    expect_slice_gives_the_same_bits(s, op, a, b, &whole, LENGTH - 1, LENGTH - 1, -1);
    free_values(&x);
    free_values(&y);
    free_values(&whole);
}

START_TEST(a_value_does_not_depend_on_its_position)
{
    const char *const names[] = {"sqrt", "exp", "log", "tanh", "pow", "divide"};
    nde_scope *s = open_scope_on_isa(isa_names[_i]);
    if (!s)
        return;
    for (int i = 0; i < COUNT(names); i++) {
        expect_position_is_irrelevant(s, elementwise_op_named(names[i]), NDE_FLOAT32);
        expect_position_is_irrelevant(s, elementwise_op_named(names[i]), NDE_FLOAT64);
    }
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    if (test_device() != NDE_CPU)
        return;
    tcase_add_loop_test(tc, the_engine_runs_on_the_set_that_was_asked_for, 0, N_ISAS);
    tcase_add_loop_test(tc, every_elementwise_loop_agrees_with_its_reference, 0, N_ISAS);
    tcase_add_loop_test(tc, every_reduction_loop_agrees_with_its_reference, 0, N_ISAS);
    tcase_add_loop_test(tc, a_value_does_not_depend_on_its_position, 0, N_ISAS);
}

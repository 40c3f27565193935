/* What each reduction means, from answers worked by hand. */
#include "support/reference_reductions.h"
#include "support/reference_setups.h"

START_TEST(sums_a_matrix_over_each_axis)
{
    nde_scope *s = open_scope_of_kind(_i);
    nde_array *x = array_of(s, NDE_INT32, NUMBERS(1, 2, 3, 4, 5, 6), NDE_SHAPE(2, 3));

    expect_vector(s, nde_sum(s, x, NDE_AXES(0), false), NDE_INT64, 5, 7, 9);
    expect_vector(s, nde_sum(s, x, NDE_AXES(1), false), NDE_INT64, 6, 15);
    expect_scalar(s, nde_sum(s, x, NDE_AXES(1, 0), false), NDE_INT64, 21);
    expect_scalar(s, nde_sum(s, x, NDE_ALL_AXES, false), NDE_INT64, 21);
    expect_array(s, nde_sum(s, x, NDE_AXES(-1), true), NDE_INT64, NUMBERS(6, 15), NDE_SHAPE(2, 1));
    expect_array(s, nde_sum(s, x, NDE_ALL_AXES, true), NDE_INT64, NUMBERS(21), NDE_SHAPE(1, 1));
    expect_vector(s, nde_sum(s, nde_multiply(s, x, x), NDE_AXES(0), false), NDE_INT64, 17, 29, 45);
    close_scope(s);
}
END_TEST

START_TEST(a_negative_axis_counts_from_the_end)
{
    nde_scope *s = open_scope_of_kind(_i);
    nde_array *x = nde_reshape(s, nde_arange(s, 0, 6, 1, NDE_INT64), NDE_SHAPE(2, 3));
    expect_vector(s, nde_sum(s, x, NDE_AXES(-2), false), NDE_INT64, 3, 5, 7);
    close_scope(s);
}
END_TEST

START_TEST(refuses_bad_axes_at_the_call)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_ones(s, NDE_FLOAT32, NDE_SHAPE(2, 3));

    expect_refusal(s, call_reduction(s, _i, x, NDE_AXES(-3), false), NDE_ERROR_ARGUMENT, "-3");
    expect_refusal(s, call_reduction(s, _i, x, NDE_AXES(2), false), NDE_ERROR_ARGUMENT, reduction_name(_i));
    expect_refusal(s, call_reduction(s, _i, x, NDE_AXES(1LL << 32), false), NDE_ERROR_ARGUMENT, "4294967296");
    expect_refusal(s, call_reduction(s, _i, x, NDE_AXES(1, -1), false), NDE_ERROR_ARGUMENT, "repeated");
    expect_refusal(s, call_reduction(s, _i, x, NULL, 1, false), NDE_ERROR_ARGUMENT, reduction_name(_i));
    expect_refusal(s, call_reduction(s, _i, NULL, NDE_ALL_AXES, false), NDE_ERROR_ARGUMENT, reduction_name(_i));
    close_scope(s);
}
END_TEST

START_TEST(an_empty_list_reduces_nothing)
{
    nde_scope *s = open_scope_of_kind(_i);
    nde_array *x = array_of(s, NDE_INT64, NUMBERS(5, 6, 7, 8), NDE_SHAPE(2, 2));
    nde_array *same = nde_sum(s, x, NULL, 0, false);

    nde_assign(s, x, nde_int(s, 0));

    expect_array(s, same, NDE_INT64, NUMBERS(5, 6, 7, 8), NDE_SHAPE(2, 2));
    close_scope(s);
}
END_TEST

START_TEST(reduces_an_array_with_an_extent_of_0)
{
    nde_scope *s = open_scope_of_kind(_i);
    nde_array *z = nde_ones(s, NDE_FLOAT32, NDE_SHAPE(3, 0, 2));

    expect_array(s, nde_sum(s, z, NDE_AXES(-1), false), NDE_FLOAT32, NULL, NDE_SHAPE(3, 0));
    expect_array(s, nde_sum(s, z, NDE_AXES(1), false), NDE_FLOAT32, NUMBERS(0, 0, 0, 0, 0, 0), NDE_SHAPE(3, 2));
    expect_array(s, nde_max(s, z, NDE_AXES(0), false), NDE_FLOAT32, NULL, NDE_SHAPE(0, 2));
    expect_refusal(s, nde_max(s, z, NDE_AXES(1), false), NDE_ERROR_SHAPE, "max");
    close_scope(s);
}
END_TEST

static const struct vector_case {
    const char *name;
    reduction op;
    nde_dtype dtype, result;
    int64_t count;
    number x[5], want;
} vector_cases[] = {
    {"sum counts bools", SUM, NDE_BOOL, NDE_INT64, 4, {1, 0, 1, 1}, 3},
    {"sum widens int8", SUM, NDE_INT8, NDE_INT64, 3, {-128, -128, -128}, -384},
    {"sum widens uint32", SUM, NDE_UINT32, NDE_UINT64, 2, {UINT32_MAX, UINT32_MAX}, 8589934590},
    {"sum keeps all 64 bits", SUM, NDE_INT64, NDE_INT64, 2, {0x1p62L, 1}, 0x1p62L + 1},
    {"sum wraps", SUM, NDE_INT64, NDE_INT64, 2, {INT64_MAX, 1}, INT64_MIN},
    {"sum of float32 runs in float64", SUM, NDE_FLOAT32, NDE_FLOAT32, 4, {0x1p30, 1, 1, -0x1p30}, 2},
    {"sum of float16 passes its range", SUM, NDE_FLOAT16, NDE_FLOAT16, 3, {65504, 65504, -65504}, 65504},
    {"sum rounds once into float16", SUM, NDE_FLOAT16, NDE_FLOAT16, 3, {2048, 1, 0x1p-24}, 2050},
    {"sum of opposite infinities", SUM, NDE_FLOAT64, NDE_FLOAT64, 2, {INFINITY, -INFINITY}, NAN},
    {"sum with one infinity", SUM, NDE_FLOAT64, NDE_FLOAT64, 3, {1, INFINITY, 1}, INFINITY},
    {"prod widens uint8", PROD, NDE_UINT8, NDE_UINT64, 3, {200, 200, 200}, 8000000},
    {"prod wraps", PROD, NDE_INT64, NDE_INT64, 3, {0x1p32L, 0x1p31L, -1}, INT64_MIN},
    {"prod of float32 runs in float64", PROD, NDE_FLOAT32, NDE_FLOAT32, 3, {0x1p100, 0x1p100, 0x1p-90}, 0x1p110},
    {"prod of nothing", PROD, NDE_FLOAT32, NDE_FLOAT32, 0, {0}, 1},
    {"mean of integers", MEAN, NDE_INT8, NDE_FLOAT64, 2, {1, 2}, 1.5},
    {"mean does not wrap", MEAN, NDE_INT64, NDE_FLOAT64, 4, {0x1p62L, 0x1p62L, 0x1p62L, 0x1p62L}, 0x1p62L},
    {"mean of float16 divides first", MEAN, NDE_FLOAT16, NDE_FLOAT16, 2, {65504, 65504}, 65504},
    {"mean of nothing", MEAN, NDE_INT32, NDE_FLOAT64, 0, {0}, NAN},
    {"var of integers", VAR, NDE_UINT8, NDE_FLOAT64, 4, {1, 2, 3, 4}, 1.25},
    {"var far from 0", VAR, NDE_FLOAT64, NDE_FLOAT64, 2, {1e15 + 1, 1e15 + 3}, 1},
    {"var of nothing", VAR, NDE_FLOAT32, NDE_FLOAT32, 0, {0}, NAN},
    {"max finds NaN", MAX_OF, NDE_FLOAT32, NDE_FLOAT32, 5, {2, 9, NAN, -4, NAN}, NAN},
    {"min finds NaN", MIN_OF, NDE_FLOAT64, NDE_FLOAT64, 5, {2, 9, NAN, -4, NAN}, NAN},
    {"argmax finds the first NaN", ARGMAX, NDE_FLOAT32, NDE_INT64, 5, {2, 9, NAN, -4, NAN}, 2},
    {"argmin finds the first NaN", ARGMIN, NDE_FLOAT32, NDE_INT64, 5, {2, 9, NAN, -4, NAN}, 2},
    {"max of -infinity alone", MAX_OF, NDE_FLOAT32, NDE_FLOAT32, 2, {-INFINITY, -INFINITY}, -INFINITY},
    {"argmax of -infinity alone", ARGMAX, NDE_FLOAT64, NDE_INT64, 2, {-INFINITY, -INFINITY}, 0},
    {"argmin of the greatest alone", ARGMIN, NDE_UINT64, NDE_INT64, 2, {UINT64_MAX, UINT64_MAX}, 0},
    {"argmax takes zeros as equal", ARGMAX, NDE_FLOAT32, NDE_INT64, 3, {-1, -0.0, 0}, 1},
    {"argmax tells close int64 apart", ARGMAX, NDE_INT64, NDE_INT64, 2, {INT64_MAX - 1, INT64_MAX}, 1},
    {"max is unsigned", MAX_OF, NDE_UINT64, NDE_UINT64, 3, {1, 0x1p63L + 1, 0x1p63L}, 0x1p63L + 1},
    {"min is unsigned", MIN_OF, NDE_UINT32, NDE_UINT32, 2, {UINT32_MAX, 5}, 5},
    {"any takes NaN as true", ANY, NDE_FLOAT32, NDE_BOOL, 2, {0, NAN}, 1},
    {"any takes -0 as false", ANY, NDE_FLOAT16, NDE_BOOL, 2, {0, -0.0}, 0},
    {"any does not add", ANY, NDE_INT32, NDE_BOOL, 2, {256, -256}, 1},
    {"all sees high bits", ALL, NDE_INT64, NDE_BOOL, 3, {1, 2, 0x1p32L}, 1},
    {"all sees fractions", ALL, NDE_FLOAT64, NDE_BOOL, 2, {1e-300, 0.5}, 1},
    {"any of nothing", ANY, NDE_BOOL, NDE_BOOL, 0, {0}, 0},
    {"all of nothing", ALL, NDE_BOOL, NDE_BOOL, 0, {0}, 1},
};

START_TEST(reduces_a_vector)
{
    const struct vector_case *c = &vector_cases[_i];
    nde_scope *s = open_scope(NULL);
    nde_array *x = array_of(s, c->dtype, c->x, NDE_SHAPE(c->count));
    expect_named(s, c->name, call_reduction(s, c->op, x, NDE_ALL_AXES, false), c->result, &c->want, NDE_SCALAR);
    close_scope(s);
}
END_TEST

START_TEST(a_large_float32_mean_does_not_inflate_the_variance)
{
    nde_scope *s = open_scope_of_kind(_i);
    nde_array *pair = vector_of(s, NDE_FLOAT32, 0x1p23 + 1, 0x1p23 + 3);
    nde_array *x = nde_reshape(s, nde_broadcast_to(s, pair, NDE_SHAPE(5000, 2)), NDE_SHAPE(-1));
    nde_array *columns = nde_full(s, nde_expand_dims(s, x, NDE_AXES(1)), NDE_FLOAT32, NDE_SHAPE(10000, 3));

    expect_scalar(s, nde_mean(s, x, NDE_ALL_AXES, false), NDE_FLOAT32, 8388610);
    expect_scalar(s, nde_var(s, x, NDE_ALL_AXES, false, 0), NDE_FLOAT32, 1);
    expect_vector(s, nde_mean(s, columns, NDE_AXES(0), false), NDE_FLOAT32, 8388610, 8388610, 8388610);
    expect_vector(s, nde_var(s, columns, NDE_AXES(0), false, 0), NDE_FLOAT32, 1, 1, 1);
    close_scope(s);
}
END_TEST

START_TEST(var_divides_by_the_corrected_count)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = vector_of(s, NDE_FLOAT64, 1, 3, 5);

    expect_scalar(s, nde_var(s, x, NDE_ALL_AXES, false, 1), NDE_FLOAT64, 4);
    expect_scalar(s, nde_var(s, x, NDE_ALL_AXES, false, 2.5), NDE_FLOAT64, 16);
    expect_scalar(s, nde_var(s, x, NDE_ALL_AXES, false, 3), NDE_FLOAT64, NAN);
    expect_scalar(s, nde_var(s, x, NDE_ALL_AXES, false, 7), NDE_FLOAT64, NAN);
    expect_scalar(s, nde_var(s, vector_of(s, NDE_FLOAT64, 2), NDE_ALL_AXES, false, 1), NDE_FLOAT64, NAN);
    expect_refusal(s, nde_var(s, x, NDE_ALL_AXES, false, -1), NDE_ERROR_ARGUMENT, "correction");
    expect_refusal(s, nde_var(s, x, NDE_ALL_AXES, false, NAN), NDE_ERROR_ARGUMENT, "correction");
    close_scope(s);
}
END_TEST

START_TEST(positions_count_row_major_whatever_the_order_of_the_axes)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = array_of(s, NDE_INT32, NUMBERS(0, 0, 9, 9, 0, 0), NDE_SHAPE(2, 3));

    expect_scalar(s, nde_argmax(s, x, NDE_AXES(1, 0), false), NDE_INT64, 2);
    expect_scalar(s, nde_argmax(s, nde_matrix_transpose(s, x), NDE_ALL_AXES, false), NDE_INT64, 1);
    close_scope(s);
}
END_TEST

START_TEST(reduces_weak_scalars_and_broadcast_views)
{
    nde_scope *s = open_scope_of_kind(_i);
    nde_array *rows = nde_broadcast_to(s, vector_of(s, NDE_INT32, 1, 5, 2), NDE_SHAPE(20011, 3));

    expect_scalar(s, nde_sum(s, nde_float(s, 2.5), NDE_ALL_AXES, false), NDE_FLOAT64, 2.5);
    expect_vector(s, nde_sum(s, rows, NDE_AXES(0), false), NDE_INT64, 20011, 100055, 40022);
    expect_vector(s, nde_argmax(s, rows, NDE_AXES(0), false), NDE_INT64, 0, 0, 0);
    expect_scalar(s, nde_argmax(s, rows, NDE_ALL_AXES, false), NDE_INT64, 1);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, sums_a_matrix_over_each_axis, 0, engine_kinds());
    tcase_add_loop_test(tc, a_negative_axis_counts_from_the_end, 0, engine_kinds());
    tcase_add_loop_test(tc, refuses_bad_axes_at_the_call, 0, N_REDUCTIONS);
    tcase_add_loop_test(tc, an_empty_list_reduces_nothing, 0, engine_kinds());
    tcase_add_loop_test(tc, reduces_an_array_with_an_extent_of_0, 0, engine_kinds());
    tcase_add_loop_test(tc, reduces_a_vector, 0, COUNT(vector_cases));
    tcase_add_loop_test(tc, a_large_float32_mean_does_not_inflate_the_variance, 0, engine_kinds());
    tcase_add_test(tc, var_divides_by_the_corrected_count);
    tcase_add_test(tc, positions_count_row_major_whatever_the_order_of_the_axes);
    tcase_add_loop_test(tc, reduces_weak_scalars_and_broadcast_views, 0, engine_kinds());
}

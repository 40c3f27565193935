/* Operands of two dtypes, and weak scalars. */
#include "support/reference_elementwise.h"

static void expect_agreement_with_every_dtype(const elementwise_op *op, nde_dtype a)
{
    nde_scope *s = open_scope(NULL);
    for (nde_dtype b = 0; b < N_DTYPES; b++)
        expect_edge_values_agree(s, "mixed dtypes", op, a, b);
    close_scope(s);
}

START_TEST(add_follows_the_promotion_table)
{
    expect_agreement_with_every_dtype(elementwise_op_named("add"), _i);
}
END_TEST

START_TEST(every_binary_operator_follows_the_promotion_table)
{
    for (int i = 0; i < N_ELEMENTWISE_OPS; i++)
        if (elementwise_ops[i].binary)
            expect_agreement_with_every_dtype(&elementwise_ops[i], _i);
}
END_TEST

START_TEST(int64_and_uint64_compare_exactly)
{
    nde_scope *s = open_scope(NULL);
    nde_array *i = vector_of(s, NDE_INT64, -1, INT64_MAX, INT64_MAX, 0x1p53L + 1, INT64_MIN);
    nde_array *u = vector_of(s, NDE_UINT64, UINT64_MAX, 0x1p63L, INT64_MAX, 0x1p53L, 0x1p63L);

    expect_vector(s, nde_equal(s, i, u), NDE_BOOL, 0, 0, 1, 0, 0);
    expect_vector(s, nde_not_equal(s, u, i), NDE_BOOL, 1, 1, 0, 1, 1);
    expect_vector(s, nde_less(s, i, u), NDE_BOOL, 1, 1, 0, 0, 1);
    expect_vector(s, nde_less_equal(s, u, i), NDE_BOOL, 0, 0, 1, 1, 0);
    expect_vector(s, nde_greater(s, u, i), NDE_BOOL, 1, 1, 0, 0, 1);
    expect_vector(s, nde_greater_equal(s, i, u), NDE_BOOL, 0, 0, 1, 1, 0);
    close_scope(s);
}
END_TEST

/* `kind` is the dtype that the scalar has on its own. */
static nde_array *weak_scalar(nde_scope *s, nde_dtype kind, number value)
{
    switch (kind) {
    case NDE_INT64:
        return nde_int(s, (int64_t)value);
    case NDE_UINT64:
        return nde_uint(s, (uint64_t)value);
    case NDE_FLOAT64:
        return nde_float(s, (double)value);
    default:
        return nde_bool(s, value != 0);
    }
}

static const struct weak_case {
    const char *name;
    nde_dtype dtype, kind, result;
    number element, scalar, sum;
} weak_cases[] = {
    {"int keeps int8", NDE_INT8, NDE_INT64, NDE_INT8, 100, 127, -29},
    {"the least int8 fits", NDE_INT8, NDE_INT64, NDE_INT8, 1, -128, -127},
    {"int keeps uint8", NDE_UINT8, NDE_INT64, NDE_UINT8, 2, 255, 1},
    {"int keeps uint64", NDE_UINT64, NDE_INT64, NDE_UINT64, 0x1p63L, 1, 0x1p63L + 1},
    {"uint keeps int16", NDE_INT16, NDE_UINT64, NDE_INT16, -5, 3, -2},
    {"uint keeps int64", NDE_INT64, NDE_UINT64, NDE_INT64, -1, INT64_MAX, INT64_MAX - 1},
    {"the greatest uint64 fits", NDE_UINT64, NDE_UINT64, NDE_UINT64, 0, UINT64_MAX, UINT64_MAX},
    {"int keeps float16", NDE_FLOAT16, NDE_INT64, NDE_FLOAT16, 0.5, 2, 2.5},
    {"int lifts bool", NDE_BOOL, NDE_INT64, NDE_INT64, 1, 300, 301},
    {"float keeps float32", NDE_FLOAT32, NDE_FLOAT64, NDE_FLOAT32, 0, 0.1, 0.1f},
    {"float keeps bfloat16", NDE_BFLOAT16, NDE_FLOAT64, NDE_BFLOAT16, 1, 0.5, 1.5},
    {"float is rounded before it is used", NDE_FLOAT16, NDE_FLOAT64, NDE_FLOAT16, -2048, 2049, 0},
    {"float overflows to infinity", NDE_FLOAT32, NDE_FLOAT64, NDE_FLOAT32, 1, 1e300, INFINITY},
    {"float lifts int8", NDE_INT8, NDE_FLOAT64, NDE_FLOAT64, 1, 0.5, 1.5},
    {"float lifts bool", NDE_BOOL, NDE_FLOAT64, NDE_FLOAT64, 1, 0.5, 1.5},
    {"bool keeps bool", NDE_BOOL, NDE_BOOL, NDE_BOOL, 1, 1, 1},
    {"bool keeps uint16", NDE_UINT16, NDE_BOOL, NDE_UINT16, 7, 1, 8},
    {"128 does not fit int8", NDE_INT8, NDE_INT64, NO_DTYPE, 0, 128, 0},
    {"-129 does not fit int8", NDE_INT8, NDE_INT64, NO_DTYPE, 0, -129, 0},
    {"-1 does not fit uint8", NDE_UINT8, NDE_INT64, NO_DTYPE, 0, -1, 0},
    {"-1 does not fit uint64", NDE_UINT64, NDE_INT64, NO_DTYPE, 0, -1, 0},
    {"2^32 does not fit uint32", NDE_UINT32, NDE_UINT64, NO_DTYPE, 0, 0x1p32L, 0},
    {"2^63 does not fit int64", NDE_INT64, NDE_UINT64, NO_DTYPE, 0, 0x1p63L, 0},
};

START_TEST(a_weak_scalar_adopts_the_other_dtype)
{
    const struct weak_case *c = &weak_cases[_i];
    nde_scope *s = open_scope(NULL);
    nde_array *operands[] = {vector_of(s, c->dtype, c->element), weak_scalar(s, c->kind, c->scalar)};

    for (int first = 0; first < 2; first++) {
        nde_array *sum = nde_add(s, operands[first], operands[1 - first]);
        if (c->result == NO_DTYPE)
            expect_named_refusal(s, c->name, sum, NDE_ERROR_DTYPE, nde_dtype_name(c->dtype));
        else
            expect_named(s, c->name, sum, c->result, &c->sum, NDE_SHAPE(1));
    }
    close_scope(s);
}
END_TEST

/* A scalar on either side has loops of its own. */
START_TEST(every_binary_operator_takes_a_weak_scalar_on_either_side)
{
    nde_scope *s = open_scope(NULL);
    values x = edge_values(_i);
    values three = listed_values(_i == NDE_BOOL ? NDE_INT64 : _i, NUMBERS(3), NDE_SCALAR);
    nde_array *array = to_array(s, &x), *scalar = nde_int(s, 3);

    for (const elementwise_op *op = elementwise_ops; op < elementwise_ops + N_ELEMENTWISE_OPS; op++) {
        if (!op->binary || elementwise_dtype(op, _i, three.dtype) == NO_DTYPE)
            continue;
        values right = reference_elementwise(op, &x, &three), left = reference_elementwise(op, &three, &x);
        expect_values(s, op->binary(s, array, scalar), &right, op->within, "%s(%s, 3)", op->name, nde_dtype_name(_i));
        expect_values(s, op->binary(s, scalar, array), &left, op->within, "%s(3, %s)", op->name, nde_dtype_name(_i));
        free_values(&right);
        free_values(&left);
    }
    free_values(&x);
    free_values(&three);
    close_scope(s);
}
END_TEST

START_TEST(a_fractional_power_of_integers_is_float64)
{
    nde_scope *s = open_scope(NULL);
    expect_vector(s, nde_pow(s, vector_of(s, NDE_INT32, 4, 9), nde_float(s, 0.5)), NDE_FLOAT64, 2, 3);
    close_scope(s);
}
END_TEST

START_TEST(a_weak_integer_out_of_range_still_compares)
{
    nde_scope *s = open_scope(NULL);
    nde_array *bytes = vector_of(s, NDE_UINT8, 0, 44, 255);
    nde_array *unsigned_ends = vector_of(s, NDE_UINT64, 0, UINT64_MAX);
    nde_array *signed_ends = vector_of(s, NDE_INT64, INT64_MIN, -1, INT64_MAX);

    expect_vector(s, nde_equal(s, bytes, nde_int(s, 300)), NDE_BOOL, 0, 0, 0);
    expect_vector(s, nde_less(s, bytes, nde_int(s, 256)), NDE_BOOL, 1, 1, 1);
    expect_vector(s, nde_greater_equal(s, nde_int(s, -1), bytes), NDE_BOOL, 0, 0, 0);
    expect_vector(s, nde_greater(s, unsigned_ends, nde_int(s, -1)), NDE_BOOL, 1, 1);
    expect_vector(s, nde_not_equal(s, signed_ends, nde_uint(s, UINT64_MAX)), NDE_BOOL, 1, 1, 1);
    expect_vector(s, nde_less(s, signed_ends, nde_uint(s, UINT64_C(1) << 63)), NDE_BOOL, 1, 1, 1);
    expect_scalar(s, nde_less(s, nde_int(s, -1), nde_uint(s, UINT64_MAX)), NDE_BOOL, 1);
    close_scope(s);
}
END_TEST

START_TEST(a_weak_scalar_is_true_if_it_is_not_zero)
{
    nde_scope *s = open_scope(NULL);
    nde_array *bytes = vector_of(s, NDE_UINT8, 0, 2);

    expect_vector(s, nde_logical_and(s, bytes, nde_int(s, 256)), NDE_BOOL, 0, 1);
    expect_vector(s, nde_logical_or(s, bytes, nde_float(s, 0.25)), NDE_BOOL, 1, 1);
    expect_vector(s, nde_where(s, nde_int(s, 256), bytes, nde_int(s, 9)), NDE_UINT8, 0, 2);
    close_scope(s);
}
END_TEST

START_TEST(two_weak_scalars_take_the_default_dtypes)
{
    nde_scope *s = open_scope(NULL);
    nde_array *condition = vector_of(s, NDE_BOOL, 1, 0);

    expect_scalar(s, nde_add(s, nde_int(s, 2), nde_int(s, 3)), NDE_INT64, 5);
    expect_scalar(s, nde_add(s, nde_int(s, 2), nde_float(s, 0.5)), NDE_FLOAT64, 2.5);
    expect_scalar(s, nde_add(s, nde_bool(s, true), nde_int(s, 2)), NDE_INT64, 3);
    expect_scalar(s, nde_sqrt(s, nde_int(s, 9)), NDE_FLOAT64, 3);
    expect_vector(s, nde_where(s, condition, nde_int(s, 1), nde_float(s, 0.5)), NDE_FLOAT64, 1, 0.5);
    close_scope(s);
}
END_TEST

START_TEST(an_array_of_rank_0_is_not_weak)
{
    nde_scope *s = open_scope(NULL);
    nde_array *bytes = vector_of(s, NDE_INT8, 100);

    expect_vector(s, nde_add(s, bytes, array_of(s, NDE_INT64, NUMBERS(100), NDE_SCALAR)), NDE_INT64, 200);
    expect_vector(s, nde_add(s, bytes, nde_astype(s, nde_int(s, 100), NDE_INT32)), NDE_INT32, 200);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, add_follows_the_promotion_table, 0, N_DTYPES);
    tcase_add_test(tc, int64_and_uint64_compare_exactly);
    tcase_add_loop_test(tc, a_weak_scalar_adopts_the_other_dtype, 0, COUNT(weak_cases));
    tcase_add_test(tc, a_fractional_power_of_integers_is_float64);
    tcase_add_test(tc, a_weak_integer_out_of_range_still_compares);
    tcase_add_test(tc, a_weak_scalar_is_true_if_it_is_not_zero);
    tcase_add_test(tc, two_weak_scalars_take_the_default_dtypes);
    tcase_add_test(tc, an_array_of_rank_0_is_not_weak);
    /* A GPU would compile thousands of kernels for these. */
    if (test_device() == NDE_CPU) {
        tcase_add_loop_test(tc, every_binary_operator_follows_the_promotion_table, 0, N_DTYPES);
        tcase_add_loop_test(tc, every_binary_operator_takes_a_weak_scalar_on_either_side, 0, N_DTYPES);
    }
}

/* The arithmetic of each element-wise operator, on operands of one dtype. */
#include "support/reference_elementwise.h"
#include "support/reference_setups.h"

static const struct worked_case {
    const char *name, *op;
    nde_dtype dtype, result;
    number a[4], b[4], want[4];
} worked_cases[] = {
    {"add wraps", "add", NDE_INT8, NDE_INT8, {127, -128, 100, 1}, {1, -1, 100, 2}, {-128, 127, -56, 3}},
    {"add of bools is or", "add", NDE_BOOL, NDE_BOOL, {0, 0, 1, 1}, {0, 1, 0, 1}, {0, 1, 1, 1}},
    {"add keeps all 64 bits", "add", NDE_INT64, NDE_INT64, {0x1p62L, INT64_MAX}, {1, 1}, {0x1p62L + 1, INT64_MIN}},
    {"float16 add rounds to even",
     "add",
     NDE_FLOAT16,
     NDE_FLOAT16,
     {2048, 2050, 65504, 65504},
     {1, 1, 15, 16},
     {2048, 2052, 65504, INFINITY}},
    {"bfloat16 add rounds to even", "add", NDE_BFLOAT16, NDE_BFLOAT16, {256, 258}, {1, 1}, {256, 260}},
    {"subtract wraps", "subtract", NDE_UINT8, NDE_UINT8, {0, 5, 200}, {1, 5, 100}, {255, 0, 100}},
    {"multiply wraps", "multiply", NDE_INT32, NDE_INT32, {INT32_MAX, INT32_MIN, 1}, {2, 2, 2}, {-2, 0, 2}},
    {"multiply of uint16 wraps", "multiply", NDE_UINT16, NDE_UINT16, {65535, 256}, {65535, 256}, {1, 0}},
    {"multiply of bools is and", "multiply", NDE_BOOL, NDE_BOOL, {0, 0, 1, 1}, {0, 1, 0, 1}, {0, 0, 0, 1}},
    {"negative flips zeros", "negative", NDE_FLOAT32, NDE_FLOAT32, {0, -0.0, 2, NAN}, {0}, {-0.0, 0, -2, NAN}},
    {"abs of the least integer", "abs", NDE_INT16, NDE_INT16, {INT16_MIN, -3, 3}, {0}, {INT16_MIN, 3, 3}},
    {"divide of integers",
     "divide",
     NDE_INT8,
     NDE_FLOAT64,
     {7, 1, -1, 0},
     {2, 0, 0, 0},
     {3.5, INFINITY, -INFINITY, NAN}},
    {"floor_divide rounds down", "floor_divide", NDE_INT32, NDE_INT32, {7, -7, 7, -7}, {2, 2, -2, -2}, {3, -4, -4, 3}},
    {"floor_divide never traps",
     "floor_divide",
     NDE_INT64,
     NDE_INT64,
     {INT64_MIN, 5, -5},
     {-1, 0, 0},
     {INT64_MIN, 0, 0}},
    {"floor_divide of floats",
     "floor_divide",
     NDE_FLOAT64,
     NDE_FLOAT64,
     {1, -1, 1, -0.0},
     {0.1, INFINITY, 0, 3},
     {9, -0.0, INFINITY, -0.0}},
    {"remainder follows b", "remainder", NDE_INT32, NDE_INT32, {7, -7, 7, -7}, {3, 3, -3, -3}, {1, 2, -2, -1}},
    {"remainder never traps", "remainder", NDE_INT32, NDE_INT32, {INT32_MIN, 5, -5}, {-1, 0, 0}, {0, 0, 0}},
    {"remainder of floats",
     "remainder",
     NDE_FLOAT32,
     NDE_FLOAT32,
     {-5.5, 4, 1, -1},
     {2, -2, 0, INFINITY},
     {0.5, -0.0, NAN, INFINITY}},
    {"pow is exact",
     "pow",
     NDE_INT64,
     NDE_INT64,
     {3, -2, 0, 2},
     {39, 63, 0, 64},
     {4052555153018976267, INT64_MIN, 1, 0}},
    {"pow truncates a negative power", "pow", NDE_INT32, NDE_INT32, {1, -1, -1, 2}, {-5, -3, -4, -1}, {1, -1, 1, 0}},
    {"pow at its special points",
     "pow",
     NDE_FLOAT32,
     NDE_FLOAT32,
     {NAN, 1, -8, -0.0},
     {0, NAN, 0.5, -1},
     {1, 1, NAN, -INFINITY}},
    {"sqrt of uint8", "sqrt", NDE_UINT8, NDE_FLOAT16, {4, 225}, {0}, {2, 15}},
    {"sqrt of int16", "sqrt", NDE_INT16, NDE_FLOAT32, {4, -1}, {0}, {2, NAN}},
    {"log of int32", "log", NDE_INT32, NDE_FLOAT64, {1, 0, -1, 1}, {0}, {0, -INFINITY, NAN, 0}},
    {"round sends halves to even", "round", NDE_FLOAT32, NDE_FLOAT32, {0.5, 1.5, 2.5, -0.5}, {0}, {0, 2, 2, -0.0}},
    {"floor keeps int32", "floor", NDE_INT32, NDE_INT32, {16777217, -2147483647}, {0}, {16777217, -2147483647}},
    {"ceil keeps int32", "ceil", NDE_INT32, NDE_INT32, {16777217, -2147483647}, {0}, {16777217, -2147483647}},
    {"trunc keeps int32", "trunc", NDE_INT32, NDE_INT32, {16777217, -2147483647}, {0}, {16777217, -2147483647}},
    {"round keeps int32", "round", NDE_INT32, NDE_INT32, {16777217, -2147483647}, {0}, {16777217, -2147483647}},
    {"minimum keeps NaN", "minimum", NDE_FLOAT64, NDE_FLOAT64, {NAN, 1, 1, 3}, {1, NAN, 2, 2}, {NAN, NAN, 1, 2}},
    {"maximum keeps NaN", "maximum", NDE_FLOAT32, NDE_FLOAT32, {NAN, 1, 1, 3}, {1, NAN, 2, 2}, {NAN, NAN, 2, 3}},
    {"NaN equals nothing", "equal", NDE_FLOAT32, NDE_BOOL, {NAN, 0, 1, 1}, {NAN, -0.0, 1, 2}, {0, 1, 1, 0}},
    {"less is unsigned", "less", NDE_UINT64, NDE_BOOL, {1, UINT64_MAX}, {UINT64_MAX, 1}, {1, 0}},
    {"NaN is true", "logical_not", NDE_FLOAT64, NDE_BOOL, {NAN, -0.0, 0x1p-1074, 0}, {0}, {0, 1, 0, 1}},
};

START_TEST(gives_the_answer_worked_by_hand)
{
    const struct worked_case *c = &worked_cases[_i];
    nde_scope *s = open_scope(NULL);
    nde_array *a = array_of(s, c->dtype, c->a, NDE_SHAPE(4));
    nde_array *b = array_of(s, c->dtype, c->b, NDE_SHAPE(4));

    nde_array *got = call_elementwise(s, elementwise_op_named(c->op), a, b);

    expect_named(s, c->name, got, c->result, c->want, NDE_SHAPE(4));
    close_scope(s);
}
END_TEST

START_TEST(agrees_with_its_reference_on_edge_values)
{
    for (int kind = 0; kind < engine_kinds(); kind++) {
        nde_scope *s = open_scope_of_kind(kind);
        for (nde_dtype dtype = 0; dtype < N_DTYPES; dtype++)
            if (!skips_dtype(dtype, _i))
                expect_edge_values_agree(s, engine_kind_name(kind), &elementwise_ops[_i], dtype, dtype);
        close_scope(s);
    }
}
END_TEST

/* Such exponents invite shortcuts, and sqrt is not pow at -0 and -infinity. */
START_TEST(pow_keeps_its_special_cases_for_common_exponents)
{
    const double exponents[] = {0, 1, 2, 3, 0.5, -0.5, -1, -2};
    const elementwise_op *op = elementwise_op_named("pow");
    nde_dtype dtype = _i ? NDE_FLOAT64 : NDE_FLOAT32;
    nde_scope *s = open_scope(NULL);
    values base = edge_values(dtype);

    for (int i = 0; i < COUNT(exponents); i++) {
        values exponent = listed_values(dtype, NUMBERS(exponents[i]), NDE_SCALAR);
        values want = reference_elementwise(op, &base, &exponent);
        expect_values(s, nde_pow(s, to_array(s, &base), nde_float(s, exponents[i])), &want, op->within, "%s ** %g",
                      nde_dtype_name(dtype), exponents[i]);
        free_values(&exponent);
        free_values(&want);
    }
    free_values(&base);
    close_scope(s);
}
END_TEST

/* Where logaddexp is near 0 the ULP are those of 1, which the table of references cannot say. */
START_TEST(logaddexp_and_gelu_are_within_4_ulp)
{
    nde_dtype dtype = _i ? NDE_FLOAT64 : NDE_FLOAT32;
    nde_scope *s = open_scope(NULL);
    values a = random_values(1, dtype, -12, 12, NDE_SHAPE(999)), b = random_values(2, dtype, -12, 12, NDE_SHAPE(999));
    values sums = read_values(s, nde_logaddexp(s, to_array(s, &a), to_array(s, &b)));

    for (int64_t i = 0; i < a.size; i++) {
        number want = logl(expl(a.at[i]) + expl(b.at[i]));
        if (!(fabsl(sums.at[i] - want) <= 4 * ulp_at(dtype, fmaxl(fabsl(want), 1))))
            ck_abort_msg("logaddexp(%La, %La) is %La, not %La", a.at[i], b.at[i], sums.at[i], want);
        b.at[i] = a.at[i] * erfcl(-a.at[i] / sqrtl(2)) / 2;
    }
    expect_values(s, nde_gelu(s, to_array(s, &a)), &b, (tolerance){4, false}, "gelu of %s", nde_dtype_name(dtype));
    free_values(&a);
    free_values(&b);
    free_values(&sums);
    close_scope(s);
}
END_TEST

START_TEST(pow_of_integers_refuses_a_negative_weak_exponent)
{
    nde_scope *s = open_scope(NULL);
    expect_refusal(s, nde_pow(s, vector_of(s, NDE_INT32, 2), nde_int(s, -1)), NDE_ERROR_ARGUMENT, "pow");
    expect_vector(s, nde_pow(s, vector_of(s, NDE_FLOAT32, 1), nde_int(s, -1)), NDE_FLOAT32, 1);
    close_scope(s);
}
END_TEST

START_TEST(where_takes_a_condition_of_any_dtype)
{
    nde_scope *s = open_scope(NULL);
    values condition = edge_values(_i);
    values want = cast_values(&condition, _i);
    for (int64_t i = 0; i < want.size; i++)
        want.at[i] = condition.at[i] != 0 ? condition.at[i] : 1;
    nde_array *x = to_array(s, &condition);

    nde_array *got = nde_where(s, x, x, nde_bool(s, true));

    expect_values(s, got, &want, EXACTLY, "where on %s", nde_dtype_name(_i));
    free_values(&condition);
    free_values(&want);
    close_scope(s);
}
END_TEST

START_TEST(where_broadcasts_all_three_and_promotes_two)
{
    nde_scope *s = open_scope_of_kind(_i);
    nde_array *condition = array_of(s, NDE_FLOAT64, NUMBERS(0.25, 0), NDE_SHAPE(2, 1, 1));
    nde_array *column = array_of(s, NDE_INT8, NUMBERS(-1, -2), NDE_SHAPE(2, 1));
    nde_array *row = vector_of(s, NDE_UINT8, 253, 254, 255);

    expect_array(s, nde_where(s, condition, column, row), NDE_INT16,
                 NUMBERS(-1, -1, -1, -2, -2, -2, 253, 254, 255, 253, 254, 255), NDE_SHAPE(2, 2, 3));
    expect_refusal(s, nde_where(s, vector_of(s, NDE_BOOL, 1, 0), row, row), NDE_ERROR_SHAPE, "where");
    close_scope(s);
}
END_TEST

/* x * x is 1 + 2^-11 + 2^-24, whose last term only a fused multiply-add or a wider type would keep. */
START_TEST(each_step_of_a_chain_rounds_to_its_dtype)
{
    nde_scope *s = open_scope_of_kind(_i);
    nde_array *x = nde_full(s, nde_float(s, 1 + 0x1p-12), NDE_FLOAT32, NDE_SHAPE(6));
    nde_array *half = nde_full(s, nde_int(s, 2048), NDE_FLOAT16, NDE_SHAPE(6));
    nde_array *byte = nde_full(s, nde_int(s, 100), NDE_INT8, NDE_SHAPE(6));
    nde_array *one = nde_int(s, 1);

    expect_vector(s, nde_subtract(s, nde_multiply(s, x, x), nde_float(s, 1 + 0x1p-11)), NDE_FLOAT32, 0, 0, 0, 0, 0, 0);
    expect_vector(s, nde_subtract(s, nde_add(s, nde_add(s, half, one), one), half), NDE_FLOAT16, 0, 0, 0, 0, 0, 0);
    expect_vector(s, nde_less(s, nde_add(s, byte, byte), one), NDE_BOOL, 1, 1, 1, 1, 1, 1);
    close_scope(s);
}
END_TEST

START_TEST(refuses_a_null_operand)
{
    const elementwise_op *op = &elementwise_ops[_i];
    nde_scope *s = open_scope(NULL);
    nde_array *x = vector_of(s, NDE_FLOAT32, 1);

    expect_named_refusal(s, op->name, call_elementwise(s, op, NULL, x), NDE_ERROR_ARGUMENT, op->name);
    if (op->binary)
        expect_named_refusal(s, op->name, op->binary(s, x, NULL), NDE_ERROR_ARGUMENT, op->name);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, gives_the_answer_worked_by_hand, 0, COUNT(worked_cases));
    tcase_add_loop_test(tc, agrees_with_its_reference_on_edge_values, 0, N_ELEMENTWISE_OPS);
    tcase_add_loop_test(tc, pow_keeps_its_special_cases_for_common_exponents, 0, 2);
    tcase_add_loop_test(tc, logaddexp_and_gelu_are_within_4_ulp, 0, 2);
    tcase_add_test(tc, pow_of_integers_refuses_a_negative_weak_exponent);
    tcase_add_loop_test(tc, where_takes_a_condition_of_any_dtype, 0, N_DTYPES);
    tcase_add_loop_test(tc, where_broadcasts_all_three_and_promotes_two, 0, engine_kinds());
    tcase_add_loop_test(tc, each_step_of_a_chain_rounds_to_its_dtype, 0, engine_kinds());
    tcase_add_loop_test(tc, refuses_a_null_operand, 0, N_ELEMENTWISE_OPS);
}

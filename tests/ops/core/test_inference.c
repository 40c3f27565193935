/* Questions about dtypes and shapes. */
#include "support/values.h"

START_TEST(answers_agree_with_the_reference_for_every_dtype)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_zeros(s, _i, NDE_SCALAR);
    for (nde_dtype other = 0; other < N_DTYPES; other++) {
        ck_assert_int_eq(nde_result_type(s, NULL, 0, (nde_dtype[]){_i, other}, 2), promoted_dtype(_i, other));
        ck_assert_int_eq(nde_result_type(s, &x, 1, &other, 1), promoted_dtype(_i, other));
        ck_assert_int_eq(nde_can_cast(_i, other), promoted_dtype(_i, other) == other);
    }
    uint32_t kind = is_float(_i)      ? NDE_FLOATS
                    : is_signed(_i)   ? NDE_SIGNED_INTEGERS
                    : is_unsigned(_i) ? NDE_UNSIGNED_INTEGERS
                                      : NDE_BOOLS;
    ck_assert(nde_isdtype(_i, kind) && nde_isdtype(_i, ~0U) && !nde_isdtype(_i, ~kind));
    close_scope(s);
}
END_TEST

START_TEST(limits_agree_with_the_reference)
{
    nde_scope *s = open_scope(NULL);
    nde_float_info f = {.size = sizeof f};
    nde_integer_info n = {.size = sizeof n};

    if (nde_finfo(s, _i, &f) == NDE_OK) {
        ck_assert(is_float(_i) && f.bits == 8 * nde_dtype_size(_i) && f.eps == ulp_at(_i, 1));
        ck_assert(f.min == lowest_of(_i) && f.max == highest_of(_i) && f.smallest_normal == ulp_at(_i, 0) / f.eps);
    } else {
        ck_assert(!is_float(_i));
        expect_error(s, NDE_ERROR_DTYPE, "finfo");
    }
    if (nde_iinfo(s, _i, &n) == NDE_OK) {
        ck_assert((is_signed(_i) || is_unsigned(_i)) && n.bits == 8 * nde_dtype_size(_i));
        ck_assert(n.min == lowest_of(_i) && n.max == highest_of(_i));
    } else {
        ck_assert(!is_signed(_i) && !is_unsigned(_i));
        expect_error(s, NDE_ERROR_DTYPE, "iinfo");
    }
    close_scope(s);
}
END_TEST

START_TEST(weak_scalars_count_as_in_an_operator)
{
    nde_scope *s = open_scope(NULL);
    nde_array *weak[] = {nde_int(s, 1), nde_float(s, 1)};
    ck_assert_int_eq(nde_result_type(s, weak, 1, (nde_dtype[]){NDE_UINT8}, 1), NDE_UINT8);
    ck_assert_int_eq(nde_result_type(s, weak, 1, (nde_dtype[]){NDE_BOOL}, 1), NDE_INT64);
    ck_assert_int_eq(nde_result_type(s, weak, 2, (nde_dtype[]){NDE_FLOAT16}, 1), NDE_FLOAT16);
    ck_assert_int_eq(nde_result_type(s, weak, 2, (nde_dtype[]){NDE_INT8}, 1), NDE_FLOAT64);
    close_scope(s);
}
END_TEST

START_TEST(shapes_broadcast)
{
    nde_scope *s = open_scope(NULL);
    int64_t shape[NDE_MAX_NDIM] = {5, 1};
    ck_assert_int_eq(nde_broadcast_shapes(s, shape, 2, NDE_SHAPE(4, 1, 0), shape), 3);
    ck_assert(shape[0] == 4 && shape[1] == 5 && shape[2] == 0);
    ck_assert_int_eq(nde_broadcast_shapes(s, NDE_SCALAR, NDE_SCALAR, shape), 0);

    ck_assert_int_eq(nde_broadcast_shapes(s, NDE_SHAPE(2), NDE_SHAPE(3), shape), -1);
    expect_error(s, NDE_ERROR_SHAPE, "(2) and (3)");
    ck_assert_int_eq(nde_broadcast_shapes(s, NDE_SHAPE(-1), NDE_SHAPE(1), shape), -1);
    expect_error(s, NDE_ERROR_SHAPE, "broadcast_shapes");
    close_scope(s);
}
END_TEST

START_TEST(refuses_bad_arguments)
{
    nde_scope *s = open_scope(NULL);
    ck_assert(!nde_can_cast(-1, -1) && !nde_can_cast(NDE_BOOL, UNKNOWN_DTYPE) && !nde_isdtype(UNKNOWN_DTYPE, ~0U));
    ck_assert_int_eq(nde_result_type(s, NULL, 0, NULL, 0), -1);
    expect_error(s, NDE_ERROR_ARGUMENT, "result_type");
    nde_result_type(s, (nde_array *[]){NULL}, 1, NULL, 0);
    expect_error(s, NDE_ERROR_ARGUMENT, "result_type");
    nde_result_type(s, NULL, 0, NULL, 1);
    expect_error(s, NDE_ERROR_ARGUMENT, "result_type");
    nde_result_type(s, NULL, 0, (nde_dtype[]){99}, 1);
    expect_error(s, NDE_ERROR_DTYPE, "99");
    nde_finfo(s, NDE_FLOAT32, NULL);
    expect_error(s, NDE_ERROR_ARGUMENT, "finfo");
    nde_iinfo(s, NDE_INT8, &(nde_integer_info){.size = 0});
    expect_error(s, NDE_ERROR_ARGUMENT, "iinfo");
    nde_broadcast_shapes(s, NDE_SHAPE(1), NDE_SHAPE(1), NULL);
    expect_error(s, NDE_ERROR_ARGUMENT, "broadcast_shapes");
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, answers_agree_with_the_reference_for_every_dtype, 0, N_DTYPES);
    tcase_add_loop_test(tc, limits_agree_with_the_reference, 0, N_DTYPES);
    tcase_add_test(tc, weak_scalars_count_as_in_an_operator);
    tcase_add_test(tc, shapes_broadcast);
    tcase_add_test(tc, refuses_bad_arguments);
}

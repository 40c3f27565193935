/* Making sparse arrays and taking them apart. */
#include "support/notation.h"

#include <string.h>

#define MATRIX "f32[[2 0 5 0] [0 0 0 0] [0 7 0 1]]"

/* Out of order, and with 5 as 1 + 4. */
static nde_array *untidy(nde_scope *s, nde_sparse_layout layout)
{
    if (layout == NDE_CSR)
        return nde_from_csr(s, written(s, "i32[0 3 3 5]"), written(s, "i32[2 0 2 3 1]"), written(s, "f32[1 2 4 1 7]"),
                            3, 4);
    if (layout == NDE_CSC)
        return nde_from_csc(s, written(s, "i64[0 1 2 4 5]"), written(s, "i64[0 2 0 0 2]"), written(s, "f32[2 7 1 4 1]"),
                            3, 4);
    return nde_from_rows(s, written(s, "i64[0 2 0]"), written(s, "f32[[2 0 1 0] [0 7 0 1] [0 0 4 0]]"), 3);
}

START_TEST(entries_at_one_position_add_up)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = untidy(s, _i);
    ck_assert(nde_is_sparse(x) == 1 && nde_layout_of(x) == _i && nde_is_symbol(x) == 0);
    ck_assert(nde_size(x) == 12 && nde_ndim(x) == 2 && nde_dtype_of(x) == NDE_FLOAT32);
    ck_assert_int_eq(nde_device_of(x), test_device());
    expect_written(s, nde_to_dense(s, x), MATRIX);
    expect_written(s, nde_to_dense(s, nde_to_sparse(s, x)), MATRIX);
    expect_written(s, nde_to_dense(s, nde_sparse_reshape(s, x, NDE_SHAPE(2, 3, 2))),
                   "f32<2 3 2>[2 0 5 0 0 0 0 0 0 7 0 1]");
    expect_refusal(s, nde_sparse_reshape(s, x, NDE_SHAPE(5, 2)), NDE_ERROR_SHAPE, "(5, 2)");
    close_scope(s);
}
END_TEST

START_TEST(whole_rows_move_in_the_order_that_they_were_given)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = untidy(s, NDE_CSR), *joined = nde_sparse_reshape(s, x, NDE_SHAPE(1, 12));
    nde_array *padded = nde_sequences_pad(s, nde_sequences_create(s, x, (int64_t[]){1, 0, 2}, NULL, 3), NULL);
    nde_assign(s, nde_sparse_values(s, x), nde_int(s, 9));

    expect_written(s, nde_sparse_values(s, joined), "f32[1 2 4 1 7]");
    expect_written(s, nde_to_dense(s, joined), "f32[[2 0 5 0 0 0 0 0 0 7 0 1]]");
    expect_written(s, nde_sparse_values(s, padded), "f32[1 2 4 1 7]");
    expect_written(s, nde_to_dense(s, padded),
                   "f32[[[2 0 5 0] [0 0 0 0]] [[0 0 0 0] [0 0 0 0]] [[0 0 0 0] [0 7 0 1]]]");
    close_scope(s);
}
END_TEST

START_TEST(the_parts_come_out_in_order)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = _i == NDE_DENSE ? written(s, MATRIX) : untidy(s, _i), *starts, *indices, *elements;
    bool stores_zeros = _i == NDE_ROW_SPARSE;

    nde_to_csr(s, x, &starts, &indices, &elements);
    expect_written(s, starts, stores_zeros ? "i64[0 4 4 8]" : "i64[0 2 2 4]");
    expect_written(s, indices, stores_zeros ? "i64[0 1 2 3 0 1 2 3]" : "i64[0 2 1 3]");
    expect_written(s, elements, stores_zeros ? "f32[2 0 5 0 0 7 0 1]" : "f32[2 5 7 1]");
    nde_assign(s, elements, nde_int(s, 9));
    nde_to_csc(s, x, &starts, &indices, &elements);
    expect_written(s, starts, stores_zeros ? "i64[0 2 4 6 8]" : "i64[0 1 2 3 4]");
    expect_written(s, indices, stores_zeros ? "i64[0 2 0 2 0 2 0 2]" : "i64[0 2 0 2]");
    expect_written(s, elements, stores_zeros ? "f32[2 0 0 7 5 0 0 1]" : "f32[2 7 5 1]");
    nde_to_rows(s, x, &indices, &elements);
    expect_written(s, indices, "i64[0 2]");
    expect_written(s, elements, "f32[[2 0 5 0] [0 7 0 1]]");
    close_scope(s);
}
END_TEST

START_TEST(too_few_row_starts_are_refused)
{
    nde_scope *s = open_scope(NULL);
    nde_array *indices = written(s, "i32[0 2]"), *data = written(s, "f32[1 2]"), *starts = written(s, "i32[0 1 2 2]");

    expect_refusal(s, nde_from_csr(s, written(s, "i32[0 1 2]"), indices, data, 3, 4), NDE_ERROR_SHAPE, "from_csr");
    expect_written(
        s, nde_matmul(s, nde_from_csr(s, starts, indices, data, 3, 4), nde_ones(s, NDE_FLOAT32, NDE_SHAPE(4, 1))),
        "f32[[1] [2] [0]]");

    expect_refusal(s, nde_from_csc(s, starts, indices, data, 3, 4), NDE_ERROR_SHAPE, "from_csc");
    expect_refusal(s, nde_from_csr(s, starts, indices, written(s, "f32[1]"), 3, 4), NDE_ERROR_SHAPE, "");
    expect_refusal(s, nde_from_csr(s, starts, indices, data, 3, -4), NDE_ERROR_SHAPE, "");
    expect_refusal(s, nde_from_csr(s, starts, data, data, 3, 4), NDE_ERROR_DTYPE, "float32");
    expect_refusal(s, nde_from_csr(s, starts, NULL, data, 3, 4), NDE_ERROR_ARGUMENT, "NULL");
    expect_refusal(s, nde_from_rows(s, indices, written(s, "f32[[1 2]]"), 3), NDE_ERROR_SHAPE, "");
    close_scope(s);
}
END_TEST

static const struct {
    const char *starts, *indices;
    nde_status status;
} bad_structures[] = {
    {"i64[0 1 2 2]", "i64[0 4]", NDE_ERROR_INDEX},     {"i64[0 1 2 2]", "i64[-1 0]", NDE_ERROR_INDEX},
    {"i64[1 1 2 2]", "i64[0 2]", NDE_ERROR_ARGUMENT},  {"i64[0 99999999 2 2]", "i64[0 2]", NDE_ERROR_ARGUMENT},
    {"i64[0 -9 2 2]", "i64[0 2]", NDE_ERROR_ARGUMENT}, {"i64[0 1 1 1]", "i64[0 2]", NDE_ERROR_ARGUMENT},
    {"i64[0 1 2 3]", "i64[0 2]", NDE_ERROR_ARGUMENT},  {"i64[0 1 2 2]", "u64[0 18446744073709551615]", NDE_ERROR_INDEX},
};

START_TEST(a_bad_structure_marks_all_that_comes_of_it)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_from_csr(s, written(s, bad_structures[_i].starts), written(s, bad_structures[_i].indices),
                                written(s, "f32[1 2]"), 3, 4);
    nde_array *target = nde_ones(s, NDE_FLOAT32, NDE_SHAPE(3, 4)), *transposed = nde_matrix_transpose(s, x);
    nde_array *results[] = {x,
                            transposed,
                            nde_to_dense(s, x),
                            nde_sum(s, x, NDE_ALL_AXES, false),
                            nde_matmul(s, x, nde_matrix_transpose(s, target)),
                            nde_matmul(s, transposed, target),
                            nde_multiply(s, x, target),
                            nde_multiply(s, x, nde_int(s, 2)),
                            nde_copy(s, x),
                            target};
    nde_accumulate(s, target, x);
    ck_assert_msg(nde_scope_status(s) == NDE_OK, "%s", nde_scope_message(s));

    for (int i = 0; i < COUNT(results); i++) {
        nde_wait(s, results[i]);
        ck_assert_msg(nde_scope_status(s) == bad_structures[_i].status, "result %d: %s", i, nde_scope_message(s));
        nde_scope_clear_error(s);
    }
    nde_clear_failure(s, target);
    expect_written(s, target, "f32<3 4>[1 1 1 1 1 1 1 1 1 1 1 1]");

    /* Whatever is left once the mark is gone must not lead a kernel out of bounds. */
    nde_clear_failure(s, x);
    nde_clear_failure(s, nde_sparse_values(s, x));
    nde_wait(s, nde_matmul(s, x, nde_matrix_transpose(s, target)));
    nde_scope_close(s);
}
END_TEST

START_TEST(one_hot_skips_only_minus_one)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_one_hot(s, written(s, "i32[2 0]"), 3, NDE_FLOAT32), *starts, *indices, *elements;
    ck_assert_int_eq(nde_is_sparse(x), 1);
    expect_written(s, nde_to_dense(s, x), "f32[[0 0 1] [1 0 0]]");
    expect_written(s, nde_to_dense(s, nde_one_hot(s, written(s, "i32[-1]"), 3, NDE_FLOAT32)), "f32[[0 0 0]]");
    expect_written(s, nde_to_dense(s, nde_one_hot(s, written(s, "i64[[1] [0]]"), 2, NDE_FLOAT64)),
                   "f64[[[0 1]] [[1 0]]]");
    expect_written(s, nde_to_dense(s, nde_one_hot(s, nde_int(s, 1), 3, NDE_FLOAT32)), "f32[0 1 0]");
    expect_written(s, nde_to_dense(s, nde_one_hot(s, written(s, "i32[]"), 3, NDE_FLOAT32)), "f32<0 3>[]");

    nde_array *skipping = nde_one_hot(s, written(s, "i32[-1 1]"), 2, NDE_FLOAT32);
    expect_written(s, nde_matmul(s, skipping, written(s, "f32[[nan] [3]]")), "f32[[0] [3]]");
    nde_to_csr(s, skipping, &starts, &indices, &elements);
    expect_written(s, starts, "i64[0 0 1]");

    static const char *const outside[][2] = {{"i32[0 3]", "3"}, {"i32[-2]", "-2"}, {"u64[18446744073709551615]", ""}};
    for (int i = 0; i < COUNT(outside); i++) {
        nde_array *marked = nde_to_dense(s, nde_one_hot(s, written(s, outside[i][0]), 3, NDE_FLOAT32));
        ck_assert_ptr_nonnull(marked);
        nde_wait(s, marked);
        expect_error(s, NDE_ERROR_INDEX, outside[i][1]);
    }
    expect_refusal(s, nde_one_hot(s, written(s, "f32[1]"), 3, NDE_FLOAT32), NDE_ERROR_DTYPE, "one_hot");
    expect_refusal(s, nde_one_hot(s, written(s, "i32[1]"), -3, NDE_FLOAT32), NDE_ERROR_ARGUMENT, "one_hot");
    close_scope(s);
}
END_TEST

START_TEST(to_sparse_keeps_what_is_not_zero)
{
    nde_scope *s = open_scope(NULL);
    expect_written(s, nde_sparse_values(s, nde_to_sparse(s, written(s, "f32[[0 nan] [-0 3]]"))), "f32[nan 3]");
    expect_written(s, nde_to_dense(s, nde_to_sparse(s, written(s, "f32[0 4]"))), "f32[0 4]");
    expect_written(s, nde_to_dense(s, nde_to_sparse(s, written(s, "f32[[0 0]]"))), "f32[[0 0]]");
    expect_written(s, nde_to_dense(s, nde_to_sparse(s, written(s, "f32<2 0>[]"))), "f32<2 0>[]");
    expect_refusal(s, nde_to_sparse(s, written(s, "f32<>[1]")), NDE_ERROR_SHAPE, "to_sparse");
    ck_assert(nde_is_sparse(nde_int(s, 1)) == 0 && nde_is_sparse(NULL) == -1 && nde_layout_of(NULL) == -1);
    ck_assert_int_eq(nde_layout_of(written(s, "f32[1]")), NDE_DENSE);
    close_scope(s);
}
END_TEST

START_TEST(a_cast_sees_the_sum_at_each_position)
{
    nde_scope *s = open_scope(NULL);
    nde_array *starts = written(s, "i64[0 5]"), *indices = written(s, "i64[0 1 2 0 1]");
    nde_array *data = written(s, "f32[0.5 3 2.5 0.75 -3]");
    nde_array *row = nde_from_csr(s, starts, indices, data, 1, 3), *rows = nde_from_rows(s, indices, data, 3);
    nde_array *flags = nde_from_csc(s, starts, indices, nde_astype(s, data, NDE_BOOL), 3, 1);
    nde_array *skipping = nde_one_hot(s, written(s, "i64[-1 0 -1]"), 1, NDE_FLOAT32);

    expect_written(s, nde_to_dense(s, nde_astype(s, row, NDE_INT32)), "i32[[1 0 2]]");
    expect_written(s, nde_to_dense(s, nde_astype(s, nde_astype(s, rows, NDE_BOOL), NDE_INT32)), "i32[1 0 1]");
    expect_written(s, nde_to_dense(s, nde_astype(s, flags, NDE_INT32)), "i32[[1] [1] [1]]");
    expect_written(s, nde_to_dense(s, nde_astype(s, skipping, NDE_INT32)), "i32[[0] [1] [0]]");
    ck_assert_int_eq(nde_layout_of(nde_astype(s, flags, NDE_INT32)), NDE_CSC);
    close_scope(s);
}
END_TEST

START_TEST(arguments_are_copied_and_values_are_a_view)
{
    nde_scope *s = open_scope(NULL);
    nde_array *starts = written(s, "i64[0 1 2]"), *indices = written(s, "i64[1 0]"), *data = written(s, "f32[3 4]");
    nde_array *x = nde_from_csr(s, starts, indices, data, 2, 2);
    nde_array *copy = nde_copy(s, x), *wider = nde_astype(s, x, NDE_FLOAT64), *alias = nde_alias(s, x);
    nde_array *fixed = nde_as_read_only(s, x), *dense = nde_to_dense(s, data);
    nde_array *moved = nde_to_device(s, nde_to_device(s, x, NDE_CPU, 0), test_device(), 0);

    nde_assign(s, starts, nde_int(s, 99));
    nde_assign(s, indices, nde_int(s, 99));
    nde_assign(s, data, nde_int(s, 99));
    nde_assign(s, nde_sparse_values(s, x), written(s, "f32[5 6]"));

    expect_written(s, nde_to_dense(s, x), "f32[[0 5] [6 0]]");
    expect_written(s, nde_to_dense(s, alias), "f32[[0 5] [6 0]]");
    expect_written(s, nde_to_dense(s, fixed), "f32[[0 5] [6 0]]");
    expect_written(s, nde_to_dense(s, copy), "f32[[0 3] [4 0]]");
    expect_written(s, nde_to_dense(s, moved), "f32[[0 3] [4 0]]");
    expect_written(s, nde_to_dense(s, wider), "f64[[0 3] [4 0]]");
    expect_written(s, nde_to_dense(s, nde_zeros_like(s, x, NDE_DEFAULT_DTYPE)), "f32[[0 0] [0 0]]");
    expect_written(s, dense, "f32[3 4]");
    ck_assert(nde_is_sparse(copy) && nde_is_sparse(wider) && nde_is_sparse(moved) && nde_is_read_only(fixed));
    nde_assign(s, nde_sparse_values(s, nde_matrix_transpose(s, fixed)), nde_int(s, 0));
    expect_error(s, NDE_ERROR_READ_ONLY, "");
    close_scope(s);
}
END_TEST

static bool takes_sparse(const char *name)
{
    static const char *const names[] = {
        "matrix_transpose", "sum",      "multiply",  "matmul", "copy",   "alias", "as_read_only", "zeros_like",
        "stop_gradient",    "to_dense", "to_sparse", "to_csr", "to_csc", "take",  "slice",        "size"};
    for (int i = 0; i < COUNT(names); i++)
        if (strcmp(names[i], name) == 0)
            return true;
    return strstr(name, "segment_") || strstr(name, "rows");
}

START_TEST(anything_else_is_unsupported)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = untidy(s, _i), *dense = written(s, MATRIX), *outputs[MAX_OPERANDS];
    for (int32_t i = 0; i < nde_operator_count(); i++) {
        const nde_operator *op = nde_operator_at(i);
        bool callable = nde_operator_min_inputs(op) > 0 && nde_operator_min_inputs(op) < 4;
        for (int32_t j = 0; j < nde_operator_attribute_count(op); j++)
            callable = callable && !nde_operator_attribute_is_required(op, j);
        if (!callable || takes_sparse(nde_operator_name(op)))
            continue;
        nde_invoke_operator(s, op, (nde_array *[]){x, x, x}, nde_operator_min_inputs(op), NULL, 0, outputs,
                            MAX_OPERANDS);
        expect_named_refusal(s, nde_operator_name(op), NULL, NDE_ERROR_UNSUPPORTED, "sparse");
    }
    float elements[12] = {0};
    expect_refusal(s, nde_add(s, dense, x), NDE_ERROR_UNSUPPORTED, "add");
    expect_refusal(s, nde_reshape(s, x, NDE_SHAPE(12)), NDE_ERROR_UNSUPPORTED, "reshape");
    expect_refusal(s, nde_slice(s, x, 1, 0, 1, 1), NDE_ERROR_UNSUPPORTED, "slice");
    expect_refusal(s, nde_matmul(s, x, nde_matrix_transpose(s, x)), NDE_ERROR_UNSUPPORTED, "matmul");
    expect_refusal(s, (void *)nde_to_dlpack(s, x, -1, 0), NDE_ERROR_UNSUPPORTED, "sparse");
    nde_assign(s, dense, x);
    expect_error(s, NDE_ERROR_UNSUPPORTED, "assign");
    nde_read(s, x, elements, 12, NDE_FLOAT32);
    expect_error(s, NDE_ERROR_UNSUPPORTED, "sparse");
    nde_write(s, x, elements, 12, NDE_FLOAT32);
    expect_error(s, NDE_ERROR_UNSUPPORTED, "sparse");
    close_scope(s);
}
END_TEST

START_TEST(a_huge_step_does_not_overflow)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_from_rows(s, written(s, "i64[0]"), written(s, "u8[[1]]"), INT64_MAX - 1);

    expect_refusal(s, nde_slice(s, x, 0, 1, NDE_NONE, INT64_MAX - 3), NDE_ERROR_SHAPE, "overflow");
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, entries_at_one_position_add_up, NDE_CSR, NDE_ROW_SPARSE + 1);
    tcase_add_test(tc, whole_rows_move_in_the_order_that_they_were_given);
    tcase_add_loop_test(tc, the_parts_come_out_in_order, NDE_DENSE, NDE_ROW_SPARSE + 1);
    tcase_add_test(tc, too_few_row_starts_are_refused);
    tcase_add_loop_test(tc, a_bad_structure_marks_all_that_comes_of_it, 0, COUNT(bad_structures));
    tcase_add_test(tc, a_huge_step_does_not_overflow);
    tcase_add_test(tc, one_hot_skips_only_minus_one);
    tcase_add_test(tc, to_sparse_keeps_what_is_not_zero);
    tcase_add_test(tc, a_cast_sees_the_sum_at_each_position);
    tcase_add_test(tc, arguments_are_copied_and_values_are_a_view);
    tcase_add_loop_test(tc, anything_else_is_unsupported, NDE_CSR, NDE_ROW_SPARSE + 1);
}

/* Element-wise operators over shapes and layouts. They subtract, so that swapped operands show. */
#include "support/engines.h"
#include "support/reference_elementwise.h"
#include "support/reference_setups.h"

static const struct shape_case {
    const char *name;
    nde_dtype a_dtype, b_dtype;
    int_list a, b;
} shape_cases[] = {
    {"rank 0", NDE_FLOAT32, NDE_FLOAT32, EMPTY_LIST, EMPTY_LIST},
    {"empty", NDE_FLOAT32, NDE_FLOAT32, LIST(0), LIST(0)},
    {"1 stretches to 0", NDE_FLOAT32, NDE_FLOAT32, LIST(3, 0, 2), LIST(1, 2)},
    {"one element of high rank", NDE_FLOAT32, NDE_FLOAT32, LIST(1, 1, 1, 1), LIST(1)},
    {"just under the grain", NDE_FLOAT32, NDE_FLOAT32, LIST(8191), LIST(8191)},
    {"just over the grain", NDE_FLOAT32, NDE_FLOAT32, LIST(8193), LIST(8193)},
    {"long", NDE_FLOAT32, NDE_FLOAT32, LIST(300007), LIST(300007)},
    {"long with rank 0", NDE_FLOAT64, NDE_FLOAT64, LIST(20011), EMPTY_LIST},
    {"rank 0 with long", NDE_INT32, NDE_INT32, EMPTY_LIST, LIST(20011)},
    {"matrices", NDE_FLOAT32, NDE_FLOAT32, LIST(263, 517), LIST(263, 517)},
    {"matrices of whole tiles", NDE_FLOAT64, NDE_FLOAT64, LIST(128, 256), LIST(128, 256)},
    {"matrices of bytes", NDE_UINT8, NDE_UINT8, LIST(131, 259), LIST(131, 259)},
    {"matrices of two dtypes", NDE_INT16, NDE_FLOAT16, LIST(67, 139), LIST(67, 139)},
    {"matrix with row", NDE_FLOAT32, NDE_FLOAT32, LIST(37, 1031), LIST(1031)},
    {"matrix with column", NDE_FLOAT32, NDE_FLOAT32, LIST(37, 1031), LIST(37, 1)},
    {"column with row", NDE_INT64, NDE_INT8, LIST(211, 1), LIST(149)},
    {"rows of 3", NDE_FLOAT32, NDE_FLOAT32, LIST(10007, 3), LIST(10007, 3)},
    {"rows of 3 with a row", NDE_FLOAT32, NDE_FLOAT32, LIST(30011, 3), LIST(3)},
    {"rows of 3 with a column", NDE_FLOAT32, NDE_FLOAT32, LIST(10007, 3), LIST(10007, 1)},
    {"rows of 3 bytes with a column", NDE_INT8, NDE_INT8, LIST(3001, 3), LIST(3001, 1)},
    {"rows of 5 int16 with a column", NDE_INT16, NDE_INT16, LIST(3001, 5), LIST(3001, 1)},
    {"a row with rows of 2", NDE_FLOAT64, NDE_INT32, LIST(2), LIST(5003, 2)},
    {"rows of 17 with a row", NDE_FLOAT32, NDE_FLOAT32, LIST(1009, 17), LIST(17)},
    {"3 long rows with a column", NDE_FLOAT32, NDE_FLOAT32, LIST(3, 10007), LIST(3, 1)},
    {"points with centres", NDE_FLOAT64, NDE_FLOAT64, LIST(97, 1, 64), LIST(10, 64)},
    {"short points with centres", NDE_FLOAT32, NDE_FLOAT32, LIST(1009, 1, 3), LIST(7, 3)},
    {"images with a channel bias", NDE_FLOAT32, NDE_BFLOAT16, LIST(5, 7, 23, 19), LIST(7, 1, 1)},
    {"rank 8, alternating", NDE_INT32, NDE_INT32, LIST(3, 1, 4, 1, 2, 1, 5, 1), LIST(1, 2, 1, 3, 1, 4, 1, 3)},
};

START_TEST(subtracts_in_every_layout)
{
    const struct shape_case *c = &shape_cases[_i];
    values a = random_values(1, c->a_dtype, -1000, 1000, ITEMS(c->a));
    values b = random_values(2, c->b_dtype, -1000, 1000, ITEMS(c->b));
    values want = reference_elementwise(elementwise_op_named("subtract"), &a, &b);

    for (int kind = 0; kind < engine_kinds(); kind++) {
        nde_scope *s = open_scope_of_kind(kind);
        nde_array *left = to_array(s, &a), *right = to_array(s, &b);
        for (int a_layout = 0; a_layout < N_LAYOUTS; a_layout++) {
            if (skips_turn(_i + kind + a_layout))
                continue;
            /* The default engine gives both operands one layout, and each other engine tries other pairs. */
            int b_layout = (a_layout + kind) % N_LAYOUTS;
            nde_array *got = nde_subtract(s, with_layout(s, left, a_layout), with_layout(s, right, b_layout));
            expect_values(s, got, &want, EXACTLY, "%s, %s with %s, %s", c->name, layout_names[a_layout],
                          layout_names[b_layout], engine_kind_name(kind));
            ck_assert_msg(nde_is_contiguous(got) == 1 && nde_is_read_only(got) == 0, "%s: not a plain result", c->name);
        }
        close_scope(s);
    }
    free_values(&a);
    free_values(&b);
    free_values(&want);
}
END_TEST

/* Passes every tail of a vector, and the ends of the first tiles. */
START_TEST(subtracts_at_every_short_length)
{
    nde_scope *s = open_scope_of_kind(_i);
    for (int64_t length = 0; length <= 1100; length += length < 140 ? 1 : 31) {
        values a = random_values(1, NDE_FLOAT32, -9, 9, NDE_SHAPE(length));
        values b = random_values(2, NDE_FLOAT32, -9, 9, NDE_SHAPE(length));
        values want = reference_elementwise(elementwise_op_named("subtract"), &a, &b);
        expect_values(s, nde_subtract(s, to_array(s, &a), to_array(s, &b)), &want, EXACTLY, "length %d, %s",
                      (int)length, engine_kind_name(_i));
        free_values(&a);
        free_values(&b);
        free_values(&want);
    }
    close_scope(s);
}
END_TEST

START_TEST(takes_views_of_one_array_on_both_sides)
{
    nde_scope *s = open_scope_of_kind(_i);
    nde_array *x = counting_array(s, NDE_INT32, NDE_SHAPE(3, 3));
    nde_array *first_row = nde_broadcast_to(s, nde_slice(s, x, 0, 0, 1, 1), NDE_SHAPE(3, 3));

    expect_array(s, nde_subtract(s, x, nde_matrix_transpose(s, x)), NDE_INT32, NUMBERS(0, -2, -4, 2, 0, -2, 4, 2, 0),
                 NDE_SHAPE(3, 3));
    expect_array(s, nde_subtract(s, x, first_row), NDE_INT32, NUMBERS(0, 0, 0, 3, 3, 3, 6, 6, 6), NDE_SHAPE(3, 3));
    expect_array(s, nde_subtract(s, nde_slice(s, x, 1, 1, 3, 1), nde_slice(s, x, 1, 0, 2, 1)), NDE_INT32,
                 NUMBERS(1, 1, 1, 1, 1, 1), NDE_SHAPE(3, 2));
    close_scope(s);
}
END_TEST

START_TEST(works_at_the_highest_rank)
{
    int64_t a_shape[NDE_MAX_NDIM], b_shape[NDE_MAX_NDIM];
    for (int axis = 0; axis < NDE_MAX_NDIM; axis++) {
        a_shape[axis] = axis % 5 == 0 ? 2 : 1;
        b_shape[axis] = axis % 5 == 1 ? 2 : 1;
    }
    nde_scope *s = open_scope_of_kind(_i);
    values a = counting_values(NDE_INT32, a_shape, NDE_MAX_NDIM);
    values b = random_values(1, NDE_INT32, 0, 1e6, b_shape, NDE_MAX_NDIM);
    values want = reference_elementwise(elementwise_op_named("subtract"), &a, &b);

    nde_array *got = nde_subtract(s, with_layout(s, to_array(s, &a), COLUMN_MAJOR), to_array(s, &b));

    expect_values(s, got, &want, EXACTLY, "rank %d, %s", NDE_MAX_NDIM, engine_kind_name(_i));
    free_values(&a);
    free_values(&b);
    free_values(&want);
    close_scope(s);
}
END_TEST

static const struct clash_case {
    int_list a, b;
    const char *message;
} clash_cases[] = {
    {LIST(2, 3), LIST(4), "add: shapes (2, 3) and (4) do not broadcast"},
    {LIST(2, 3), LIST(2), "add: shapes (2, 3) and (2) do not broadcast"},
    {LIST(2, 1), LIST(5, 3, 4), "add: shapes (2, 1) and (5, 3, 4) do not broadcast"},
    {LIST(0), LIST(2), "add: shapes (0) and (2) do not broadcast"},
};

START_TEST(refuses_shapes_that_clash)
{
    const struct clash_case *c = &clash_cases[_i];
    nde_scope *s = open_scope(NULL);
    expect_refusal(s, nde_add(s, nde_zeros(s, NDE_FLOAT32, ITEMS(c->a)), nde_zeros(s, NDE_FLOAT32, ITEMS(c->b))),
                   NDE_ERROR_SHAPE, c->message);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, subtracts_in_every_layout, 0, COUNT(shape_cases));
    tcase_add_loop_test(tc, subtracts_at_every_short_length, 0, engine_kinds());
    tcase_add_loop_test(tc, takes_views_of_one_array_on_both_sides, 0, engine_kinds());
    tcase_add_loop_test(tc, works_at_the_highest_rank, 0, engine_kinds());
    tcase_add_loop_test(tc, refuses_shapes_that_clash, 0, COUNT(clash_cases));
}

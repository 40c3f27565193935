#include "support/reference_setups.h"
#include "support/values.h"

#include <string.h>

START_TEST(gives_the_answers_worked_by_hand)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = array_of(s, NDE_INT32, NUMBERS(1, 2, 3, 4, 5, 6), NDE_SHAPE(2, 3));
    nde_array *grid = array_of(s, NDE_INT32, NUMBERS(2, -3), NDE_SHAPE(2, 1));

    expect_array(s, nde_take(s, x, vector_of(s, NDE_INT64, 1, 1, 0), 0), NDE_INT32, NUMBERS(4, 5, 6, 4, 5, 6, 1, 2, 3),
                 NDE_SHAPE(3, 3));
    expect_array(s, nde_take(s, x, grid, -1), NDE_INT32, NUMBERS(3, 1, 6, 4), NDE_SHAPE(2, 2, 1));
    expect_vector(s, nde_take(s, x, nde_int(s, -2), 1), NDE_INT32, 2, 5);
    close_scope(s);
}
END_TEST

static values reference_take(const values *x, const values *indices, int32_t axis)
{
    int64_t shape[NDE_MAX_NDIM], extent = x->shape[axis], inner = 1;
    int32_t after = x->ndim - axis - 1;
    memcpy(shape, x->shape, (size_t)axis * sizeof shape[0]);
    memcpy(shape + axis, indices->shape, (size_t)indices->ndim * sizeof shape[0]);
    memcpy(shape + axis + indices->ndim, x->shape + axis + 1, (size_t)after * sizeof shape[0]);
    for (int32_t i = axis + 1; i < x->ndim; i++)
        inner *= x->shape[i];

    values out = zero_values(x->dtype, shape, axis + indices->ndim + after);
    for (int64_t i = 0; i < out.size; i++) {
        int64_t outer = i / inner / indices->size;
        int64_t index = ((int64_t)indices->at[i / inner % indices->size] + extent) % extent;
        out.at[i] = x->at[(outer * extent + index) * inner + i % inner];
    }
    return out;
}

static const struct take_case {
    const char *name;
    nde_dtype dtype, index_dtype;
    int_list shape, index_shape;
    int32_t axis;
} take_cases[] = {
    {"many elements", NDE_FLOAT32, NDE_INT64, LIST(1009), LIST(30011), 0},
    {"rows of a table", NDE_FLOAT32, NDE_INT32, LIST(101, 67), LIST(13, 31), 0},
    {"short rows", NDE_FLOAT64, NDE_INT16, LIST(503, 3), LIST(5003), 0},
    {"a few long rows", NDE_FLOAT16, NDE_UINT64, LIST(4, 10007), LIST(3), 0},
    {"columns", NDE_INT64, NDE_UINT32, LIST(211, 53), LIST(71), 1},
    {"a middle axis", NDE_BFLOAT16, NDE_UINT16, LIST(5, 3, 17, 4, 7), LIST(2, 9), 2},
    {"an axis longer than int8 counts", NDE_UINT64, NDE_INT8, LIST(1000), LIST(500), 0},
    {"uint8 indices above 127", NDE_INT16, NDE_UINT8, LIST(256), LIST(500), 0},
    {"bools", NDE_BOOL, NDE_INT64, LIST(7, 11), LIST(23), 1},
    {"bytes", NDE_INT8, NDE_INT64, LIST(7, 11), LIST(23), 0},
    {"an index of rank 0", NDE_UINT32, NDE_INT64, LIST(3, 4, 5), EMPTY_LIST, 1},
    {"down to rank 0", NDE_UINT16, NDE_INT64, LIST(9), EMPTY_LIST, 0},
    {"no indices", NDE_UINT8, NDE_INT64, LIST(3, 4), LIST(0), 1},
    {"no indices into nothing", NDE_INT32, NDE_INT64, LIST(0, 4), LIST(2, 0), 0},
    {"empty slices", NDE_INT32, NDE_INT64, LIST(3, 0), LIST(5), 0},
};

START_TEST(takes_from_every_layout)
{
    const struct take_case *c = &take_cases[_i];
    int64_t extent = c->shape.at[c->axis];
    values x = random_values(1, c->dtype, -INFINITY, INFINITY, ITEMS(c->shape));
    values indices = random_values(2, c->index_dtype, -extent, extent ? extent - 1 : 0, ITEMS(c->index_shape));
    values want = reference_take(&x, &indices, c->axis);

    for (int kind = 0; kind < engine_kinds(); kind++) {
        nde_scope *s = open_scope_of_kind(kind);
        nde_array *source = to_array(s, &x), *positions = to_array(s, &indices);
        for (int layout = 0; layout < N_LAYOUTS; layout++) {
            int index_layout = (layout + kind) % N_LAYOUTS;
            nde_array *got =
                nde_take(s, with_layout(s, source, layout), with_layout(s, positions, index_layout), c->axis);
            expect_values(s, got, &want, EXACTLY, "%s, %s at %s, %s", c->name, layout_names[layout],
                          layout_names[index_layout], engine_kind_name(kind));
        }
        close_scope(s);
    }
    free_values(&x);
    free_values(&indices);
    free_values(&want);
}
END_TEST

static const struct bad_index_case {
    nde_dtype dtype;
    number index;
    int_list shape;
    const char *text;
} bad_index_cases[] = {
    {NDE_INT64, 3, LIST(3), "3"},
    {NDE_INT32, -4, LIST(3), "-4"},
    {NDE_UINT8, 255, LIST(3, 2), "255"},
    {NDE_INT64, 0x1p32L, LIST(3), "4294967296"},
    {NDE_INT64, INT64_MIN, LIST(3), "-9223372036854775808"},
    {NDE_UINT32, UINT32_MAX, LIST(3), "4294967295"},
    {NDE_UINT64, UINT64_MAX, LIST(3), "18446744073709551615"},
    {NDE_INT64, 0, LIST(0), "0"},
};

START_TEST(an_index_out_of_range_fails_at_the_wait)
{
    const struct bad_index_case *c = &bad_index_cases[_i];
    nde_scope *s = open_scope(NULL);

    nde_array *got = nde_take(s, nde_zeros(s, NDE_FLOAT32, ITEMS(c->shape)), vector_of(s, c->dtype, 0, c->index), 0);

    ck_assert_msg(got, "index %s failed at the call: %s", c->text, nde_scope_message(s));
    nde_wait(s, got);
    expect_error(s, NDE_ERROR_INDEX, c->text);
    close_scope(s);
}
END_TEST

/* Every chunk of the work meets a bad index, and timing must not choose among them. */
START_TEST(the_first_index_out_of_range_is_the_one_reported)
{
    nde_scope *s = open_scope_of_kind(_i);
    nde_array *x = nde_zeros(s, NDE_FLOAT32, NDE_SHAPE(100));

    nde_wait(s, nde_take(s, x, nde_arange(s, 54321, 154321, 1, NDE_INT64), 0));

    expect_error(s, NDE_ERROR_INDEX, "index 54321");
    close_scope(s);
}
END_TEST

START_TEST(refuses_bad_arguments_at_the_call)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = vector_of(s, NDE_INT32, 1, 2, 3), *first = vector_of(s, NDE_INT64, 0);

    expect_refusal(s, nde_take(s, x, vector_of(s, NDE_FLOAT32, 0), 0), NDE_ERROR_DTYPE, "float32");
    expect_refusal(s, nde_take(s, x, vector_of(s, NDE_BOOL, 0), 0), NDE_ERROR_DTYPE, "bool");
    expect_refusal(s, nde_take(s, x, first, 1), NDE_ERROR_ARGUMENT, "axis");
    expect_refusal(s, nde_take(s, x, first, -2), NDE_ERROR_ARGUMENT, "-2");
    expect_refusal(s, nde_take(s, nde_int(s, 5), first, 0), NDE_ERROR_ARGUMENT, "axis");
    expect_refusal(s, nde_take(s, x, NULL, 0), NDE_ERROR_ARGUMENT, "take");
    close_scope(s);
}
END_TEST

START_TEST(refuses_a_result_beyond_the_highest_rank)
{
    int64_t ones[NDE_MAX_NDIM];
    for (int i = 0; i < NDE_MAX_NDIM; i++)
        ones[i] = 1;
    nde_scope *s = open_scope(NULL);
    nde_array *highest = nde_zeros(s, NDE_INT64, ones, NDE_MAX_NDIM);

    expect_refusal(s, nde_take(s, highest, highest, 0), NDE_ERROR_SHAPE, "take");
    close_scope(s);
}
END_TEST

START_TEST(indices_are_checked_though_the_slices_are_empty)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_zeros(s, NDE_FLOAT32, NDE_SHAPE(0, 3));

    ck_assert_int_eq(nde_wait(s, nde_take(s, x, vector_of(s, NDE_INT64, 2, -3), 1)), NDE_OK);
    nde_wait(s, nde_take(s, x, vector_of(s, NDE_INT64, 2, 7), 1));

    expect_error(s, NDE_ERROR_INDEX, "take: index 7 is out of range for axis 1 of extent 3");
    close_scope(s);
}
END_TEST

/* 2048 + 1 is 2048 in float16, so the two ones must add up in float32. */
START_TEST(a_few_slices_of_halves_add_up_in_float32)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_full(s, nde_int(s, 2048), NDE_FLOAT16, NDE_SHAPE(2, 1000));
    nde_array *indices = array_of(s, NDE_INT32, NUMBERS(999, 5, -1, 0), NDE_SHAPE(2, 2));
    values want = read_values(s, x);
    want.at[0] = want.at[1000] = 2056;
    want.at[5] = want.at[1005] = 2052;
    want.at[999] = want.at[1999] = 2050;

    nde_scatter_add(s, x, indices, array_of(s, NDE_FLOAT16, NUMBERS(1, 4, 1, 8), NDE_SHAPE(2, 2)), 1);
    expect_values(s, x, &want, EXACTLY, "the sums");

    nde_scatter_add(s, x, vector_of(s, NDE_INT32, 3, 1000), nde_int(s, 2), 1);
    nde_wait(s, x);
    expect_error(s, NDE_ERROR_INDEX, "scatter_add: index 1000 is out of range for axis 1");
    nde_clear_failure(s, x);
    expect_values(s, x, &want, EXACTLY, "after a bad index");
    free_values(&want);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, indices_are_checked_though_the_slices_are_empty);
    tcase_add_test(tc, gives_the_answers_worked_by_hand);
    tcase_add_loop_test(tc, takes_from_every_layout, 0, COUNT(take_cases));
    tcase_add_loop_test(tc, an_index_out_of_range_fails_at_the_wait, 0, COUNT(bad_index_cases));
    tcase_add_loop_test(tc, the_first_index_out_of_range_is_the_one_reported, 0, engine_kinds());
    tcase_add_test(tc, refuses_bad_arguments_at_the_call);
    tcase_add_test(tc, refuses_a_result_beyond_the_highest_rank);
    tcase_add_test(tc, a_few_slices_of_halves_add_up_in_float32);
}

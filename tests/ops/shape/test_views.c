#include "support/reference_setups.h"
#include "support/values.h"

/* The base must be a counting array. Writing to it shows whether the view shares its memory. */
static bool follows_writes_to(nde_scope *s, nde_array *view, nde_array *base)
{
    nde_assign(s, base, nde_int(s, -1));
    values seen = read_values(s, view);
    bool follows = seen.at[0] == -1;
    free_values(&seen);
    return follows;
}

/* Each row is list(range(6))[start:stop:step] in Python. */
static const struct slice_case {
    const char *name;
    int64_t start, stop, step, count;
    number want[6];
} slice_cases[] = {
    {"[::]", NDE_NONE, NDE_NONE, NDE_NONE, 6, {0, 1, 2, 3, 4, 5}},
    {"[1:4]", 1, 4, NDE_NONE, 3, {1, 2, 3}},
    {"[-2:]", -2, NDE_NONE, 1, 2, {4, 5}},
    {"[:-4]", NDE_NONE, -4, 1, 2, {0, 1}},
    {"[1::2]", 1, NDE_NONE, 2, 3, {1, 3, 5}},
    {"[:5:4]", NDE_NONE, 5, 4, 2, {0, 4}},
    {"[-99:99]", -99, 99, 1, 6, {0, 1, 2, 3, 4, 5}},
    {"[4:2]", 4, 2, 1, 0, {0}},
    {"[6:]", 6, NDE_NONE, 1, 0, {0}},
    {"[::-1]", NDE_NONE, NDE_NONE, -1, 6, {5, 4, 3, 2, 1, 0}},
    {"[::-4]", NDE_NONE, NDE_NONE, -4, 2, {5, 1}},
    {"[4:0:-2]", 4, 0, -2, 2, {4, 2}},
    {"[2::-1]", 2, NDE_NONE, -1, 3, {2, 1, 0}},
    {"[2:-1:-1]", 2, -1, -1, 0, {0}},
    {"[2:-7:-1]", 2, -7, -1, 3, {2, 1, 0}},
    {"[2:-6:-1]", 2, -6, -1, 2, {2, 1}},
    {"[99:-99:-3]", 99, -99, -3, 2, {5, 2}},
    {"[-7::-1]", -7, NDE_NONE, -1, 0, {0}},
    {"[1:max:max]", 1, INT64_MAX, INT64_MAX, 1, {1}},
    {"[max:-max:-max]", INT64_MAX, -INT64_MAX, -INT64_MAX, 1, {5}},
};

START_TEST(slices_as_python_does)
{
    const struct slice_case *c = &slice_cases[_i];
    nde_scope *s = open_scope(NULL);
    nde_array *x = counting_array(s, NDE_INT32, NDE_SHAPE(6));
    /* The same values with a stride of 2, which a huge step would overflow. */
    nde_array *spaced = with_layout(s, x, EVERY_SECOND);

    expect_named(s, c->name, nde_slice(s, x, 0, c->start, c->stop, c->step), NDE_INT32, c->want, NDE_SHAPE(c->count));
    expect_named(s, c->name, nde_slice(s, spaced, -1, c->start, c->stop, c->step), NDE_INT32, c->want,
                 NDE_SHAPE(c->count));
    close_scope(s);
}
END_TEST

START_TEST(slices_compose_and_write_through)
{
    nde_scope *s = open_scope_of_kind(_i);
    nde_array *x = counting_array(s, NDE_INT32, NDE_SHAPE(3, 4));
    nde_array *corners = nde_slice(s, nde_slice(s, x, 0, NDE_NONE, NDE_NONE, -2), 1, NDE_NONE, NDE_NONE, 3);

    ck_assert(nde_strides(corners)[0] == -8 && nde_strides(corners)[1] == 3 && nde_is_contiguous(corners) == 0);
    expect_array(s, corners, NDE_INT32, NUMBERS(8, 11, 0, 3), NDE_SHAPE(2, 2));
    nde_write(s, corners, (const int32_t[]){-1, -2, -3, -4}, 4, NDE_INT32);
    expect_array(s, x, NDE_INT32, NUMBERS(-3, 1, 2, -4, 4, 5, 6, 7, -1, 9, 10, -2), NDE_SHAPE(3, 4));
    close_scope(s);
}
END_TEST

/* Whether NumPy 2.4 gives a view decides the `shares` column. */
static const struct reshape_case {
    const char *name;
    int_list from, asked, result;
    int layout;
    bool shares;
} reshape_cases[] = {
    {"flattens", LIST(2, 3, 4), LIST(24), LIST(24), ROW_MAJOR, true},
    {"infers an extent", LIST(2, 3, 4), LIST(4, -1, 2), LIST(4, 3, 2), ROW_MAJOR, true},
    {"keeps an open extent", LIST(2, 3, 4), LIST(NDE_OPEN, -1), LIST(2, 12), ROW_MAJOR, true},
    {"keeps a later open extent", LIST(2, 3, 4), LIST(8, NDE_OPEN), LIST(8, 3), ROW_MAJOR, true},
    {"to rank 0", LIST(1, 1), EMPTY_LIST, EMPTY_LIST, ROW_MAJOR, true},
    {"from rank 0", EMPTY_LIST, LIST(1, -1), LIST(1, 1), ROW_MAJOR, true},
    {"merges reversed axes", LIST(2, 3, 4), LIST(6, 4), LIST(6, 4), REVERSED, true},
    {"splits a stepped axis", LIST(12), LIST(2, 3, 2), LIST(2, 3, 2), EVERY_SECOND, true},
    {"splits transposed axes", LIST(6, 4), LIST(2, 3, 2, 2), LIST(2, 3, 2, 2), COLUMN_MAJOR, true},
    {"moves unit axes", LIST(3, 1, 4), LIST(1, 3, 4, 1), LIST(1, 3, 4, 1), COLUMN_MAJOR, true},
    {"merges the axes outside padded rows", LIST(2, 3, 4), LIST(3, 2, 4), LIST(3, 2, 4), PADDED_ROWS, true},
    {"copies to flatten a transpose", LIST(2, 3), LIST(6), LIST(6), COLUMN_MAJOR, false},
    {"copies to swap transposed extents", LIST(2, 3), LIST(3, 2), LIST(3, 2), COLUMN_MAJOR, false},
    {"copies to merge padded rows", LIST(2, 3, 4), LIST(2, 12), LIST(2, 12), PADDED_ROWS, false},
};

START_TEST(reshape_copies_only_if_it_must)
{
    const struct reshape_case *c = &reshape_cases[_i];
    nde_scope *s = open_scope(NULL);
    nde_array *x = with_layout(s, counting_array(s, NDE_INT32, ITEMS(c->from)), c->layout);
    values want = counting_values(NDE_INT32, ITEMS(c->result));

    nde_array *got = nde_reshape(s, x, ITEMS(c->asked));

    expect_values(s, got, &want, EXACTLY, "%s", c->name);
    ck_assert_msg(follows_writes_to(s, got, x) == c->shares, "%s: %s", c->name, c->shares ? "a copy" : "a view");
    free_values(&want);
    close_scope(s);
}
END_TEST

START_TEST(reshapes_empty_and_broadcast_arrays)
{
    nde_scope *s = open_scope(NULL);
    nde_array *empty = nde_zeros(s, NDE_INT32, NDE_SHAPE(3, 0));
    nde_array *rows = nde_broadcast_to(s, vector_of(s, NDE_INT32, 1, 2), NDE_SHAPE(3, 2));

    expect_array(s, nde_reshape(s, empty, NDE_SHAPE(0, 7, 2)), NDE_INT32, NULL, NDE_SHAPE(0, 7, 2));
    expect_array(s, nde_reshape(s, empty, NDE_SHAPE(5, -1)), NDE_INT32, NULL, NDE_SHAPE(5, 0));
    expect_vector(s, nde_reshape(s, rows, NDE_SHAPE(-1)), NDE_INT32, 1, 2, 1, 2, 1, 2);
    close_scope(s);
}
END_TEST

typedef nde_array *(*list_view)(nde_scope *s, nde_array *x, const int64_t *items, int32_t count);

static const struct view_case {
    const char *name;
    list_view view;
    int_list from, argument, shape, strides;
} view_cases[] = {
    {"transpose", nde_permute_dims, LIST(2, 3), LIST(1, 0), LIST(3, 2), LIST(1, 3)},
    {"roll", nde_permute_dims, LIST(2, 3, 4), LIST(1, 2, 0), LIST(3, 4, 2), LIST(4, 1, 12)},
    {"roll by negative axes", nde_permute_dims, LIST(2, 3, 4), LIST(-1, 0, -2), LIST(4, 2, 3), LIST(1, 12, 4)},
    {"permute rank 0", nde_permute_dims, EMPTY_LIST, EMPTY_LIST, EMPTY_LIST, EMPTY_LIST},
    {"large roll", nde_permute_dims, LIST(37, 3, 211), LIST(2, 0, 1), LIST(211, 37, 3), LIST(1, 633, 211)},
    {"expand in front", nde_expand_dims, LIST(2, 3), LIST(0), LIST(1, 2, 3), LIST(0, 3, 1)},
    {"expand at the end", nde_expand_dims, LIST(2, 3), LIST(-1), LIST(2, 3, 1), LIST(3, 1, 0)},
    {"expand twice, unordered", nde_expand_dims, LIST(2, 3), LIST(3, -3), LIST(2, 1, 3, 1), LIST(3, 0, 1, 0)},
    {"expand nowhere", nde_expand_dims, LIST(2, 3), EMPTY_LIST, LIST(2, 3), LIST(3, 1)},
    {"broadcast a row", nde_broadcast_to, LIST(3), LIST(2, 3), LIST(2, 3), LIST(0, 1)},
    {"broadcast a column", nde_broadcast_to, LIST(3, 1), LIST(2, 3, 4), LIST(2, 3, 4), LIST(0, 1, 0)},
    {"broadcast rank 0", nde_broadcast_to, EMPTY_LIST, LIST(5), LIST(5), LIST(0)},
};

START_TEST(rearranges_without_copying)
{
    const struct view_case *c = &view_cases[_i];
    nde_scope *s = open_scope(NULL);
    values base = counting_values(NDE_INT32, ITEMS(c->from));
    values want = strided_values(&base, 0, c->strides.at, ITEMS(c->shape));
    nde_array *x = to_array(s, &base);

    nde_array *got = c->view(s, x, ITEMS(c->argument));

    expect_values(s, got, &want, EXACTLY, "%s", c->name);
    for (int32_t axis = 0; axis < want.ndim; axis++)
        ck_assert_msg(want.shape[axis] == 1 || nde_strides(got)[axis] == c->strides.at[axis], "%s: stride %d", c->name,
                      axis);
    ck_assert_msg(follows_writes_to(s, got, x), "%s: a copy", c->name);
    free_values(&base);
    free_values(&want);
    close_scope(s);
}
END_TEST

START_TEST(matrix_transpose_swaps_the_last_two_axes)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = counting_array(s, NDE_INT32, NDE_SHAPE(2, 2, 3));
    nde_array *swapped = nde_matrix_transpose(s, x);

    expect_array(s, swapped, NDE_INT32, NUMBERS(0, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11), NDE_SHAPE(2, 3, 2));
    ck_assert(follows_writes_to(s, swapped, x));
    expect_refusal(s, nde_matrix_transpose(s, vector_of(s, NDE_INT32, 1)), NDE_ERROR_SHAPE, "matrix_transpose");
    close_scope(s);
}
END_TEST

/* The view is taken while the sum may still be unevaluated. */
START_TEST(a_view_of_a_result_shares_its_memory)
{
    nde_scope *s = open_scope_of_kind(_i);
    nde_array *x = counting_array(s, NDE_INT32, NDE_SHAPE(6));
    nde_array *doubled = nde_add(s, x, x);

    nde_assign(s, nde_slice(s, nde_reshape(s, doubled, NDE_SHAPE(3, 2)), 1, 1, 2, 1), nde_int(s, -1));

    expect_vector(s, doubled, NDE_INT32, 0, -1, 4, -1, 8, -1);
    close_scope(s);
}
END_TEST

START_TEST(knows_which_views_are_contiguous)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_zeros(s, NDE_INT32, NDE_SHAPE(3, 4));
    nde_array *row = nde_slice(s, x, 0, 1, 2, 1);

    ck_assert_int_eq(nde_is_contiguous(nde_slice(s, x, 0, 1, 3, 1)), 1);
    ck_assert_int_eq(nde_is_contiguous(nde_matrix_transpose(s, row)), 1);
    ck_assert_int_eq(nde_is_contiguous(nde_expand_dims(s, x, NDE_AXES(1))), 1);
    ck_assert_int_eq(nde_is_contiguous(nde_slice(s, x, 1, 0, 0, 1)), 1);
    ck_assert_int_eq(nde_is_contiguous(nde_slice(s, x, 1, 0, 3, 1)), 0);
    ck_assert_int_eq(nde_is_contiguous(nde_slice(s, row, 1, NDE_NONE, NDE_NONE, -1)), 0);
    ck_assert_int_eq(nde_is_contiguous(nde_matrix_transpose(s, x)), 0);
    ck_assert_int_eq(nde_is_contiguous(nde_broadcast_to(s, row, NDE_SHAPE(2, 4))), 0);
    close_scope(s);
}
END_TEST

static const struct refusal_case {
    const char *name;
    list_view view;
    int_list from, argument;
    nde_status status;
    const char *text;
} refusal_cases[] = {
    {"another size", nde_reshape, LIST(2, 3), LIST(7), NDE_ERROR_SHAPE, "reshape"},
    {"no whole extent to infer", nde_reshape, LIST(2, 3), LIST(4, -1), NDE_ERROR_SHAPE, "reshape"},
    {"two to infer", nde_reshape, LIST(2, 3), LIST(-1, -1), NDE_ERROR_SHAPE, "reshape"},
    {"any extent would do", nde_reshape, LIST(0, 3), LIST(0, -1), NDE_ERROR_SHAPE, "reshape"},
    {"negative extents", nde_reshape, LIST(3, 3), LIST(-3, -3), NDE_ERROR_SHAPE, "reshape"},
    {"open beyond the rank", nde_reshape, LIST(6), LIST(6, NDE_OPEN), NDE_ERROR_SHAPE, "reshape"},
    {"a product that wraps to 0", nde_reshape, LIST(0), LIST(1LL << 32, 1LL << 32), NDE_ERROR_SHAPE, "reshape"},
    {"too few axes", nde_permute_dims, LIST(2, 3), LIST(0), NDE_ERROR_ARGUMENT, "permute_dims"},
    {"too many axes", nde_permute_dims, LIST(2, 3), LIST(0, 1, 2), NDE_ERROR_ARGUMENT, "permute_dims"},
    {"an axis twice", nde_permute_dims, LIST(2, 3), LIST(1, -1), NDE_ERROR_ARGUMENT, "repeated"},
    {"an axis out of range", nde_permute_dims, LIST(2, 3), LIST(0, -3), NDE_ERROR_ARGUMENT, "-3"},
    {"a new axis twice", nde_expand_dims, LIST(2), LIST(2, -1), NDE_ERROR_ARGUMENT, "repeated"},
    {"a new axis out of range", nde_expand_dims, LIST(2), LIST(2), NDE_ERROR_ARGUMENT, "expand_dims"},
    {"extents clash", nde_broadcast_to, LIST(3), LIST(3, 2), NDE_ERROR_SHAPE, "broadcast_to"},
    {"an extent would shrink", nde_broadcast_to, LIST(3), LIST(1), NDE_ERROR_SHAPE, "broadcast_to"},
    {"the rank would shrink", nde_broadcast_to, LIST(1, 3), LIST(3), NDE_ERROR_SHAPE, "broadcast_to"},
    {"a negative extent", nde_broadcast_to, LIST(1), LIST(-1), NDE_ERROR_SHAPE, "broadcast_to"},
    {"too many to count", nde_broadcast_to, LIST(1), LIST(1LL << 32, 1LL << 32), NDE_ERROR_SHAPE, "broadcast_to"},
};

START_TEST(refuses_a_bad_list)
{
    const struct refusal_case *c = &refusal_cases[_i];
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_zeros(s, NDE_INT32, ITEMS(c->from));

    expect_named_refusal(s, c->name, c->view(s, x, ITEMS(c->argument)), c->status, c->text);
    expect_named_refusal(s, "a NULL list", c->view(s, x, NULL, 2), NDE_ERROR_ARGUMENT, "");
    expect_named_refusal(s, "a NULL array", c->view(s, NULL, ITEMS(c->argument)), NDE_ERROR_ARGUMENT, "");
    close_scope(s);
}
END_TEST

START_TEST(refuses_to_expand_beyond_the_highest_rank)
{
    int64_t axes[NDE_MAX_NDIM];
    for (int i = 0; i < NDE_MAX_NDIM; i++)
        axes[i] = i;
    nde_scope *s = open_scope(NULL);
    nde_array *highest = nde_expand_dims(s, nde_zeros(s, NDE_INT32, NDE_SCALAR), axes, NDE_MAX_NDIM);

    ck_assert_int_eq(nde_ndim(highest), NDE_MAX_NDIM);
    expect_refusal(s, nde_expand_dims(s, highest, NDE_AXES(0)), NDE_ERROR_SHAPE, "expand_dims");
    close_scope(s);
}
END_TEST

START_TEST(refuses_a_bad_slice)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = nde_zeros(s, NDE_INT32, NDE_SHAPE(2, 3));

    expect_refusal(s, nde_slice(s, x, 0, 0, 2, 0), NDE_ERROR_ARGUMENT, "step");
    expect_refusal(s, nde_slice(s, x, 2, 0, 2, 1), NDE_ERROR_ARGUMENT, "axis");
    expect_refusal(s, nde_slice(s, x, -3, 0, 2, 1), NDE_ERROR_ARGUMENT, "-3");
    expect_refusal(s, nde_slice(s, x, 1LL << 32, 0, 2, 1), NDE_ERROR_ARGUMENT, "4294967296");
    expect_refusal(s, nde_slice(s, nde_int(s, 1), 0, 0, 1, 1), NDE_ERROR_ARGUMENT, "axis");
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, slices_as_python_does, 0, COUNT(slice_cases));
    tcase_add_loop_test(tc, slices_compose_and_write_through, 0, engine_kinds());
    tcase_add_loop_test(tc, reshape_copies_only_if_it_must, 0, COUNT(reshape_cases));
    tcase_add_test(tc, reshapes_empty_and_broadcast_arrays);
    tcase_add_loop_test(tc, rearranges_without_copying, 0, COUNT(view_cases));
    tcase_add_test(tc, matrix_transpose_swaps_the_last_two_axes);
    tcase_add_loop_test(tc, a_view_of_a_result_shares_its_memory, 0, engine_kinds());
    tcase_add_test(tc, knows_which_views_are_contiguous);
    tcase_add_loop_test(tc, refuses_a_bad_list, 0, COUNT(refusal_cases));
    tcase_add_test(tc, refuses_to_expand_beyond_the_highest_rank);
    tcase_add_test(tc, refuses_a_bad_slice);
}

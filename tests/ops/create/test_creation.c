/* Filled arrays and ranges. */
#include "support/reference_setups.h"
#include "support/values.h"

static void expect_filled(nde_scope *s, const char *name, nde_array *got, nde_dtype dtype, number value, int_list shape)
{
    values want = zero_values(dtype, ITEMS(shape));
    for (int64_t i = 0; i < want.size; i++)
        want.at[i] = value;
    expect_values(s, got, &want, EXACTLY, "%s, %d of %s", name, (int)want.size, nde_dtype_name(dtype));
    ck_assert(nde_is_contiguous(got) == 1 && nde_is_read_only(got) == 0 && nde_device_of(got) == test_device());
    free_values(&want);
}

START_TEST(fills_every_dtype)
{
    const int_list shapes[] = {EMPTY_LIST, LIST(2, 0), LIST(3, 5), LIST(7, 2003)};
    number highest = highest_of(_i);
    nde_scope *s = open_scope(NULL);
    nde_array *value = _i == NDE_BOOL ? nde_bool(s, true)
                       : is_float(_i) ? nde_float(s, (double)highest)
                                      : nde_uint(s, (uint64_t)highest);

    for (int i = 0; i < COUNT(shapes); i++) {
        expect_filled(s, "zeros", nde_zeros(s, _i, ITEMS(shapes[i])), _i, 0, shapes[i]);
        expect_filled(s, "ones", nde_ones(s, _i, ITEMS(shapes[i])), _i, 1, shapes[i]);
        expect_filled(s, "full", nde_full(s, value, _i, ITEMS(shapes[i])), _i, highest, shapes[i]);
    }
    close_scope(s);
}
END_TEST

START_TEST(full_casts_and_broadcasts_its_value)
{
    nde_scope *s = open_scope(NULL);
    nde_array *row = vector_of(s, NDE_INT32, 1, 300);

    expect_vector(s, nde_full(s, nde_float(s, -2.9), NDE_INT8, NDE_SHAPE(2)), NDE_INT8, -2, -2);
    expect_vector(s, nde_full(s, nde_float(s, 1e9), NDE_INT8, NDE_SHAPE(1)), NDE_INT8, 127);
    expect_vector(s, nde_full(s, nde_float(s, -0.0), NDE_FLOAT32, NDE_SHAPE(1)), NDE_FLOAT32, -0.0);
    expect_vector(s, nde_full(s, nde_int(s, INT64_MIN + 1), NDE_INT64, NDE_SHAPE(1)), NDE_INT64, INT64_MIN + 1);
    expect_array(s, nde_full(s, row, NDE_UINT8, NDE_SHAPE(2, 2)), NDE_UINT8, NUMBERS(1, 44, 1, 44), NDE_SHAPE(2, 2));

    expect_refusal(s, nde_full(s, nde_int(s, 300), NDE_UINT8, NDE_SHAPE(2)), NDE_ERROR_DTYPE, "300");
    expect_refusal(s, nde_full(s, row, NDE_INT32, NDE_SHAPE(3)), NDE_ERROR_SHAPE, "full");
    expect_refusal(s, nde_full(s, row, NDE_INT32, NDE_SHAPE(1)), NDE_ERROR_SHAPE, "full");
    expect_refusal(s, nde_full(s, NULL, NDE_INT32, NDE_SHAPE(3)), NDE_ERROR_ARGUMENT, "full");
    close_scope(s);
}
END_TEST

static const struct range_case {
    const char *name;
    int64_t start, stop, step;
    nde_dtype dtype;
    nde_status status;
    int64_t count;
} range_cases[] = {
    {"counts up", 0, 5, 1, NDE_INT32, NDE_OK, 5},
    {"stops short", 2, 11, 4, NDE_INT16, NDE_OK, 3},
    {"leaves out stop", 2, 10, 4, NDE_INT16, NDE_OK, 2},
    {"counts down", 5, -4, -3, NDE_INT8, NDE_OK, 3},
    {"counts down in unsigned", 9, -1, -3, NDE_UINT32, NDE_OK, 4},
    {"equal bounds", 3, 3, 1, NDE_INT32, NDE_OK, 0},
    {"the wrong way", 0, 5, -1, NDE_INT32, NDE_OK, 0},
    {"empty beyond the dtype", 1000, 1000, 1, NDE_INT8, NDE_OK, 0},
    {"all of uint8", 0, 256, 1, NDE_UINT8, NDE_OK, 256},
    {"all of int8, downwards", 127, -129, -1, NDE_INT8, NDE_OK, 256},
    {"long", -70001, 70001, 3, NDE_INT64, NDE_OK, 46668},
    {"beyond float64's integers", INT64_MAX - 3, INT64_MAX, 1, NDE_INT64, NDE_OK, 3},
    {"a span beyond int64", INT64_MIN, INT64_MAX, INT64_MAX, NDE_INT64, NDE_OK, 3},
    {"the least step", INT64_MAX, INT64_MIN, INT64_MIN, NDE_INT64, NDE_OK, 2},
    {"rounds each float32 alone", 16777210, 16777230, 1, NDE_FLOAT32, NDE_OK, 20},
    {"rounds each float16 alone", 0, 5000, 1, NDE_FLOAT16, NDE_OK, 5000},
    {"a step of 0", 0, 5, 0, NDE_INT32, NDE_ERROR_ARGUMENT, 0},
    {"bool", 0, 2, 1, NDE_BOOL, NDE_ERROR_DTYPE, 0},
    {"ends beyond uint8", 0, 257, 1, NDE_UINT8, NDE_ERROR_DTYPE, 0},
    {"starts beyond int8", 128, 0, -1, NDE_INT8, NDE_ERROR_DTYPE, 0},
    {"negative in uint64", -1, 3, 1, NDE_UINT64, NDE_ERROR_DTYPE, 0},
    {"no dtype", 0, 3, 1, UNKNOWN_DTYPE, NDE_ERROR_DTYPE, 0},
    {"too many to count", INT64_MIN, INT64_MAX, 1, NDE_INT64, NDE_ERROR_SHAPE, 0},
};

START_TEST(arange_is_exact)
{
    const struct range_case *c = &range_cases[_i];
    values want = zero_values(c->dtype, NDE_SHAPE(c->count));
    for (int64_t i = 0; i < c->count; i++)
        want.at[i] = c->start + (number)i * c->step;

    for (int kind = 0; kind < engine_kinds(); kind++) {
        nde_scope *s = open_scope_of_kind(kind);
        nde_array *got = nde_arange(s, c->start, c->stop, c->step, c->dtype);
        if (c->status == NDE_OK)
            expect_values(s, got, &want, EXACTLY, "%s, %s", c->name, engine_kind_name(kind));
        else
            expect_named_refusal(s, c->name, got, c->status, "arange");
        close_scope(s);
    }
    free_values(&want);
}
END_TEST

static const struct float_range_case {
    const char *name;
    double start, stop, step;
    nde_dtype dtype;
    nde_status status;
    int64_t count;
} float_range_cases[] = {
    {"quarters", 0, 1, 0.25, NDE_FLOAT64, NDE_OK, 4},
    {"downwards", 1, -0.3, -0.5, NDE_FLOAT32, NDE_OK, 3},
    {"the count rounds up", 1, 1.3, 0.1, NDE_FLOAT64, NDE_OK, 4},
    {"no error builds up in float32", 0, 2000, 0.1, NDE_FLOAT32, NDE_OK, 20000},
    {"no error builds up in bfloat16", 0.5, 30, 0.1, NDE_BFLOAT16, NDE_OK, 295},
    {"the wrong way", 0, 1, -0.5, NDE_FLOAT32, NDE_OK, 0},
    {"a step of 0", 0, 1, 0, NDE_FLOAT32, NDE_ERROR_ARGUMENT, 0},
    {"a NaN step", 0, 1, NAN, NDE_FLOAT32, NDE_ERROR_ARGUMENT, 0},
    {"an infinite bound", 0, INFINITY, 1, NDE_FLOAT32, NDE_ERROR_ARGUMENT, 0},
    {"an integer dtype", 0, 3, 1, NDE_INT32, NDE_ERROR_DTYPE, 0},
    {"too many to count", 0, 1e300, 1e-300, NDE_FLOAT64, NDE_ERROR_SHAPE, 0},
};

START_TEST(arange_float_rounds_once)
{
    const struct float_range_case *c = &float_range_cases[_i];
    nde_scope *s = open_scope(NULL);
    values want = zero_values(c->dtype, NDE_SHAPE(c->count));
    for (int64_t i = 0; i < c->count; i++)
        want.at[i] = c->start + (double)i * c->step;

    nde_array *got = nde_arange_float(s, c->start, c->stop, c->step, c->dtype);

    if (c->status == NDE_OK)
        expect_values(s, got, &want, EXACTLY, "%s", c->name);
    else
        expect_named_refusal(s, c->name, got, c->status, "arange");
    free_values(&want);
    close_scope(s);
}
END_TEST

/* A range that is still unevaluated must count along its own axis, not through the result. */
START_TEST(a_range_broadcasts_and_reduces_like_any_array)
{
    nde_scope *s = open_scope_of_kind(_i);
    nde_array *column = array_of(s, NDE_INT32, NUMBERS(10, 20), NDE_SHAPE(2, 1));

    expect_array(s, nde_add(s, column, nde_arange(s, 0, 6, 1, NDE_INT32)), NDE_INT32,
                 NUMBERS(10, 11, 12, 13, 14, 15, 20, 21, 22, 23, 24, 25), NDE_SHAPE(2, 6));
    expect_scalar(s, nde_sum(s, nde_arange(s, 1, 100001, 1, NDE_INT32), NDE_ALL_AXES, false), NDE_INT64, 5000050000);

    nde_array *target = nde_zeros(s, NDE_INT32, NDE_SHAPE(6));
    nde_assign(s, nde_slice(s, target, 0, NDE_NONE, NDE_NONE, -1), nde_arange(s, 0, 6, 1, NDE_INT32));
    expect_vector(s, target, NDE_INT32, 5, 4, 3, 2, 1, 0);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, fills_every_dtype, 0, N_DTYPES);
    tcase_add_test(tc, full_casts_and_broadcasts_its_value);
    tcase_add_loop_test(tc, arange_is_exact, 0, COUNT(range_cases));
    tcase_add_loop_test(tc, arange_float_rounds_once, 0, COUNT(float_range_cases));
    tcase_add_loop_test(tc, a_range_broadcasts_and_reduces_like_any_array, 0, engine_kinds());
}

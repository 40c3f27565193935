/* Making arrays, copying to and from the host, and asking about a handle. */
#include "support/reference_setups.h"
#include "support/values.h"

#include <stdlib.h>
#include <string.h>

static const struct dtype_case {
    const char *name;
    nde_dtype dtype;
    int32_t number, size;
} dtype_cases[N_DTYPES] = {
    {"float32", NDE_FLOAT32, 0, 4},    {"float64", NDE_FLOAT64, 1, 8}, {"float16", NDE_FLOAT16, 2, 2},
    {"uint8", NDE_UINT8, 3, 1},        {"int32", NDE_INT32, 4, 4},     {"int8", NDE_INT8, 5, 1},
    {"int64", NDE_INT64, 6, 8},        {"bool", NDE_BOOL, 7, 1},       {"int16", NDE_INT16, 8, 2},
    {"uint16", NDE_UINT16, 9, 2},      {"uint32", NDE_UINT32, 10, 4},  {"uint64", NDE_UINT64, 11, 8},
    {"bfloat16", NDE_BFLOAT16, 12, 2},
};

START_TEST(a_dtype_has_its_name_number_and_size)
{
    const struct dtype_case *c = &dtype_cases[_i];
    ck_assert_str_eq(nde_dtype_name(c->dtype), c->name);
    ck_assert_int_eq(c->dtype, c->number);
    ck_assert_int_eq(nde_dtype_size(c->dtype), c->size);
}
END_TEST

START_TEST(other_numbers_are_no_dtype)
{
    ck_assert(!nde_dtype_name(-1) && !nde_dtype_name(UNKNOWN_DTYPE));
    ck_assert(nde_dtype_size(-1) == -1 && nde_dtype_size(UNKNOWN_DTYPE) == -1);
}
END_TEST

START_TEST(int32_reads_back_as_int32)
{
    nde_scope *s = open_scope(NULL);
    const int32_t written[] = {0, 0, 15, 15};
    int32_t seen[4] = {0};
    nde_array *a = nde_create(s, NDE_SHAPE(4), test_device(), 0, false, NDE_INT32);

    nde_write(s, a, written, 4, NDE_INT32);
    nde_read(s, a, seen, 4, NDE_INT32);

    ck_assert_int_eq(nde_dtype_of(a), NDE_INT32);
    ck_assert_mem_eq(seen, written, sizeof written);
    close_scope(s);
}
END_TEST

START_TEST(a_new_array_is_zeros)
{
    const int_list shapes[] = {EMPTY_LIST, LIST(0), LIST(2, 3), LIST(20011)};
    nde_scope *s = open_scope(NULL);
    for (int i = 0; i < COUNT(shapes); i++) {
        values want = zero_values(_i, ITEMS(shapes[i]));
        for (int delay = 0; delay < 2; delay++)
            expect_values(s, nde_create(s, ITEMS(shapes[i]), test_device(), 0, delay, _i), &want, EXACTLY,
                          "%d of %s, delay_alloc %d", (int)want.size, nde_dtype_name(_i), delay);
        free_values(&want);
    }
    close_scope(s);
}
END_TEST

/* Random bytes include NaNs with payloads. The buffers are misaligned, and spoilt as soon as the call returns. */
static void expect_bytes_come_back(nde_scope *s, nde_dtype dtype, int64_t count)
{
    size_t size = (size_t)(count * nde_dtype_size(dtype));
    values bytes = random_values(1, dtype == NDE_BOOL ? NDE_BOOL : NDE_UINT8, 0, 255, NDE_SHAPE((int64_t)size));
    uint8_t *memory = malloc(2 * size + 1), *want = memory, *buffer = memory + size + 1;
    ck_assert_ptr_nonnull(memory);
    for (size_t i = 0; i < size; i++)
        want[i] = buffer[i] = (uint8_t)bytes.at[i];

    nde_array *arrays[] = {nde_from_host(s, buffer, count, dtype, NDE_SHAPE(count)),
                           nde_ones(s, dtype, NDE_SHAPE(count))};
    nde_write(s, arrays[1], buffer, count, dtype);

    for (int i = 0; i < COUNT(arrays); i++) {
        memset(buffer, 0, size);
        nde_read(s, arrays[i], buffer, count, dtype);
        ck_assert_msg(memcmp(buffer, want, size) == 0, "%d of %s through %s: %s", (int)count, nde_dtype_name(dtype),
                      i ? "nde_write" : "nde_from_host", nde_scope_message(s));
    }
    free(memory);
    free_values(&bytes);
}

START_TEST(host_bytes_come_back_unchanged)
{
    nde_scope *s = open_scope(NULL);
    expect_bytes_come_back(s, _i, 1);
    expect_bytes_come_back(s, _i, 7);
    expect_bytes_come_back(s, _i, 50021);
    close_scope(s);
}
END_TEST

START_TEST(host_buffers_are_row_major_whatever_the_strides)
{
    const int32_t written[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
    nde_scope *s = open_scope(NULL);
    nde_array *view = with_layout(s, nde_zeros(s, NDE_INT32, NDE_SHAPE(2, 2, 3)), _i);

    nde_write(s, view, written, 12, NDE_INT32);

    expect_named(s, layout_names[_i], nde_slice(s, view, 2, 1, 2, 1), NDE_INT32, NUMBERS(2, 5, 8, 11),
                 NDE_SHAPE(2, 2, 1));
    expect_named(s, layout_names[_i], view, NDE_INT32, NUMBERS(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12),
                 NDE_SHAPE(2, 2, 3));
    close_scope(s);
}
END_TEST

START_TEST(a_buffer_of_another_dtype_is_refused)
{
    nde_scope *s = open_scope(NULL);
    nde_array *a = vector_of(s, _i, 1, 0);

    for (nde_dtype other = 0; other < N_DTYPES; other++) {
        uint64_t buffer[2] = {77, 77};
        if (other == _i)
            continue;
        nde_write(s, a, buffer, 2, other);
        expect_error(s, NDE_ERROR_DTYPE, nde_dtype_name(other));
        nde_read(s, a, buffer, 2, other);
        expect_error(s, NDE_ERROR_DTYPE, nde_dtype_name(_i));
        ck_assert(buffer[0] == 77 && buffer[1] == 77);
    }
    expect_vector(s, a, _i, 1, 0);
    close_scope(s);
}
END_TEST

START_TEST(a_buffer_of_another_length_is_refused)
{
    const int64_t counts[] = {2, 4, 0, -1};
    int32_t buffer[4] = {7, 7, 7, 7};
    nde_scope *s = open_scope(NULL);
    nde_array *a = vector_of(s, NDE_INT32, 1, 2, 3);

    for (int i = 0; i < COUNT(counts); i++) {
        expect_refusal(s, nde_from_host(s, buffer, counts[i], NDE_INT32, NDE_SHAPE(3)), NDE_ERROR_SHAPE, "3");
        ck_assert_int_eq(nde_write(s, a, buffer, counts[i], NDE_INT32), NDE_ERROR_SHAPE);
        expect_error(s, NDE_ERROR_SHAPE, "3");
        ck_assert_int_eq(nde_read(s, a, buffer, counts[i], NDE_INT32), NDE_ERROR_SHAPE);
        expect_error(s, NDE_ERROR_SHAPE, "3");
    }
    ck_assert(buffer[0] == 7 && buffer[3] == 7);
    expect_vector(s, a, NDE_INT32, 1, 2, 3);
    close_scope(s);
}
END_TEST

START_TEST(only_an_empty_buffer_may_be_null)
{
    nde_scope *s = open_scope(NULL);
    nde_array *a = vector_of(s, NDE_INT32, 1), *empty = nde_from_host(s, NULL, 0, NDE_INT32, NDE_SHAPE(2, 0));

    ck_assert_int_eq(nde_write(s, empty, NULL, 0, NDE_INT32), NDE_OK);
    ck_assert_int_eq(nde_read(s, empty, NULL, 0, NDE_INT32), NDE_OK);

    expect_refusal(s, nde_from_host(s, NULL, 1, NDE_INT32, NDE_SHAPE(1)), NDE_ERROR_ARGUMENT, "NULL");
    nde_write(s, a, NULL, 1, NDE_INT32);
    expect_error(s, NDE_ERROR_ARGUMENT, "NULL");
    nde_read(s, a, NULL, 1, NDE_INT32);
    expect_error(s, NDE_ERROR_ARGUMENT, "NULL");
    close_scope(s);
}
END_TEST

static const struct refusal_case {
    const char *name;
    int_list shape;
    nde_dtype dtype;
    nde_status status;
    const char *text;
} refusal_cases[] = {
    {"a negative extent", LIST(2, -3), NDE_INT32, NDE_ERROR_SHAPE, "-3"},
    {"a negative extent beside 0", LIST(0, -1), NDE_INT32, NDE_ERROR_SHAPE, "-1"},
    {"a count that wraps to 0", LIST(1LL << 32, 1LL << 32), NDE_UINT8, NDE_ERROR_SHAPE, "4294967296"},
    {"a count just past int64", LIST(1LL << 62, 2), NDE_UINT8, NDE_ERROR_SHAPE, "4611686018427387904"},
    {"bytes past int64", LIST(1LL << 60), NDE_FLOAT64, NDE_ERROR_SHAPE, "1152921504606846976"},
    {"strides past int64", LIST(0, 1LL << 40, 1LL << 40), NDE_UINT8, NDE_ERROR_SHAPE, "1099511627776"},
    {"a dtype past the last", LIST(2), UNKNOWN_DTYPE, NDE_ERROR_DTYPE, "15"},
    {"a negative dtype", LIST(2), -5, NDE_ERROR_DTYPE, "-5"},
};

START_TEST(every_way_to_make_an_array_checks_shape_and_dtype)
{
    const struct refusal_case *c = &refusal_cases[_i];
    nde_scope *s = open_scope(NULL);

    for (int delay = 0; delay < 2; delay++)
        expect_named_refusal(s, c->name, nde_create(s, ITEMS(c->shape), test_device(), 0, delay, c->dtype), c->status,
                             c->text);
    expect_named_refusal(s, c->name, nde_from_host(s, (int64_t[2]){0}, 2, c->dtype, ITEMS(c->shape)), c->status,
                         c->text);
    expect_named_refusal(s, c->name, nde_zeros(s, c->dtype, ITEMS(c->shape)), c->status, c->text);
    expect_named_refusal(s, c->name, nde_ones(s, c->dtype, ITEMS(c->shape)), c->status, c->text);
    expect_named_refusal(s, c->name, nde_full(s, nde_int(s, 2), c->dtype, ITEMS(c->shape)), c->status, c->text);
    close_scope(s);
}
END_TEST

START_TEST(a_result_whose_bytes_overflow_is_refused)
{
    nde_scope *s = open_scope(NULL);
    nde_array *byte = vector_of(s, NDE_UINT8, 1);
    nde_array *row = nde_broadcast_to(s, byte, NDE_SHAPE(1LL << 61));
    nde_array *column = nde_broadcast_to(s, byte, NDE_SHAPE(8, 1));

    expect_refusal(s, nde_add(s, row, column), NDE_ERROR_SHAPE, "add");
    expect_refusal(s, nde_astype(s, row, NDE_FLOAT64), NDE_ERROR_SHAPE, "astype");
    expect_refusal(s, nde_sum(s, row, NULL, 0, false), NDE_ERROR_SHAPE, "sum");
    close_scope(s);
}
END_TEST

START_TEST(refuses_a_bad_rank_or_device)
{
    int64_t ones[NDE_MAX_NDIM + 1];
    for (int i = 0; i < COUNT(ones); i++)
        ones[i] = 1;
    nde_scope *s = open_scope(NULL);

    ck_assert_int_eq(nde_ndim(nde_zeros(s, NDE_INT32, ones, NDE_MAX_NDIM)), NDE_MAX_NDIM);
    expect_refusal(s, nde_zeros(s, NDE_INT32, ones, NDE_MAX_NDIM + 1), NDE_ERROR_SHAPE, "33");
    expect_refusal(s, nde_zeros(s, NDE_INT32, ones, -1), NDE_ERROR_ARGUMENT, "-1");
    expect_refusal(s, nde_zeros(s, NDE_INT32, NULL, 2), NDE_ERROR_ARGUMENT, "NULL");
    expect_refusal(s, nde_create(s, ones, 1, 77, 0, false, NDE_INT32), NDE_ERROR_DEVICE, "77");
    expect_refusal(s, nde_create(s, ones, 1, test_device(), 99, false, NDE_INT32), NDE_ERROR_DEVICE, "99");
    expect_refusal(s, nde_create(s, ones, 1, test_device(), -1, false, NDE_INT32), NDE_ERROR_DEVICE, "-1");
    close_scope(s);
}
END_TEST

START_TEST(describes_an_array)
{
    nde_scope *s = open_scope(NULL);
    nde_array *a = nde_zeros(s, NDE_INT16, NDE_SHAPE(2, 3, 4));
    const int64_t shape[] = {2, 3, 4}, strides[] = {12, 4, 1};

    ck_assert(nde_dtype_of(a) == NDE_INT16 && nde_ndim(a) == 3 && nde_size(a) == 24);
    ck_assert(memcmp(nde_shape(a), shape, sizeof shape) == 0);
    ck_assert(memcmp(nde_strides(a), strides, sizeof strides) == 0);
    ck_assert(nde_device_of(a) == test_device() && nde_device_id(a) == 0);
    ck_assert(nde_is_read_only(a) == 0 && nde_is_contiguous(a) == 1);
    close_scope(s);
}
END_TEST

START_TEST(describes_null_without_crashing)
{
    ck_assert(nde_dtype_of(NULL) == -1 && nde_ndim(NULL) == -1 && nde_size(NULL) == -1);
    ck_assert(nde_shape(NULL) == NULL && nde_strides(NULL) == NULL);
    ck_assert(nde_device_of(NULL) == -1 && nde_device_id(NULL) == -1);
    ck_assert(nde_is_read_only(NULL) == -1 && nde_is_contiguous(NULL) == -1);
}
END_TEST

START_TEST(weak_scalars_read_back_in_their_default_dtypes)
{
    nde_scope *s = open_scope(NULL);
    expect_scalar(s, nde_int(s, INT64_MIN + 1), NDE_INT64, INT64_MIN + 1);
    expect_scalar(s, nde_uint(s, UINT64_MAX), NDE_UINT64, UINT64_MAX);
    expect_scalar(s, nde_float(s, 0.1), NDE_FLOAT64, 0.1);
    expect_scalar(s, nde_bool(s, true), NDE_BOOL, 1);
    expect_vector(s, nde_broadcast_to(s, nde_int(s, 7), NDE_SHAPE(2)), NDE_INT64, 7, 7);
    close_scope(s);
}
END_TEST

START_TEST(a_weak_scalar_is_valid_on_another_engine)
{
    nde_scope *maker = open_scope_of_kind(SYNCHRONOUS_ENGINE), *s = open_scope(NULL);
    expect_vector(s, nde_add(s, vector_of(s, NDE_INT8, 1), nde_int(maker, 2)), NDE_INT8, 3);
    close_scope(maker);
    close_scope(s);
}
END_TEST

START_TEST(read_only_arrays_refuse_writes)
{
    const int64_t zeros[2] = {0};
    nde_scope *s = open_scope(NULL);
    nde_array *x = array_of(s, NDE_INT64, NUMBERS(4, 5), NDE_SHAPE(1, 2)), *frozen = nde_as_read_only(s, x);
    const struct {
        const char *name;
        nde_array *array;
    } targets[] = {
        {"as_read_only", frozen},
        {"its slice", nde_slice(s, frozen, 1, 1, 2, 1)},
        {"its reshape", nde_reshape(s, frozen, NDE_SHAPE(2))},
        {"its transpose", nde_matrix_transpose(s, frozen)},
        {"its permutation", nde_permute_dims(s, frozen, NDE_AXES(0, 1))},
        {"its expansion", nde_expand_dims(s, frozen, NDE_AXES(0))},
        {"a broadcast that stretches nothing", nde_broadcast_to(s, x, NDE_SHAPE(1, 2))},
        {"a weak scalar", nde_int(s, 1)},
        {"a view of a weak scalar", nde_reshape(s, nde_int(s, 1), NDE_SHAPE(1))},
    };

    for (int i = 0; i < COUNT(targets); i++) {
        nde_array *target = targets[i].array;
        ck_assert_msg(nde_is_read_only(target) == 1, "%s is writable", targets[i].name);
        nde_write(s, target, zeros, nde_size(target), NDE_INT64);
        expect_error(s, NDE_ERROR_READ_ONLY, "read-only");
        nde_assign(s, target, nde_int(s, 0));
        expect_error(s, NDE_ERROR_READ_ONLY, "read-only");
    }
    expect_array(s, x, NDE_INT64, NUMBERS(4, 5), NDE_SHAPE(1, 2));
    close_scope(s);
}
END_TEST

START_TEST(a_read_only_view_sees_writes_to_its_base)
{
    nde_scope *s = open_scope(NULL);
    nde_array *x = vector_of(s, NDE_INT32, 4, 5), *frozen = nde_as_read_only(s, x);

    nde_write(s, x, (const int32_t[]){6, 7}, 2, NDE_INT32);

    expect_vector(s, frozen, NDE_INT32, 6, 7);
    ck_assert_int_eq(nde_is_read_only(nde_negative(s, frozen)), 0);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, a_dtype_has_its_name_number_and_size, 0, N_DTYPES);
    tcase_add_test(tc, other_numbers_are_no_dtype);
    tcase_add_test(tc, int32_reads_back_as_int32);
    tcase_add_loop_test(tc, a_new_array_is_zeros, 0, N_DTYPES);
    tcase_add_loop_test(tc, host_bytes_come_back_unchanged, 0, N_DTYPES);
    tcase_add_loop_test(tc, host_buffers_are_row_major_whatever_the_strides, 0, N_LAYOUTS);
    tcase_add_loop_test(tc, a_buffer_of_another_dtype_is_refused, 0, N_DTYPES);
    tcase_add_test(tc, a_buffer_of_another_length_is_refused);
    tcase_add_test(tc, only_an_empty_buffer_may_be_null);
    tcase_add_loop_test(tc, every_way_to_make_an_array_checks_shape_and_dtype, 0, COUNT(refusal_cases));
    tcase_add_test(tc, a_result_whose_bytes_overflow_is_refused);
    tcase_add_test(tc, refuses_a_bad_rank_or_device);
    tcase_add_test(tc, describes_an_array);
    tcase_add_test(tc, describes_null_without_crashing);
    tcase_add_test(tc, weak_scalars_read_back_in_their_default_dtypes);
    tcase_add_test(tc, a_weak_scalar_is_valid_on_another_engine);
    tcase_add_test(tc, read_only_arrays_refuse_writes);
    tcase_add_test(tc, a_read_only_view_sees_writes_to_its_base);
}

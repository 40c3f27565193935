/* Sound .npy files. Expected values are little-endian, like every machine that we run on. */
#include "support/harness.h"
#include "support/temp_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static nde_array *load(nde_scope *s, int version, const char *header, const void *elements, size_t size)
{
    temp_file file = temp_npy_file(version, header, elements, size);
    nde_array *a = nde_load_npy(s, file.path);
    remove_temp_file(&file);
    ck_assert_msg(a != NULL, "%s: %s", header, nde_scope_message(s));
    ck_assert_int_eq(nde_device_of(a), test_device());
    ck_assert_int_eq(nde_is_contiguous(a), 1);
    ck_assert_int_eq(nde_is_read_only(a), 0);
    return a;
}

static void expect_array(nde_scope *s, nde_array *a, const void *want, nde_dtype dtype, const int64_t *shape,
                         int32_t ndim)
{
    ck_assert_int_eq(nde_ndim(a), ndim);
    for (int32_t axis = 0; axis < ndim; axis++)
        ck_assert_int_eq(nde_shape(a)[axis], shape[axis]);
    size_t size = (size_t)(nde_size(a) * nde_dtype_size(dtype));
    char *got = malloc(size + 1);
    nde_status status = nde_read(s, a, got, nde_size(a), dtype);
    bool same = status == NDE_OK && memcmp(got, want, size) == 0;
    free(got);
    ck_assert_msg(same, "wrong %s elements. %s", nde_dtype_name(dtype), nde_scope_message(s));
}

static const struct dtype_case {
    const char *code;
    nde_dtype dtype;
} dtype_cases[] = {
    {"i1", NDE_INT8},    {"i2", NDE_INT16},   {"i4", NDE_INT32},   {"i8", NDE_INT64},
    {"u1", NDE_UINT8},   {"u2", NDE_UINT16},  {"u4", NDE_UINT32},  {"u8", NDE_UINT64},
    {"f2", NDE_FLOAT16}, {"f4", NDE_FLOAT32}, {"f8", NDE_FLOAT64},
};

START_TEST(every_dtype_in_every_byte_order)
{
    const struct dtype_case *c = &dtype_cases[_i];
    int width = nde_dtype_size(c->dtype);
    unsigned char little[24], big[24];
    for (int i = 0; i < 3 * width; i++)
        little[i] = big[i ^ (width - 1)] = (unsigned char)(0xc1 + i);

    nde_scope *s = open_scope(NULL);
    for (const char *order = "<>=|"; *order; order++) {
        char header[100];
        snprintf(header, sizeof header, "{'descr': '%c%s', 'fortran_order': False, 'shape': (3,), }", *order, c->code);
        nde_array *a = load(s, 1, header, *order == '>' ? big : little, 3 * (size_t)width);
        expect_array(s, a, little, c->dtype, NDE_SHAPE(3));
    }
    close_scope(s);
}
END_TEST

START_TEST(big_endian)
{
    nde_scope *s = open_scope(NULL);
    nde_array *a = load(s, 1, "{'descr': '>i2', 'fortran_order': False, 'shape': (2,), }", "\x01\x02\xff\xfe", 4);
    expect_array(s, a, (int16_t[]){258, -2}, NDE_INT16, NDE_SHAPE(2));
    close_scope(s);
}
END_TEST

START_TEST(any_byte_but_zero_is_true)
{
    nde_scope *s = open_scope(NULL);
    nde_array *a = load(s, 1, "{'descr': '|b1', 'fortran_order': False, 'shape': (4,), }", "\x00\x01\x02\xff", 4);
    expect_array(s, a, (bool[]){false, true, true, true}, NDE_BOOL, NDE_SHAPE(4));
    close_scope(s);
}
END_TEST

#define INT32(fortran_order, shape) "{'descr': '<i4', 'fortran_order': " fortran_order ", 'shape': " shape ", }"

/* Each file holds 1 to 12. What its shape does not need is ignored, as in NumPy. */
static const struct layout_case {
    const char *header;
    int version;
    int32_t ndim;
    int64_t shape[3];
    int32_t want[12];
} layout_cases[] = {
    {INT32("False", "(2, 3)"), 1, 2, {2, 3}, {1, 2, 3, 4, 5, 6}},
    {INT32("False", "(2, 3)"), 2, 2, {2, 3}, {1, 2, 3, 4, 5, 6}},
    {INT32("False", "(2, 3)"), 3, 2, {2, 3}, {1, 2, 3, 4, 5, 6}},
    {INT32("True", "(2, 3)"), 1, 2, {2, 3}, {1, 3, 5, 2, 4, 6}},
    {INT32("True", "(2, 2, 3)"), 1, 3, {2, 2, 3}, {1, 5, 9, 3, 7, 11, 2, 6, 10, 4, 8, 12}},
    {INT32("True", "(3,)"), 1, 1, {3}, {1, 2, 3}},
    {INT32("False", "()"), 1, 0, {0}, {1}},
    {INT32("True", "()"), 1, 0, {0}, {1}},
    {INT32("False", "(3, 0, 2)"), 1, 3, {3, 0, 2}, {0}},
    {INT32("True", "(0, 5)"), 1, 2, {0, 5}, {0}},
    {"{u'descr': u'<i4', u'fortran_order': False, u'shape': (1L, 2L), }", 1, 2, {1, 2}, {1, 2}},
    {"{\"shape\":(2,1,),\"fortran_order\":False,\"descr\":\"i4\"}", 1, 2, {2, 1}, {1, 2}},
    {" { 'descr' : '<i4' ,\n\t'fortran_order' : False , 'shape' : ( 2 , ) }", 1, 1, {2}, {1, 2}},
};

START_TEST(layouts_and_spellings)
{
    const struct layout_case *c = &layout_cases[_i];
    const int32_t elements[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
    nde_scope *s = open_scope(NULL);
    expect_array(s, load(s, c->version, c->header, elements, sizeof elements), c->want, NDE_INT32, c->shape, c->ndim);
    close_scope(s);
}
END_TEST

START_TEST(elements_at_an_odd_offset)
{
    static const char bytes[] = "\x93NUMPY\x01\x00\x33\x00{'descr':'<f4','fortran_order':False,'shape':(2,)}\n"
                                "\x00\x00\xc0\x3f\x00\x00\x00\xc0";
    temp_file file = temp_file_of(bytes, sizeof bytes - 1);
    nde_scope *s = open_scope(NULL);
    expect_array(s, nde_load_npy(s, file.path), (float[]){1.5F, -2}, NDE_FLOAT32, NDE_SHAPE(2));
    remove_temp_file(&file);
    close_scope(s);
}
END_TEST

START_TEST(header_longer_than_version_1_allows)
{
    static char header[70000];
    snprintf(header, sizeof header, "%*s", (int)sizeof header - 1, INT32("False", "()"));
    nde_scope *s = open_scope(NULL);
    expect_array(s, load(s, 2, header, (int32_t[]){7}, 4), (int32_t[]){7}, NDE_INT32, NDE_SCALAR);
    close_scope(s);
}
END_TEST

static nde_memory_stats memory_stats(nde_scope *s)
{
    nde_memory_stats stats = {.size = sizeof stats};
    ck_assert_int_eq(nde_get_memory_stats(s, &stats), NDE_OK);
    return stats;
}

START_TEST(large_file_is_held_once)
{
    enum { ROWS = 2003, COLUMNS = 2001, SIZE = ROWS * COLUMNS };
    size_t bytes = SIZE * sizeof(uint32_t);
    uint32_t *elements = malloc(bytes);
    for (uint32_t i = 0; i < SIZE; i++)
        elements[i] = __builtin_bswap32(i);
    nde_scope *s = open_scope_with(NULL);

    nde_array *a = load(s, 1, "{'descr': '>u4', 'fortran_order': False, 'shape': (2003, 2001), }", elements, bytes);

    ck_assert_int_lt(memory_stats(s).peak_live_bytes, (int64_t)(bytes + bytes / 4));
    for (uint32_t i = 0; i < SIZE; i++)
        elements[i] = i;
    expect_array(s, a, elements, NDE_UINT32, NDE_SHAPE(ROWS, COLUMNS));
    free(elements);
    close_scope(s);
}
END_TEST

START_TEST(only_the_result_stays_in_the_scope)
{
    nde_engine_config config = NDE_ENGINE_CONFIG_INIT;
    config.synchronous = true;
    nde_scope *s = open_scope_with(&config);
    const char *header = _i ? INT32("True", "(2, 3)") : INT32("False", "(2, 3)");
    nde_array *a = load(s, 1, header, (int32_t[6]){0}, 6 * sizeof(int32_t));
    ck_assert_int_gt(memory_stats(s).live_bytes, 0);
    nde_drop(s, a);
    ck_assert_int_eq(memory_stats(s).live_bytes, 0);
    close_scope(s);
}
END_TEST

START_TEST(file_written_by_numpy)
{
    nde_scope *s = open_scope(NULL);
    nde_array *digits = nde_load_npy(s, "examples/data/digits.npy");
    nde_array *first_pixels = nde_slice(s, nde_slice(s, digits, 0, 0, 1, 1), 1, 0, 8, 1);
    expect_array(s, first_pixels, (uint8_t[]){0, 0, 5, 13, 9, 1, 0, 0}, NDE_UINT8, NDE_SHAPE(1, 8));
    expect_array(s, nde_sum(s, digits, NDE_ALL_AXES, false), (uint64_t[]){561718}, NDE_UINT64, NDE_SCALAR);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, every_dtype_in_every_byte_order, 0, COUNT(dtype_cases));
    tcase_add_test(tc, big_endian);
    tcase_add_test(tc, any_byte_but_zero_is_true);
    tcase_add_loop_test(tc, layouts_and_spellings, 0, COUNT(layout_cases));
    tcase_add_test(tc, elements_at_an_odd_offset);
    tcase_add_test(tc, header_longer_than_version_1_allows);
    tcase_add_test(tc, large_file_is_held_once);
    tcase_add_loop_test(tc, only_the_result_stays_in_the_scope, 0, 2);
    tcase_add_test(tc, file_written_by_numpy);
}

/* MXNet's .params, against files put together by hand. */
#include "io/file_bytes.h"

#define V1 0xf993fac8
#define V2 0xf993fac9
#define V3 0xf993faca
#define ON_CPU 1, 0

static void put_name(bytes *b, const char *name, size_t size)
{
    PUT64(b, (int64_t)size);
    put(b, name, size);
}

static void put_v2_vector(bytes *b, int64_t value)
{
    PUT32(b, V2, 0, 1), PUT64(b, 1), PUT32(b, ON_CPU, NDE_INT32), PUT32(b, value);
}

START_TEST(records_of_every_version_and_device)
{
    bytes b = {0};
    PUT64(&b, 0x112, '{', 5); /* the reserved word is ignored, even if it looks like JSON */
    PUT32(&b, 2, 1, 2, ON_CPU, NDE_INT16), PUT16(&b, 258, -2);
    PUT32(&b, V1, 1), PUT64(&b, 3), PUT32(&b, 2, 7, NDE_UINT8), put(&b, BYTES("\x01\x02\xff"));
    PUT32(&b, V2, 0, 2), PUT64(&b, 2, 1), PUT32(&b, 3, 0, NDE_FLOAT32), PUT32(&b, 0x3fc00000, 0xc0000000);
    PUT32(&b, V3, 0, 0, 5, 0, NDE_BFLOAT16), PUT16(&b, 0x4049);
    PUT32(&b, V3, 0, 2), PUT64(&b, 0, 4), PUT32(&b, ON_CPU, NDE_INT64);
    PUT64(&b, 5), put_name(&b, BYTES("arg:z")), put_name(&b, BYTES("aux:a")), put_name(&b, BYTES(""));
    put_name(&b, BYTES("a\0b")), put_name(&b, BYTES("\xff"));
    nde_scope *s = open_scope(NULL);

    nde_file *file = open_bytes(s, &b);

    ck_assert_int_eq(nde_file_format_of(file), NDE_FILE_PARAMS);
    ck_assert_int_eq(nde_file_count(file), 5);
    ck_assert_str_eq(nde_file_name(file, 1), "aux:a");
    expect_array(s, nde_file_load(s, file, "arg:z"), NDE_INT16, NUMBERS(258, -2), NDE_SHAPE(1, 2));
    expect_vector(s, nde_file_load(s, file, "aux:a"), NDE_UINT8, 1, 2, 255);
    ck_assert_int_eq(nde_device_of(nde_file_load(s, file, "aux:a")), test_device());
    expect_array(s, nde_file_load(s, file, ""), NDE_FLOAT32, NUMBERS(1.5, -2), NDE_SHAPE(2, 1));
    expect_scalar(s, nde_file_load(s, file, "a\xc0\x80\x62"), NDE_BFLOAT16, 3.140625);
    expect_array(s, nde_file_load(s, file, "\xff"), NDE_INT64, NUMBERS(0), NDE_SHAPE(0, 4));
    nde_file_close(file);
    close_scope(s);
}
END_TEST

START_TEST(placeholders_are_left_out_and_keep_their_numbers)
{
    bool has_names = _i;
    bytes b = {0};
    PUT64(&b, 0x112, 0, 7);
    PUT32(&b, 0), PUT32(&b, V1, 0), put_v2_vector(&b, 20), PUT32(&b, V2, 0, 0), PUT32(&b, V3, 0, -1);
    PUT32(&b, V3, 0, 2), PUT64(&b, 3, -1), put_v2_vector(&b, 60);
    PUT64(&b, has_names ? 7 : 0);
    for (int i = 0; has_names && i < 7; i++)
        put_name(&b, &"abcdefg"[i], 1);
    nde_scope *s = open_scope(NULL);

    nde_file *file = open_bytes(s, &b);

    ck_assert_int_eq(nde_file_count(file), 2);
    ck_assert_int_eq(nde_file_has_names(file), has_names);
    expect_vector(s, nde_file_load(s, file, has_names ? "c" : "2"), NDE_INT32, 20);
    expect_vector(s, nde_file_load(s, file, has_names ? "g" : "6"), NDE_INT32, 60);
    nde_file_close(file);
    close_scope(s);
}
END_TEST

/* One field of a sound file, overwritten. */
static const struct damage {
    size_t offset, width;
    int64_t value;
    nde_status status;
    const char *cause;
} damages[] = {
    {0, 8, 0x113, NDE_ERROR_FORMAT, "wrong magic"},
    {16, 8, -1, NDE_ERROR_FORMAT, "18446744073709551615 arrays are over the limit of 1000000"},
    {16, 8, 1000000, NDE_ERROR_FORMAT, "too short"},
    {24, 4, 0xf993facb, NDE_ERROR_FORMAT, "record 0: wrong magic 0xf993facb"},
    {28, 4, 3, NDE_ERROR_FORMAT, "unknown kind of storage 3"},
    {32, 4, 33, NDE_ERROR_FORMAT, "more than 32 axes"},
    {32, 4, -2, NDE_ERROR_FORMAT, "the rank is -2"},
    {36, 8, -1, NDE_ERROR_FORMAT, "(-1) has a negative extent"},
    {36, 8, INT64_MAX, NDE_ERROR_FORMAT, "shape overflows"},
    {36, 8, INT64_C(1) << 50, NDE_ERROR_FORMAT, "too short"},
    {52, 4, 13, NDE_ERROR_DTYPE, "unsupported dtype 13"},
    {88, 4, -1, NDE_ERROR_DTYPE, "record 1: unsupported dtype -1"},
    {96, 8, 1, NDE_ERROR_FORMAT, "1 names for 2 arrays"},
    {104, 8, -1, NDE_ERROR_FORMAT, "too short: it ends at byte 122, in its names"},
    {121, 1, 'a', NDE_ERROR_FORMAT, "the name 'a' is repeated"},
};

START_TEST(damaged_files)
{
    const struct damage *d = &damages[_i];
    bytes b = {0};
    PUT64(&b, 0x112, 0, 2), put_v2_vector(&b, 1), put_v2_vector(&b, 2);
    PUT64(&b, 2), put_name(&b, BYTES("a")), put_name(&b, BYTES("b"));
    memcpy(b.at + d->offset, &d->value, d->width);
    expect_bad_file(b.at, b.size, d->status, d->cause);
}
END_TEST

START_TEST(saves_v2_unless_a_shape_needs_v3)
{
    nde_save_options options = {sizeof options, .format = NDE_FILE_PARAMS};
    nde_scope *s = open_scope(NULL);
    nde_array *arrays[] = {vector_of(s, NDE_INT32, 9), nde_int(s, -4)};

    bytes v2 = {0};
    PUT64(&v2, 0x112, 0, 1), put_v2_vector(&v2, 9), PUT64(&v2, 1), put_name(&v2, BYTES("arg:\0"));
    expect_saved_as(s, &v2, (const char *[]){"arg:\xc0\x80"}, arrays, 1, &options);

    bytes v3 = {0};
    PUT64(&v3, 0x112, 0, 2), PUT32(&v3, V3, 0, 1), PUT64(&v3, 1), PUT32(&v3, ON_CPU, NDE_INT32, 9);
    PUT32(&v3, V3, 0, 0, ON_CPU, NDE_INT64), PUT64(&v3, -4), PUT64(&v3, 0);
    expect_saved_as(s, &v3, NULL, arrays, 2, &options);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, records_of_every_version_and_device);
    tcase_add_loop_test(tc, placeholders_are_left_out_and_keep_their_numbers, 0, 2);
    tcase_add_loop_test(tc, damaged_files, 0, COUNT(damages));
    tcase_add_test(tc, saves_v2_unless_a_shape_needs_v3);
}

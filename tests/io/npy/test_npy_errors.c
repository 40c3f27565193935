/* Files that nde_load_npy refuses. Every message names the file and the cause. */
#include "support/harness.h"
#include "support/temp_file.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void expect_refusal(const char *path, nde_status status, const char *cause)
{
    char start[300];
    snprintf(start, sizeof start, "load_npy: %s: ", path);
    nde_scope *s = open_scope(NULL);
    ck_assert_msg(nde_load_npy(s, path) == NULL, "loaded, despite \"%s\"", cause);
    ck_assert_msg(strncmp(nde_scope_message(s), start, strlen(start)) == 0, "%s", nde_scope_message(s));
    expect_error(s, status, cause);
    close_scope(s);
}

#define WITH_DESCR(descr) "{'descr': " descr ", 'fortran_order': False, 'shape': (2,), }"
#define WITH_SHAPE(shape) "{'descr': '<i4', 'fortran_order': False, 'shape': " shape ", }"
#define EIGHT_AXES "1, 1, 1, 1, 1, 1, 1, 1, "

static const struct header_case {
    const char *header;
    nde_status status;
    const char *cause;
} header_cases[] = {
    {WITH_DESCR("'|O'"), NDE_ERROR_DTYPE, "pickled objects"},
    {WITH_DESCR("'|O8'"), NDE_ERROR_DTYPE, "pickled objects"},
    {WITH_DESCR("'<c32'"), NDE_ERROR_DTYPE, "unsupported dtype '<c32'"},
    {WITH_DESCR("'<f12'"), NDE_ERROR_DTYPE, "unsupported dtype '<f12'"},
    {WITH_DESCR("'<U3'"), NDE_ERROR_DTYPE, "unsupported dtype '<U3'"},
    {WITH_DESCR("'|V2'"), NDE_ERROR_DTYPE, "unsupported dtype '|V2'"},
    {WITH_DESCR("''"), NDE_ERROR_DTYPE, "unsupported dtype ''"},
    {WITH_DESCR("[('x', '<i4')]"), NDE_ERROR_DTYPE, "unsupported dtype: structured"},
    {WITH_DESCR("'\x1b[2J\n\x7f\x9b'"), NDE_ERROR_DTYPE, "'\\x1b[2J\\x0a\\x7f\\x9b'"},
    {WITH_DESCR("'" EIGHT_AXES EIGHT_AXES EIGHT_AXES "'"), NDE_ERROR_DTYPE, "...'"},
    {WITH_DESCR("4"), NDE_ERROR_FORMAT, "bad header: expected a string at \"4, "},
    {WITH_SHAPE("(-1,)"), NDE_ERROR_FORMAT, "bad header: expected an extent of 0 or more at \"-1,)"},
    {WITH_SHAPE("(,)"), NDE_ERROR_FORMAT, "bad header: expected an extent"},
    {WITH_SHAPE("(2)"), NDE_ERROR_FORMAT, "bad header: expected a comma"},
    {WITH_SHAPE("(1, 2.0)"), NDE_ERROR_FORMAT, "bad header: expected a comma"},
    {WITH_SHAPE("[2]"), NDE_ERROR_FORMAT, "bad header: expected a tuple"},
    {WITH_SHAPE("(" EIGHT_AXES EIGHT_AXES EIGHT_AXES EIGHT_AXES "1)"), NDE_ERROR_FORMAT, "more than 32 axes"},
    {WITH_SHAPE("(9223372036854775808,)"), NDE_ERROR_FORMAT, "shape overflows"},
    {WITH_SHAPE("(2305843009213693952,)"), NDE_ERROR_FORMAT, "shape overflows"},
    {WITH_SHAPE("(4294967296, 4294967296)"), NDE_ERROR_FORMAT, "shape overflows"},
    {WITH_SHAPE("(0, 4294967296, 4294967296)"), NDE_ERROR_FORMAT, "shape overflows"},
    {WITH_SHAPE("(1000000000000000,)"), NDE_ERROR_FORMAT, "too short: it has 8 of the 4000000000000000 bytes"},
    {WITH_SHAPE("(2,)") "x", NDE_ERROR_FORMAT, "bad header: expected only padding at \"x\""},
    {"", NDE_ERROR_FORMAT, "bad header: expected a dict at its end"},
    {"{'descr", NDE_ERROR_FORMAT, "bad header: expected a string"},
    {"{'descr' '<i4'}", NDE_ERROR_FORMAT, "bad header: expected a colon"},
    {"{'descr': '<i4' 'shape': ()}", NDE_ERROR_FORMAT, "bad header: expected a comma or a closing brace"},
    {"{'fortran_order': 0}", NDE_ERROR_FORMAT, "bad header: expected True or False"},
    {"{'descr': '<i4', 'fortran_order': False}", NDE_ERROR_FORMAT, "bad header: 'shape' is missing"},
    {"{'shape': (), 'shape': ()}", NDE_ERROR_FORMAT, "bad header: 'shape' is repeated"},
    {"{'a\rb': 1}", NDE_ERROR_FORMAT, "bad header: unknown key 'a\\x0db'"},
};

START_TEST(bad_header)
{
    const struct header_case *c = &header_cases[_i];
    temp_file file = temp_npy_file(1, c->header, (int32_t[]){1, 2}, 8);
    expect_refusal(file.path, c->status, c->cause);
    remove_temp_file(&file);
}
END_TEST

#define BYTES(literal) (literal), sizeof(literal) - 1

static const struct content_case {
    const char *bytes;
    size_t size;
    const char *cause;
} content_cases[] = {
    {BYTES("1,2,3\n4,5,6\n"), "wrong magic \"1,2,3\\x0a\""},
    {BYTES("\x93NUMPZ\x01\x00"), "wrong magic \"\\x93NUMPZ\""},
    {BYTES("\0"), "wrong magic \"\\x00\""},
    {BYTES("version https://git-lfs.github.com/spec/v1\noid sha256:0662\nsize 115136\n"), "Git LFS pointer"},
    {BYTES("\n\n<!DOCTYPE html>\n<html>"), "HTML page"},
    {BYTES("\xef\xbb\xbf<HTML><body>404"), "HTML page"},
    {BYTES("<?xml version=\"1.0\"?><Error>"), "XML document"},
    {BYTES("PK\x03\x04\x14\x00"), "zip archive"},
    {BYTES("\x1f\x8b\x08\x00"), "gzip"},
    {BYTES("\x80\x04\x95"), "pickle"},
    {BYTES("\x93NUMPY\x04\x00\x00\x00\x00\x00"), "unsupported .npy version 4.0"},
    {BYTES("\x93NUMPY\x01\x01\x00\x00"), "unsupported .npy version 1.1"},
    {BYTES("\x93NUMPY\x01\x00\x00\x00"), "bad header"},
    {BYTES("\x93NUMPY\x02\x00\xff\xff\xff\xff{"), "too short"},
};

START_TEST(not_an_npy_file)
{
    const struct content_case *c = &content_cases[_i];
    temp_file file = temp_file_of(c->bytes, c->size);
    expect_refusal(file.path, NDE_ERROR_FORMAT, c->cause);
    remove_temp_file(&file);
}
END_TEST

START_TEST(every_proper_prefix_is_too_short)
{
    const int32_t elements[] = {0, 1, 2, 3};
    temp_file file = temp_npy_file(_i, WITH_SHAPE("(4,)"), elements, sizeof elements);
    struct stat whole;
    ck_assert_int_eq(stat(file.path, &whole), 0);
    for (off_t size = whole.st_size - 1; size >= 0; size--) {
        ck_assert_int_eq(truncate(file.path, size), 0);
        expect_refusal(file.path, NDE_ERROR_FORMAT, "the file is too short");
    }
    remove_temp_file(&file);
}
END_TEST

START_TEST(oversized_header)
{
    temp_file file = temp_file_of(BYTES("\x93NUMPY\x02\x00\x01\x00\x10\x00"));
    ck_assert_int_eq(truncate(file.path, 2 << 20), 0);
    expect_refusal(file.path, NDE_ERROR_FORMAT, "1048577 bytes, over the limit");
    remove_temp_file(&file);
}
END_TEST

START_TEST(not_a_regular_file)
{
    expect_refusal("tests/io/missing.npy", NDE_ERROR_IO, "No such file");
    expect_refusal("tests/io", NDE_ERROR_IO, "a directory");

    temp_file fifo = temp_file_of(NULL, 0);
    remove_temp_file(&fifo);
    ck_assert_int_eq(mkfifo(fifo.path, 0600), 0);
    expect_refusal(fifo.path, NDE_ERROR_IO, "not a regular file");
    remove_temp_file(&fifo);
}
END_TEST

START_TEST(long_path_leaves_room_for_the_cause)
{
    char path[2000];
    size_t length = 0;
    while (length < sizeof path - 100)
        length += (size_t)snprintf(path + length, sizeof path - length, "folder/");
    snprintf(path + length, sizeof path - length, "table.npy");
    nde_scope *s = open_scope(NULL);
    ck_assert_ptr_null(nde_load_npy(s, path));
    expect_error(s, NDE_ERROR_IO, "folder/table.npy: cannot open it: No such file or directory");
    close_scope(s);
}
END_TEST

START_TEST(null_arguments_and_earlier_errors)
{
    ck_assert_ptr_null(nde_load_npy(NULL, "examples/data/digits.npy"));
    nde_scope *s = open_scope(NULL);
    ck_assert_ptr_null(nde_load_npy(s, NULL));
    ck_assert_ptr_null(nde_load_npy(s, "examples/data/digits.npy"));
    expect_error(s, NDE_ERROR_ARGUMENT, "load_npy: the path is NULL");
    close_scope(s);
}
END_TEST

START_TEST(the_size_from_the_first_bytes)
{
    static const char start[] = "\x93NUMPY\x01\x00\x36\x00{'descr':'<i2','fortran_order':False,'shape':(2,300)}\n";
    nde_scope *s = open_scope(NULL);
    for (size_t size = 0; size <= 64; size++)
        ck_assert_int_eq(nde_npy_size(s, size ? start : NULL, size), size < 12 ? 12 : size < 64 ? 64 : 64 + 1200);

    ck_assert_int_eq(nde_npy_size(s, start + 1, 63), -1);
    expect_error(s, NDE_ERROR_FORMAT, "npy_size: the buffer: not a .npy file");
    ck_assert_int_eq(nde_npy_size(s, NULL, 12), -1);
    expect_error(s, NDE_ERROR_ARGUMENT, "it is NULL");
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, the_size_from_the_first_bytes);
    tcase_add_loop_test(tc, bad_header, 0, COUNT(header_cases));
    tcase_add_loop_test(tc, not_an_npy_file, 0, COUNT(content_cases));
    tcase_add_loop_test(tc, every_proper_prefix_is_too_short, 1, 4);
    tcase_add_test(tc, oversized_header);
    tcase_add_test(tc, not_a_regular_file);
    tcase_add_test(tc, long_path_leaves_room_for_the_cause);
    tcase_add_test(tc, null_arguments_and_earlier_errors);
}

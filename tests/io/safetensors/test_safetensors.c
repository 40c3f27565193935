/* .safetensors, against files put together by hand. Headers are written here with ' for ". */
#include "io/file_bytes.h"

static bytes file_of(const char *header, size_t padded_size, const void *data, size_t size)
{
    bytes b = {0};
    size_t length = strlen(header);
    PUT64(&b, (int64_t)(padded_size ? padded_size : (length + 7) / 8 * 8));
    for (size_t i = 0; i < length || (padded_size ? i < padded_size : i % 8 != 0); i++)
        put(&b, i >= length ? " " : header[i] == '\'' ? "\"" : &header[i], 1);
    put(&b, data, size);
    return b;
}

#define ENTRY(name, dtype, shape, offsets)                                                                             \
    "'" name "':{'dtype':'" dtype "','shape':[" shape "],'data_offsets':[" offsets "]}"

START_TEST(unaligned_offsets)
{
    bytes b = file_of("{" ENTRY("b", "F32", "2", "1,9") "," ENTRY("a", "U8", "1", "0,1") "}", 0,
                      BYTES("\x07\x00\x00\xc0\x3f\x00\x00\x00\xc0"));
    temp_file path = temp_file_of(b.at, b.size);
    nde_scope *s = open_scope(NULL);
    nde_file *file = nde_file_open(s, path.path, &(nde_load_options){sizeof(nde_load_options), .map = _i});

    ck_assert_str_eq(nde_file_name(file, 0), "b");
    expect_vector(s, nde_file_load(s, file, "a"), NDE_UINT8, 7);
    expect_vector(s, nde_file_load(s, file, "b"), NDE_FLOAT32, 1.5, -2);
    expect_scalar(s, nde_sum(s, nde_file_load(s, file, "b"), NDE_ALL_AXES, false), NDE_FLOAT32, -0.5);
    nde_file_close(file);
    remove_temp_file(&path);
    close_scope(s);
}
END_TEST

START_TEST(names_metadata_and_spellings)
{
    bytes b = file_of(
        " { '\\u00e9\\ud83d\\ude00\\u0000' : {'shape':[], 'later':[{'x':'}\\''}], 'data_offsets':[0,2],\n"
        "'dtype':'BF16'}, '__metadata__':{'z':'\xe6\x97\xa5\\n','':''}," ENTRY("", "BOOL", "2", "2,4") "," ENTRY(
            "none", "I64", "0,3", "2,2") "," ENTRY("tiny", "F4", "2", "4,5") "}",
        0, BYTES("\x49\x40\x00\x02\x38"));
    nde_scope *s = open_scope(NULL);

    nde_file *file = open_bytes(s, &b);

    expect_scalar(s, nde_file_load(s, file, "\xc3\xa9\xf0\x9f\x98\x80\xc0\x80"), NDE_BFLOAT16, 3.140625);
    expect_vector(s, nde_file_load(s, file, ""), NDE_BOOL, 0, 1);
    expect_array(s, nde_file_load(s, file, "none"), NDE_INT64, NUMBERS(0), NDE_SHAPE(0, 3));
    ck_assert_str_eq(nde_file_refusal(file, 3), "unsupported dtype 'F4'");
    ck_assert_int_eq(nde_file_dtype(file, 3), -1);
    expect_refusal(s, nde_file_load(s, file, "tiny"), NDE_ERROR_DTYPE, "array 'tiny': unsupported dtype 'F4'");
    ck_assert_int_eq(nde_file_metadata_count(file), 2);
    ck_assert_str_eq(nde_file_metadata_key(file, 0), "z");
    ck_assert_str_eq(nde_file_metadata(file, "z"), "\xe6\x97\xa5\n");
    ck_assert_str_eq(nde_file_metadata(file, ""), "");
    ck_assert_ptr_null(nde_file_metadata(file, "y"));
    nde_file_close(file);
    close_scope(s);
}
END_TEST

/* The magic of .params, and the starts of a pickle and of JSON text. */
static const size_t deceptive_sizes[] = {0x112, 0x280, '{'};

START_TEST(a_header_size_may_look_like_a_magic_number)
{
    bytes b = file_of("{'__metadata__':null," ENTRY("a", "I8", "1", "0,1") "}", deceptive_sizes[_i], BYTES("\xfe"));
    nde_scope *s = open_scope(NULL);
    nde_file *file = open_bytes(s, &b);
    expect_vector(s, nde_file_load(s, file, "a"), NDE_INT8, -2);
    nde_file_close(file);
    close_scope(s);
}
END_TEST

#define SOUND ENTRY("a", "I32", "2", "0,8")
#define EIGHT_AXES "1,1,1,1,1,1,1,1,"

/* Each has 8 bytes of data. */
static const struct bad_header {
    const char *header, *cause;
} bad_headers[] = {
    {"{" SOUND "," ENTRY("b", "I32", "1", "4,8") "}", "the offsets of 'a' and 'b' overlap"},
    {"{" ENTRY("a", "I32", "3", "0,12") "}", "array 'a': the file is too short: the offsets (0, 12) are out of range"},
    {"{" ENTRY("a", "I32", "0", "8,0") "}", "run backwards"},
    {"{" ENTRY("a", "I32", "1", "0,4") "}", "cover bytes 4 to 8"},
    {"{" ENTRY("a", "I32", "1", "4,8") "}", "cover bytes 0 to 4"},
    {"{" ENTRY("a", "I32", "3", "0,8") "}", "span 8 bytes, but shape (3) of int32 needs 12"},
    {"{" ENTRY("a", "I32", "2", "-8,0") "}", "two integers"},
    {"{" ENTRY("a", "I32", "2", "0,8,8") "}", "two integers"},
    {"{" ENTRY("a", "I32", "2", "0,18446744073709551616") "}", "too big"},
    {"{" ENTRY("a", "I32", "2.0", "0,8") "}", "its shape must be"},
    {"{" ENTRY("a", "I32", "-1,-2", "0,8") "}", "its shape must be"},
    {"{" ENTRY("a", "I32", "4611686018427387906", "0,8") "}", "shape overflows"},
    {"{" ENTRY("a", "I32", EIGHT_AXES EIGHT_AXES EIGHT_AXES EIGHT_AXES "2", "0,8") "}", "more than 32 axes"},
    {"{" SOUND "," ENTRY("\\u0061", "I32", "2", "0,8") "}", "the name 'a' is repeated"},
    {"{'\\u001b[2J\xc3\xa9\\u202e':5}", "array '\\x1b[2J\xc3\xa9\\xe2\\x80\\xae': it must be an object"},
    {"{'a':{'dtype':'I8','dtype':'U8'}}", "duplicate object key"},
    {"{'a':[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]}", "nesting is over the limit of 16"},
    {"{'__metadata__':{'k':1}," SOUND "}", "the metadata under 'k' is not a string"},
    {"{'__metadata__':{'k':'','k':''}," SOUND "}", "the metadata key 'k' is repeated"},
    {"{'__metadata__':{},'__metadata__':{}," SOUND "}", "'__metadata__' is repeated"},
    {"{'__metadata__':[]," SOUND "}", "expected an object"},
    {"{'\xff':1}", "not UTF-8"},
    {"{'a\t':1}", "control character"},
    {"{'a\n':1}", "unexpected newline"},
    {"{'a\\'", "premature end"},
    {"{'\\x':1}", "invalid escape"},
    {"{'\\u12':1}", "invalid escape"},
    {"{'\\ud800\\u0041':1}", "invalid Unicode"},
    {"{'\\udc00':1}", "invalid Unicode"},
    {"{'\\u00E9\\u20ac\\ud83d\\ude00\\/':5}", "array '\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80/': it must be an object"},
    {"{'a':{'\\u0000':1}}", "NUL byte in object key"},
    {"{'a':[01]}", "invalid token"},
    {"{'a':[1.]}", "invalid token"},
    {"{'a':[1e+]}", "invalid token"},
    {"{'a':[1,]}", "at its byte 9: unexpected token near ']'"},
    {"{'a':[\x1b]}", "invalid token near '\\x1b'"},
    {"{'a':[tru]}", "invalid token"},
    {"{'a':[9223372036854775808]}", "too big"},
    {"{'a':[-9223372036854775808, -0.5E-3, true, false, null, {}]}", "it must be an object"},
    {"{" SOUND ",}", "expected a name"},
    {"{'a' 1}", "expected a colon"},
    {"{" SOUND, "expected a comma or a closing brace at its end"},
    {"{" SOUND "}x", "expected only padding"},
};

START_TEST(bad_header)
{
    bytes b = file_of(bad_headers[_i].header, 0, BYTES("12345678"));
    expect_bad_file(b.at, b.size, NDE_ERROR_FORMAT, bad_headers[_i].cause);
}
END_TEST

START_TEST(nul_after_a_number)
{
    expect_bad_file(BYTES("\x0a\0\0\0\0\0\0\0{\"a\":[1\0]}"), NDE_ERROR_FORMAT, "its byte 7 is NUL");
}
END_TEST

START_TEST(sizes_over_the_limits)
{
    expect_bad_file(BYTES("\x01\xe1\xf5\x05\0\0\0\0{}"), NDE_ERROR_FORMAT, "100000001 bytes, over the limit");
    expect_bad_file(BYTES("\xff\xff\xff\xff\xff\xff\xff\xff{}"), NDE_ERROR_FORMAT, "over the limit");
    expect_bad_file(BYTES("\x00\xe1\xf5\x05\0\0\0\0{}"), NDE_ERROR_FORMAT, "too short");

    static char long_entry[8 + 0x10100] = "\x00\x01\x01\0\0\0\0\0{\"a\":[";
    memset(long_entry + 14, ' ', sizeof long_entry - 14);
    expect_bad_file(long_entry, sizeof long_entry, NDE_ERROR_FORMAT, "an entry is over the limit of 65536 bytes");
}
END_TEST

START_TEST(saves_in_order_with_every_array_aligned)
{
    nde_save_options options = {sizeof options, NDE_FILE_SAFETENSORS,
                                .metadata_keys = (const char *[]){"k", "\xc3\xa9"},
                                .metadata_values = (const char *[]){"\"\n", "\xc0\x80"}, .metadata_count = 2};
    nde_scope *s = open_scope(NULL);
    nde_array *arrays[] = {vector_of(s, NDE_UINT8, 7), array_of(s, NDE_INT16, NUMBERS(258, -2), NDE_SHAPE(2, 1)),
                           nde_int(s, 1)};
    bytes want =
        file_of("{'__metadata__':{'k':'\\'\\n','\xc3\xa9':'\\u0000'}," ENTRY("z", "U8", "1", "12,13") "," ENTRY(
                    "\\\\", "I16", "2,1", "8,12") "," ENTRY("a", "I64", "", "0,8") "}",
                0, BYTES("\x01\0\0\0\0\0\0\0\x02\x01\xfe\xff\x07"));
    expect_saved_as(s, &want, (const char *[]){"z", "\\", "a"}, arrays, 3, &options);
    close_scope(s);
}
END_TEST

START_TEST(metadata_is_not_held_to_the_limit_of_an_entry)
{
    static char value[300000];
    for (size_t i = 0; i + 1 < sizeof value; i++)
        value[i] = "[{\"\\"[i % 4];
    nde_save_options options = {sizeof options, NDE_FILE_SAFETENSORS, .metadata_keys = (const char *[]){"graph"},
                                .metadata_values = (const char *[]){value}, .metadata_count = 1};
    temp_file path = temp_file_of(NULL, 0);
    nde_scope *s = open_scope(NULL);

    nde_save(s, path.path, NULL, NULL, 0, &options);

    nde_file *file = nde_file_open(s, path.path, NULL);
    ck_assert_msg(file != NULL, "%s", nde_scope_message(s));
    ck_assert(strcmp(nde_file_metadata(file, "graph"), value) == 0);
    nde_file_close(file);
    remove_temp_file(&path);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, unaligned_offsets, 0, 2);
    tcase_add_test(tc, names_metadata_and_spellings);
    tcase_add_loop_test(tc, a_header_size_may_look_like_a_magic_number, 0, COUNT(deceptive_sizes));
    tcase_add_loop_test(tc, bad_header, 0, COUNT(bad_headers));
    tcase_add_test(tc, nul_after_a_number);
    tcase_add_test(tc, sizes_over_the_limits);
    tcase_add_test(tc, saves_in_order_with_every_array_aligned);
    tcase_add_test(tc, metadata_is_not_held_to_the_limit_of_an_entry);
}

/* .npz, against archives put together by hand. */
#include "io/archive_bytes.h"

#define NPY(length, descr, order, shape)                                                                               \
    "\x93NUMPY\x01\x00" length "\x00{'descr':'" descr "','fortran_order':" order ",'shape':" shape "}\n"
#define PAIR NPY("\x33", ">i2", "False", "(2,)") "\x01\x02\xff\xfe"

START_TEST(stored_deflated_and_zip64)
{
    int method = _i % 2 ? DEFLATED : STORED;
    const member members[] = {
        {"z.npy", BYTES(PAIR), .method = method, .is_zip64 = _i / 2},
        {"folder/", BYTES(""), .method = STORED},
        {"folder/\xc3\xa9.npy.npy", BYTES(NPY("\x33", "|u1", "True", "(2,3)") "\1\2\3\4\5\6"), .method = method},
        {"\x82", BYTES(PAIR), .method = method}, /* the same letter in the old code page */
    };
    bytes b = archive_of(members, COUNT(members));
    nde_scope *s = open_scope(NULL);

    nde_file *file = open_bytes(s, &b);

    ck_assert_int_eq(nde_file_format_of(file), NDE_FILE_NPZ);
    ck_assert_int_eq(nde_file_count(file), 3);
    expect_vector(s, nde_file_load_at(s, file, 0), NDE_INT16, 258, -2);
    expect_array(s, nde_file_load(s, file, "folder/\xc3\xa9.npy"), NDE_UINT8, NUMBERS(1, 3, 5, 2, 4, 6),
                 NDE_SHAPE(2, 3));
    expect_vector(s, nde_file_load(s, file, "\xc3\xa9"), NDE_INT16, 258, -2);
    nde_file_close(file);
    close_scope(s);
}
END_TEST

START_TEST(other_members_do_not_hide_the_arrays)
{
    const member members[] = {
        {"objects.npy", BYTES(NPY("\x32", "|O", "False", "(1,)") "\x80\x04"), .method = STORED},
        {"notes.txt", BYTES("Taken on Monday."), .method = STORED},
        {"empty", BYTES(""), .method = STORED},
        {"secret.npy", BYTES(PAIR), .flags = 1},
        {"packed.npy", BYTES(PAIR), .method = 98},
        {"x.npy", BYTES(PAIR), .method = STORED},
    };
    bytes b = archive_of(members, COUNT(members));
    nde_scope *s = open_scope(NULL);

    nde_file *file = open_bytes(s, &b);

    expect_refusal(s, nde_file_load(s, file, "objects"), NDE_ERROR_DTYPE, "array 'objects': it holds pickled objects");
    expect_refusal(s, nde_file_load(s, file, "notes.txt"), NDE_ERROR_FORMAT, "not a .npy file");
    expect_vector(s, nde_file_load(s, file, "x"), NDE_INT16, 258, -2);
    nde_file_close(file);
    close_scope(s);
}
END_TEST

#define SEVEN NPY("\x31", "|u1", "False", "()") "\7"

START_TEST(a_repeated_name_means_its_last_member)
{
    const member members[] = {
        {"b.npy", BYTES(PAIR), .method = 98},      {"a", BYTES(SEVEN), .method = STORED},
        {"b.npy", BYTES(SEVEN), .method = STORED}, {"a.npy", BYTES(PAIR), .method = STORED},
        {"b.npy", BYTES(PAIR), .method = STORED},  {"c.npy", BYTES(SEVEN), .method = STORED},
    };
    bytes b = archive_of(members, COUNT(members));
    nde_scope *s = open_scope(NULL);

    nde_file *file = open_bytes(s, &b);

    ck_assert_int_eq(nde_file_count(file), 3);
    ck_assert_str_eq(nde_file_name(file, 0), "b");
    expect_vector(s, nde_file_load(s, file, "b"), NDE_INT16, 258, -2);
    expect_scalar(s, nde_file_load(s, file, "a"), NDE_UINT8, 7);
    expect_scalar(s, nde_file_load(s, file, "c"), NDE_UINT8, 7);
    nde_file_close(file);
    close_scope(s);
}
END_TEST

/* Each follows a sound member named "a.npy". */
static const struct bad_member {
    member member;
    const char *cause;
} bad_members[] = {
    {{"b.npy", BYTES(PAIR), .checksum_error = 1}, "array 'b': the archive is damaged: the checksum is wrong"},
    {{"b.npy", BYTES(PAIR), .method = DEFLATED, .checksum_error = 1}, "the checksum is wrong"},
    {{"b.npy", PAIR, sizeof PAIR - 2, .method = STORED}, "too short: it has 3 of the 4 bytes"},
    {{"b.npy", PAIR, sizeof PAIR - 2, .method = DEFLATED, .size_error = 1}, "too short"},
    {{"b.npy", BYTES(PAIR "x"), .method = DEFLATED, .size_error = -1}, "longer than the size that it declares"},
    {{"b.npy", BYTES(PAIR "xy"), .method = STORED}, "2 stray bytes"},
    {{"b.npy", BYTES(PAIR), .size_error = 1}, "65 bytes cannot hold the 66"},
    {{"b.npy", BYTES(PAIR), .method = DEFLATED, .is_zip64 = true, .size_error = INT64_C(1) << 40}, "cannot hold"},
    {{"b.npy", BYTES(PAIR), .size_error = 250, .packed_size_error = 250}, "overlap or are out of range"},
    {{"b.npy", BYTES(PAIR), .flags = 1}, "it is encrypted"},
    {{"b.npy", BYTES(PAIR), .method = 98}, "array 'b': it is compressed with PPMd (zip method 98)"},
    {{"b.npy", BYTES(NPY("\x33", "<i2", "False", "[2,]")), .method = STORED}, "array 'b': bad header"},
    {{"model/data.pkl", BYTES("\x80\x02"), .method = STORED}, "PyTorch checkpoint of pickled objects"},
};

START_TEST(bad_member)
{
    bytes b = archive_of((member[]){{"a.npy", BYTES(PAIR), .method = STORED}, bad_members[_i].member}, 2);
    expect_bad_file(b.at, b.size, NDE_ERROR_FORMAT, bad_members[_i].cause);
}
END_TEST

START_TEST(the_limit_on_decompression_counts_all_deflated_members)
{
    const member members[] = {{"a.npy", BYTES(PAIR), .method = DEFLATED},
                              {"b.npy", BYTES(PAIR), .method = STORED},
                              {"c.npy", BYTES(PAIR), .method = DEFLATED}};
    bytes b = archive_of(members, COUNT(members));
    nde_scope *s = open_scope(NULL);
    nde_load_options options = {sizeof options, .max_decompressed_bytes = 129};

    ck_assert_ptr_null(nde_file_open_memory(s, b.at, b.size, &options));
    expect_error(s, NDE_ERROR_FORMAT, "decompress to 130 bytes, over the limit of 129");
    options.max_decompressed_bytes = 130;
    nde_file_close(nde_file_open_memory(s, b.at, b.size, &options));
    close_scope(s);
}
END_TEST

START_TEST(compressing_makes_it_smaller)
{
    nde_scope *s = open_scope(NULL);
    nde_array *zeros = nde_zeros(s, NDE_UINT8, NDE_SHAPE(100000));
    nde_save_options options = {sizeof options, NDE_FILE_NPZ, .compress = _i};
    size_t size = 0;
    nde_free_saved(nde_save_memory(s, &size, NULL, &zeros, 1, &options));
    ck_assert_msg(_i ? size < 1000 : size > 100000, "%zu bytes", size);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, stored_deflated_and_zip64, 0, 4);
    tcase_add_test(tc, other_members_do_not_hide_the_arrays);
    tcase_add_test(tc, a_repeated_name_means_its_last_member);
    tcase_add_loop_test(tc, bad_member, 0, COUNT(bad_members));
    tcase_add_test(tc, the_limit_on_decompression_counts_all_deflated_members);
    tcase_add_loop_test(tc, compressing_makes_it_smaller, 0, 2);
}

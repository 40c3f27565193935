/* The nde command, on files of arrays. */
#include "io/running_nde.h"

static void make_model(void)
{
    folder = temp_folder();
    nde_scope *s = nde_scope_open(NULL);
    nde_array *arrays[] = {array_of(s, NDE_INT32, NUMBERS(2, 4, 4, 4, 5, 5, 7, 9), NDE_SHAPE(2, 4)),
                           vector_of(s, NDE_FLOAT16, 1, __builtin_nan("")), nde_zeros(s, NDE_BOOL, NDE_SHAPE(0))};
    nde_save_options options = {sizeof options, .metadata_keys = (const char *[]){"by"},
                                .metadata_values = (const char *[]){"a\nb"}, .metadata_count = 1};
    nde_save(s, path_in(&folder, "model", "safetensors").path, (const char *[]){"arg:w", "\xc3\xa9", "\x1b[\xc2\x9b\\"},
             arrays, 3, &options);
    close_scope(s);
}

#define ROWS                                                                                                           \
    "arg:w            int32     (2, 4)\n"                                                                              \
    "\xc3\xa9                float16   (2,)\n"                                                                         \
    "\\x1b[\\xc2\\x9b\\\\  bool      (0,)\n"

START_TEST(lists_with_control_characters_escaped)
{
    expect_run("list model.safetensors", 0, ROWS "metadata by: a\\x0ab\nsafetensors: 3 arrays, 36 B\n", true);
}
END_TEST

START_TEST(devices_begin_with_the_cpu)
{
    expect_run("devices", 0, "cpu: CPU (", false);
    expect_run("devices extra", 2, "too many arguments for devices", false);
}
END_TEST

START_TEST(shows_an_array_and_its_statistics)
{
    expect_run("show model.safetensors arg:w", 0,
               "arg:w  int32  (2, 4)\n[[2 4 4 4]\n [5 5 7 9]]\ncount 8\nmin   2\nmax   9\nmean  5\nstd   2\n", true);
    expect_run("show model.safetensors \xc3\xa9", 0, "mean  nan\nstd   nan\nNaNs  1\n", false);
    expect_run("show model.safetensors '\x1b[\xc2\x9b\\'", 0, "(0,)\n[]\ncount 0\n", false);
}
END_TEST

START_TEST(sparse_records)
{
    nde_scope *s = nde_scope_open(NULL);
    nde_array *arrays[] = {nde_to_sparse(s, array_of(s, NDE_INT32, NUMBERS(0, 3, 0, 5, 0, 0), NDE_SHAPE(2, 3))),
                           nde_from_rows(s, vector_of(s, NDE_INT64, 7), vector_of(s, NDE_INT8, 4), 1000)};
    nde_save(s, path_in(&folder, "sparse", "params").path, (const char *[]){"m", "r"}, arrays, 2, NULL);
    close_scope(s);
    expect_run("convert sparse.params again.params", 0, "", true);
    expect_run("list again.params", 0,
               "m  int32     (2, 3)  csr\nr  int8      (1000,)  row_sparse\nparams: 2 arrays, 57 B\n", true);
    expect_run(
        "show again.params m", 0,
        "m  int32  (2, 3)  csr\nrow starts:\n[0 1 2]\ncolumns:\n[1 0]\nstored values:\n[3 5]\ncount 2\nmin   3\n",
        false);
    expect_run("show again.params r", 0, "row_sparse\nrows:\n[7]\nstored values:\n[4]\n", false);
    expect_run("convert sparse.params dense.npz", 1, "array 'm': it is sparse, which .npz cannot hold", false);
}
END_TEST

START_TEST(converts)
{
    expect_run("convert model.safetensors model.PARAMS", 0, "lacks the metadata", false);
    expect_run("list model.PARAMS", 0, ROWS "params: 3 arrays, 36 B\n", true);
    expect_run("convert -c model.PARAMS w.npz arg:w", 0, "", true);
    expect_run("convert w.npz w.npy", 0, "", true);
    expect_run("convert model.safetensors model.safetensors arg:w", 0, "", true);
    expect_run("list model.safetensors", 0, "metadata by: a\\x0ab\nsafetensors: 1 array, 32 B\n", false);

    nde_scope *s = nde_scope_open(NULL);
    expect_array(s, nde_load_npy(s, path_in(&folder, "w", "npy").path), NDE_INT32, NUMBERS(2, 4, 4, 4, 5, 5, 7, 9),
                 NDE_SHAPE(2, 4));
    close_scope(s);
}
END_TEST

/* E5M2 has a sign, five bits of exponent with a bias of 15, and two of fraction: these are 1.5 and -4. */
START_TEST(converts_dtypes_on_request)
{
    static const char header[] = "{\"q\":{\"dtype\":\"F8_E5M2\",\"shape\":[2],\"data_offsets\":[0,2]}}";
    const unsigned char length[8] = {sizeof header - 1};
    FILE *file = fopen(path_in(&folder, "fp8", "safetensors").path, "wb");
    ck_assert(file && fwrite(length, sizeof length, 1, file) && fprintf(file, "%s\x3e\xc4", header) > 0);
    ck_assert_int_eq(fclose(file), 0);

    expect_run("list fp8.safetensors", 0, "(to nde, --convert-dtypes;", false);
    expect_run("show fp8.safetensors", 1, "(to nde, --convert-dtypes;", false);
    expect_run("convert fp8.safetensors q.npy", 1, "(to nde, --convert-dtypes;", false);
    expect_run("list --convert-dtypes fp8.safetensors", 0, "q  float16   (2,)\n", false);
    expect_run("show --convert-dtypes fp8.safetensors", 0, "q  float16  (2,)\n[ 1.5 -4. ]\n", false);
    expect_run("convert --convert-dtypes fp8.safetensors q.npy", 0, "", true);
    expect_run("show q.npy", 0, "float16  (2,)\n[ 1.5 -4. ]\n", false);
    expect_run("devices --convert-dtypes", 2, "devices does not take", false);
}
END_TEST

START_TEST(shows_progress_on_a_large_file)
{
    temp_file large = temp_npy_file(1, "{'descr': '<u8', 'fortran_order': False, 'shape': (4194304,)}", NULL, 0);
    ck_assert_int_eq(truncate(large.path, 128 + (32 << 20)), 0);
    ck_assert_int_eq(rename(large.path, path_in(&folder, "large", "npy").path), 0);
    expect_run("convert large.npy large.params", 0, "writing 32.0 MiB: 87%\nwriting 32.0 MiB: 100%\n", false);
}
END_TEST

START_TEST(says_what_is_wrong)
{
    expect_run("--help", 0, "nde convert SOURCE TARGET", false);
    expect_run("--version", 0, "nde " NDE_VERSION "\n", true);
    expect_run("--help >&-", 1, "cannot write the output", false);
    expect_run("", 2, "usage:", false);
    expect_run("print x", 2, "'print' is not a command", false);
    expect_run("list -c x", 2, "list does not take --compress", false);
    expect_run("convert x", 2, "too few arguments", false);
    expect_run("list 'a\x1b.npy'", 1, "a\\x1b.npy: cannot open it: No such file or directory\n", false);
    expect_run("show model.safetensors", 1, "has 3 arrays: name one", false);
    expect_run("show model.safetensors v", 1, "is named 'v'", false);
    expect_run("convert model.safetensors x.npy", 1, "can hold one array, not 3", false);
    expect_run("convert model.safetensors x.bin", 1, "the extension must be", false);
    expect_run("list model.safetensors >&-", 1, "cannot write the output", false);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_checked_fixture(tc, make_model, remove_folder);
    tcase_add_test(tc, lists_with_control_characters_escaped);
    tcase_add_test(tc, devices_begin_with_the_cpu);
    tcase_add_test(tc, shows_an_array_and_its_statistics);
    tcase_add_test(tc, converts);
    tcase_add_test(tc, converts_dtypes_on_request);
    tcase_add_test(tc, sparse_records);
    tcase_add_test(tc, shows_progress_on_a_large_file);
    tcase_add_test(tc, says_what_is_wrong);
}

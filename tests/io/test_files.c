/* What holds for every format. */
#include "io/file_bytes.h"
#include "support/engines.h"

#include <pthread.h>
#include <unistd.h>

static const struct kind {
    nde_file_format format;
    bool compress;
} kinds[] = {{NDE_FILE_NPY, false},
             {NDE_FILE_SAFETENSORS, false},
             {NDE_FILE_PARAMS, false},
             {NDE_FILE_NPZ, false},
             {NDE_FILE_NPZ, true}};
enum { N_MAPPABLE_KINDS = 3, N_UNCOMPRESSED_KINDS = 4 };

static nde_save_options options_of(int kind)
{
    return (nde_save_options){sizeof(nde_save_options), kinds[kind].format, .compress = kinds[kind].compress};
}

static temp_file saved(nde_scope *s, int kind, nde_array *a)
{
    temp_file path = temp_file_of(NULL, 0);
    nde_save_options options = options_of(kind);
    ck_assert_msg(nde_save(s, path.path, NULL, &a, 1, &options) == NDE_OK, "%s", nde_scope_message(s));
    return path;
}

static void expect_bits(nde_scope *s, nde_array *a, const void *want, int64_t count, nde_dtype dtype)
{
    size_t size = (size_t)(count * nde_dtype_size(dtype));
    char *got = malloc(size + 1);
    bool same = nde_read(s, a, got, count, dtype) == NDE_OK && memcmp(got, want, size) == 0;
    free(got);
    ck_assert_msg(same, "wrong %s elements. %s", nde_dtype_name(dtype), nde_scope_message(s));
}

START_TEST(every_dtype_and_shape_keeps_its_bits)
{
    static const int_list shapes[] = {EMPTY_LIST, LIST(6), LIST(2, 1, 3), LIST(3, 0)};
    unsigned char bits[48];
    for (size_t i = 0; i < sizeof bits; i++)
        bits[i] = (unsigned char)(0xff - i / 2 * (i % 3)); /* among them NaNs with payloads */
    nde_save_options options = options_of(_i);
    nde_scope *s = open_scope(NULL);
    bool is_numpy = options.format == NDE_FILE_NPY || options.format == NDE_FILE_NPZ;
    for (nde_dtype dtype = 0; dtype <= (is_numpy ? NDE_UINT64 : NDE_BFLOAT16); dtype++) {
        const void *want = dtype == NDE_BOOL ? (const void *)"\1\0\0\1\1\0" : bits;
        for (int i = 0; i < COUNT(shapes); i++) {
            int64_t count = i == 0 ? 1 : i == 3 ? 0 : 6;
            nde_array *a = nde_from_host(s, want, count, dtype, ITEMS(shapes[i]));
            size_t size;
            void *data = nde_save_memory(s, &size, NULL, &a, 1, &options);
            nde_file *file = nde_file_open_memory(s, data, size, NULL);
            ck_assert_msg(nde_file_format_of(file) == options.format, "%s", nde_scope_message(s));
            ck_assert_int_eq(nde_file_dtype(file, 0), dtype);
            ck_assert_int_eq(nde_file_ndim(file, 0), shapes[i].count);
            ck_assert_mem_eq(nde_file_shape(file, 0), shapes[i].at, (size_t)shapes[i].count * sizeof(int64_t));
            nde_array *loaded = nde_file_load(s, file, "0");
            nde_file_close(file);
            nde_free_saved(data);
            ck_assert_int_eq(nde_ndim(loaded), shapes[i].count);
            ck_assert_int_eq(nde_device_of(loaded), test_device());
            expect_bits(s, loaded, want, count, dtype);
        }
    }
    close_scope(s);
}
END_TEST

START_TEST(npy_is_saved_as_numpy_saves_it)
{
    bytes want = {0};
    want.size = (size_t)sprintf(want.at, "\x93NUMPY\x01%c\x76%c%-117s\n", 0, 0,
                                "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }");
    PUT16(&want, 258, -2);
    nde_scope *s = open_scope(NULL);
    nde_save_options options = {sizeof options, .format = NDE_FILE_NPY};
    expect_saved_as(s, &want, NULL, (nde_array *[]){vector_of(s, NDE_INT16, 258, -2)}, 1, &options);
    close_scope(s);
}
END_TEST

typedef struct watcher {
    int64_t n_calls, done, total, stop_after;
} watcher;

static nde_status watch(void *context, int64_t done, int64_t total)
{
    watcher *w = context;
    ck_assert(done > w->done && done <= total);
    w->n_calls++, w->done = done, w->total = total;
    return w->n_calls == w->stop_after ? NDE_ERROR_TASK : NDE_OK;
}

/* Its rows are longer than a piece, and it spans several chunks. */
START_TEST(a_large_view_is_saved_in_pieces_and_held_once)
{
    enum { PLANES = 2, ROWS = 2, COLUMNS = 300007, SIZE = PLANES * ROWS * COLUMNS, BYTES = SIZE * 8 };
    int64_t *elements = malloc(BYTES);
    for (int64_t i = 0; i < SIZE; i++)
        elements[i] = SIZE - 1 - i;
    nde_engine_config config = config_with_threads(3);
    nde_scope *s = open_scope_with(&config);
    nde_array *reversed =
        nde_slice(s, nde_from_host(s, elements, SIZE, NDE_INT64, NDE_SHAPE(SIZE)), 0, NDE_NONE, NDE_NONE, -1);
    nde_array *a = nde_reshape(s, reversed, NDE_SHAPE(PLANES, ROWS, COLUMNS));
    temp_file path = temp_file_of(NULL, 0);
    watcher saving = {0}, loading = {0};
    nde_save_options options = options_of(_i);
    options.progress = watch, options.progress_context = &saving;

    int64_t baseline = start_measuring_memory(s);
    nde_save(s, path.path, NULL, &a, 1, &options);
    ck_assert_int_lt(peak_bytes_above(s, baseline), BYTES / 2);
    baseline = start_measuring_memory(s);
    nde_file *file =
        nde_file_open(s, path.path, &(nde_load_options){sizeof(nde_load_options), .progress = watch, &loading});
    nde_array *loaded = nde_file_load_at(s, file, 0);
    ck_assert_int_le(peak_bytes_above(s, baseline), BYTES);

    for (int64_t i = 0; i < SIZE; i++)
        elements[i] = i;
    expect_bits(s, loaded, elements, SIZE, NDE_INT64);
    ck_assert(saving.n_calls > 1 && saving.done == BYTES && saving.total == BYTES);
    ck_assert(loading.done == BYTES && loading.total == BYTES);
    loading = (watcher){.stop_after = 1};
    expect_refusal(s, nde_file_load_at(s, file, 0), NDE_ERROR_TASK, "the progress function stopped it");
    nde_file_close(file);
    remove_temp_file(&path);
    free(elements);
    close_scope(s);
}
END_TEST

static nde_status overwrite(void *array, int64_t done, int64_t total)
{
    (void)total;
    nde_scope *s = open_scope(NULL);
    nde_assign(s, nde_slice(s, array, 0, -1, NDE_NONE, 1), nde_int(s, done));
    return nde_scope_close(s);
}

START_TEST(a_write_during_a_save_does_not_tear_the_array)
{
    nde_scope *s = open_scope(NULL);
    nde_array *a = nde_zeros(s, NDE_INT64, NDE_SHAPE(600000));
    nde_save_options options = {sizeof options, NDE_FILE_NPY, .progress = overwrite, .progress_context = a};
    size_t size;

    char *data = nde_save_memory(s, &size, NULL, &a, 1, &options);

    ck_assert_msg(data != NULL, "%s", nde_scope_message(s));
    ck_assert_mem_eq(data + size - 8, &(int64_t){0}, 8);
    expect_vector(s, nde_slice(s, a, 0, -1, NDE_NONE, 1), NDE_INT64, 4800000);
    nde_free_saved(data);
    close_scope(s);
}
END_TEST

START_TEST(every_proper_prefix_is_too_short)
{
    nde_scope *s = open_scope(NULL);
    nde_array *a = vector_of(s, NDE_INT32, 0, 1, 2, 3);
    nde_save_options options = options_of(_i);
    size_t size;
    void *data = nde_save_memory(s, &size, (const char *[]){"a"}, &a, 1, &options);
    ck_assert_uint_gt(size, 16);
    while (size-- > 0) {
        ck_assert_ptr_null(nde_file_open_memory(s, data, size, NULL));
        expect_error(s, NDE_ERROR_FORMAT, "the file is too short");
    }
    nde_free_saved(data);
    close_scope(s);
}
END_TEST

START_TEST(other_files_are_named)
{
    expect_bad_file(BYTES("version https://git-lfs.github.com/spec/v1\n"), NDE_ERROR_FORMAT, "Git LFS pointer");
    expect_bad_file(BYTES("\n<!DOCTYPE html><html>"), NDE_ERROR_FORMAT, "HTML page");
    expect_bad_file(BYTES("\x80\x04\x95\x10\0\0\0\0\0\0\0}"), NDE_ERROR_FORMAT, "pickle");
    expect_bad_file(BYTES("{\"node\":{}}"), NDE_ERROR_FORMAT, "JSON text");
    expect_bad_file(BYTES("1,2,3\n4,5,6\n"), NDE_ERROR_FORMAT, "wrong magic \"1,2,3\\x0a4,\"");
}
END_TEST

START_TEST(a_mapped_array_outlives_its_file_and_a_save_over_it)
{
    nde_scope *s = nde_scope_open(NULL);
    temp_file path = saved(s, _i, vector_of(s, NDE_INT32, 1, 2, 3));
    int64_t baseline = start_measuring_memory(s);

    nde_array *mapped = load_first(s, path.path, true);

    ck_assert_int_eq(peak_bytes_above(s, baseline), 0);
    ck_assert_int_eq(nde_assign(s, mapped, nde_int(s, 0)), NDE_ERROR_READ_ONLY);
    nde_scope_clear_error(s);
    nde_save_options options = options_of(_i);
    nde_save(s, path.path, NULL, (nde_array *[]){nde_slice(s, mapped, 0, NDE_NONE, NDE_NONE, -1)}, 1, &options);
    expect_vector(s, load_first(s, path.path, true), NDE_INT32, 3, 2, 1);
    remove_temp_file(&path);
    expect_vector(s, mapped, NDE_INT32, 1, 2, 3);
    close_scope(s);
}
END_TEST

START_TEST(mapping_gives_the_values_that_reading_does)
{
    temp_file paths[] = {
        temp_npy_file(1, "{'descr': '>i2', 'fortran_order': False, 'shape': (2,)}", BYTES("\x01\x02\xff\xfe")),
        temp_npy_file(1, "{'descr': '|b1', 'fortran_order': False, 'shape': (2,)}", BYTES("\x02\x00")),
        temp_npy_file(1, "{'descr': '|u1', 'fortran_order': True, 'shape': (2, 3)}", BYTES("\1\2\3\4\5\6")),
        temp_npy_file(1, "{'descr': '<f8', 'fortran_order': False, 'shape': (0,)}", NULL, 0),
    };
    nde_scope *s = open_scope(NULL);
    expect_vector(s, load_first(s, paths[0].path, _i), NDE_INT16, 258, -2);
    expect_bits(s, load_first(s, paths[1].path, _i), "\1\0", 2, NDE_BOOL);
    expect_array(s, load_first(s, paths[2].path, _i), NDE_UINT8, NUMBERS(1, 3, 5, 2, 4, 6), NDE_SHAPE(2, 3));
    expect_array(s, load_first(s, paths[3].path, _i), NDE_FLOAT64, NUMBERS(0), NDE_SHAPE(0));
    for (int i = 0; i < COUNT(paths); i++)
        remove_temp_file(&paths[i]);
    close_scope(s);
}
END_TEST

START_TEST(a_file_that_shrinks_while_open_is_an_error)
{
    nde_scope *s = open_scope(NULL);
    temp_file path = saved(s, _i / 2, vector_of(s, NDE_INT32, 1, 2, 3));
    nde_file *file = nde_file_open(s, path.path, &(nde_load_options){sizeof(nde_load_options), .map = _i % 2});
    ck_assert_int_eq(truncate(path.path, 0), 0);
    expect_refusal(s, nde_file_load_at(s, file, 0), NDE_ERROR_IO, "it shrank while it was open");
    nde_file_close(file);
    remove_temp_file(&path);
    close_scope(s);
}
END_TEST

enum { N_NUMBERED = 300 };

/* Gives the file back if each array holds its own number. */
static void *load_all_numbered(void *file)
{
    nde_scope *s = nde_scope_open(NULL);
    bool ok = true;
    for (int64_t i = 0; i < N_NUMBERED; i++) {
        int64_t value = -1;
        NDE_READ(s, nde_file_load(s, file, nde_file_name(file, i)), &value, 1);
        ok &= value == i;
    }
    nde_scope_close(s);
    return ok ? file : NULL;
}

START_TEST(threads_share_a_file_of_many_arrays)
{
    nde_scope *s = nde_scope_open(NULL);
    nde_array *arrays[N_NUMBERED];
    for (int i = 0; i < N_NUMBERED; i++)
        arrays[i] = nde_int(s, i);
    temp_file path = temp_file_of(NULL, 0);
    nde_save_options options = options_of(_i);
    nde_save(s, path.path, NULL, arrays, N_NUMBERED, &options);
    nde_file *file = nde_file_open(s, path.path, NULL);
    ck_assert_msg(nde_file_find(file, "299") == 299, "%s", nde_scope_message(s));

    pthread_t other;
    void *others_result;
    ck_assert_int_eq(pthread_create(&other, NULL, load_all_numbered, file), 0);
    ck_assert_ptr_eq(load_all_numbered(file), file);
    pthread_join(other, &others_result);
    ck_assert_ptr_eq(others_result, file);
    nde_file_close(file);
    remove_temp_file(&path);
    close_scope(s);
}
END_TEST

START_TEST(a_file_may_hold_no_arrays)
{
    nde_scope *s = open_scope(NULL);
    nde_save_options options = options_of(_i);
    size_t size;
    void *data = nde_save_memory(s, &size, NULL, NULL, 0, &options);
    nde_file *file = nde_file_open_memory(s, data, size, NULL);
    ck_assert_msg(nde_file_count(file) == 0, "%s", nde_scope_message(s));
    ck_assert_int_eq(nde_file_find(file, "0"), -1);
    nde_file_close(file);
    nde_free_saved(data);
    close_scope(s);
}
END_TEST

START_TEST(formats_by_extension)
{
    ck_assert_int_eq(nde_file_format_for_path("a.b/c.NPY"), NDE_FILE_NPY);
    ck_assert_int_eq(nde_file_format_for_path("c.npy.nPz"), NDE_FILE_NPZ);
    ck_assert_int_eq(nde_file_format_for_path("c.SafeTensors"), NDE_FILE_SAFETENSORS);
    ck_assert_int_eq(nde_file_format_for_path(".params"), NDE_FILE_PARAMS);
    const char *const others[] = {"npy", "a.npy/b", "a.npyx", "a.np", "", NULL};
    for (int i = 0; i < COUNT(others); i++)
        ck_assert_int_eq(nde_file_format_for_path(others[i]), 0);
    ck_assert_ptr_null(nde_file_format_name(5));
}
END_TEST

START_TEST(bad_calls_to_load)
{
    nde_scope *s = open_scope(NULL);
    nde_file *file = nde_file_open(s, "examples/data/digits.npy", NULL);
    expect_refusal(s, nde_file_load(s, file, "x"), NDE_ERROR_NOT_FOUND,
                   "digits.npy: none of its 1 arrays is named 'x'");
    expect_refusal(s, nde_file_load(s, file, NULL), NDE_ERROR_ARGUMENT, "the name is NULL");
    expect_refusal(s, nde_file_load_at(s, file, 1), NDE_ERROR_INDEX, "index 1 is out of range");
    expect_refusal(s, nde_file_load_at(s, NULL, 0), NDE_ERROR_ARGUMENT, "the file is NULL");
    ck_assert(!nde_file_name(file, -1) && !nde_file_shape(NULL, 0) && nde_file_ndim(file, 1) == -1);
    ck_assert(!nde_file_load_at(NULL, file, 0) && !nde_file_metadata_key(file, 0) && !nde_file_metadata(NULL, "k"));
    nde_file_close(file);

    ck_assert_ptr_null(nde_file_open(s, "tests/io/missing.npz", NULL));
    expect_error(s, NDE_ERROR_IO, "file_open: tests/io/missing.npz: cannot open it: No such file");
    ck_assert_ptr_null(nde_file_open(s, "examples/data/digits.npy", &(nde_load_options){0}));
    expect_error(s, NDE_ERROR_ARGUMENT, "the options have a size of 0");
    static nde_load_options before_zeros[1000];
    before_zeros[0].size = sizeof before_zeros;
    ck_assert_ptr_null(nde_file_open(s, "examples/data/digits.npy", before_zeros));
    expect_error(s, NDE_ERROR_ARGUMENT, "the options have a size of");
    ck_assert_ptr_null(nde_file_open_memory(s, NULL, 1, NULL));
    expect_error(s, NDE_ERROR_ARGUMENT, "the buffer is NULL");
    close_scope(s);
}
END_TEST

static const char *const twice[] = {"a", "a"}, *const keys[] = {"k"};

static const struct bad_save {
    const char *extension;
    const char *const *names;
    int64_t count;
    nde_save_options options;
    const char *cause;
} bad_saves[] = {
    {"txt", NULL, 1, {0}, "the extension must be"},
    {"npy", NULL, 1, {.format = 9}, "9, which is no format"},
    {"npy", NULL, 2, {0}, ".npy holds one array, not 2"},
    {"npz", NULL, -1, {0}, "a count of -1"},
    {"params", NULL, 3, {0}, "array '2': it is NULL"},
    {"params", twice, 2, {0}, "the name 'a' is repeated"},
    {"params", (const char *const[]){NULL}, 1, {0}, "name 0 is NULL"},
    {"params", NULL, 1, {.compress = true}, "cannot be compressed"},
    {"npz", NULL, 1, {.metadata_keys = keys, keys, 1}, "has no metadata"},
    {"npz", (const char *const[]){"\xc0\x80"}, 1, {0}, "has a NUL"},
    {"safetensors", NULL, 1, {.metadata_keys = twice, twice, 2}, "the metadata key 'a' is repeated"},
    {"safetensors", NULL, 1, {.metadata_keys = keys, NULL, 1}, "metadata value 0 is NULL"},
    {"safetensors", (const char *const[]){"__metadata__"}, 1, {0}, "for itself"},
    {"safetensors", (const char *const[]){"\xed\xa0\x80"}, 1, {0}, "is not UTF-8"},
};

START_TEST(a_bad_save_leaves_no_file)
{
    const struct bad_save *c = &bad_saves[_i];
    temp_file folder = temp_folder(), path = path_in(&folder, "x", c->extension);
    nde_scope *s = open_scope(NULL);
    nde_save_options options = c->options;
    options.size = sizeof options;
    nde_save(s, path.path, c->names, (nde_array *[]){nde_int(s, 1), nde_int(s, 2), NULL}, c->count, &options);
    expect_error(s, NDE_ERROR_ARGUMENT, c->cause);
    ck_assert_int_eq(rmdir(folder.path), 0);
    close_scope(s);
}
END_TEST

START_TEST(numpy_has_no_bfloat16)
{
    nde_scope *s = open_scope(NULL);
    nde_save_options options = {sizeof options, .format = _i};
    size_t size;
    ck_assert_ptr_null(nde_save_memory(s, &size, keys, (nde_array *[]){vector_of(s, NDE_BFLOAT16, 1)}, 1, &options));
    expect_error(s, NDE_ERROR_DTYPE, "has no bfloat16");
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, every_dtype_and_shape_keeps_its_bits, 0, COUNT(kinds));
    tcase_add_test(tc, npy_is_saved_as_numpy_saves_it);
    /* .params stands for the formats that are read at any offset. */
    tcase_add_loop_test(tc, a_large_view_is_saved_in_pieces_and_held_once, N_MAPPABLE_KINDS - 1, N_UNCOMPRESSED_KINDS);
    tcase_add_test(tc, a_write_during_a_save_does_not_tear_the_array);
    tcase_add_loop_test(tc, every_proper_prefix_is_too_short, 0, COUNT(kinds));
    tcase_add_test(tc, other_files_are_named);
    tcase_add_loop_test(tc, a_mapped_array_outlives_its_file_and_a_save_over_it, 0, N_MAPPABLE_KINDS);
    tcase_add_loop_test(tc, mapping_gives_the_values_that_reading_does, 0, 2);
    tcase_add_loop_test(tc, a_file_that_shrinks_while_open_is_an_error, 0, 2 * COUNT(kinds));
    tcase_add_loop_test(tc, threads_share_a_file_of_many_arrays, 1, COUNT(kinds));
    tcase_add_loop_test(tc, a_file_may_hold_no_arrays, 1, COUNT(kinds));
    tcase_add_test(tc, formats_by_extension);
    tcase_add_test(tc, bad_calls_to_load);
    tcase_add_loop_test(tc, a_bad_save_leaves_no_file, 0, COUNT(bad_saves));
    tcase_add_loop_test(tc, numpy_has_no_bfloat16, NDE_FILE_NPY, NDE_FILE_NPZ + 1);
}

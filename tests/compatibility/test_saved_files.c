/* Opens the files that each release saved, which lie in saved/VERSION/. */
#include "support/harness.h"
#include "support/notation.h"

#include <glob.h>
#include <stdio.h>

typedef struct saved_array {
    const char *name, *elements;
} saved_array;

static const saved_array dense[] = {
    {"arg:scalar", "i64<>[-9007199254740993]"},   {"leer/größe", "f32<0 3>[]"},
    {"float32", "f32[[0 1 2.5] [100 0.25 7]]"},   {"float64", "f64[[0 1 2.5] [100 0.25 7]]"},
    {"float16", "f16[[0 1 2.5] [100 0.25 7]]"},   {"uint8", "u8[[0 1 2] [100 0 7]]"},
    {"int32", "i32[[0 1 2] [100 0 7]]"},          {"int8", "i8[[0 1 2] [100 0 7]]"},
    {"int64", "i64[[0 1 2] [100 0 7]]"},          {"bool", "b[[0 1 1] [1 1 1]]"},
    {"int16", "i16[[0 1 2] [100 0 7]]"},          {"uint16", "u16[[0 1 2] [100 0 7]]"},
    {"uint32", "u32[[0 1 2] [100 0 7]]"},         {"uint64", "u64[[0 1 2] [100 0 7]]"},
    {"bfloat16", "bf16[[0 1 2.5] [100 0.25 7]]"},
};

static const saved_array sparse[] = {
    {"csr", "f64[[0 1 2.5] [100 0.25 7]]"},
    {"rows", "f64[[0 0 0] [100 0.25 7] [0 0 0] [0 1 2.5]]"},
    {"dense", "f64[[0 1 2.5] [100 0.25 7]]"},
};
static const nde_sparse_layout layouts[] = {NDE_CSR, NDE_ROW_SPARSE, NDE_DENSE};

/* Each holds the first `count` of its arrays. */
static const struct file_case {
    const char *name;
    const saved_array *arrays;
    nde_file_format format;
    int32_t count;
    bool has_names;
    const char *epoch;
} files[] = {
    {"one.npy", dense, NDE_FILE_NPY, 1, false, NULL},
    {"stored.npz", dense, NDE_FILE_NPZ, 14, true, NULL},
    {"deflated.npz", dense, NDE_FILE_NPZ, 3, true, NULL},
    {"all.safetensors", dense, NDE_FILE_SAFETENSORS, 15, true, "12"},
    {"named.params", dense, NDE_FILE_PARAMS, 15, true, NULL},
    {"unnamed.params", dense, NDE_FILE_PARAMS, 3, false, NULL},
    {"sparse.params", sparse, NDE_FILE_PARAMS, 3, true, NULL},
};

static void expect_contents(const char *path, const struct file_case *c, bool map)
{
    nde_scope *s = nde_scope_open(NULL);
    nde_load_options options = NDE_LOAD_OPTIONS_INIT;
    options.map = map;
    nde_file *file = nde_file_open(s, path, &options);
    ck_assert_msg(file, "%s", nde_scope_message(s));
    ck_assert_int_eq(nde_file_format_of(file), c->format);
    ck_assert_int_eq(nde_file_count(file), c->count);
    ck_assert_int_eq(nde_file_has_names(file), c->has_names);
    ck_assert_pstr_eq(nde_file_metadata(file, "epoch"), c->epoch);
    for (int32_t i = 0; i < c->count; i++) {
        nde_array *loaded = c->has_names ? nde_file_load(s, file, c->arrays[i].name) : nde_file_load_at(s, file, i);
        ck_assert_int_eq(nde_layout_of(loaded), c->arrays == sparse ? layouts[i] : NDE_DENSE);
        expect_named_written(s, path, nde_is_sparse(loaded) ? nde_to_dense(s, loaded) : loaded, c->arrays[i].elements);
    }
    nde_file_close(file);
    close_scope(s);
}

START_TEST(every_release_opens)
{
    glob_t releases;
    ck_assert_int_eq(glob("tests/compatibility/saved/*", 0, NULL, &releases), 0);
    for (size_t i = 0; i < releases.gl_pathc; i++) {
        char path[200];
        snprintf(path, sizeof path, "%s/%s", releases.gl_pathv[i], files[_i].name);
        expect_contents(path, &files[_i], false);
        expect_contents(path, &files[_i], true);
    }
    globfree(&releases);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, every_release_opens, 0, COUNT(files));
}

/* Files put together byte by byte, from the formats' descriptions and without the code under test. */
#ifndef TESTS_FILE_BYTES_H
#define TESTS_FILE_BYTES_H

#include "support/temp_file.h"
#include "support/values.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BYTES(literal) (literal), sizeof(literal) - 1

typedef struct bytes {
    size_t size;
    char at[2048];
} bytes;

static inline void put(bytes *b, const void *data, size_t size)
{
    if (b->size + size > sizeof b->at)
        ck_abort_msg("the file is too long for a test");
    memcpy(b->at + b->size, data, size);
    b->size += size;
}

/* Little-endian numbers, each of `width` bytes. */
static inline void put_numbers(bytes *b, size_t width, const int64_t *numbers, int32_t count)
{
    for (int32_t i = 0; i < count; i++)
        put(b, &numbers[i], width);
}

#define PUT16(b, ...) put_numbers(b, 2, NDE_SHAPE(__VA_ARGS__))
#define PUT32(b, ...) put_numbers(b, 4, NDE_SHAPE(__VA_ARGS__))
#define PUT64(b, ...) put_numbers(b, 8, NDE_SHAPE(__VA_ARGS__))

static inline nde_file *open_bytes(nde_scope *s, const bytes *b)
{
    nde_file *file = nde_file_open_memory(s, b->at, b->size, NULL);
    ck_assert_msg(file != NULL, "%s", nde_scope_message(s));
    return file;
}

/* Opening it, or else loading its arrays, must fail with a message that names the file and the cause. */
static inline void expect_bad_file(const void *data, size_t size, nde_status status, const char *cause)
{
    temp_file path = temp_file_of(data, size);
    nde_scope *s = open_scope(NULL);
    nde_file *file = nde_file_open(s, path.path, NULL);
    for (int64_t i = 0; i < nde_file_count(file); i++)
        nde_file_load_at(s, file, i);
    nde_file_close(file);
    remove_temp_file(&path);
    ck_assert_msg(strstr(nde_scope_message(s), path.path), "expected \"%s\", got \"%s\"", cause, nde_scope_message(s));
    expect_error(s, status, cause);
    close_scope(s);
}

static inline void expect_saved_as(nde_scope *s, const bytes *want, const char *const *names, nde_array *const *arrays,
                                   int64_t count, const nde_save_options *options)
{
    size_t size = 0;
    char *got = nde_save_memory(s, &size, names, arrays, count, options);
    ck_assert_msg(got != NULL, "%s", nde_scope_message(s));
    ck_assert_uint_eq(size, want->size);
    ck_assert_mem_eq(got, want->at, size);
    nde_free_saved(got);
}

/* A folder of the test's own. */
static inline temp_file temp_folder(void)
{
    const char *parent = getenv("TMPDIR");
    temp_file folder;
    snprintf(folder.path, sizeof folder.path, "%s/ndengine-test-XXXXXX", parent && *parent ? parent : "/tmp");
    ck_assert_ptr_nonnull(mkdtemp(folder.path));
    return folder;
}

static inline temp_file path_in(const temp_file *folder, const char *name, const char *extension)
{
    temp_file file;
    ck_assert_int_lt(snprintf(file.path, sizeof file.path, "%s/%s.%s", folder->path, name, extension),
                     sizeof file.path);
    return file;
}

static inline nde_array *load_first(nde_scope *s, const char *path, bool map)
{
    nde_file *file = nde_file_open(s, path, &(nde_load_options){sizeof(nde_load_options), .map = map});
    nde_array *a = nde_file_load_at(s, file, 0);
    nde_file_close(file);
    return a;
}

#endif

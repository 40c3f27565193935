/* libzip pulls each member from us, and pushes the archive to us, when it closes. */
#include "io/npz/npz.h"

#include "base/alloc.h"
#include "base/integers.h"
#include "base/utf8.h"
#include "io/npy/write.h"
#include "io/npz/archive.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_MEMBER_NAME = 65535,
    DEFLATE_LEVEL = 6,       /* NumPy's */
    FIRST_DOS_DATE = 32 + 1, /* 1980-01-01, as NumPy writes, so that equal arrays give equal files */
};

typedef struct zipping {
    nde_saving *saving;
    zip_error_t error;

    /* Of the one member that is open. */
    nde_npy_header header;
    nde_pieces_of pieces;
    const char *unread;
    int64_t n_unread;
} zipping;

typedef struct member {
    zipping *z;
    nde_array *array;
} member;

/* For a failure that is already in the saving's fault. */
static zip_int64_t stop(zipping *z)
{
    zip_error_set(&z->error, ZIP_ER_WRITE, 0);
    return -1;
}

static zip_int64_t read_member(zipping *z, void *out, int64_t most)
{
    if (z->n_unread == 0 && !nde_next_piece(&z->pieces, &z->unread, &z->n_unread))
        return stop(z);
    int64_t size = nde_lesser(most, z->n_unread);
    memcpy(out, z->unread, (size_t)size);
    z->unread += size;
    z->n_unread -= size;
    return size;
}

static zip_int64_t serve_member(void *context, void *data, zip_uint64_t size, zip_source_cmd_t command)
{
    member *m = context;
    zipping *z = m->z;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_READABLE;
    case ZIP_SOURCE_STAT: {
        nde_npy_header header;
        nde_npy_make_header(&header, m->array);
        zip_stat_t *facts = data;
        facts->size = (zip_uint64_t)(header.size + nde_bytes_of(m->array));
        facts->valid |= ZIP_STAT_SIZE;
        return sizeof *facts;
    }
    case ZIP_SOURCE_OPEN:
        nde_npy_make_header(&z->header, m->array);
        z->unread = z->header.bytes;
        z->n_unread = z->header.size;
        z->pieces = (nde_pieces_of){.saving = z->saving, .array = m->array};
        return 0;
    case ZIP_SOURCE_READ:
        return read_member(z, data, (int64_t)size);
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&z->error, data, size);
    default: /* closing and freeing */
        return 0;
    }
}

static zip_int64_t serve_output(void *context, void *data, zip_uint64_t size, zip_source_cmd_t command)
{
    zipping *z = context;
    nde_output *output = &z->saving->output;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_STAT: {
        zip_stat_t *facts = data;
        facts->size = 0;
        facts->valid |= ZIP_STAT_SIZE;
        return sizeof *facts;
    }
    case ZIP_SOURCE_WRITE:
        return nde_saving_put(z->saving, data, (int64_t)size) ? (zip_int64_t)size : stop(z);
    case ZIP_SOURCE_SEEK_WRITE: {
        zip_int64_t position = zip_source_seek_compute_offset((zip_uint64_t)output->position,
                                                              (zip_uint64_t)output->bytes, data, size, &z->error);
        if (position < 0)
            return -1;
        output->position = position;
        return 0;
    }
    case ZIP_SOURCE_TELL_WRITE:
        return output->position;
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&z->error, data, size);
    default: /* there is nothing to read, and the caller commits or rolls back */
        return 0;
    }
}

static bool fail_as_libzip(nde_saving *saving, zip_error_t *error)
{
    if (saving->fault.status != NDE_OK)
        return false;
    if (nde_zip_error_code(error) == ZIP_ER_MEMORY)
        return nde_file_fail_memory(&saving->fault);
    return nde_file_fail(&saving->fault, NDE_ERROR_IO, "cannot write the archive: %s", zip_error_strerror(error));
}

/* libzip takes a name with control characters for the old code page, and then will not mark it as UTF-8. */
static const char *objection_to(const char *name)
{
    bool has_controls = false, is_ascii = true;
    for (const char *c = name; *c; c++) {
        has_controls |= (unsigned char)*c < ' ' && !strchr("\t\r\n", *c);
        is_ascii &= (unsigned char)*c < 0x80;
    }
    if (strlen(name) + strlen(NDE_NPZ_MEMBER_SUFFIX) > MAX_MEMBER_NAME)
        return "is too long";
    if (!nde_is_utf8(name, strlen(name)))
        return "has a NUL or is not UTF-8";
    return has_controls && !is_ascii ? "mixes control characters with others beyond ASCII" : NULL;
}

static bool add_member(zip_t *zip, member *m, const char *name, char *full_name)
{
    nde_saving *saving = m->z->saving;
    const char *objection = objection_to(name);
    if (objection)
        return nde_file_fail(&saving->fault, NDE_ERROR_ARGUMENT, "a zip archive cannot hold the name '%s', which %s",
                             nde_excerpt_of_name(name).text, objection);
    snprintf(full_name, MAX_MEMBER_NAME + 1, "%s" NDE_NPZ_MEMBER_SUFFIX, name);
    zip_source_t *source = zip_source_function(zip, serve_member, m);
    zip_int64_t index = source ? zip_file_add(zip, full_name, source, ZIP_FL_ENC_GUESS) : -1;
    if (index < 0)
        zip_source_free(source);
    bool deflates = saving->options.compress;
    return (index >= 0 &&
            zip_set_file_compression(zip, (zip_uint64_t)index, deflates ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                                     deflates ? DEFLATE_LEVEL : 0) == 0 &&
            zip_file_set_dostime(zip, (zip_uint64_t)index, 0, FIRST_DOS_DATE, 0) == 0) ||
           fail_as_libzip(saving, zip_get_error(zip));
}

/* Frees `zip`. */
static bool write_members(zipping *z, zip_t *zip)
{
    nde_saving *saving = z->saving;
    member *members = nde_malloc((size_t)saving->count * sizeof *members);
    char *full_name = nde_malloc(MAX_MEMBER_NAME + 1);
    bool ok = members && full_name;
    if (!ok)
        nde_file_fail_memory(&saving->fault);
    for (int64_t i = 0; ok && i < saving->count; i++) {
        members[i] = (member){z, saving->arrays[i]};
        ok = add_member(zip, &members[i], saving->names[i], full_name);
    }
    ok = ok && (zip_close(zip) == 0 || fail_as_libzip(saving, zip_get_error(zip)));
    if (!ok)
        zip_discard(zip);
    nde_free(full_name);
    nde_free(members);
    /* libzip does not check every write. */
    return ok && saving->fault.status == NDE_OK;
}

bool nde_npz_write(nde_saving *saving)
{
    /* libzip would write nothing at all. */
    static const char empty_archive[22] = "PK\x05\x06";
    if (saving->count == 0)
        return nde_saving_put(saving, empty_archive, sizeof empty_archive);

    zipping z = {.saving = saving};
    zip_error_t error;
    zip_error_init(&error);
    zip_error_init(&z.error);
    errno = 0;
    zip_source_t *source = zip_source_function_create(serve_output, &z, &error);
    zip_t *zip = source ? zip_open_from_source(source, ZIP_TRUNCATE, &error) : NULL;
    if (!zip)
        zip_source_free(source);
    bool ok = zip ? write_members(&z, zip) : fail_as_libzip(saving, &error);
    zip_error_fini(&error);
    zip_error_fini(&z.error);
    return ok;
}

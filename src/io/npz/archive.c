#include "io/npz/archive.h"

#include "base/alloc.h"
#include "base/integers.h"

#include <errno.h>

static zip_int64_t read_file(nde_archive *archive, void *out, zip_uint64_t most)
{
    int64_t size = nde_lesser((int64_t)most, archive->file->bytes - archive->position);
    if (!nde_input_file_read(archive->file, archive->position, out, size, &archive->read_fault)) {
        zip_error_set(&archive->error, ZIP_ER_READ, 0);
        return -1;
    }
    archive->position += size;
    return size;
}

static zip_int64_t serve_file(void *context, void *data, zip_uint64_t size, zip_source_cmd_t command)
{
    nde_archive *archive = context;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_STAT: {
        zip_stat_t *facts = data;
        facts->size = (zip_uint64_t)archive->file->bytes;
        facts->valid |= ZIP_STAT_SIZE;
        return sizeof *facts;
    }
    case ZIP_SOURCE_READ:
        return read_file(archive, data, size);
    case ZIP_SOURCE_SEEK: {
        zip_int64_t position = zip_source_seek_compute_offset(
            (zip_uint64_t)archive->position, (zip_uint64_t)archive->file->bytes, data, size, &archive->error);
        if (position < 0)
            return -1;
        archive->position = position;
        return 0;
    }
    case ZIP_SOURCE_TELL:
        return archive->position;
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&archive->error, data, size);
    default: /* opening, closing and freeing */
        return 0;
    }
}

int nde_zip_error_code(const zip_error_t *error)
{
    return errno == ENOMEM ? ZIP_ER_MEMORY : zip_error_code_zip(error);
}

bool nde_archive_fail(nde_archive *archive, zip_error_t *error, nde_file_fault *fault)
{
    if (archive->read_fault.status != NDE_OK) {
        *fault = archive->read_fault;
        archive->read_fault.status = NDE_OK;
        return false;
    }
    switch (nde_zip_error_code(error)) {
    case ZIP_ER_MEMORY:
        return nde_file_fail_memory(fault);
    case ZIP_ER_NOZIP:
        return nde_file_fail(fault, NDE_ERROR_FORMAT,
                             "the file is too short, or damaged: it does not end in a zip archive's directory");
    case ZIP_ER_CRC:
        return nde_file_fail(fault, NDE_ERROR_FORMAT, "the archive is damaged: the checksum is wrong");
    default:
        return nde_file_fail(fault, NDE_ERROR_FORMAT, "the archive is damaged: %s", zip_error_strerror(error));
    }
}

nde_archive *nde_archive_open(const nde_input_file *file, nde_file_fault *fault)
{
    nde_archive *archive = nde_malloc(sizeof *archive);
    if (!archive) {
        nde_file_fail_memory(fault);
        return NULL;
    }
    *archive = (nde_archive){.file = file, .mutex = PTHREAD_MUTEX_INITIALIZER};
    zip_error_t error;
    zip_error_init(&error);
    zip_error_init(&archive->error);
    errno = 0;
    zip_source_t *source = zip_source_function_create(serve_file, archive, &error);
    archive->zip = source ? zip_open_from_source(source, ZIP_RDONLY, &error) : NULL;
    if (!archive->zip) {
        nde_archive_fail(archive, &error, fault);
        zip_source_free(source);
        nde_archive_close(archive);
        archive = NULL;
    }
    zip_error_fini(&error);
    return archive;
}

void nde_archive_close(nde_archive *archive)
{
    if (!archive)
        return;
    if (archive->zip)
        zip_discard(archive->zip);
    zip_error_fini(&archive->error);
    pthread_mutex_destroy(&archive->mutex);
    nde_free(archive);
}

/* How many bytes came, which is 0 only at the end; -1 with a fault. */
static int64_t read_some(nde_member *member, void *out, int64_t most, nde_file_fault *fault)
{
    pthread_mutex_lock(&member->archive->mutex);
    errno = 0;
    int64_t got = zip_fread(member->stream, out, (zip_uint64_t)most);
    if (got < 0)
        nde_archive_fail(member->archive, zip_file_get_error(member->stream), fault);
    pthread_mutex_unlock(&member->archive->mutex);
    return got;
}

static bool read_next(nde_member *member, char *out, int64_t size, nde_file_fault *fault)
{
    for (int64_t done = 0, got; done < size; done += got) {
        got = read_some(member, out + done, size - done, fault);
        if (got < 0)
            return false;
        if (got == 0)
            return nde_file_fail(fault, NDE_ERROR_FORMAT, "the member is too short for the size that it declares");
    }
    member->position += size;
    return true;
}

static bool skip_to(nde_member *member, int64_t offset, nde_file_fault *fault)
{
    char skipped[4096];
    while (member->position < offset)
        if (!read_next(member, skipped, nde_lesser(offset - member->position, sizeof skipped), fault))
            return false;
    return true;
}

static bool read_member(void *member, int64_t offset, void *out, int64_t size, nde_file_fault *fault)
{
    return skip_to(member, offset, fault) && read_next(member, out, size, fault);
}

bool nde_member_open(nde_member *member, nde_archive *archive, int64_t index, int64_t bytes, nde_file_fault *fault)
{
    *member = (nde_member){.source = {read_member, member, bytes, true}, .archive = archive};
    pthread_mutex_lock(&archive->mutex);
    errno = 0;
    member->stream = zip_fopen_index(archive->zip, (zip_uint64_t)index, 0);
    if (!member->stream)
        nde_archive_fail(archive, zip_get_error(archive->zip), fault);
    pthread_mutex_unlock(&archive->mutex);
    return member->stream;
}

/* libzip compares the checksum when a read meets the end. */
bool nde_member_verify(nde_member *member, nde_file_fault *fault)
{
    char beyond;
    int64_t got = skip_to(member, member->source.bytes, fault) ? read_some(member, &beyond, 1, fault) : -1;
    if (got > 0)
        nde_file_fail(fault, NDE_ERROR_FORMAT, "the member is longer than the size that it declares");
    return got == 0;
}

void nde_member_close(nde_member *member)
{
    pthread_mutex_lock(&member->archive->mutex);
    zip_fclose(member->stream);
    pthread_mutex_unlock(&member->archive->mutex);
}

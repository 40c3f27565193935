/* A zip archive, read by libzip from an input file, and its members as streams. */
#ifndef NDE_IO_NPZ_ARCHIVE_H
#define NDE_IO_NPZ_ARCHIVE_H

#include "io/stream/input_file.h"

#include <pthread.h>
#include <zip.h>

typedef struct nde_archive {
    const nde_input_file *file;
    pthread_mutex_t mutex; /* over the rest, since libzip lets only one thread use an archive at a time */
    zip_t *zip;
    int64_t position;
    zip_error_t error;
    nde_file_fault read_fault; /* what libzip knows only as ZIP_ER_READ */
} nde_archive;

/* Borrows `file`. NULL with a fault. */
nde_archive *nde_archive_open(const nde_input_file *file, nde_file_fault *fault);

/* Accepts NULL. */
void nde_archive_close(nde_archive *archive);

/* Puts libzip's error into our words. Returns false. */
bool nde_archive_fail(nde_archive *archive, zip_error_t *error, nde_file_fault *fault);

typedef struct nde_member {
    nde_source source;
    nde_archive *archive;
    zip_file_t *stream;
    int64_t position;
} nde_member;

/* `bytes` is what the member expands to. On failure there is nothing to close. */
bool nde_member_open(nde_member *member, nde_archive *archive, int64_t index, int64_t bytes, nde_file_fault *fault);

/* Reads whatever is left, and verifies the size and the checksum. */
bool nde_member_verify(nde_member *member, nde_file_fault *fault);

void nde_member_close(nde_member *member);

/* libzip reports many a failed allocation as damage, or as no error at all. So clear errno before calling it. */
int nde_zip_error_code(const zip_error_t *error);

#endif

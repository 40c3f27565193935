/* A regular file, open for reading, or its bytes in memory. Only these have a size to check a header against. */
#ifndef NDE_IO_STREAM_INPUT_FILE_H
#define NDE_IO_STREAM_INPUT_FILE_H

#include "io/stream/fault.h"

typedef struct nde_input_file {
    int descriptor; /* -1 for memory */
    const char *memory;
    int64_t bytes;
} nde_input_file;

/* On failure there is nothing to close. */
bool nde_input_file_open(nde_input_file *file, const char *path, nde_file_fault *fault);

/* Reads exactly `size` bytes. Any threads may, at once. */
bool nde_input_file_read(const nde_input_file *file, int64_t offset, void *out, int64_t size, nde_file_fault *fault);

/* That nothing has cut the file short since it was opened. */
bool nde_input_file_check_size(const nde_input_file *file, nde_file_fault *fault);

void nde_input_file_close(nde_input_file *file);

/* Bytes that hold an array: a file, or a member of an archive. */
typedef struct nde_source {
    bool (*read)(void *context, int64_t offset, void *out, int64_t size, nde_file_fault *fault);
    void *context;
    int64_t bytes;
    bool is_stream; /* only one thread may read, and never backwards */
} nde_source;

nde_source nde_source_of_file(nde_input_file *file);

/* For a file that ends inside `part`. Returns false. */
bool nde_file_fail_cut(nde_file_fault *fault, int64_t file_bytes, const char *part);

#endif

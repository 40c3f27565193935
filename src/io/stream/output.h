/* Where a save's bytes go: through a buffer to a file, or into a buffer that grows. */
#ifndef NDE_IO_STREAM_OUTPUT_H
#define NDE_IO_STREAM_OUTPUT_H

#include "io/stream/fault.h"

typedef struct nde_output {
    int descriptor;   /* -1 for memory */
    int64_t position; /* a writer may move it, up to `bytes` */
    int64_t bytes, max_bytes;
    char *buffer; /* for nde_free */
    int64_t buffer_offset, buffered, capacity;
} nde_output;

nde_output nde_output_to(int descriptor);

bool nde_output_write(nde_output *output, const void *data, int64_t size, nde_file_fault *fault);

/* For a file only. */
bool nde_output_flush(nde_output *output, nde_file_fault *fault);

#endif

/* What a file may hold. Saving keeps to the same limits, so that whatever is saved can be loaded. */
#ifndef NDE_IO_STREAM_FILE_LIMITS_H
#define NDE_IO_STREAM_FILE_LIMITS_H

#include <stdint.h>

enum {
    NDE_MAX_FILE_ARRAYS = 1000000, /* and as many metadata keys */
    /* A .safetensors header, as in that format's own library, or all the names of a .params file. */
    NDE_MAX_HEADER_BYTES = 100000000,
};

#define NDE_DEFAULT_MAX_DECOMPRESSED_BYTES (INT64_C(64) << 30)

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files' numbers and elements are copied as they lie");

#endif

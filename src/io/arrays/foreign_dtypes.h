/* Dtypes that files have and the library lacks, and what each is loaded as on request. */
#ifndef NDE_IO_ARRAYS_FOREIGN_DTYPES_H
#define NDE_IO_ARRAYS_FOREIGN_DTYPES_H

#include <ndengine/files.h>

typedef struct nde_foreign_dtype {
    nde_file_format format;
    nde_dtype loaded_as;
    const char *code;    /* as that format spells it, without a byte order */
    const char *meaning; /* for a message */
    int64_t item_bytes;
    /* From this machine's byte order. NULL if the bits stay as they are. */
    void (*decode)(const unsigned char *items, int64_t count, void *out);
} nde_foreign_dtype;

/* NULL if the code is none of them. */
const nde_foreign_dtype *nde_find_foreign_dtype(nde_file_format format, const char *code, size_t size);

#endif

#ifndef NDE_IO_NPY_WRITE_H
#define NDE_IO_NPY_WRITE_H

#include "io/arrays/saving.h"

typedef struct nde_npy_header {
    int64_t size;
    char bytes[1024]; /* enough for the highest rank and the longest extents */
} nde_npy_header;

/* Version 1, padded so that the elements are aligned. NumPy must have the dtype. */
void nde_npy_make_header(nde_npy_header *header, const nde_array *a);

bool nde_npy_write(nde_saving *saving);

#endif

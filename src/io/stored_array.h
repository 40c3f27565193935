/* Where a dense array's elements lie in a file, and how. */
#ifndef NDE_IO_STORED_ARRAY_H
#define NDE_IO_STORED_ARRAY_H

#include "io/fault.h"

typedef struct nde_stored_array {
    nde_dtype dtype;
    int32_t ndim;
    int64_t *shape;
    int64_t offset, bytes;
    bool swapped; /* the byte order is not this machine's */
    bool fortran_order;
} nde_stored_array;

/* Sets `bytes` from the dtype and the shape, and refuses a shape that no array can have. */
bool nde_stored_array_measure(nde_stored_array *stored, nde_file_fault *fault);

bool nde_stored_array_check_room(const nde_stored_array *stored, int64_t file_bytes, nde_file_fault *fault);

/* Both return false. */
bool nde_file_fail_overflow(nde_file_fault *fault);
bool nde_file_fail_rank(nde_file_fault *fault);

#endif

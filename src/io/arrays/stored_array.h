/* Where a dense array's elements lie in a file, and how. */
#ifndef NDE_IO_ARRAYS_STORED_ARRAY_H
#define NDE_IO_ARRAYS_STORED_ARRAY_H

#include "io/arrays/foreign_dtypes.h"
#include "io/stream/fault.h"

typedef struct nde_stored_array {
    nde_dtype dtype;
    const nde_foreign_dtype *foreign; /* what the file has in the place of `dtype`, or NULL */
    int32_t ndim;
    int64_t *shape;
    int64_t offset, bytes; /* in the file */
    char order_mark;       /* of a .npy header, or NUL */
    bool swapped;          /* the byte order is not this machine's */
    bool fortran_order;
} nde_stored_array;

/* Of one element in the file. */
int64_t nde_stored_item_bytes(const nde_stored_array *stored);

/* Whether the file's elements are not yet those of `dtype`, whatever their byte order. */
static inline bool nde_needs_decoding(const nde_stored_array *stored)
{
    return stored->foreign && stored->foreign->decode;
}

/* False if the format has no foreign dtype with that code. */
bool nde_stored_array_set_foreign(nde_stored_array *stored, nde_file_format format, const char *code, size_t size);

/* Sets `bytes` from the dtype and the shape, and refuses a shape that no array can have. */
bool nde_stored_array_measure(nde_stored_array *stored, nde_file_fault *fault);

bool nde_stored_array_check_room(const nde_stored_array *stored, int64_t file_bytes, nde_file_fault *fault);

/* All return false. The first says how to ask for the array. */
bool nde_file_fail_foreign(nde_file_fault *fault, const nde_stored_array *stored);
bool nde_file_fail_overflow(nde_file_fault *fault);
bool nde_file_fail_rank(nde_file_fault *fault);

#endif

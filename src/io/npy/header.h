/* What precedes the elements of a .npy file: a binary preamble, then a Python dict as text. */
#ifndef NDE_IO_NPY_HEADER_H
#define NDE_IO_NPY_HEADER_H

#include "io/arrays/stored_array.h"
#include "io/stream/input_file.h"

#define NDE_NPY_MAGIC "\x93NUMPY"

/* stored->shape must have room for NDE_MAX_NDIM extents. On success, the elements lie inside the source.
 * When only the dtype is refused, stored->offset is still the header's end. */
bool nde_npy_read_header(const nde_source *source, nde_stored_array *stored, nde_file_fault *fault);

/* As nde_npy_size; -1 with a fault. */
int64_t nde_npy_measure(const char *start, int64_t size, nde_file_fault *fault);

/* "f4", and so on; NULL if NumPy lacks the dtype. */
const char *nde_npy_type_code(nde_dtype dtype);

#endif

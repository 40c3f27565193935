/* From a file's elements to an array. */
#ifndef NDE_IO_ARRAYS_ELEMENTS_H
#define NDE_IO_ARRAYS_ELEMENTS_H

#include "io/arrays/stored_array.h"
#include "io/stream/input_file.h"
#include "io/stream/progress.h"

/* A new array on the scope's device. On failure the scope holds no error, but may hold temporaries. */
nde_array *nde_read_elements(nde_scope *s, const nde_source *source, const nde_stored_array *stored,
                             nde_progress *progress, nde_file_fault *fault);

/* Column-major elements are the row-major ones of the reversed shape. The first function writes the shape in which
 * they lie; the second turns an array of that shape into the one that the file means. */
void nde_shape_as_stored(const nde_stored_array *stored, int64_t *shape);
nde_array *nde_view_as_meant(nde_scope *s, const nde_stored_array *stored, nde_array *a, nde_file_fault *fault);

#endif

/* Copies between arrays. The arguments have been checked. */
#ifndef NDE_NDARRAY_EXEC_COPY_H
#define NDE_NDARRAY_EXEC_COPY_H

#include "ndarray/exec/array.h"

/* A new array of that shape, with x broadcast and cast into it. x is weak, or on `device`. */
nde_array *nde_array_fill(nde_scope *s, const char *call, const nde_array *x, nde_device *device, nde_dtype dtype,
                          const int64_t *shape, int32_t ndim);

/* The same in x's own shape, on its device or for a weak scalar the scope's. */
nde_array *nde_array_copy(nde_scope *s, const char *call, const nde_array *x, nde_dtype dtype);

/* x itself if it is stored, contiguous and of that dtype; or else a copy. Passes NULL on. */
nde_array *nde_array_packed(nde_scope *s, const char *call, nde_array *x, nde_dtype dtype);

/* dst[...] = src. May leave a temporary in the scope. */
void nde_array_assign(nde_scope *s, const char *call, const nde_array *dst, const nde_array *src);

/* A copy on any device. May leave a temporary in the scope. */
nde_array *nde_array_move(nde_scope *s, const char *call, nde_array *x, nde_device *device);

/* An element-wise call must have read shared memory when it returns. Where that is small beside the result, this puts
 * copies in its place among the inputs, so that the rest can be deferred and fused. False with an error. */
bool nde_copy_small_shared(nde_scope *s, const char *call, const nde_array *result, const nde_array **inputs,
                           int32_t count);

#endif

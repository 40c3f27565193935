/* Making arrays, copying to and from the host, and asking about a handle. */
#ifndef NDENGINE_ARRAY_H
#define NDENGINE_ARRAY_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An array of zeros, with the arguments of MXNDArrayCreateEx in their order.
 * With `delay_alloc`, memory is taken at the first use.
 *
 * Here and elsewhere, a negative extent, a rank above NDE_MAX_NDIM and a size in
 * bytes that overflows int64 are NDE_ERROR_SHAPE. */
nde_array *nde_create(nde_scope *s, const int64_t *shape, int32_t ndim, nde_device_type device, int32_t device_id,
                      bool delay_alloc, nde_dtype dtype);

/* Host buffers are row-major and free again on return. `count` is in elements and
 * must be the array's size (else NDE_ERROR_SHAPE). `dtype` is the buffer's and
 * must be the array's (else NDE_ERROR_DTYPE): nothing is converted. */
nde_array *nde_from_host(nde_scope *s, const void *data, int64_t count, nde_dtype dtype, const int64_t *shape,
                         int32_t ndim);

/* Does not wait for earlier work on `a`. */
nde_status nde_write(nde_scope *s, nde_array *a, const void *data, int64_t count, nde_dtype dtype);

/* Waits for `a`. On an error `out` is untouched, unless a GPU fails in the middle of the copy. */
nde_status nde_read(nde_scope *s, nde_array *a, void *out, int64_t count, nde_dtype dtype);

/* Weak scalars: read-only, of rank 0, and valid on any device and engine.
 *
 * Like Python's numbers in NumPy 2, they adopt the other operand's dtype where
 * their kind allows; an integer that does not fit it is NDE_ERROR_DTYPE. On their
 * own they are int64, uint64, float64 and bool.
 */
nde_array *nde_int(nde_scope *s, int64_t value);
nde_array *nde_uint(nde_scope *s, uint64_t value);
nde_array *nde_float(nde_scope *s, double value);
nde_array *nde_bool(nde_scope *s, bool value);

/* None of these waits. For a NULL array they give -1 or NULL. */
nde_dtype nde_dtype_of(const nde_array *a);
int32_t nde_ndim(const nde_array *a);
const int64_t *nde_shape(const nde_array *a);   /* valid as long as the handle */
const int64_t *nde_strides(const nde_array *a); /* the same; in elements; NULL for a sparse array or a symbol */
int64_t nde_size(const nde_array *a);
nde_device_type nde_device_of(const nde_array *a);
int32_t nde_device_id(const nde_array *a);
int32_t nde_is_read_only(const nde_array *a);  /* 1 or 0 */
int32_t nde_is_contiguous(const nde_array *a); /* 1 if row-major without gaps, or 0 */

#ifdef __cplusplus
}
#endif

#endif

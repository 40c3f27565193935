/* Filled arrays and ranges, on the scope's device. */
#ifndef NDENGINE_CREATION_H
#define NDENGINE_CREATION_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

nde_array *nde_zeros(nde_scope *s, nde_dtype dtype, const int64_t *shape, int32_t ndim);
nde_array *nde_ones(nde_scope *s, nde_dtype dtype, const int64_t *shape, int32_t ndim);

/* `value` is usually a weak scalar, but may be any array that broadcasts to the
 * shape. It is cast as by nde_astype, except that a weak integer must fit. */
nde_array *nde_full(nde_scope *s, nde_array *value, nde_dtype dtype, const int64_t *shape, int32_t ndim);

/* start, start + step, ... up to but without stop, computed exactly.
 * A step of 0 is NDE_ERROR_ARGUMENT; bool, or an integer dtype that cannot hold
 * every value, is NDE_ERROR_DTYPE. */
nde_array *nde_arange(nde_scope *s, int64_t start, int64_t stop, int64_t step, nde_dtype dtype);

/* The same for a float dtype and finite bounds: ceil((stop - start) / step)
 * values, computed in float64 and rounded once. */
nde_array *nde_arange_float(nde_scope *s, double start, double stop, double step, nde_dtype dtype);

/* The same as nde_zeros: an element that was never written reads as zero. */
nde_array *nde_empty(nde_scope *s, nde_dtype dtype, const int64_t *shape, int32_t ndim);

/* In x's shape and on its device, and for NDE_DEFAULT_DTYPE in its dtype. Its elements are not read. */
nde_array *nde_zeros_like(nde_scope *s, nde_array *x, nde_dtype dtype);
nde_array *nde_ones_like(nde_scope *s, nde_array *x, nde_dtype dtype);
nde_array *nde_empty_like(nde_scope *s, nde_array *x, nde_dtype dtype);
nde_array *nde_full_like(nde_scope *s, nde_array *x, nde_array *value, nde_dtype dtype);

/* `num` evenly spaced values from start, of which the last is exactly stop if `endpoint`. An integer dtype gets them
 * rounded down, and exactly so if it holds both bounds. Otherwise they are computed in float64. */
nde_array *nde_linspace(nde_scope *s, double start, double stop, int64_t num, bool endpoint, nde_dtype dtype);

/* The same for an integer dtype that holds both bounds. For NDE_UINT64 they are read as uint64_t. */
nde_array *nde_linspace_integers(nde_scope *s, int64_t start, int64_t stop, int64_t num, bool endpoint,
                                 nde_dtype dtype);

/* Diagonal k is the main one for 0, and lies above it for k > 0. */
nde_array *nde_eye(nde_scope *s, int64_t n_rows, int64_t n_cols, int64_t k, nde_dtype dtype);

/* The matrices of the last two axes, with zeros above, or below, diagonal k. */
nde_array *nde_tril(nde_scope *s, nde_array *x, int64_t k);
nde_array *nde_triu(nde_scope *s, nde_array *x, int64_t k);

/* From `count` vectors, as many new arrays of rank `count`; grid i varies along axis i.
 * With `cartesian` (NumPy's "xy"), the first two axes are swapped. */
nde_status nde_meshgrid(nde_scope *s, nde_array *const *vectors, int32_t count, bool cartesian, nde_array **grids);

#ifdef __cplusplus
}
#endif

#endif

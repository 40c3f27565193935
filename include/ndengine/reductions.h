/* Reductions over any set of axes.
 *
 * Pass NDE_AXES(0, -1) or NDE_ALL_AXES; an empty list reduces nothing. An axis
 * that is out of range or repeated is NDE_ERROR_ARGUMENT. With `keepdims`, reduced
 * axes stay, with extent 1. The order of the arithmetic follows from the shape
 * and the axes alone, so strides, threads and fusion never change a bit.
 */
#ifndef NDENGINE_REDUCTIONS_H
#define NDENGINE_REDUCTIONS_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Bools and signed integers give int64, unsigned ones uint64, and both wrap.
 * Floats keep their dtype and accumulate in float64. */
nde_array *nde_sum(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims);
nde_array *nde_prod(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims);

/* Computed in float64. Floats keep their dtype and the rest give float64. Of no elements, NaN. */
nde_array *nde_mean(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims);

/* The squared distances from the mean, summed and divided by count - correction; NaN unless that is
 * positive. A negative correction is NDE_ERROR_ARGUMENT. Dtypes as for nde_mean. */
nde_array *nde_var(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims, double correction);

/* NaN wins. Reducing an axis of extent 0 is NDE_ERROR_SHAPE. */
nde_array *nde_min(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims);
nde_array *nde_max(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims);

/* The int64 position of the first such extreme, counted row-major over the reduced axes. */
nde_array *nde_argmin(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims);
nde_array *nde_argmax(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims);

/* What is not zero is true, NaN included. */
nde_array *nde_any(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims);
nde_array *nde_all(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims);

/* The square root of nde_var. */
nde_array *nde_std(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims, double correction);

/* int64. NaN counts. */
nde_array *nde_count_nonzero(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims);

/* Running totals along one axis, which may be NDE_NONE for a vector. Dtypes and accumulation are those of nde_sum.
 * With `include_initial`, a 0 or 1 comes first. */
nde_array *nde_cumulative_sum(nde_scope *s, nde_array *x, int64_t axis, bool include_initial);
nde_array *nde_cumulative_prod(nde_scope *s, nde_array *x, int64_t axis, bool include_initial);

/* Each element less the one before it, n times over. For bools, whether they differ. */
nde_array *nde_diff(nde_scope *s, nde_array *x, int64_t axis, int64_t n);

#ifdef __cplusplus
}
#endif

#endif

/* Views share their base's memory and failure mark, and are read-only if it is.
 * An axis may be negative; one that is out of range or repeated is NDE_ERROR_ARGUMENT. */
#ifndef NDENGINE_VIEWS_H
#define NDENGINE_VIEWS_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One extent may be -1, to be inferred, and any may be NDE_OPEN. Copies only if no strides give the new shape. */
nde_array *nde_reshape(nde_scope *s, nde_array *x, const int64_t *shape, int32_t ndim);

/* Axis i of the result is axis axes[i] of x. */
nde_array *nde_permute_dims(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes);

/* Swaps the last two axes. */
nde_array *nde_matrix_transpose(nde_scope *s, nde_array *x);

/* Inserts extents of 1. The axes are positions in the result. */
nde_array *nde_expand_dims(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes);

/* The result is read-only. */
nde_array *nde_broadcast_to(nde_scope *s, nde_array *x, const int64_t *shape, int32_t ndim);

/* Python's start:stop:step on one axis: bounds are clamped, and any of the three may be NDE_NONE. */
nde_array *nde_slice(nde_scope *s, nde_array *x, int64_t axis, int64_t start, int64_t stop, int64_t step);

/* A view that refuses writes with NDE_ERROR_READ_ONLY. It still sees writes made through x. */
nde_array *nde_as_read_only(nde_scope *s, nde_array *x);

/* Removes axes of extent 1; naming another is NDE_ERROR_SHAPE. NDE_ALL_AXES removes all that there are. */
nde_array *nde_squeeze(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes);

/* Reverses the axes, which may be NDE_ALL_AXES. */
nde_array *nde_flip(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes);

/* Axis source[i] becomes axis destination[i], and the others keep their order. */
nde_array *nde_moveaxis(nde_scope *s, nde_array *x, const int64_t *source, int32_t n_source, const int64_t *destination,
                        int32_t n_destination);

/* `count` read-only views, all of the shape that the arrays broadcast to. */
nde_status nde_broadcast_arrays(nde_scope *s, nde_array *const *arrays, int32_t count, nde_array **views);

/* A view for each position on the axis. Returns their number; a smaller `capacity` is NDE_ERROR_ARGUMENT. */
int32_t nde_unstack(nde_scope *s, nde_array *x, int64_t axis, nde_array **views, int32_t capacity);

#ifdef __cplusplus
}
#endif

#endif

/* What gradients are made of, beside the public operators. An extent may be open, so these take theirs from
 * another array. Where it is known already, they give the plain operator, or their input itself. */
#ifndef NDE_OPS_ADJOINTS_H
#define NDE_OPS_ADJOINTS_H

#include "ops/op.h"

#include <ndengine/indexing.h>

/* x, summed over the axes along which `like` would broadcast to it, in like's dtype. */
nde_array *nde_sum_like(nde_scope *s, nde_array *x, nde_array *like);

/* Both always give a new view. The first has the shape that all the arrays broadcast to. */
nde_array *nde_broadcast_like(nde_scope *s, nde_array *x, nde_array *const *like, int32_t count);
nde_array *nde_reshape_like(nde_scope *s, nde_array *x, nde_array *like);

/* The product of x's extents on the axes in the mask: a weak integer, or an array of rank 0 and that dtype. */
nde_array *nde_size_over(nde_scope *s, nde_array *x, uint64_t axes, nde_dtype dtype);

/* The same for a list of axes, and always an array on x's device. */
nde_array *nde_open_size(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, nde_dtype dtype);

/* Each element's own row-major position. */
nde_array *nde_positions_like(nde_scope *s, nde_array *x);

/* Gradients that several operators share: of a copy or broadcast, the same for the first input alone, of a reshape,
 * and of any operator that only moves the elements of its first input about. */
nde_array *nde_same_gradient(nde_scope *s, const nde_backward *b);
nde_array *nde_first_input_gradient(nde_scope *s, const nde_backward *b);
nde_array *nde_reshape_gradient(nde_scope *s, const nde_backward *b);
nde_array *nde_movement_gradient(nde_scope *s, const nde_backward *b);

/* Zeros in the shape of `like`, to which `values` are added at the indices. */
nde_array *nde_take_adjoint(nde_scope *s, nde_array *like, nde_array *indices, nde_array *values, int64_t axis);
nde_array *nde_take_along_axis_adjoint(nde_scope *s, nde_array *like, nde_array *indices, nde_array *values,
                                       int64_t axis);
nde_array *nde_getitem_adjoint(nde_scope *s, nde_array *like, const nde_index *items, int32_t count, nde_array *values);

/* The same, but added to a copy of x. */
nde_array *nde_added_at(nde_scope *s, nde_array *x, const nde_index *items, int32_t count, nde_array *values);

/* The index that takes `item` on one axis. Returns the number of its items. */
int32_t nde_index_on_axis(nde_index *items, int32_t axis, nde_index item);

/* Needs only the call and the upstream gradient. */
nde_array *nde_cumulative_sum_gradient(nde_scope *s, const nde_backward *b);

/* Where x is the extreme that was chosen. A NaN is always chosen, though it equals nothing. */
nde_array *nde_is_extreme(nde_scope *s, nde_array *x, nde_array *extreme);

extern const nde_op nde_reshape_op, nde_take_adjoint_op, nde_take_along_axis_adjoint_op, nde_getitem_adjoint_op,
    nde_added_at_op;

/* A reduction's result or its gradient, with the reduced axes put back. */
nde_array *nde_with_reduced_axes(nde_scope *s, const nde_backward *b, nde_array *reduced);

#endif

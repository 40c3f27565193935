/* Operators that take their extents from another array, since those may be open. Where they are known already, these
 * give the plain operator, or their input itself. */
#ifndef NDE_OPS_SHAPE_LIKE_H
#define NDE_OPS_SHAPE_LIKE_H

#include "ops/core/op.h"

/* Both always give a new view. The first has the shape that all the arrays broadcast to. */
nde_array *nde_broadcast_like(nde_scope *s, nde_array *x, nde_array *const *like, int32_t count);
nde_array *nde_reshape_like(nde_scope *s, nde_array *x, nde_array *like);

/* The product of x's extents on the axes in the mask: a weak integer, or an array of rank 0 and that dtype. */
nde_array *nde_size_over(nde_scope *s, nde_array *x, uint64_t axes, nde_dtype dtype);

/* The same for a list of axes, and always an array on x's device. */
nde_array *nde_open_size(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, nde_dtype dtype);

/* Each element's own row-major position. */
nde_array *nde_positions_like(nde_scope *s, nde_array *x);

typedef struct nde_reshape_attributes {
    const int64_t *shape;
    int32_t ndim;
    bool as_view;
} nde_reshape_attributes;

typedef struct nde_slice_attributes {
    int64_t axis;
    int64_t start;
    int64_t stop;
    int64_t step;
} nde_slice_attributes;

extern const nde_op nde_reshape_op;

#endif

/* What the types of node that only MXNet's models have share. Their settings are named as MXNet's attributes are. */
#ifndef NDE_MODEL_NODES_MXNET_H
#define NDE_MODEL_NODES_MXNET_H

#include "model/nodes/families.h"

#define NDE_MXNET_TYPE(label, least, most, function)                                                                   \
    .name = "mxnet." label, .since = NDE_OWN_TYPE, .least_inputs = (least), .most_inputs = (most), .run = (function)

/* MXNet has no arrays of rank 0, and gives a vector of one instead. Passes NULL on. */
static inline nde_array *nde_mxnet_with_an_axis(nde_scope *s, nde_array *x)
{
    return x && x->ndim == 0 ? nde_reshape(s, x, NDE_SHAPE(1)) : x;
}

/* An axis of x, counted from 0; or -1 with an error. */
static inline int32_t nde_mxnet_axis(nde_scope *s, const nde_array *x, int64_t axis)
{
    if (axis >= -x->ndim && axis < x->ndim)
        return (int32_t)(axis < 0 ? axis + x->ndim : axis);
    nde_scope_fail(s, NDE_ERROR_SHAPE, "an input of shape %s has no axis %lld", NDE_SHAPE_TEXT(x), (long long)axis);
    return -1;
}

/* A view of x with extents of 1 after its own, up to that rank. Passes NULL on. */
static inline nde_array *nde_mxnet_with_rank(nde_scope *s, nde_array *x, int32_t ndim)
{
    int64_t shape[NDE_MAX_NDIM];
    for (int32_t axis = 0; x && axis < ndim; axis++)
        shape[axis] = axis < x->ndim ? x->shape[axis] : 1;
    return x && x->ndim < ndim ? nde_reshape(s, x, shape, ndim) : x;
}

#endif

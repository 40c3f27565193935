/* Undoing a broadcast, for gradients. */
#include "ops/core/families.h"
#include "ops/reduce/reduce.h"

#include <ndengine/ndengine.h>

static nde_array *sum_to_shape(nde_scope *s, nde_array *x, const nde_array *like)
{
    int64_t axes[NDE_MAX_NDIM];
    int32_t count = 0, extra = x->ndim - like->ndim;
    for (int32_t axis = 0; axis < x->ndim; axis++)
        if (x->shape[axis] != 1 && (axis < extra || like->shape[axis - extra] == 1))
            axes[count++] = axis;
    return nde_in_dtype(s, count ? nde_sum(s, x, axes, count, true) : x, like->dtype);
}

static bool infer_sum_like(nde_application *call)
{
    nde_infer_same(call);
    if (!nde_check_broadcasts(call, call->inputs[1]))
        return false;
    nde_set_shape(call, call->inputs[1]->shape, call->inputs[1]->ndim);
    call->dtype = call->inputs[1]->dtype;
    return true;
}

static nde_array *run_sum_like(const nde_application *call)
{
    return nde_reshape(call->scope, sum_to_shape(call->scope, call->inputs[0], call->inputs[1]), call->shape,
                       call->ndim);
}

static const nde_op sum_like_op = {
    NDE_OPERATOR("sum_like", 2, "x, like", "Sums x down to the shape of an array that broadcasts to it, in its dtype."),
    .infer = infer_sum_like, .run = run_sum_like};

nde_array *nde_sum_like(nde_scope *s, nde_array *x, nde_array *like)
{
    if (nde_shape_is_known(x) && nde_shape_is_known(like) && x->ndim == like->ndim &&
        memcmp(x->shape, like->shape, (size_t)x->ndim * sizeof(int64_t)) == 0)
        return nde_in_dtype(s, x, like->dtype);
    if (nde_shape_is_known(x) && nde_shape_is_known(like))
        return nde_reshape(s, sum_to_shape(s, x, like), like->shape, like->ndim);
    return nde_apply(s, &sum_like_op, (nde_array *[]){x, like}, NULL);
}

const nde_op *const nde_sum_like_ops[] = {&sum_like_op, NULL};

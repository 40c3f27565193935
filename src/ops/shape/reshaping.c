/* The same elements in another shape. */
#include "ops/core/families.h"
#include "ops/core/shapes.h"
#include "ops/shape/like.h"

#include <ndengine/ndengine.h>

/* ---- reshape ---- */

static bool refuse_reshape(const nde_application *call)
{
    const nde_reshape_attributes *given = call->attributes;
    return nde_refuse(call, NDE_ERROR_SHAPE, "shape %s cannot become %s", NDE_SHAPE_TEXT(call->inputs[0]),
                      NDE_LIST_TEXT(given->shape, call->ndim));
}

/* Axes that keep the input's own extent count on neither side, so that they may be open, or empty. */
static bool infer_reshape(nde_application *call)
{
    const nde_reshape_attributes *given = call->attributes;
    const nde_array *x = call->inputs[0];
    if (!nde_infer_reshaped(call))
        return false;
    int32_t inferred = -1;
    uint64_t kept = 0;
    for (int32_t axis = 0; axis < call->ndim; axis++) {
        if (call->shape[axis] == NDE_OPEN && axis < x->ndim) {
            call->shape[axis] = x->shape[axis];
            kept |= UINT64_C(1) << axis;
        } else if (call->shape[axis] == -1 && inferred < 0) {
            call->shape[axis] = 1;
            inferred = axis;
        } else if (call->shape[axis] < 0) {
            return nde_refuse(call, NDE_ERROR_SHAPE,
                              "shape %s may have one -1, NDE_OPEN within rank %d, and no other negative extent",
                              NDE_LIST_TEXT(given->shape, call->ndim), x->ndim);
        }
    }
    int64_t had = nde_extent_over(x->shape, x->ndim, ~kept), has = nde_extent_over(call->shape, call->ndim, ~kept);
    if (has == INT64_MAX && nde_check_shape(call->scope, call->op->name, call->shape, call->ndim, x->dtype) < 0)
        return false;
    if (inferred < 0)
        return nde_extents_agree(had, has) || nde_extent_over(x->shape, x->ndim, kept) == 0 || refuse_reshape(call);
    if (has == 0 || (had != NDE_OPEN && had % has != 0))
        return refuse_reshape(call);
    call->shape[inferred] = had == NDE_OPEN ? NDE_OPEN : had / has;
    return true;
}

/* From the last axis back, each new extent is cut from a run of old axes that step as one. */
static bool find_strides(int64_t *strides, const int64_t *shape, int32_t ndim, const nde_array *x)
{
    int64_t run = 1, stride = 1;
    for (int32_t axis = ndim - 1, old = x->ndim - 1; axis >= 0; axis--) {
        for (; run % shape[axis] != 0; old--) {
            if (x->shape[old] == 1)
                continue;
            if (run == 1)
                stride = x->strides[old];
            else if (x->strides[old] != stride * run)
                return false;
            run *= x->shape[old];
        }
        strides[axis] = stride;
        stride *= shape[axis];
        run /= shape[axis];
    }
    return true;
}

static nde_array *run_reshape(const nde_application *call)
{
    const nde_reshape_attributes *given = call->attributes;
    const nde_array *x = call->inputs[0];
    int64_t strides[NDE_MAX_NDIM];
    if (x->size > 0 && find_strides(strides, call->shape, call->ndim, x))
        return nde_strided(call, x, call->shape, strides, call->ndim);
    if (x->size > 0 && given->as_view) {
        nde_refuse(call, NDE_ERROR_SHAPE, "shape %s with strides %s cannot become %s without a copy", NDE_SHAPE_TEXT(x),
                   NDE_LIST_TEXT(x->strides, x->ndim), NDE_LIST_TEXT(call->shape, call->ndim));
        return NULL;
    }
    if (nde_check_shape(call->scope, call->op->name, call->shape, call->ndim, x->dtype) < 0)
        return NULL;
    nde_row_major_strides(strides, call->shape, call->ndim);
    return nde_strided(call, x->size > 0 ? nde_array_copy(call->scope, call->op->name, x, x->dtype) : x, call->shape,
                       strides, call->ndim);
}

const nde_op nde_reshape_op = {
    NDE_OPERATOR("reshape", 1, "x", "The same elements in another shape, as a view if possible."),
    NDE_TAKES(nde_reshape_attributes, NDE_A_SHAPE(nde_reshape_attributes), NDE_A_FLAG(nde_reshape_attributes, as_view)),
    .infer = infer_reshape, .run = run_reshape, .takes_complex = true};

nde_array *nde_reshape(nde_scope *s, nde_array *x, const int64_t *shape, int32_t ndim)
{
    return nde_apply(s, &nde_reshape_op, &x, &(nde_reshape_attributes){.shape = shape, .ndim = ndim});
}

/* ---- Axes of extent 1 ---- */

static bool infer_expand_dims(nde_application *call)
{
    const nde_axes_attributes *given = call->attributes;
    const nde_array *x = call->inputs[0];
    int64_t ndim = x->ndim + nde_larger(given->n_axes, 0);
    if (!nde_check_rank(call, ndim))
        return false;
    call->dtype = x->dtype;
    call->ndim = (int32_t)ndim;
    if (!nde_resolve_axes(call, given->axes, given->n_axes, call->ndim))
        return false;
    for (int32_t axis = 0, old = 0; axis < call->ndim; axis++)
        call->shape[axis] = call->axes >> axis & 1 ? 1 : x->shape[old++];
    return true;
}

/* Adding unit axes is a reshape that never copies. */
static const nde_op expand_dims_op = {NDE_OPERATOR("expand_dims", 1, "x", "A view with new axes of extent 1."),
                                      NDE_TAKES(nde_axes_attributes, NDE_SOME_AXES(nde_axes_attributes)),
                                      .infer = infer_expand_dims, .run = run_reshape, .takes_complex = true};

nde_array *nde_expand_dims(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes)
{
    return nde_apply(s, &expand_dims_op, &x, &(nde_axes_attributes){.axes = axes, .n_axes = n_axes});
}

static bool infer_squeeze(nde_application *call)
{
    const nde_axes_attributes *given = call->attributes;
    const nde_array *x = call->inputs[0];
    const bool all = given->n_axes == -1;
    if (!nde_resolve_axes_or_all(call, x->ndim))
        return false;
    call->dtype = x->dtype;
    call->ndim = 0;
    for (int32_t axis = 0; axis < x->ndim; axis++) {
        bool named = call->axes >> axis & 1;
        if (named && (all ? x->shape[axis] == NDE_OPEN : !nde_extents_agree(x->shape[axis], 1)))
            return nde_refuse(call, NDE_ERROR_SHAPE, "axis %d of shape %s does not have extent 1", axis,
                              NDE_SHAPE_TEXT(x));
        if (!named || (all && x->shape[axis] != 1))
            call->shape[call->ndim++] = x->shape[axis];
    }
    return true;
}

static const nde_op squeeze_op = {NDE_OPERATOR("squeeze", 1, "x", "A view without some axes of extent 1."),
                                  NDE_TAKES(nde_axes_attributes, NDE_AXES_OR_ALL(nde_axes_attributes)),
                                  .infer = infer_squeeze, .run = run_reshape, .takes_complex = true};

nde_array *nde_squeeze(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes)
{
    return nde_apply(s, &squeeze_op, &x, &(nde_axes_attributes){.axes = axes, .n_axes = n_axes});
}

const nde_op *const nde_reshaping_ops[] = {&nde_reshape_op, &expand_dims_op, &squeeze_op, NULL};

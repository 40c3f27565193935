/* Reading and writing one element for each index, along one axis. */
#include "ops/core/families.h"
#include "ops/core/shapes.h"
#include "ops/index/adjoints.h"
#include "ops/index/gather_scatter.h"

#include <ndengine/ndengine.h>

static bool infer_take_along_axis(nde_application *call)
{
    const nde_array *x = call->inputs[0], *indices = call->inputs[1];
    if (!nde_check_integers(call, indices, "indices") || !nde_infer_along_axis(call))
        return false;
    call->shape[call->axis] = 1;
    return (indices->ndim == x->ndim && nde_widen_shape(call->shape, &call->ndim, indices->shape, indices->ndim)) ||
           nde_refuse(call, NDE_ERROR_SHAPE, "indices of shape %s do not suit shape %s along axis %d",
                      NDE_SHAPE_TEXT(indices), NDE_SHAPE_TEXT(x), call->axis);
}

/* `shape` is what x and the indices broadcast to. */
static bool pick_elements(nde_picks *picks, const nde_application *call, nde_array *x, const int64_t *shape)
{
    nde_array *indices = x ? nde_wide_indices(call, call->inputs[1]) : NULL;
    if (!indices)
        return false;
    const int32_t axis = call->axis;
    *picks = (nde_picks){.x = x,
                         .indices = indices,
                         .offset = x->offset,
                         .extent = x->shape[axis],
                         .stride = x->strides[axis],
                         .first_axis = axis,
                         .n_axes = 1,
                         .axis = axis,
                         .is_signed = indices->dtype == NDE_INT64};
    for (int32_t own = 0; own < x->ndim; own++)
        nde_picks_add_axis(picks, shape[own], own == axis || x->shape[own] == 1 ? 0 : x->strides[own]);
    nde_broadcast_strides(picks->index_strides, x->ndim, indices->shape, indices->strides, x->ndim);
    return true;
}

static nde_array *run_take_along_axis(const nde_application *call)
{
    nde_picks picks;
    return pick_elements(&picks, call, call->inputs[0], call->shape) ? nde_gather(call, &picks) : NULL;
}

static const nde_op take_along_axis_op = {
    NDE_OPERATOR("take_along_axis", 2, "x, indices", "An element along an axis for each index."),
    NDE_TAKES(nde_axis_attributes, NDE_AN_AXIS(nde_axis_attributes, -1)), .infer = infer_take_along_axis,
    .run = run_take_along_axis, .takes_complex = true};

nde_array *nde_take_along_axis(nde_scope *s, nde_array *x, nde_array *indices, int64_t axis)
{
    return nde_apply(s, &take_along_axis_op, (nde_array *[]){x, indices}, &(nde_axis_attributes){.axis = axis});
}

static bool infer_put_along_axis(nde_application *call)
{
    const nde_array *dst = call->inputs[0];
    if (!infer_take_along_axis(call))
        return false;
    for (int32_t axis = 0; axis < dst->ndim; axis++)
        if (axis != call->axis && call->shape[axis] > dst->shape[axis])
            return nde_refuse(call, NDE_ERROR_SHAPE, "indices of shape %s would broadcast the target, of shape %s",
                              NDE_SHAPE_TEXT(call->inputs[1]), NDE_SHAPE_TEXT(dst));
    return nde_check_assignable(call, dst, call->inputs[2]);
}

static nde_array *run_put_along_axis(const nde_application *call)
{
    nde_picks picks;
    if (pick_elements(&picks, call, call->inputs[0], call->shape))
        nde_scatter(call, &picks, call->inputs[2], NDE_REPLACE);
    return NULL;
}

static const nde_op put_along_axis_op = {
    NDE_OPERATOR("put_along_axis", 3, "dst, indices, values", "Writes an element along an axis for each index."),
    NDE_TAKES(nde_axis_attributes, NDE_AN_AXIS(nde_axis_attributes, -1)),
    .takes_weak = true,
    .writes_first_input = true,
    .infer = infer_put_along_axis,
    .run = run_put_along_axis,
    .takes_complex = true};

nde_status nde_put_along_axis(nde_scope *s, nde_array *dst, nde_array *indices, nde_array *values, int64_t axis)
{
    nde_apply(s, &put_along_axis_op, (nde_array *[]){dst, indices, values}, &(nde_axis_attributes){.axis = axis});
    return nde_scope_status(s);
}

/* The result is as wide as `like` was broadcast. */
static bool infer_take_along_axis_adjoint(nde_application *call)
{
    if (!infer_take_along_axis(call) || !nde_check_broadcasts(call, call->inputs[2]))
        return false;
    call->shape[call->axis] = call->inputs[0]->shape[call->axis];
    call->dtype = call->inputs[2]->dtype;
    return true;
}

static nde_array *run_take_along_axis_adjoint(const nde_application *call)
{
    nde_array *sums = nde_zeros(call->scope, nde_without_halves(call->dtype), call->shape, call->ndim);
    nde_application picked = *call;
    picked.shape[call->axis] = call->inputs[1]->shape[call->axis];
    nde_picks picks;
    if (pick_elements(&picks, call, sums, picked.shape))
        nde_scatter(call, &picks, call->inputs[2], NDE_ADD_TO);
    return nde_in_dtype(call->scope, sums, call->dtype);
}

const nde_op nde_take_along_axis_adjoint_op = {
    NDE_OPERATOR("take_along_axis_adjoint", 3, "like, indices, values",
                 "Zeros, with values added where take_along_axis would read."),
    NDE_TAKES(nde_axis_attributes, NDE_AN_AXIS(nde_axis_attributes, -1)), .infer = infer_take_along_axis_adjoint,
    .run = run_take_along_axis_adjoint};

nde_array *nde_take_along_axis_adjoint(nde_scope *s, nde_array *like, nde_array *indices, nde_array *values,
                                       int64_t axis)
{
    return nde_apply(s, &nde_take_along_axis_adjoint_op, (nde_array *[]){like, indices, values},
                     &(nde_axis_attributes){.axis = axis});
}

const nde_op *const nde_along_axis_ops[] = {&take_along_axis_op, &put_along_axis_op, &nde_take_along_axis_adjoint_op,
                                            NULL};

/* Reading and writing whole slices by one array of indices, along one axis. */
#include "ops/core/families.h"
#include "ops/core/shapes.h"
#include "ops/index/adjoints.h"
#include "ops/index/gather_scatter.h"
#include "ops/index/searching.h"
#include "ops/shape/like.h"

#include <ndengine/ndengine.h>

static bool infer_take(nde_application *call)
{
    const nde_array *x = call->inputs[0], *indices = call->inputs[1];
    if (!nde_check_integers(call, indices, "indices") || !nde_infer_along_axis(call) ||
        !nde_check_rank(call, x->ndim - 1 + indices->ndim))
        return false;
    call->ndim = call->axis;
    for (int32_t i = 0; i < indices->ndim; i++)
        call->shape[call->ndim++] = indices->shape[i];
    for (int32_t i = call->axis + 1; i < x->ndim; i++)
        call->shape[call->ndim++] = x->shape[i];
    return true;
}

static nde_array *run_take(const nde_application *call)
{
    nde_picks picks;
    return nde_pick_slices(&picks, call, call->inputs[0], call->inputs[1], call->axis) ? nde_gather(call, &picks)
                                                                                       : NULL;
}

static const nde_op take_op = {NDE_OPERATOR("take", 2, "x, indices", "The slices at some positions along an axis."),
                               NDE_TAKES(nde_axis_attributes, NDE_AN_AXIS(nde_axis_attributes, 0)), .infer = infer_take,
                               .run = run_take, .takes_complex = true};

nde_array *nde_take(nde_scope *s, nde_array *x, nde_array *indices, int64_t axis)
{
    return nde_apply(s, &take_op, (nde_array *[]){x, indices}, &(nde_axis_attributes){.axis = axis});
}

static bool infer_put(nde_application *call)
{
    return infer_take(call) && nde_check_assignable(call, call->inputs[0], call->inputs[2]);
}

static nde_array *write_slices(const nde_application *call, nde_combination combination)
{
    nde_picks picks;
    if (nde_pick_slices(&picks, call, call->inputs[0], call->inputs[1], call->axis))
        nde_scatter(call, &picks, call->inputs[2], combination);
    return NULL;
}

static nde_array *run_put(const nde_application *call)
{
    return write_slices(call, NDE_REPLACE);
}

static const nde_op put_op = {
    NDE_OPERATOR("put", 3, "dst, indices, values", "Writes the slices at some positions along an axis."),
    NDE_TAKES(nde_axis_attributes, NDE_AN_AXIS(nde_axis_attributes, 0)),
    .takes_weak = true,
    .writes_first_input = true,
    .infer = infer_put,
    .run = run_put,
    .takes_complex = true};

nde_status nde_put(nde_scope *s, nde_array *dst, nde_array *indices, nde_array *values, int64_t axis)
{
    nde_apply(s, &put_op, (nde_array *[]){dst, indices, values}, &(nde_axis_attributes){.axis = axis});
    return nde_scope_status(s);
}

/* Only the picked slices go to float32 and back. Those of one index add up in the first of them. */
static nde_array *add_to_picked_halves(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_picks picks;
    if (!nde_pick_slices(&picks, call, call->inputs[0], nde_reshape(s, call->inputs[1], NDE_SHAPE(-1)), call->axis))
        return NULL;
    nde_array *sums = nde_astype(s, nde_gather(call, &picks), NDE_FLOAT32);
    nde_array *firsts = nde_first_occurrences(s, nde_remainder(s, picks.indices, nde_int(s, picks.extent)));
    nde_scatter_add(s, sums, nde_reshape_like(s, firsts, call->inputs[1]), call->inputs[2], call->axis);
    nde_scatter(call, &picks, nde_take(s, sums, firsts, call->axis), NDE_REPLACE);
    return NULL;
}

static nde_array *run_scatter_add(const nde_application *call)
{
    /* Roughly, in elements of the target that could be cast there and back meanwhile. */
    enum { COST_OF_AN_INDEX = 128, COST_OF_A_PICK = 16 };
    if (!nde_is_half(call->dtype))
        return write_slices(call, NDE_ADD_TO);
    const nde_array *dst = call->inputs[0];
    const int64_t count = call->inputs[1]->size;
    const bool picks_few = count < dst->size / COST_OF_AN_INDEX && count < dst->shape[call->axis] / COST_OF_A_PICK;
    return picks_few ? add_to_picked_halves(call) : nde_run_widened(call);
}

static const nde_op scatter_add_op = {
    NDE_OPERATOR("scatter_add", 3, "dst, indices, values",
                 "Adds to the slices at some positions along an axis, which may repeat."),
    NDE_TAKES(nde_axis_attributes, NDE_AN_AXIS(nde_axis_attributes, 0)),
    .takes_weak = true,
    .writes_first_input = true,
    .infer = infer_put,
    .run = run_scatter_add,
    .takes_complex = true};

nde_status nde_scatter_add(nde_scope *s, nde_array *dst, nde_array *indices, nde_array *values, int64_t axis)
{
    nde_apply(s, &scatter_add_op, (nde_array *[]){dst, indices, values}, &(nde_axis_attributes){.axis = axis});
    return nde_scope_status(s);
}

static bool infer_take_adjoint(nde_application *call)
{
    if (!infer_take(call) || !nde_check_broadcasts(call, call->inputs[2]))
        return false;
    nde_infer_same(call);
    call->dtype = call->inputs[2]->dtype;
    return true;
}

static nde_array *run_take_adjoint(const nde_application *call)
{
    return nde_run_on_zeros(call, &scatter_add_op, call->dtype);
}

const nde_op nde_take_adjoint_op = {
    NDE_OPERATOR("take_adjoint", 3, "like, indices, values", "Zeros, with values added where take would read."),
    NDE_TAKES(nde_axis_attributes, NDE_AN_AXIS(nde_axis_attributes, 0)), .infer = infer_take_adjoint,
    .run = run_take_adjoint};

nde_array *nde_take_adjoint(nde_scope *s, nde_array *like, nde_array *indices, nde_array *values, int64_t axis)
{
    return nde_apply(s, &nde_take_adjoint_op, (nde_array *[]){like, indices, values},
                     &(nde_axis_attributes){.axis = axis});
}

const nde_op *const nde_take_ops[] = {&take_op, &put_op, &scatter_add_op, &nde_take_adjoint_op, NULL};

#include "ndarray/copy.h"
#include "ops/op.h"

#include <ndengine/indexing.h>
#include <ndengine/views.h>

static bool infer_take(nde_application *call)
{
    const nde_array *x = call->inputs[0], *indices = call->inputs[1];
    int32_t axis;
    if (!nde_is_integer(indices->dtype))
        return nde_refuse(call, NDE_ERROR_DTYPE, "the indices are %s, not integers", nde_dtype_name(indices->dtype));
    if (!nde_resolve_axis(call, call->attributes->axis, x->ndim, &axis))
        return false;
    if (x->ndim - 1 + indices->ndim > NDE_MAX_NDIM)
        return nde_refuse(call, NDE_ERROR_SHAPE, "rank %d is above the highest, %d", x->ndim - 1 + indices->ndim,
                          NDE_MAX_NDIM);
    call->dtype = x->dtype;
    call->axes = UINT64_C(1) << axis;
    nde_set_shape(call, x->shape, axis);
    for (int32_t i = 0; i < indices->ndim; i++)
        call->shape[call->ndim++] = indices->shape[i];
    for (int32_t i = axis + 1; i < x->ndim; i++)
        call->shape[call->ndim++] = x->shape[i];
    return true;
}

/* `axis` is that of the first input, which may be a stand-in for the caller's. */
static nde_array *gather(const nde_application *call, int32_t axis)
{
    const nde_array *x = call->inputs[0], *indices = call->inputs[1];
    /* Contiguous, so that the first bad index in memory is the first in order. */
    nde_dtype wide = indices->dtype == NDE_UINT64 ? NDE_UINT64 : NDE_INT64;
    if (indices->dtype != wide || !nde_is_contiguous(indices))
        indices = nde_array_copy(call->scope, call->op->name, indices, wide);
    nde_array *result = indices ? nde_new_result(call) : NULL;
    if (!result)
        return NULL;

    nde_job job;
    nde_job_begin(&job, call->scope, call->op->name, call->device, NDE_GATHER, call->shape, call->ndim);
    nde_view *source = nde_job_add_operand(&job, x), *picks = nde_job_add_operand(&job, indices);
    for (int32_t i = 0; i < x->ndim; i++)
        if (i != axis)
            source->strides[i < axis ? i : i - 1 + indices->ndim] = x->strides[i];
    for (int32_t i = 0; i < indices->ndim; i++)
        picks->strides[axis + i] = indices->strides[i];
    job.call.gather.axis = __builtin_ctzll(call->axes);
    job.call.gather.shows_sign = wide == NDE_INT64;
    job.call.gather.complaint = NULL;
    job.call.gather.extent = x->shape[axis];
    job.call.gather.stride = x->strides[axis];
    nde_job_set_result(&job, result);
    nde_job_submit(&job);
    return result;
}

/* Empty slices would leave the indices unread, so they are tried on a line of zeros of the same extent. */
static nde_array *check_indices_alone(const nde_application *call, int64_t extent)
{
    nde_scope *s = call->scope;
    nde_array *no = nde_bool(s, false);
    nde_array *zero = no ? nde_array_fill(s, call->op->name, no, call->device, NDE_BOOL, NULL, 0) : NULL;
    nde_application trial = *call, rest = *call;
    trial.inputs[0] = nde_broadcast_to(s, zero, &extent, 1);
    trial.dtype = NDE_BOOL;
    nde_set_shape(&trial, call->inputs[1]->shape, call->inputs[1]->ndim);
    rest.inputs[1] = trial.inputs[0] ? gather(&trial, 0) : NULL;
    return rest.inputs[1] ? nde_constant_result(&rest, 0) : NULL;
}

static nde_array *run_take(const nde_application *call)
{
    const nde_array *x = call->inputs[0];
    const int32_t axis = __builtin_ctzll(call->axes);
    for (int32_t other = 0; other < x->ndim; other++)
        if (other != axis && x->shape[other] == 0)
            return check_indices_alone(call, x->shape[axis]);
    return gather(call, axis);
}

static const nde_op take_op = {.name = "take", .n_inputs = 2, .infer = infer_take, .run = run_take};

nde_array *nde_take(nde_scope *s, nde_array *x, nde_array *indices, int64_t axis)
{
    return nde_apply(s, &take_op, (nde_array *[]){x, indices}, &(nde_attributes){.axis = axis});
}

#include "ops/op.h"

#include "base/integers.h"
#include "ndarray/copy.h"

#include <inttypes.h>

static bool take_inputs(nde_application *call, nde_array *const *inputs)
{
    nde_scope *s = call->scope;
    const nde_op *op = call->op;
    nde_device *device = NULL;
    for (int32_t i = 0; i < op->n_inputs; i++) {
        const nde_array *input = call->inputs[i] = inputs[i];
        if (!nde_check_array(s, op->name, input))
            return false;
        if (nde_is_weak(input))
            continue;
        if (device && device != input->storage->device)
            return nde_refuse(call, NDE_ERROR_DEVICE, "the arrays are on %s and %s; move one with nde_to_device",
                              NDE_DEVICE_TEXT(device), NDE_DEVICE_TEXT(input->storage->device));
        device = input->storage->device;
    }
    call->device = device ? device : s->device;

    for (int32_t i = 0; i < op->n_inputs && !op->takes_weak; i++) {
        if (!nde_is_weak(inputs[i]))
            continue;
        nde_array *stored = nde_array_fill(s, op->name, inputs[i], call->device, inputs[i]->dtype, NULL, 0);
        if (!stored)
            return false;
        stored->read_only = true;
        call->inputs[i] = stored;
    }
    return true;
}

nde_array *nde_apply(nde_scope *s, const nde_op *op, nde_array *const *inputs, const nde_attributes *attributes)
{
    if (!nde_scope_enter(s, op->name))
        return NULL;
    nde_application call;
    call.scope = s;
    call.op = op;
    call.attributes = attributes;
    int64_t mark = s->n_handles;
    nde_array *result = take_inputs(&call, inputs) && op->infer(&call) ? op->run(&call) : NULL;
    return nde_scope_keep_only(s, mark, nde_scope_is_ok(s) ? result : NULL);
}

bool nde_refuse(const nde_application *call, nde_status status, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    nde_error_vset(&call->scope->error, status, format, values);
    va_end(values);
    nde_scope_blame(call->scope, call->op->name);
    return false;
}

void nde_set_shape(nde_application *call, const int64_t *shape, int32_t ndim)
{
    call->ndim = ndim;
    for (int32_t axis = 0; axis < ndim; axis++)
        call->shape[axis] = shape[axis];
}

bool nde_infer_same(nde_application *call)
{
    call->dtype = call->inputs[0]->dtype;
    nde_set_shape(call, call->inputs[0]->shape, call->inputs[0]->ndim);
    return true;
}

bool nde_resolve_axis(const nde_application *call, int64_t axis, int32_t ndim, int32_t *resolved)
{
    if (axis < -ndim || axis >= ndim) {
        nde_refuse(call, NDE_ERROR_ARGUMENT, "axis %" PRId64 " is out of range for rank %d", axis, ndim);
        return false;
    }
    *resolved = (int32_t)(axis < 0 ? axis + ndim : axis);
    return true;
}

bool nde_resolve_axes(nde_application *call, int32_t ndim, int32_t *resolved)
{
    const int64_t *axes = call->attributes->list;
    int32_t count = call->attributes->count;
    if (!nde_check_list(call->scope, call->op->name, "axes", axes, count))
        return false;
    call->axes = 0;
    for (int32_t i = 0, axis; i < count; i++) {
        if (!nde_resolve_axis(call, axes[i], ndim, &axis))
            return false;
        if (call->axes >> axis & 1)
            return nde_refuse(call, NDE_ERROR_ARGUMENT, "axis %d is repeated in %s", axis, NDE_LIST_TEXT(axes, count));
        call->axes |= UINT64_C(1) << axis;
        if (resolved)
            resolved[i] = axis;
    }
    return true;
}

bool nde_widen_shape(int64_t *shape, int32_t *ndim, const int64_t *other, int32_t other_ndim)
{
    int32_t own_ndim = *ndim;
    *ndim = (int32_t)nde_larger(own_ndim, other_ndim);
    for (int32_t back = 1; back <= *ndim; back++) {
        int64_t a = back <= own_ndim ? shape[own_ndim - back] : 1,
                b = back <= other_ndim ? other[other_ndim - back] : 1;
        if (a != b && a != 1 && b != 1)
            return false;
        shape[*ndim - back] = a == 1 ? b : a;
    }
    return true;
}

bool nde_check_broadcasts(const nde_application *call, const nde_array *x)
{
    for (int32_t back = 1; back <= x->ndim; back++) {
        int64_t extent = x->shape[x->ndim - back];
        if (extent != 1 && (back > call->ndim || extent != call->shape[call->ndim - back]))
            return nde_refuse(call, NDE_ERROR_SHAPE, "shape %s does not broadcast to %s",
                              NDE_LIST_TEXT(x->shape, x->ndim), NDE_LIST_TEXT(call->shape, call->ndim));
    }
    return true;
}

nde_array *nde_constant_result(const nde_application *call, double value)
{
    nde_array *result = nde_new_result(call);
    if (!result)
        return NULL;
    nde_job job;
    nde_job_begin(&job, call->scope, call->op->name, call->device, NDE_MAP, call->shape, call->ndim);
    nde_scalar constant = nde_cast_scalar((nde_scalar){.float64 = value}, NDE_FLOAT64, call->dtype);
    job.call.program.result = nde_emit_constant(&job.call.program, constant, call->dtype);
    for (int32_t i = 0; i < call->op->n_inputs; i++)
        nde_job_add_dependency(&job, call->inputs[i]);
    nde_job_set_result(&job, result);
    nde_job_submit_or_defer(&job);
    return result;
}

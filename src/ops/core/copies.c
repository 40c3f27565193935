/* Copies, casts and assignment. */
#include "ndarray/exec/copy.h"
#include "ops/core/families.h"
#include "ops/core/parts.h"
#include "ops/core/shapes.h"

#include <ndengine/ndengine.h>

typedef struct device_attributes {
    int64_t device;
    int64_t device_id;
} device_attributes;

static bool infer_astype(nde_application *call)
{
    const nde_dtype_attributes *given = call->attributes;
    nde_infer_same(call);
    return nde_take_dtype(call, given->dtype) && nde_check_keeps_parts(call, call->inputs[0]->dtype, call->dtype);
}

static nde_array *run_copy(const nde_application *call)
{
    return nde_array_copy(call->scope, call->op->name, call->inputs[0], call->dtype);
}

static const nde_op copy_op = {NDE_OPERATOR("copy", 1, "x", "A writable copy."), .takes_weak = true,
                               .infer = nde_infer_same, .run = run_copy, .takes_complex = true};

nde_array *nde_copy(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &copy_op, &x, NULL);
}

static const nde_op astype_op = {NDE_OPERATOR("astype", 1, "x", "A copy in another dtype."),
                                 NDE_TAKES(nde_dtype_attributes, NDE_SOME_DTYPE(nde_dtype_attributes)),
                                 .takes_weak = true,
                                 .infer = infer_astype,
                                 .run = run_copy,
                                 .takes_complex = true};

nde_array *nde_astype(nde_scope *s, nde_array *x, nde_dtype dtype)
{
    return nde_apply(s, &astype_op, &x, &(nde_dtype_attributes){.dtype = dtype});
}

nde_array *nde_in_dtype(nde_scope *s, nde_array *x, nde_dtype dtype)
{
    return x && x->dtype == dtype && !nde_is_weak(x) ? x : nde_astype(s, x, dtype);
}

static bool infer_to_device(nde_application *call)
{
    const device_attributes *given = call->attributes;
    nde_scope *s = call->scope;
    nde_device_type type = (nde_device_type)nde_clamp(given->device, INT32_MIN, INT32_MAX);
    int32_t id = (int32_t)nde_clamp(given->device_id, INT32_MIN, INT32_MAX);
    call->device = nde_engine_device(s->engine, type, id, &s->error);
    if (!call->device)
        nde_scope_blame(s, call->op->name);
    return call->device && nde_infer_same(call);
}

static nde_array *run_to_device(const nde_application *call)
{
    return nde_array_move(call->scope, call->op->name, call->inputs[0], call->device);
}

const nde_op nde_to_device_like_op = {
    NDE_OPERATOR("to_device_like", 2, "x, like", "A copy of x on another array's device."),
    .takes_weak = true,
    .crosses_devices = true,
    .infer = nde_infer_same,
    .run = run_to_device,
    .takes_complex = true};

static const nde_op to_device_op = {
    NDE_OPERATOR("to_device", 1, "x", "A copy on a device."),
    NDE_TAKES(device_attributes, NDE_REQUIRED(device_attributes, device, "device", INT),
              NDE_OPTIONAL(device_attributes, device_id, "device_id", INT, .integer = 0)),
    .takes_weak = true,
    .infer = infer_to_device,
    .run = run_to_device,
    .takes_complex = true};

nde_array *nde_to_device(nde_scope *s, nde_array *x, nde_device_type device, int32_t device_id)
{
    return nde_apply(s, &to_device_op, &x, &(device_attributes){.device = device, .device_id = device_id});
}

static bool infer_assign(nde_application *call)
{
    return nde_infer_same(call) && nde_check_assignable(call, call->inputs[0], call->inputs[1]);
}

static nde_array *run_assign(const nde_application *call)
{
    nde_array_assign(call->scope, call->op->name, call->inputs[0], call->inputs[1]);
    return NULL;
}

static const nde_op assign_op = {NDE_OPERATOR("assign", 2, "dst, src", "Writes src into dst."),
                                 .takes_weak = true,
                                 .writes_first_input = true,
                                 .infer = infer_assign,
                                 .run = run_assign,
                                 .takes_complex = true};

nde_status nde_assign(nde_scope *s, nde_array *dst, nde_array *src)
{
    nde_apply(s, &assign_op, (nde_array *[]){dst, src}, NULL);
    return nde_scope_status(s);
}

nde_array *nde_copy_after(const nde_application *call, nde_array *x, const nde_array *check)
{
    nde_array *copy =
        x && check ? nde_array_new(call->scope, call->op->name, call->device, x->dtype, x->shape, x->ndim) : NULL;
    if (!copy)
        return NULL;
    nde_job job;
    nde_begin_job(&job, call, &nde_map_primitive, x->shape, x->ndim);
    job.call.program.result = nde_job_value(&job, x, x->dtype);
    nde_job_add_dependency(&job, check);
    nde_job_set_result(&job, copy);
    nde_job_submit(&job);
    return copy;
}

const nde_op *const nde_copy_ops[] = {&copy_op, &astype_op, &nde_to_device_like_op, &to_device_op, &assign_op, NULL};

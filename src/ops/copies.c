/* Copies, casts and assignment. */
#include "ndarray/exec/copy.h"
#include "ops/adjoints.h"
#include "ops/families.h"
#include "ops/shapes.h"
#include "ops/sparse.h"

#include <ndengine/ndengine.h>

static bool infer_astype(nde_application *call)
{
    nde_infer_same(call);
    call->dtype = call->attributes->dtype;
    return nde_check_dtype(call->scope, call->op->name, call->dtype);
}

static nde_array *run_copy(const nde_application *call)
{
    return nde_array_copy(call->scope, call->op->name, call->inputs[0], call->dtype);
}

static const nde_op copy_op = {NDE_OPERATOR("copy", 1, "x", "A writable copy."),
                               .takes_weak = true,
                               .infer = nde_infer_same,
                               .run = run_copy,
                               .gradient = nde_same_gradient,
                               .on_sparse = &nde_sparse_copy,
                               .flow = NDE_FLOW_LINEAR};

nde_array *nde_copy(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &copy_op, &x, NULL);
}

static const nde_op astype_op = {NDE_OPERATOR("astype", 1, "x", "A copy in another dtype."),
                                 NDE_TAKES(NDE_REQUIRED("dtype", DTYPE, dtype)),
                                 .takes_weak = true,
                                 .infer = infer_astype,
                                 .run = run_copy,
                                 .gradient = nde_same_gradient,
                                 .on_sparse = &nde_sparse_cast,
                                 .flow = NDE_FLOW_LINEAR};

nde_array *nde_astype(nde_scope *s, nde_array *x, nde_dtype dtype)
{
    return nde_apply(s, &astype_op, &x, &(nde_attributes){.dtype = dtype});
}

nde_array *nde_in_dtype(nde_scope *s, nde_array *x, nde_dtype dtype)
{
    return x && x->dtype == dtype && !nde_is_weak(x) ? x : nde_astype(s, x, dtype);
}

static bool infer_to_device(nde_application *call)
{
    nde_scope *s = call->scope;
    nde_device_type type = (nde_device_type)nde_clamp(call->attributes->device.int64, INT32_MIN, INT32_MAX);
    int32_t id = (int32_t)nde_clamp(call->attributes->device_id.int64, INT32_MIN, INT32_MAX);
    call->device = nde_engine_device(s->engine, type, id, &s->error);
    if (!call->device)
        nde_scope_blame(s, call->op->name);
    return call->device && nde_infer_same(call);
}

static nde_array *run_to_device(const nde_application *call)
{
    return nde_array_move(call->scope, call->op->name, call->inputs[0], call->device);
}

static nde_array *to_device_gradient(nde_scope *s, const nde_backward *b);

static const nde_op to_device_like_op = {
    NDE_OPERATOR("to_device_like", 2, "x, like", "A copy of x on another array's device."),
    .takes_weak = true,
    .crosses_devices = true,
    .infer = nde_infer_same,
    .run = run_to_device,
    .gradient = to_device_gradient,
    .flow = NDE_FLOW_LINEAR};

static nde_array *to_device_gradient(nde_scope *s, const nde_backward *b)
{
    return b->input == 0 ? nde_apply(s, &to_device_like_op, (nde_array *[]){b->upstream, b->x}, NULL) : NULL;
}

static const nde_op to_device_op = {
    NDE_OPERATOR("to_device", 1, "x", "A copy on a device."),
    NDE_TAKES(NDE_REQUIRED("device", INT, device), NDE_OPTIONAL("device_id", INT, device_id, .integer = 0)),
    .takes_weak = true,
    .infer = infer_to_device,
    .run = run_to_device,
    .gradient = to_device_gradient,
    .on_sparse = &nde_sparse_copy,
    .flow = NDE_FLOW_LINEAR};

nde_array *nde_to_device(nde_scope *s, nde_array *x, nde_device_type device, int32_t device_id)
{
    return nde_apply(s, &to_device_op, &x, &(nde_attributes){.device.int64 = device, .device_id.int64 = device_id});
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

static const nde_op assign_op = {NDE_OPERATOR("assign", 2, "dst, src", "Writes src into dst."), .takes_weak = true,
                                 .writes_first_input = true, .infer = infer_assign, .run = run_assign};

nde_status nde_assign(nde_scope *s, nde_array *dst, nde_array *src)
{
    nde_apply(s, &assign_op, (nde_array *[]){dst, src}, NULL);
    return nde_scope_status(s);
}

const nde_op *const nde_copy_ops[] = {&copy_op, &astype_op, &to_device_like_op, &to_device_op, &assign_op, NULL};

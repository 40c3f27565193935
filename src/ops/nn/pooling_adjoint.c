/* The gradients of pooling. */
#include "ops/index/adjoints.h"
#include "ops/nn/images.h"
#include "ops/nn/pooling.h"

#include <ndengine/ndengine.h>

static int64_t pool_back_cost(const nde_call *call)
{
    const nde_window *window = &NDE_PARAMETERS(call, nde_pooling)->window;
    return nde_saturating_sum(nde_pool_primitive.cost(call), 2 * call->shape[0] * NDE_WINDOW_PRODUCT(window, in));
}

const nde_primitive nde_pool_back_primitive = {.name = "pool_back", .cpu = nde_cpu_pool_back, .cost = pool_back_cost};

static nde_array *pool_back_by_kernel(const nde_application *call, const nde_pooling *pooling)
{
    nde_scope *s = call->scope;
    nde_array *y = nde_packed(call, call->inputs[1], NDE_FLOAT32);
    nde_array *x = pooling->kind == NDE_POOL_MAX ? nde_packed(call, call->inputs[0], NDE_FLOAT32) : NULL;
    nde_array *result = y && nde_scope_is_ok(s)
                            ? nde_array_new(s, call->op->name, call->device, NDE_FLOAT32, call->shape, call->ndim)
                            : NULL;
    if (!result)
        return NULL;
    nde_job job;
    nde_begin_job(&job, call, &nde_pool_back_primitive,
                  NDE_SHAPE(y->shape[0] * y->shape[1], NDE_WINDOW_PRODUCT(&pooling->window, out)));
    NDE_SET_PARAMETERS(&job.call, nde_pooling, pooling->window, pooling->kind, pooling->counts_padding);
    nde_job_add_operand(&job, y);
    if (x)
        nde_job_add_operand(&job, x);
    nde_job_set_packed_result(&job, result);
    nde_job_submit(&job);
    return nde_in_dtype(s, result, call->dtype);
}

static nde_array *to_the_maxima(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *indices = nde_apply(s, &nde_max_pool_indices_op, call->inputs, call->attributes);
    nde_array *flat = nde_take_adjoint(s, nde_reshape(s, call->inputs[0], NDE_SHAPE(-1)), indices, call->inputs[1], 0);
    return nde_reshape(s, nde_in_dtype(s, flat, call->dtype), call->shape, call->ndim);
}

nde_array *nde_run_pool_adjoint(const nde_application *call)
{
    nde_pooling pooling = {0};
    if (call->inputs[1]->size == 0 || !nde_describe_pooling(&pooling, call))
        return nde_constant_result(call, 0);
    const int64_t plane = NDE_WINDOW_PRODUCT(&pooling.window, in);
    const bool spreads_evenly = pooling.kind == NDE_POOL_AVERAGE && nde_pools_globally(&pooling);
    if (!spreads_evenly && nde_suits_pool_kernel(call, &pooling) && nde_has_kernel(call, &nde_pool_back_primitive) &&
        nde_larger(plane, NDE_WINDOW_PRODUCT(&pooling.window, out)) <= NDE_LARGEST_POOLED_BACK)
        return pool_back_by_kernel(call, &pooling);
    if (pooling.kind == NDE_POOL_MAX)
        return to_the_maxima(call);
    nde_array *y = nde_in_dtype(call->scope, call->inputs[1], call->operand_dtype);
    if (spreads_evenly)
        return nde_full(call->scope, nde_divide(call->scope, y, nde_int(call->scope, plane)), call->dtype, call->shape,
                        call->ndim);
    for (int32_t axis = call->ndim - 1; axis >= 2; axis--) {
        const nde_pooled_axis pooled = {nde_pooled_window(&pooling, call, axis), pooling.counts_padding};
        const nde_taps taps = nde_pooled_taps(&pooled);
        y = nde_spread_taps(call, &taps, y, axis);
    }
    return nde_in_dtype(call->scope, y, call->dtype);
}

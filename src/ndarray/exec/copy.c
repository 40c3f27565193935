#include "ndarray/exec/copy.h"

#include "base/integers.h"
#include "ndarray/exec/job.h"
#include "ndarray/exec/share.h"
#include "ndarray/exec/small.h"

nde_array *nde_array_fill(nde_scope *s, const char *call, const nde_array *x, nde_device *device, nde_dtype dtype,
                          const int64_t *shape, int32_t ndim)
{
    nde_array *result = nde_array_new(s, call, device, dtype, shape, ndim);
    if (!result || nde_small_copy(result, x))
        return result;
    nde_job job;
    nde_job_begin(&job, s, call, device, &nde_map_primitive, shape, ndim);
    job.call.program.result = nde_job_value(&job, x, dtype);
    nde_job_set_result(&job, result);
    nde_job_submit_or_defer(&job);
    return result;
}

nde_array *nde_array_copy(nde_scope *s, const char *call, const nde_array *x, nde_dtype dtype)
{
    return nde_array_fill(s, call, x, x->storage ? x->storage->device : s->device, dtype, x->shape, x->ndim);
}

nde_array *nde_array_packed(nde_scope *s, const char *call, nde_array *x, nde_dtype dtype)
{
    if (!x || !nde_scope_is_ok(s))
        return NULL;
    bool suits = x->dtype == dtype && !nde_is_weak(x) && nde_array_is_contiguous(x);
    return suits ? x : nde_array_copy(s, call, x, dtype);
}

bool nde_copy_small_shared(nde_scope *s, const char *call, const nde_array *result, const nde_array **inputs,
                           int32_t count)
{
    enum { LEAST_RATIO = 4 };
    nde_engine *engine = s->engine;
    uint32_t shared = 0;
    for (int32_t i = 0; i < count; i++)
        if (inputs[i]->storage && atomic_load_explicit(&inputs[i]->storage->keeps_address, memory_order_relaxed))
            shared |= 1U << i;
    if (!shared || result->size < engine->config.grain || engine->config.synchronous)
        return true;
    int64_t bytes = 0;
    nde_scheduler_lock_briefly(engine->scheduler);
    for (int32_t i = 0; i < count; i++) {
        if ((shared >> i & 1) && nde_is_shared_synchronously(inputs[i]->storage))
            bytes = nde_saturating_sum(bytes, inputs[i]->size * nde_itemsize(inputs[i]->dtype));
        else
            shared &= ~(1U << i);
    }
    nde_scheduler_unlock_briefly(engine->scheduler);
    for (int32_t i = 0; i < count && bytes <= result->storage->var.bytes / LEAST_RATIO && nde_scope_is_ok(s); i++)
        if (shared >> i & 1)
            inputs[i] = nde_array_copy(s, call, inputs[i], inputs[i]->dtype);
    return nde_scope_is_ok(s);
}

/* The lowest and highest offsets of a's elements. */
static void find_span(const nde_array *a, int64_t span[2])
{
    span[0] = span[1] = a->offset;
    for (int32_t axis = 0; axis < a->ndim; axis++)
        span[a->strides[axis] > 0] += a->strides[axis] * (a->shape[axis] - 1);
}

static bool may_overlap(const nde_array *a, const nde_array *b)
{
    if (a->storage != b->storage || a->size == 0)
        return false;
    int64_t first[2], second[2];
    find_span(a, first);
    find_span(b, second);
    return first[0] <= second[1] && second[0] <= first[1];
}

void nde_array_assign(nde_scope *s, const char *call, const nde_array *dst, const nde_array *src)
{
    if (nde_small_assign(dst, src))
        return;
    /* The copy is computed first, or is a fusion, which the write will leave with the old contents. */
    if (may_overlap(dst, src))
        src = nde_array_copy(s, call, src, src->dtype);
    if (!src)
        return;
    nde_job job;
    nde_job_begin(&job, s, call, dst->storage->device, &nde_map_primitive, dst->shape, dst->ndim);
    nde_job_set_target(&job, dst);
    job.call.program.result = nde_job_value(&job, src, dst->dtype);
    nde_job_submit(&job);
}

nde_array *nde_array_move(nde_scope *s, const char *call, nde_array *x, nde_device *device)
{
    if (nde_is_weak(x) || x->storage->device == device)
        return nde_array_fill(s, call, x, device, x->dtype, x->shape, x->ndim);
    x = nde_array_packed(s, call, x, x->dtype);
    nde_array *result = x ? nde_array_new(s, call, device, x->dtype, x->shape, x->ndim) : NULL;
    if (!result)
        return NULL;
    nde_job job;
    nde_job_begin(&job, s, call, device->type == NDE_CPU ? x->storage->device : device, &nde_transfer_primitive,
                  x->shape, x->ndim);
    nde_job_add_operand(&job, x);
    nde_job_set_result(&job, result);
    nde_job_submit(&job);
    return result;
}

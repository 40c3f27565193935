#include "ndarray/exec/direct.h"

#include "base/float_mode.h"
#include "base/integers.h"
#include "ndarray/exec/ration.h"
#include "ndarray/exec/share.h"

static bool suits(const nde_array *input, const nde_array *result, nde_dtype dtype)
{
    return input->dtype == dtype && input->size == result->size && nde_array_is_contiguous(input);
}

static bool is_readable(const nde_storage *storage, nde_dtype dtype)
{
    return !storage->recipe && !storage->var.failure && nde_storage_is_free(storage, NDE_READS) &&
           (!storage->import || nde_buffer_is_aligned(storage->buffer, dtype));
}

/* It is over so soon that it runs under the scheduler's lock, which keeps any writer from being queued. */
static bool run_if_readable(const nde_storage *output, nde_direct_step *step, const nde_array *const *inputs)
{
    nde_scheduler *scheduler = output->engine->scheduler;
    nde_backend *backend = output->device->backend;
    bool readable = true;
    nde_scheduler_lock_briefly(scheduler);
    for (int32_t i = 0; readable && i < step->n_inputs; i++) {
        const nde_storage *storage = inputs[i]->storage;
        readable = !storage || is_readable(storage, step->dtype);
        if (storage && readable)
            step->inputs[i] = storage->buffer->data + inputs[i]->offset * nde_itemsize(step->dtype);
    }
    if (readable) {
        nde_float_mode mode = nde_float_mode_enter();
        backend->type->run_direct(backend, step);
        nde_float_mode_leave(mode);
    }
    nde_scheduler_unlock_briefly(scheduler);
    return readable;
}

/* The cheapest steps get through as many more elements as fill the first-level cache. */
static int64_t most_direct(const nde_engine *engine, nde_step_kind kind, nde_dtype dtype)
{
    enum { CHEAP_BYTES = 32 << 10 };
    const int64_t most = atomic_load_explicit(&engine->most_direct, memory_order_relaxed);
    const bool is_cheap = kind == NDE_STEP_ADD || kind == NDE_STEP_SUBTRACT || kind == NDE_STEP_MULTIPLY;
    return most && is_cheap
               ? nde_lesser(CHEAP_BYTES >> __builtin_ctzll((uint64_t)nde_itemsize(dtype)), engine->config.grain - 1)
               : most;
}

bool nde_try_direct(const nde_array *result, nde_step_kind kind, nde_dtype dtype, const nde_array *const *inputs,
                    int32_t n_inputs)
{
    nde_storage *output = result->storage;
    if (result->size == 0 || result->size > most_direct(output->engine, kind, dtype) ||
        !output->device->backend->type->run_direct || dtype == NDE_BOOL || nde_is_half(dtype) ||
        (nde_is_weak(inputs[0]) && nde_is_weak(inputs[n_inputs - 1])))
        return false;
    nde_direct_step step = {
        .kind = kind, .dtype = dtype, .out_dtype = result->dtype, .count = result->size, .n_inputs = n_inputs};
    for (int32_t i = 0; i < n_inputs; i++) {
        if (nde_is_weak(inputs[i]))
            step.constant = nde_cast_scalar(inputs[i]->value, inputs[i]->dtype, dtype);
        else if (!suits(inputs[i], result, dtype))
            return false;
    }
    if (!nde_may_allocate_now(output->engine))
        return false;
    nde_error ignored;
    output->buffer = nde_cache_take(&output->device->cache, output->var.bytes, &ignored);
    if (!output->buffer)
        return false;
    step.out = output->buffer->data;
    if (!run_if_readable(output, &step, inputs)) {
        nde_cache_release(&output->device->cache, output->buffer);
        output->buffer = NULL;
        return false;
    }
    nde_variable_settle(&output->var);
    return true;
}

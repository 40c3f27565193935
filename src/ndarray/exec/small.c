#include "ndarray/exec/small.h"

#include "base/float_mode.h"
#include "base/integers.h"
#include "cpu/map/small.h"
#include "ndarray/exec/history.h"
#include "ndarray/exec/ration.h"
#include "ndarray/exec/share.h"

#include <ndengine/sharing.h>
#include <string.h>

/* 0 while the engine is tracing. */
static int64_t most_elements(const nde_array *a)
{
    return atomic_load_explicit(&a->storage->engine->most_small, memory_order_relaxed);
}

static bool is_small(const nde_array *a)
{
    return a->storage && a->storage->device->type == NDE_CPU && a->size > 0 && a->size <= most_elements(a) &&
           nde_array_is_contiguous(a);
}

static size_t bytes_of(const nde_array *a)
{
    return (size_t)(a->size * nde_itemsize(a->dtype));
}

/* With the scheduler's lock. NULL if any work is in the way. */
static inline char *elements_of(const nde_array *a, int mode)
{
    const nde_storage *storage = a->storage;
    if (storage->fusion || storage->var.failure || !nde_storage_is_free(storage, mode) ||
        (a->dtype == NDE_BOOL && (storage->share || storage->has_loose_bools)))
        return NULL;
    if (mode == NDE_WRITES &&
        (storage->saved || !nde_list_is_empty(&storage->dependents) || !nde_storage_is_writable_in_place(storage)))
        return NULL;
    return storage->buffer->data + a->offset * nde_itemsize(a->dtype);
}

/* Constant sizes need no call. */
static void copy_element(void *to, const void *from, int64_t size)
{
    if (size == 4)
        memcpy(to, from, 4);
    else if (size == 8)
        memcpy(to, from, 8);
    else
        memcpy(to, from, (size_t)size);
}

bool nde_small_read(const nde_array *a, void *out)
{
    if (!is_small(a))
        return false;
    nde_scheduler_lock_briefly(a->storage->engine->scheduler);
    const char *elements = elements_of(a, NDE_READS);
    if (elements)
        memmove(out, elements, bytes_of(a));
    nde_scheduler_unlock_briefly(a->storage->engine->scheduler);
    return elements;
}

bool nde_try_read_element(const nde_array *a, const int64_t *position, int32_t ndim, void *out)
{
    if (!a || !a->storage || ndim != a->ndim || (ndim && !position) || !out || a->storage->device->type != NDE_CPU ||
        !most_elements(a) || nde_history_of(a))
        return false;
    int64_t offset = 0;
    for (int32_t axis = 0; axis < ndim; axis++) {
        const int64_t at = position[axis] + (position[axis] < 0 ? a->shape[axis] : 0);
        if (at < 0 || at >= a->shape[axis])
            return false;
        offset += at * a->strides[axis];
    }
    const int64_t itemsize = nde_itemsize(a->dtype);
    nde_scheduler_lock_briefly(a->storage->engine->scheduler);
    const char *elements = elements_of(a, NDE_READS);
    if (elements)
        copy_element(out, elements + offset * itemsize, itemsize);
    nde_scheduler_unlock_briefly(a->storage->engine->scheduler);
    return elements;
}

static bool is_sole(const nde_refcount *references)
{
    return atomic_load_explicit(references, memory_order_acquire) == 1;
}

/* Work, fusions, views and exports each hold a reference to the storage, so this needs no lock. */
void *nde_exclusive_data(nde_array *a)
{
    if (!a || !is_sole(&a->references) || !a->storage || a->read_only || nde_history_of(a) ||
        a->size > most_elements(a) || a->storage->device->type != NDE_CPU || !nde_array_is_contiguous(a))
        return NULL;
    const nde_storage *storage = a->storage;
    if (!is_sole(&storage->references) || !nde_variable_is_settled(&storage->var) || storage->had_fusion ||
        storage->import || storage->has_loose_bools || a->size == 0 || !nde_array_is_whole(a) ||
        !is_sole(&storage->buffer->references))
        return NULL;
    return storage->buffer->data;
}

/* The caller's bools need not be 0 or 1. */
static bool takes_host_bytes(const nde_array *a)
{
    return a->dtype != NDE_BOOL && is_small(a);
}

bool nde_small_write(const nde_array *a, const void *data)
{
    if (!takes_host_bytes(a))
        return false;
    nde_scheduler_lock_briefly(a->storage->engine->scheduler);
    char *elements = elements_of(a, NDE_WRITES);
    if (elements)
        memmove(elements, data, bytes_of(a));
    nde_scheduler_unlock_briefly(a->storage->engine->scheduler);
    return elements;
}

/* If memory has run out, the job is left to wait for some or to report that. */
static inline nde_buffer *take_buffer(const nde_array *result)
{
    if (!nde_may_allocate_now(result->storage->engine))
        return NULL;
    nde_error ignored;
    return nde_cache_take(&result->storage->device->cache, result->storage->var.bytes, &ignored);
}

static bool adopt(const nde_array *result, nde_buffer *written)
{
    written->is_zeroed = false;
    result->storage->buffer = written;
    nde_variable_settle(&result->storage->var);
    return true;
}

bool nde_small_from_host(const nde_array *result, const void *data)
{
    nde_buffer *buffer = takes_host_bytes(result) ? take_buffer(result) : NULL;
    if (!buffer)
        return false;
    memcpy(buffer->data, data, bytes_of(result));
    return adopt(result, buffer);
}

static void spread(char *elements, const nde_array *a, nde_scalar value)
{
    const size_t bytes = bytes_of(a), itemsize = (size_t)nde_itemsize(a->dtype);
    if (value.uint64 == 0) {
        memset(elements, 0, bytes);
        return;
    }
    if (nde_is_complex(a->dtype))
        memset(elements, 0, itemsize);
    memcpy(elements, &value, (size_t)nde_itemsize(nde_part_dtype(a->dtype)));
    for (size_t done = itemsize; done < bytes; done *= 2)
        memcpy(elements + done, elements, done < bytes - done ? done : bytes - done);
}

bool nde_small_constant(const nde_array *result, nde_scalar value)
{
    nde_buffer *buffer = is_small(result) ? take_buffer(result) : NULL;
    if (!buffer)
        return false;
    spread(buffer->data, result, value);
    return adopt(result, buffer);
}

static bool is_small_like(const nde_array *x, const nde_array *other)
{
    return x->dtype == other->dtype && x->size == other->size && is_small(x);
}

bool nde_small_copy(const nde_array *result, const nde_array *x)
{
    if (nde_is_weak(x))
        return !nde_is_complex(x->dtype) &&
               nde_small_constant(result, nde_cast_scalar(x->value, x->dtype, result->dtype));
    nde_buffer *buffer = is_small(result) && is_small_like(x, result) ? take_buffer(result) : NULL;
    if (buffer && nde_small_read(x, buffer->data))
        return adopt(result, buffer);
    nde_cache_release(&result->storage->device->cache, buffer);
    return false;
}

bool nde_small_compute(const nde_array *result, const nde_array *x,
                       void (*compute)(const void *context, void *out, const void *x), const void *context)
{
    nde_buffer *buffer = is_small(x) ? take_buffer(result) : NULL;
    if (!buffer)
        return false;
    nde_scheduler_lock_briefly(x->storage->engine->scheduler);
    const char *elements = elements_of(x, NDE_READS);
    const bool is_readable = elements && (!x->storage->import || nde_buffer_is_aligned(x->storage->buffer, x->dtype));
    if (is_readable) {
        nde_float_mode mode = nde_float_mode_enter();
        compute(context, buffer->data, elements);
        nde_float_mode_leave(mode);
    }
    nde_scheduler_unlock_briefly(x->storage->engine->scheduler);
    if (is_readable)
        return adopt(result, buffer);
    nde_cache_release(&result->storage->device->cache, buffer);
    return false;
}

bool nde_small_assign(const nde_array *dst, const nde_array *src)
{
    const bool is_weak = nde_is_weak(src);
    if (!is_small(dst) || (is_weak ? nde_is_complex(src->dtype) : !is_small_like(src, dst)))
        return false;
    nde_scheduler_lock_briefly(dst->storage->engine->scheduler);
    const char *from = is_weak ? NULL : elements_of(src, NDE_READS);
    char *to = is_weak || from ? elements_of(dst, NDE_WRITES) : NULL;
    if (to && from)
        memmove(to, from, bytes_of(dst));
    else if (to)
        spread(to, dst, nde_cast_scalar(src->value, src->dtype, dst->dtype));
    nde_scheduler_unlock_briefly(dst->storage->engine->scheduler);
    return to;
}

/* The cheapest steps get through as many more elements as fill the first-level cache. */
static bool suits_step(const nde_array *result, nde_step_kind kind, nde_dtype dtype)
{
    enum { CHEAP_BYTES = 32 << 10 };
    int64_t most = most_elements(result);
    if (most && (kind == NDE_STEP_ADD || kind == NDE_STEP_SUBTRACT || kind == NDE_STEP_MULTIPLY))
        most = nde_lesser(CHEAP_BYTES >> __builtin_ctzll((uint64_t)nde_itemsize(dtype)),
                          result->storage->engine->config.grain - 1);
    return result->size > 0 && result->size <= most && result->storage->device->type == NDE_CPU && dtype != NDE_BOOL &&
           !nde_is_half(dtype);
}

static bool run_if_readable(const nde_storage *output, nde_single_step *step, const nde_array *const *inputs)
{
    bool readable = true;
    nde_scheduler_lock_briefly(output->engine->scheduler);
    for (int32_t i = 0; readable && i < step->n_inputs; i++) {
        const nde_storage *storage = inputs[i]->storage;
        if (storage) {
            step->inputs[i] = elements_of(inputs[i], NDE_READS);
            readable = step->inputs[i] && (!storage->import || nde_buffer_is_aligned(storage->buffer, step->dtype));
        }
    }
    if (readable) {
        nde_float_mode mode = nde_float_mode_enter();
        nde_cpu_run_step(output->device->backend, step);
        nde_float_mode_leave(mode);
    }
    nde_scheduler_unlock_briefly(output->engine->scheduler);
    return readable;
}

bool nde_small_step(const nde_array *result, nde_step_kind kind, nde_dtype dtype, const nde_array *const *inputs,
                    int32_t n_inputs)
{
    if (!suits_step(result, kind, dtype) || (nde_is_weak(inputs[0]) && nde_is_weak(inputs[n_inputs - 1])))
        return false;
    nde_single_step step = {
        .kind = kind, .dtype = dtype, .out_dtype = result->dtype, .count = result->size, .n_inputs = n_inputs};
    for (int32_t i = 0; i < n_inputs; i++) {
        if (nde_is_weak(inputs[i]))
            step.constant = nde_cast_scalar(inputs[i]->value, inputs[i]->dtype, dtype);
        else if (inputs[i]->dtype != dtype || inputs[i]->size != result->size || !nde_array_is_contiguous(inputs[i]))
            return false;
    }
    nde_buffer *buffer = take_buffer(result);
    if (!buffer)
        return false;
    step.out = buffer->data;
    if (run_if_readable(result->storage, &step, inputs))
        return adopt(result, buffer);
    nde_cache_release(&result->storage->device->cache, buffer);
    return false;
}

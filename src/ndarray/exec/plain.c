#include "ndarray/exec/plain.h"

#include "ndarray/exec/ration.h"
#include "ndarray/exec/share.h"

#include <string.h>

static bool is_plain(const nde_array *a)
{
    return a->storage && a->storage->device->type == NDE_CPU && a->size > 0 &&
           a->size <= atomic_load_explicit(&a->storage->engine->most_direct, memory_order_relaxed) &&
           nde_array_is_contiguous(a);
}

static size_t bytes_of(const nde_array *a)
{
    return (size_t)(a->size * nde_itemsize(a->dtype));
}

/* With the scheduler's lock, which keeps other work from being queued. NULL if there is any in the way. */
static char *elements_of(const nde_array *a, int mode)
{
    const nde_storage *storage = a->storage;
    if (storage->recipe || storage->var.failure || !nde_storage_is_free(storage, mode) ||
        (a->dtype == NDE_BOOL && (storage->share || storage->has_loose_bools)))
        return NULL;
    if (mode == NDE_WRITES && (!nde_list_is_empty(&storage->dependents) || !nde_storage_is_writable_in_place(storage)))
        return NULL;
    return storage->buffer->data + a->offset * nde_itemsize(a->dtype);
}

bool nde_plain_read(const nde_array *a, void *out)
{
    if (!is_plain(a))
        return false;
    nde_scheduler_lock_briefly(a->storage->engine->scheduler);
    const char *elements = elements_of(a, NDE_READS);
    if (elements)
        memmove(out, elements, bytes_of(a));
    nde_scheduler_unlock_briefly(a->storage->engine->scheduler);
    return elements;
}

/* The caller's bools need not be 0 or 1. */
static bool takes_host_bytes(const nde_array *a)
{
    return a->dtype != NDE_BOOL && is_plain(a);
}

bool nde_plain_write(const nde_array *a, const void *data)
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
static nde_buffer *take_buffer(const nde_array *result)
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

bool nde_plain_from_host(const nde_array *result, const void *data)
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
    memcpy(elements, &value, itemsize);
    for (size_t done = itemsize; done < bytes; done *= 2)
        memcpy(elements + done, elements, done < bytes - done ? done : bytes - done);
}

bool nde_plain_constant(const nde_array *result, nde_scalar value)
{
    nde_buffer *buffer = is_plain(result) ? take_buffer(result) : NULL;
    if (!buffer)
        return false;
    spread(buffer->data, result, value);
    return adopt(result, buffer);
}

static bool is_plain_like(const nde_array *x, const nde_array *other)
{
    return x->dtype == other->dtype && x->size == other->size && is_plain(x);
}

bool nde_plain_copy(const nde_array *result, const nde_array *x)
{
    if (nde_is_weak(x))
        return nde_plain_constant(result, nde_cast_scalar(x->value, x->dtype, result->dtype));
    nde_buffer *buffer = is_plain(result) && is_plain_like(x, result) ? take_buffer(result) : NULL;
    if (buffer && nde_plain_read(x, buffer->data))
        return adopt(result, buffer);
    nde_cache_release(&result->storage->device->cache, buffer);
    return false;
}

bool nde_plain_assign(const nde_array *dst, const nde_array *src)
{
    const bool is_weak = nde_is_weak(src);
    if (!is_plain(dst) || (!is_weak && !is_plain_like(src, dst)))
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

#include "ndarray/interop/import.h"

#include "base/integers.h"
#include "ndarray/exec/share.h"

#include <inttypes.h>
#include <ndengine/sharing.h>

bool nde_check_exchange(nde_scope *s, const char *call, const nde_device *device, int64_t stream, uint32_t flags,
                        uint32_t known)
{
    if (flags & ~known)
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: it takes no flag %#x", call, flags & ~known);
    else if (stream != NDE_NO_STREAM && !device->backend->type->uses_streams)
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: the stream is %" PRId64 ", but host memory takes only -1", call,
                       stream);
    else if (stream != NDE_NO_STREAM && stream < NDE_LEGACY_STREAM)
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: %" PRId64 " is not a stream; the legacy default stream is 1", call,
                       stream);
    return nde_scope_is_ok(s);
}

static bool repeats_elements(const nde_array *a, const nde_footprint *footprint)
{
    for (int32_t axis = 0; axis < a->ndim; axis++)
        if (a->strides[axis] == 0 && a->shape[axis] > 1)
            return true;
    return footprint->may_repeat;
}

/* Gives `a`, which has elements, the offer's layout. The footprint is from the offer's address. */
static bool take_layout(nde_scope *s, const char *call, nde_array *a, const nde_offer *offer, nde_footprint *footprint)
{
    /* A unit axis may have any stride, but views do arithmetic on it. */
    static const int64_t largest_unused = INT64_C(1) << 47;
    for (int32_t axis = 0; offer->strides && axis < a->ndim; axis++) {
        int64_t stride = offer->strides[axis];
        if (a->shape[axis] > 1 || (stride > -largest_unused && stride < largest_unused))
            a->strides[axis] = stride;
    }
    const uintptr_t address = (uintptr_t)offer->data;
    if (!address)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: the data is NULL", call);
    if (!nde_footprint_of(footprint, nde_itemsize(a->dtype), 0, a->shape, a->strides, a->ndim) ||
        (uintptr_t)-footprint->start >= address ||
        (uintptr_t)(footprint->start + footprint->span) > UINTPTR_MAX - address)
        return nde_scope_fail(s, NDE_ERROR_SHAPE, "%s: shape %s with strides %s reaches outside the address space",
                              call, NDE_LIST_TEXT(a->shape, a->ndim), NDE_LIST_TEXT(a->strides, a->ndim));
    a->offset = -footprint->start / nde_itemsize(a->dtype);
    a->read_only |= repeats_elements(a, footprint);
    return true;
}

static nde_buffer *describe(nde_backend *backend, char *data, int64_t bytes)
{
    static _Alignas(nde_scalar) char nothing[1];
    nde_buffer *buffer =
        backend->type->uses_streams ? backend->type->handover.describe(backend) : nde_calloc(sizeof *buffer);
    if (buffer)
        *buffer = (nde_buffer){
            .data = bytes ? data : nothing, .backend = backend, .capacity = bytes, .references = 1, .bytes = bytes};
    return buffer;
}

static bool is_held(const nde_offer *offer)
{
    return (offer->flags & NDE_HELD) && offer->release;
}

/* From here on, it is the storage's end that tells the owner. */
static bool attach(nde_storage *storage, const nde_offer *offer, const nde_footprint *footprint)
{
    nde_import *import = nde_malloc(sizeof *import);
    char *lowest = footprint->span ? offer->data + footprint->start : NULL;
    nde_buffer *buffer = import ? describe(storage->device->backend, lowest, footprint->span) : NULL;
    bool synchronous = !(offer->flags & NDE_ASYNC);
    if (!buffer || !nde_share_hold(storage, synchronous)) {
        nde_free(buffer);
        nde_free(import);
        return false;
    }
    *import = (nde_import){.engine = storage->engine,
                           .buffer = buffer,
                           .is_synchronous = synchronous,
                           .is_held = is_held(offer),
                           .release = offer->release,
                           .context = offer->context,
                           .footprint = *footprint};
    import->footprint.start = 0;
    storage->import = import;
    storage->buffer = buffer;
    /* Gaps do not count, so that a write of every element is a whole one. */
    storage->var.bytes = nde_lesser(storage->var.bytes, footprint->span);
    storage->has_loose_bools = offer->dtype == NDE_BOOL;
    atomic_store_explicit(&storage->keeps_address, true, memory_order_relaxed);
    return true;
}

static bool announce(nde_storage *storage)
{
    nde_scheduler_lock(storage->engine->scheduler);
    bool joined = nde_region_join(storage->share);
    nde_scheduler_unlock(storage->engine->scheduler);
    return joined;
}

static nde_array *new_array(nde_scope *s, const char *call, const nde_offer *offer, nde_footprint *footprint)
{
    if (!nde_scope_enter(s, call) ||
        !nde_check_exchange(s, call, offer->device, offer->stream, offer->flags,
                            NDE_READ_ONLY | NDE_ASYNC | NDE_HELD) ||
        !nde_check_any_dtype(s, call, offer->dtype) || !nde_check_list(s, call, "shape", offer->shape, offer->ndim))
        return NULL;
    nde_array *a = nde_array_new(s, call, offer->device, offer->dtype, offer->shape, offer->ndim);
    if (!a)
        return NULL;
    a->read_only = offer->flags & NDE_READ_ONLY;
    nde_footprint_of_run(footprint, 0, 0);
    if (a->size > 0 && !take_layout(s, call, a, offer, footprint))
        return NULL;
    return a;
}

/* Says whether the array has taken the offer over. */
static bool place(nde_scope *s, const char *call, nde_array *a, const nde_offer *offer, const nde_footprint *footprint)
{
    if (is_held(offer) && nde_take_back(a, offer, footprint))
        return false;
    if (attach(a->storage, offer, footprint))
        return true;
    nde_scope_fail(s, NDE_ERROR_MEMORY, "%s: out of memory", call);
    return false;
}

nde_array *nde_array_import(nde_scope *s, const char *call, const nde_offer *offer)
{
    int64_t mark = s ? s->n_handles : 0;
    nde_footprint footprint = {0};
    nde_array *a = new_array(s, call, offer, &footprint);
    const bool is_taken = a && place(s, call, a, offer, &footprint);
    if (a && nde_scope_is_ok(s) && offer->stream != NDE_NO_STREAM &&
        offer->device->backend->type->handover.receive(a->storage->buffer, offer->stream, &s->error) != NDE_OK)
        nde_scope_blame(s, call);
    if (is_taken && nde_scope_is_ok(s) && !announce(a->storage))
        nde_scope_fail(s, NDE_ERROR_MEMORY, "%s: out of memory", call);
    if (!is_taken && offer->release)
        offer->release(offer->context);
    return s ? nde_scope_keep_only(s, mark, nde_scope_is_ok(s) ? a : NULL) : NULL;
}

nde_array *nde_wrap_strided(nde_scope *s, void *data, nde_dtype dtype, const int64_t *shape, const int64_t *strides,
                            int32_t ndim, uint32_t flags, void (*release)(void *context), void *context)
{
    nde_device *cpu = nde_scope_is_ok(s) ? &s->engine->cpu : NULL;
    return nde_array_import(
        s, "wrap", &(nde_offer){cpu, data, dtype, shape, strides, ndim, NDE_NO_STREAM, flags, release, context, NULL});
}

nde_array *nde_wrap(nde_scope *s, void *data, int64_t count, nde_dtype dtype, const int64_t *shape, int32_t ndim,
                    uint32_t flags, void (*release)(void *context), void *context)
{
    if (nde_scope_is_ok(s) && nde_check_any_dtype(s, "wrap", dtype) &&
        nde_check_list(s, "wrap", "shape", shape, ndim)) {
        int64_t size = nde_check_shape(s, "wrap", shape, ndim, dtype);
        if (size >= 0 && size != count)
            nde_scope_fail(s, NDE_ERROR_SHAPE, "wrap: the buffer has %" PRId64 " elements but shape %s has %" PRId64,
                           count, NDE_LIST_TEXT(shape, ndim), size);
    }
    return nde_wrap_strided(s, data, dtype, shape, NULL, ndim, flags, release, context);
}

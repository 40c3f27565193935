#include "autograd/tape/values.h"

#include "ndarray/exec/copy.h"

#include <ndengine/ndengine.h>

nde_tape_value *nde_place_value(nde_tape_node *node, int32_t position, nde_placement placement, nde_dtype dtype,
                                nde_device *device)
{
    nde_tape_value *value = &node->values[position];
    value->device = device;
    value->shape = node->room;
    value->offset = placement.offset;
    value->dtype = dtype;
    value->ndim = placement.ndim;
    for (int32_t axis = 0; axis < placement.ndim; axis++) {
        value->shape[axis] = placement.shape[axis];
        value->shape[placement.ndim + axis] = placement.strides[axis];
    }
    node->room += 2 * (ptrdiff_t)placement.ndim;
    return value;
}

/* Another owner may write shared memory unseen. And in a loop that reads and writes small parts of one array, each
 * write would copy all of it. */
static bool needs_copy(const nde_array *a)
{
    const nde_storage *storage = a->storage;
    return storage->share || (storage->outlived_saved && a->size * nde_itemsize(a->dtype) <= storage->var.bytes / 2);
}

/* With the lock. */
static nde_saved *saved_contents(nde_storage *storage)
{
    if (storage->saved && nde_try_ref(&storage->saved->references))
        return storage->saved;
    nde_saved *saved = nde_malloc(sizeof *saved);
    if (saved) {
        *saved = (nde_saved){.references = 1, .engine = storage->engine, .storage = nde_storage_retain(storage)};
        storage->saved = saved;
    }
    return saved;
}

nde_tape_value *nde_keep_value(nde_scope *s, nde_tape_node *node, int32_t position, nde_array *a, bool is_read)
{
    const nde_storage *storage = nde_storage_of(a);
    nde_tape_value *value =
        nde_place_value(node, position, nde_placement_of(a), a->dtype, storage ? storage->device : s->device);
    if (!a->storage) {
        value->held = nde_retain(storage ? nde_copy(s, a) : a);
    } else if (is_read) {
        nde_scheduler_lock_briefly(s->engine->scheduler);
        const bool copies = needs_copy(a);
        value->saved = copies ? NULL : saved_contents(a->storage);
        nde_scheduler_unlock_briefly(s->engine->scheduler);
        if (copies)
            nde_start(s, value->held = nde_retain(nde_array_copy(s, "record", a, a->dtype)));
        else if (!value->saved)
            nde_tape_out_of_memory(s);
    }
    return value;
}

nde_array *nde_kept_array(nde_scope *s, const nde_tape_value *value)
{
    if (!value->saved || !nde_scope_is_ok(s))
        return value->held;
    nde_scheduler_lock_briefly(s->engine->scheduler);
    nde_array base = {
        .storage = value->saved->storage, .offset = value->offset, .dtype = value->dtype, .read_only = true};
    nde_array *a = !base.storage ? NULL : nde_array_view(s, "backward", &base, value->shape, value->ndim);
    nde_scheduler_unlock_briefly(s->engine->scheduler);
    if (!a)
        return nde_scope_fail(s, NDE_ERROR_MEMORY, "backward: memory ran out when a recorded array was overwritten");
    for (int32_t axis = 0; axis < a->ndim; axis++)
        a->strides[axis] = value->shape[a->ndim + axis];
    return a;
}

nde_array *nde_filled(nde_scope *s, double number, nde_device *device, nde_dtype dtype, const int64_t *shape,
                      int32_t ndim)
{
    const nde_array weak = {.value.float64 = number, .size = 1, .dtype = NDE_FLOAT64};
    return nde_scope_is_ok(s) ? nde_array_fill(s, "backward", &weak, device, dtype, shape, ndim) : NULL;
}

bool nde_is_private(const nde_array *a, int64_t n_holders)
{
    const nde_storage *storage = a->storage;
    if (!storage || a->references != n_holders || a->read_only || !nde_array_is_whole(a) || !nde_array_is_contiguous(a))
        return false;
    nde_scheduler_lock_briefly(storage->engine->scheduler);
    const bool has_one_handle = storage->references - storage->n_job_uses == 1 && !storage->share;
    nde_scheduler_unlock_briefly(storage->engine->scheduler);
    return has_one_handle;
}

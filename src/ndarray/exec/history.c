#include "ndarray/exec/history.h"

#include "ndarray/exec/fusion.h"

#include <ndengine/autograd.h>

static nde_history *_Atomic orphans;

nde_history *nde_history_new(const nde_array *a)
{
    nde_history *history = nde_malloc(sizeof *history + 2 * sizeof(int64_t) * (size_t)a->ndim);
    if (!history)
        return NULL;
    *history = (nde_history){.references = 1, .dtype = a->dtype, .ndim = a->ndim, .offset = a->offset};
    for (int32_t axis = 0; axis < a->ndim; axis++) {
        history->shape[axis] = a->shape[axis];
        history->shape[a->ndim + axis] = a->strides[axis];
    }
    return history;
}

nde_array *nde_begin_history(nde_scope *s, const char *call, nde_array *a)
{
    if (!a)
        return NULL;
    nde_history *inherited = a->history, *own = nde_history_new(a);
    if (!own)
        return nde_scope_fail(s, NDE_ERROR_MEMORY, "%s: out of memory for a handle", call);
    a->history = own;
    if (inherited)
        nde_history_release(inherited);
    return a;
}

static void destroy(nde_history *history)
{
    if (history->let_go)
        history->let_go(history);
    nde_free(history);
}

void nde_history_release(nde_history *history)
{
    if (nde_unref_unlisted(&history->references))
        destroy(history);
}

void nde_history_release_locked(nde_history *history)
{
    if (!nde_unref(&history->references))
        return;
    history->next_orphan = orphans;
    while (!atomic_compare_exchange_weak(&orphans, &history->next_orphan, history))
        ;
}

void nde_free_orphans(void)
{
    if (!atomic_load_explicit(&orphans, memory_order_relaxed))
        return;
    for (nde_history *orphan = atomic_exchange(&orphans, NULL), *next; orphan; orphan = next) {
        next = orphan->next_orphan;
        destroy(orphan);
    }
}

void nde_history_note_release(nde_storage *storage)
{
    nde_scheduler_lock_briefly(storage->engine->scheduler);
    const bool is_last = storage->references - storage->n_job_uses - (storage->saved != NULL) == 1;
    nde_history *history = is_last ? atomic_exchange(&storage->history, NULL) : NULL;
    nde_scheduler_unlock_briefly(storage->engine->scheduler);
    if (history)
        nde_history_release(history);
}

bool nde_check_untracked(nde_scope *s, const char *call, const nde_array *a)
{
    return !nde_is_recording(s) || !nde_has_tape(a) ||
           nde_scope_fail(s, NDE_ERROR_UNSUPPORTED,
                          "%s: cannot be recorded, so a gradient would be lost; use stop_gradient, or pause", call);
}

void nde_saved_move(nde_storage *storage)
{
    nde_saved *saved = storage->saved;
    storage->saved = NULL;
    /* Its last holder may be waiting for the lock. */
    if (!nde_try_ref(&saved->references))
        return;
    nde_fusion_launch(storage);
    /* A failure that the snapshot inherits is in a ledger already. */
    nde_ledger *unread = nde_ledger_create();
    nde_storage *heir = unread ? nde_storage_create(NULL, storage->engine, storage->device, storage->var.bytes) : NULL;
    saved->storage = heir && nde_storage_bequeath(heir, storage, unread) ? heir : NULL;
    if (heir && !saved->storage)
        nde_storage_release_locked(heir);
    nde_storage_release_locked(storage);
    nde_ledger_release(unread);
    storage->outlived_saved = true;
    atomic_store_explicit(&saved->has_moved, true, memory_order_release);
    if (nde_unref(&saved->references)) {
        if (saved->storage)
            nde_storage_release_locked(saved->storage);
        nde_free(saved);
    }
}

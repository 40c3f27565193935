/* Giving imported memory back to its owner.
 *
 * The owner's function may block on a lock that a waiting caller holds, and a GPU may still be using the memory. So
 * unless the last reference to host memory falls outside the scheduler's lock, a thread is started for the purpose. It
 * is none of the workers, which would be kept from the work that the caller is waiting for. */
#include "ndarray/exec/release.h"
#include "base/thread.h"
#include "ndarray/context/process.h"
#include "ndarray/exec/share.h"

/* An owner may hold an export of another import, and so on, further than the stack goes. Past some depth, the outermost
 * call tells the rest in turn. */
static void tell_owner(nde_import *import)
{
    enum { MOST_NESTED = 8 };
    static _Thread_local int depth;
    static _Thread_local nde_import *postponed;
    if (depth == MOST_NESTED) {
        import->next_postponed = postponed;
        postponed = import;
        return;
    }
    for (depth++; import;) {
        if (import->release)
            import->release(import->context);
        nde_free(import->buffer);
        nde_free(import);
        import = depth == 1 ? postponed : NULL;
        if (import)
            postponed = import->next_postponed;
    }
    depth--;
}

/* The caller must hold the engine some other way. */
static void give_back(void *argument)
{
    nde_import *import = argument;
    nde_backend *backend = import->buffer->backend;
    nde_error ignored;
    if (backend->type->uses_streams)
        backend->type->synchronize(backend, import->buffer, &ignored);
    tell_owner(import);
}

/* With the lock, while some import has departed. Each holds the engine, so the device may be gone after the last. */
static void give_all_back(nde_device *device)
{
    nde_shared_memory *shared = &device->shared;
    shared->has_releaser = true;
    for (bool goes_on = true; goes_on;) {
        nde_import *import = NDE_CONTAINER(shared->departed.next, nde_import, departed);
        nde_list_remove(&import->departed);
        /* In a child that the callback forked, the rest are left to another. */
        goes_on = nde_call_out(device->engine, give_back, import);
        if (goes_on && nde_list_is_empty(&shared->departed))
            goes_on = shared->has_releaser = false;
        nde_engine_release_locked(device->engine);
    }
}

/* It was given an errand. */
static void *serve(void *argument)
{
    nde_device *device = argument;
    nde_scheduler *scheduler = device->engine->scheduler;
    nde_thread_begin("nde-release");
    nde_scheduler_take_errand(scheduler);
    nde_scheduler_lock_briefly(scheduler);
    give_all_back(device);
    nde_scheduler_end_errand(scheduler);
    return nde_thread_end();
}

static nde_import *detach(nde_storage *storage)
{
    nde_share_let_go(storage, storage->import->is_synchronous);
    storage->buffer = NULL;
    return storage->import;
}

void nde_import_end_locked(nde_storage *storage)
{
    nde_shared_memory *shared = &storage->device->shared;
    nde_import *import = detach(storage);
    nde_ref(&import->engine->references);
    nde_list_append(&shared->departed, &import->departed);
    if (!shared->has_releaser && nde_thread_start(serve, storage->device)) {
        shared->has_releaser = true;
        nde_scheduler_begin_errand(import->engine->scheduler);
    }
    shared->is_stranded = !shared->has_releaser;
}

void nde_import_end(nde_storage *storage)
{
    nde_import *import = NULL;
    nde_scheduler_lock(storage->engine->scheduler);
    if (storage->device->backend->type->uses_streams)
        nde_import_end_locked(storage);
    else
        import = detach(storage);
    nde_scheduler_unlock(storage->engine->scheduler);
    if (import)
        give_back(import);
    nde_release_stranded_imports(storage->engine);
}

bool nde_has_stranded_imports(const nde_engine *engine)
{
    for (const nde_device *device = &engine->cpu; device; device = device->next)
        if (atomic_load_explicit(&device->shared.is_stranded, memory_order_relaxed))
            return true;
    return false;
}

void nde_release_stranded_imports(nde_engine *engine)
{
    if (!nde_has_stranded_imports(engine))
        return;
    nde_scheduler_lock_briefly(engine->scheduler);
    for (nde_device *device = &engine->cpu; device; device = device->next)
        if (atomic_exchange(&device->shared.is_stranded, false))
            give_all_back(device);
    nde_scheduler_unlock_briefly(engine->scheduler);
}

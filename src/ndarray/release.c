/* Giving imported memory back to its owner.
 *
 * The owner's function may block on a lock that a waiting caller holds, and a GPU may still be using the memory. So
 * unless the last reference to host memory falls outside the scheduler's lock, a thread is started for the purpose. It
 * is none of the workers, which would be kept from the work that the caller is waiting for. */
#include "base/thread.h"
#include "ndarray/import.h"
#include "ndarray/share.h"

/* The caller must hold the engine some other way. */
static void give_back(nde_import *import)
{
    nde_backend *backend = import->buffer->backend;
    nde_error ignored;
    if (backend->type->uses_streams)
        backend->type->synchronize(backend, import->buffer, &ignored);
    if (import->release)
        import->release(import->context);
    nde_free(import->buffer);
    nde_free(import);
}

/* With the lock and a reference to the engine, and lets go of both. Each departed import holds another. */
static void give_all_back(nde_engine *engine, nde_shared_memory *shared)
{
    while (!nde_list_is_empty(&shared->departed)) {
        nde_import *import = NDE_CONTAINER(shared->departed.next, nde_import, departed);
        nde_list_remove(&import->departed);
        nde_scheduler_unlock(engine->scheduler);
        give_back(import);
        nde_engine_release(engine);
        nde_scheduler_lock(engine->scheduler);
    }
    shared->has_releaser = false;
    nde_scheduler_unlock(engine->scheduler);
    nde_engine_release(engine);
}

/* It was given an errand, and a reference to the engine. */
static void *serve(void *argument)
{
    nde_device *device = argument;
    nde_scheduler *scheduler = device->engine->scheduler;
    nde_thread_begin("nde-release");
    nde_scheduler_take_errand(scheduler);
    nde_scheduler_lock(scheduler);
    give_all_back(device->engine, &device->shared);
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
        nde_ref(&import->engine->references);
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

void nde_release_stranded_imports(nde_engine *engine)
{
    for (nde_device *device = &engine->cpu; device; device = device->next) {
        if (!atomic_load_explicit(&device->shared.is_stranded, memory_order_relaxed))
            continue;
        nde_scheduler_lock(engine->scheduler);
        if (atomic_exchange(&device->shared.is_stranded, false)) {
            device->shared.has_releaser = true;
            nde_ref(&engine->references);
            give_all_back(engine, &device->shared);
        } else {
            nde_scheduler_unlock(engine->scheduler);
        }
    }
}

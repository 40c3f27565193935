#include "ndarray/exec/storage.h"

#include "backend/primitives/map.h"
#include "base/clear.h"
#include "ndarray/exec/fusion.h"
#include "ndarray/exec/history.h"
#include "ndarray/exec/pins.h"
#include "ndarray/exec/release.h"
#include "ndarray/exec/speculation.h"

nde_storage *nde_storage_create(nde_spares *spares, nde_engine *engine, nde_device *device, int64_t bytes)
{
    if (spares)
        nde_spares_refill(spares, &engine->spare_storages);
    nde_storage *storage = nde_spares_take(spares, sizeof *storage);
    if (!storage)
        return NULL;
    nde_clear_struct(storage, sizeof *storage);
    atomic_init(&storage->references, 1);
    storage->engine = engine;
    storage->device = device;
    storage->var.bytes = bytes;
    nde_list_init(&storage->var.accesses);
    nde_list_init(&storage->dependents);
    nde_ref(&engine->references);
    return storage;
}

static void destroy(nde_storage *storage, nde_spares *spares)
{
    nde_engine *engine = storage->engine;
    nde_cache_release(&storage->device->cache, storage->buffer);
    if (storage->var.failure)
        nde_failure_release(storage->var.failure);
    if (atomic_load_explicit(&storage->history, memory_order_relaxed))
        nde_history_release_locked(storage->history);
    if (storage->speculation)
        nde_speculation_free(storage->speculation);
    if (spares && spares->count < NDE_MAX_SPARES)
        nde_spares_give(spares, storage, sizeof *storage);
    else
        nde_spares_return(&engine->spare_storages, storage, sizeof *storage, NDE_MAX_ENGINE_SPARES);
    nde_engine_release(engine);
}

/* Keeps the fusion's imports until the lock has been let go, so that their owners can be told at once. */
static void discard_fusion(nde_storage *storage)
{
    nde_storage *imports[NDE_MAX_OPERANDS];
    int32_t n_imports = 0;
    nde_scheduler_lock(storage->engine->scheduler);
    for (int32_t i = 0; storage->fusion && i < storage->fusion->n_inputs; i++)
        if (storage->fusion->inputs[i] && storage->fusion->inputs[i]->import)
            imports[n_imports++] = nde_storage_retain(storage->fusion->inputs[i]);
    nde_fusion_discard(storage);
    nde_scheduler_unlock(storage->engine->scheduler);
    while (n_imports > 0) {
        nde_storage *import = imports[--n_imports];
        if (nde_unref(&import->references)) {
            nde_import_end(import);
            destroy(import, NULL);
        }
    }
}

void nde_storage_release(nde_storage *storage, nde_spares *spares)
{
    if (atomic_load_explicit(&storage->history, memory_order_relaxed))
        nde_history_note_release(storage);
    if (atomic_load_explicit(&storage->n_fusion_reads, memory_order_relaxed))
        nde_pins_note_release(storage);
    if (!(storage->had_fusion ? nde_unref : nde_unref_unlisted)(&storage->references))
        return;
    if (storage->had_fusion)
        discard_fusion(storage);
    if (storage->import)
        nde_import_end(storage);
    destroy(storage, spares);
}

void nde_storage_release_locked(nde_storage *storage)
{
    if (!nde_unref(&storage->references))
        return;
    nde_fusion_discard(storage);
    if (storage->import)
        nde_import_end_locked(storage);
    destroy(storage, NULL);
}

/* Copies `from`, or zeros for NULL. */
static nde_status fill(nde_buffer *to, nde_buffer *from, nde_error *error)
{
    if (to->bytes == 0 || (!from && to->is_zeroed))
        return NDE_OK;
    nde_dtype dtype = to->bytes % (int64_t)sizeof(uint32_t) ? NDE_UINT8 : NDE_UINT32;
    to->is_zeroed = false;
    nde_call call;
    nde_call_init(&call, &nde_map_primitive, NDE_SHAPE(to->bytes / nde_itemsize(dtype)));
    call.out = (nde_view){to, dtype, 0, {1}};
    call.operands[0] = (nde_view){from, dtype, 0, {1}};
    call.n_operands = from != NULL;
    call.program.result =
        from ? nde_emit_load(&call.program, 0, dtype) : nde_emit_constant(&call.program, (nde_scalar){0}, dtype);
    return nde_run_kernel(to->backend, &call, NULL, error);
}

nde_buffer *nde_storage_begin_write(nde_storage *storage, bool keeps_contents, nde_error *error)
{
    nde_buffer *old = storage->buffer;
    if (nde_storage_is_writable_in_place(storage))
        return old;
    nde_buffer *buffer = nde_cache_take(&storage->device->cache, storage->var.bytes, error);
    if (buffer && keeps_contents && fill(buffer, old, error) != NDE_OK) {
        nde_cache_release(&storage->device->cache, buffer);
        return NULL;
    }
    return buffer;
}

void nde_storage_end_write(nde_storage *storage, nde_buffer *buffer, bool happened)
{
    buffer->is_zeroed = false;
    if (buffer == storage->buffer)
        return;
    /* In this order, so that a fork in between leaves no storage with a freed buffer. */
    nde_buffer *spare = happened ? storage->buffer : buffer;
    if (happened)
        storage->buffer = buffer;
    nde_cache_release(&storage->device->cache, spare);
}

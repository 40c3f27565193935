#include "ndarray/interop/export.h"

#include "ndarray/exec/fusion.h"
#include "ndarray/exec/ration.h"
#include "ndarray/exec/share.h"
#include "ndarray/exec/speculation.h"

#include <ndengine/sharing.h>

/* A write that changes nothing, but leaves the storage with a buffer that no snapshot sees. */
typedef struct handover {
    nde_work work;
    nde_access accesses[2];
    nde_storage *storage;
    nde_buffer *buffer;
    int64_t stream;
    bool loosens_bools;
} handover;

static nde_status run(nde_work *work, nde_error *error)
{
    handover *h = (handover *)work;
    h->buffer = nde_storage_begin_write(h->storage, true, error);
    if (!h->buffer)
        return nde_starve_or_fail(h->storage->engine, work, error->status);
    return h->stream == NDE_NO_STREAM ? NDE_OK : h->buffer->backend->type->handover.send(h->buffer, h->stream, error);
}

static void retire(nde_work *work, bool succeeded)
{
    handover *h = (handover *)work;
    if (h->buffer)
        nde_storage_end_write(h->storage, h->buffer, succeeded);
    if (succeeded) {
        atomic_store_explicit(&h->storage->keeps_address, true, memory_order_relaxed);
        h->storage->has_loose_bools |= h->loosens_bools;
    }
}

/* With the lock. Calls from other threads treat the storage as shared from the start, so none slips in between. */
static nde_status hand_over(handover *h, bool synchronous, nde_error *error)
{
    nde_storage *storage = h->storage;
    if (!nde_share_hold(storage, synchronous))
        return nde_error_set(error, NDE_ERROR_MEMORY, "%s: out of memory", h->work.name);
    nde_add_storage_access(&h->work, storage, NDE_READS | NDE_WRITES);
    nde_status status = nde_scheduler_run_here(storage->engine->scheduler, &h->work, error);
    if (status == NDE_OK && !nde_region_join(storage->share))
        status = nde_error_set(error, NDE_ERROR_MEMORY, "%s: out of memory", h->work.name);
    if (status != NDE_OK)
        nde_share_let_go(storage, synchronous);
    return status;
}

bool nde_export_begin(nde_export *export, nde_scope *s, const char *call, const nde_array *a, int64_t stream,
                      uint32_t flags)
{
    static const nde_work_type type = {.run = run, .retire = retire};
    nde_storage *storage = a->storage;
    handover h = {
        .work = {.type = &type, .name = call, .accesses = h.accesses, .is_remote = storage->device->type != NDE_CPU},
        .storage = storage,
        .stream = stream,
        .loosens_bools = a->dtype == NDE_BOOL && !(flags & NDE_READ_ONLY)};
    bool synchronous = !(flags & NDE_ASYNC);

    nde_scheduler_lock(s->engine->scheduler);
    if (s->engine->keeps_to_limit && !nde_list_is_empty(&storage->dependents))
        nde_ration_prepare(s->engine, storage->var.bytes);
    /* The handover cannot be left once it is queued. */
    if (s->patience) {
        nde_fusion_launch(storage);
        nde_storage_confirm(storage);
        nde_scheduler_wait_var(s->engine->scheduler, &storage->var, s->patience);
    }
    /* Even zeros are stored first: this write may fail without leaving a mark. */
    if (nde_scope_is_ok(s)) {
        nde_fusion_launch(storage);
        nde_fusions_before_write(storage);
        nde_storage_confirm(storage);
        if (hand_over(&h, synchronous, &s->error) == NDE_OK)
            nde_region_note_export(storage->share, a->dtype);
    }
    nde_scheduler_unlock(s->engine->scheduler);
    if (!nde_scope_is_ok(s))
        return false;
    *export = (nde_export){.storage = nde_storage_retain(storage),
                           .data = a->size ? storage->buffer->data + a->offset * nde_itemsize(a->dtype) : NULL,
                           .is_synchronous = synchronous,
                           .is_on_stream = stream != NDE_NO_STREAM};
    return true;
}

void nde_export_end(const nde_export *export)
{
    nde_storage *storage = export->storage;
    nde_error ignored;
    /* The consumer's own stream may be gone by now. The legacy one comes after all blocking streams. */
    if (export->is_on_stream)
        storage->device->backend->type->handover.receive(storage->buffer, NDE_LEGACY_STREAM, &ignored);
    nde_scheduler_lock(storage->engine->scheduler);
    nde_share_let_go(storage, export->is_synchronous);
    nde_scheduler_unlock(storage->engine->scheduler);
    nde_storage_release(storage, NULL);
}

/* The life of a fusion, and its protection from writes. */
#include "ndarray/exec/fusion.h"

#include "base/integers.h"
#include "ndarray/exec/history.h"
#include "ndarray/exec/pins.h"
#include "ndarray/exec/ration.h"
#include "ndarray/exec/share.h"
#include "ndarray/exec/speculation.h"

bool nde_fusion_create(const nde_job *job, bool must_be_stored)
{
    nde_job *fusion = nde_job_to_heap(job);
    if (!fusion)
        return false;
    fusion->is_fused = true;
    fusion->pending.n_uses = fusion->pending.n_reruns = 0;
    fusion->pending.must_be_stored = must_be_stored;
    nde_list_init(&fusion->pending.unconsumed);
    if (!must_be_stored)
        nde_list_append(&job->engine->unconsumed_fusions, &fusion->pending.unconsumed);
    for (int32_t i = 0; i < fusion->n_inputs; i++) {
        fusion->pending.reads[i].fusion = fusion;
        if (!fusion->inputs[i])
            continue;
        nde_list_append(&fusion->inputs[i]->dependents, &fusion->pending.reads[i].link);
        if (fusion->inputs[i]->share)
            nde_share_note_fusion(fusion->inputs[i]);
    }
    nde_pins_add(fusion);
    /* It holds no reference to its output, or neither would ever be freed. */
    fusion->output->fusion = fusion;
    fusion->output->had_fusion = true;
    return true;
}

static nde_job *detach(nde_storage *storage)
{
    nde_job *fusion = storage->fusion;
    storage->fusion = NULL;
    nde_pins_remove(fusion);
    nde_list_remove(&fusion->pending.unconsumed);
    for (int32_t i = 0; i < fusion->n_inputs; i++)
        if (fusion->inputs[i])
            nde_list_remove(&fusion->pending.reads[i].link);
    return fusion;
}

void nde_fusion_discard(nde_storage *storage)
{
    if (!storage->fusion)
        return;
    nde_job *fusion = detach(storage);
    nde_job_release_inputs(fusion, 0);
    nde_ledger_release(fusion->work.ledger);
    nde_spares_give_up_to(&storage->engine->spare_jobs, fusion, sizeof *fusion, NDE_MAX_ENGINE_SPARES);
}

void nde_fusion_launch(nde_storage *storage)
{
    if (!storage->fusion)
        return;
    /* Another thread may have dropped the last reference, and be waiting for the lock. */
    if (!nde_try_ref(&storage->references)) {
        nde_fusion_discard(storage);
        return;
    }
    storage->n_job_uses++;
    nde_job_push(detach(storage));
}

void nde_fusions_launch_unconsumed(nde_engine *engine)
{
    while (!nde_list_is_empty(&engine->unconsumed_fusions))
        nde_fusion_launch(NDE_CONTAINER(engine->unconsumed_fusions.next, nde_job, pending.unconsumed)->output);
}

static nde_dependent *dependent_at(nde_link *link)
{
    return NDE_CONTAINER(link, nde_dependent, link);
}

void nde_fusions_launch_dependents(nde_storage *storage)
{
    while (!nde_list_is_empty(&storage->dependents))
        nde_fusion_launch(dependent_at(storage->dependents.next)->fusion->output);
}

static bool dependents_are_smaller(nde_storage *storage)
{
    int64_t bytes = 0;
    const nde_job *counted = NULL;
    for (nde_link *link = storage->dependents.next; link != &storage->dependents; link = link->next) {
        const nde_job *fusion = dependent_at(link)->fusion;
        if (fusion != counted)
            bytes = nde_saturating_sum(bytes, fusion->output->var.bytes);
        counted = fusion;
    }
    return bytes < storage->var.bytes;
}

/* A snapshot shares the buffer of its source. The write that follows then takes another. */
typedef struct snapshot_work {
    nde_work work;
    nde_access accesses[2];
    nde_engine *engine;
    nde_storage *source, *snapshot;
} snapshot_work;

static void share_buffer(nde_storage *snapshot, const nde_storage *source)
{
    snapshot->buffer = source->buffer;
    nde_ref(&snapshot->buffer->references);
}

static nde_status run_snapshot(nde_work *work, nde_error *error)
{
    (void)error;
    share_buffer(((snapshot_work *)work)->snapshot, ((snapshot_work *)work)->source);
    return NDE_OK;
}

static void retire_snapshot(nde_work *work, bool succeeded)
{
    (void)succeeded;
    nde_storage_end_use(((snapshot_work *)work)->source);
    nde_storage_end_use(((snapshot_work *)work)->snapshot);
}

static void dispose_snapshot(nde_work *work)
{
    nde_engine_free_work(((snapshot_work *)work)->engine, work);
}

static bool queue_snapshot(nde_storage *snapshot, nde_storage *source, nde_ledger *ledger)
{
    static const nde_work_type type = {.run = run_snapshot, .retire = retire_snapshot, .dispose = dispose_snapshot};
    snapshot_work *queued = nde_malloc(sizeof *queued);
    if (!queued)
        return false;
    *queued = (snapshot_work){.work = {.type = &type, .ledger = ledger, .accesses = queued->accesses},
                              .engine = source->engine,
                              .source = nde_storage_use(source),
                              .snapshot = nde_storage_use(snapshot)};
    nde_ref(&ledger->references);
    nde_ref(&source->engine->references);
    nde_work_add_access(&queued->work, &source->var, NDE_READS);
    nde_work_add_access(&queued->work, &snapshot->var, NDE_WRITES);
    nde_scheduler_push(source->engine->scheduler, &queued->work);
    /* No worker would ever run it. */
    if (source->engine->config.synchronous)
        nde_scheduler_wait_var(source->engine->scheduler, &snapshot->var, NULL);
    return true;
}

bool nde_storage_bequeath(nde_storage *heir, nde_storage *source, nde_ledger *ledger)
{
    if (source->share)
        return false;
    heir->has_loose_bools = source->has_loose_bools;
    nde_storage_inherit_speculation(heir, source);
    if (!nde_variable_is_free(&source->var, NDE_READS) || source->var.failure)
        return queue_snapshot(heir, source, ledger);
    share_buffer(heir, source);
    return true;
}

/* If memory runs out, the dependents stay where they are. */
static void move_dependents_to_snapshot(nde_storage *storage)
{
    nde_storage *snapshot = nde_storage_create(NULL, storage->engine, storage->device, storage->var.bytes);
    if (!snapshot)
        return;
    if (nde_storage_bequeath(snapshot, storage, dependent_at(storage->dependents.next)->fusion->work.ledger)) {
        while (!nde_list_is_empty(&storage->dependents)) {
            nde_dependent *read = dependent_at(storage->dependents.next);
            nde_list_remove(&read->link);
            nde_list_append(&snapshot->dependents, &read->link);
            read->fusion->inputs[read - read->fusion->pending.reads] = nde_storage_use(snapshot);
            nde_storage_end_use(storage);
        }
        snapshot->n_fusion_reads = storage->n_fusion_reads;
        storage->n_fusion_reads = 0;
    }
    nde_storage_release_locked(snapshot);
}

void nde_fusions_before_write(nde_storage *storage)
{
    if (storage->saved)
        nde_saved_move(storage);
    /* A write to a storage with no buffer starts from zeros anyway. */
    if (storage->fusion && nde_call_writes_zeros(&storage->fusion->call))
        nde_fusion_discard(storage);
    nde_fusion_launch(storage);

    if (!nde_list_is_empty(&storage->dependents) && !storage->share && !dependents_are_smaller(storage) &&
        !(storage->engine->keeps_to_limit && nde_memory_is_tight(storage->engine, storage->var.bytes)))
        move_dependents_to_snapshot(storage);
    nde_fusions_launch_dependents(storage);
}

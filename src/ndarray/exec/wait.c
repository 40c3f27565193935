/* Starting work, waiting for it, and failure marks. */
#include "ndarray/exec/wait.h"

#include "ndarray/exec/fusion.h"
#include "ndarray/exec/pins.h"
#include "ndarray/exec/share.h"
#include "ndarray/exec/speculation.h"

static inline bool has_storage(nde_scope *s, const char *call, const nde_array *a)
{
    return nde_scope_enter(s, call) && nde_check_array(s, call, a) && !nde_is_weak(a);
}

static nde_status for_each_part(nde_scope *s, const nde_array *sparse, nde_status (*call)(nde_scope *s, nde_array *a))
{
    for (int64_t i = 0; i < sparse->object->n_parts; i++)
        call(s, sparse->object->parts[i]);
    return nde_scope_status(s);
}

nde_status nde_start(nde_scope *s, nde_array *a)
{
    if (nde_is_object(a, NDE_SPARSE_ARRAY))
        return for_each_part(s, a, nde_start);
    if (!has_storage(s, "start", a))
        return nde_scope_status(s);
    nde_scheduler *scheduler = s->engine->scheduler;
    nde_scheduler_lock(scheduler);
    nde_fusion_launch(a->storage);
    if (s->engine->config.synchronous)
        nde_scheduler_wait_var(scheduler, &a->storage->var, NULL);
    nde_scheduler_throttle(scheduler, s->patience);
    nde_scheduler_unlock(scheduler);
    return s->error.status;
}

/* The scheduler counts work as done once a stream has it. */
static bool wait_for_streams(nde_scope *s, const char *call, nde_device *device, nde_stream_wait *wait,
                             nde_patience *patience)
{
    nde_backend *backend = device->backend;
    while (nde_scope_is_ok(s)) {
        const int64_t until = patience ? nde_patience_next_look(patience) : INT64_MAX;
        const nde_status status = backend->type->synchronize_until(backend, wait, until, &s->error);
        if (status == NDE_OK)
            break;
        if (status != NDE_FINISHES_LATER)
            nde_scope_blame(s, call);
        else if (nde_patience_has_run_out(patience))
            return false;
    }
    return true;
}

/* Ends a wait for a storage: lets go of the lock, and if the queue `has_ended` its work, turns to the streams. */
static bool follow_to_streams(nde_scope *s, const char *call, const nde_storage *storage, bool has_ended,
                              bool only_write, nde_patience *patience)
{
    nde_device *device = storage->device;
    nde_buffer *buffer = has_ended && device->backend->type->uses_streams ? storage->buffer : NULL;
    if (buffer)
        nde_ref(&buffer->references);
    nde_scheduler_unlock(s->engine->scheduler);
    if (!buffer)
        return has_ended;
    has_ended =
        wait_for_streams(s, call, device, &(nde_stream_wait){.buffer = buffer, .only_write = only_write}, patience);
    nde_cache_release(&device->cache, buffer);
    return has_ended;
}

bool nde_wait_for_array(nde_scope *s, const char *call, nde_array *a, nde_patience *patience, bool reports)
{
    if (nde_is_object(a, NDE_SPARSE_ARRAY)) {
        bool has_ended = true;
        for (int64_t i = 0; i < a->object->n_parts; i++)
            has_ended &= nde_wait_for_array(s, call, a->object->parts[i], patience, reports);
        return has_ended;
    }
    if (!has_storage(s, call, a) || nde_variable_is_settled(&a->storage->var))
        return true;
    nde_scheduler *scheduler = s->engine->scheduler;
    nde_storage *storage = a->storage;
    nde_scheduler_lock(scheduler);
    nde_fusion_launch(storage);
    nde_storage_confirm(storage);
    if (storage->share)
        nde_fusions_launch_dependents(storage);
    const bool has_ended =
        (!nde_is_alias(storage) || nde_scheduler_wait_var(scheduler, &storage->device->shared.alias_order, patience)) &&
        nde_scheduler_wait_var(scheduler, &storage->var, patience);
    if (has_ended && reports && nde_scope_is_ok(s))
        nde_failure_report(storage->var.failure, &s->error);
    return follow_to_streams(s, call, storage, has_ended, false, patience);
}

nde_status nde_wait(nde_scope *s, nde_array *a)
{
    if (s)
        nde_wait_for_array(s, "wait", a, s->patience, true);
    return nde_scope_status(s);
}

bool nde_wait_for_engine(nde_scope *s, const char *call, nde_patience *patience)
{
    if (!nde_scope_enter(s, call))
        return true;
    nde_scheduler *scheduler = s->engine->scheduler;
    nde_scheduler_lock(scheduler);
    nde_fusions_launch_unconsumed(s->engine);
    nde_shares_launch_fusions(s->engine);
    nde_pins_review(s->engine);
    bool has_ended = nde_scheduler_wait_all(scheduler, patience);
    nde_scheduler_unlock(scheduler);
    for (nde_device *gpu = s->engine->cpu.next; gpu && has_ended; gpu = gpu->next)
        has_ended = wait_for_streams(s, call, gpu, &(nde_stream_wait){0}, patience);
    nde_scheduler_lock(scheduler);
    if (has_ended && nde_scope_is_ok(s))
        nde_ledger_report(s->ledger, &s->error);
    nde_scheduler_unlock(scheduler);
    return has_ended;
}

nde_status nde_wait_all(nde_scope *s)
{
    if (s)
        nde_wait_for_engine(s, "wait_all", s->patience);
    return nde_scope_status(s);
}

void nde_await_contents(nde_scope *s, const char *call, nde_storage *storage, bool stores_long)
{
    nde_scheduler *scheduler = s->engine->scheduler;
    nde_scheduler_lock(scheduler);
    if (stores_long && storage->fusion && nde_job_is_long(storage->fusion))
        nde_fusion_launch(storage);
    for (int32_t i = 0; storage->fusion && i < storage->fusion->n_inputs; i++) {
        nde_storage *input = storage->fusion->inputs[i];
        if (input) {
            nde_scheduler_wait_writes(scheduler, &nde_storage_retain(input)->var, s->patience);
            nde_storage_release_locked(input);
        }
    }
    nde_storage_confirm(storage);
    const bool has_ended = nde_scheduler_wait_writes(scheduler, &storage->var, s->patience);
    follow_to_streams(s, call, storage, has_ended, true, s->patience);
}

/* A write of no elements, which leaves the storage with a buffer and no mark. */
nde_status nde_clear_failure(nde_scope *s, nde_array *a)
{
    if (!has_storage(s, "clear_failure", a))
        return nde_scope_status(s);
    nde_job job;
    nde_job_begin(&job, s, "clear_failure", a->storage->device, &nde_map_primitive, (const int64_t[]){0}, 1);
    nde_job_set_target(&job, a);
    job.keeps_contents = job.clears_mark = true;
    nde_job_submit(&job);
    return s->error.status;
}

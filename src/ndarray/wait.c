/* Starting work, waiting for it, and failure marks. */
#include "ndarray/recipe.h"
#include "ndarray/share.h"
#include "ndarray/speculation.h"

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
    nde_recipe_launch(a->storage);
    if (s->engine->config.synchronous)
        nde_scheduler_wait_var(scheduler, &a->storage->var);
    nde_scheduler_throttle(scheduler);
    nde_scheduler_unlock(scheduler);
    return NDE_OK;
}

/* The scheduler counts work as done once a stream has it. */
static void wait_for_streams(nde_scope *s, const char *call, nde_device *device, nde_buffer *buffer)
{
    nde_backend *backend = device->backend;
    if (nde_scope_is_ok(s) && backend->type->synchronize(backend, buffer, &s->error) != NDE_OK)
        nde_scope_blame(s, call);
}

nde_status nde_wait(nde_scope *s, nde_array *a)
{
    if (nde_is_object(a, NDE_SPARSE_ARRAY))
        return for_each_part(s, a, nde_wait);
    if (!has_storage(s, "wait", a) || nde_variable_is_settled(&a->storage->var))
        return nde_scope_status(s);
    nde_scheduler *scheduler = s->engine->scheduler;
    nde_scheduler_lock(scheduler);
    nde_recipe_launch(a->storage);
    nde_storage_confirm(a->storage);
    if (a->storage->share)
        nde_recipes_launch_dependents(a->storage);
    if (nde_is_alias(a->storage))
        nde_scheduler_wait_var(scheduler, &a->storage->device->shared.alias_order);
    nde_scheduler_wait_var(scheduler, &a->storage->var);
    nde_failure_report(a->storage->var.failure, &s->error);
    nde_device *device = a->storage->device;
    nde_buffer *on_streams = device->backend->type->uses_streams ? a->storage->buffer : NULL;
    if (on_streams)
        nde_ref(&on_streams->references);
    nde_scheduler_unlock(scheduler);
    if (on_streams) {
        wait_for_streams(s, "wait", device, on_streams);
        nde_cache_release(&device->cache, on_streams);
    }
    return s->error.status;
}

nde_status nde_wait_all(nde_scope *s)
{
    if (!nde_scope_enter(s, "wait_all"))
        return nde_scope_status(s);
    nde_scheduler *scheduler = s->engine->scheduler;
    nde_scheduler_lock(scheduler);
    nde_recipes_launch_unconsumed(s->engine);
    nde_shares_launch_recipes(s->engine);
    nde_scheduler_wait_all(scheduler);
    nde_scheduler_unlock(scheduler);
    for (nde_device *gpu = s->engine->cpu.next; gpu; gpu = gpu->next)
        wait_for_streams(s, "wait_all", gpu, NULL);
    nde_scheduler_lock(scheduler);
    if (nde_scope_is_ok(s))
        nde_ledger_report(s->ledger, &s->error);
    nde_scheduler_unlock(scheduler);
    return s->error.status;
}

/* A write of no elements, which leaves the storage with a buffer and no mark. */
nde_status nde_clear_failure(nde_scope *s, nde_array *a)
{
    if (!has_storage(s, "clear_failure", a))
        return nde_scope_status(s);
    nde_job job;
    nde_job_begin(&job, s, "clear_failure", a->storage->device, NDE_MAP, (const int64_t[]){0}, 1);
    nde_job_set_target(&job, a);
    job.keeps_contents = job.clears_mark = true;
    nde_job_submit(&job);
    return NDE_OK;
}

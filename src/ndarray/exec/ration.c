#include "ndarray/exec/ration.h"

#include "base/integers.h"
#include "ndarray/exec/fusion.h"
#include "ndarray/exec/pins.h"

/* Working space is not known ahead. It is taken to be up to this many times the arrays, and this much a thread. */
enum { NEED_OVER_ARRAYS = 8, NEED_OF_A_THREAD = 2 << 20 };

static nde_memory_stats stats_of(nde_device *device)
{
    nde_memory_stats stats;
    nde_cache_stats(&device->cache, &stats);
    return stats;
}

bool nde_memory_is_tight(nde_engine *engine, int64_t bytes)
{
    bytes = nde_saturating_sum(bytes, engine->pins.deferred_bytes);
    bytes = nde_saturating_sum(bytes, nde_larger(nde_scheduler_queued_bytes(engine->scheduler), 0));
    const int64_t room = engine->config.max_memory_bytes - (int64_t)engine->config.threads * NEED_OF_A_THREAD;
    for (nde_device *device = &engine->cpu; device; device = device->next) {
        const int64_t cached = stats_of(device).cached_bytes;
        if (bytes >= (room - nde_larger(device->backend->budget.spent - cached, 0)) / NEED_OVER_ARRAYS)
            return true;
    }
    return false;
}

/* If not, the program relies on results that are never stored, and storing some could only do harm. */
static bool would_fit_synchronously(nde_device *device)
{
    const nde_link *fusions = &device->engine->pins.fusions;
    int64_t stored = 0, live = stats_of(device).live_bytes;
    for (const nde_link *link = fusions->next; link != fusions; link = link->next) {
        const nde_job *fusion = nde_pinning_fusion_at(link);
        if (fusion->device == device) {
            live -= nde_pinned_bytes(fusion, false);
            stored = nde_saturating_sum(stored, fusion->output->var.bytes);
        }
    }
    return stored <= device->engine->config.max_memory_bytes - nde_larger(live, 0);
}

static nde_job *oldest_that_pins(nde_engine *engine)
{
    for (const nde_link *link = engine->pins.fusions.next; link != &engine->pins.fusions; link = link->next)
        if (nde_pinned_bytes(nde_pinning_fusion_at(link), false))
            return nde_pinning_fusion_at(link);
    return NULL;
}

/* The buffer waits in the cache. */
static bool has_room_for(const nde_storage *storage)
{
    nde_error ignored;
    nde_buffer *buffer = nde_cache_take(&storage->device->cache, storage->var.bytes, &ignored);
    nde_cache_release(&storage->device->cache, buffer);
    return buffer;
}

/* A synchronous engine had room for each of these results beside its inputs, and nothing has been allocated since. */
void nde_ration_prepare(nde_engine *engine, int64_t bytes)
{
    if (!engine->pins.count || !nde_memory_is_tight(engine, bytes))
        return;
    while (oldest_that_pins(engine)) {
        nde_scheduler_wait_var(engine->scheduler, &engine->memory_order, NULL);
        const nde_job *fusion = oldest_that_pins(engine);
        if (!fusion || !would_fit_synchronously(fusion->device) || !has_room_for(fusion->output))
            return;
        nde_fusion_launch(fusion->output);
    }
}

void nde_ration_add_access(nde_engine *engine, nde_work *work)
{
    int64_t bytes = 0;
    for (int32_t i = 0; i < work->n_accesses; i++)
        bytes = nde_saturating_sum(bytes, work->accesses[i].var->bytes);
    nde_work_add_access(work, &engine->memory_order,
                        nde_memory_is_tight(engine, bytes) ? NDE_WRITES | NDE_UNMARKED : 0);
}

bool nde_ration_allows_now(nde_engine *engine)
{
    nde_scheduler_lock_briefly(engine->scheduler);
    const bool allows =
        (!engine->pins.count && nde_list_is_empty(&engine->memory_order.accesses)) || !nde_memory_is_tight(engine, 0);
    nde_scheduler_unlock_briefly(engine->scheduler);
    return allows;
}

void nde_ration_await_turn(nde_engine *engine, int64_t bytes)
{
    nde_scheduler_lock(engine->scheduler);
    nde_ration_prepare(engine, bytes);
    if (nde_memory_is_tight(engine, bytes))
        nde_scheduler_wait_var(engine->scheduler, &engine->memory_order, NULL);
    nde_scheduler_unlock(engine->scheduler);
}

/* A scheduler's beginning and end, and its lock. */
#include "base/alloc.h"
#include "engine/internal.h"

void nde_init_thread_lists(nde_scheduler *scheduler)
{
    nde_list_init(&scheduler->ready_wanted);
    nde_list_init(&scheduler->ready_built_in);
    nde_list_init(&scheduler->ready_foreign);
    nde_list_init(&scheduler->regions);
    nde_list_init(&scheduler->idle_workers);
    nde_list_init(&scheduler->waiters);
}

nde_scheduler *nde_scheduler_create(int threads, int64_t max_tasks, int64_t max_bytes)
{
    nde_scheduler *scheduler = nde_malloc(sizeof *scheduler);
    if (!scheduler)
        return NULL;
    *scheduler = (nde_scheduler){.mutex = PTHREAD_MUTEX_INITIALIZER,
                                 .pause_changed = PTHREAD_COND_INITIALIZER,
                                 .threads = threads,
                                 .max_tasks = max_tasks,
                                 .max_bytes = max_bytes};
    nde_list_init(&scheduler->unfinished);
    nde_init_thread_lists(scheduler);
    return scheduler;
}

void nde_scheduler_leave(nde_scheduler *scheduler)
{
    bool last = scheduler->stopping && scheduler->n_workers == 0 && scheduler->n_errands == 0;
    nde_unlock(&scheduler->mutex);
    if (last) {
        pthread_mutex_destroy(&scheduler->mutex);
        pthread_cond_destroy(&scheduler->pause_changed);
        nde_free(scheduler);
    }
}

void nde_scheduler_destroy(nde_scheduler *scheduler)
{
    nde_lock(&scheduler->mutex);
    scheduler->stopping = true;
    scheduler->trace = NULL;
    while (!nde_list_is_empty(&scheduler->idle_workers))
        nde_pool_summon(scheduler, nde_parker_at(scheduler->idle_workers.next));
    nde_scheduler_leave(scheduler);
}

void nde_scheduler_begin_errand(nde_scheduler *scheduler)
{
    scheduler->n_errands++;
}

void nde_scheduler_take_errand(nde_scheduler *scheduler)
{
    nde_this_thread.errand_for = scheduler;
}

void nde_scheduler_end_errand(nde_scheduler *scheduler)
{
    nde_this_thread.errand_for = NULL;
    scheduler->n_errands--;
    nde_scheduler_leave(scheduler);
}

int64_t nde_scheduler_queued_bytes(const nde_scheduler *scheduler)
{
    return scheduler->queued_bytes;
}

void nde_scheduler_set_trace(nde_scheduler *scheduler, nde_trace_log *trace)
{
    scheduler->trace = trace;
}

void nde_scheduler_lock(nde_scheduler *scheduler)
{
    nde_lock(&scheduler->mutex);
    if (scheduler->is_paused)
        nde_await_resumption(scheduler);
    scheduler->has_pushed = false;
}

void nde_scheduler_unlock(nde_scheduler *scheduler)
{
    if (scheduler->has_pushed)
        nde_pool_dispatch(scheduler, 0);
    nde_unlock(&scheduler->mutex);
}

void nde_scheduler_lock_briefly(nde_scheduler *scheduler)
{
    nde_lock(&scheduler->mutex);
}

void nde_scheduler_unlock_briefly(nde_scheduler *scheduler)
{
    nde_unlock(&scheduler->mutex);
}

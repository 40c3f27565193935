/* The chunks of one large piece of work. Threads claim them from a counter and come and go freely:
 * there is no barrier, so a thread that loses its core delays one chunk at most. */
#include "base/float_mode.h"
#include "base/integers.h"
#include "engine/internal.h"

typedef struct region {
    nde_link link;
    const nde_work *work;
    void (*body)(void *context, int64_t chunk);
    void *context;
    int64_t count;
    nde_parker owner;
    _Alignas(64) _Atomic int64_t claimed;
    _Atomic int64_t from_front, from_back;
    int n_helpers, n_arrived;
} region;

/* Threads start from opposite ends, so that each keeps to its own stretch of memory, run after run. */
static void run_chunks(region *r, bool backwards)
{
    while (atomic_fetch_add_explicit(&r->claimed, 1, memory_order_relaxed) < r->count) {
        int64_t taken = atomic_fetch_add_explicit(backwards ? &r->from_back : &r->from_front, 1, memory_order_relaxed);
        r->body(r->context, backwards ? r->count - 1 - taken : taken);
    }
}

static region *find_region(nde_scheduler *scheduler, bool only_wanted, bool only_short)
{
    for (nde_link *link = scheduler->regions.next; link != &scheduler->regions; link = link->next) {
        region *r = NDE_CONTAINER(link, region, link);
        if (r->n_helpers + 1 < scheduler->threads && (r->work->is_wanted || !only_wanted) &&
            !(r->work->is_long && only_short) && atomic_load_explicit(&r->claimed, memory_order_relaxed) < r->count)
            return r;
    }
    return NULL;
}

bool nde_has_short_region(nde_scheduler *scheduler)
{
    return find_region(scheduler, false, true);
}

bool nde_help_region(nde_scheduler *scheduler, bool only_wanted, bool only_short, int *busy)
{
    region *r = find_region(scheduler, only_wanted, only_short);
    if (!r)
        return false;
    bool backwards = r->n_arrived++ % 2 == 0;
    r->n_helpers++;
    ++*busy;
    nde_pool_dispatch(scheduler, 0);
    int64_t started_at = nde_trace_time(scheduler);
    nde_unlock(&scheduler->mutex);

    nde_float_mode mode = nde_float_mode_enter();
    nde_this_thread.work = r->work;
    run_chunks(r, backwards);
    nde_this_thread.work = NULL;
    nde_float_mode_leave(mode);

    nde_lock(&scheduler->mutex);
    --*busy;
    if (started_at)
        nde_trace_interval(scheduler, "help", r->work->name, started_at);
    if (--r->n_helpers == 0)
        nde_parker_wake(&r->owner);
    return true;
}

void nde_scheduler_parallel(nde_scheduler *scheduler, int64_t count, void (*body)(void *context, int64_t chunk),
                            void *context)
{
    /* Each thread needs working space, so work that has lacked memory makes do with one. */
    if (count < 2 || scheduler->threads < 2 || nde_this_thread.work->starved_at) {
        for (int64_t chunk = 0; chunk < count; chunk++)
            body(context, chunk);
        return;
    }
    region r = {.work = nde_this_thread.work, .body = body, .context = context, .count = count};
    nde_parker_init(&r.owner);

    nde_lock(&scheduler->mutex);
    nde_list_append(&scheduler->regions, &r.link);
    int64_t helpers = nde_lesser(count, scheduler->threads) - 1;
    nde_pool_recruit(scheduler, helpers - scheduler->n_summoned, r.work->is_wanted, true);
    nde_unlock(&scheduler->mutex);

    run_chunks(&r, false);

    nde_lock(&scheduler->mutex);
    nde_list_remove(&r.link);
    while (r.n_helpers)
        nde_park(scheduler, &r.owner, true, NULL);
    nde_unlock(&scheduler->mutex);
    pthread_cond_destroy(&r.owner.wakeup);
}

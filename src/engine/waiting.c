/* Callers that wait, and help with built-in work meanwhile. */
#include "engine/internal.h"

static const nde_work *oldest_unfinished(const nde_scheduler *scheduler)
{
    return nde_list_is_empty(&scheduler->unfinished) ? NULL : nde_unfinished_at(scheduler->unfinished.next);
}

static bool is_over(const nde_scheduler *scheduler, const nde_waiter *waiter)
{
    const nde_work *oldest = oldest_unfinished(scheduler);
    switch (waiter->kind) {
    case NDE_UNTIL_TURN:
        return waiter->work->n_blocked == 0;
    case NDE_UNTIL_VAR:
        return nde_list_is_empty(&waiter->var->accesses) ||
               nde_access_at(waiter->var->accesses.next)->work->sequence > waiter->sequence;
    case NDE_UNTIL_ALL:
        return !oldest || oldest->sequence > waiter->sequence;
    case NDE_UNTIL_ROOM:
        return !oldest || oldest->sequence >= waiter->sequence ||
               (scheduler->n_unfinished <= scheduler->max_tasks && scheduler->queued_bytes <= scheduler->max_bytes);
    }
    return true;
}

static bool has_core(const nde_scheduler *scheduler)
{
    int computing = scheduler->n_busy_workers - scheduler->n_foreign_workers + scheduler->n_busy_waiters;
    return computing < scheduler->threads;
}

/* A wait for one array keeps clear of other work, which might take far longer than its own, unless memory is short. */
static bool takes_anything(const nde_scheduler *scheduler, const nde_waiter *waiter)
{
    return (waiter->kind == NDE_UNTIL_ALL || waiter->kind == NDE_UNTIL_ROOM || scheduler->n_starved) &&
           has_core(scheduler);
}

static nde_waiter *waiter_at(nde_link *link)
{
    return NDE_CONTAINER(link, nde_waiter, parker.link);
}

void nde_wake_finished_waiters(nde_scheduler *scheduler)
{
    for (nde_link *link = scheduler->waiters.next, *next; link != &scheduler->waiters; link = next) {
        next = link->next;
        if (is_over(scheduler, waiter_at(link)))
            nde_parker_wake(&waiter_at(link)->parker);
    }
}

/* Work cannot be left half done, so a wait that may be given up starts nothing long, unless nobody else could. Nor
 * does it crowd the cores while a collective is queued, which would slow the work that that one needs first. */
static bool suits(nde_scheduler *scheduler, const nde_waiter *waiter, const nde_link *ready)
{
    if (nde_list_is_empty(ready))
        return false;
    const bool is_unwelcome = nde_first_ready(ready)->is_long || (scheduler->n_polled > 0 && !has_core(scheduler));
    return !(waiter->patience && is_unwelcome && nde_scheduler_ensure_worker(scheduler));
}

/* The ready list that it would take from; NULL for none. */
static nde_link *list_for(nde_scheduler *scheduler, const nde_waiter *waiter)
{
    if (suits(scheduler, waiter, &scheduler->ready_wanted))
        return &scheduler->ready_wanted;
    return takes_anything(scheduler, waiter) && suits(scheduler, waiter, &scheduler->ready_built_in)
               ? &scheduler->ready_built_in
               : NULL;
}

bool nde_summon_waiter(nde_scheduler *scheduler, bool for_wanted, bool for_built_in)
{
    for (nde_link *link = scheduler->waiters.next; link != &scheduler->waiters; link = link->next) {
        nde_waiter *waiter = waiter_at(link);
        if (waiter->patience && !list_for(scheduler, waiter) &&
            (scheduler->n_ready || !nde_has_short_region(scheduler)))
            continue;
        if (for_wanted || (for_built_in && takes_anything(scheduler, waiter))) {
            nde_pool_summon(scheduler, &waiter->parker);
            return true;
        }
    }
    return false;
}

/* A variable's `wanted` holds the number of a wait, doubled. With 1 added, its readers are wanted as well. */
static void want_accesses(const nde_work *work, uint64_t wait)
{
    for (int32_t i = 0; i < work->n_accesses; i++) {
        nde_variable *var = work->accesses[i].var;
        uint64_t level = wait + !!(work->accesses[i].mode & NDE_WRITES);
        if (var->wanted < level)
            var->wanted = level;
    }
}

static bool is_needed(const nde_work *work, uint64_t wait)
{
    for (int32_t i = 0; i < work->n_accesses; i++)
        if (work->accesses[i].var->wanted >= wait + !(work->accesses[i].mode & NDE_WRITES))
            return true;
    return false;
}

/* Goes back through the queue, marking all that the wanted variables depend on. */
static void want_dependencies(nde_scheduler *scheduler, uint64_t wait, uint64_t needed_by)
{
    for (nde_link *link = scheduler->unfinished.prev; link != &scheduler->unfinished; link = link->prev) {
        nde_work *work = nde_unfinished_at(link);
        if (!is_needed(work, wait))
            continue;
        want_accesses(work, wait);
        const bool moves_up = needed_by < work->needed_by && !nde_needs_worker(work);
        if (moves_up)
            work->needed_by = needed_by;
        if ((moves_up || !work->is_wanted) && !nde_needs_worker(work) && !nde_list_is_empty(&work->ready_link)) {
            nde_list_remove(&work->ready_link);
            nde_order_insert(&scheduler->ready_wanted, work);
        }
        work->is_wanted = true;
    }
}

void nde_scheduler_hasten(nde_scheduler *scheduler, nde_work *work)
{
    const uint64_t wait = scheduler->last_wait += 2;
    want_accesses(work, wait);
    want_dependencies(scheduler, wait, work->sequence);
}

static bool help(nde_scheduler *scheduler, const nde_waiter *waiter)
{
    nde_link *ready = list_for(scheduler, waiter);
    if (!ready)
        return has_core(scheduler) && nde_help_region(scheduler, !takes_anything(scheduler, waiter), waiter->patience,
                                                      &scheduler->n_busy_waiters);
    nde_execute(scheduler, nde_order_take(scheduler, ready), &scheduler->n_busy_waiters, NULL);
    return true;
}

static bool gives_up(nde_scheduler *scheduler, const nde_waiter *waiter)
{
    if (!waiter->patience || nde_nanoseconds() < nde_patience_next_look(waiter->patience))
        return false;
    nde_pool_dispatch(scheduler, 0);
    nde_unlock(&scheduler->mutex);
    const bool has_run_out = nde_patience_has_run_out(waiter->patience);
    nde_lock(&scheduler->mutex);
    return has_run_out && (nde_scheduler_ensure_worker(scheduler) || !list_for(scheduler, waiter));
}

static bool wait_until_over(nde_scheduler *scheduler, nde_waiter *waiter)
{
    nde_parker *parker = &waiter->parker;
    nde_parker_init(parker);
    parker->is_caller = true;
    int64_t started_at = nde_trace_time(scheduler);
    scheduler->n_waiting++;
    /* The second look is for what ended while the lock was let go. */
    while (!is_over(scheduler, waiter) && !gives_up(scheduler, waiter) && !is_over(scheduler, waiter)) {
        if (help(scheduler, waiter))
            continue;
        nde_pool_dispatch(scheduler, 0);
        nde_list_append(&scheduler->waiters, &parker->link);
        parker->until = waiter->patience ? nde_patience_next_look(waiter->patience) : INT64_MAX;
        nde_park(scheduler, parker, scheduler->n_busy_workers + (scheduler->n_polled > 0) < scheduler->threads, NULL);
        nde_list_remove(&parker->link);
        scheduler->n_summoned -= parker->summoned;
        parker->summoned = false;
    }
    pthread_cond_destroy(&parker->wakeup);
    /* A fork from a callback has reset the count. */
    scheduler->n_waiting -= scheduler->n_waiting > 0;
    if (started_at)
        nde_trace_interval(scheduler, "wait", waiter->kind == NDE_UNTIL_ROOM ? "full queue" : "wait", started_at);
    nde_pool_dispatch(scheduler, 0);
    return is_over(scheduler, waiter);
}

static bool wait_through(nde_scheduler *scheduler, nde_wait_kind kind, const nde_variable *var, uint64_t sequence,
                         nde_patience *patience)
{
    return wait_until_over(scheduler,
                           &(nde_waiter){.kind = kind, .var = var, .sequence = sequence, .patience = patience});
}

nde_status nde_scheduler_run_here(nde_scheduler *scheduler, nde_work *work, nde_error *error)
{
    work->runs_here = true;
    work->runner = &nde_this_thread;
    nde_order_enqueue(scheduler, work);
    if (work->n_blocked) {
        uint64_t wait = scheduler->last_wait += 2;
        want_accesses(work, wait);
        want_dependencies(scheduler, wait, UINT64_MAX);
        wait_until_over(scheduler, &(nde_waiter){.kind = NDE_UNTIL_TURN, .work = work});
    }
    nde_status status = nde_execute(scheduler, work, NULL, error);
    if (status != NDE_STARVED)
        return status;
    wait_until_over(scheduler, &(nde_waiter){.kind = NDE_UNTIL_TURN, .work = work});
    return nde_execute(scheduler, work, NULL, error);
}

static bool wait_for_accesses(nde_scheduler *scheduler, nde_variable *var, bool all, nde_patience *patience)
{
    const nde_link *last = var->accesses.prev;
    while (!all && last != &var->accesses && !(nde_access_at(last)->mode & NDE_WRITES))
        last = last->prev;
    if (last == &var->accesses)
        return true;
    uint64_t wait = scheduler->last_wait += 2;
    var->wanted = wait + all;
    want_dependencies(scheduler, wait, UINT64_MAX);
    return wait_through(scheduler, NDE_UNTIL_VAR, var, nde_access_at(last)->work->sequence, patience);
}

bool nde_scheduler_wait_var(nde_scheduler *scheduler, nde_variable *var, nde_patience *patience)
{
    return wait_for_accesses(scheduler, var, true, patience);
}

bool nde_scheduler_wait_writes(nde_scheduler *scheduler, nde_variable *var, nde_patience *patience)
{
    return wait_for_accesses(scheduler, var, false, patience);
}

bool nde_scheduler_wait_all(nde_scheduler *scheduler, nde_patience *patience)
{
    return wait_through(scheduler, NDE_UNTIL_ALL, NULL, scheduler->last_sequence, patience);
}

bool nde_scheduler_wait_checks(nde_scheduler *scheduler, const nde_ledger *ledger, nde_patience *patience)
{
    for (nde_link *link = scheduler->unfinished.prev; link != &scheduler->unfinished; link = link->prev) {
        const nde_work *work = nde_unfinished_at(link);
        if (work->checks_data && work->ledger == ledger)
            return wait_through(scheduler, NDE_UNTIL_ALL, NULL, work->sequence, patience);
    }
    return true;
}

void nde_scheduler_throttle(nde_scheduler *scheduler, nde_patience *patience)
{
    if (scheduler->has_pushed &&
        (scheduler->n_unfinished > scheduler->max_tasks || scheduler->queued_bytes > scheduler->max_bytes))
        wait_through(scheduler, NDE_UNTIL_ROOM, NULL, scheduler->last_sequence, patience);
}

/* A queue for each variable and a countdown for each piece of work. */
#include "engine/internal.h"

static bool goes_before(const nde_link *link, const nde_work *work)
{
    const nde_work *other = NDE_CONTAINER(link, nde_work, ready_link);
    return other->needed_by == work->needed_by ? other->sequence < work->sequence : other->needed_by < work->needed_by;
}

/* In push order, a result's users run, and free it, before later work takes more memory. The place is near one end. */
void nde_order_insert(nde_link *ready, nde_work *work)
{
    nde_link *front = ready->next, *back = ready->prev;
    while (back != ready && !goes_before(back, work) && goes_before(front, work)) {
        front = front->next;
        back = back->prev;
    }
    nde_list_append(back == ready || goes_before(back, work) ? back->next : front, &work->ready_link);
}

void nde_order_make_ready(nde_scheduler *scheduler, nde_work *work)
{
    if (work->runs_here)
        return;
    nde_link *ready = nde_needs_worker(work) ? &scheduler->ready_foreign
                      : work->is_wanted      ? &scheduler->ready_wanted
                                             : &scheduler->ready_built_in;
    nde_order_insert(ready, work);
    scheduler->n_ready++;
}

void nde_order_enqueue(nde_scheduler *scheduler, nde_work *work)
{
    work->sequence = ++scheduler->last_sequence;
    work->needed_by = UINT64_MAX;
    work->is_wanted = work->runs_here;
    work->n_blocked = 0;
    work->has_started = work->is_abandoned = false;
    work->starved_at = 0;
    work->queued_at = nde_trace_time(scheduler);
    nde_list_init(&work->ready_link);
    nde_list_append(&scheduler->unfinished, &work->unfinished_link);
    scheduler->n_unfinished++;

    for (int32_t i = 0; i < work->n_accesses; i++) {
        nde_access *access = &work->accesses[i];
        nde_variable *var = access->var;
        if (nde_list_is_empty(&var->accesses))
            scheduler->queued_bytes += var->bytes;
        atomic_store_explicit(&var->is_settled, false, memory_order_relaxed);
        access->work = work;
        access->granted = nde_variable_is_free(var, access->mode);
        work->n_blocked += !access->granted;
        nde_list_append(&var->accesses, &access->link);
    }
    if (work->n_blocked == 0)
        nde_order_make_ready(scheduler, work);
}

void nde_scheduler_push(nde_scheduler *scheduler, nde_work *work)
{
    scheduler->has_pushed = true;
    work->runs_here = false;
    nde_order_enqueue(scheduler, work);
}

nde_work *nde_order_take(nde_scheduler *scheduler, nde_link *ready)
{
    if (nde_list_is_empty(ready))
        return NULL;
    nde_work *work = nde_first_ready(ready);
    nde_list_remove(&work->ready_link);
    scheduler->n_ready--;
    return work;
}

/* Once the granted accesses have all gone, the turn passes to one writer or a run of readers. */
static void pass_turn(nde_scheduler *scheduler, nde_variable *var)
{
    for (nde_link *link = var->accesses.next; link != &var->accesses; link = link->next) {
        nde_access *access = nde_access_at(link);
        bool writes = access->mode & NDE_WRITES;
        if (access->granted || (writes && link != var->accesses.next))
            return;
        access->granted = true;
        if (--access->work->n_blocked == 0)
            nde_order_make_ready(scheduler, access->work);
        if (writes)
            return;
    }
}

static void update_mark(const nde_access *access, nde_failure *failure)
{
    nde_variable *var = access->var;
    if (var->failure && (access->mode & NDE_CLEARS)) {
        nde_failure_release(var->failure);
        var->failure = NULL;
    }
    if (failure && !var->failure && (access->mode & (NDE_WRITES | NDE_UNMARKED)) == NDE_WRITES)
        var->failure = nde_failure_retain(failure);
}

static void leave_queue(nde_scheduler *scheduler, nde_access *access)
{
    nde_list_remove(&access->link);
    if (nde_list_is_empty(&access->var->accesses))
        scheduler->queued_bytes -= access->var->bytes;
    else
        pass_turn(scheduler, access->var);
}

void nde_order_cancel(nde_scheduler *scheduler, nde_work *work)
{
    for (int32_t i = 0; i < work->n_accesses; i++) {
        nde_access *access = &work->accesses[i];
        if (work->has_started || (access->mode & NDE_FILLS))
            update_mark(access, nde_failure_of_fork());
        leave_queue(scheduler, access);
    }
    scheduler->n_starved -= work->starved_at && work->n_blocked;
    nde_list_remove(&work->unfinished_link);
    scheduler->n_unfinished--;
}

void nde_order_end(nde_scheduler *scheduler, nde_work *work, bool succeeded, nde_failure *failure)
{
    for (int32_t i = 0; i < work->n_accesses; i++) {
        update_mark(&work->accesses[i], failure);
        leave_queue(scheduler, &work->accesses[i]);
    }
    if (failure)
        nde_failure_release(failure);
    nde_list_remove(&work->unfinished_link);
    scheduler->n_unfinished--;
    if (work->type->retire)
        work->type->retire(work, succeeded);
    if (scheduler->n_starved)
        nde_review_starved(scheduler);
    if (!nde_list_is_empty(&scheduler->waiters))
        nde_wake_finished_waiters(scheduler);
}

/* A queue for each variable and a countdown for each piece of work. */
#include "base/float_mode.h"
#include "engine/internal.h"

#include <stdio.h>

_Thread_local bool nde_inside_foreign_work;
_Thread_local nde_thread_state nde_this_thread;

static nde_access *access_at(const nde_link *link)
{
    return NDE_CONTAINER(link, nde_access, link);
}

void nde_order_make_ready(nde_scheduler *scheduler, nde_work *work)
{
    if (work->runs_here)
        return;
    nde_link *ready = nde_needs_worker(work) ? &scheduler->ready_foreign
                      : work->is_wanted      ? &scheduler->ready_wanted
                                             : &scheduler->ready_built_in;
    nde_list_append(ready, &work->ready_link);
    scheduler->n_ready++;
}

void nde_order_enqueue(nde_scheduler *scheduler, nde_work *work)
{
    work->sequence = ++scheduler->last_sequence;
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
    nde_work *work = NDE_CONTAINER(ready->next, nde_work, ready_link);
    nde_list_remove(&work->ready_link);
    scheduler->n_ready--;
    return work;
}

/* Once the granted accesses have all gone, the turn passes to one writer or a run of readers. */
static void pass_turn(nde_scheduler *scheduler, nde_variable *var)
{
    for (nde_link *link = var->accesses.next; link != &var->accesses; link = link->next) {
        nde_access *access = access_at(link);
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

/* Takes over the reference to `failure`. */
static void end_work(nde_scheduler *scheduler, nde_work *work, bool succeeded, nde_failure *failure)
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

static nde_failure *failed_input(const nde_work *work)
{
    for (int32_t i = 0; i < work->n_accesses; i++)
        if ((work->accesses[i].mode & NDE_READS) && work->accesses[i].var->failure)
            return work->accesses[i].var->failure;
    return NULL;
}

void nde_trace_interval(nde_scheduler *scheduler, const char *category, const char *label, int64_t started_at)
{
    if (!scheduler->trace)
        return;
    nde_span span = {.category = category, .started_at = started_at, .ended_at = nde_nanoseconds()};
    (void)snprintf(span.label, sizeof span.label, "%s", label);
    nde_trace_add(scheduler->trace, &span);
}

__attribute__((cold)) static void trace_work(nde_scheduler *scheduler, const nde_work *work, int64_t started_at)
{
    nde_span span = {.category = "task",
                     .is_task = true,
                     .queued_at = work->queued_at,
                     .started_at = started_at,
                     .ended_at = nde_nanoseconds()};
    (void)snprintf(span.label, sizeof span.label, "%s", work->name);
    if (work->type->describe)
        work->type->describe(work, &span);
    else
        for (int32_t i = 0; i < work->n_accesses; i++)
            span.bytes += work->accesses[i].var->bytes;
    nde_trace_add(scheduler->trace, &span);
}

static nde_status run_unlocked(nde_scheduler *scheduler, nde_work *work, nde_error *error)
{
    nde_status status;
    nde_thread_state *self = &nde_this_thread;
    int64_t started_at = nde_trace_time(scheduler);
    work->has_started = true;
    work->runner = self;
    self->work = work;
    if (work->type->foreign) {
        scheduler->n_foreign_workers++;
        nde_unlock(&scheduler->mutex);
        nde_inside_foreign_work = true;
        status = work->type->run(work, error);
        nde_inside_foreign_work = false;
        nde_lock(&scheduler->mutex);
        scheduler->n_foreign_workers--;
    } else {
        bool computes = !work->is_remote;
        scheduler->n_computing += computes;
        nde_unlock(&scheduler->mutex);
        nde_float_mode mode = nde_float_mode_enter();
        status = work->type->run(work, error);
        nde_float_mode_leave(mode);
        nde_lock(&scheduler->mutex);
        scheduler->n_computing -= computes;
        if (scheduler->is_paused)
            pthread_cond_broadcast(&scheduler->pause_changed);
    }
    self->work = NULL;
    /* Work with no name only keeps order. */
    if (started_at && scheduler->trace && status >= 0 && work->name)
        trace_work(scheduler, work, started_at);
    return status;
}

static nde_status refuse_abandoned(const nde_work *work, nde_error *error)
{
    return nde_error_set(error, work->is_remote ? NDE_ERROR_DEVICE : NDE_ERROR_TASK,
                         "had not ended when the process forked, and does not run in the child");
}

static void dispose(nde_scheduler *scheduler, nde_work *work)
{
    bool may_block_worker = nde_needs_worker(work) && !work->runs_here;
    scheduler->n_disposing += may_block_worker;
    nde_this_thread.is_disposing |= may_block_worker;
    nde_unlock(&scheduler->mutex);
    work->type->dispose(work);
    nde_lock(&scheduler->mutex);
    nde_this_thread.is_disposing &= !may_block_worker;
    scheduler->n_disposing -= may_block_worker;
}

/* NULL if the work has no ledger. */
static nde_failure *record_failure(const nde_work *work, nde_error *error)
{
    nde_error_name(error, work->name);
    return work->ledger ? nde_ledger_record(work->ledger, work->sequence, error->status, error->message) : NULL;
}

nde_status nde_order_execute(nde_scheduler *scheduler, nde_work *work, int *busy, nde_error *error)
{
    /* A call that is under way goes on: only new ones are kept out. */
    if (scheduler->is_paused && !work->runs_here)
        nde_await_resumption(scheduler);
    nde_error own_error;
    nde_failure *failure = NULL, *cause = failed_input(work);
    nde_status status = NDE_OK;
    if (work->ledger)
        error = &own_error;

    if (cause && work->ledger) {
        failure = nde_ledger_inherit(work->ledger, work->sequence, cause);
    } else if (cause) {
        status = nde_failure_report(cause, error);
    } else {
        if (busy)
            ++*busy;
        if (scheduler->n_ready)
            nde_pool_dispatch(scheduler, 0);
        status = work->is_abandoned ? refuse_abandoned(work, error) : run_unlocked(scheduler, work, error);
        if (busy)
            --*busy;
        if (status == NDE_FINISHES_LATER)
            return NDE_OK;
        if (status == NDE_STARVED) {
            nde_error_clear(error);
            nde_starve(scheduler, work);
            nde_pool_dispatch(scheduler, 0);
            return status;
        }
        if (status != NDE_OK)
            failure = record_failure(work, error);
    }
    end_work(scheduler, work, !cause && status == NDE_OK, failure);

    /* Disposing of foreign work may block, so this thread cannot promise to take what is next. */
    if (scheduler->n_ready)
        nde_pool_dispatch(scheduler, busy && !work->type->foreign);
    if (work->type->dispose)
        dispose(scheduler, work);
    return status;
}

void nde_scheduler_finish(nde_scheduler *scheduler, nde_work *work, nde_error *outcome)
{
    nde_lock(&scheduler->mutex);
    bool failed = outcome->status != NDE_OK;
    end_work(scheduler, work, !failed, failed ? record_failure(work, outcome) : NULL);
    nde_pool_dispatch(scheduler, 0);
    nde_scheduler_begin_errand(scheduler);
    nde_unlock(&scheduler->mutex);
    nde_scheduler_take_errand(scheduler);
    if (work->type->dispose)
        work->type->dispose(work);
    nde_scheduler_end_errand(scheduler);
}

/* What a thread does with work whose turn has come: it runs, traces, ends and disposes of it. */
#include "base/float_mode.h"
#include "engine/internal.h"

#include <stdio.h>

_Thread_local bool nde_inside_foreign_work;
_Thread_local nde_thread_state nde_this_thread;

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
    work->type->dispose(work);
    nde_this_thread.is_disposing &= !may_block_worker;
    scheduler->n_disposing -= may_block_worker;
}

/* NULL if the work has no ledger. */
static nde_failure *record_failure(const nde_work *work, nde_error *error)
{
    nde_error_name(error, work->name);
    return work->ledger ? nde_ledger_record(work->ledger, work->sequence, error->status, error->message) : NULL;
}

/* A task that leaves no mark has only the ledger to tell that it was skipped. */
static nde_failure *record_skip(const nde_work *work, nde_failure *cause)
{
    bool is_told = !work->type->foreign;
    for (int32_t i = 0; !is_told && i < work->n_accesses; i++)
        is_told = (work->accesses[i].mode & (NDE_WRITES | NDE_UNMARKED)) == NDE_WRITES;
    return (is_told ? nde_ledger_inherit : nde_ledger_repeat)(work->ledger, work->sequence, cause);
}

nde_status nde_execute(nde_scheduler *scheduler, nde_work *work, int *busy, nde_error *error)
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
        failure = record_skip(work, cause);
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
    nde_order_end(scheduler, work, !cause && status == NDE_OK, failure);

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
    nde_order_end(scheduler, work, !failed, failed ? record_failure(work, outcome) : NULL);
    nde_pool_dispatch(scheduler, 0);
    nde_scheduler_begin_errand(scheduler);
    nde_scheduler_take_errand(scheduler);
    if (work->type->dispose)
        work->type->dispose(work);
    nde_scheduler_end_errand(scheduler);
}

/* A queue for each variable and a countdown for each piece of work. */
#include "base/float_mode.h"
#include "engine/internal.h"

_Thread_local bool nde_inside_foreign_work;
_Thread_local nde_work *nde_current_work;

static nde_access *access_at(const nde_link *link)
{
    return NDE_CONTAINER(link, nde_access, link);
}

static void make_ready(nde_scheduler *scheduler, nde_work *work)
{
    if (work->runs_here)
        return;
    nde_link *ready = work->type->foreign ? &scheduler->ready_foreign
                      : work->is_wanted   ? &scheduler->ready_wanted
                                          : &scheduler->ready_built_in;
    nde_list_append(ready, &work->ready_link);
    scheduler->n_ready++;
}

void nde_order_enqueue(nde_scheduler *scheduler, nde_work *work)
{
    work->sequence = ++scheduler->last_sequence;
    work->is_wanted = work->runs_here;
    work->n_blocked = 0;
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
        make_ready(scheduler, work);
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
            make_ready(scheduler, access->work);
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

/* Takes over the reference to `failure`. */
static void end_work(nde_scheduler *scheduler, nde_work *work, bool succeeded, nde_failure *failure)
{
    for (int32_t i = 0; i < work->n_accesses; i++) {
        nde_access *access = &work->accesses[i];
        update_mark(access, failure);
        nde_list_remove(&access->link);
        if (nde_list_is_empty(&access->var->accesses))
            scheduler->queued_bytes -= access->var->bytes;
        else
            pass_turn(scheduler, access->var);
    }
    if (failure)
        nde_failure_release(failure);
    nde_list_remove(&work->unfinished_link);
    scheduler->n_unfinished--;
    if (work->type->retire)
        work->type->retire(work, succeeded);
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

static nde_status run_unlocked(nde_scheduler *scheduler, nde_work *work, nde_error *error)
{
    nde_status status;
    if (work->type->foreign) {
        scheduler->n_foreign_workers++;
        nde_unlock(&scheduler->mutex);
        nde_current_work = work;
        nde_inside_foreign_work = true;
        status = work->type->run(work, error);
        nde_inside_foreign_work = false;
        nde_lock(&scheduler->mutex);
        scheduler->n_foreign_workers--;
    } else {
        nde_unlock(&scheduler->mutex);
        nde_float_mode mode = nde_float_mode_enter();
        nde_current_work = work;
        status = work->type->run(work, error);
        nde_float_mode_leave(mode);
        nde_lock(&scheduler->mutex);
    }
    return status;
}

/* NULL if the work has no ledger. */
static nde_failure *record_failure(const nde_work *work, nde_error *error)
{
    nde_error_name(error, work->name);
    return work->ledger ? nde_ledger_record(work->ledger, work->sequence, error->status, error->message) : NULL;
}

nde_status nde_order_execute(nde_scheduler *scheduler, nde_work *work, int *busy, nde_error *error)
{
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
        status = run_unlocked(scheduler, work, error);
        if (busy)
            --*busy;
        if (status == NDE_FINISHES_LATER)
            return NDE_OK;
        if (status != NDE_OK)
            failure = record_failure(work, error);
    }
    end_work(scheduler, work, !cause && status == NDE_OK, failure);

    /* Disposing of foreign work may block, so this thread cannot promise to take what is next. */
    if (scheduler->n_ready)
        nde_pool_dispatch(scheduler, busy && !work->type->foreign);
    if (work->type->dispose) {
        bool foreign = work->type->foreign;
        scheduler->n_disposing += foreign;
        nde_unlock(&scheduler->mutex);
        work->type->dispose(work);
        nde_lock(&scheduler->mutex);
        scheduler->n_disposing -= foreign;
    }
    return status;
}

void nde_scheduler_finish(nde_scheduler *scheduler, nde_work *work, nde_error *outcome)
{
    nde_lock(&scheduler->mutex);
    bool failed = outcome->status != NDE_OK;
    end_work(scheduler, work, !failed, failed ? record_failure(work, outcome) : NULL);
    nde_pool_dispatch(scheduler, 0);
    nde_unlock(&scheduler->mutex);
    if (work->type->dispose)
        work->type->dispose(work);
}

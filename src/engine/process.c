/* Bringing a scheduler to rest for a fork or an exit, and what a child makes of its copy. */
#include "engine/internal.h"

void nde_await_resumption(nde_scheduler *scheduler)
{
    while (scheduler->is_paused)
        pthread_cond_wait(&scheduler->pause_changed, &scheduler->mutex);
}

void nde_scheduler_pause(nde_scheduler *scheduler)
{
    nde_lock(&scheduler->mutex);
    scheduler->is_paused = true;
    while (scheduler->n_computing > 0)
        pthread_cond_wait(&scheduler->pause_changed, &scheduler->mutex);
}

void nde_scheduler_resume(nde_scheduler *scheduler)
{
    scheduler->is_paused = false;
    pthread_cond_broadcast(&scheduler->pause_changed);
    nde_unlock(&scheduler->mutex);
}

/* Programs call exit from signal handlers, so this very thread may hold the lock, or be half-way through a piece. */
bool nde_scheduler_pause_for_exit(nde_scheduler *scheduler)
{
    struct timespec deadline = nde_deadline_for_exit();
    if (pthread_mutex_timedlock(&scheduler->mutex, &deadline) != 0)
        return false;
    scheduler->is_paused = scheduler->is_exiting = true;
    while (scheduler->n_computing > 0) {
        if (!nde_this_thread.work || nde_inside_foreign_work)
            pthread_cond_wait(&scheduler->pause_changed, &scheduler->mutex);
        else if (pthread_cond_timedwait(&scheduler->pause_changed, &scheduler->mutex, &deadline) != 0)
            break;
    }
    return true;
}

bool nde_scheduler_is_at_rest(nde_scheduler *scheduler)
{
    int n_idle = 0;
    for (const nde_link *link = scheduler->idle_workers.next; link != &scheduler->idle_workers; link = link->next)
        n_idle++;
    return scheduler->n_unfinished == 0 && n_idle == scheduler->n_workers && scheduler->n_errands == 0;
}

/* The lists may point into the stacks of threads that are gone, which new threads will be given. */
static void forget_other_threads(nde_scheduler *scheduler)
{
    nde_init_thread_lists(scheduler);
    scheduler->pause_changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    scheduler->n_workers = nde_this_thread.serves == scheduler;
    scheduler->n_disposing = scheduler->n_workers && nde_this_thread.is_disposing;
    scheduler->n_busy_workers = scheduler->n_foreign_workers = scheduler->n_spinning_workers = 0;
    scheduler->n_busy_waiters = scheduler->n_summoned = scheduler->n_waiting = 0;
    scheduler->n_queueing = 0;
    scheduler->n_errands = nde_this_thread.errand_for == scheduler;
    scheduler->n_ready = 0;
    scheduler->exit_horizon = 0;
}

static bool is_own(const nde_work *work)
{
    return (work->runs_here || work->has_started) && work->runner == &nde_this_thread;
}

/* A worker that has called exit never comes back, so another may take its place. */
static void resign(nde_scheduler *scheduler)
{
    nde_thread_state *self = &nde_this_thread;
    scheduler->n_workers--;
    scheduler->n_busy_workers -= self->work != NULL;
    scheduler->n_foreign_workers -= nde_inside_foreign_work;
    scheduler->n_disposing -= self->is_disposing;
    self->serves = NULL;
}

__attribute__((cold)) void nde_scheduler_add_arrears(nde_scheduler *scheduler, nde_arrears *arrears)
{
    struct timespec deadline = nde_deadline_for_exit();
    if (pthread_mutex_timedlock(&scheduler->mutex, &deadline) != 0)
        return;
    if (!scheduler->exit_horizon)
        scheduler->exit_horizon = scheduler->last_sequence + 1;
    if (nde_this_thread.serves == scheduler)
        resign(scheduler);
    /* A signal handler may have taken this thread from a chunk that other work waits for. */
    const bool holds_a_piece = nde_this_thread.work && !nde_inside_foreign_work;
    nde_arrears own = {.n_effects = scheduler->n_disposing, .can_move = scheduler->n_disposing};
    for (nde_link *link = scheduler->unfinished.next; link != &scheduler->unfinished; link = link->next) {
        const nde_work *work = nde_unfinished_at(link);
        if (work->sequence >= scheduler->exit_horizon || is_own(work))
            continue;
        own.n_unfinished++;
        own.n_effects += work->has_effects;
        own.can_move |= work->n_blocked == 0;
        own.is_computing |= work->has_started && !work->type->foreign && !work->is_remote && !holds_a_piece;
    }
    arrears->n_errands += scheduler->n_errands - (nde_this_thread.errand_for == scheduler);
    if (own.n_effects) {
        arrears->n_effects += own.n_effects;
        arrears->n_unfinished += own.n_unfinished;
        arrears->can_move |= own.can_move;
        arrears->is_computing |= own.is_computing;
        nde_pool_dispatch(scheduler, 0);
    }
    nde_unlock(&scheduler->mutex);
}

static void inherit(nde_scheduler *scheduler, nde_work *work)
{
    nde_list_init(&work->ready_link);
    if (is_own(work)) {
        /* The fork came from inside this task. */
        scheduler->n_foreign_workers += work->has_started;
        scheduler->n_busy_workers += !work->runs_here;
    } else if (!work->runs_here) {
        work->has_started = work->has_effects = false;
        work->is_abandoned = work->type->foreign || work->is_remote;
        if (work->n_blocked == 0)
            nde_order_make_ready(scheduler, work);
    }
}

/* No thread starts and no caller's code runs here, since most children go straight on to exec. */
void nde_scheduler_adopt(nde_scheduler *scheduler)
{
    nde_link *unfinished = &scheduler->unfinished;
    forget_other_threads(scheduler);
    for (nde_link *link = unfinished->next; link != unfinished; link = link->next)
        inherit(scheduler, nde_unfinished_at(link));
    for (nde_link *link = unfinished->next, *next; link != unfinished; link = next) {
        nde_work *work = nde_unfinished_at(link);
        next = link->next;
        if (work->runs_here && !is_own(work))
            nde_order_cancel(scheduler, work);
    }
    if (scheduler->n_starved)
        nde_review_starved(scheduler);
}

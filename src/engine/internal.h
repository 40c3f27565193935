/* The scheduler's state, shared by the files of this folder. Everything here needs the lock. */
#ifndef NDE_ENGINE_INTERNAL_H
#define NDE_ENGINE_INTERNAL_H

#include "base/thread.h"
#include "engine/scheduler.h"

/* A thread with nothing to do: an idle worker, a waiting caller, or the owner of a region. */
typedef struct nde_parker {
    nde_link link;
    atomic_bool woken;
    bool was_displaced; /* from its core, when it last spun */
    bool asleep, is_caller;
    bool summoned; /* woken to find work, and counted in n_summoned */
    int64_t until; /* for a caller: when it wakes by itself, and stays on its list */
    pthread_cond_t wakeup;
} nde_parker;

typedef enum { NDE_UNTIL_TURN, NDE_UNTIL_VAR, NDE_UNTIL_ALL, NDE_UNTIL_ROOM } nde_wait_kind;

typedef struct nde_waiter {
    nde_parker parker;
    nde_wait_kind kind;
    const nde_work *work;    /* for NDE_UNTIL_TURN */
    const nde_variable *var; /* for NDE_UNTIL_VAR */
    uint64_t sequence;       /* the newest work that it waits for */
    nde_patience *patience;  /* or NULL */
} nde_waiter;

struct nde_scheduler {
    pthread_mutex_t mutex;
    int threads;
    int64_t max_tasks, max_bytes;

    nde_link unfinished;
    int64_t n_unfinished, queued_bytes;
    uint64_t last_sequence, last_wait;
    uint64_t exit_horizon; /* the first work that an exit does not wait for; 0 until there is one */

    /* Work whose turn has come, oldest first: built-in that some wait depends on, other built-in, and foreign. */
    nde_link ready_wanted, ready_built_in, ready_foreign;
    int64_t n_ready;

    nde_link regions;
    nde_link idle_workers, waiters;
    int n_workers, n_busy_workers, n_foreign_workers, n_spinning_workers, n_busy_waiters, n_summoned;
    int n_disposing; /* workers inside the clean-up of foreign work */
    int n_computing; /* pieces of built-in work that are running, and not remote */
    int n_waiting, n_starved, n_errands, n_polled;
    atomic_int n_queueing;              /* needs no lock */
    _Atomic int64_t expects_wait_until; /* likewise; 0 once that has passed */
    bool has_pushed;                    /* since nde_scheduler_lock */
    bool stopping, is_paused, is_exiting;
    pthread_cond_t pause_changed;
    nde_trace_log *trace;
};

typedef struct nde_thread_state {
    const nde_work *work;  /* that it is running or helping with, if any */
    nde_scheduler *serves; /* if it is a worker */
    nde_scheduler *errand_for;
    bool is_disposing; /* and so counted in the n_disposing of the one that it serves */
} nde_thread_state;

/* Its address also tells threads apart. */
extern _Thread_local nde_thread_state nde_this_thread;

static inline nde_work *nde_unfinished_at(const nde_link *link)
{
    return NDE_CONTAINER(link, nde_work, unfinished_link);
}

static inline nde_work *nde_first_ready(const nde_link *ready)
{
    return NDE_CONTAINER(ready->next, nde_work, ready_link);
}

static inline nde_parker *nde_parker_at(const nde_link *link)
{
    return NDE_CONTAINER(link, nde_parker, link);
}

/* Any thread can fail abandoned work. */
static inline bool nde_needs_worker(const nde_work *work)
{
    return work->type->foreign && !work->is_abandoned;
}

/* For a trace: 0 if there is none. */
static inline int64_t nde_trace_time(const nde_scheduler *scheduler)
{
    return scheduler->trace ? nde_nanoseconds() : 0;
}

/* ---- scheduler.c ---- */

void nde_init_thread_lists(nde_scheduler *scheduler);

/* Lets go of the lock. The last to leave a stopping scheduler frees it. */
void nde_scheduler_leave(nde_scheduler *scheduler);

/* ---- order.c ---- */

void nde_order_enqueue(nde_scheduler *scheduler, nde_work *work);

void nde_order_make_ready(nde_scheduler *scheduler, nde_work *work);
void nde_order_insert(nde_link *ready, nde_work *work);

/* Takes out work whose caller is gone, and calls none of its functions. */
void nde_order_cancel(nde_scheduler *scheduler, nde_work *work);

/* Takes the first of a ready list; NULL if it is empty. */
nde_work *nde_order_take(nde_scheduler *scheduler, nde_link *ready);

/* Passes its turns on, marks what it writes, and wakes waiters. Takes over the reference to `failure`. */
void nde_order_end(nde_scheduler *scheduler, nde_work *work, bool succeeded, nde_failure *failure);

/* ---- running.c ---- */

/* Runs or skips the work, ends it and disposes of it. `busy`, if not NULL, counts this thread
 * meanwhile, and promises that it will then look for more work. */
nde_status nde_execute(nde_scheduler *scheduler, nde_work *work, int *busy, nde_error *error);

/* Records a stretch of this thread's time that ends now, and is no task. */
void nde_trace_interval(nde_scheduler *scheduler, const char *category, const char *label, int64_t started_at);

/* ---- pool.c ---- */

void nde_parker_init(nde_parker *parker);
void nde_parker_wake(nde_parker *parker);

/* Returns once woken. `spinners`, if not NULL, asks for a short spin before sleeping and counts it. */
void nde_park(nde_scheduler *scheduler, nde_parker *parker, bool spin, int *spinners);

/* Takes a parked thread off its list and sends it to look for work. */
void nde_pool_summon(nde_scheduler *scheduler, nde_parker *parker);

/* Brings up to `count` more threads, as far as there are cores for them. */
void nde_pool_recruit(nde_scheduler *scheduler, int64_t count, bool for_wanted, bool for_built_in);

/* Finds threads for the ready work, but for `reserved` pieces that the caller will take itself. */
void nde_pool_dispatch(nde_scheduler *scheduler, int reserved);

/* ---- waiting.c ---- */

void nde_wake_finished_waiters(nde_scheduler *scheduler);

/* Summons one waiting caller that would help with such work. */
bool nde_summon_waiter(nde_scheduler *scheduler, bool for_wanted, bool for_built_in);

/* ---- starvation.c ---- */

void nde_starve(nde_scheduler *scheduler, nde_work *work);

/* Gives the oldest starved work its last try, if nothing that was queued when it starved can run any more. */
void nde_review_starved(nde_scheduler *scheduler);

/* ---- process.c ---- */

void nde_await_resumption(nde_scheduler *scheduler);

/* ---- parallel.c ---- */

/* Works on another thread's chunks, if any are left; `busy` counts this thread meanwhile. */
bool nde_help_region(nde_scheduler *scheduler, bool only_wanted, bool only_short, int *busy);
bool nde_has_short_region(nde_scheduler *scheduler);

#endif

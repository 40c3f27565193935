/* The dependency engine: work that reads and writes variables, run by a pool of threads.
 *
 * On each variable, work keeps its push order: readers overlap and a writer runs alone.
 * One lock covers everything, so a push is atomic across its variables, and the layer
 * above may keep its own bookkeeping under it. Functions need that lock unless they say
 * otherwise. Those that run work or wait let go of it meanwhile. */
#ifndef NDE_ENGINE_SCHEDULER_H
#define NDE_ENGINE_SCHEDULER_H

#include "base/list.h"
#include "engine/failure.h"
#include "engine/patience.h"
#include "engine/trace.h"

typedef struct nde_scheduler nde_scheduler;
typedef struct nde_work nde_work;

typedef struct nde_variable {
    nde_link accesses; /* unfinished, in push order; the granted ones come first */
    nde_failure *failure;
    int64_t bytes;          /* counted against the queue's bound while it has accesses */
    uint64_t wanted;        /* scratch, for finding the work that a wait depends on */
    atomic_bool is_settled; /* see nde_variable_is_settled */
} nde_variable;

enum {
    NDE_READS = 1,    /* the work is skipped if the variable has failed */
    NDE_WRITES = 2,   /* exclusive; a failure of the work marks the variable */
    NDE_CLEARS = 4,   /* with NDE_WRITES: the old mark goes */
    NDE_UNMARKED = 8, /* with NDE_WRITES: a failure leaves no mark */
    NDE_FILLS = 16,   /* with NDE_WRITES: without this work, the variable would have no contents */
};

typedef struct nde_access {
    nde_link link;
    nde_variable *var;
    nde_work *work;
    uint8_t mode;
    bool granted;
} nde_access;

static inline nde_access *nde_access_at(const nde_link *link)
{
    return NDE_CONTAINER(link, nde_access, link);
}

/* What `run` may return besides a status. */
enum {
    NDE_FINISHES_LATER = -1, /* it has arranged for nde_scheduler_finish to be called */
    NDE_STARVED = -2,        /* it lacks memory and has changed nothing: run it again once the queue has drained */
};

typedef struct nde_work_type {
    /* A caller's own code, which may block: only workers run it. */
    bool foreign;
    /* Without the lock. */
    nde_status (*run)(nde_work *work, nde_error *error);
    /* With the lock, before any waiter sees the work as done; also when it was skipped. May be NULL. */
    void (*retire)(nde_work *work, bool succeeded);
    /* Last, with the lock, which it may let go of meanwhile. Waiters have been woken. May be NULL. */
    void (*dispose)(nde_work *work);
    /* With the lock, straight after `run`, while there is a trace. May be NULL. */
    void (*describe)(const nde_work *work, nde_span *span);
} nde_work_type;

struct nde_work {
    const nde_work_type *type;
    const char *name; /* goes before the message of its failure */
    /* Where a failure is recorded. With NULL, it goes straight to the caller of nde_scheduler_run_here. */
    nde_ledger *ledger;
    nde_access *accesses;
    int32_t n_accesses;
    bool is_remote;   /* it uses a GPU, so no pause waits for it */
    bool is_long;     /* a wait that may be given up leaves it to the workers */
    bool has_effects; /* that can outlast the process, so an exit waits for it */
    bool checks_data; /* it may fail though nothing is lacking */

    /* The scheduler's own. */
    int32_t n_blocked;
    bool runs_here, is_wanted, has_started;
    bool is_abandoned;   /* in a forked child, which leaves it to the parent */
    uint64_t starved_at; /* the newest work when it starved, which it may do only once; else 0 */
    uint64_t sequence;
    uint64_t needed_by; /* the earliest urgent work that waits for it; else UINT64_MAX */
    int64_t queued_at;  /* while there is a trace */
    const void *runner; /* the thread, if it runs here or has started */
    nde_link unfinished_link, ready_link;
};

static inline void nde_variable_init(nde_variable *var, int64_t bytes)
{
    *var = (nde_variable){.bytes = bytes};
    nde_list_init(&var->accesses);
}

/* True only if it has been written, has not failed, and has no unfinished work. Needs no lock. */
static inline bool nde_variable_is_settled(const nde_variable *var)
{
    return atomic_load_explicit(&var->is_settled, memory_order_acquire);
}

/* For a variable that has been written, and has no unfinished work. */
static inline void nde_variable_settle(nde_variable *var)
{
    atomic_store_explicit(&var->is_settled, !var->failure, memory_order_release);
}

/* Whether nothing unfinished stands before an access of this mode. */
static inline bool nde_variable_is_free(const nde_variable *var, int mode)
{
    if (nde_list_is_empty(&var->accesses))
        return true;
    const nde_access *last = nde_access_at(var->accesses.prev);
    return last->granted && !((last->mode | mode) & NDE_WRITES);
}

/* Naming a variable again joins the modes. Needs no lock. */
static inline void nde_work_add_access(nde_work *work, nde_variable *var, int mode)
{
    for (int32_t i = 0; i < work->n_accesses; i++) {
        if (work->accesses[i].var == var) {
            work->accesses[i].mode |= (uint8_t)mode;
            return;
        }
    }
    nde_access *access = &work->accesses[work->n_accesses++];
    access->var = var;
    access->mode = (uint8_t)mode;
}

/* These need no lock. Workers start as they are needed; with `threads` 0 there are none.
 * Destroying tells them to end and does not join, since it may happen on one of them. */
nde_scheduler *nde_scheduler_create(int threads, int64_t max_tasks, int64_t max_bytes);
void nde_scheduler_destroy(nde_scheduler *scheduler);
void nde_scheduler_lock(nde_scheduler *scheduler);
void nde_scheduler_unlock(nde_scheduler *scheduler);

/* For a holder that neither queues, runs nor waits, and so need not stand aside for a pause. */
void nde_scheduler_lock_briefly(nde_scheduler *scheduler);
void nde_scheduler_unlock_briefly(nde_scheduler *scheduler);

/* Where work is recorded from now on; NULL for nowhere. */
void nde_scheduler_set_trace(nde_scheduler *scheduler, nde_trace_log *trace);

/* Whether this thread is inside foreign work, of any scheduler. Needs no lock. */
extern _Thread_local bool nde_inside_foreign_work;

/* False if no worker exists or can be started, so that foreign work would never run. */
bool nde_scheduler_ensure_worker(nde_scheduler *scheduler);

/* Queues the work. Never fails, and keeps the lock. No worker is woken until that is let go,
 * so a caller who waits straight away runs the work itself. */
void nde_scheduler_push(nde_scheduler *scheduler, nde_work *work);

/* For the work that was pushed last, which another process is waiting for: it and all that it depends on go before any
 * other work, but for what was hastened earlier. */
void nde_scheduler_hasten(nde_scheduler *scheduler, nde_work *work);

/* Queues the work, waits for its turn and runs it on this thread. `error` is needed only if it has no ledger. */
nde_status nde_scheduler_run_here(nde_scheduler *scheduler, nde_work *work, nde_error *error);

/* Ends work whose `run` returned NDE_FINISHES_LATER. Takes the lock itself. */
void nde_scheduler_finish(nde_scheduler *scheduler, nde_work *work, nde_error *outcome);

/* Each waits for work that has been queued so far, and helps. False if `patience`, which may be NULL, ran out. */
bool nde_scheduler_wait_var(nde_scheduler *scheduler, nde_variable *var, nde_patience *patience);
bool nde_scheduler_wait_writes(nde_scheduler *scheduler, nde_variable *var, nde_patience *patience);
bool nde_scheduler_wait_all(nde_scheduler *scheduler, nde_patience *patience);

/* The same, as far as the last of a ledger's work that checks data. */
bool nde_scheduler_wait_checks(nde_scheduler *scheduler, const nde_ledger *ledger, nde_patience *patience);

/* Of the variables that unfinished work uses, each counted once. */
int64_t nde_scheduler_queued_bytes(const nde_scheduler *scheduler);

/* If this caller has pushed, waits while the queue is over its bounds. The newest work alone is never too much. */
void nde_scheduler_throttle(nde_scheduler *scheduler, nde_patience *patience);

/* Calls body(context, chunk) for each chunk below `count`, on this thread and any that are free.
 * For use inside `run`, without the lock. */
void nde_scheduler_parallel(nde_scheduler *scheduler, int64_t count, void (*body)(void *context, int64_t chunk),
                            void *context);

/* 1 before a long series of calls, such as a model's, and -1 after: the caller is left a core. Needs no lock. */
void nde_scheduler_count_queueing(nde_scheduler *scheduler, int change);

/* An errand is a use of the engine by a thread of ours that is no worker, and keeps the scheduler alive. Any thread
 * may begin it. The one that runs it takes it, which needs no lock, and ends it, which lets go of the lock. */
void nde_scheduler_begin_errand(nde_scheduler *scheduler);
void nde_scheduler_take_errand(nde_scheduler *scheduler);
void nde_scheduler_end_errand(nde_scheduler *scheduler);

/* ---- process.c ---- */

/* Takes the lock, keeps other callers and queued work from starting, and waits for the built-in work that is running
 * on the CPU. Resuming lets go of the lock. */
void nde_scheduler_pause(nde_scheduler *scheduler);
void nde_scheduler_resume(nde_scheduler *scheduler);

/* The same, after which workers take work only while a caller waits. False, and no pause, if the lock is stuck. */
bool nde_scheduler_pause_for_exit(nde_scheduler *scheduler);

/* What an exit has yet to wait for, of the work that was queued when it first looked. */
typedef struct nde_arrears {
    int64_t n_effects; /* work that has them, and clean-ups of foreign work */
    int64_t n_unfinished, n_errands;
    bool can_move;     /* some of it does not wait for the exiting thread */
    bool is_computing; /* some of it is built in and running on the CPU, and so is sure to end */
} nde_arrears;

/* Adds this scheduler's, and sees that workers are on it. Takes the lock itself, and adds nothing if that is stuck. */
void nde_scheduler_add_arrears(nde_scheduler *scheduler, nde_arrears *arrears);

/* In the child of a fork, while paused. Foreign and remote work will fail, and other threads' calls are undone. */
void nde_scheduler_adopt(nde_scheduler *scheduler);

/* Whether nothing is queued, and none of our threads is doing anything for it. */
bool nde_scheduler_is_at_rest(nde_scheduler *scheduler);

#endif

/* The worker threads, and how threads with nothing to do are parked and woken. */
#include "base/integers.h"
#include "engine/internal.h"
#include "engine/pollers.h"

#include <sched.h>

/* Waking a sleeping thread costs tens of microseconds, so a thread first spins for about that long. */
enum { SPIN_NANOSECONDS = 100000, PAUSES_BETWEEN_CLOCKS = 32, HEAD_START_NANOSECONDS = 1000 };

void nde_parker_init(nde_parker *parker)
{
    *parker = (nde_parker){.wakeup = PTHREAD_COND_INITIALIZER};
    nde_list_init(&parker->link);
}

void nde_parker_wake(nde_parker *parker)
{
    nde_list_remove(&parker->link);
    atomic_store_explicit(&parker->woken, true, memory_order_relaxed);
    if (parker->asleep)
        pthread_cond_signal(&parker->wakeup);
}

void nde_pool_summon(nde_scheduler *scheduler, nde_parker *parker)
{
    parker->summoned = true;
    scheduler->n_summoned++;
    nde_parker_wake(parker);
}

/* An idle worker may share a core with the caller that it waits for, so it offers the core up. Says whether another
 * thread took it. */
static bool spin_until(const atomic_bool *flag, int64_t nanoseconds, bool yields)
{
    enum { CLOCKS_BETWEEN_YIELDS = 8, DISPLACED_NANOSECONDS = 10000 };
    int64_t now = nde_nanoseconds();
    const int64_t deadline = now + nanoseconds;
    for (int clocks = 0; now < deadline; clocks++) {
        for (int i = 0; i < PAUSES_BETWEEN_CLOCKS; i++) {
            if (flag && atomic_load_explicit(flag, memory_order_relaxed))
                return false;
            nde_spin_pause();
        }
        const int64_t before = now;
        if (yields && clocks % CLOCKS_BETWEEN_YIELDS == 0)
            sched_yield();
        now = nde_nanoseconds();
        if (yields && now - before > DISPLACED_NANOSECONDS)
            return true;
    }
    return false;
}

static bool start_worker(nde_scheduler *scheduler, int most);

/* The clean-up of foreign work may need a lock that a waiting caller holds. Workers that seem stuck there
 * are replaced, or the foreign work that the caller waits for might never run. */
static void sleep_watchfully(nde_scheduler *scheduler, nde_parker *parker)
{
    enum { PATIENCE_NANOSECONDS = 50000000, SECOND = 1000000000 };
    int64_t until = nde_lesser(nde_nanoseconds() + PATIENCE_NANOSECONDS, parker->until);
    struct timespec deadline = {until / SECOND, until % SECOND};
    if (pthread_cond_clockwait(&parker->wakeup, &scheduler->mutex, CLOCK_MONOTONIC, &deadline) != 0 &&
        !nde_list_is_empty(&scheduler->ready_foreign) && nde_list_is_empty(&scheduler->idle_workers))
        start_worker(scheduler, scheduler->threads + scheduler->n_disposing);
}

void nde_park(nde_scheduler *scheduler, nde_parker *parker, bool spin, int *spinners)
{
    atomic_store_explicit(&parker->woken, false, memory_order_relaxed);
    /* A thread that never sleeps stays on the core that it shares, though another be free. Waking chooses afresh. */
    spin &= !parker->was_displaced;
    parker->was_displaced = false;
    if (spin) {
        if (spinners)
            ++*spinners;
        nde_unlock(&scheduler->mutex);
        parker->was_displaced = spin_until(&parker->woken, SPIN_NANOSECONDS, spinners != NULL);
        nde_lock(&scheduler->mutex);
        if (spinners)
            --*spinners;
    }
    parker->asleep = true;
    while (!atomic_load_explicit(&parker->woken, memory_order_relaxed)) {
        if (!parker->is_caller)
            pthread_cond_wait(&parker->wakeup, &scheduler->mutex);
        else if (nde_nanoseconds() < parker->until)
            sleep_watchfully(scheduler, parker);
        else
            break;
    }
    parker->asleep = false;
}

static int free_cores(const nde_scheduler *scheduler)
{
    if (scheduler->is_exiting && scheduler->n_waiting == 0)
        return 0;
    return scheduler->threads - scheduler->n_busy_workers - scheduler->n_busy_waiters;
}

void nde_scheduler_count_polled(nde_scheduler *scheduler, int change)
{
    scheduler->n_polled += change;
}

bool nde_scheduler_is_computing(const nde_scheduler *scheduler)
{
    return scheduler->n_computing > 0;
}

static nde_work *take_for_worker(nde_scheduler *scheduler)
{
    nde_link *built_in = &scheduler->ready_built_in, *foreign = &scheduler->ready_foreign;
    if (!nde_list_is_empty(&scheduler->ready_wanted))
        return nde_order_take(scheduler, &scheduler->ready_wanted);
    if (nde_list_is_empty(built_in) || nde_list_is_empty(foreign))
        return nde_order_take(scheduler, nde_list_is_empty(foreign) ? built_in : foreign);
    bool built_in_is_older = nde_first_ready(built_in)->sequence < nde_first_ready(foreign)->sequence;
    return nde_order_take(scheduler, built_in_is_older ? built_in : foreign);
}

static void idle(nde_scheduler *scheduler, nde_parker *parker)
{
    /* Built-in work that this worker has no core for may suit a waiting caller. */
    nde_pool_dispatch(scheduler, 0);
    /* One core is left to the caller, who is probably about to queue more. */
    bool spin = scheduler->n_busy_workers + scheduler->n_spinning_workers + 1 < scheduler->threads;
    nde_list_append(&scheduler->idle_workers, &parker->link);
    nde_park(scheduler, parker, spin, &scheduler->n_spinning_workers);

    /* A caller often waits straight after a push. If it takes the work, no third thread need wake to help. */
    if (scheduler->n_ready == 1 && !nde_list_is_empty(&scheduler->ready_built_in)) {
        nde_unlock(&scheduler->mutex);
        spin_until(NULL, HEAD_START_NANOSECONDS, false);
        nde_lock(&scheduler->mutex);
    }
    scheduler->n_summoned--;
}

static void *work_until_stopped(void *argument)
{
    nde_scheduler *scheduler = argument;
    nde_parker parker;
    nde_parker_init(&parker);
    nde_thread_begin("nde-worker");
    nde_this_thread.serves = scheduler;

    nde_lock(&scheduler->mutex);
    scheduler->n_summoned--;
    while (!scheduler->stopping) {
        bool has_core = free_cores(scheduler) > 0;
        nde_work *work = has_core ? take_for_worker(scheduler) : NULL;
        if (work)
            nde_execute(scheduler, work, &scheduler->n_busy_workers, NULL);
        else if (!has_core || !nde_help_region(scheduler, false, false, &scheduler->n_busy_workers))
            idle(scheduler, &parker);
    }
    pthread_cond_destroy(&parker.wakeup);
    scheduler->n_workers--;
    nde_scheduler_leave(scheduler);
    return nde_thread_end();
}

static bool start_worker(nde_scheduler *scheduler, int most)
{
    if (scheduler->n_workers >= most || !nde_thread_start(work_until_stopped, scheduler))
        return false;
    scheduler->n_workers++;
    scheduler->n_summoned++;
    return true;
}

bool nde_scheduler_ensure_worker(nde_scheduler *scheduler)
{
    return scheduler->n_workers > 0 || start_worker(scheduler, scheduler->threads);
}

static bool summon_worker(nde_scheduler *scheduler)
{
    nde_link *idle_workers = &scheduler->idle_workers;
    if (nde_list_is_empty(idle_workers))
        return start_worker(scheduler, scheduler->threads);
    nde_link *chosen = idle_workers->prev;
    for (nde_link *link = chosen; scheduler->n_spinning_workers && link != idle_workers; link = link->prev) {
        if (!nde_parker_at(link)->asleep) {
            chosen = link;
            break;
        }
    }
    nde_pool_summon(scheduler, nde_parker_at(chosen));
    return true;
}

/* A caller often waits straight after its last call, so its core is kept a little longer. */
void nde_scheduler_count_queueing(nde_scheduler *scheduler, int change)
{
    if (change < 0)
        scheduler->expects_wait_until = nde_nanoseconds() + SPIN_NANOSECONDS;
    scheduler->n_queueing += change;
}

/* A worker that took such a core would have to share it, and would then keep the caller from helping. Nothing is
 * stranded, since the thread that has work recruits again when it has finished. */
static int64_t cores_for_callers(nde_scheduler *scheduler, int reserved)
{
    const nde_work *own = nde_this_thread.work;
    if ((own && own->is_long) ||
        !(reserved || scheduler->n_summoned || scheduler->n_busy_workers > scheduler->n_foreign_workers))
        return 0;
    if (scheduler->expects_wait_until && (scheduler->n_waiting || nde_nanoseconds() > scheduler->expects_wait_until))
        scheduler->expects_wait_until = 0;
    return nde_larger(nde_larger(scheduler->n_queueing, scheduler->expects_wait_until != 0) - scheduler->n_waiting, 0);
}

/* A thread that has reserved a piece keeps its core, though it is not counted as busy just now. */
static void recruit(nde_scheduler *scheduler, int64_t count, bool for_wanted, bool for_built_in, int reserved)
{
    while (count > 0 && nde_summon_waiter(scheduler, for_wanted, for_built_in))
        count--;
    count = nde_lesser(count, free_cores(scheduler) - scheduler->n_summoned - reserved -
                                  cores_for_callers(scheduler, reserved));
    while (count > 0 && summon_worker(scheduler))
        count--;
}

void nde_pool_recruit(nde_scheduler *scheduler, int64_t count, bool for_wanted, bool for_built_in)
{
    recruit(scheduler, count, for_wanted, for_built_in, 0);
}

void nde_pool_dispatch(nde_scheduler *scheduler, int reserved)
{
    int64_t unclaimed = scheduler->n_ready - reserved - scheduler->n_summoned;
    if (unclaimed > 0)
        recruit(scheduler, unclaimed, !nde_list_is_empty(&scheduler->ready_wanted),
                !nde_list_is_empty(&scheduler->ready_built_in), reserved);
}

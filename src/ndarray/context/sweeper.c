#include "ndarray/context/sweeper.h"

#include "base/thread.h"
#include "ndarray/context/process.h"

static struct sweeper {
    pthread_mutex_t mutex;
    pthread_cond_t dismissed;
    bool exists, is_summoned, is_dismissed;
} sweeper = {.mutex = PTHREAD_MUTEX_INITIALIZER, .dismissed = PTHREAD_COND_INITIALIZER};

static void *sweep_while_needed(void *unused)
{
    enum { PERIOD_NANOSECONDS = 500000000, SECOND = 1000000000 };
    (void)unused;
    nde_thread_begin("nde-cache");
    pthread_mutex_lock(&sweeper.mutex);
    for (bool goes_on = true; goes_on || sweeper.is_summoned;) {
        const int64_t until = nde_nanoseconds() + PERIOD_NANOSECONDS;
        const struct timespec deadline = {until / SECOND, until % SECOND};
        while (!sweeper.is_dismissed &&
               pthread_cond_clockwait(&sweeper.dismissed, &sweeper.mutex, CLOCK_MONOTONIC, &deadline) == 0)
            continue;
        sweeper.is_summoned = sweeper.is_dismissed = false;
        pthread_mutex_unlock(&sweeper.mutex);
        goes_on = nde_process_sweep_caches();
        pthread_mutex_lock(&sweeper.mutex);
    }
    sweeper.exists = false;
    pthread_mutex_unlock(&sweeper.mutex);
    return nde_thread_end();
}

bool nde_sweeper_summon(void)
{
    pthread_mutex_lock(&sweeper.mutex);
    const bool exists = sweeper.exists = sweeper.exists || nde_thread_start(sweep_while_needed, NULL);
    sweeper.is_summoned = true;
    sweeper.is_dismissed = false;
    pthread_mutex_unlock(&sweeper.mutex);
    return exists;
}

void nde_sweeper_dismiss(void)
{
    pthread_mutex_lock(&sweeper.mutex);
    sweeper.is_dismissed = true;
    pthread_cond_signal(&sweeper.dismissed);
    pthread_mutex_unlock(&sweeper.mutex);
}

void nde_sweeper_note_fork(void)
{
    sweeper = (struct sweeper){.mutex = PTHREAD_MUTEX_INITIALIZER, .dismissed = PTHREAD_COND_INITIALIZER};
}

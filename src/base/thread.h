#ifndef NDE_BASE_THREAD_H
#define NDE_BASE_THREAD_H

#include "base/machine.h"

#include <pthread.h>
#include <stdbool.h>
#include <time.h>

/* Starts a thread with signals blocked, so that the host's handlers never run on it. */
bool nde_thread_start(void *(*run)(void *), void *argument);

/* The first and the last thing that such a thread does. The name is for debuggers and `top`. */
void nde_thread_begin(const char *name);
void *nde_thread_end(void);

/* NULL on a caller's thread. */
const char *nde_thread_name(void);

/* Returns once every thread has ended. */
void nde_threads_join(void);

/* How long an exit waits for something that might never happen. */
static inline struct timespec nde_deadline_for_exit(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    return deadline;
}

/* Exit handlers run newest first. One that ends something which queued work may need first runs the prelude, in which
 * the layer above finishes that work. It runs at most once in a process. */
void nde_set_exit_prelude(void (*prelude)(void));
void nde_run_exit_prelude(void);

void nde_nap(long nanoseconds); /* under a second */

/* Nothing will be joined any more. */
void nde_threads_note_exit(void);

/* In the child, where only this thread is left. */
void nde_threads_note_fork(void);

/* Our locks are held for well under a microsecond, and sleeping on one costs tens. */
static inline void nde_lock(pthread_mutex_t *mutex)
{
    enum { ATTEMPTS = 64 };
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (pthread_mutex_trylock(mutex) == 0)
            return;
        nde_spin_pause();
        nde_spin_pause();
    }
    pthread_mutex_lock(mutex);
}

static inline void nde_unlock(pthread_mutex_t *mutex)
{
    pthread_mutex_unlock(mutex);
}

#endif

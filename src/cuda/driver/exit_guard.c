#include "cuda/driver/exit_guard.h"

#include "base/thread.h"

#include <stdlib.h>
#include <unistd.h>

static pthread_rwlock_t delays = PTHREAD_RWLOCK_INITIALIZER;
static _Atomic bool is_exiting;
static _Atomic pid_t guarded_process;
static _Thread_local int depth;

static void await_delays(void)
{
    /* A forked child has the lock, but not the threads that would release it. */
    if (getpid() != guarded_process)
        return;
    /* This handler is the newest once another library has started, and queued work may still need the GPU. */
    if (depth == 0)
        nde_run_exit_prelude();
    is_exiting = true;
    /* A signal handler has called exit in the middle of a use. */
    if (depth > 0)
        return;
    pthread_rwlock_wrlock(&delays);
    pthread_rwlock_unlock(&delays);
}

void nde_guard_exit(void)
{
    guarded_process = getpid();
    (void)atexit(await_delays);
}

bool nde_delay_exit(void)
{
    if (depth == 0 && (is_exiting || pthread_rwlock_rdlock(&delays) != 0))
        return false;
    if (depth++ > 0 || !is_exiting)
        return true;
    nde_allow_exit();
    return false;
}

void nde_allow_exit(void)
{
    if (--depth == 0)
        pthread_rwlock_unlock(&delays);
}

#include "base/thread.h"

#include "base/signals.h"

#include <fenv.h>
#include <stdatomic.h>
#include <sys/prctl.h>

/* Each thread that ends joins the one that ended before it, so only the last is left for a shutdown to join. */
static struct census {
    pthread_mutex_t mutex;
    pthread_cond_t one_ended;
    int n_alive, n_joining;
    bool has_unjoined, is_exiting;
    pthread_t unjoined;
} census = {.mutex = PTHREAD_MUTEX_INITIALIZER, .one_ended = PTHREAD_COND_INITIALIZER};

static _Thread_local const char *own_name;

void nde_block_signals(sigset_t *before)
{
    sigset_t all;
    sigfillset(&all);
    /* A blocked fault would kill the process without reaching the host's crash handler. */
    sigdelset(&all, SIGSEGV);
    sigdelset(&all, SIGBUS);
    sigdelset(&all, SIGFPE);
    sigdelset(&all, SIGILL);
    pthread_sigmask(SIG_SETMASK, &all, before);
}

bool nde_thread_start(void *(*run)(void *), void *argument)
{
    sigset_t before;
    nde_block_signals(&before);
    pthread_mutex_lock(&census.mutex);
    pthread_t thread;
    bool started = pthread_create(&thread, NULL, run, argument) == 0;
    census.n_alive += started;
    pthread_mutex_unlock(&census.mutex);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

void nde_thread_begin(const char *name)
{
    own_name = name;
    prctl(PR_SET_NAME, name);
    /* It has inherited the mode of whichever caller started it. */
    fesetenv(FE_DFL_ENV);
}

const char *nde_thread_name(void)
{
    return own_name;
}

/* With the lock, which it lets go of. */
static void join_last_ended(bool takes_its_place)
{
    bool joins = census.has_unjoined;
    pthread_t ended = census.unjoined;
    census.has_unjoined = takes_its_place;
    census.unjoined = pthread_self();
    census.n_joining += joins;
    pthread_mutex_unlock(&census.mutex);
    if (!joins)
        return;
    pthread_join(ended, NULL);
    pthread_mutex_lock(&census.mutex);
    census.n_joining--;
    pthread_cond_broadcast(&census.one_ended);
    pthread_mutex_unlock(&census.mutex);
}

void *nde_thread_end(void)
{
    pthread_mutex_lock(&census.mutex);
    if (--census.n_alive == 0)
        pthread_cond_broadcast(&census.one_ended);
    if (census.is_exiting)
        pthread_detach(pthread_self());
    join_last_ended(!census.is_exiting);
    return NULL;
}

void nde_threads_join(void)
{
    pthread_mutex_lock(&census.mutex);
    while (census.n_alive > 0)
        pthread_cond_wait(&census.one_ended, &census.mutex);
    join_last_ended(false);
}

static void (*_Atomic exit_prelude)(void);

void nde_set_exit_prelude(void (*prelude)(void))
{
    exit_prelude = prelude;
}

void nde_run_exit_prelude(void)
{
    void (*prelude)(void) = atomic_exchange(&exit_prelude, NULL);
    if (prelude)
        prelude();
}

void nde_nap(long nanoseconds)
{
    nanosleep(&(struct timespec){.tv_nsec = nanoseconds}, NULL);
}

/* A thread checker blames any thread that has ended and is not joined. But the host's destructors may hold one up. */
void nde_threads_note_exit(void)
{
    struct timespec deadline = nde_deadline_for_exit();
    pthread_mutex_lock(&census.mutex);
    census.is_exiting = true;
    if (census.has_unjoined)
        pthread_detach(census.unjoined);
    census.has_unjoined = false;
    while (census.n_joining > 0 && pthread_cond_timedwait(&census.one_ended, &census.mutex, &deadline) == 0)
        continue;
    pthread_mutex_unlock(&census.mutex);
}

void nde_threads_note_fork(void)
{
    census = (struct census){
        .mutex = PTHREAD_MUTEX_INITIALIZER, .one_ended = PTHREAD_COND_INITIALIZER, .n_alive = own_name != NULL};
}

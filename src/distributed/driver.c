/* The thread that waits for the other ranks, so that no worker does. */
#include "base/thread.h"
#include "distributed/group.h"

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    void (*run)(void *argument); /* NULL once it has been taken */
    void *argument;
    bool is_alive;
    atomic_bool is_busy;
} driver = {.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

void nde_carry_out(nde_group *group, nde_collective *collective)
{
    const bool is_on_gpu = collective->source && collective->signature.device == NDE_CUDA && collective->count > 0;
    if (group->is_abandoned) {
        nde_error_set(&collective->error, NDE_ERROR_IO, "this rank is exiting");
        return;
    }
    if (is_on_gpu)
        nde_prepare_gpu_transfer(collective);
    if (!nde_agree(group, &collective->signature, &collective->error) || collective->count == 0)
        return;
    (is_on_gpu ? nde_transfer_on_gpu : nde_transfer_on_host)(group, collective);
}

/* It ends after a second without work, since nde_shutdown waits for every thread. */
static bool await_work(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec++;
    while (!driver.run && pthread_cond_clockwait(&driver.changed, &driver.mutex, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    return driver.run;
}

static void *serve(void *unused)
{
    (void)unused;
    nde_thread_begin("nde-collectives");
    pthread_mutex_lock(&driver.mutex);
    while (await_work()) {
        void (*run)(void *) = driver.run;
        void *argument = driver.argument;
        driver.run = NULL;
        driver.is_busy = true;
        pthread_mutex_unlock(&driver.mutex);
        run(argument);
        driver.is_busy = false;
        pthread_mutex_lock(&driver.mutex);
    }
    driver.is_alive = false;
    pthread_mutex_unlock(&driver.mutex);
    return nde_thread_end();
}

bool nde_drive(void (*run)(void *argument), void *argument)
{
    pthread_mutex_lock(&driver.mutex);
    const bool is_taken = driver.is_alive = driver.is_alive || nde_thread_start(serve, NULL);
    driver.run = is_taken ? run : NULL;
    driver.argument = argument;
    pthread_mutex_unlock(&driver.mutex);
    pthread_cond_signal(&driver.changed);
    return is_taken;
}

void nde_await_driver(void)
{
    enum { NAPS = 1000, NAP_NANOSECONDS = 1000000 };
    for (int i = 0; i < NAPS && driver.is_busy; i++)
        nde_nap(NAP_NANOSECONDS);
}

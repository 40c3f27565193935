#include "ndarray/context/process.h"

#include "base/thread.h"
#include "cpu/backend.h"
#include "cuda/runtime/backend.h"
#include "ndarray/context/exit.h"
#include "ndarray/context/sweeper.h"
#include "ndarray/context/tracing.h"
#include "ndarray/exec/release.h"

#include <stdio.h>
#include <stdlib.h>

/* The order of locks: this one, then each engine's scheduler, then its latches. */
static pthread_mutex_t roll_mutex = PTHREAD_MUTEX_INITIALIZER;
static nde_link engines = {&engines, &engines};
static nde_engine *_Atomic default_engine;
static bool is_exiting;

static nde_engine *engine_at(nde_link *link)
{
    return NDE_CONTAINER(link, nde_engine, in_process);
}

typedef struct callout {
    nde_link link;
    pthread_t thread;
    bool has_forked;
} callout;

bool nde_call_out(nde_engine *engine, void (*function)(void *), void *argument)
{
    callout out = {.thread = pthread_self()};
    nde_list_append(&engine->callouts, &out.link);
    nde_scheduler_unlock_briefly(engine->scheduler);
    function(argument);
    nde_scheduler_lock_briefly(engine->scheduler);
    nde_list_remove(&out.link);
    return !out.has_forked;
}

/* The handlers may be installed more than once. */
static _Thread_local bool is_forking;

static void before_fork(void)
{
    if (is_forking)
        return;
    is_forking = true;
    pthread_mutex_lock(&roll_mutex);
    for (nde_link *link = engines.next; link != &engines; link = link->next) {
        nde_scheduler_pause(engine_at(link)->scheduler);
        for (nde_device *device = &engine_at(link)->cpu; device; device = device->next) {
            nde_latch_lock(&device->cache.latch);
            nde_latch_lock(&device->backend->latch);
        }
    }
}

static void resume(nde_engine *engine)
{
    for (nde_device *device = &engine->cpu; device; device = device->next) {
        nde_latch_unlock(&device->backend->latch);
        nde_latch_unlock(&device->cache.latch);
    }
    nde_scheduler_resume(engine->scheduler);
}

static void after_fork_in_parent(void)
{
    if (!is_forking)
        return;
    is_forking = false;
    for (nde_link *link = engines.next; link != &engines; link = link->next)
        resume(engine_at(link));
    pthread_mutex_unlock(&roll_mutex);
}

/* Destroying an engine calls the caller's code, so one that nothing holds any more is kept for a shutdown. */
static void drop_references_of_other_threads(nde_engine *engine)
{
    for (nde_link *link = engine->callouts.next, *next; link != &engine->callouts; link = next) {
        next = link->next;
        callout *out = NDE_CONTAINER(link, callout, link);
        out->has_forked = pthread_equal(out->thread, pthread_self());
        if (!out->has_forked) {
            nde_list_remove(link);
            engine->references--;
        }
    }
    if (engine->references == 0) {
        engine->references = 1;
        engine->is_orphan = true;
    }
}

static void adopt(nde_engine *engine)
{
    drop_references_of_other_threads(engine);
    engine->opening_device = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (nde_device *device = &engine->cpu; device; device = device->next) {
        if (device->backend->type->note_fork)
            device->backend->type->note_fork(device->backend);
        nde_cache_note_fork(&device->cache);
        device->shared.has_releaser = false;
        device->shared.is_stranded = !nde_list_is_empty(&device->shared.departed);
    }
    nde_tracing_note_fork(engine);
    nde_scheduler_adopt(engine->scheduler);
}

static void after_fork_in_child(void)
{
    if (!is_forking)
        return;
    is_forking = false;
    nde_threads_note_fork();
    nde_sweeper_note_fork();
    nde_claims_note_fork();
    for (nde_link *link = engines.next; link != &engines; link = link->next) {
        adopt(engine_at(link));
        resume(engine_at(link));
    }
    pthread_mutex_unlock(&roll_mutex);
}

/* The roll's lock keeps each engine whole meanwhile. Once the process is exiting, a caller's allocator may be gone. */
bool nde_process_sweep_caches(void)
{
    bool goes_on = false;
    pthread_mutex_lock(&roll_mutex);
    for (nde_link *link = engines.next; link != &engines && !is_exiting; link = link->next) {
        goes_on |= nde_cache_sweep(&engine_at(link)->cpu.cache);
        for (nde_device *gpu = engine_at(link)->cpu.next; gpu; gpu = gpu->next)
            goes_on |= nde_cache_sweep(&gpu->cache);
    }
    pthread_mutex_unlock(&roll_mutex);
    return goes_on;
}

nde_arrears nde_process_arrears(void)
{
    nde_arrears arrears = {0};
    pthread_mutex_lock(&roll_mutex);
    for (nde_link *link = engines.next; link != &engines; link = link->next)
        nde_scheduler_add_arrears(engine_at(link)->scheduler, &arrears);
    pthread_mutex_unlock(&roll_mutex);
    return arrears;
}

/* The engines stay usable, for the handlers and destructors that come later. */
static void at_exit(void)
{
    nde_run_exit_prelude();
    pthread_mutex_lock(&roll_mutex);
    is_exiting = true;
    nde_cpu_note_exit();
    for (nde_link *link = engines.next; link != &engines; link = link->next) {
        if (nde_scheduler_pause_for_exit(engine_at(link)->scheduler)) {
            nde_tracing_flush(engine_at(link));
            nde_scheduler_resume(engine_at(link)->scheduler);
        }
    }
    pthread_mutex_unlock(&roll_mutex);
    nde_threads_note_exit();
}

/* Handlers run newest first, so these come before those of OpenBLAS and of the caller's allocator. */
static bool install_handlers(void)
{
    static bool has_fork_handlers, has_exit_handler;
    has_fork_handlers =
        has_fork_handlers || pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) == 0;
    if (!has_exit_handler)
        nde_set_exit_prelude(nde_finish_effects);
    has_exit_handler = has_exit_handler || atexit(at_exit) == 0;
    return has_fork_handlers && has_exit_handler;
}

bool nde_process_renew_fork_handlers(void)
{
    return pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) == 0;
}

static void try_to_install_handlers(void)
{
    (void)install_handlers();
}

bool nde_process_enrol(nde_engine *engine)
{
    /* The first try is outside the lock, which a fork without the handlers would leave held. */
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, try_to_install_handlers);
    pthread_mutex_lock(&roll_mutex);
    bool is_guarded = install_handlers();
    if (is_guarded)
        nde_list_append(&engines, &engine->in_process);
    pthread_mutex_unlock(&roll_mutex);
    return is_guarded;
}

void nde_process_withdraw(nde_engine *engine)
{
    pthread_mutex_lock(&roll_mutex);
    nde_list_remove(&engine->in_process);
    if (nde_list_is_empty(&engines))
        nde_sweeper_dismiss();
    pthread_mutex_unlock(&roll_mutex);
}

/* It outlives main, so that no order of destruction at exit can go wrong. */
nde_engine *nde_default_engine(nde_error *error)
{
    nde_engine *engine = atomic_load(&default_engine);
    if (!engine) {
        nde_engine *made = nde_engine_new(NULL, error);
        if (!made)
            return NULL;
        if (atomic_compare_exchange_strong(&default_engine, &engine, made))
            engine = made;
        else
            nde_engine_release(made);
    }
    nde_ref(&engine->references);
    return engine;
}

static bool is_at_rest(nde_engine *engine)
{
    nde_scheduler_lock(engine->scheduler);
    bool at_rest = nde_scheduler_is_at_rest(engine->scheduler);
    for (const nde_device *device = &engine->cpu; device; device = device->next)
        at_rest &= nde_list_is_empty(&device->shared.departed);
    nde_scheduler_unlock(engine->scheduler);
    return at_rest;
}

/* True if all are at rest. Otherwise it has helped one of them along, or let a moment pass. */
static bool settle_one_engine(void)
{
    enum { NAP_NANOSECONDS = 100000 };
    nde_engine *busy = NULL;
    bool all_at_rest = true;
    pthread_mutex_lock(&roll_mutex);
    for (nde_link *link = engines.next; link != &engines && !busy; link = link->next) {
        if (is_at_rest(engine_at(link)) && engine_at(link)->references > 0)
            continue;
        all_at_rest = false;
        busy = nde_try_ref(&engine_at(link)->references) ? engine_at(link) : NULL;
    }
    /* It goes last, since its callbacks may be waiting for another engine. */
    if (busy) {
        nde_list_remove(&busy->in_process);
        nde_list_append(&engines, &busy->in_process);
    }
    pthread_mutex_unlock(&roll_mutex);
    if (busy) {
        nde_engine_drain(busy);
        nde_engine_release(busy);
    }
    if (!all_at_rest)
        nde_nap(NAP_NANOSECONDS);
    return all_at_rest;
}

static nde_engine *take_orphan(void)
{
    nde_engine *orphan = NULL;
    pthread_mutex_lock(&roll_mutex);
    for (nde_link *link = engines.next; link != &engines && !orphan; link = link->next)
        orphan = engine_at(link)->is_orphan ? engine_at(link) : NULL;
    if (orphan)
        orphan->is_orphan = false;
    pthread_mutex_unlock(&roll_mutex);
    return orphan;
}

static int count_engines_in_use(void)
{
    int count = 0;
    pthread_mutex_lock(&roll_mutex);
    for (nde_link *link = engines.next; link != &engines; link = link->next)
        count += engine_at(link)->references > (engine_at(link) == default_engine);
    pthread_mutex_unlock(&roll_mutex);
    return count;
}

static void shut_down(nde_error *error)
{
    if (nde_thread_name() || nde_inside_foreign_work) {
        nde_error_set(error, NDE_ERROR_UNSUPPORTED, "shutdown: cannot be called from a task or a callback");
        return;
    }
    for (nde_engine *orphan; (orphan = take_orphan());)
        nde_engine_release(orphan);
    /* Twice in a row, since a callback of one engine may have given work to another that had been looked at. */
    for (int quiet_rounds = 0; quiet_rounds < 2;)
        quiet_rounds = settle_one_engine() ? quiet_rounds + 1 : 0;
    int in_use = count_engines_in_use();
    if (in_use) {
        nde_error_set(error, NDE_ERROR_ARGUMENT,
                      "shutdown: %d %s still held, directly or through a scope, an array or an export", in_use,
                      in_use == 1 ? "engine is" : "engines are");
        return;
    }
    nde_engine_release(atomic_exchange(&default_engine, NULL));
    nde_threads_join();
    nde_cuda_shut_down();
}

nde_status nde_shutdown(char *message, size_t capacity)
{
    nde_error error;
    nde_error_clear(&error);
    shut_down(&error);
    if (message && capacity)
        (void)snprintf(message, capacity, "%s", error.message);
    return error.status;
}

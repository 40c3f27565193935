/* Fails the first call of a kind, then the second, and so on through each chapter of the workload. Every run must end
 * in the right answers or a clean error, leave its engine usable, and give back all that it took. */
#include "cuda/support/hooks.h"
#include "robustness/faults.h"
#include "robustness/workload.h"
#include "support/engines.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct outcome {
    nde_status status;
    char message[300];
    const char *wrong;
} outcome;

typedef struct run {
    const chapter *chapter;
    char folder[PATH_BYTES], description[200];
    bool synchronous, has_allocator;
    int64_t max_memory_bytes;
    atomic_long lent_bytes, n_allocators; /* that have not come back */
    atomic_bool is_allocator_misused;
    nde_engine *engine;
    trial trial;
} run;

static void *allocate(void *context, size_t bytes, size_t alignment)
{
    run *r = context;
    void *block = fallible_block(bytes, alignment);
    r->lent_bytes += block ? (long)bytes : 0;
    return block;
}

static void deallocate(void *context, void *block, size_t bytes)
{
    run *r = context;
    free(block);
    r->lent_bytes -= (long)bytes;
}

static void release_allocator(void *context)
{
    run *r = context;
    r->is_allocator_misused |= r->lent_bytes != 0;
    r->n_allocators--;
}

/* With no cache every buffer is an allocation, and with a small grain small arrays are fused, queued and split. */
static nde_status start_engine(run *r, outcome *o)
{
    nde_engine_config config = {sizeof config, .threads = 2,           .synchronous = r->synchronous,
                                .grain = 2,    .max_cached_bytes = -1, .max_memory_bytes = r->max_memory_bytes};
    if (r->has_allocator) {
        config.allocate = allocate;
        config.deallocate = deallocate;
        config.release_allocator = release_allocator;
        config.allocator_context = r;
        r->n_allocators++;
    }
    return o->status = nde_engine_create(&config, &r->engine, o->message, sizeof o->message);
}

static outcome attempt(run *r)
{
    outcome o = {0};
    if (!r->engine && start_engine(r, &o) != NDE_OK)
        return o;
    nde_scope *s = r->trial.s = nde_scope_open(r->engine);
    r->trial.wrong = NULL;
    nde_scope_set_device(s, test_device(), 0);
    r->chapter->run(&r->trial);
    o.wrong = r->trial.wrong;
    snprintf(o.message, sizeof o.message, "%s", nde_scope_message(s));
    o.status = nde_scope_close(s);
    return o;
}

static void expect_outcome(const run *r, const outcome *o, nde_status allowed, const char *when)
{
    if (o->wrong || (o->status != NDE_OK && (o->status != allowed || !o->message[0])))
        ck_abort_msg("%s, %s: status %d, \"%s\"; wrong: %s", r->description, when, o->status, o->message,
                     o->wrong ? o->wrong : "nothing");
}

static void end_engine(run *r)
{
    nde_engine_release(r->engine);
    r->engine = NULL;
}

/* The first run also makes what lasts as long as the process. */
static void begin(run *r, const chapter *c, bool synchronous)
{
    *r = (run){.chapter = c, .synchronous = synchronous, .trial.folder = r->folder};
    snprintf(r->description, sizeof r->description, "%s", c->name);
    make_folder(r->folder);
    const outcome o = attempt(r);
    expect_outcome(r, &o, NDE_OK, "without failures");
    end_engine(r);
}

static void end(run *r)
{
    while (r->trial.callbacks > 0)
        usleep(100);
    ck_assert_int_eq(r->trial.callbacks, 0);
    ck_assert_msg(remove_folder(r->folder), "%s: something was left in %s", r->description, r->folder);
}

/* ---- The system ---- */

static const struct sweep {
    const char *name;
    fault_kind kind;
    bool synchronous, for_good;
} sweeps[] = {
    {"allocation", FAULT_ALLOCATION, true, false},  {"allocation", FAULT_ALLOCATION, true, true},
    {"allocation", FAULT_ALLOCATION, false, false}, {"allocation", FAULT_ALLOCATION, false, true},
    {"handle", FAULT_HANDLE, true, false},          {"file operation", FAULT_FILE, true, false},
    {"file operation", FAULT_FILE, true, true},     {"file operation", FAULT_FILE, false, false},
    {"file operation", FAULT_FILE, false, true},    {"allocator hook", FAULT_HOOK, true, false},
    {"allocator hook", FAULT_HOOK, true, true},     {"allocator hook", FAULT_HOOK, false, false},
    {"allocator hook", FAULT_HOOK, false, true},
};

/* Returns whether the chapter got as far as call `nth`. */
static bool survives(run *r, const struct sweep *sweep, long nth, long *n_errors)
{
    snprintf(r->description, sizeof r->description, "%s, %s %ld", r->chapter->name, sweep->name, nth);
    track_resources(true);
    fail_calls(sweep->kind, nth, sweep->for_good ? LONG_MAX : nth);
    const outcome failing = attempt(r);
    const bool reached = stop_failing() > 0;
    const outcome after = attempt(r);
    end_engine(r);
    const long leaks = await_no_resources();
    track_resources(false);

    expect_outcome(r, &failing,
                   !reached                    ? NDE_OK
                   : sweep->kind == FAULT_FILE ? NDE_ERROR_IO
                                               : NDE_ERROR_MEMORY,
                   "failing");
    expect_outcome(r, &after, NDE_OK, "afterwards");
    if (leaks || r->trial.callbacks)
        ck_abort_msg("%s: %ld leaks, %d callbacks due", r->description, leaks, r->trial.callbacks);
    if (r->n_allocators || r->is_allocator_misused)
        ck_abort_msg("%s: the allocator was not released once, after all its bytes", r->description);
    *n_errors += failing.status != NDE_OK;
    return reached;
}

/* Otherwise the slower sweeps are thinned. */
static bool sweeps_all(void)
{
    const char *extent = getenv("NDE_TEST_SWEEP");
    return extent && strcmp(extent, "all") == 0;
}

START_TEST(any_call_of_the_system_may_fail)
{
    const struct sweep *sweep = &sweeps[_i];
    const bool is_basic = sweep->synchronous && !sweep->for_good;
    const long step = sweeps_all() ? 1 : THREAD_SANITIZED ? 23 : SANITIZED ? 3 : is_basic ? 1 : 2;
    long n_runs = 0, n_errors = 0;
    for (int i = 0; i < n_chapters; i++) {
        if (sweep->kind == FAULT_FILE && !chapters[i].uses_files)
            continue;
        run r;
        begin(&r, &chapters[i], sweep->synchronous);
        r.has_allocator = sweep->kind == FAULT_HOOK;
        for (long nth = 1 + _i % step; survives(&r, sweep, nth, &n_errors); nth += step)
            n_runs++;
        end(&r);
    }
    printf("%s, %s, failing %s: %ld runs, %ld errors, %ld blocks left by libzip\n", sweep->name,
           sweep->synchronous ? "sync" : "async", sweep->for_good ? "for good" : "once", n_runs, n_errors,
           excused_blocks());
    ck_assert_int_gt(n_runs, 0);
    /* A refusal is followed by another try, after the cache has been emptied. */
    if (sweep->kind == FAULT_HOOK && !sweep->for_good)
        ck_assert_int_eq(n_errors, 0);
    else
        ck_assert_int_gt(n_errors, n_runs / 4);
}
END_TEST

/* The limit grows until the chapter fits. */
START_TEST(any_memory_limit_gives_the_result_or_an_error)
{
    long n_errors = 0;
    for (int i = 0; i < n_chapters; i++) {
        run r;
        begin(&r, &chapters[i], _i);
        for (outcome o = {.status = NDE_ERROR_MEMORY}; o.status != NDE_OK; n_errors += o.status != NDE_OK) {
            r.max_memory_bytes += 64 + r.max_memory_bytes / 2;
            snprintf(r.description, sizeof r.description, "%s, %ld bytes", r.chapter->name, (long)r.max_memory_bytes);
            track_resources(true);
            o = attempt(&r);
            end_engine(&r);
            const long leaks = await_no_resources();
            track_resources(false);
            expect_outcome(&r, &o, NDE_ERROR_MEMORY, "limited");
            ck_assert_msg(leaks == 0, "%s: %ld leaks", r.description, leaks);
        }
        end(&r);
    }
    printf("memory limit, %s: %ld errors\n", _i ? "sync" : "async", n_errors);
    ck_assert_int_gt(n_errors, n_chapters);
}
END_TEST

/* ---- The stand-in's driver ---- */

static const char *const driver_functions[] = {
    "cuStreamCreate",  "cuStreamWaitEvent",     "cuEventCreate",        "cuEventRecord",
    "cuMemPoolCreate", "cuMemPoolSetAttribute", "cuMemHostAlloc",       "cuMemAllocFromPoolAsync",
    "cuLaunchKernel",  "cuMemcpyHtoDAsync_v2",  "cuMemcpyDtoHAsync_v2", "cuMemsetD8Async",
    "cublasCreate_v2", "cublasSetMathMode",     "cublasSetStream_v2",   "cublasGemmEx_64"};

/* An engine is torn down by a thread of its own, so a leak shows as the test running out of time here. */
static void await_idle_driver(void)
{
    static const standin_counter owned[] = {STANDIN_LIVE_ALLOCATIONS, STANDIN_LIVE_PINNED_BLOCKS,
                                            STANDIN_LIVE_STREAMS,     STANDIN_LIVE_EVENTS,
                                            STANDIN_LIVE_POOLS,       STANDIN_LIVE_CUBLAS_HANDLES};
    for (int i = 0; i < COUNT(owned); i++)
        while (HOOK(count)(owned[i]) != 0)
            usleep(100);
}

static bool survives_driver(run *r, const char *function, long nth, bool for_good, long *n_errors)
{
    enum { UNKNOWN_ERROR = 999 };
    snprintf(r->description, sizeof r->description, "%s, %s %ld%s", r->chapter->name, function, nth,
             for_good ? " and on" : "");
    await_idle_driver();
    const int64_t before = HOOK(calls)(function);
    (for_good ? HOOK(fail_from_call) : HOOK(fail_call))(function, nth, UNKNOWN_ERROR);
    const outcome failing = attempt(r);
    HOOK(fail_call)(function, 0, 0);
    const bool reached = HOOK(calls)(function) - before >= nth;
    const outcome after = attempt(r);
    end_engine(r);

    expect_outcome(r, &failing, reached ? NDE_ERROR_DEVICE : NDE_OK, "failing");
    expect_outcome(r, &after, NDE_OK, "afterwards");
    *n_errors += failing.status != NDE_OK;
    return reached;
}

START_TEST(any_call_of_the_driver_may_fail)
{
    const bool for_good = _i % 2;
    long n_runs = 0, n_errors = 0;
    run r;
    begin(&r, &chapters[_i / 2], for_good);
    for (int i = 0; i < COUNT(driver_functions); i++)
        for (long nth = 1; survives_driver(&r, driver_functions[i], nth, for_good, &n_errors); nth++, n_runs++)
            r.synchronous ^= true;
    await_idle_driver();
    end(&r);
    printf("driver call, %s, failing %s: %ld runs, %ld errors\n", r.chapter->name, for_good ? "for good" : "once",
           n_runs, n_errors);
    ck_assert_int_gt(n_errors, 0);
}
END_TEST

void add_tests(TCase *tc)
{
    ignore_scheduling_variables();
    if (test_device() == NDE_CPU) {
        tcase_add_loop_test(tc, any_call_of_the_system_may_fail, 0, COUNT(sweeps));
        tcase_add_loop_test(tc, any_memory_limit_gives_the_result_or_an_error, 0, 2);
    } else if (getenv("NDE_TEST_STAND_IN")) {
        /* Each of the others needs dozens of kernels compiled. */
        for (int i = 0; i < n_chapters; i++)
            if (sweeps_all() || strstr("fusion, tasks, sharing, indexing, npy", chapters[i].name))
                tcase_add_loop_test(tc, any_call_of_the_driver_may_fail, 2 * i, 2 * i + 2);
    }
}

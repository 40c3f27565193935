/* A call of the driver or cuBLAS that fails gives an error, and spoils and leaks nothing. */
#include "cuda/driver/api.h"
#include "cuda/kernels/sort.cuh"
#include "cuda/support/hooks.h"
#include "support/engines.h"
#include "support/ramp.h"
#include "support/values.h"

#include <stdlib.h>
#include <unistd.h>

enum { INVALID_IMAGE = 200, LAUNCH_OUT_OF_RESOURCES = 701, UNKNOWN_ERROR = 999 };

/* Contexts and modules stay, for the next engine. */
static const standin_counter owned_by_engines[] = {STANDIN_LIVE_ALLOCATIONS, STANDIN_LIVE_PINNED_BLOCKS,
                                                   STANDIN_LIVE_STREAMS,     STANDIN_LIVE_EVENTS,
                                                   STANDIN_LIVE_POOLS,       STANDIN_LIVE_CUBLAS_HANDLES};

/* An engine is torn down by a thread of its own, so a leak shows as the test running out of time here. */
static void await_no_leak(void)
{
    for (int i = 0; i < COUNT(owned_by_engines); i++) {
        mark_point();
        while (HOOK(count)(owned_by_engines[i]) != 0)
            usleep(1000);
    }
}

static const struct failure {
    const char *function;
    int code;
    nde_status status;
    const char *text;
} failures[] = {
    {"cuLaunchKernel", LAUNCH_OUT_OF_RESOURCES, NDE_ERROR_DEVICE, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"},
    {"cuModuleLoadData", INVALID_IMAGE, NDE_ERROR_DEVICE, "cuModuleLoadData"},
    {"cuModuleGetFunction", UNKNOWN_ERROR, NDE_ERROR_DEVICE, "cuModuleGetFunction"},
};

START_TEST(a_failed_write_keeps_the_old_contents_and_the_next_succeeds)
{
    const struct failure *f = &failures[_i / 2];
    setenv("NDE_CACHE_DIR", "off", 1);
    nde_scope *s = open_scope_in_mode(_i % 2 ? FIRST_ASYNCHRONOUS_MODE : 0);
    nde_array *x = ramp(s, 0, 1, SMALL), *target = ramp(s, 50, 1, SMALL);

    HOOK(fail_call)(f->function, 1, f->code);
    nde_assign(s, target, plus(s, x, 1));
    nde_wait(s, target);

    expect_error(s, f->status, f->text);
    nde_clear_failure(s, target);
    expect_ramp(s, target, 50, 1);
    nde_assign(s, target, plus(s, x, 1));
    expect_ramp(s, target, 1, 1);
    close_scope(s);
    await_no_leak();
}
END_TEST

/* The result is allocated first, and gets a second try. The partial results come next, and get none. */
START_TEST(a_failed_allocation_is_retried_or_reported)
{
    const bool of_partials = _i;
    nde_scope *s = open_scope_with(NULL);
    nde_array *x = ramp(s, 0, 1, LARGE), *target = ramp(s, 50, 1, 1);

    HOOK(fail_call)("cuMemAllocFromPoolAsync", 1 + of_partials, NDE_CUDA_ERROR_OUT_OF_MEMORY);
    nde_assign(s, target, nde_max(s, x, NDE_ALL_AXES, true));
    nde_wait(s, target);

    if (of_partials) {
        expect_error(s, NDE_ERROR_MEMORY, "out of memory on cuda:0");
        nde_clear_failure(s, target);
    }
    expect_ramp(s, target, of_partials ? 50 : LARGE - 1, 0);
    expect_ramp(s, nde_max(s, x, NDE_ALL_AXES, true), LARGE - 1, 0);
    close_scope(s);
    await_no_leak();
}
END_TEST

/* Every primitive, on both GPUs. */
static bool use_everything(nde_scope *s)
{
    enum { COUNT_USED = 100, SQUARES = 328350, LONG_AXIS = 20000 };
    nde_scope_set_device(s, NDE_CUDA, 0);
    nde_array *x = ramp(s, 0, 1, LONG_AXIS);
    nde_array *picked = nde_to_device(s, nde_take(s, x, part(s, x, 0, COUNT_USED), 0), NDE_CUDA, 1);
    nde_array *floats = nde_astype(s, picked, NDE_FLOAT32);
    nde_array *twice =
        nde_add(s, nde_matmul(s, picked, picked), nde_astype(s, nde_matmul(s, floats, floats), NDE_INT32));
    nde_array *total = nde_add(s, nde_to_device(s, twice, NDE_CUDA, 0), nde_max(s, x, NDE_ALL_AXES, true));
    return is_ramp(s, nde_to_device(s, total, NDE_CPU, 0), 2 * SQUARES + LONG_AXIS - 1, 0);
}

static nde_scope *open_scope_on_no_gpu_yet(void)
{
    nde_engine *engine = create_engine(NULL);
    nde_scope *s = nde_scope_open(engine);
    nde_engine_release(engine);
    return s;
}

START_TEST(an_engine_that_ends_gives_everything_back)
{
    nde_scope *s = open_scope_on_no_gpu_yet();
    ck_assert_msg(use_everything(s), "%s", nde_scope_message(s));
    for (int i = 0; i < COUNT(owned_by_engines); i++)
        ck_assert(HOOK(count)(owned_by_engines[i]) > 0);
    nde_start(s, failed_take(s, LARGE, 9));
    close_scope(s);
    await_no_leak();
}
END_TEST

static const char *const fallible_functions[] = {
    "cuStreamCreate",        "cuStreamWaitEvent", "cuEventCreate",           "cuEventRecord",   "cuMemPoolCreate",
    "cuMemPoolSetAttribute", "cuMemHostAlloc",    "cuMemAllocFromPoolAsync", "cuLaunchKernel",  "cuMemcpyHtoDAsync_v2",
    "cuMemcpyDtoHAsync_v2",  "cuMemcpyPeerAsync", "cuMemsetD8Async",         "cublasCreate_v2", "cublasSetMathMode",
    "cublasSetStream_v2",    "cublasGemmEx_64"};

/* Fails the first call, then the second, and so on. Some failures do no harm, but none may give a wrong value. */
START_TEST(any_one_call_may_fail)
{
    const char *function = fallible_functions[_i];
    int n_errors = 0;
    for (int64_t nth = 1, made = 1; made >= nth - 1; nth++) {
        nde_scope *s = open_scope_on_no_gpu_yet();
        int64_t before = HOOK(calls)(function);
        HOOK(fail_call)(function, nth, UNKNOWN_ERROR);
        bool right = use_everything(s);
        nde_status status = nde_scope_status(s);
        ck_assert_msg(right || status == NDE_ERROR_DEVICE, "call %d of %s: status %d", (int)nth, function, status);
        n_errors += !right;
        nde_scope_clear_error(s);
        nde_wait_all(s);
        HOOK(fail_call)(function, 0, 0);
        made = HOOK(calls)(function) - before;

        nde_scope_clear_error(s);
        ck_assert_msg(use_everything(s), "after call %d of %s: %s", (int)nth, function, nde_scope_message(s));
        close_scope(s);
        await_no_leak();
    }
    ck_assert_int_gt(n_errors, 0);
}
END_TEST

/* These have several launches and temporaries each. */
static bool use_passes(nde_scope *s)
{
    enum { LENGTH = NDE_SORT_TILE + 1 };
    nde_array *x = ramp(s, 0, 1, LENGTH), *target = ramp(s, 0, 0, LENGTH);
    nde_put(s, target, reversed(s, x), x, 0);
    nde_array *counts = nde_cumulative_sum(s, ramp(s, 1, 0, LENGTH), 0, false);
    return is_ramp(s, nde_add(s, target, nde_astype(s, counts, NDE_INT32)), LENGTH, 0);
}

START_TEST(any_one_pass_may_fail)
{
    const char *function = _i ? "cuLaunchKernel" : "cuMemAllocFromPoolAsync";
    int n_errors = 0;
    for (int64_t nth = 1, made = 1; made >= nth - 1; nth++) {
        nde_scope *s = open_scope_in_mode(0);
        int64_t before = HOOK(calls)(function);
        HOOK(fail_call)(function, nth, UNKNOWN_ERROR);
        bool right = use_passes(s);
        nde_status status = nde_scope_status(s);
        ck_assert_msg(right || status == NDE_ERROR_DEVICE, "call %d of %s: status %d", (int)nth, function, status);
        n_errors += !right;
        HOOK(fail_call)(function, 0, 0);
        made = HOOK(calls)(function) - before;
        nde_scope_close(s);
        await_no_leak();
    }
    ck_assert_int_ge(n_errors, 6); /* The temporaries: five of the scatter, and one of the scan. */
}
END_TEST

/* Otherwise the pool seems full, and the second copy waits for the first one's block. */
START_TEST(a_staging_block_that_was_never_made_is_not_counted)
{
    enum { MORE_THAN_A_POOL = 70 };
    nde_scope *s = open_scope_in_mode(FIRST_ASYNCHRONOUS_MODE);
    for (int i = 0; i < MORE_THAN_A_POOL; i++) {
        HOOK(fail_call)("cuMemHostAlloc", 1, UNKNOWN_ERROR);
        nde_wait(s, NDE_FROM_HOST(s, ((const float[]){1, 2}), 2, NDE_SHAPE(2)));
        expect_error(s, NDE_ERROR_DEVICE, "cuMemHostAlloc");
    }
    HOOK(hold)(true);
    for (int i = 0; i < 2; i++)
        nde_start(s, NDE_FROM_HOST(s, ((const float[]){1, 2}), 2, NDE_SHAPE(2)));
    while (HOOK(count)(STANDIN_LIVE_PINNED_BLOCKS) < 2)
        usleep(1000);
    HOOK(hold)(false);
    close_scope(s);
    await_no_leak();
}
END_TEST

void add_tests(TCase *tc)
{
    ignore_scheduling_variables();
    give_each_test_a_process();
    tcase_add_loop_test(tc, a_failed_write_keeps_the_old_contents_and_the_next_succeeds, 0, 2 * COUNT(failures));
    tcase_add_loop_test(tc, a_failed_allocation_is_retried_or_reported, 0, 2);
    tcase_add_test(tc, an_engine_that_ends_gives_everything_back);
    tcase_add_loop_test(tc, any_one_call_may_fail, 0, COUNT(fallible_functions));
    tcase_add_loop_test(tc, any_one_pass_may_fail, 0, 2);
    tcase_add_test(tc, a_staging_block_that_was_never_made_is_not_counted);
}

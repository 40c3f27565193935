/* cuFFT's plans: their reuse, their bound, and failures. */
#include "cuda/driver/cufft.h"
#include "cuda/support/hooks.h"
#include "support/engines.h"
#include "support/harness.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

/* The first point of the transform of ones is their number. */
static nde_array *transform_of_ones(nde_scope *s, int64_t lines, int64_t length)
{
    return nde_dft(s, nde_ones(s, NDE_FLOAT64, NDE_SHAPE(lines, length, 1)), NDE_NONE, 1, false, true, 0);
}

static bool begins_with(nde_scope *s, nde_array *y, int64_t want)
{
    double first = 0;
    NDE_READ(s, nde_slice(s, nde_reshape(s, y, NDE_SHAPE(-1)), 0, 0, 1, 1), &first, 1);
    return fabs(first - (double)want) < 1e-9;
}

static void await_no_plan(void)
{
    while (HOOK(count)(STANDIN_LIVE_CUFFT_PLANS) != 0 || HOOK(count)(STANDIN_LIVE_EVENTS) != 0)
        usleep(1000);
}

START_TEST(plans_are_reused_bounded_and_given_back)
{
    nde_scope *s = open_scope_in_mode(0);
    for (int64_t length = 1; length <= 40; length++)
        nde_start(s, transform_of_ones(s, 2, length));
    ck_assert(begins_with(s, transform_of_ones(s, 2, 39), 39));
    ck_assert_int_eq(HOOK(calls)("cufftCreate"), 40);
    ck_assert_int_eq(HOOK(count)(STANDIN_LIVE_CUFFT_PLANS), 32);
    nde_empty_cache(s);
    ck_assert_int_eq(HOOK(count)(STANDIN_LIVE_CUFFT_PLANS), 0);
    ck_assert(begins_with(s, transform_of_ones(s, 2, 39), 39));
    close_scope(s);
    await_no_plan();
}
END_TEST

/* Independent long work takes different streams. */
START_TEST(one_plan_serves_two_streams_in_turn)
{
    enum { LINES = 1 << 17 };
    nde_scope *s = open_scope_in_mode(0);
    nde_array *a = transform_of_ones(s, LINES, 2), *b = transform_of_ones(s, LINES, 2);
    ck_assert(begins_with(s, b, 2) && begins_with(s, a, 2));
    ck_assert_int_ge(HOOK(count)(STANDIN_STREAMS_WITH_KERNELS), 2);
    close_scope(s);
}
END_TEST

static const struct failure {
    const char *function;
    int code;
    nde_status status;
} failures[] = {
    {"cufftCreate", 5, NDE_ERROR_DEVICE},
    {"cufftSetAutoAllocation", 5, NDE_ERROR_DEVICE},
    {"cufftMakePlanMany64", NDE_CUFFT_INVALID_SIZE, NDE_ERROR_UNSUPPORTED},
    {"cufftMakePlanMany64", NDE_CUFFT_ALLOC_FAILED, NDE_ERROR_MEMORY},
    {"cufftSetStream", 5, NDE_ERROR_DEVICE},
    {"cufftSetWorkArea", 5, NDE_ERROR_DEVICE},
    {"cufftXtExec", 6, NDE_ERROR_DEVICE},
};

START_TEST(any_call_may_fail)
{
    const struct failure *f = &failures[_i];
    nde_scope *s = open_scope_in_mode(0);
    HOOK(fail_from_call)(f->function, 1, f->code);
    ck_assert(!begins_with(s, transform_of_ones(s, 1, 6), 6));
    expect_error(s, f->status, f->function);
    HOOK(fail_call)(f->function, 0, 0);
    ck_assert(begins_with(s, transform_of_ones(s, 1, 6), 6));
    close_scope(s);
    await_no_plan();
}
END_TEST

START_TEST(a_missing_library_is_named)
{
    setenv("NDE_CUDA_CUFFT", "/nowhere/libcufft.so", 1);
    nde_scope *s = open_scope_in_mode(0);
    nde_wait(s, transform_of_ones(s, 1, 6));
    expect_error(s, NDE_ERROR_DEVICE, "cuFFT could not be loaded from NDE_CUDA_CUFFT");
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    ignore_scheduling_variables();
    give_each_test_a_process();
    tcase_add_test(tc, plans_are_reused_bounded_and_given_back);
    tcase_add_test(tc, one_plan_serves_two_streams_in_turn);
    tcase_add_loop_test(tc, any_call_may_fail, 0, COUNT(failures));
    tcase_add_test(tc, a_missing_library_is_named);
}

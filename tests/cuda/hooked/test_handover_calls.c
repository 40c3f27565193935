/* What handing a tensor over asks of the driver. */
#include "cuda/support/child.h"
#include "cuda/support/hooks.h"
#include "cuda/support/peer.h"
#include "support/engines.h"
#include "support/harness.h"
#include "support/ramp.h"

START_TEST(the_host_never_waits_for_asynchronous_sharing)
{
    peer_tensor tensor;
    char *memory = peer_allocate();
    nde_scope *s = open_scope_with(NULL);
    HOOK(hold)(true);
    nde_array *x = nde_from_dlpack(s, peer_offer(&tensor, memory), 1, NDE_ASYNC);
    nde_array *y = scaled(s, x, 2);
    nde_dlpack_delete(nde_to_dlpack(s, y, -1, 0)); /* which launches it */

    int64_t waits = HOOK(calls)("cuStreamWaitEvent");
    nde_dlpack_delete(nde_to_dlpack(s, y, -1, 0));
    ck_assert_int_eq(HOOK(calls)("cuStreamWaitEvent"), waits);
    nde_dlpack_delete(nde_to_dlpack(s, y, 2, 0));
    ck_assert_int_gt(HOOK(calls)("cuStreamWaitEvent"), waits);
    ck_assert_int_eq(HOOK(calls)("cuEventSynchronize"), 0);
    close_scope(s);

    while (HOOK(calls)("cuEventSynchronize") == 0)
        sched_yield();
    ck_assert_int_eq(counter_value(&tensor.deleted), 0);
    HOOK(hold)(false);
    counter_await(&tensor.deleted, 1);
}
END_TEST

static int64_t named_stream;

static bool import_and_read(void)
{
    static peer_tensor tensor;
    char *memory = peer_allocate();
    nde_scope *s = open_scope(NULL);
    peer_write(memory, 1, 4, 1);
    return is_ramp(s, nde_from_dlpack(s, peer_offer(&tensor, memory), named_stream, NDE_ASYNC), 4, 1);
}

static bool export_and_read(void)
{
    nde_scope *s = open_scope(NULL);
    return peer_reads(nde_dlpack_data(nde_to_dlpack(s, ramp(s, 4, 1, PEER_COUNT), named_stream, 0)), 1, 4, 1);
}

START_TEST(it_is_the_named_stream_that_gives_the_order)
{
    bool (*work)(void) = _i ? import_and_read : export_and_read;
    named_stream = 1;
    child_outcome ordered = run_in_child(work);
    named_stream = 2;
    child_outcome unordered = run_in_child(work);
    ck_assert_msg(ordered.succeeded, "%s", ordered.errors);
    ck_assert(!unordered.succeeded);
}
END_TEST

START_TEST(a_driver_failure_loses_nothing)
{
    enum { UNKNOWN_ERROR = 999 };
    const char *function = _i ? "cuEventRecord" : "cuStreamWaitEvent";
    peer_tensor tensor;
    nde_scope *s = open_scope(NULL);
    nde_array *x = ramp(s, 0, 1, SMALL);
    HOOK(fail_call)(function, 1, UNKNOWN_ERROR);
    ck_assert_ptr_null(nde_to_dlpack(s, x, 1, 0));
    expect_error(s, NDE_ERROR_DEVICE, function);
    HOOK(fail_call)(function, 1, UNKNOWN_ERROR);
    ck_assert_ptr_null(nde_from_dlpack(s, peer_offer(&tensor, peer_allocate()), 1, 0));
    expect_error(s, NDE_ERROR_DEVICE, function);
    counter_await(&tensor.deleted, 1);
    expect_ramp(s, x, 0, 1);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    ignore_scheduling_variables();
    give_each_test_a_process();
    tcase_add_test(tc, the_host_never_waits_for_asynchronous_sharing);
    tcase_add_loop_test(tc, it_is_the_named_stream_that_gives_the_order, 0, 2);
    tcase_add_loop_test(tc, a_driver_failure_loses_nothing, 0, 2);
}

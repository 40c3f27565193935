/* Readiness, waits with a time limit, and interruptions. */
#include "host.h"

#include <math.h>

START_TEST(time_runs_out_without_an_error_and_the_work_goes_on)
{
    nde_scope *s = open_scope_with_threads(_i + 1);
    gate g = {0};
    nde_array *y = plus(s, gated_ramp(s, &g, LARGE), 1);

    ck_assert_int_eq(nde_is_ready(s, y), 0);
    ck_assert_int_eq(nde_wait_for(s, y, 0), 0);
    ck_assert_int_eq(nde_wait_for(s, y, 0.01), 0);
    ck_assert_int_eq(nde_wait_all_for(s, 0.01), 0);
    ck_assert_int_eq(nde_is_ready(s, nde_int(s, 1)), 1);

    gate_open(&g);
    while (nde_is_ready(s, y) == 0)
        usleep(100);
    ck_assert_int_eq(nde_wait_for(s, y, 0), 1);
    ck_assert_int_eq(nde_wait_all_for(s, INFINITY), 1);
    expect_ramp(s, y, 1, 1);
    close_scope(s);
}
END_TEST

START_TEST(polling_alone_finishes_the_work_and_leaves_its_failure_unread)
{
    nde_scope *s = open_scope_in_mode(_i);
    const int64_t count = engine_modes[_i].count;
    nde_array *delayed = nde_create(s, &count, 1, test_device(), 0, true, NDE_INT32);
    nde_array *failed = plus(s, failed_take(s, count, 1 << 30), 1);

    while (nde_is_ready(s, delayed) == 0 || nde_is_ready(s, failed) == 0)
        usleep(100);

    ck_assert_int_eq(nde_scope_status(s), NDE_OK);
    ck_assert_int_eq(nde_wait_all_for(s, INFINITY), -1);
    expect_error(s, NDE_ERROR_INDEX, "take");
    ck_assert_int_eq(nde_wait_for(s, failed, 1e300), -1);
    expect_error(s, NDE_ERROR_INDEX, "take");
    ck_assert_int_eq(nde_wait_for(s, delayed, NAN), -1);
    expect_error(s, NDE_ERROR_ARGUMENT, "time limit");
    ck_assert_int_eq(nde_wait_all_for(s, -1), -1);
    expect_error(s, NDE_ERROR_ARGUMENT, "time limit");
    ck_assert(nde_is_ready(NULL, delayed) == -1 && nde_wait_for(NULL, delayed, 0) == -1 && nde_is_ready(s, NULL) == -1);
    expect_error(s, NDE_ERROR_ARGUMENT, "NULL");
    close_scope(s);
}
END_TEST

typedef struct asking {
    nde_scope *other;
    int n_asked;
} asking;

static bool interrupt_second_time(void *context)
{
    asking *a = context;
    return is_ramp(a->other, cpu_ramp(a->other, 0, 1, SMALL), 0, 1) && ++a->n_asked == 2;
}

enum { N_WAITS = 9 };

static void let_go(void *context)
{
    (void)context;
}

static void wait_somehow(nde_scope *s, nde_array *x, int how)
{
    static int32_t memory[LARGE];
    switch (how) {
    case 0:
        nde_wait(s, x);
        break;
    case 1:
        nde_wait_all(s);
        break;
    case 2:
        nde_read(s, plus(s, x, 1), memory, LARGE, NDE_INT32);
        break;
    case 3:
        ck_assert_ptr_null(nde_to_dlpack(s, x, -1, 0));
        break;
    case 4:
        nde_getitem(s, x, (nde_index[]){NDE_BY(nde_less(s, x, nde_int(s, 5)))}, 1);
        break;
    case 5:
        while (nde_start(s, plus(s, x, 1)) == NDE_OK)
            continue;
        break;
    case 6:
        ck_assert_int_eq(nde_wait_for(s, x, INFINITY), -1);
        break;
    default: {
        nde_array *shared = nde_wrap(s, memory, LARGE, NDE_INT32, NDE_SHAPE(LARGE), NDE_HELD, let_go, NULL);
        x = nde_to_device(s, x, NDE_CPU, 0);
        if (how == 7)
            nde_add(s, shared, x);
        else
            nde_assign(s, shared, x);
    }
    }
}

START_TEST(every_kind_of_wait_can_be_interrupted)
{
    nde_engine_config config = config_with_threads(2);
    config.max_queued_tasks = 20;
    nde_engine *engine = create_engine(&config);
    nde_scope *s = open_scope(engine);
    asking a = {.other = nde_scope_open(engine)};
    gate g = {0};
    nde_array *x = gated_ramp(s, &g, LARGE);
    nde_set_interrupt(s, interrupt_second_time, &a);

    wait_somehow(s, x, _i);

    expect_error(s, NDE_ERROR_INTERRUPTED, "interrupted");
    ck_assert_int_eq(a.n_asked, 2);
    gate_open(&g);
    expect_ramp(s, x, 0, 1);
    nde_wait_all(s);
    close_scope(s);
    close_scope(a.other);
    nde_engine_release(engine);
}
END_TEST

static bool always(void *context)
{
    (void)context;
    return true;
}

/* The only worker is held, so a result could come only from the caller. */
START_TEST(a_wait_that_may_end_does_not_begin_long_work)
{
    nde_engine_config config = config_with_threads(1);
    nde_scope *s = open_cpu_scope(&config);
    gate g = {0};
    nde_array *x = nde_ones(s, NDE_FLOAT32, NDE_SHAPE(850, 850));
    hold_worker(s, &g);
    counter_await(&g.entered, 1);

    ck_assert_int_eq(nde_wait_for(s, x, INFINITY), 1);
    nde_array *product = nde_matmul(s, x, x);
    ck_assert_int_eq(nde_wait_for(s, product, 0.2), 0);
    nde_set_interrupt(s, always, NULL);
    nde_wait(s, product);
    expect_error(s, NDE_ERROR_INTERRUPTED, "interrupted");

    nde_set_interrupt(s, NULL, NULL);
    ck_assert(is_all(s, product, 850));
    gate_open(&g);
    nde_wait_all(s);
    close_scope(s);
}
END_TEST

/* Its owner may free it as soon as the call returns. */
START_TEST(an_interruption_leaves_no_work_on_memory_that_is_only_lent)
{
    nde_engine_config config = config_with_threads(2);
    nde_scope *s = open_cpu_scope(&config);
    static float memory[850 * 850];
    nde_array *x = nde_wrap(s, memory, COUNT(memory), NDE_FLOAT32, NDE_SHAPE(850, 850), 0, NULL, NULL);
    nde_set_interrupt(s, always, NULL);

    nde_array *product = nde_matmul(s, x, x);

    ck_assert_int_eq(nde_set_interrupt(s, NULL, NULL), NDE_OK);
    ck_assert_int_eq(nde_is_ready(s, product), 1);
    close_scope(s);
}
END_TEST

START_TEST(finding_a_failure_starts_nothing_and_waits_only_for_checks)
{
    nde_engine_config config = config_with_threads(2);
    nde_engine *engine = create_engine(&config);
    nde_scope *s = open_scope(engine), *other = open_scope(engine);
    gate g = {0};
    failed_take(s, 10 * LARGE, 1 << 30);
    nde_ones(s, NDE_INT8, NDE_SHAPE(1 << 28));
    nde_start(s, plus(s, gated_ramp(other, &g, LARGE), 1));

    nde_find_failure(s);

    expect_error(s, NDE_ERROR_INDEX, "take");
    ck_assert_int_eq(nde_find_failure(s), NDE_OK);
    nde_memory_stats stats = {.size = sizeof stats};
    nde_get_memory_stats(s, &stats);
    ck_assert_int_lt(stats.peak_live_bytes, 1 << 28);
    gate_open(&g);
    close_scope(s);
    nde_wait_all(other);
    close_scope(other);
    nde_engine_release(engine);
}
END_TEST

void add_tests(TCase *tc)
{
    ignore_scheduling_variables();
    tcase_add_loop_test(tc, time_runs_out_without_an_error_and_the_work_goes_on, 0, 2);
    tcase_add_loop_test(tc, polling_alone_finishes_the_work_and_leaves_its_failure_unread, 0, N_MODES);
    tcase_add_loop_test(tc, every_kind_of_wait_can_be_interrupted, 0, N_WAITS);
    tcase_add_test(tc, a_wait_that_may_end_does_not_begin_long_work);
    tcase_add_test(tc, an_interruption_leaves_no_work_on_memory_that_is_only_lent);
    tcase_add_test(tc, finding_a_failure_starts_nothing_and_waits_only_for_checks);
}

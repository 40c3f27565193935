/* Errors in the data: how a mark spreads, who reports it, and what clears it. */
#include "support/engines.h"
#include "support/gate.h"
#include "support/harness.h"
#include "support/ramp.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Each test runs in every engine mode, with these. */
static nde_engine *engine;
static nde_scope *s;
static int64_t n;

static void begin(int mode)
{
    nde_engine_config config = config_of_mode(mode);
    engine = create_engine(&config);
    s = open_scope(engine);
    n = engine_modes[mode].count;
}

static void end(void)
{
    close_scope(s);
    nde_engine_release(engine);
}

/* A wait for `a` must report the take that failed on `index`. */
#define expect_mark(a, index)                                                                                          \
    do {                                                                                                               \
        nde_array *marked = (a);                                                                                       \
        ck_assert_msg(nde_scope_status(s) == NDE_OK, "reported at the call: %s", nde_scope_message(s));                \
        nde_wait(s, marked);                                                                                           \
        expect_error(s, NDE_ERROR_INDEX, "index " #index);                                                             \
    } while (0)

/* 0, 1, ... in storage that a failure on index 77 has marked. */
static nde_array *marked_ramp(void)
{
    nde_array *x = ramp(s, 0, 1, n);
    nde_assign(s, x, failed_take(s, n, 77));
    return x;
}

/* Lets all work end, and reports nothing of it. */
static void settle(void)
{
    nde_scope *bystander = open_scope(engine);
    nde_wait_all(bystander);
    close_scope(bystander);
}

START_TEST(a_bad_index_is_named_when_the_loss_is_read)
{
    begin(_i);
    nde_array *loss = nde_sum(s, scaled(s, failed_take(s, n, 3), 2), NDE_ALL_AXES, false);
    ck_assert_int_eq(nde_scope_status(s), NDE_OK);
    int64_t value = -5;

    ck_assert_int_eq(NDE_READ(s, loss, &value, 1), NDE_ERROR_INDEX);

    ck_assert_int_eq(value, -5);
    ck_assert_ptr_nonnull(strstr(nde_scope_message(s), "take"));
    expect_error(s, NDE_ERROR_INDEX, "index 3");
    end();
}
END_TEST

START_TEST(a_mark_reaches_all_that_is_computed_from_it_and_no_call_reports_it)
{
    begin(_i / 2);
    nde_array *bad = failed_take(s, n, 77), *good = ramp(s, 0, 1, n);
    if (_i % 2)
        settle();

    nde_array *results[] = {
        bad,
        part(s, bad, 0, 1),
        nde_add(s, good, plus(s, bad, 1)),
        nde_where(s, nde_bool(s, true), good, bad),
        nde_astype(s, bad, NDE_FLOAT32),
        nde_to_device(s, bad, NDE_CPU, 0),
        nde_full(s, part(s, bad, 0, 1), NDE_INT32, NDE_SHAPE(n)),
        nde_reshape(s, nde_matrix_transpose(s, nde_reshape(s, bad, NDE_SHAPE(2, -1))), NDE_SHAPE(n)),
        nde_sum(s, scaled(s, bad, 0), NDE_ALL_AXES, false),
        nde_var(s, bad, NDE_ALL_AXES, false, 0),
        nde_take(s, bad, ramp(s, 0, 1, 2), 0),
        nde_take(s, good, bad, 0),
        nde_matmul(s, good, bad),
        plus(s, part(s, bad, 0, 0), 1),
        nde_sum(s, part(s, bad, 0, 0), NDE_ALL_AXES, false),
    };
    nde_start(s, results[2]);

    for (int i = 0; i < COUNT(results); i++) {
        ck_assert_msg(nde_scope_status(s) == NDE_OK, "%s", nde_scope_message(s));
        ck_assert_msg(nde_wait(s, results[i]) == NDE_ERROR_INDEX, "result %d is not marked", i);
        expect_error(s, NDE_ERROR_INDEX, "index 77");
    }
    expect_ramp(s, plus(s, good, 1), 1, 1);
    end();
}
END_TEST

START_TEST(a_failure_that_comes_late_reaches_work_already_queued)
{
    begin(_i);
    gate g = {.outcome = NDE_ERROR_TASK};
    nde_array *x = gated_ramp(s, &g, n), *target = ramp(s, 5, 1, n);
    nde_array *total = nde_sum(s, plus(s, x, 1), NDE_ALL_AXES, false);
    ck_assert_int_eq(nde_assign(s, target, scaled(s, x, 2)), NDE_OK);

    gate_open(&g);

    nde_wait(s, total);
    expect_error(s, NDE_ERROR_TASK, "failed at the gate");
    nde_wait(s, target);
    expect_error(s, NDE_ERROR_TASK, "failed at the gate");
    nde_clear_failure(s, target);
    expect_ramp(s, target, 5, 1);
    end();
}
END_TEST

START_TEST(every_read_and_wait_reports_a_mark_in_any_scope)
{
    begin(_i);
    nde_array *bad = failed_take(s, n, 77);
    nde_scope *other = open_scope(engine);

    for (int i = 0; i < 2; i++) {
        expect_mark(bad, 77);
        ck_assert(!is_ramp(s, bad, 0, 0));
        expect_error(s, NDE_ERROR_INDEX, "index 77");
        ck_assert_int_eq(nde_format(other, bad, NULL, 0), -1);
        expect_error(other, NDE_ERROR_INDEX, "index 77");
    }
    close_scope(other);
    end();
}
END_TEST

START_TEST(a_reported_failure_stops_the_scope_until_it_is_cleared)
{
    begin(_i);
    nde_array *x = ramp(s, 0, 1, n), *first = failed_take(s, n, 77), *second = failed_take(s, n, 88);
    nde_wait(s, first);

    ck_assert_ptr_null(nde_add(s, x, x));
    ck_assert_int_eq(nde_format(s, x, NULL, 0), -1);
    ck_assert_int_eq(write_ramp(s, x, 9, 9), NDE_ERROR_INDEX);
    ck_assert_int_eq(nde_assign(s, x, second), NDE_ERROR_INDEX);
    ck_assert_int_eq(nde_clear_failure(s, first), NDE_ERROR_INDEX);
    ck_assert_int_eq(nde_wait(s, second), NDE_ERROR_INDEX);
    ck_assert_int_eq(nde_wait_all(s), NDE_ERROR_INDEX);

    expect_error(s, NDE_ERROR_INDEX, "index 77");
    expect_ramp(s, x, 0, 1);
    nde_wait_all(s);
    expect_error(s, NDE_ERROR_INDEX, "index 88");
    expect_mark(first, 77);
    end();
}
END_TEST

START_TEST(errors_of_form_come_at_the_call_even_on_marked_input)
{
    begin(_i);
    nde_array *bad = failed_take(s, n, 77), *one = ramp(s, 0, 1, 1);

    ck_assert_ptr_null(nde_add(s, bad, ramp(s, 0, 1, 5)));
    expect_error(s, NDE_ERROR_SHAPE, "(5) do not broadcast");
    nde_assign(s, bad, nde_float(s, 0.5));
    expect_error(s, NDE_ERROR_DTYPE, "assign");
    ck_assert_ptr_null(nde_sum(s, bad, NDE_AXES(4), false));
    expect_error(s, NDE_ERROR_ARGUMENT, "axis 4");
    ck_assert_ptr_null(nde_to_device(s, bad, 99, 0));
    expect_error(s, NDE_ERROR_DEVICE, "99");
    ck_assert_ptr_null(nde_add(s, bad, NULL));
    expect_error(s, NDE_ERROR_ARGUMENT, "add");

    nde_array *row = nde_broadcast_to(s, one, NDE_SHAPE(1, INT64_C(1) << 31));
    nde_array *column = nde_matrix_transpose(s, row);
    ck_assert_ptr_nonnull(column);
    ck_assert_ptr_null(nde_add(s, row, column));
    expect_error(s, NDE_ERROR_SHAPE, "add");
    end();
}
END_TEST

START_TEST(a_null_scope_or_array_is_an_error_to_every_wait)
{
    begin(_i);
    nde_status (*const calls[])(nde_scope *, nde_array *) = {nde_start, nde_wait, nde_clear_failure};
    nde_array *x = ramp(s, 0, 1, n);

    for (int i = 0; i < COUNT(calls); i++) {
        ck_assert_int_eq(calls[i](NULL, x), NDE_ERROR_MEMORY);
        ck_assert_int_eq(calls[i](s, NULL), NDE_ERROR_ARGUMENT);
        expect_error(s, NDE_ERROR_ARGUMENT, "NULL");
    }
    ck_assert_int_eq(nde_wait_all(NULL), NDE_ERROR_MEMORY);
    end();
}
END_TEST

START_TEST(a_write_of_failed_input_marks_the_whole_storage_and_keeps_its_contents)
{
    begin(_i);
    nde_array *bad = failed_take(s, n, 77);
    nde_array *whole = ramp(s, 0, 1, n), *fused = ramp(s, 0, 1, n), *partly = ramp(s, 0, 1, n);
    nde_array *pending = plus(s, whole, 1), *pinned = ramp(s, 0, 1, n), *pinning = plus(s, pinned, 1);
    nde_array *unrun = plus(s, ramp(s, -1, 1, n), 1);

    nde_assign(s, whole, bad);
    nde_assign(s, fused, plus(s, bad, 1));
    nde_assign(s, part(s, partly, 0, 2), part(s, bad, 0, 2));
    nde_assign(s, pinned, nde_add(s, reversed(s, pinned), bad));
    nde_assign(s, unrun, bad);

    nde_array *targets[] = {whole, fused, partly, pinned, unrun};
    for (int i = 0; i < COUNT(targets); i++) {
        expect_mark(part(s, targets[i], n - 1, n), 77);
        nde_clear_failure(s, targets[i]);
        ck_assert_msg(is_ramp(s, targets[i], 0, 1), "target %d changed: %s", i, nde_scope_message(s));
    }
    expect_ramp(s, pending, 1, 1);
    expect_ramp(s, pinning, 1, 1);
    end();
}
END_TEST

START_TEST(a_result_that_never_ran_reads_as_zero_once_cleared)
{
    begin(_i);
    nde_array *bad = failed_take(s, n, 77), *dirty[] = {ramp(s, 1, 1, n), ramp(s, 1, 1, n)};
    settle();
    for (int i = 0; i < COUNT(dirty); i++)
        nde_drop(s, dirty[i]);
    nde_array *result = plus(s, bad, 5);

    nde_clear_failure(s, result);

    expect_ramp(s, result, 0, 0);
    expect_mark(bad, 77);
    end();
}
END_TEST

START_TEST(a_write_of_the_whole_storage_clears_a_mark)
{
    begin(_i);
    nde_array *host = marked_ramp(), *scalar = marked_ramp(), *backwards = marked_ramp(), *turned = marked_ramp();

    write_ramp(s, host, 3, 2);
    nde_assign(s, scalar, nde_int(s, 4));
    nde_assign(s, reversed(s, backwards), plus(s, ramp(s, 0, 1, n), 1));
    nde_assign(s, nde_matrix_transpose(s, nde_reshape(s, turned, NDE_SHAPE(2, -1))), nde_int(s, 6));

    expect_ramp(s, host, 3, 2);
    expect_ramp(s, scalar, 4, 0);
    expect_ramp(s, backwards, (int32_t)n, -1);
    expect_ramp(s, turned, 6, 0);
    end();
}
END_TEST

START_TEST(other_writes_leave_a_mark)
{
    begin(_i);
    nde_array *x = marked_ramp();

    nde_assign(s, x, x);
    expect_mark(x, 77);
    nde_assign(s, x, plus(s, x, 1));
    expect_mark(x, 77);
    nde_assign(s, x, reversed(s, x));
    expect_mark(x, 77);
    nde_assign(s, part(s, x, 0, 0), nde_int(s, 1));
    expect_mark(x, 77);
    write_ramp(s, part(s, x, 0, n / 2), 10, 1);
    nde_assign(s, part(s, x, n / 2, n), ramp(s, (int32_t)(10 + n / 2), 1, n / 2));
    expect_mark(x, 77);

    nde_clear_failure(s, part(s, x, 0, 1));
    expect_ramp(s, x, 10, 1);
    end();
}
END_TEST

START_TEST(marks_come_and_go_in_queue_order)
{
    begin(_i);
    gate g = {0};
    if (engine_modes[_i].synchronous)
        gate_open(&g);
    nde_array *x = gated_ramp(s, &g, n);

    nde_array *before_mark = plus(s, x, 1);
    nde_assign(s, x, failed_take(s, n, 77));
    nde_array *while_marked = plus(s, x, 2);
    nde_clear_failure(s, x);
    nde_array *after_clear = plus(s, x, 3);
    nde_assign(s, x, failed_take(s, n, 88));
    nde_array *marked_again = plus(s, x, 4);
    write_ramp(s, x, 50, 1);
    nde_array *after_write = plus(s, x, 5);
    gate_open(&g);

    expect_ramp(s, after_write, 55, 1);
    expect_mark(marked_again, 88);
    expect_ramp(s, after_clear, 3, 1);
    expect_mark(while_marked, 77);
    expect_ramp(s, before_mark, 1, 1);
    end();
}
END_TEST

static nde_status write_half_and_fail(nde_task *task, void *array)
{
    memset(nde_task_data(task, array), 0, (size_t)(nde_size(array) / 2) * sizeof(int32_t));
    return nde_task_fail(task, NDE_ERROR_TASK, "gave up");
}

START_TEST(a_task_that_fails_leaves_what_it_wrote_and_no_task_clears_a_mark)
{
    begin(_i);
    nde_array *x = cpu_ramp(s, 0, 1, n);

    ck_assert_int_eq(nde_push(s, write_half_and_fail, x, NULL, NULL, 0, &x, 1), NDE_OK);
    push_increment(s, x);

    nde_wait(s, x);
    expect_error(s, NDE_ERROR_TASK, "gave up");
    nde_clear_failure(s, x);
    expect_ramp(s, part(s, x, 0, n / 2), 1, 0);
    expect_ramp(s, part(s, x, n / 2, n), (int32_t)(n / 2 + 1), 1);
    end();
}
END_TEST

START_TEST(a_task_with_a_failed_read_is_skipped_and_passes_the_mark_on)
{
    begin(_i);
    nde_array *bad = nde_to_device(s, failed_take(s, n, 77), NDE_CPU, 0), *x = cpu_ramp(s, 0, 1, n);

    nde_push(s, write_half_and_fail, x, NULL, &bad, 1, &x, 1);

    expect_mark(x, 77);
    nde_clear_failure(s, x);
    expect_ramp(s, x, 0, 1);
    end();
}
END_TEST

START_TEST(a_skipped_task_that_writes_nothing_is_reported_though_the_cause_was_read)
{
    begin(_i);
    nde_array *bad = nde_to_device(s, failed_take(s, n, 77), NDE_CPU, 0);
    expect_mark(bad, 77);

    nde_push(s, write_half_and_fail, bad, NULL, &bad, 1, NULL, 0);

    nde_wait_all(s);
    expect_error(s, NDE_ERROR_INDEX, "index 77");
    ck_assert_int_eq(nde_wait_all(s), NDE_OK);
    end();
}
END_TEST

START_TEST(wait_all_reports_each_unseen_failure_once_in_call_order)
{
    begin(_i);
    /* The first to be called is the last to fail. */
    gate g = {.outcome = NDE_ERROR_TASK};
    if (engine_modes[_i].synchronous)
        gate_open(&g);
    hold_worker(s, &g);
    plus(s, failed_take(s, n, 5), 1);
    nde_array *seen = failed_take(s, n, 77);
    failed_take(s, n, 88);
    expect_mark(nde_sum(s, seen, NDE_ALL_AXES, false), 77);
    nde_scope_reset(s);
    gate_open(&g);

    nde_wait_all(s);
    expect_error(s, NDE_ERROR_TASK, "failed at the gate");
    nde_wait_all(s);
    expect_error(s, NDE_ERROR_INDEX, "index 5");
    nde_wait_all(s);
    expect_error(s, NDE_ERROR_INDEX, "index 88");
    ck_assert_int_eq(nde_wait_all(s), NDE_OK);
    end();
}
END_TEST

START_TEST(wait_all_leaves_the_mark_and_other_scopes_failures)
{
    begin(_i);
    nde_array *bad = failed_take(s, n, 77);
    nde_scope *closed = open_scope(engine);
    failed_take(closed, n, 88);
    close_scope(closed);

    settle();

    nde_wait_all(s);
    expect_error(s, NDE_ERROR_INDEX, "index 77");
    ck_assert_int_eq(nde_wait_all(s), NDE_OK);
    expect_mark(bad, 77);
    end();
}
END_TEST

/* What wait_all tells the scope whose work failed, once another scope has read something computed from it. */
static nde_status report_after_another_scopes_read(int mode)
{
    begin(mode);
    nde_scope *reader = open_scope(engine);
    is_ramp(reader, plus(reader, failed_take(s, n, 77), 1), 0, 0);
    ck_assert_int_eq(nde_scope_close(reader), NDE_ERROR_INDEX);
    nde_status status = nde_wait_all(s);
    nde_scope_clear_error(s);
    end();
    return status;
}

START_TEST(fusion_does_not_change_whether_a_failure_counts_as_seen)
{
    nde_status unfused = report_after_another_scopes_read(0);

    ck_assert_int_eq(report_after_another_scopes_read(_i), unfused);
}
END_TEST

START_TEST(failures_print_nothing_and_install_no_signal_handler)
{
    /* The stand-in driver installs handlers of its own as it starts. */
    if (getenv("NDE_TEST_STAND_IN"))
        nde_scope_close(open_scope(NULL));
    struct sigaction before[SIGSYS] = {0}, after;
    for (int number = 1; number < SIGSYS; number++)
        sigaction(number, NULL, &before[number]);
    FILE *output = tmpfile();
    ck_assert_ptr_nonnull(output);
    fflush(NULL);
    int saved[] = {[STDOUT_FILENO] = dup(STDOUT_FILENO), [STDERR_FILENO] = dup(STDERR_FILENO)};
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
        dup2(fileno(output), stream);

    begin(_i);
    failed_take(s, n, 88);
    expect_mark(nde_floor_divide(s, failed_take(s, n, 77), nde_int(s, 0)), 77);
    settle();
    end();

    fflush(NULL);
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
        dup2(saved[stream], stream);
        close(saved[stream]);
    }
    ck_assert_int_eq(lseek(fileno(output), 0, SEEK_END), 0);
    fclose(output);
    for (int number = 1; number < SIGSYS; number++) {
        sigaction(number, NULL, &after);
        ck_assert_msg(after.sa_handler == before[number].sa_handler, "signal %d has a new handler", number);
    }
}
END_TEST

void add_tests(TCase *tc)
{
    ignore_scheduling_variables();
    tcase_add_loop_test(tc, failures_print_nothing_and_install_no_signal_handler, 0, N_MODES);
    tcase_add_loop_test(tc, a_bad_index_is_named_when_the_loss_is_read, 0, N_MODES);
    tcase_add_loop_test(tc, a_mark_reaches_all_that_is_computed_from_it_and_no_call_reports_it, 0, 2 * N_MODES);
    tcase_add_loop_test(tc, a_failure_that_comes_late_reaches_work_already_queued, FIRST_ASYNCHRONOUS_MODE, N_MODES);
    tcase_add_loop_test(tc, every_read_and_wait_reports_a_mark_in_any_scope, 0, N_MODES);
    tcase_add_loop_test(tc, a_reported_failure_stops_the_scope_until_it_is_cleared, 0, N_MODES);
    tcase_add_loop_test(tc, errors_of_form_come_at_the_call_even_on_marked_input, 0, N_MODES);
    tcase_add_loop_test(tc, a_null_scope_or_array_is_an_error_to_every_wait, 0, N_MODES);
    tcase_add_loop_test(tc, a_write_of_failed_input_marks_the_whole_storage_and_keeps_its_contents, 0, N_MODES);
    tcase_add_loop_test(tc, a_result_that_never_ran_reads_as_zero_once_cleared, 0, N_MODES);
    tcase_add_loop_test(tc, a_write_of_the_whole_storage_clears_a_mark, 0, N_MODES);
    tcase_add_loop_test(tc, other_writes_leave_a_mark, 0, N_MODES);
    tcase_add_loop_test(tc, marks_come_and_go_in_queue_order, 0, N_MODES);
    tcase_add_loop_test(tc, a_task_that_fails_leaves_what_it_wrote_and_no_task_clears_a_mark, 0, N_MODES);
    tcase_add_loop_test(tc, a_skipped_task_that_writes_nothing_is_reported_though_the_cause_was_read, 0, N_MODES);
    tcase_add_loop_test(tc, a_task_with_a_failed_read_is_skipped_and_passes_the_mark_on, 0, N_MODES);
    tcase_add_loop_test(tc, wait_all_reports_each_unseen_failure_once_in_call_order, 0, N_MODES);
    tcase_add_loop_test(tc, wait_all_leaves_the_mark_and_other_scopes_failures, 0, N_MODES);
    tcase_add_loop_test(tc, fusion_does_not_change_whether_a_failure_counts_as_seen, FIRST_ASYNCHRONOUS_MODE, N_MODES);
}

/* Callers' own tasks. Their arrays are on the CPU, whatever the device under test. */
#include "support/engines.h"
#include "support/gate.h"
#include "support/harness.h"
#include "support/ramp.h"

#include <string.h>

/* The payload of most tasks here. */
typedef struct job {
    nde_array *from, *to, *stranger;
    nde_scope *scope;
    nde_status outcome;
    long thread;
    int runs;
    counter freed;
} job;

static void free_job(void *payload)
{
    job *j = payload;
    counter_raise(&j->freed);
}

static nde_status note_run(nde_task *task, void *payload)
{
    (void)task;
    job *j = payload;
    j->thread = current_thread_id();
    j->runs++;
    return j->outcome;
}

static nde_status add_into(nde_task *task, void *payload)
{
    job *j = payload;
    const int32_t *from = nde_task_data(task, j->from);
    int32_t *to = nde_task_data(task, j->to);
    for (int64_t i = 0; i < nde_size(j->to); i++)
        to[i] += from[i];
    return NDE_OK;
}

START_TEST(tasks_are_ordered_with_operators)
{
    int64_t n = engine_modes[_i].count;
    nde_scope *s = open_scope_in_mode(_i);
    gate g = {0};
    if (engine_modes[_i].synchronous)
        gate_open(&g);
    nde_array *x = gated_ramp(s, &g, n);
    job j = {.from = nde_to_device(s, scaled(s, x, 2), NDE_CPU, 0), .to = cpu_ramp(s, 100, 0, n)};

    nde_array *before = plus(s, j.to, 0);
    nde_push(s, add_into, &j, NULL, &j.from, 1, &j.to, 1);
    nde_array *after = plus(s, j.to, 0);
    nde_assign(s, j.from, nde_int(s, 1));
    nde_push(s, add_into, &j, NULL, &j.from, 1, &j.to, 1);
    nde_array *last = nde_to_device(s, j.to, test_device(), 0);
    gate_open(&g);

    expect_ramp(s, last, 101, 2);
    expect_ramp(s, after, 100, 2);
    expect_ramp(s, before, 100, 0);
    close_scope(s);
}
END_TEST

START_TEST(a_task_reads_and_writes_fusions_and_arrays_never_written)
{
    int64_t n = engine_modes[_i].count;
    nde_scope *s = open_scope_in_mode(_i);
    nde_array *x = cpu_ramp(s, 0, 1, n);
    job fusions = {.from = plus(s, x, 1), .to = scaled(s, x, 2)};
    job delayed = {.from = nde_create(s, NDE_SHAPE(n), NDE_CPU, 0, true, NDE_INT32),
                   .to = nde_create(s, NDE_SHAPE(n), NDE_CPU, 0, true, NDE_INT32)};

    nde_push(s, add_into, &fusions, NULL, &fusions.from, 1, &fusions.to, 1);
    nde_push(s, add_into, &delayed, NULL, &delayed.from, 1, &delayed.to, 1);

    expect_ramp(s, fusions.to, 1, 3);
    expect_ramp(s, delayed.to, 0, 0);
    expect_ramp(s, x, 0, 1);
    close_scope(s);
}
END_TEST

START_TEST(each_view_of_one_storage_has_its_own_data)
{
    int64_t half = engine_modes[_i].count / 2;
    nde_scope *s = open_scope_in_mode(_i);
    nde_array *x = cpu_ramp(s, 0, 1, 2 * half);
    job j = {.from = part(s, x, 0, half), .to = part(s, x, half, 2 * half)};

    nde_push(s, add_into, &j, NULL, &j.from, 1, &j.to, 1);

    expect_ramp(s, j.from, 0, 1);
    expect_ramp(s, j.to, (int32_t)half, 2);
    close_scope(s);
}
END_TEST

START_TEST(an_array_named_twice_is_written)
{
    nde_scope *s = open_scope_in_mode(_i);
    nde_array *x = cpu_ramp(s, 0, 1, engine_modes[_i].count), *twice[] = {x, x};
    nde_array *before = plus(s, x, 0);
    job j = {.from = x, .to = x};

    for (int i = 0; i < 3; i++)
        nde_push(s, add_into, &j, NULL, twice, 2, twice, 2);

    expect_ramp(s, x, 0, 8);
    expect_ramp(s, before, 0, 1);
    close_scope(s);
}
END_TEST

START_TEST(a_task_takes_many_arrays)
{
    enum { ARRAYS = 100 };
    nde_scope *s = open_scope_in_mode(_i);
    nde_array *reads[ARRAYS], *writes[ARRAYS];
    for (int i = 0; i < ARRAYS; i++) {
        reads[i] = cpu_ramp(s, i, 1, SMALL);
        writes[i] = cpu_ramp(s, 0, 1, SMALL);
    }
    job j = {.from = reads[ARRAYS - 1], .to = writes[ARRAYS - 1]};

    nde_push(s, add_into, &j, NULL, reads, ARRAYS, writes, ARRAYS);
    memset(reads, 0, sizeof reads); /* The lists were only borrowed. */
    memset(writes, 0, sizeof writes);

    expect_ramp(s, j.to, ARRAYS - 1, 2);
    close_scope(s);
}
END_TEST

static nde_status ask_for_other_arrays(nde_task *task, void *payload)
{
    job *j = payload;
    bool right = nde_task_data(task, j->to) && !nde_task_data(task, j->stranger) && !nde_task_data(task, NULL);
    return right ? NDE_OK : nde_task_fail(task, NDE_ERROR_TASK, "wrong data pointers");
}

START_TEST(task_data_is_null_for_any_other_array)
{
    nde_scope *s = open_scope_in_mode(_i);
    job j = {.to = cpu_ramp(s, 0, 1, SMALL), .stranger = cpu_ramp(s, 0, 1, SMALL)};

    nde_push(s, ask_for_other_arrays, &j, NULL, NULL, 0, &j.to, 1);

    nde_wait(s, j.to);
    close_scope(s);
}
END_TEST

START_TEST(a_task_runs_on_a_worker_or_in_synchronous_mode_on_the_caller)
{
    nde_scope *s = open_scope_in_mode(_i);
    nde_array *x = cpu_ramp(s, 0, 1, engine_modes[_i].count);
    int runs_on_caller = 0, rounds = 200;

    for (int i = 0; i < rounds; i++) {
        job j = {0};
        nde_push(s, note_run, &j, NULL, NULL, 0, &x, 1);
        if (!engine_modes[_i].synchronous)
            nde_wait(s, x);
        runs_on_caller += j.thread == current_thread_id();
    }

    ck_assert_int_eq(runs_on_caller, engine_modes[_i].synchronous ? rounds : 0);
    close_scope(s);
}
END_TEST

static void push_and_wait(void *argument)
{
    job *j = argument;
    nde_push(j->scope, note_run, j, NULL, NULL, 0, &j->to, 1);
    nde_wait(j->scope, j->to);
}

START_TEST(a_waiting_caller_leaves_a_task_to_the_busy_worker)
{
    nde_scope *s = open_scope_with_threads(1);
    job j = {.scope = s, .to = cpu_ramp(s, 0, 1, SMALL)};
    gate g = {0};
    hold_worker(s, &g);
    counter_await(&g.entered, 1);

    side_thread thread;
    side_thread_start(&thread, push_and_wait, &j);
    ck_assert(side_thread_blocks(&thread));
    gate_open(&g);
    side_thread_join(&thread);

    ck_assert_int_eq(j.runs, 1);
    ck_assert_int_ne(j.thread, atomic_load(&thread.id));
    close_scope(s);
}
END_TEST

enum { N_INNER_CALLS = 9 };

typedef struct inner_calls {
    job inner;
    nde_status statuses[N_INNER_CALLS];
} inner_calls;

static nde_status take_status(nde_scope *s)
{
    nde_status status = nde_scope_status(s);
    nde_scope_clear_error(s);
    return status;
}

static nde_status call_the_engine(nde_task *task, void *payload)
{
    (void)task;
    inner_calls *calls = payload;
    nde_scope *s = calls->inner.scope;
    nde_array *x = calls->inner.from;
    nde_status *next = calls->statuses;

    nde_add(s, x, x);
    *next++ = take_status(s);
    nde_sum(s, x, NDE_ALL_AXES, false);
    *next++ = take_status(s);
    nde_matmul(s, x, x);
    *next++ = take_status(s);
    nde_assign(s, x, x);
    *next++ = take_status(s);
    write_ramp(s, x, 5, 5);
    *next++ = take_status(s);
    is_ramp(s, x, 0, 1);
    *next++ = take_status(s);
    nde_wait(s, x);
    *next++ = take_status(s);
    nde_wait_all(s);
    *next++ = take_status(s);
    nde_push(s, note_run, &calls->inner, free_job, NULL, 0, NULL, 0);
    *next = take_status(s);
    return NDE_OK;
}

START_TEST(a_call_that_would_queue_or_wait_is_refused_inside_a_task)
{
    nde_engine_config config = config_of_mode(_i);
    nde_engine *engine = create_engine(&config);
    nde_scope *s = open_scope(engine);
    inner_calls calls = {.inner = {.scope = open_scope(engine), .from = ramp(s, 0, 1, engine_modes[_i].count)}};

    nde_push(s, call_the_engine, &calls, NULL, NULL, 0, NULL, 0);
    nde_wait_all(s);

    for (int i = 0; i < N_INNER_CALLS; i++)
        ck_assert_msg(calls.statuses[i] == NDE_ERROR_UNSUPPORTED, "call %d gave %d", i, (int)calls.statuses[i]);
    counter_await(&calls.inner.freed, 1);
    ck_assert_int_eq(calls.inner.runs, 0);
    expect_ramp(calls.inner.scope, plus(calls.inner.scope, calls.inner.from, 1), 1, 1);
    close_scope(calls.inner.scope);
    close_scope(s);
    nde_engine_release(engine);
}
END_TEST

static nde_status fail_with_own_buffer(nde_task *task, void *payload)
{
    char *message = payload;
    nde_status status = nde_task_fail(task, NDE_ERROR_IO, message);
    memset(message, '#', strlen(message));
    return status;
}

START_TEST(a_failure_carries_its_status_and_a_copy_of_its_message)
{
    nde_scope *s = open_scope_in_mode(_i);
    nde_array *input = cpu_ramp(s, 0, 1, SMALL), *outputs[] = {cpu_ramp(s, 0, 1, SMALL), cpu_ramp(s, 0, 1, LARGE)};
    char message[] = "disk 100%s full";

    ck_assert_int_eq(nde_push(s, fail_with_own_buffer, message, NULL, &input, 1, outputs, 2), NDE_OK);

    for (int i = 0; i < COUNT(outputs); i++) {
        nde_wait(s, outputs[i]);
        expect_error(s, NDE_ERROR_IO, "disk 100%s full");
    }
    expect_ramp(s, input, 0, 1);
    close_scope(s);
}
END_TEST

START_TEST(a_bare_status_is_a_failure_with_a_message)
{
    nde_scope *s = open_scope_in_mode(_i);
    job j = {.to = cpu_ramp(s, 0, 1, SMALL), .outcome = NDE_ERROR_FORMAT};

    nde_push(s, note_run, &j, NULL, NULL, 0, &j.to, 1);

    nde_wait(s, j.to);
    expect_error(s, NDE_ERROR_FORMAT, "task");
    close_scope(s);
}
END_TEST

START_TEST(a_number_that_is_no_status_is_a_failure_too)
{
    static const nde_status numbers[] = {-1, 1000};
    nde_scope *s = open_scope_in_mode(_i);

    for (int i = 0; i < COUNT(numbers); i++) {
        job j = {.to = cpu_ramp(s, 0, 1, SMALL), .outcome = numbers[i]};
        ck_assert_int_eq(nde_push(s, note_run, &j, NULL, NULL, 0, &j.to, 1), NDE_OK);
        ck_assert_int_ne(nde_wait(s, j.to), NDE_OK);
        nde_scope_clear_error(s);
    }
    close_scope(s);
}
END_TEST

typedef enum fate {
    SUCCEEDS,
    FAILS,
    IS_SKIPPED,
    SCOPE_HAS_AN_ERROR,
    SCOPE_IS_NULL,
    FUNCTION_IS_NULL,
    ARRAY_IS_NULL,
    LIST_IS_NULL,
    COUNT_IS_NEGATIVE,
    ARRAY_IS_STRIDED,
    ARRAY_IS_READ_ONLY,
    N_FATES
} fate;

static nde_status push_to_meet(fate f, nde_scope *s, job *j)
{
    nde_array *read = cpu_ramp(s, 0, 1, SMALL), *written = cpu_ramp(s, 0, 1, SMALL);
    if (f == FAILS)
        j->outcome = NDE_ERROR_TASK;
    if (f == IS_SKIPPED)
        read = nde_to_device(s, failed_take(s, SMALL, 9), NDE_CPU, 0);
    if (f == SCOPE_HAS_AN_ERROR)
        nde_reshape(s, read, NDE_SHAPE(SMALL + 1));
    if (f == ARRAY_IS_NULL)
        read = NULL;
    if (f == ARRAY_IS_STRIDED)
        read = reversed(s, read);
    if (f == ARRAY_IS_READ_ONLY)
        written = nde_as_read_only(s, written);
    return nde_push(f == SCOPE_IS_NULL ? NULL : s, f == FUNCTION_IS_NULL ? NULL : note_run, j, free_job,
                    f == LIST_IS_NULL ? NULL : &read, 1, &written, f == COUNT_IS_NEGATIVE ? -1 : 1);
}

START_TEST(the_payload_is_freed_once_whatever_happens)
{
    static const nde_status statuses[N_FATES] = {
        [SCOPE_HAS_AN_ERROR] = NDE_ERROR_SHAPE,  [SCOPE_IS_NULL] = NDE_ERROR_MEMORY,
        [FUNCTION_IS_NULL] = NDE_ERROR_ARGUMENT, [ARRAY_IS_NULL] = NDE_ERROR_ARGUMENT,
        [LIST_IS_NULL] = NDE_ERROR_ARGUMENT,     [COUNT_IS_NEGATIVE] = NDE_ERROR_ARGUMENT,
        [ARRAY_IS_STRIDED] = NDE_ERROR_ARGUMENT, [ARRAY_IS_READ_ONLY] = NDE_ERROR_READ_ONLY,
    };
    nde_scope *s = open_scope_in_mode(_i);
    job jobs[N_FATES] = {0};

    for (fate f = 0; f < N_FATES; f++) {
        nde_status status = push_to_meet(f, s, &jobs[f]);
        ck_assert_msg(status == statuses[f], "fate %d gave %d: %s", (int)f, (int)status, nde_scope_message(s));
        nde_scope_clear_error(s);
        counter_await(&jobs[f].freed, 1);
    }
    nde_wait_all(s);
    nde_scope_close(s);

    for (fate f = 0; f < N_FATES; f++) {
        ck_assert_msg(counter_value(&jobs[f].freed) == 1, "fate %d: freed again", (int)f);
        ck_assert_msg(jobs[f].runs == (f <= FAILS), "fate %d: %d runs", (int)f, jobs[f].runs);
    }
}
END_TEST

typedef struct slow_payload {
    gate gate;
    counter wait_returned, freed;
    nde_scope *scope;
    nde_array *array;
} slow_payload;

static nde_status pass_gate(nde_task *task, void *payload)
{
    slow_payload *p = payload;
    return wait_at_gate(task, &p->gate);
}

static void free_after_the_wait(void *payload)
{
    slow_payload *p = payload;
    counter_await(&p->wait_returned, 1);
    counter_raise(&p->freed);
}

static void wait_then_use_the_engine(void *argument)
{
    slow_payload *p = argument;
    nde_wait(p->scope, p->array);
    nde_wait_all(p->scope);
    nde_wait(p->scope, plus(p->scope, p->array, 1));
    counter_raise(&p->wait_returned);
}

/* As when free_payload needs Python's lock, and the waiter holds it. */
START_TEST(free_payload_may_need_something_that_a_waiter_holds)
{
    nde_scope *s = open_scope_with_threads(_i);
    slow_payload p = {.scope = s, .array = cpu_ramp(s, 0, 1, LARGE)};
    nde_push(s, pass_gate, &p, free_after_the_wait, NULL, 0, &p.array, 1);

    side_thread thread;
    side_thread_start(&thread, wait_then_use_the_engine, &p);
    ck_assert(side_thread_blocks(&thread));
    gate_open(&p.gate);
    side_thread_join(&thread);

    counter_await(&p.freed, 1);
    close_scope(s);
}
END_TEST

static void free_once_open(void *payload)
{
    gate *g = payload;
    counter_await(&g->opened, 1);
    counter_raise(&g->entered);
}

static nde_status do_nothing(nde_task *task, void *payload)
{
    (void)task;
    (void)payload;
    return NDE_OK;
}

START_TEST(later_tasks_run_while_every_worker_is_inside_free_payload)
{
    nde_scope *s = open_scope_with_threads(_i);
    nde_array *a = cpu_ramp(s, 0, 1, SMALL);
    gate g = {0};
    for (int i = 0; i < _i; i++)
        nde_push(s, do_nothing, &g, free_once_open, NULL, 0, &a, 1);

    push_increment(s, a);

    expect_ramp(s, a, 1, 1);
    gate_open(&g);
    counter_await(&g.entered, _i);
    close_scope(s);
}
END_TEST

START_TEST(a_task_refuses_device_arrays)
{
    nde_scope *s = open_scope(NULL);

    push_increment(s, ramp(s, 0, 1, SMALL));

    expect_error(s, NDE_ERROR_DEVICE, "push");
    close_scope(s);
}
END_TEST

typedef struct typed_use {
    nde_array *array;
    nde_dtype dtype;
} typed_use;

static nde_status set_first_if_allowed(nde_task *task, void *payload)
{
    const typed_use *use = payload;
    int32_t *elements = nde_task_elements(task, use->array, use->dtype);
    if (elements)
        elements[0] = 9;
    return NDE_OK;
}

START_TEST(the_checked_accessor_fails_the_task_for_a_wrong_dtype_or_array)
{
    nde_scope *s = open_scope_in_mode(_i);
    nde_array *x = cpu_ramp(s, 0, 1, 1), *other = cpu_ramp(s, 0, 1, 1);
    nde_push(s, set_first_if_allowed, &(typed_use){x, NDE_FLOAT32}, NULL, NULL, 0, &x, 1);
    nde_wait(s, x);
    expect_error(s, NDE_ERROR_DTYPE, "the array is int32, not float32");
    nde_push(s, set_first_if_allowed, &(typed_use){other, NDE_INT32}, NULL, NULL, 0, NULL, 0);
    nde_wait_all(s);
    expect_error(s, NDE_ERROR_ARGUMENT, "not one of the task's");
    nde_push(s, set_first_if_allowed, &(typed_use){other, NDE_INT32}, NULL, NULL, 0, &other, 1);
    expect_ramp(s, other, 9, 0);
    ck_assert_ptr_null(nde_task_elements(NULL, x, NDE_INT32));
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, the_checked_accessor_fails_the_task_for_a_wrong_dtype_or_array, 0, N_MODES);
    ignore_scheduling_variables();
    tcase_add_loop_test(tc, tasks_are_ordered_with_operators, 0, N_MODES);
    tcase_add_loop_test(tc, a_call_that_would_queue_or_wait_is_refused_inside_a_task, 0, N_MODES);
    tcase_add_loop_test(tc, the_payload_is_freed_once_whatever_happens, 0, N_MODES);
    if (test_device() != NDE_CPU) {
        tcase_add_test(tc, a_task_refuses_device_arrays);
        return;
    }
    tcase_add_loop_test(tc, a_task_reads_and_writes_fusions_and_arrays_never_written, 0, N_MODES);
    tcase_add_loop_test(tc, each_view_of_one_storage_has_its_own_data, 0, N_MODES);
    tcase_add_loop_test(tc, an_array_named_twice_is_written, 0, N_MODES);
    tcase_add_loop_test(tc, a_task_takes_many_arrays, 0, N_MODES);
    tcase_add_loop_test(tc, task_data_is_null_for_any_other_array, 0, N_MODES);
    tcase_add_loop_test(tc, a_task_runs_on_a_worker_or_in_synchronous_mode_on_the_caller, 0, N_MODES);
    tcase_add_test(tc, a_waiting_caller_leaves_a_task_to_the_busy_worker);
    tcase_add_loop_test(tc, a_failure_carries_its_status_and_a_copy_of_its_message, 0, N_MODES);
    tcase_add_loop_test(tc, a_bare_status_is_a_failure_with_a_message, 0, N_MODES);
    tcase_add_loop_test(tc, a_number_that_is_no_status_is_a_failure_too, 0, N_MODES);
    tcase_add_loop_test(tc, free_payload_may_need_something_that_a_waiter_holds, 1, 3);
    tcase_add_loop_test(tc, later_tasks_run_while_every_worker_is_inside_free_payload, 1, 3);
}

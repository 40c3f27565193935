/* What keeps an engine alive, how it ends, and what belongs to which engine. */
#include "support/engines.h"
#include "support/gate.h"
#include "support/harness.h"
#include "support/ramp.h"

#include <unistd.h>

START_TEST(an_array_outlives_its_scope)
{
    nde_engine_config config = config_of_mode(_i);
    nde_engine *engine = create_engine(&config);
    nde_scope *first = open_scope(engine), *second = open_scope(engine);
    nde_engine_release(engine);
    nde_array *kept = nde_retain(plus(first, ramp(first, 0, 1, engine_modes[_i].count), 1));

    close_scope(first);

    expect_ramp(second, scaled(second, kept, 2), 2, 2);
    nde_release(kept);
    close_scope(second);
}
END_TEST

/* Only the sanitizers can see most ways for this to go wrong. */
START_TEST(an_array_can_be_its_engines_last_reference)
{
    int64_t n = engine_modes[_i / 3].count;
    nde_scope *s = open_scope_in_mode(_i / 3);
    nde_array *x = ramp(s, 0, 1, n);
    nde_array *stored_view_or_fusion[] = {x, reversed(s, x), plus(s, x, 1)};
    nde_array *kept = nde_retain(stored_view_or_fusion[_i % 3]);

    close_scope(s);

    ck_assert_int_eq(nde_shape(kept)[0], n);
    nde_release(kept);
}
END_TEST

START_TEST(a_weak_scalar_is_valid_on_any_engine)
{
    nde_scope *maker = open_scope_in_mode(_i), *user = open_scope_in_mode(_i);
    nde_array *seven = nde_retain(nde_int(maker, 7));
    close_scope(maker);

    expect_ramp(user, nde_add(user, ramp(user, 0, 1, engine_modes[_i].count), seven), 7, 1);

    nde_release(seven);
    close_scope(user);
}
END_TEST

typedef struct witness {
    nde_array *array;
    int32_t last_element;
    long thread;
    counter freed;
} witness;

static nde_status look_at_last_element(nde_task *task, void *payload)
{
    witness *w = payload;
    const int32_t *values = nde_task_data(task, w->array);
    w->last_element = values[nde_size(w->array) - 1];
    w->thread = current_thread_id();
    return NDE_OK;
}

static void free_witness(void *payload)
{
    witness *w = payload;
    counter_raise(&w->freed);
}

START_TEST(queued_work_finishes_and_the_workers_end_after_the_last_release)
{
    int64_t n = engine_modes[_i].count;
    nde_scope *s = open_scope_in_mode(_i);
    gate g = {0};
    witness w = {.array = nde_to_device(s, plus(s, gated_ramp(s, &g, n), 5), NDE_CPU, 0)};
    nde_push(s, look_at_last_element, &w, free_witness, &w.array, 1, NULL, 0);

    close_scope(s); /* From here on, only the queued work holds the engine. */
    gate_open(&g);

    counter_await(&w.freed, 1);
    ck_assert_int_eq(w.last_element, n + 4);
    while (thread_state(w.thread) != 0)
        usleep(1000);
}
END_TEST

static void release_array(void *array)
{
    nde_release(array);
}

static nde_status note_thread(nde_task *task, void *payload)
{
    (void)task;
    *(long *)payload = current_thread_id();
    return NDE_OK;
}

static nde_status do_nothing(nde_task *task, void *payload)
{
    (void)task;
    (void)payload;
    return NDE_OK;
}

START_TEST(free_payload_can_drop_the_last_reference)
{
    nde_scope *s = open_scope_with_threads(_i);
    nde_array *x = cpu_ramp(s, 0, 1, SMALL);
    long worker = 0;
    nde_push(s, note_thread, &worker, NULL, NULL, 0, &x, 1);
    nde_wait(s, x);
    gate g = {0};
    hold_as_writer(s, &g, x);
    nde_push(s, do_nothing, nde_retain(ramp(s, 0, 1, SMALL)), release_array, &x, 1, NULL, 0);

    close_scope(s);
    gate_open(&g);

    while (thread_state(worker) != 0)
        usleep(1000);
}
END_TEST

static void add_foreign(nde_scope *s, nde_array *own, nde_array *foreign)
{
    nde_add(s, own, foreign);
}

static void assign_from_foreign(nde_scope *s, nde_array *own, nde_array *foreign)
{
    nde_assign(s, own, foreign);
}

static void assign_to_foreign(nde_scope *s, nde_array *own, nde_array *foreign)
{
    nde_assign(s, foreign, own);
}

static void take_foreign(nde_scope *s, nde_array *own, nde_array *foreign)
{
    nde_take(s, own, foreign, 0);
}

static void multiply_foreign(nde_scope *s, nde_array *own, nde_array *foreign)
{
    nde_matmul(s, foreign, own);
}

START_TEST(arrays_of_another_engine_are_refused)
{
    static void (*const mixes[])(nde_scope *, nde_array *, nde_array *) = {
        add_foreign, assign_from_foreign, assign_to_foreign, take_foreign, multiply_foreign,
    };
    int64_t n = engine_modes[_i].count;
    nde_scope *s = open_scope_in_mode(_i), *other = open_scope_in_mode(_i);
    nde_array *own = ramp(s, 5, 1, n), *foreign = scaled(other, ramp(other, 0, 1, n), 1);
    int32_t element = 0;

    for (int i = 0; i < COUNT(mixes); i++) {
        mixes[i](s, own, foreign);
        expect_error(s, NDE_ERROR_ARGUMENT, "engine");
    }
    nde_sum(s, foreign, NDE_ALL_AXES, false);
    expect_error(s, NDE_ERROR_ARGUMENT, "engine");
    NDE_READ(s, part(other, foreign, 0, 1), &element, 1);
    expect_error(s, NDE_ERROR_ARGUMENT, "engine");
    write_ramp(s, foreign, 9, 9);
    expect_error(s, NDE_ERROR_ARGUMENT, "engine");
    nde_start(s, foreign);
    expect_error(s, NDE_ERROR_ARGUMENT, "engine");
    nde_wait(s, foreign);
    expect_error(s, NDE_ERROR_ARGUMENT, "engine");
    nde_clear_failure(s, foreign);
    expect_error(s, NDE_ERROR_ARGUMENT, "engine");
    push_increment(s, cpu_ramp(other, 0, 1, n));
    expect_error(s, NDE_ERROR_ARGUMENT, "engine");

    expect_ramp(s, own, 5, 1);
    expect_ramp(other, foreign, 0, 1);
    close_scope(s);
    close_scope(other);
}
END_TEST

START_TEST(a_blocked_engine_does_not_hold_up_another)
{
    nde_scope *blocked = open_scope_with_threads(1), *s = open_scope_with_threads(1);
    gate g = {0};
    hold_worker(blocked, &g);
    counter_await(&g.entered, 1);
    nde_array *x = cpu_ramp(s, 0, 1, SMALL);

    push_increment(s, x);
    nde_wait_all(s);

    expect_ramp(s, x, 1, 1);
    gate_open(&g);
    nde_wait_all(blocked);
    close_scope(blocked);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    ignore_scheduling_variables();
    tcase_add_loop_test(tc, an_array_outlives_its_scope, 0, N_MODES);
    tcase_add_loop_test(tc, an_array_can_be_its_engines_last_reference, 0, 3 * N_MODES);
    tcase_add_loop_test(tc, a_weak_scalar_is_valid_on_any_engine, 0, N_MODES);
    tcase_add_loop_test(tc, queued_work_finishes_and_the_workers_end_after_the_last_release, FIRST_ASYNCHRONOUS_MODE,
                        N_MODES);
    tcase_add_loop_test(tc, free_payload_can_drop_the_last_reference, 1, 4);
    tcase_add_loop_test(tc, arrays_of_another_engine_are_refused, 0, N_MODES);
    tcase_add_test(tc, a_blocked_engine_does_not_hold_up_another);
}

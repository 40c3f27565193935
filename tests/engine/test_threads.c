/* Many calling threads, and state that must not be a thread's. */
#include "support/engines.h"
#include "support/gate.h"
#include "support/harness.h"
#include "support/ramp.h"

#include <fenv.h>

enum { CALLERS = 6 };

static int rounds(void)
{
    if (test_device() != NDE_CPU)
        return 10;
    return SANITIZED ? 40 : 150;
}

typedef struct caller {
    nde_scope *scope;
    nde_array *a, *b;
    counter *arrived;
    int index, wrong_results;
} caller;

/* Runs `work` on CALLERS threads at once, each with its own scope. */
static void run_callers(nde_engine *engine, void (*work)(void *), nde_array *a, nde_array *b)
{
    counter arrived = {0};
    caller callers[CALLERS];
    side_thread threads[CALLERS];
    for (int i = 0; i < CALLERS; i++) {
        callers[i] = (caller){open_scope(engine), a, b, &arrived, i, 0};
        side_thread_start(&threads[i], work, &callers[i]);
    }
    for (int i = 0; i < CALLERS; i++)
        side_thread_join(&threads[i]);
    for (int i = 0; i < CALLERS; i++) {
        close_scope(callers[i].scope);
        ck_assert_int_eq(callers[i].wrong_results, 0);
    }
}

static void start_together(caller *c)
{
    counter_raise(c->arrived);
    counter_await(c->arrived, CALLERS);
}

static nde_status increment_both(nde_task *task, void *payload)
{
    nde_array **pair = payload;
    ++*(int32_t *)nde_task_data(task, pair[0]);
    ++*(int32_t *)nde_task_data(task, pair[1]);
    return NDE_OK;
}

static void push_in_own_order(void *argument)
{
    caller *c = argument;
    nde_array *pair[] = {c->index % 2 ? c->a : c->b, c->index % 2 ? c->b : c->a};
    start_together(c);
    for (int round = 0; round < rounds(); round++) {
        nde_push(c->scope, increment_both, pair, NULL, NULL, 0, pair, 2);
        /* One task changes both, so one operator never sees them differ. */
        nde_array *difference = nde_subtract(c->scope, pair[0], pair[1]);
        if (round % 4 == 0)
            c->wrong_results += !is_ramp(c->scope, difference, 0, 0);
        nde_scope_reset(c->scope);
    }
    nde_wait(c->scope, c->a);
}

START_TEST(tasks_pushed_in_opposite_orders_neither_deadlock_nor_interleave)
{
    nde_engine_config config = config_of_mode(_i);
    nde_engine *engine = create_engine(&config);
    nde_scope *s = open_scope(engine);
    nde_array *a = cpu_ramp(s, 0, 0, engine_modes[_i].count), *b = nde_copy(s, a);

    run_callers(engine, push_in_own_order, a, b);

    expect_ramp(s, part(s, a, 0, 1), CALLERS * rounds(), 0);
    expect_ramp(s, part(s, b, 0, 1), CALLERS * rounds(), 0);
    close_scope(s);
    nde_engine_release(engine);
}
END_TEST

/* Every write keeps both arrays ramps of step 1, so a torn read or write shows. */
static void assign_in_own_direction(void *argument)
{
    caller *c = argument;
    nde_scope *s = c->scope;
    nde_array *from = c->index % 2 ? c->a : c->b, *to = c->index % 2 ? c->b : c->a;
    start_together(c);
    for (int round = 0; round < rounds(); round++) {
        nde_array *snapshot = plus(s, from, 1);
        if (round % 5 == 0)
            write_ramp(s, to, round, 1);
        else
            nde_assign(s, to, round % 2 ? snapshot : from);
        if (round % 3 == 0)
            c->wrong_results += !is_ramp(s, nde_subtract(s, snapshot, part(s, snapshot, 0, 1)), 0, 1);
        nde_scope_reset(s);
    }
}

START_TEST(assignments_in_opposite_directions_are_never_torn)
{
    nde_engine_config config = config_of_mode(_i);
    nde_engine *engine = create_engine(&config);
    nde_scope *s = open_scope(engine);
    int64_t n = engine_modes[_i].count;

    run_callers(engine, assign_in_own_direction, ramp(s, 0, 1, n), ramp(s, 50, 1, n));

    close_scope(s);
    nde_engine_release(engine);
}
END_TEST

static void count_in_own_element(void *argument)
{
    caller *c = argument;
    start_together(c);
    for (int round = 0; round < rounds(); round++) {
        nde_array *own = part(c->scope, c->a, c->index, c->index + 1);
        nde_array *whole = plus(c->scope, c->a, 0);
        nde_assign(c->scope, own, plus(c->scope, own, 1));
        if (round % 8 == 0)
            c->wrong_results += !is_ramp(c->scope, part(c->scope, whole, c->index, c->index + 1), round, 0);
        nde_scope_reset(c->scope);
    }
}

START_TEST(each_thread_sees_its_own_calls_in_order)
{
    nde_engine_config config = config_of_mode(_i);
    nde_engine *engine = create_engine(&config);
    nde_scope *s = open_scope(engine);
    nde_array *counts = ramp(s, 0, 0, engine_modes[_i].count);

    run_callers(engine, count_in_own_element, counts, NULL);

    expect_ramp(s, part(s, counts, 0, CALLERS), rounds(), 0);
    close_scope(s);
    nde_engine_release(engine);
}
END_TEST

static void use_shared_fusion(void *argument)
{
    caller *c = argument;
    nde_scope *s = c->scope;
    start_together(c);
    switch (c->index) {
    case 0:
        write_ramp(s, c->a, 0, 0);
        break;
    case 1:
        nde_assign(s, part(s, c->a, 1, 3), nde_int(s, 9));
        break;
    case 2:
        c->wrong_results += !is_ramp(s, nde_min(s, c->b, NDE_ALL_AXES, false), 1, 0);
        break;
    case 3:
        c->wrong_results += !is_ramp(s, plus(s, c->b, 1), 2, 2);
        break;
    case 4:
        nde_wait_all(s);
        break;
    }
    c->wrong_results += !is_ramp(s, c->b, 1, 2);
}

START_TEST(threads_share_a_fusion_while_its_operand_is_written)
{
    nde_engine_config config = config_of_mode(_i);
    nde_engine *engine = create_engine(&config);
    nde_scope *s = open_scope(engine);

    for (int round = 0; round < rounds() / 5; round++) {
        nde_array *x = ramp(s, 0, 1, engine_modes[_i].count);
        run_callers(engine, use_shared_fusion, x, plus(s, scaled(s, x, 2), 1));
        nde_scope_reset(s);
    }

    close_scope(s);
    nde_engine_release(engine);
}
END_TEST

static void add_one(void *argument)
{
    caller *c = argument;
    c->a = plus(c->scope, c->a, 1);
}

static void add_mismatched(void *argument)
{
    caller *c = argument;
    nde_add(c->scope, c->a, ramp(c->scope, 0, 1, 5));
}

static void run_on_new_thread(void (*run)(void *), caller *c)
{
    side_thread thread;
    side_thread_start(&thread, run, c);
    side_thread_join(&thread);
}

START_TEST(a_scope_moves_between_threads_with_its_handles_device_and_error)
{
    nde_scope *s = open_scope_in_mode(_i);
    caller c = {.scope = s, .a = ramp(s, 0, 1, engine_modes[_i].count)};

    for (int hop = 0; hop < 4; hop++)
        run_on_new_thread(add_one, &c);
    run_on_new_thread(add_mismatched, &c);

    expect_error(s, NDE_ERROR_SHAPE, "(5)");
    expect_ramp(s, c.a, 4, 1);
    close_scope(s);
}
END_TEST

enum { N_INEXACT = 6 };

/* Results whose last bits would follow the rounding mode, each as float64. */
static void compute_inexact(int mode, double results[N_INEXACT][SMALL])
{
    nde_scope *s = open_scope_in_mode(mode);
    int64_t n = engine_modes[mode].count;
    nde_array *odd = ramp(s, 16777217, 2, n), *x = nde_astype(s, ramp(s, 1, 1, n), NDE_FLOAT32);
    nde_array *thirds = nde_divide(s, x, nde_float(s, 3));
    nde_array *arrays[N_INEXACT] = {
        nde_multiply(s, thirds, nde_float(s, 0.7)),
        nde_astype(s, odd, NDE_FLOAT32),
        nde_round(s, nde_divide(s, x, nde_float(s, 2))),
        nde_tanh(s, nde_sqrt(s, thirds)),
        nde_astype(s, thirds, NDE_FLOAT16),
        nde_add(s, nde_sum(s, thirds, NDE_ALL_AXES, false), x),
    };
    for (int i = 0; i < N_INEXACT; i++)
        NDE_READ(s, part(s, nde_astype(s, arrays[i], NDE_FLOAT64), 0, SMALL), results[i], SMALL);
    close_scope(s);
}

START_TEST(the_callers_rounding_mode_changes_nothing_and_is_kept)
{
    static const int directions[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    double want[N_INEXACT][SMALL], got[N_INEXACT][SMALL];
    compute_inexact(_i, want);

    for (int d = 0; d < COUNT(directions); d++) {
        /* The engine is made under this mode too, since threads inherit it. */
        fesetround(directions[d]);
        volatile float one = 1, three = 3, third_before = one / three;
        compute_inexact(_i, got);
        /* fegetround alone would miss a change to the vector unit's mode. */
        volatile float third_after = one / three;
        int kept = fegetround();
        fesetround(FE_TONEAREST);

        ck_assert_int_eq(kept, directions[d]);
        ck_assert(third_after == third_before);
        for (int i = 0; i < N_INEXACT; i++)
            for (int j = 0; j < SMALL; j++)
                ck_assert_msg(got[i][j] == want[i][j], "direction %d, result %d: [%d] is %a, not %a", d, i, j,
                              got[i][j], want[i][j]);
    }
}
END_TEST

void add_tests(TCase *tc)
{
    ignore_scheduling_variables();
    tcase_add_loop_test(tc, assignments_in_opposite_directions_are_never_torn, 0, N_MODES);
    tcase_add_loop_test(tc, each_thread_sees_its_own_calls_in_order, 0, N_MODES);
    tcase_add_loop_test(tc, threads_share_a_fusion_while_its_operand_is_written, 0, N_MODES);
    tcase_add_loop_test(tc, a_scope_moves_between_threads_with_its_handles_device_and_error, 0, N_MODES);
    tcase_add_loop_test(tc, the_callers_rounding_mode_changes_nothing_and_is_kept, 0, N_MODES);
    if (test_device() == NDE_CPU)
        tcase_add_loop_test(tc, tasks_pushed_in_opposite_orders_neither_deadlock_nor_interleave, 0, N_MODES);
}

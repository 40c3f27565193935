/* Forks from any thread, with work in every state. */
#include "host.h"

enum { SIDE = 96, N_THREADS = 4 };

#ifdef __SANITIZE_THREAD__
const char *__tsan_default_options(void); // NOLINT(bugprone-reserved-identifier)
const char *__tsan_default_options(void)  // NOLINT(bugprone-reserved-identifier)
{
    return "die_after_fork=0";
}
#endif

static nde_scope *open_in_mode(int mode)
{
    nde_engine_config config = config_of_mode(mode);
    return open_cpu_scope(&config);
}

/* A sanitizer's own allocator may be locked for good in a child, unless the other threads were asleep. */
static pid_t fork_safely(void)
{
    if (SANITIZED)
        await_sleep_of_other_threads();
    return fork_with_alarm();
}

/* ThreadSanitizer cannot follow a thread that a child starts on the stack of one of its parent's. */
static void end_unless_threads_can_start(void)
{
    if (THREAD_SANITIZED)
        _exit(0);
}

typedef struct forker {
    nde_engine *engine;
    bool failed;
} forker;

static void compute_and_fork(void *argument)
{
    forker *f = argument;
    nde_scope *s = nde_scope_open(f->engine);
    for (int round = 0; round < (SANITIZED ? 4 : 50); round++) {
        nde_array *y = scaled(s, nde_ones(s, NDE_FLOAT32, NDE_SHAPE(SANITIZED ? 1 << 16 : 1 << 18)), 3);
        nde_start(s, y);
        pid_t child = fork_with_alarm();
        if (child == 0)
            _exit(SANITIZED || round % 5 || is_all(s, y, 3) ? 0 : 1);
        f->failed |= status_of(child) != 0 || !is_all(s, y, 3);
        nde_scope_reset(s);
    }
    nde_scope_close(s);
}

START_TEST(threads_that_make_arrays_can_all_fork)
{
    nde_engine_config config = config_of_mode(_i ? 3 : 0);
    nde_engine *engine = create_engine(&config);
    side_thread threads[N_THREADS];
    forker forkers[N_THREADS];
    for (int i = 0; i < N_THREADS; i++) {
        forkers[i] = (forker){engine, false};
        side_thread_start(&threads[i], compute_and_fork, &forkers[i]);
    }
    for (int i = 0; i < N_THREADS; i++) {
        side_thread_join(&threads[i]);
        ck_assert(!forkers[i].failed);
    }
    nde_engine_release(engine);
}
END_TEST

/* Each of its writes sets all of `uniform` to one value. */
typedef struct churn {
    nde_engine *engine;
    nde_array *uniform, *ones;
    atomic_bool stops, failed;
} churn;

static void churn_on(void *argument)
{
    churn *c = argument;
    nde_scope *s = nde_scope_open(c->engine);
    for (int round = 0; !c->stops; round++) {
        nde_array *product = nde_matmul(s, c->ones, c->ones);
        nde_assign(s, c->uniform, round % 2 ? product : plus(s, nde_minimum(s, c->uniform, product), 1));
        nde_sort(s, cpu_ramp(s, 9, -1, round % 2 ? SMALL : LARGE), 0, false);
        c->failed |= !is_all(s, product, SIDE);
        nde_empty_cache(s);
        nde_scope_reset(s);
    }
    nde_scope_close(s);
}

START_TEST(a_child_finishes_what_was_in_flight_and_sees_no_torn_write)
{
    nde_engine_config config = config_of_mode(_i);
    churn c = {.engine = create_engine(&config)};
    nde_scope *s = nde_scope_open(c.engine), *round = nde_scope_open(c.engine);
    c.ones = nde_ones(s, NDE_FLOAT32, NDE_SHAPE(SIDE, SIDE));
    c.uniform = nde_zeros(s, NDE_FLOAT32, NDE_SHAPE(SIDE, SIDE));
    nde_wait(s, c.uniform);
    side_thread threads[2];
    for (int i = 0; i < COUNT(threads); i++)
        side_thread_start(&threads[i], churn_on, &c);

    for (int i = 0; i < (SANITIZED ? 2 : 8); i++) {
        nde_array *pending = nde_matmul(round, nde_matmul(round, c.ones, c.ones), c.ones);
        pid_t child = fork_with_alarm();
        if (child == 0 && !SANITIZED) {
            REQUIRE(is_all(s, pending, SIDE * SIDE));
            REQUIRE(is_all(s, nde_subtract(s, c.uniform, nde_max(s, c.uniform, NDE_ALL_AXES, false)), 0));
            REQUIRE(nde_assign(s, c.uniform, c.ones) == NDE_OK && nde_wait_all(s) == NDE_OK);
        }
        if (child == 0)
            _exit(0);
        ck_assert_int_eq(status_of(child), 0);
        ck_assert(is_all(round, pending, SIDE * SIDE));
        nde_scope_reset(round);
    }
    c.stops = true;
    for (int i = 0; i < COUNT(threads); i++)
        side_thread_join(&threads[i]);
    ck_assert(!c.failed);
    close_scope(round);
    close_scope(s);
    nde_engine_release(c.engine);
}
END_TEST

static nde_status do_nothing(nde_task *task, void *payload)
{
    (void)task, (void)payload;
    return NDE_OK;
}

static void count_call(void *payload)
{
    ++*(atomic_int *)payload;
}

START_TEST(what_awaits_a_task_fails_in_the_child_alone)
{
    int64_t n = engine_modes[_i].count;
    nde_scope *s = open_in_mode(_i);
    static atomic_int n_freed;
    gate g = {0};
    n_freed = 0;
    nde_array *held = cpu_ramp(s, 0, 1, n), *only_read = cpu_ramp(s, 5, 1, n), *behind = cpu_ramp(s, 0, 1, n);
    nde_push(s, wait_at_gate, &g, NULL, &only_read, 1, &held, 1);
    nde_push(s, do_nothing, &n_freed, count_call, &held, 1, &behind, 1);
    nde_array *derived = plus(s, held, 1);
    write_ramp(s, only_read, 7, 1);
    counter_await(&g.entered, 1);

    pid_t child = fork_safely();
    if (child == 0) {
        end_unless_threads_can_start();
        REQUIRE(!is_ramp(s, derived, 1, 1) && fails_with(s, NDE_ERROR_TASK, "forked"));
        REQUIRE(!is_ramp(s, behind, 0, 1) && fails_with(s, NDE_ERROR_TASK, "forked"));
        REQUIRE(is_ramp(s, only_read, 7, 1));
        REQUIRE(push_increment(s, only_read) == NDE_OK && is_ramp(s, only_read, 8, 1));
        REQUIRE(write_ramp(s, held, 3, 1) == NDE_OK && is_ramp(s, held, 3, 1));
        REQUIRE(nde_scope_close(s) == NDE_OK && nde_shutdown(NULL, 0) == NDE_OK && n_freed == 0);
        _exit(0);
    }
    ck_assert_int_eq(status_of(child), 0);
    gate_open(&g);
    expect_ramp(s, derived, 1, 1);
    expect_ramp(s, behind, 0, 1);
    close_scope(s);
    while (n_freed == 0)
        usleep(100);
}
END_TEST

typedef struct blocked_call {
    nde_scope *s;
    nde_array *target, *source;
    gate *g;
} blocked_call;

static void hold_source(void *argument)
{
    blocked_call *call = argument;
    hold_as_writer(call->s, call->g, call->source);
}

static void assign_source(void *argument)
{
    blocked_call *call = argument;
    nde_assign(call->s, call->target, call->source);
}

/* In a synchronous engine, each call's work lives on its own thread's stack. */
START_TEST(another_threads_unfinished_call_never_happens_in_the_child)
{
    nde_engine_config config = config_of_mode(0);
    nde_engine *engine = create_engine(&config);
    nde_scope *s = nde_scope_open(engine);
    gate g = {0};
    nde_array *source = cpu_ramp(s, 1, 1, SMALL), *written = cpu_ramp(s, 0, 2, SMALL);
    nde_array *unwritten = nde_create(s, NDE_SHAPE(SMALL), NDE_CPU, 0, true, NDE_INT32);
    blocked_call calls[] = {{nde_scope_open(engine), NULL, source, &g},
                            {nde_scope_open(engine), written, source, NULL},
                            {nde_scope_open(engine), unwritten, source, NULL}};
    side_thread threads[COUNT(calls)];
    for (int i = 0; i < COUNT(calls); i++) {
        side_thread_start(&threads[i], i ? assign_source : hold_source, &calls[i]);
        counter_await(&g.entered, 1);
        ck_assert(side_thread_blocks(&threads[i]));
    }

    pid_t child = fork_safely();
    if (child == 0) {
        REQUIRE(is_ramp(s, written, 0, 2));
        REQUIRE(!is_ramp(s, source, 1, 1) && fails_with(s, NDE_ERROR_TASK, "forked"));
        REQUIRE(is_ramp(s, unwritten, 0, 0) || fails_with(s, NDE_ERROR_TASK, "forked"));
        REQUIRE(nde_wait_all(s) == NDE_OK);
        _exit(0);
    }
    ck_assert_int_eq(status_of(child), 0);
    gate_open(&g);
    for (int i = 0; i < COUNT(calls); i++) {
        side_thread_join(&threads[i]);
        close_scope(calls[i].s);
    }
    expect_ramp(s, written, 1, 1);
    expect_ramp(s, unwritten, 1, 1);
    close_scope(s);
    nde_engine_release(engine);
}
END_TEST

typedef struct inner_fork {
    nde_scope *s; /* for the child */
    nde_array *a;
    int status;
    counter done;
} inner_fork;

static void *finish_child(void *argument)
{
    inner_fork *f = argument;
    REQUIRE(is_ramp(f->s, f->a, 0, 1) && push_increment(f->s, f->a) == NDE_OK && is_ramp(f->s, f->a, 1, 1));
    _exit(0);
}

/* The child returns into the library, while a thread of its own uses the engine. */
static void fork_in_callback(void *payload)
{
    inner_fork *f = payload;
    pid_t child = fork_safely();
    if (child == 0) {
        end_unless_threads_can_start();
        pthread_t thread;
        REQUIRE(pthread_create(&thread, NULL, finish_child, f) == 0);
        return;
    }
    f->status = status_of(child);
    counter_raise(&f->done);
}

static nde_status fork_in_task(nde_task *task, void *payload)
{
    (void)task;
    fork_in_callback(payload);
    return NDE_OK;
}

START_TEST(a_task_or_a_callback_can_fork)
{
    nde_engine_config config = config_with_threads(1);
    nde_engine *engine = create_engine(&config);
    nde_scope *s = nde_scope_open(engine);
    inner_fork f = {.s = nde_scope_open(engine), .a = cpu_ramp(s, 0, 1, LARGE), .status = -1};
    static int32_t lent[SMALL];
    gate g = {0};

    if (_i == 0) {
        nde_push(s, fork_in_task, &f, NULL, NULL, 0, &f.a, 1);
    } else if (_i == 1) {
        nde_push(s, do_nothing, &f, fork_in_callback, NULL, 0, &f.a, 1);
    } else {
        nde_array *wrapped = nde_wrap(s, lent, SMALL, NDE_INT32, NDE_SHAPE(SMALL), NDE_ASYNC, fork_in_callback, &f);
        hold_as_reader(s, &g, wrapped);
        nde_drop(s, wrapped);
        gate_open(&g);
    }
    ck_assert_int_eq(nde_scope_status(s), NDE_OK);
    counter_await(&f.done, 1);

    ck_assert_int_eq(f.status, 0);
    expect_ramp(s, f.a, 0, 1);
    close_scope(f.s);
    close_scope(s);
    nde_engine_release(engine);
}
END_TEST

/* One of the library's threads is stopped in a callback, which the fork must not wait for. */
static struct {
    gate g;
    bool forks_there;
    counter n_callbacks, n_engines_ended, n_children_ended;
    int status;
} stop;

static void count_callback(void *unused)
{
    (void)unused;
    counter_raise(&stop.n_callbacks);
}

static void count_ended_engine(void *unused)
{
    (void)unused;
    counter_raise(&stop.n_engines_ended);
}

/* The callback that was queued behind the stopped one runs, and that one does not run again. */
static void *shut_child_down(void *unused)
{
    (void)unused;
    REQUIRE(nde_shutdown(NULL, 0) == NDE_OK);
    REQUIRE(counter_value(&stop.n_callbacks) == 1 && counter_value(&stop.g.entered) == 1);
    REQUIRE(counter_value(&stop.n_engines_ended) == 1);
    _exit(0);
}

static void stop_at_gate(void *unused)
{
    (void)unused;
    wait_at_gate(NULL, &stop.g);
    if (!stop.forks_there)
        return;
    pid_t child = fork_safely();
    if (child == 0) {
        end_unless_threads_can_start();
        pthread_t thread;
        REQUIRE(pthread_create(&thread, NULL, shut_child_down, NULL) == 0);
        return;
    }
    stop.status = status_of(child);
    counter_raise(&stop.n_children_ended);
}

/* The last reference falls to a task, so the callback goes to a thread of its own. */
static void release_on_another_thread(nde_scope *s, int32_t *lent, void (*release)(void *))
{
    gate g = {0};
    nde_array *wrapped = nde_wrap(s, lent, 1, NDE_INT32, NDE_SHAPE(1), NDE_ASYNC, release, NULL);
    hold_as_reader(s, &g, wrapped);
    nde_drop(s, wrapped);
    gate_open(&g);
    ck_assert_int_eq(nde_wait_all(s), NDE_OK);
}

START_TEST(a_child_shuts_down_though_a_thread_was_in_a_callback)
{
    enum { CLOSES_BEFORE, CLOSES_IN_CHILD, FORKS_THERE };
    const int order = _i / 2;
    const bool is_in_release = _i % 2;
    static int32_t lent[2];
    nde_engine_config config = config_with_threads(2);
    config.release_allocator = count_ended_engine;
    nde_scope *s = open_cpu_scope(&config);
    stop.forks_there = order == FORKS_THERE;

    if (is_in_release)
        release_on_another_thread(s, &lent[0], stop_at_gate);
    else
        nde_push(s, do_nothing, NULL, stop_at_gate, NULL, 0, NULL, 0);
    counter_await(&stop.g.entered, 1);
    release_on_another_thread(s, &lent[1], count_callback);
    counter_await(&stop.n_callbacks, !is_in_release);
    if (order != CLOSES_IN_CHILD)
        close_scope(s);

    if (order != FORKS_THERE) {
        pid_t child = fork_safely();
        if (child == 0) {
            end_unless_threads_can_start();
            REQUIRE(order == CLOSES_BEFORE || nde_scope_close(s) == NDE_OK);
            shut_child_down(NULL);
        }
        stop.status = status_of(child);
    }
    gate_open(&stop.g);
    counter_await(&stop.n_children_ended, stop.forks_there);
    ck_assert_int_eq(stop.status, 0);
    if (order == CLOSES_IN_CHILD)
        close_scope(s);
    ck_assert_int_eq(nde_shutdown(NULL, 0), NDE_OK);
    ck_assert_int_eq(counter_value(&stop.n_callbacks), 1);
    ck_assert_int_eq(counter_value(&stop.n_engines_ended), 1);
}
END_TEST

/* The fork meets workers that are ending operators and tasks, and a thread that is starting for a callback. */
START_TEST(a_child_shuts_down_whatever_the_threads_were_doing)
{
    static int32_t lent[LARGE];
    static atomic_int n_calls;
    nde_engine_config config = config_with_threads(3);
    config.grain = 2;
    nde_scope *s = open_cpu_scope(&config);
    for (int round = 0; round < (SANITIZED ? 2 : 100); round++) {
        nde_array *a = nde_wrap(s, lent, LARGE, NDE_INT32, NDE_SHAPE(LARGE), NDE_ASYNC, count_call, &n_calls);
        nde_array *sum = nde_sum(s, a, NDE_ALL_AXES, false);
        nde_drop(s, a);
        nde_push(s, do_nothing, &n_calls, count_call, NULL, 0, NULL, 0);
        if (round % 2)
            nde_wait(s, sum);
        pid_t child = fork_safely();
        if (child == 0) {
            end_unless_threads_can_start();
            nde_scope_close(s);
            _exit(nde_shutdown(NULL, 0));
        }
        ck_assert_int_eq(status_of(child), 0);
        ck_assert_int_eq(nde_wait_all(s), NDE_OK);
        nde_scope_reset(s);
    }
    close_scope(s);
}
END_TEST

START_TEST(what_awaits_a_gpu_fails_in_the_child_and_the_cpu_works)
{
    nde_scope *s = open_scope_in_mode(3);
    gate g = {0};
    nde_array *on_cpu = cpu_ramp(s, 0, 1, LARGE), *on_gpu = ramp(s, 0, 1, LARGE);
    hold_as_reader(s, &g, on_cpu);
    nde_assign(s, on_cpu, plus(s, on_cpu, 1));
    nde_array *round_trip = nde_to_device(s, nde_to_device(s, on_cpu, NDE_CUDA, 0), NDE_CPU, 0);
    counter_await(&g.entered, 1);

    pid_t child = fork_safely();
    if (child == 0) {
        REQUIRE(!is_ramp(s, round_trip, 1, 1) && fails_with(s, NDE_ERROR_DEVICE, "forked"));
        REQUIRE(!is_ramp(s, plus(s, on_gpu, 1), 1, 1) && fails_with(s, NDE_ERROR_DEVICE, "forked"));
        REQUIRE(is_ramp(s, on_cpu, 1, 1));
        nde_scope_close(s);
        _exit(0);
    }
    ck_assert_int_eq(status_of(child), 0);
    gate_open(&g);
    expect_ramp(s, round_trip, 1, 1);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    ignore_scheduling_variables();
    setenv("CK_FORK", "yes", 1);
    if (test_device() == NDE_CUDA) {
        tcase_add_test(tc, what_awaits_a_gpu_fails_in_the_child_and_the_cpu_works);
        return;
    }
    tcase_add_loop_test(tc, threads_that_make_arrays_can_all_fork, 0, 2);
    tcase_add_loop_test(tc, a_child_finishes_what_was_in_flight_and_sees_no_torn_write, 1, N_MODES);
    tcase_add_loop_test(tc, what_awaits_a_task_fails_in_the_child_alone, FIRST_ASYNCHRONOUS_MODE, N_MODES);
    tcase_add_test(tc, another_threads_unfinished_call_never_happens_in_the_child);
    tcase_add_loop_test(tc, a_task_or_a_callback_can_fork, 0, 3);
    tcase_add_loop_test(tc, a_child_shuts_down_though_a_thread_was_in_a_callback, 0, 6);
    tcase_add_test(tc, a_child_shuts_down_whatever_the_threads_were_doing);
}

/* Exits with work queued, and explicit shutdowns. */
#include "host.h"

static nde_scope *lasting;
static nde_array *late;
static atomic_int n_tasks_run;

static nde_status count_run(nde_task *task, void *payload)
{
    (void)task, (void)payload;
    n_tasks_run++;
    return NDE_OK;
}

static void queue_products(void)
{
    nde_array *x = nde_ones(lasting, NDE_FLOAT32, NDE_SHAPE(256, 256));
    for (int i = 0; i < 100; i++)
        nde_matmul(lasting, x, x);
}

static void multiply_for_ever(void *unused)
{
    (void)unused;
    nde_scope *s = nde_scope_open(NULL);
    nde_array *x = nde_retain(nde_ones(s, NDE_FLOAT32, NDE_SHAPE(256, 256)));
    for (;; nde_scope_reset(s))
        if (nde_wait(s, nde_matmul(s, x, x)) == NDE_OK)
            n_tasks_run++;
}

static void leave_another_thread_computing(void)
{
    static side_thread thread;
    side_thread_start(&thread, multiply_for_ever, NULL);
    while (n_tasks_run == 0)
        usleep(100);
}

static nde_status call_exit(nde_task *task, void *payload)
{
    (void)task, (void)payload;
    exit(0);
}

static void exit_from_a_task(void)
{
    nde_push(lasting, call_exit, NULL, NULL, NULL, 0, NULL, 0);
    for (;;)
        pause();
}

static gate until_exit;

/* Runs after the library's own handler. */
static void use_the_engine_late(void)
{
    gate_open(&until_exit);
    await_sleep_of_other_threads();
    REQUIRE(n_tasks_run == 0);
    REQUIRE(is_ramp(lasting, late, 0, 1) && n_tasks_run == 1);
    nde_array *x = nde_ones(lasting, NDE_FLOAT32, NDE_SHAPE(64, 64));
    REQUIRE(is_all(lasting, nde_matmul(lasting, x, x), 64));
}

static void queue_a_task_behind_a_stuck_one(void)
{
    nde_scope_set_device(lasting, NDE_CPU, 0);
    late = cpu_ramp(lasting, 0, 1, LARGE);
    hold_as_writer(lasting, &until_exit, late);
    nde_push(lasting, count_run, NULL, NULL, NULL, 0, &late, 1);
    counter_await(&until_exit.entered, 1);
}

static void open_until_exit(void)
{
    gate_open(&until_exit);
}

static nde_status write_a_dot(nde_task *task, void *payload)
{
    (void)task, (void)payload;
    usleep(1000);
    return putchar('.') == EOF;
}

static void write_a_comma(void *payload)
{
    (void)payload;
    usleep(1000);
    fputs(",", stdout);
}

/* None can start before the exit has, and they need a result from the device under test. */
static void queue_tasks_that_write(void)
{
    nde_array *x = nde_to_device(lasting, plus(lasting, gated_ramp(lasting, &until_exit, LARGE), 1), NDE_CPU, 0);
    for (int i = 0; i < 40; i++)
        nde_push(lasting, write_a_dot, NULL, NULL, &x, 1, &x, 1);
    atexit(open_until_exit);
}

static void queue_a_clean_up(void)
{
    nde_push(lasting, write_a_dot, NULL, write_a_comma, NULL, 0, NULL, 0);
}

static nde_status exit_at_gate(nde_task *task, void *payload)
{
    wait_at_gate(task, payload);
    exit(0);
}

static void exit_from_the_only_worker(void)
{
    nde_engine_config config = config_with_threads(1);
    nde_scope_close(lasting);
    lasting = open_cpu_scope(&config);
    late = cpu_ramp(lasting, 0, 1, SMALL);
    nde_push(lasting, exit_at_gate, &until_exit, NULL, NULL, 0, &late, 1);
    nde_push(lasting, write_a_dot, NULL, NULL, &late, 1, NULL, 0);
    nde_push(lasting, write_a_dot, NULL, NULL, NULL, 0, NULL, 0);
    gate_open(&until_exit);
    for (;;)
        pause();
}

static int32_t lent_at_exit[8 * LARGE];

static void check_what_was_lent(void)
{
    REQUIRE(lent_at_exit[COUNT(lent_at_exit) - 1] == COUNT(lent_at_exit) - 1);
}

static void queue_a_write_to_shared_memory(void)
{
    const int64_t count = COUNT(lent_at_exit);
    nde_array *lent = nde_wrap(lasting, lent_at_exit, count, NDE_INT32, &count, 1, NDE_ASYNC, NULL, NULL);
    nde_assign(lasting, lent, nde_to_device(lasting, gated_ramp(lasting, &until_exit, count), NDE_CPU, 0));
    atexit(open_until_exit);
}

static const struct {
    void (*run)(void), (*at_exit)(void);
    const char *output;
} endings[] = {
    {queue_products, NULL, ""},
    {leave_another_thread_computing, NULL, ""},
    {exit_from_a_task, NULL, ""},
    {queue_tasks_that_write, NULL, "........................................"},
    {queue_a_clean_up, NULL, ".,"},
    {queue_a_write_to_shared_memory, check_what_was_lent, ""},
    {exit_from_the_only_worker, NULL,
     "ndengine: exiting with 1 unfinished task(s), which wait for the work that called exit\n."},
    {queue_a_task_behind_a_stuck_one, use_the_engine_late,
     "ndengine: exiting with 2 unfinished task(s), after 10 s in which none ended\n"},
};

START_TEST(exit_finishes_what_has_effects_and_neither_hangs_nor_crashes)
{
    FILE *output = tmpfile();
    fflush(stdout);
    pid_t child = fork_with_alarm();
    if (child == 0) {
        dup2(fileno(output), STDOUT_FILENO);
        dup2(fileno(output), STDERR_FILENO);
        if (endings[_i].at_exit)
            atexit(endings[_i].at_exit);
        lasting = nde_scope_open(NULL);
        REQUIRE(nde_scope_set_device(lasting, test_device(), 0) == NDE_OK);
        endings[_i].run();
        REQUIRE(nde_scope_status(lasting) == NDE_OK);
        exit(0);
    }
    int status = status_of(child);
    char text[2048] = "";
    ck_assert_int_ge(pread(fileno(output), text, sizeof text - 1, 0), 0);
    ck_assert_msg(strcmp(text, endings[_i].output) == 0 && status == 0, "status %d: %s", status, text);
    fclose(output);
}
END_TEST

static void release_slowly(void *count)
{
    usleep(2000);
    ++*(atomic_int *)count;
}

static void leave_work_behind(nde_scope *s, atomic_int *n_released)
{
    static int32_t lent[LARGE];
    nde_array *wrapped = nde_wrap(s, lent, LARGE, NDE_INT32, NDE_SHAPE(LARGE), NDE_ASYNC, release_slowly, n_released);
    nde_array *copy = nde_to_device(s, plus(s, ramp(s, 0, 1, LARGE), 1), NDE_CPU, 0);
    nde_push(s, count_run, n_released, release_slowly, &wrapped, 1, &copy, 1);
    close_scope(s);
}

START_TEST(a_shutdown_finishes_everything_and_the_library_starts_again)
{
    for (int round = 1; round <= 3; round++) {
        atomic_int n_released = 0;
        char message[128] = "?";
        leave_work_behind(open_scope(NULL), &n_released);
        leave_work_behind(open_scope_with_threads(3), &n_released);

        ck_assert_msg(nde_shutdown(message, sizeof message) == NDE_OK, "%s", message);

        ck_assert_str_eq(message, "");
        ck_assert_int_eq(n_tasks_run, 2 * round);
        ck_assert_int_eq(n_released, 4);
        /* The kernel may list a thread for a moment after it has been joined. */
        for (long id; find_threads("nde-", &id, 1);)
            usleep(100);
    }
    ck_assert_int_eq(nde_shutdown(NULL, 0), NDE_OK);
}
END_TEST

static nde_status shut_down_inside(nde_task *task, void *payload)
{
    (void)task, (void)payload;
    return nde_shutdown(NULL, 0);
}

START_TEST(a_shutdown_ends_nothing_while_something_is_held)
{
    char message[128];
    nde_scope *s = _i ? open_scope_in_mode(_i) : open_scope(NULL);
    nde_push(s, shut_down_inside, NULL, NULL, NULL, 0, NULL, 0);
    nde_wait_all(s);
    expect_error(s, NDE_ERROR_UNSUPPORTED, "task");
    nde_array *kept = nde_retain(ramp(s, 0, 1, SMALL));
    close_scope(s);

    ck_assert_int_eq(nde_shutdown(message, sizeof message), NDE_ERROR_ARGUMENT);

    ck_assert_ptr_nonnull(strstr(message, "1 engine is still held"));
    if (_i == 0) {
        s = open_scope(NULL);
        expect_ramp(s, kept, 0, 1);
        close_scope(s);
    }
    nde_release(kept);
    ck_assert_int_eq(nde_shutdown(NULL, 0), NDE_OK);
}
END_TEST

void add_tests(TCase *tc)
{
    ignore_scheduling_variables();
    setenv("CK_FORK", "yes", 1);
    tcase_add_loop_test(tc, exit_finishes_what_has_effects_and_neither_hangs_nor_crashes, 0, COUNT(endings));
    tcase_add_test(tc, a_shutdown_finishes_everything_and_the_library_starts_again);
    tcase_add_loop_test(tc, a_shutdown_ends_nothing_while_something_is_held, 0, 3);
}

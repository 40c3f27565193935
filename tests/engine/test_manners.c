/* How the library's threads behave in a host's process. */
#include "host.h"

#include <fenv.h>
#include <signal.h>

enum { N_WORKERS = 3 };

static nde_scope *open_with_all_workers(long *ids)
{
    nde_engine_config config = config_with_threads(N_WORKERS);
    nde_scope *s = open_cpu_scope(&config);
    gate g = {0};
    for (int i = 0; i < N_WORKERS; i++)
        hold_worker(s, &g);
    counter_await(&g.entered, N_WORKERS);
    gate_open(&g);
    ck_assert_int_eq(nde_wait_all(s), NDE_OK);
    ck_assert_int_eq(find_threads("nde-worker", ids, N_WORKERS + 1), N_WORKERS);
    return s;
}

static unsigned long long number_of(long id, const char *key, int base)
{
    char value[256];
    ck_assert(thread_status(id, key, value, sizeof value));
    return strtoull(value, NULL, base);
}

static unsigned long long count_wakeups(const long *ids)
{
    unsigned long long count = 0;
    for (int i = 0; i < N_WORKERS; i++)
        count += number_of(ids[i], "voluntary_ctxt_switches:", 10);
    return count;
}

START_TEST(idle_workers_sleep_and_never_wake)
{
    long ids[N_WORKERS + 1];
    nde_scope *s = open_with_all_workers(ids);
    await_sleep_of_other_threads();
    unsigned long long before = count_wakeups(ids);

    usleep(120000);

    ck_assert_uint_eq(count_wakeups(ids), before);
    for (int i = 0; i < N_WORKERS; i++)
        ck_assert_int_eq(thread_state(ids[i]), 'S');
    close_scope(s);
}
END_TEST

static nde_status note_mask(nde_task *task, void *mask)
{
    (void)task;
    pthread_sigmask(SIG_SETMASK, NULL, mask);
    return NDE_OK;
}

START_TEST(workers_block_signals_but_for_faults_and_the_caller_blocks_none)
{
    long ids[N_WORKERS + 1];
    nde_scope *s = open_with_all_workers(ids);
    sigset_t own, workers;
    nde_push(s, note_mask, &workers, NULL, NULL, 0, NULL, 0);
    nde_wait_all(s);
    pthread_sigmask(SIG_SETMASK, NULL, &own);

    static const int blocked[] = {SIGINT, SIGTERM, SIGHUP, SIGCHLD, SIGPIPE, SIGUSR1, SIGPROF, SIGALRM};
    for (int i = 0; i < COUNT(blocked); i++)
        ck_assert(sigismember(&workers, blocked[i]) && !sigismember(&own, blocked[i]));
    ck_assert(!sigismember(&workers, SIGSEGV) && !sigismember(&workers, SIGBUS));
    close_scope(s);
}
END_TEST

static nde_status note_rounding(nde_task *task, void *mode)
{
    (void)task;
    *(int *)mode = fegetround();
    return NDE_OK;
}

START_TEST(a_worker_does_not_inherit_the_rounding_of_the_caller_that_started_it)
{
    nde_engine_config config = config_with_threads(1);
    nde_scope *s = open_cpu_scope(&config);
    int mode = -1;
    fesetround(FE_UPWARD);

    nde_push(s, note_rounding, &mode, NULL, NULL, 0, NULL, 0);
    nde_wait_all(s);

    ck_assert_int_eq(fegetround(), FE_UPWARD);
    fesetround(FE_TONEAREST);
    ck_assert_int_eq(mode, FE_TONEAREST);
    close_scope(s);
}
END_TEST

static void set_default_stack(size_t bytes)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, bytes);
    ck_assert_int_eq(pthread_setattr_default_np(&attributes), 0);
    pthread_attr_destroy(&attributes);
}

START_TEST(an_engine_runs_with_the_threads_that_it_can_get)
{
    const int n_workers = _i;
    nde_engine_config config = config_with_threads(N_WORKERS);
    config.max_queued_tasks = 4;
    nde_scope *s = open_cpu_scope(&config);
    if (n_workers)
        push_increment(s, cpu_ramp(s, 0, 1, SMALL));
    nde_wait_all(s);
    /* No address space has room for such a stack. */
    set_default_stack((size_t)1 << 62);

    nde_array *x = cpu_ramp(s, 0, 1, 4 * (int64_t)LARGE);
    for (int i = 0; i < 10; i++)
        nde_start(s, x = plus(s, x, 1));
    expect_ramp(s, x, 10, 1);

    long ids[N_WORKERS];
    ck_assert_int_eq(find_threads("nde-worker", ids, N_WORKERS), n_workers);
    if (push_increment(s, x) != NDE_OK)
        expect_error(s, NDE_ERROR_MEMORY, "no worker thread");
    expect_ramp(s, x, 10 + n_workers, 1);
    set_default_stack(8 << 20);
    push_increment(s, x);
    expect_ramp(s, x, 11 + n_workers, 1);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    ignore_scheduling_variables();
    setenv("CK_FORK", "yes", 1);
    tcase_add_test(tc, idle_workers_sleep_and_never_wake);
    tcase_add_test(tc, workers_block_signals_but_for_faults_and_the_caller_blocks_none);
    tcase_add_test(tc, a_worker_does_not_inherit_the_rounding_of_the_caller_that_started_it);
    /* ThreadSanitizer chooses stacks itself. */
    if (!THREAD_SANITIZED)
        tcase_add_loop_test(tc, an_engine_runs_with_the_threads_that_it_can_get, 0, 2);
}

/* Compiling a kernel leaves the host alone. Each test needs a process that has compiled nothing. */
#include "cuda/support/hooks.h"
#include "support/gate.h"
#include "support/harness.h"
#include "support/ramp.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_int n_signals;
static atomic_bool has_compiled;

static void compile_a_kernel(void)
{
    setenv("NDE_CACHE_DIR", "off", 1);
    nde_scope *s = open_scope(NULL);
    expect_ramp(s, plus(s, ramp(s, 0, 1, 5), 2), 2, 1);
    close_scope(s);
}

static void count_signal(int number)
{
    (void)number;
    n_signals++;
}

/* To the whole process group, as a terminal sends it. */
static void keep_signalling(void *number)
{
    while (!has_compiled) {
        kill(0, *(int *)number);
        usleep(2000);
    }
}

START_TEST(the_hosts_handler_gets_every_signal_and_the_kernel_is_built)
{
    int number = _i ? SIGTERM : SIGINT;
    ck_assert_int_eq(getpgrp(), getpid());
    ck_assert_int_eq(sigaction(number, &(struct sigaction){.sa_handler = count_signal}, NULL), 0);
    close_scope(open_scope(NULL));
    side_thread terminal;
    side_thread_start(&terminal, keep_signalling, &number);
    while (n_signals == 0)
        usleep(1000);
    compile_a_kernel();
    has_compiled = true;
    side_thread_join(&terminal);
    struct sigaction after;
    ck_assert(sigaction(number, NULL, &after) == 0 && after.sa_handler == count_signal);
}
END_TEST

START_TEST(the_stacks_limit_stays)
{
    struct rlimit before, after;
    ck_assert_int_eq(getrlimit(RLIMIT_STACK, &before), 0);
    before.rlim_cur = 4 << 20;
    ck_assert_int_eq(setrlimit(RLIMIT_STACK, &before), 0);
    compile_a_kernel();
    ck_assert(getrlimit(RLIMIT_STACK, &after) == 0 && after.rlim_cur == before.rlim_cur);
}
END_TEST

START_TEST(no_child_is_left_and_no_pipe_is_kept_open)
{
    int ends[2];
    char byte;
    ck_assert_int_eq(pipe2(ends, O_NONBLOCK), 0);
    if (_i)
        signal(SIGCHLD, SIG_IGN);
    close_scope(open_scope(NULL));
    close(ends[1]);
    ck_assert_int_eq(read(ends[0], &byte, 1), 0);
    ck_assert(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}
END_TEST

START_TEST(a_host_may_have_closed_its_standard_streams)
{
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    compile_a_kernel();
}
END_TEST

void add_tests(TCase *tc)
{
    give_each_test_a_process();
    tcase_add_loop_test(tc, the_hosts_handler_gets_every_signal_and_the_kernel_is_built, 0, 2);
    tcase_add_test(tc, the_stacks_limit_stays);
    tcase_add_loop_test(tc, no_child_is_left_and_no_pipe_is_kept_open, 0, 2);
    tcase_add_test(tc, a_host_may_have_closed_its_standard_streams);
}

/* OpenBLAS under the conditions that would make it crash, hang or end the process. Each test needs a process that has
 * not loaded it yet. They hold for each of its builds: put the folder of another in LD_LIBRARY_PATH. */
#include "support/engines.h"
#include "support/harness.h"

#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define OPENBLAS "libopenblas.so.0"

/* Large enough for OpenBLAS to use its threads. */
enum { LARGE_SIDE = 200 };

/* The determinant of ones + I is its side plus 1. Only a complex one needs LAPACK. */
static nde_status try_determinants(nde_scope *s, int64_t count, int64_t side)
{
    nde_array *a =
        nde_add(s, nde_ones(s, NDE_FLOAT64, NDE_SHAPE(count, side, side)), nde_eye(s, side, side, 0, NDE_FLOAT64));
    double mean = 0;
    a = nde_astype(s, a, NDE_COMPLEX128);
    const nde_status status = NDE_READ(s, nde_mean(s, nde_real(s, nde_det(s, a)), NDE_ALL_AXES, false), &mean, 1);
    nde_scope_reset(s);
    return status == NDE_OK && fabs(mean - (double)side - 1) > 1e-6 ? NDE_ERROR_TASK : status;
}

static nde_scope *open_synchronous(void)
{
    nde_engine_config config = config_with_threads(2);
    config.synchronous = true;
    return open_scope_with(&config);
}

START_TEST(it_is_loaded_only_when_needed)
{
    nde_scope *s = open_scope(NULL);
    ck_assert_int_eq(nde_wait(s, nde_inv(s, nde_eye(s, 20, 20, 0, NDE_FLOAT32))), NDE_OK);
    ck_assert_ptr_null(dlopen(OPENBLAS, RTLD_NOW | RTLD_NOLOAD));
    setenv("NDE_LAPACK", "libnothing.so", 1);
    try_determinants(s, 2, 9);
    expect_error(s, NDE_ERROR_UNSUPPORTED, "det: LAPACK could not be loaded from NDE_LAPACK: libnothing.so");
    setenv("NDE_LAPACK", "libm.so.6", 1);
    try_determinants(s, 2, 9);
    expect_error(s, NDE_ERROR_UNSUPPORTED, "lacks some of LAPACK's routines");
    unsetenv("NDE_LAPACK");
    ck_assert_int_eq(try_determinants(s, 2, 9), NDE_OK);
    close_scope(s);
}
END_TEST

typedef struct watcher {
    int (*get_threads)(void);
    atomic_bool stops;
    int setting, n_changes;
} watcher;

static void *watch(void *context)
{
    for (watcher *w = context; !w->stops; usleep(50))
        w->n_changes += w->get_threads() != w->setting;
    return NULL;
}

/* It does not change even for a moment if the host came first. */
START_TEST(its_setting_stays)
{
    const bool host_is_first = _i;
    nde_scope *s = open_scope_with_threads(2);
    if (!host_is_first)
        ck_assert_int_eq(try_determinants(s, 1, 9), NDE_OK);
    void *library = dlopen(OPENBLAS, RTLD_NOW), *get = dlsym(library, "openblas_get_num_threads");
    void *set = dlsym(library, "openblas_set_num_threads");
    void (*set_threads)(int);
    watcher w = {0};
    pthread_t thread;
    memcpy((void *)&w.get_threads, (void *)&get, sizeof get);
    memcpy((void *)&set_threads, (void *)&set, sizeof set);
    set_threads(3);
    w.setting = w.get_threads();
    ck_assert_int_eq(pthread_create(&thread, NULL, watch, &w), 0);

    ck_assert_int_eq(try_determinants(s, 64, 60), NDE_OK);
    ck_assert_int_eq(try_determinants(s, 1, LARGE_SIDE), NDE_OK);

    w.stops = true;
    pthread_join(thread, NULL);
    ck_assert_int_eq(w.get_threads(), w.setting);
    ck_assert(!host_is_first || w.n_changes == 0);
    close_scope(s);
}
END_TEST

static _Atomic int n_failures;
static atomic_bool stops;
static int64_t side;

static void *compute(void *scope)
{
    do
        n_failures += try_determinants(scope, 1, side) != NDE_OK;
    while (!stops);
    return NULL;
}

START_TEST(many_callers_with_stacks_of_128_kib)
{
    enum { MANY = 150 };
    const int count = _i ? MANY : 1;
    pthread_attr_t small;
    pthread_t threads[MANY];
    nde_scope *scopes[MANY];
    pthread_attr_init(&small);
    ck_assert_int_eq(pthread_attr_setstacksize(&small, 128 << 10), 0);
    side = _i ? 40 : LARGE_SIDE;
    stops = true;
    for (int i = 0; i < count; i++)
        scopes[i] = open_synchronous();
    for (int i = 0; i < count; i++)
        ck_assert_int_eq(pthread_create(&threads[i], &small, compute, scopes[i]), 0);
    for (int i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        close_scope(scopes[i]);
    }
    pthread_attr_destroy(&small);
    ck_assert_int_eq(n_failures, 0);
}
END_TEST

START_TEST(a_fork_during_its_calls_leaves_both_sides_working)
{
    nde_scope *s = open_scope(NULL), *other = _i ? open_synchronous() : open_scope(NULL);
    pthread_t thread;
    side = LARGE_SIDE;
    ck_assert_int_eq(try_determinants(s, 1, side), NDE_OK);
    ck_assert_int_eq(pthread_create(&thread, NULL, compute, other), 0);
    for (int round = 0; round < 4; round++) {
        int status = -1;
        usleep(1000);
        const pid_t child = fork();
        if (child == 0)
            _exit(try_determinants(s, 1, side));
        waitpid(child, &status, 0);
        ck_assert_int_eq(status, 0);
    }
    stops = true;
    pthread_join(thread, NULL);
    ck_assert_int_eq(n_failures, 0);
    close_scope(other);
    close_scope(s);
}
END_TEST

static rlim_t mapped_bytes(void)
{
    char line[128] = "";
    FILE *statm = fopen("/proc/self/statm", "r");
    ck_assert(statm && fgets(line, sizeof line, statm));
    fclose(statm);
    return strtoul(line, NULL, 10) * (rlim_t)sysconf(_SC_PAGESIZE);
}

START_TEST(too_little_address_space_is_an_error)
{
    const bool host_is_first = _i;
    nde_scope *s = open_synchronous();
    struct rlimit before;
    setenv("OPENBLAS_NUM_THREADS", "1", 1);
    ck_assert(!host_is_first || dlopen(OPENBLAS, RTLD_NOW));
    getrlimit(RLIMIT_AS, &before);

    ck_assert_int_eq(setrlimit(RLIMIT_AS, &(struct rlimit){mapped_bytes() + (100 << 20), before.rlim_max}), 0);
    try_determinants(s, 1, 20);
    setrlimit(RLIMIT_AS, &before);

    expect_error(s, NDE_ERROR_MEMORY, "129 MiB of address space");
    ck_assert_int_eq(try_determinants(s, 1, 20), NDE_OK);
    close_scope(s);
}
END_TEST

START_TEST(an_exit_with_work_queued_is_clean)
{
    int status = -1;
    const pid_t child = fork();
    if (child == 0) {
        nde_scope *s = open_scope(NULL);
        nde_array *a = nde_random_normal(s, 1, 0, 1, NDE_FLOAT64, NDE_SHAPE(LARGE_SIDE, LARGE_SIDE));
        for (int i = 0; i < 100; i++)
            nde_start(s, nde_qr_r(s, a));
        usleep(5000);
        exit(nde_scope_close(s));
    }
    waitpid(child, &status, 0);
    ck_assert_int_eq(status, 0);
}
END_TEST

void add_tests(TCase *tc)
{
    const char *forks = getenv("CK_FORK");
    if (test_device() != NDE_CPU || (forks && strcmp(forks, "no") == 0)) {
        puts("test_openblas is skipped: it needs the CPU, and a process for each test.");
        return;
    }
    ignore_scheduling_variables();
    if (SANITIZED)
        setenv("OPENBLAS_NUM_THREADS", "1", 1);
    tcase_add_test(tc, it_is_loaded_only_when_needed);
    /* Sanitizers need more stack and address space, and cannot follow a fork of several threads. */
    if (SANITIZED)
        return;
    tcase_add_loop_test(tc, its_setting_stays, 0, 2);
    tcase_add_loop_test(tc, many_callers_with_stacks_of_128_kib, 0, 2);
    tcase_add_loop_test(tc, a_fork_during_its_calls_leaves_both_sides_working, 0, 2);
    tcase_add_loop_test(tc, too_little_address_space_is_an_error, 0, 2);
    tcase_add_test(tc, an_exit_with_work_queued_is_clean);
}

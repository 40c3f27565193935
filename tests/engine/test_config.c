/* Engine settings, from the configuration and from the environment. */
#include "support/engines.h"
#include "support/harness.h"
#include "support/ramp.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *const variables[] = {"NDE_THREADS", "NDE_ENGINE", "NDE_ISA", "NDE_BLAS_THREADS"};

static void unset_variables(void)
{
    for (int i = 0; i < COUNT(variables); i++)
        unsetenv(variables[i]);
    unsetenv("NDE_TF32");
}

/* The settings that an engine made from `config` runs with. Its `isa` is valid until the next call. */
static nde_engine_config settings_from(const nde_engine_config *config)
{
    static char isa[32];
    nde_scope *s = open_scope_with(config);
    nde_engine_config settings = {.size = sizeof settings};
    ck_assert_int_eq(nde_get_engine_config(s, &settings), NDE_OK);
    snprintf(isa, sizeof isa, "%s", settings.isa);
    settings.isa = isa;
    close_scope(s);
    return settings;
}

static void expect_refusal(const nde_engine_config *config, const char *name, const char *value)
{
    char message[256] = "";
    nde_engine *engine = (nde_engine *)message;
    ck_assert_int_eq(nde_engine_create(config, &engine, message, sizeof message), NDE_ERROR_ARGUMENT);
    ck_assert_ptr_null(engine);
    ck_assert_msg(strstr(message, name) && strstr(message, value), "\"%s\" lacks %s or %s", message, name, value);
}

START_TEST(the_defaults_are_those_documented)
{
    nde_engine_config zeros = NDE_ENGINE_CONFIG_INIT, settings = settings_from(_i ? &zeros : NULL);

    ck_assert_int_ge(settings.threads, 1);
    ck_assert(!settings.synchronous);
    ck_assert(!settings.keep_blas_threads);
    ck_assert(!settings.allow_tf32);
    ck_assert_str_eq(settings.isa, processor_has_avx2() ? "avx2" : "baseline");
    ck_assert_int_eq(settings.max_queued_tasks, 2048);
    ck_assert_int_gt(settings.max_queued_bytes, 0);
    ck_assert_int_le(settings.max_queued_bytes, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 8);
    ck_assert_int_eq(settings.grain, 8192);
}
END_TEST

START_TEST(the_default_thread_count_follows_affinity)
{
    cpu_set_t allowed, one;
    ck_assert_int_eq(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);

    ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
    int32_t threads = settings_from(NULL).threads;
    ck_assert_int_eq(sched_setaffinity(0, sizeof allowed, &allowed), 0);

    ck_assert_int_eq(threads, 1);
    ck_assert_int_le(settings_from(NULL).threads, CPU_COUNT(&allowed));
}
END_TEST

START_TEST(each_field_is_taken)
{
    char isa[] = "baseline";
    nde_engine_config config = {sizeof config, 5,  false,  true, true, isa,  11,  2222,
                                33333,         44, 555555, NULL, NULL, NULL, NULL};
    nde_scope *s = open_scope_with(&config);
    isa[0] = 0; /* The string was only borrowed. */
    nde_engine_config settings = {.size = sizeof settings};

    ck_assert_int_eq(nde_get_engine_config(s, &settings), NDE_OK);

    ck_assert_int_eq(settings.threads, 5);
    ck_assert(settings.keep_blas_threads);
    ck_assert(settings.allow_tf32);
    ck_assert_str_eq(settings.isa, "baseline");
    ck_assert_int_eq(settings.max_queued_tasks, 11);
    ck_assert_int_eq(settings.max_queued_bytes, 2222);
    ck_assert_int_eq(settings.max_cached_bytes, 33333);
    ck_assert_int_eq(settings.grain, 44);
    ck_assert_int_eq(settings.max_memory_bytes, 555555);
    close_scope(s);
}
END_TEST

START_TEST(variables_override_fields)
{
    nde_engine_config config = {.size = sizeof config, .threads = 5, .isa = processor_has_avx2() ? "avx2" : NULL};
    setenv("NDE_THREADS", "3", 1);
    setenv("NDE_ISA", "baseline", 1);
    setenv("NDE_BLAS_THREADS", "keep", 1);
    nde_engine_config settings = settings_from(&config);
    ck_assert_int_eq(settings.threads, 3);
    ck_assert_str_eq(settings.isa, "baseline");
    ck_assert(settings.keep_blas_threads);

    setenv("NDE_ENGINE", "sync", 1);
    ck_assert(settings_from(&config).synchronous);

    config.synchronous = config.keep_blas_threads = true;
    setenv("NDE_ENGINE", "async", 1);
    setenv("NDE_BLAS_THREADS", "single", 1);
    settings = settings_from(&config);
    ck_assert(!settings.synchronous);
    ck_assert(!settings.keep_blas_threads);
}
END_TEST

START_TEST(an_empty_variable_overrides_nothing)
{
    nde_engine_config config = {.size = sizeof config, .threads = 5, .keep_blas_threads = true, .isa = "baseline"};
    for (int i = 0; i < COUNT(variables); i++)
        setenv(variables[i], "", 1);

    nde_engine_config settings = settings_from(&config);
    ck_assert_int_eq(settings.threads, 5);
    ck_assert(settings.keep_blas_threads);
    ck_assert_str_eq(settings.isa, "baseline");

    config.synchronous = true;
    ck_assert(settings_from(&config).synchronous);
}
END_TEST

static const struct bad_variable {
    const char *name, *value;
} bad_variables[] = {
    {"NDE_THREADS", "0"},
    {"NDE_THREADS", "-2"},
    {"NDE_THREADS", "1025"},
    {"NDE_THREADS", "many"},
    {"NDE_THREADS", "4x"},
    {"NDE_THREADS", "2.5"},
    {"NDE_THREADS", "4294967298"},
    {"NDE_THREADS", "99999999999999999999999"},
    {"NDE_ENGINE", "naive"},
    {"NDE_ENGINE", "syncx"},
    {"NDE_ISA", "avx"},
    {"NDE_ISA", "%s%n"},
    {"NDE_BLAS_THREADS", "7"},
};

START_TEST(a_bad_variable_is_named_with_its_value)
{
    const struct bad_variable *bad = &bad_variables[_i];
    setenv(bad->name, bad->value, 1);

    expect_refusal(NULL, bad->name, bad->value);
}
END_TEST

#define SIZED .size = sizeof(nde_engine_config)
static const struct bad_field {
    const char *name, *value;
    nde_engine_config config;
} bad_fields[] = {
    {"size", "0", {.size = 0}},
    {"threads", "-1", {SIZED, .threads = -1}},
    {"threads", "1025", {SIZED, .threads = 1025}},
    {"isa", "sse9", {SIZED, .isa = "sse9"}},
    {"max_queued_tasks", "-3", {SIZED, .max_queued_tasks = -3}},
    {"max_queued_bytes", "-4", {SIZED, .max_queued_bytes = -4}},
    {"max_cached_bytes", "-2", {SIZED, .max_cached_bytes = -2}},
    {"grain", "-5", {SIZED, .grain = -5}},
};

START_TEST(a_bad_field_is_named_with_its_value)
{
    expect_refusal(&bad_fields[_i].config, bad_fields[_i].name, bad_fields[_i].value);
}
END_TEST

START_TEST(the_message_is_optional_and_cut_to_fit)
{
    nde_engine_config config = config_with_threads(-1);
    nde_engine *engine = NULL;
    char message[] = "########";

    ck_assert_int_eq(nde_engine_create(&config, &engine, NULL, 0), NDE_ERROR_ARGUMENT);
    ck_assert_int_eq(nde_engine_create(&config, &engine, message, 0), NDE_ERROR_ARGUMENT);
    ck_assert_str_eq(message, "########");
    ck_assert_int_eq(nde_engine_create(&config, &engine, message, 4), NDE_ERROR_ARGUMENT);
    ck_assert_uint_eq(strlen(message), 3);
    ck_assert_str_eq(message + 4, "####");
}
END_TEST

START_TEST(missing_arguments_are_errors)
{
    nde_scope *s = open_scope_with(NULL);
    nde_engine_config unsized = {.size = 0};

    ck_assert_int_eq(nde_engine_create(NULL, NULL, NULL, 0), NDE_ERROR_ARGUMENT);
    nde_engine_release(NULL);
    nde_get_engine_config(s, NULL);
    expect_error(s, NDE_ERROR_ARGUMENT, "config");
    nde_get_engine_config(s, &unsized);
    expect_error(s, NDE_ERROR_ARGUMENT, "size");
    close_scope(s);
}
END_TEST

START_TEST(the_extreme_grains_give_the_same_results)
{
    nde_engine_config config = config_with_threads(2);
    config.grain = _i ? INT64_C(1) << 40 : 1;
    nde_scope *s = open_scope_with(&config);
    nde_array *x = plus(s, ramp(s, 0, 1, 1000), 1);

    expect_ramp(s, nde_max(s, x, NDE_ALL_AXES, false), 1000, 0);
    expect_ramp(s, nde_take(s, x, ramp(s, 0, 2, 500), 0), 1, 2);
    close_scope(s);
}
END_TEST

typedef struct default_engine_report {
    nde_status opened, cleared, closed;
    bool made_array;
    char message[256];
    nde_engine_config settings;
} default_engine_report;

/* A process starts its default engine once, so each case needs a new one, even with CK_FORK=no. */
static default_engine_report try_default_engine(void)
{
    default_engine_report *report =
        mmap(NULL, sizeof *report, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ck_assert_ptr_ne(report, MAP_FAILED);
    pid_t child = fork();
    if (child == 0) {
        nde_scope *s = nde_scope_open(NULL);
        report->opened = nde_scope_status(s);
        nde_scope_clear_error(s);
        report->cleared = nde_scope_status(s);
        snprintf(report->message, sizeof report->message, "%s", nde_scope_message(s));
        report->made_array = ramp(s, 0, 1, SMALL) != NULL;
        report->settings.size = sizeof report->settings;
        nde_get_engine_config(s, &report->settings);
        report->closed = nde_scope_close(s);
        _exit(0);
    }
    int exit_status = -1;
    ck_assert_int_eq(waitpid(child, &exit_status, 0), child);
    ck_assert_int_eq(exit_status, 0);
    default_engine_report copy = *report;
    munmap(report, sizeof *report);
    return copy;
}

START_TEST(the_default_engine_follows_the_variables)
{
    setenv(variables[_i], _i ? "sync" : "7", 1);

    default_engine_report report = try_default_engine();

    ck_assert_int_eq(report.closed, NDE_OK);
    ck_assert(_i ? report.settings.synchronous : report.settings.threads == 7);
}
END_TEST

START_TEST(a_default_engine_that_cannot_start_leaves_a_lasting_error)
{
    setenv(variables[_i], "nonsense", 1);

    default_engine_report report = try_default_engine();

    ck_assert_int_eq(report.opened, NDE_ERROR_ARGUMENT);
    ck_assert_int_eq(report.cleared, NDE_ERROR_ARGUMENT);
    ck_assert_int_eq(report.closed, NDE_ERROR_ARGUMENT);
    ck_assert(!report.made_array);
    ck_assert_msg(strstr(report.message, variables[_i]) && strstr(report.message, "nonsense"), "%s", report.message);
}
END_TEST

/* OpenBLAS's own, declared here because its header's place differs between systems. */
int openblas_get_num_threads(void);
void openblas_set_num_threads(int threads);

START_TEST(a_float_matmul_leaves_the_threads_of_blas_alone)
{
    int original = openblas_get_num_threads();
    openblas_set_num_threads(2);
    int before = openblas_get_num_threads(); /* 1 in a serial build */

    for (int keep = 1; keep >= 0; keep--) {
        setenv("NDE_BLAS_THREADS", keep ? "keep" : "single", 1);
        nde_scope *s = open_scope_with(NULL);
        nde_array *ones = nde_ones(s, NDE_FLOAT32, NDE_SHAPE(128, 128));
        ck_assert_int_eq(openblas_get_num_threads(), before);
        expect_ramp(s, nde_astype(s, nde_matmul(s, ones, nde_ones(s, NDE_FLOAT32, NDE_SHAPE(128))), NDE_INT32), 128, 0);
        ck_assert_int_eq(openblas_get_num_threads(), before);
        close_scope(s);
    }
    openblas_set_num_threads(original);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_checked_fixture(tc, unset_variables, unset_variables);
    if (test_device() == NDE_CPU) {
        /* These fork, so they come before any test that leaves threads. */
        tcase_add_loop_test(tc, the_default_engine_follows_the_variables, 0, 2);
        tcase_add_loop_test(tc, a_default_engine_that_cannot_start_leaves_a_lasting_error, 0, COUNT(variables));
        tcase_add_test(tc, a_float_matmul_leaves_the_threads_of_blas_alone);
    }
    tcase_add_loop_test(tc, the_defaults_are_those_documented, 0, 2);
    tcase_add_test(tc, the_default_thread_count_follows_affinity);
    tcase_add_test(tc, each_field_is_taken);
    tcase_add_test(tc, variables_override_fields);
    tcase_add_test(tc, an_empty_variable_overrides_nothing);
    tcase_add_loop_test(tc, a_bad_variable_is_named_with_its_value, 0, COUNT(bad_variables));
    tcase_add_loop_test(tc, a_bad_field_is_named_with_its_value, 0, COUNT(bad_fields));
    tcase_add_test(tc, the_message_is_optional_and_cut_to_fit);
    tcase_add_test(tc, missing_arguments_are_errors);
    tcase_add_loop_test(tc, the_extreme_grains_give_the_same_results, 0, 2);
}

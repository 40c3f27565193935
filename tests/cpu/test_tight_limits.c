/* Callers with little stack, and processes with little address space. Sanitizers need plenty of both. */
#include "support/engines.h"
#include "support/harness.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { SIDE = 128 };

/* Only then does a product use OpenBLAS's own buffers. */
static bool keeps_blas_threads;

/* ones @ ones has SIDE in every element. */
static void *sum_a_product(void *total)
{
    nde_engine_config config = NDE_ENGINE_CONFIG_INIT;
    config.synchronous = true;
    config.keep_blas_threads = keeps_blas_threads;
    nde_engine *engine = NULL;
    nde_engine_create(&config, &engine, NULL, 0);
    nde_scope *s = nde_scope_open(engine);
    nde_array *ones = nde_ones(s, NDE_FLOAT32, NDE_SHAPE(SIDE, SIDE));
    nde_array *row = nde_matmul(s, ones, nde_ones(s, NDE_FLOAT32, NDE_SHAPE(SIDE)));
    nde_array *product = nde_minimum(s, nde_matmul(s, ones, ones), row);
    nde_array *spread = nde_var(s, nde_matrix_transpose(s, product), NDE_ALL_AXES, false, 0);
    nde_array *turned = nde_add(s, nde_matrix_transpose(s, product), spread);
    NDE_READ(s, nde_sum(s, turned, NDE_ALL_AXES, false), (float *)total, 1);
    nde_scope_close(s);
    nde_engine_release(engine);
    return NULL;
}

START_TEST(operators_fit_a_stack_of_128_kib)
{
    keeps_blas_threads = _i;
    pthread_attr_t small;
    pthread_attr_init(&small);
    ck_assert_int_eq(pthread_attr_setstacksize(&small, 128 << 10), 0);
    pthread_t thread;
    float total = 0;

    ck_assert_int_eq(pthread_create(&thread, &small, sum_a_product, &total), 0);
    pthread_join(thread, NULL);

    pthread_attr_destroy(&small);
    ck_assert_float_eq(total, SIDE * SIDE * SIDE);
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

START_TEST(matmul_works_with_no_room_for_a_buffer_of_openblas)
{
    keeps_blas_threads = _i;
    struct rlimit before, tight;
    getrlimit(RLIMIT_AS, &before);
    tight = (struct rlimit){mapped_bytes() + (32 << 20), before.rlim_max};
    float total = 0;

    ck_assert_int_eq(setrlimit(RLIMIT_AS, &tight), 0);
    sum_a_product(&total);
    setrlimit(RLIMIT_AS, &before);

    ck_assert_float_eq(total, SIDE * SIDE * SIDE);
}
END_TEST

void add_tests(TCase *tc)
{
    if (SANITIZED || test_device() != NDE_CPU) {
        puts("test_tight_limits is skipped: it needs the CPU, and no sanitizer.");
        return;
    }
    tcase_add_loop_test(tc, matmul_works_with_no_room_for_a_buffer_of_openblas, 0, 2);
    tcase_add_loop_test(tc, operators_fit_a_stack_of_128_kib, 0, 2);
}

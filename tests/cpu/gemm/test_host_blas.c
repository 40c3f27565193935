/* A program that uses OpenBLAS or OpenMP itself, beside our products. It holds for each of OpenBLAS's builds: put the
 * folder of another in LD_LIBRARY_PATH. */
#include "cpu/kernels.h"
#include "support/engines.h"

#include <cblas.h>
#include <pthread.h>
#include <stdatomic.h>

/* Only the OpenMP build brings these. */
__attribute__((weak)) int omp_get_max_threads(void);

enum { SIDE = 512, HOST_SIDE = 160, HOST_THREADS = 3, ROUNDS = 6 };

static nde_scope *open_engine(bool synchronous, bool keeps)
{
    nde_engine_config config = NDE_ENGINE_CONFIG_INIT;
    config.threads = 2;
    config.synchronous = synchronous;
    config.keep_blas_threads = keeps;
    return open_scope_with(&config);
}

/* The first product is large enough for OpenBLAS on any processor. */
static void multiply(nde_scope *s)
{
    nde_array *square = nde_ones(s, NDE_FLOAT32, NDE_SHAPE(SIDE, SIDE));
    nde_array *product = nde_matmul(s, square, square);
    float *got = read_items(s, nde_matmul(s, product, nde_ones(s, NDE_FLOAT32, NDE_SHAPE(SIDE))));
    for (int i = 0; i < SIDE; i++)
        if (got[i] != SIDE * SIDE)
            ck_abort_msg("element %d is %g", i, got[i]);
    free(got);
    nde_scope_reset(s);
}

static int openmp_threads(void)
{
    return omp_get_max_threads ? omp_get_max_threads() : 0;
}

START_TEST(the_settings_stay)
{
    const int original = openblas_get_num_threads();
    openblas_set_num_threads(_i / 4 ? HOST_THREADS : 1);
    const int blas = openblas_get_num_threads(), openmp = openmp_threads();
    nde_scope *s = open_engine(_i % 2, _i / 2 % 2);
    for (int round = 0; round < 2; round++)
        multiply(s);
    close_scope(s);
    ck_assert_int_eq(openblas_get_num_threads(), blas);
    ck_assert_int_eq(openmp_threads(), openmp);
    openblas_set_num_threads(original);
}
END_TEST

typedef struct host {
    atomic_bool stops;
    atomic_int n_rounds;
    int n_wrong_settings, n_wrong_products;
} host;

/* Changes the setting, multiplies, and reads the setting back. */
static void *run_host(void *context)
{
    host *h = context;
    float *twos = new_items(HOST_SIDE * HOST_SIDE, sizeof *twos), *out = new_items(HOST_SIDE * HOST_SIDE, sizeof *out);
    for (int i = 0; i < HOST_SIDE * HOST_SIDE; i++)
        twos[i] = 2;
    for (; !h->stops; h->n_rounds++) {
        const int threads = 2 + h->n_rounds % 2;
        openblas_set_num_threads(threads);
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, HOST_SIDE, HOST_SIDE, HOST_SIDE, 1, twos, HOST_SIDE, twos,
                    HOST_SIDE, 0, out, HOST_SIDE);
        for (int i = 0; i < HOST_SIDE * HOST_SIDE; i++)
            h->n_wrong_products += out[i] != 4 * HOST_SIDE;
        h->n_wrong_settings += openblas_get_num_threads() != (openblas_get_parallel() ? threads : 1);
    }
    free(twos);
    free(out);
    return NULL;
}

START_TEST(a_host_thread_multiplies_and_changes_the_setting_meanwhile)
{
    const int original = openblas_get_num_threads();
    host h = {0};
    pthread_t thread;
    nde_scope *s = open_engine(_i, false);
    ck_assert_int_eq(pthread_create(&thread, NULL, run_host, &h), 0);
    for (int round = 0; round < ROUNDS || h.n_rounds < ROUNDS; round++)
        multiply(s);
    h.stops = true;
    pthread_join(thread, NULL);
    close_scope(s);
    ck_assert_int_eq(h.n_wrong_settings, 0);
    ck_assert_int_eq(h.n_wrong_products, 0);
    openblas_set_num_threads(original);
}
END_TEST

void add_tests(TCase *tc)
{
    if (test_device() != NDE_CPU)
        return;
    /* ThreadSanitizer cannot see how OpenBLAS's own threads hand work over. */
    tcase_add_loop_test(tc, the_settings_stay, 0, SANITIZED ? 6 : 8);
    if (!SANITIZED)
        tcase_add_loop_test(tc, a_host_thread_multiplies_and_changes_the_setting_meanwhile, 0, 2);
}

#include "cpu/gemm/blas_guard.h"

#include "cpu/runtime/cpu.h"

#include <cblas.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/mman.h>

/* Each call at once needs a work buffer, which OpenBLAS then keeps. When it has too many it ends the process,
 * and when it cannot map one it tries for ever. */
enum { MOST_CALLS = 48, BUFFER_BYTES = 129 << 20 };

static sem_t turns;
static atomic_int n_calls, n_buffers;

static void count_turns(void)
{
    sem_init(&turns, 0, MOST_CALLS);
}

bool nde_blas_has_threads(void)
{
    return openblas_get_parallel() != OPENBLAS_SEQUENTIAL;
}

/* The OpenMP build makes the calling thread's OpenMP count its setting for the whole process. So for the length of a
 * call, that count is the setting which it already has. */
__attribute__((weak)) int omp_get_max_threads(void);
__attribute__((weak)) void omp_set_num_threads(int threads);

static _Thread_local int own_openmp_threads;

static void follow_the_setting(void)
{
    if (openblas_get_parallel() != OPENBLAS_OPENMP || !omp_get_max_threads || !omp_set_num_threads)
        return;
    own_openmp_threads = omp_get_max_threads();
    omp_set_num_threads(openblas_get_num_threads());
}

static bool could_map(size_t bytes)
{
    void *mapping = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return mapping != MAP_FAILED && munmap(mapping, bytes) == 0;
}

static void give_turn(void)
{
    n_calls--;
    sem_post(&turns);
}

bool nde_blas_enter(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (nde_cpu_is_exiting)
        return false;
    pthread_once(&once, count_turns);
    while (sem_wait(&turns) != 0)
        continue;
    int lacking = ++n_calls - n_buffers;
    if (lacking <= 0 || could_map((size_t)lacking * BUFFER_BYTES)) {
        follow_the_setting();
        return true;
    }
    give_turn();
    return false;
}

void nde_blas_leave(void)
{
    if (own_openmp_threads)
        omp_set_num_threads(own_openmp_threads);
    int at_once = n_calls, known = n_buffers;
    if (at_once > known)
        atomic_compare_exchange_strong(&n_buffers, &known, at_once);
    give_turn();
}

#include "cpu/gemm/host_blas.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum { BY_ROWS = 101, BY_COLUMNS = 102, AS_IT_IS = 111, TRANSPOSED = 112 };
enum { OPENBLAS_SEQUENTIAL = 0, OPENBLAS_OPENMP = 2 };

#define HOST_FUNCTION __attribute__((weak, visibility("default")))
#define DECLARE_PRODUCTS(T, gemm, gemv)                                                                                \
    HOST_FUNCTION void gemm(int order, int turn_a, int turn_b, int m, int n, int k, T alpha, const T *a, int lda,      \
                            const T *b, int ldb, T beta, T *c, int ldc);                                               \
    HOST_FUNCTION void gemv(int order, int turn, int m, int n, T alpha, const T *a, int lda, const T *x, int x_stride, \
                            T beta, T *y, int y_stride)

DECLARE_PRODUCTS(float, cblas_sgemm, cblas_sgemv);
DECLARE_PRODUCTS(double, cblas_dgemm, cblas_dgemv);
HOST_FUNCTION int openblas_get_parallel(void);
HOST_FUNCTION int openblas_get_num_threads(void);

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
    return openblas_get_parallel && openblas_get_num_threads && cblas_sgemm && cblas_dgemm && cblas_sgemv &&
           cblas_dgemv && openblas_get_parallel() != OPENBLAS_SEQUENTIAL;
}

/* The OpenMP build makes the calling thread's OpenMP count its setting for the whole process. So for the length of a
 * call, that count is the setting which it already has. */
HOST_FUNCTION int omp_get_max_threads(void);
HOST_FUNCTION void omp_set_num_threads(int threads);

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

/* Waits for a turn. */
static bool enter(void)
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

static void leave(void)
{
    if (own_openmp_threads && omp_set_num_threads)
        omp_set_num_threads(own_openmp_threads);
    int at_once = n_calls, known = n_buffers;
    if (at_once > known)
        atomic_compare_exchange_strong(&n_buffers, &known, at_once);
    give_turn();
}

/* y = matrix @ x, where `matrix` is rows x cols. */
static void blas_vector_product(nde_dtype dtype, bool by_columns, int rows, int cols, const void *matrix, int leading,
                                const void *x, int x_stride, void *y, int y_stride)
{
    const int order = by_columns ? BY_COLUMNS : BY_ROWS;
    if (dtype == NDE_FLOAT32)
        cblas_sgemv(order, AS_IT_IS, rows, cols, 1, matrix, leading, x, x_stride, 1, y, y_stride);
    else
        cblas_dgemv(order, AS_IT_IS, rows, cols, 1, matrix, leading, x, x_stride, 1, y, y_stride);
}

static void blas_product(const nde_matmul_plan *plan, const nde_panel *c, const nde_panel *a, const nde_panel *b, int m,
                         int n, int k)
{
    nde_dtype dtype = plan->call->out.dtype;
    int lda = plan->leading[NDE_LEFT], ldb = plan->leading[NDE_RIGHT], ldc = plan->leading[NDE_OUT];
    bool turn_a = plan->by_columns[NDE_LEFT], turn_b = plan->by_columns[NDE_RIGHT];
    if (m == 1 || n == 1) {
        /* Given a beta of 0, some versions of gemv multiply by it, which keeps an old NaN. */
        nde_scalar zero = {0};
        plan->cpu->loops->moves->copy[nde_itemsize(dtype)](c, &(nde_panel){(char *)&zero, 0, 0}, m, n);
    }
    const int op_a = turn_a ? TRANSPOSED : AS_IT_IS, op_b = turn_b ? TRANSPOSED : AS_IT_IS;

    if (n == 1)
        blas_vector_product(dtype, turn_a, m, k, a->data, lda, b->data, turn_b ? 1 : ldb, c->data, ldc);
    else if (m == 1)
        blas_vector_product(dtype, !turn_b, n, k, b->data, ldb, a->data, turn_a ? lda : 1, c->data, 1);
    else if (dtype == NDE_FLOAT32)
        cblas_sgemm(BY_ROWS, op_a, op_b, m, n, k, 1, (float *)a->data, lda, (float *)b->data, ldb, 0, (float *)c->data,
                    ldc);
    else
        cblas_dgemm(BY_ROWS, op_a, op_b, m, n, k, 1, (double *)a->data, lda, (double *)b->data, ldb, 0,
                    (double *)c->data, ldc);
}

bool nde_blas_product(const nde_matmul_plan *plan, const nde_panel *c, const nde_panel *a, const nde_panel *b, int m,
                      int n, int k)
{
    if (!enter())
        return false;
    blas_product(plan, c, a, b, m, n, k);
    leave();
    return true;
}

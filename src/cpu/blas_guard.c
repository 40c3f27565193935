#include "cpu/blas_guard.h"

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
static atomic_bool is_closed;

static void count_turns(void)
{
    /* The serial build gives wrong results when two threads call it together. */
    sem_init(&turns, 0, openblas_get_parallel() == 0 ? 1 : MOST_CALLS);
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
    if (is_closed)
        return false;
    pthread_once(&once, count_turns);
    while (sem_wait(&turns) != 0)
        continue;
    int lacking = ++n_calls - n_buffers;
    if (lacking <= 0 || could_map((size_t)lacking * BUFFER_BYTES))
        return true;
    give_turn();
    return false;
}

void nde_blas_leave(void)
{
    int at_once = n_calls, known = n_buffers;
    if (at_once > known)
        atomic_compare_exchange_strong(&n_buffers, &known, at_once);
    give_turn();
}

void nde_blas_close(void)
{
    is_closed = true;
}

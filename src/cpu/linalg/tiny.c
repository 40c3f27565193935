/* Batches of tiny matrices, for which a call of LAPACK would cost more than the arithmetic. */
#include "backend/primitives/tiny_matrices.h"
#include "cpu/linalg/outcomes.h"

_Static_assert((int)TINY_SIDE == (int)NDE_TINY, "the kernels have room for what the operators send");

typedef struct shared_batch {
    nde_tiny_matrices matrices;
    nde_first_failure failure;
} shared_batch;

NDE_KERNEL_FN void run_range(shared_batch *shared, int64_t first, int64_t end, int kind, int m, int n)
{
    const nde_tiny_matrices batch = shared->matrices;
    for (int64_t i = first; i < end; i++)
        nde_note_outcome(&shared->failure, i, nde_tiny_matrix(&batch, i, kind, m, n));
}

static void run_any(void *context, int64_t first, int64_t end)
{
    const nde_matrix_task *task = &((shared_batch *)context)->matrices.task;
    run_range(context, first, end, task->kind, (int)nde_lesser(task->m, TINY_SIDE),
              (int)nde_lesser(task->n, TINY_SIDE));
}

/* The commonest sizes have their loops written out. */
#define SQUARE(side)                                                                                                   \
    static void run_side_##side(void *context, int64_t first, int64_t end)                                             \
    {                                                                                                                  \
        run_range(context, first, end, ((shared_batch *)context)->matrices.task.kind, side, side);                     \
    }
SQUARE(2)
SQUARE(3)

nde_status nde_cpu_tiny_matrices(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    const nde_matrix_task *task = NDE_PARAMETERS(call, nde_matrix_task);
    shared_batch shared = {nde_tiny_matrices_of(call, 1 + call->n_further), INT64_MAX};
    const int64_t side = task->m == task->n ? task->n : 0;
    nde_cpu_share((nde_cpu *)backend, task->count, nde_matrix_cost(task),
                  side == 2   ? run_side_2
                  : side == 3 ? run_side_3
                              : run_any,
                  &shared);
    return nde_report_outcome(shared.failure, task, error);
}

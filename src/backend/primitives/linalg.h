/* The primitives of linear algebra. Their parameters are an nde_matrix_task, and their shape is (count, m, n).
 *
 * The first operand is the matrices, and any second the right-hand sides, of m x cols. Operands and results are packed,
 * and none is empty. A matrix that is not finite fails a task that iterates, and otherwise gives results of NaN. */
#ifndef NDE_BACKEND_PRIMITIVES_LINALG_H
#define NDE_BACKEND_PRIMITIVES_LINALG_H

#include "backend/primitive.h"
#include "backend/primitives/matrix_task.h"

/* The last axes of one result. */
typedef struct nde_matrix_result {
    nde_dtype dtype;
    int32_t ndim;
    int64_t shape[2];
} nde_matrix_result;

/* Returns their number. An extent of the task may be NDE_OPEN. */
int32_t nde_matrix_results(const nde_matrix_task *task, nde_dtype dtype, nde_matrix_result *results);

static inline int64_t nde_matrix_result_size(const nde_matrix_result *result)
{
    return (result->ndim > 0 ? result->shape[0] : 1) * (result->ndim > 1 ? result->shape[1] : 1);
}

static inline char *nde_result_data(const nde_call *call, int32_t result)
{
    return result == 0 ? nde_view_data(&call->out) : call->further[result - 1]->data;
}

/* Of one matrix, in elements of a plain add. */
int64_t nde_matrix_cost(const nde_matrix_task *task);

/* What went wrong, by outcome. */
extern const char *const nde_matrix_complaints[NDE_N_OUTCOMES];

/* Every task. LAPACK must have been loaded for one that needs it. */
nde_kernel nde_cpu_matrices;

static inline bool nde_needs_lapack(const nde_matrix_task *task, nde_dtype dtype)
{
    return nde_is_complex(dtype) || task->kind == NDE_COFACTORS || task->kind > NDE_SLOGDET;
}

/* Real matrices of up to NDE_TINY rows, columns and right-hand sides, but not for least squares. A GPU's kernel
 * cannot fail on its data, so it has one more result: each matrix's outcome, as int32. */
enum { NDE_TINY = 8 };
nde_kernel nde_cpu_tiny_matrices, nde_cuda_tiny_matrices;

nde_tiny_matrices nde_tiny_matrices_of(const nde_call *call, int32_t n_results);

#endif

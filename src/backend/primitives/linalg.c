#include "backend/primitives/linalg.h"

const char *const nde_matrix_complaints[NDE_N_OUTCOMES] = {
    [NDE_SINGULAR] = "a matrix is singular",
    [NDE_INDEFINITE] = "a matrix is not positive definite",
    [NDE_NOT_FINITE] = "a matrix has a NaN or an infinity",
    [NDE_NOT_CONVERGED] = "the iteration did not converge for a matrix",
};

int32_t nde_matrix_results(const nde_matrix_task *task, nde_dtype dtype, nde_matrix_result *results)
{
    const int64_t m = task->m, n = task->n, k = m == 0 || n == 0 ? 0 : nde_lesser(m, n);
    const int64_t columns = task->full ? m : k;
    const nde_dtype real = nde_part_dtype(dtype), wide = nde_complex_for(dtype);
    switch (task->kind) {
    case NDE_SOLVE:
    case NDE_LSTSQ:
        results[0] = (nde_matrix_result){dtype, 2, {n, task->cols}};
        results[1] = (nde_matrix_result){NDE_INT64, 0, {0}};
        results[2] = (nde_matrix_result){real, 1, {k}};
        return task->kind == NDE_LSTSQ ? 3 : 1;
    case NDE_DET:
    case NDE_SLOGDET:
        results[0] = (nde_matrix_result){dtype, 0, {0}};
        results[1] = (nde_matrix_result){real, 0, {0}};
        return task->kind == NDE_SLOGDET ? 2 : 1;
    case NDE_QR:
        results[0] = (nde_matrix_result){dtype, 2, {m, columns}};
        results[1] = (nde_matrix_result){dtype, 2, {columns, n}};
        return 2;
    case NDE_EIGH:
    case NDE_EIGVALSH:
    case NDE_SVDVALS:
        results[0] = (nde_matrix_result){real, 1, {k}};
        results[1] = (nde_matrix_result){dtype, 2, {n, n}};
        return task->kind == NDE_EIGH ? 2 : 1;
    case NDE_EIG:
    case NDE_EIGVALS:
        results[0] = (nde_matrix_result){wide, 1, {n}};
        results[1] = (nde_matrix_result){wide, 2, {n, n}};
        return task->kind == NDE_EIG ? 2 : 1;
    case NDE_SVD:
        results[0] = (nde_matrix_result){dtype, 2, {m, columns}};
        results[1] = (nde_matrix_result){real, 1, {k}};
        results[2] = (nde_matrix_result){dtype, 2, {task->full ? n : k, n}};
        return 3;
    default:
        results[0] = (nde_matrix_result){dtype, 2, {k, n}};
        return 1;
    }
}

int64_t nde_matrix_cost(const nde_matrix_task *task)
{
    enum { AN_ELEMENT = 12, MULTIPLY_ADDS_AN_ADD = 8, FOR_ITERATING = 12 };
    const int64_t longer = nde_larger(task->m, task->n);
    const int64_t elements =
        nde_saturating_product(task->full ? longer : task->m, task->full ? longer : task->n + task->cols);
    const int64_t each = AN_ELEMENT + nde_lesser(task->m, task->n) / MULTIPLY_ADDS_AN_ADD;
    return nde_saturating_product(elements, each * (nde_iterates(task->kind) ? FOR_ITERATING : 1));
}

nde_tiny_matrices nde_tiny_matrices_of(const nde_call *call, int32_t n_results)
{
    nde_tiny_matrices batch = {.task = *NDE_PARAMETERS(call, nde_matrix_task),
                               .a = nde_view_data(&call->operands[0]),
                               .b = call->n_operands == 2 ? nde_view_data(&call->operands[1]) : NULL,
                               .is_double = call->operands[0].dtype == NDE_FLOAT64};
    for (int32_t i = 0; i < n_results; i++)
        batch.results[i] = nde_result_data(call, i);
    return batch;
}

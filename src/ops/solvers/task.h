/* An operator that is one task on each matrix of a batch. See backend/primitives/matrix_task.h. */
#ifndef NDE_OPS_SOLVERS_TASK_H
#define NDE_OPS_SOLVERS_TASK_H

#include "backend/primitives/linalg.h"
#include "ops/core/shapes.h"

typedef struct nde_matrix_op {
    nde_op op;
    int32_t kind;
} nde_matrix_op;

/* Each operator has the one member that its kind needs, if any. */
typedef struct nde_matrix_attributes {
    bool upper, full;
    double rcond;
} nde_matrix_attributes;

typedef struct nde_power_attributes {
    int64_t n;
} nde_power_attributes;

/* The dtype that such an operator computes in. */
static inline nde_dtype nde_solver_dtype(nde_dtype dtype)
{
    return nde_is_float(dtype) || nde_is_complex(dtype) ? nde_without_halves(dtype) : NDE_FLOAT64;
}

/* For their descriptors. */
bool nde_infer_matrix_task(nde_application *call);
void nde_infer_matrix_result(nde_application *call, int32_t result);
nde_array *nde_run_matrix_task(const nde_application *call);
void nde_run_matrix_task_several(const nde_application *call, nde_array **results);

#define NDE_ONE_RESULT .takes_complex = true, .infer = nde_infer_matrix_task, .run = nde_run_matrix_task
#define NDE_RESULTS(count)                                                                                             \
    .takes_complex = true, .n_outputs = (count), .infer = nde_infer_matrix_task,                                       \
    .infer_result = nde_infer_matrix_result, .run_several = nde_run_matrix_task_several

bool nde_check_square(const nde_application *call);

/* Ones on the diagonal of each matrix, whose extents may be open. */
nde_array *nde_identity_like(nde_scope *s, nde_array *x);

/* The conjugate transpose. Passes NULL on. */
nde_array *nde_adjoint(nde_scope *s, nde_array *x);

/* Singular values up to this times the largest count as 0, given an `rcond` that may be NaN or negative. */
double nde_rank_tolerance(double rcond, nde_dtype dtype, int64_t m, int64_t n);

/* The determinant's gradient. */
nde_array *nde_cofactors(nde_scope *s, nde_array *x);

/* Both give a task's results, from arrays of the operand dtype that have the whole batch's axes. b may be NULL. */
void nde_solve_by_svd(const nde_application *call, const nde_matrix_task *task, nde_array *a, nde_array *b,
                      nde_array **results);
void nde_solve_by_cusolver(const nde_application *call, const nde_matrix_task *task, nde_array *a, nde_array *b,
                           nde_array **results);

/* Replaces results with copies that fail if any of `violated` is true. */
void nde_fail_results_if(const nde_application *call, nde_array *violated, int outcome, nde_array **results,
                         int32_t count);

#endif

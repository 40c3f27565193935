/* Solves, determinants, and the decompositions that take a fixed number of steps. */
#include "ops/core/families.h"
#include "ops/solvers/task.h"

#include <ndengine/ndengine.h>

static const nde_matrix_op solve_op = {
    {NDE_OPERATOR("solve", 2, "a, b", "The x for which a @ x is b."), NDE_ONE_RESULT}, NDE_SOLVE};

nde_array *nde_solve(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &solve_op.op, (nde_array *[]){a, b}, NULL);
}

static const nde_matrix_op inv_op = {{NDE_OPERATOR("inv", 1, "x", "The inverse of each matrix."), NDE_ONE_RESULT},
                                     NDE_INVERSE};

nde_array *nde_inv(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &inv_op.op, &x, NULL);
}

static const nde_matrix_op det_op = {{NDE_OPERATOR("det", 1, "x", "The determinant of each matrix."), NDE_ONE_RESULT},
                                     NDE_DET};

nde_array *nde_det(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &det_op.op, &x, NULL);
}

static const nde_matrix_op cofactors_op = {
    {NDE_OPERATOR("cofactors", 1, "x", "The gradient of det, which a singular matrix has too."),
     .infer = nde_infer_matrix_task, .run = nde_run_matrix_task},
    NDE_COFACTORS};

nde_array *nde_cofactors(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &cofactors_op.op, &x, NULL);
}

static const nde_matrix_op slogdet_op = {
    {NDE_OPERATOR("slogdet", 1, "x", "The sign of each determinant, and the logarithm of its size."), NDE_RESULTS(2)},
    NDE_SLOGDET};

nde_array *nde_slogdet(nde_scope *s, nde_array *x, nde_array **log_abs)
{
    return nde_expand_into(s, &slogdet_op.op, x, NULL, (nde_array * *[]){log_abs});
}

static const nde_matrix_op cholesky_op = {
    {NDE_OPERATOR("cholesky", 1, "x", "The triangular factor of each positive definite matrix."),
     NDE_TAKES(nde_matrix_attributes, NDE_A_FLAG(nde_matrix_attributes, upper)), NDE_ONE_RESULT},
    NDE_CHOLESKY};

nde_array *nde_cholesky(nde_scope *s, nde_array *x, bool upper)
{
    return nde_apply(s, &cholesky_op.op, &x, &(nde_matrix_attributes){.upper = upper});
}

static const nde_matrix_op qr_op = {
    {NDE_OPERATOR("qr", 1, "x", "Each matrix as orthonormal columns times an upper triangle."),
     NDE_TAKES(nde_matrix_attributes, NDE_OPTIONAL(nde_matrix_attributes, full, "complete", BOOL, .integer = false)),
     NDE_RESULTS(2)},
    NDE_QR};

nde_array *nde_qr(nde_scope *s, nde_array *x, bool complete, nde_array **r)
{
    return nde_expand_into(s, &qr_op.op, x, &(nde_matrix_attributes){.full = complete}, (nde_array * *[]){r});
}

static const nde_matrix_op qr_r_op = {{NDE_OPERATOR("qr_r", 1, "x", "The triangle of qr alone."), NDE_ONE_RESULT},
                                      NDE_QR_R};

nde_array *nde_qr_r(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &qr_r_op.op, &x, NULL);
}

static bool infer_power(nde_application *call)
{
    if (!nde_infer_matrices(call) || !nde_check_square(call))
        return false;
    if (((const nde_power_attributes *)call->attributes)->n < 0)
        call->dtype = nde_solver_dtype(call->dtype);
    return true;
}

static nde_array *run_power(const nde_application *call)
{
    nde_scope *s = call->scope;
    const int64_t n = ((const nde_power_attributes *)call->attributes)->n;
    nde_array *square = n < 0 ? nde_inv(s, call->inputs[0]) : call->inputs[0], *product = NULL;
    for (uint64_t bits = n < 0 ? -(uint64_t)n : (uint64_t)n; bits; bits >>= 1) {
        if (bits & 1)
            product = product ? nde_matmul(s, product, square) : square;
        if (bits > 1)
            square = nde_matmul(s, square, square);
    }
    return n == 0 ? nde_identity_like(s, square) : n == 1 ? nde_copy(s, product) : product;
}

static const nde_op matrix_power_op = {NDE_OPERATOR("matrix_power", 1, "x", "Each matrix times itself, n times."),
                                       NDE_TAKES(nde_power_attributes, NDE_REQUIRED(nde_power_attributes, n, "n", INT)),
                                       .takes_complex = true, .infer = infer_power, .run = run_power};

nde_array *nde_matrix_power(nde_scope *s, nde_array *x, int64_t n)
{
    return nde_apply(s, &matrix_power_op, &x, &(nde_power_attributes){n});
}

const nde_op *const nde_direct_solver_ops[] = {
    &solve_op.op,    &inv_op.op, &det_op.op,  &cofactors_op.op, &slogdet_op.op,
    &cholesky_op.op, &qr_op.op,  &qr_r_op.op, &matrix_power_op, NULL};

/* Eigenvalues and singular values. */
#include "ops/core/families.h"
#include "ops/solvers/task.h"

#include <ndengine/ndengine.h>

#define TAKES_A_TRIANGLE NDE_TAKES(nde_matrix_attributes, NDE_A_FLAG(nde_matrix_attributes, upper))

static const nde_matrix_op eigh_op = {
    {NDE_OPERATOR("eigh", 1, "x", "The eigenvalues and eigenvectors of symmetric or Hermitian matrices."),
     TAKES_A_TRIANGLE, NDE_RESULTS(2)},
    NDE_EIGH};

nde_array *nde_eigh(nde_scope *s, nde_array *x, bool upper, nde_array **vectors)
{
    return nde_expand_into(s, &eigh_op.op, x, &(nde_matrix_attributes){.upper = upper}, (nde_array * *[]){vectors});
}

static const nde_matrix_op eigvalsh_op = {
    {NDE_OPERATOR("eigvalsh", 1, "x", "The eigenvalues of symmetric or Hermitian matrices."), TAKES_A_TRIANGLE,
     NDE_ONE_RESULT},
    NDE_EIGVALSH};

nde_array *nde_eigvalsh(nde_scope *s, nde_array *x, bool upper)
{
    return nde_apply(s, &eigvalsh_op.op, &x, &(nde_matrix_attributes){.upper = upper});
}

static const nde_matrix_op eig_op = {
    {NDE_OPERATOR("eig", 1, "x", "The complex eigenvalues and eigenvectors of square matrices."), NDE_RESULTS(2)},
    NDE_EIG};

nde_array *nde_eig(nde_scope *s, nde_array *x, nde_array **vectors)
{
    return nde_expand_into(s, &eig_op.op, x, NULL, (nde_array * *[]){vectors});
}

static const nde_matrix_op eigvals_op = {
    {NDE_OPERATOR("eigvals", 1, "x", "The complex eigenvalues of square matrices."), NDE_ONE_RESULT}, NDE_EIGVALS};

nde_array *nde_eigvals(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &eigvals_op.op, &x, NULL);
}

static const nde_matrix_op svd_op = {
    {NDE_OPERATOR("svd", 1, "x", "The singular value decomposition: u, the values and vh."),
     NDE_TAKES(nde_matrix_attributes,
               NDE_OPTIONAL(nde_matrix_attributes, full, "full_matrices", BOOL, .integer = true)),
     NDE_RESULTS(3)},
    NDE_SVD};

nde_array *nde_svd(nde_scope *s, nde_array *x, bool full_matrices, nde_array **u, nde_array **vh)
{
    nde_array *values = NULL;
    nde_array *left = nde_expand_into(s, &svd_op.op, x, &(nde_matrix_attributes){.full = full_matrices},
                                      (nde_array * *[]){&values, vh});
    if (u)
        *u = left;
    else if (left)
        nde_drop(s, left);
    return values;
}

static const nde_matrix_op svdvals_op = {
    {NDE_OPERATOR("svdvals", 1, "x", "The singular values, descending."), NDE_ONE_RESULT}, NDE_SVDVALS};

nde_array *nde_svdvals(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &svdvals_op.op, &x, NULL);
}

const nde_op *const nde_iterative_solver_ops[] = {&eigh_op.op, &eigvalsh_op.op, &eig_op.op, &eigvals_op.op,
                                                  &svd_op.op,  &svdvals_op.op,  NULL};

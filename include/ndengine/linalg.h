/* Linear algebra: the array API standard's linalg extension, with NumPy's lstsq and norm.
 *
 *     nde_array *vectors, *values = nde_eigh(s, covariance, false, &vectors);
 *     nde_array *x = nde_solve(s, a, b);
 *     if (nde_read(s, x, out, n, NDE_FLOAT64) == NDE_ERROR_LINALG)
 *         puts("a is singular");
 *
 * Matrices are the last two axes, and any others are a batch. Solves and decompositions compute in float32, float64,
 * complex64 or complex128; integers and bools become float64, and 16-bit floats float32. Where a call has several
 * results it returns one and stores the others, unless the place is NULL.
 *
 * NDE_ERROR_LINALG is an error in the data, so it comes when a result is read, and fails the whole batch. A matrix
 * with a NaN or an infinity gives NaN from the direct methods, and that error from the iterative ones.
 *
 * LAPACK and cuSOLVER are loaded by the first call that needs them, so a program does not link them. */
#ifndef NDENGINE_LINALG_H
#define NDENGINE_LINALG_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Direct methods ---- */

/* The x for which a @ x is b. A b of one axis is a vector; any other is matrices, whose batch broadcasts with a's.
 * NDE_ERROR_LINALG if a pivot is exactly 0. A matrix that is only nearly singular gives large numbers. */
nde_array *nde_solve(nde_scope *s, nde_array *a, nde_array *b);

/* Fails as nde_solve does. */
nde_array *nde_inv(nde_scope *s, nde_array *x);

/* 0 for a singular matrix, and 1 for an empty one. */
nde_array *nde_det(nde_scope *s, nde_array *x);

/* Returns the determinant's sign or phase, and stores the logarithm of its size: 0 and -infinity if it is singular. */
nde_array *nde_slogdet(nde_scope *s, nde_array *x, nde_array **log_abs);

/* The lower triangular L for which L @ conj(L).T is x, from x's lower triangle alone. With `upper`, conj(L).T from the
 * upper one. NDE_ERROR_LINALG if x is not positive definite. */
nde_array *nde_cholesky(nde_scope *s, nde_array *x, bool upper);

/* Returns Q, with orthonormal columns, and stores the upper triangular R. For an m x n matrix Q has min(m, n) columns,
 * or m if `complete`. */
nde_array *nde_qr(nde_scope *s, nde_array *x, bool complete, nde_array **r);

/* R alone, of min(m, n) rows, in about half the time. */
nde_array *nde_qr_r(nde_scope *s, nde_array *x);

/* x multiplied by itself n times, in its own dtype. A negative n inverts it first. */
nde_array *nde_matrix_power(nde_scope *s, nde_array *x, int64_t n);

/* ---- Iterative methods ----
 * The sign or phase of each vector is arbitrary, and may differ between devices and batch sizes. */

/* Returns the real eigenvalues of a symmetric or Hermitian matrix, ascending, and stores its eigenvectors as columns.
 * Only the lower triangle is read, or only the upper. */
nde_array *nde_eigh(nde_scope *s, nde_array *x, bool upper, nde_array **vectors);
nde_array *nde_eigvalsh(nde_scope *s, nde_array *x, bool upper);

/* The same for any square matrix, in no order. Both results are always complex, and each vector has length 1. */
nde_array *nde_eig(nde_scope *s, nde_array *x, nde_array **vectors);
nde_array *nde_eigvals(nde_scope *s, nde_array *x);

/* Returns the singular values, descending, and stores u and vh such that x is u @ diag(values) @ vh.
 * Those are square with `full_matrices`, and otherwise have min(m, n) columns and rows. */
nde_array *nde_svd(nde_scope *s, nde_array *x, bool full_matrices, nde_array **u, nde_array **vh);
nde_array *nde_svdvals(nde_scope *s, nde_array *x);

/* The pseudo-inverse, and the rank as int64. Singular values up to `rtol` times the largest count as 0. It broadcasts
 * with the batch, and NULL stands for max(m, n) times the dtype's epsilon. */
nde_array *nde_pinv(nde_scope *s, nde_array *x, nde_array *rtol);
nde_array *nde_matrix_rank(nde_scope *s, nde_array *x, nde_array *rtol);

/* The shortest x that makes a @ x - b least, for b as in nde_solve. `rcond` is like `rtol`; NaN is the same default,
 * and a negative one is epsilon. Stores the squared length of each column of a @ x - b, and a's rank and singular
 * values. All have the batch of a and b together. */
nde_array *nde_lstsq(nde_scope *s, nde_array *a, nde_array *b, double rcond, nde_array **residuals, nde_array **rank,
                     nde_array **singular_values);

/* ---- Norms ----
 * Results are real, and float64 for integers. Sums are made in float64, without scaling. */

/* sum(abs(x) ** ord) ** (1 / ord) over the axes. An `ord` of 0 counts, and INFINITY and -INFINITY give the extremes. */
nde_array *nde_vector_norm(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims, double ord);

/* The negative of 1, 2 or NDE_NORM_INF takes the least in place of the greatest. */
enum {
    NDE_NORM_FROBENIUS = 0,
    NDE_NORM_1 = 1,      /* the greatest sum of sizes in a column */
    NDE_NORM_2 = 2,      /* the greatest singular value */
    NDE_NORM_INF = 3,    /* the greatest sum of sizes in a row */
    NDE_NORM_NUCLEAR = 4 /* the sum of the singular values */
};
nde_array *nde_matrix_norm(nde_scope *s, nde_array *x, bool keepdims, int64_t ord);

/* NumPy's: a vector norm over one axis, or a matrix norm over two, for which `ord` is 1, 2, INFINITY or the negative of
 * one. An `ord` of NaN is the root of the sum of squares, and then NDE_ALL_AXES suits any rank. */
nde_array *nde_norm(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims, double ord);

/* ---- Diagonals and products of vectors ---- */

/* A view of a diagonal, which is above the main one for a positive offset. */
nde_array *nde_diagonal(nde_scope *s, nde_array *x, int64_t offset);

/* Its sum, with the dtypes of nde_sum for NDE_DEFAULT_DTYPE. */
nde_array *nde_trace(nde_scope *s, nde_array *x, int64_t offset, nde_dtype dtype);

/* Of two vectors. */
nde_array *nde_outer(nde_scope *s, nde_array *a, nde_array *b);

/* Along an axis of extent 3, counted in each input on its own; the other axes broadcast. */
nde_array *nde_cross(nde_scope *s, nde_array *a, nde_array *b, int64_t axis);

#ifdef __cplusplus
}
#endif

#endif

/* A task on one matrix of a batch of tiny ones, as C11 and NVRTC source. Either dtype is computed in float64. */
#ifndef NDE_BACKEND_PRIMITIVES_TINY_MATRICES_H
#define NDE_BACKEND_PRIMITIVES_TINY_MATRICES_H

#ifndef __CUDACC_RTC__
#include "backend/primitives/matrix_task.h"
#include "backend/primitives/tiny_eig.h"
#endif

/* NOLINTBEGIN(clang-analyzer-core.*): it cannot tell that loops over m and n cover m * n elements. */

/* One of them. The extents are here again so that they can be constants. */
typedef struct tiny_item {
    const nde_tiny_matrices *batch;
    int64_t index;
    int m, n;
    double poison; /* NaN if the matrix is not finite, and otherwise 0. It is added to the results */
    double a[TINY_ELEMENTS];
} tiny_item;

NDE_KERNEL_FN void tiny_load(const tiny_item *t, double *to, const void *from, int count)
{
    if (t->batch->is_double)
        for (int i = 0; i < count; i++)
            to[i] = ((const double *)from)[t->index * count + i];
    else
        for (int i = 0; i < count; i++)
            to[i] = ((const float *)from)[t->index * count + i];
}

NDE_KERNEL_FN void tiny_store(const tiny_item *t, int result, const double *from, int count, double scale)
{
    void *to = t->batch->results[result];
    if (t->batch->is_double)
        for (int i = 0; i < count; i++)
            ((double *)to)[t->index * count + i] = from[i] * scale + t->poison;
    else
        for (int i = 0; i < count; i++)
            ((float *)to)[t->index * count + i] = (float)(from[i] * scale + t->poison);
}

/* `from` has rows x cols, and becomes its transpose. */
NDE_KERNEL_FN void tiny_transpose(double *from, int rows, int cols)
{
    double held[TINY_ELEMENTS];
    for (int i = 0; i < rows * cols; i++)
        held[i] = from[i];
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < cols; j++)
            from[j * rows + i] = held[i * cols + j];
}

NDE_KERNEL_FN int tiny_do_solve(tiny_item *t, int cols, bool inverts)
{
    double b[TINY_ELEMENTS];
    if (inverts)
        tiny_identity(b, t->n, cols);
    else
        tiny_load(t, b, t->batch->b, t->n * cols);
    tiny_eliminate(t->a, b, t->n, cols);
    const bool is_regular = tiny_substitute(t->a, b, t->n, cols);
    tiny_store(t, 0, b, t->n * cols, 1);
    return is_regular ? NDE_SOLVED : NDE_SINGULAR;
}

/* A pivot of 0 becomes one as small as a rounding error, which the determinant then cancels. */
NDE_KERNEL_FN int tiny_do_cofactors(tiny_item *t)
{
    const int n = t->n;
    double b[TINY_ELEMENTS];
    const double scale = tiny_normalize(t->a, n * n);
    const bool is_zero = n > 1 && tiny_largest(t->a, n * n) == 0;
    tiny_identity(b, n, n);
    double factor = tiny_eliminate(t->a, b, n, n);
    for (int i = 0; i < n; i++) {
        t->a[i * n + i] = t->a[i * n + i] == 0 ? TINY_EPSILON * TINY_EPSILON : t->a[i * n + i];
        factor *= t->a[i * n + i] * (i ? scale : 1);
    }
    tiny_substitute(t->a, b, n, n);
    tiny_transpose(b, n, n);
    tiny_store(t, 0, b, n * n, is_zero ? 0 : factor);
    return NDE_SOLVED;
}

NDE_KERNEL_FN int tiny_do_det(tiny_item *t)
{
    int exponent = 0;
    const double sign = tiny_eliminate(t->a, t->a, t->n, 0);
    const double product = sign * tiny_diagonal_product(t->a, t->n, &exponent);
    if (t->batch->task.kind == NDE_DET) {
        const double det = exponent ? ldexp(product, exponent) : product;
        tiny_store(t, 0, &det, 1, 1);
        return NDE_SOLVED;
    }
    const double unit = product == 0 ? 0 : copysign(1.0, product);
    const double logarithm = log(fabs(product)) + exponent * 0.6931471805599453;
    tiny_store(t, 0, &unit, 1, 1);
    tiny_store(t, 1, &logarithm, 1, 1);
    return NDE_SOLVED;
}

NDE_KERNEL_FN int tiny_do_cholesky(tiny_item *t)
{
    const bool is_definite = tiny_cholesky(t->a, t->n);
    if (t->batch->task.upper)
        tiny_transpose(t->a, t->n, t->n);
    tiny_store(t, 0, t->a, t->n * t->n, 1);
    return is_definite ? NDE_SOLVED : NDE_INDEFINITE;
}

NDE_KERNEL_FN int tiny_do_qr(tiny_item *t)
{
    const bool has_q = t->batch->task.kind == NDE_QR;
    const int m = t->m, n = t->n, k = t->batch->task.full || m < n ? m : n;
    double q[TINY_ELEMENTS];
    const double scale = tiny_normalize(t->a, m * n);
    tiny_qr(t->a, m, n, q, k);
    if (has_q)
        tiny_store(t, 0, q, m * k, 1);
    tiny_store(t, has_q, t->a, k * n, scale);
    return NDE_SOLVED;
}

NDE_KERNEL_FN int tiny_do_eigh(tiny_item *t, bool has_vectors)
{
    const int n = t->n;
    double values[TINY_SIDE], vectors[TINY_ELEMENTS];
    const double scale = tiny_normalize(t->a, n * n);
    const bool has_converged = tiny_eigh(t->a, n, values, vectors, has_vectors ? n : 0);
    tiny_store(t, 0, values, n, scale);
    if (has_vectors)
        tiny_store(t, 1, vectors, n * n, 1);
    return has_converged ? NDE_SOLVED : NDE_NOT_CONVERGED;
}

NDE_KERNEL_FN int tiny_do_eig(tiny_item *t, bool has_vectors)
{
    const int n = t->n;
    double scales[TINY_SIDE], z[TINY_ELEMENTS], parts[2 * TINY_ELEMENTS];
    tiny_complex values[TINY_SIDE], x[TINY_SIDE], vector[TINY_SIDE];
    double scale = tiny_normalize(t->a, n * n);
    tiny_balance(t->a, n, scales);
    scale *= tiny_normalize(t->a, n * n);
    if (!tiny_schur(t->a, n, z, has_vectors ? n : 0, values))
        return NDE_NOT_CONVERGED;
    for (int j = 0; j < n; j++) {
        parts[2 * j] = values[j].re;
        parts[2 * j + 1] = values[j].im;
    }
    tiny_store(t, 0, parts, 2 * n, scale);
    if (!has_vectors)
        return NDE_SOLVED;
    for (int j = 0; j < n; j++) {
        const bool is_conjugate = values[j].im < 0;
        if (!is_conjugate) {
            tiny_schur_vector(t->a, n, values, j, x);
            tiny_restore_vector(z, scales, n, x, vector);
        }
        for (int i = 0; i < n; i++) {
            parts[2 * (i * n + j)] = vector[i].re;
            parts[2 * (i * n + j) + 1] = is_conjugate ? -vector[i].im : vector[i].im;
        }
    }
    tiny_store(t, 1, parts, 2 * n * n, 1);
    return NDE_SOLVED;
}

/* A wide matrix is transposed, which exchanges its two sets of vectors. */
NDE_KERNEL_FN int tiny_do_svd(tiny_item *t, bool has_vectors)
{
    const bool is_wide = t->m < t->n;
    const int m = is_wide ? t->n : t->m, n = is_wide ? t->m : t->n, cols = t->batch->task.full ? m : n;
    double values[TINY_SIDE], u[TINY_ELEMENTS], v[TINY_ELEMENTS];
    if (is_wide)
        tiny_transpose(t->a, n, m);
    const double scale = tiny_normalize(t->a, m * n);
    const bool has_converged = tiny_svd(t->a, m, n, values, u, has_vectors ? cols : 0, v);
    tiny_store(t, has_vectors, values, n, scale);
    if (has_vectors) {
        is_wide ? tiny_transpose(u, m, cols) : tiny_transpose(v, n, n);
        tiny_store(t, is_wide ? 2 : 0, u, m * cols, 1);
        tiny_store(t, is_wide ? 0 : 2, v, n * n, 1);
    }
    return has_converged ? NDE_SOLVED : NDE_NOT_CONVERGED;
}

NDE_KERNEL_FN int tiny_dispatch(tiny_item *t, int kind)
{
    switch (kind) {
    case NDE_SOLVE:
        return t->batch->task.cols == 1 ? tiny_do_solve(t, 1, false)
                                        : tiny_do_solve(t, (int)t->batch->task.cols, false);
    case NDE_INVERSE:
        return tiny_do_solve(t, t->n, true);
    case NDE_COFACTORS:
        return tiny_do_cofactors(t);
    case NDE_DET:
    case NDE_SLOGDET:
        return tiny_do_det(t);
    case NDE_CHOLESKY:
        return tiny_do_cholesky(t);
    case NDE_QR:
    case NDE_QR_R:
        return tiny_do_qr(t);
    case NDE_EIGH:
    case NDE_EIGVALSH:
        return tiny_do_eigh(t, kind == NDE_EIGH);
    case NDE_EIG:
    case NDE_EIGVALS:
        return tiny_do_eig(t, kind == NDE_EIG);
    default:
        return tiny_do_svd(t, kind == NDE_SVD);
    }
}

/* Returns the outcome. The kind and the extents are the task's own. */
NDE_KERNEL_FN int nde_tiny_matrix(const nde_tiny_matrices *batch, int64_t index, int kind, int m, int n)
{
    tiny_item t;
    t.batch = batch;
    t.index = index;
    t.m = m;
    t.n = n;
    tiny_load(&t, t.a, batch->a, m * n);
    for (int i = 0; nde_reads_a_triangle(kind) && i < n; i++)
        for (int j = 0; j < i; j++)
            t.a[i * n + j] = t.a[j * n + i] = batch->task.upper ? t.a[j * n + i] : t.a[i * n + j];
    t.poison = 0;
    for (int i = 0; i < m * n; i++)
        t.poison += t.a[i] * 0;
    if (t.poison != 0 && nde_iterates(kind))
        return NDE_NOT_FINITE;
    const int outcome = tiny_dispatch(&t, kind);
    return t.poison == 0 ? outcome : NDE_SOLVED;
}

/* NOLINTEND(clang-analyzer-core.*) */

#endif

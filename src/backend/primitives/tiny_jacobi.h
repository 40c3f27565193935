/* Jacobi's methods for one tiny, normalised matrix, as C11 and NVRTC source. Each gives false if it has not converged.
 */
#ifndef NDE_BACKEND_PRIMITIVES_TINY_JACOBI_H
#define NDE_BACKEND_PRIMITIVES_TINY_JACOBI_H

#ifndef __CUDACC_RTC__
#include "backend/primitives/tiny_direct.h"
#endif

/* NOLINTBEGIN(clang-analyzer-core.*): it cannot tell that loops over m and n cover m * n elements. */

enum { TINY_MOST_SWEEPS = 60 };

/* Of the rotation that makes [[first, off], [off, second]] diagonal. */
NDE_KERNEL_FN double tiny_tangent(double first, double second, double off)
{
    const double half = (second - first) / 2;
    return off / (half + copysign(sqrt(half * half + off * off), half));
}

NDE_KERNEL_FN void tiny_rotate(double *x, double *y, int count, int stride, double cosine, double sine)
{
    for (int i = 0; i < count * stride; i += stride) {
        const double u = x[i], v = y[i];
        x[i] = cosine * u - sine * v;
        y[i] = sine * u + cosine * v;
    }
}

/* Sorts n keys, ascending, and with them the columns of two matrices. */
NDE_KERNEL_FN void tiny_sort(double *keys, int n, double *a, int a_rows, double *b, int b_rows)
{
    for (int j = 0; j < n - 1; j++) {
        int least = j;
        for (int i = j + 1; i < n; i++)
            least = keys[i] < keys[least] ? i : least;
        tiny_swap(&keys[j], &keys[least]);
        for (int i = 0; i < a_rows; i++)
            tiny_swap(&a[i * n + j], &a[i * n + least]);
        for (int i = 0; i < b_rows; i++)
            tiny_swap(&b[i * n + j], &b[i * n + least]);
    }
}

/* Of a symmetric a, which is used up. The vectors have `rows` rows: n, or 0 to go without. */
NDE_KERNEL_FN bool tiny_eigh(double *a, int n, double *values, double *vectors, int rows)
{
    bool has_rotated = true;
    tiny_identity(vectors, rows, n);
    for (int i = 0; i < n; i++)
        values[i] = a[i * n + i];
    for (int sweep = 0; has_rotated && sweep < TINY_MOST_SWEEPS; sweep++) {
        has_rotated = false;
        for (int p = 0; p < n - 1; p++) {
            for (int q = p + 1; q < n; q++) {
                const double off = a[p * n + q];
                if (off * off <= TINY_EPSILON * TINY_EPSILON * fabs(values[p] * values[q]) + 1e-290)
                    continue;
                const double t = tiny_tangent(values[p], values[q], off), cosine = 1 / sqrt(1 + t * t);
                values[p] -= t * off;
                values[q] += t * off;
                a[p * n + q] = a[q * n + p] = 0;
                for (int i = 0; i < n; i++) {
                    if (i == p || i == q)
                        continue;
                    tiny_rotate(&a[i * n + p], &a[i * n + q], 1, 1, cosine, t * cosine);
                    a[p * n + i] = a[i * n + p];
                    a[q * n + i] = a[i * n + q];
                }
                tiny_rotate(vectors + p, vectors + q, rows, n, cosine, t * cosine);
                has_rotated = true;
            }
        }
    }
    tiny_sort(values, n, vectors, rows, vectors, 0);
    return !has_rotated;
}

/* Rotates the columns of a, and of v's `rows` rows, until a's are orthogonal. */
NDE_KERNEL_FN bool tiny_orthogonalize(double *a, int m, int n, double *v, int rows)
{
    bool has_rotated = true;
    for (int sweep = 0; has_rotated && sweep < TINY_MOST_SWEEPS; sweep++) {
        has_rotated = false;
        for (int p = 0; p < n - 1; p++) {
            for (int q = p + 1; q < n; q++) {
                double first = 0, second = 0, off = 0;
                for (int i = 0; i < m; i++) {
                    first += a[i * n + p] * a[i * n + p];
                    second += a[i * n + q] * a[i * n + q];
                    off += a[i * n + p] * a[i * n + q];
                }
                /* A column that is only rounding errors may never become orthogonal, but it shrinks. */
                if (off * off <= 16 * TINY_EPSILON * TINY_EPSILON * first * second || first < 1e-80 || second < 1e-80)
                    continue;
                const double t = tiny_tangent(first, second, off), cosine = 1 / sqrt(1 + t * t);
                tiny_rotate(a + p, a + q, m, n, cosine, t * cosine);
                tiny_rotate(v + p, v + q, rows, n, cosine, t * cosine);
                has_rotated = true;
            }
        }
    }
    return !has_rotated;
}

/* For m >= n. u gets m x u_cols and v n x n, unless u_cols is 0. */
NDE_KERNEL_FN bool tiny_svd(double *a, int m, int n, double *values, double *u, int u_cols, double *v)
{
    const int rows = u_cols ? n : 0;
    tiny_identity(v, rows, n);
    const bool has_converged = tiny_orthogonalize(a, m, n, v, rows);
    for (int j = 0; j < n; j++)
        values[j] = -tiny_length(a + j, m, n);
    tiny_sort(values, n, v, rows, a, u_cols ? m : 0);
    for (int j = 0; j < n; j++)
        values[j] = -values[j];
    if (!u_cols)
        return has_converged;
    /* Dividing the columns by their lengths would not do for those of length 0. */
    tiny_qr(a, m, n, u, u_cols);
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++)
            v[i * n + j] *= copysign(1.0, a[j * n + j]);
    return has_converged;
}

/* NOLINTEND(clang-analyzer-core.*) */

#endif

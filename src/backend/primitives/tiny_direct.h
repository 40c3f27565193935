/* Direct methods for one tiny real matrix, as C11 and NVRTC source. Matrices are packed rows of doubles. */
#ifndef NDE_BACKEND_PRIMITIVES_TINY_DIRECT_H
#define NDE_BACKEND_PRIMITIVES_TINY_DIRECT_H

#include "backend/portable.h"

/* NOLINTBEGIN(clang-analyzer-core.*): it cannot tell that loops over m and n cover m * n elements. */

enum { TINY_SIDE = 8, TINY_ELEMENTS = TINY_SIDE * TINY_SIDE };

#define TINY_EPSILON 2.220446049250313e-16

NDE_KERNEL_FN void tiny_swap(double *a, double *b)
{
    const double held = *a;
    *a = *b;
    *b = held;
}

NDE_KERNEL_FN void tiny_identity(double *a, int m, int n)
{
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++)
            a[i * n + j] = i == j;
}

NDE_KERNEL_FN double tiny_largest(const double *a, int count)
{
    double largest = 0;
    for (int i = 0; i < count; i++)
        largest = fabs(a[i]) > largest ? fabs(a[i]) : largest;
    return largest;
}

/* A power of two near x, whose reciprocal is exact too. */
NDE_KERNEL_FN double tiny_scale_of(double x)
{
    const double held = x < 1e-300 ? 1e-300 : x > 1e300 ? 1e300 : x;
    return nde_f64_of_bits(nde_bits_of_f64(held) >> 52 << 52);
}

/* Brings the largest element near 1, so that no square overflows. Returns what undoes that. */
NDE_KERNEL_FN double tiny_normalize(double *a, int count)
{
    const double scale = tiny_scale_of(tiny_largest(a, count)), inverse = 1 / scale;
    for (int i = 0; i < count; i++)
        a[i] *= inverse;
    return scale;
}

/* Of a line of a normalised matrix. */
NDE_KERNEL_FN double tiny_length(const double *x, int count, int stride)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += x[i * stride] * x[i * stride];
    if (sum > 1e-280)
        return sqrt(sum);
    sum = 0;
    for (int i = 0; i < count; i++)
        sum += x[i * stride] * 0x1p600 * (x[i * stride] * 0x1p600);
    return sqrt(sum) * 0x1p-600;
}

/* Gaussian elimination with row exchanges, on a and on b of n x cols. Returns the exchanges' sign. */
NDE_KERNEL_FN double tiny_eliminate(double *a, double *b, int n, int cols)
{
    double sign = 1;
    for (int c = 0; c < n; c++) {
        int pivot = c;
        for (int i = c + 1; i < n; i++)
            pivot = fabs(a[i * n + c]) > fabs(a[pivot * n + c]) ? i : pivot;
        sign = pivot == c ? sign : -sign;
        for (int j = c; j < n; j++)
            tiny_swap(&a[c * n + j], &a[pivot * n + j]);
        for (int j = 0; j < cols; j++)
            tiny_swap(&b[c * cols + j], &b[pivot * cols + j]);
        if (a[c * n + c] == 0)
            continue;
        for (int i = c + 1; i < n; i++) {
            const double factor = a[i * n + c] / a[c * n + c];
            for (int j = c + 1; j < n; j++)
                a[i * n + j] -= factor * a[c * n + j];
            for (int j = 0; j < cols; j++)
                b[i * cols + j] -= factor * b[c * cols + j];
        }
    }
    return sign;
}

/* Solves with a's upper triangle, in b. False if that is singular. */
NDE_KERNEL_FN bool tiny_substitute(const double *a, double *b, int n, int cols)
{
    bool is_regular = true;
    for (int i = n - 1; i >= 0; i--) {
        is_regular &= a[i * n + i] != 0;
        for (int j = 0; j < cols; j++) {
            double rest = b[i * cols + j];
            for (int p = i + 1; p < n; p++)
                rest -= a[i * n + p] * b[p * cols + j];
            b[i * cols + j] = rest / a[i * n + i];
        }
    }
    return is_regular;
}

/* The diagonal's product, over 2 ** *exponent, which is 0 unless the product might leave the range of a double. */
NDE_KERNEL_FN double tiny_diagonal_product(const double *a, int n, int *exponent)
{
    double product = 1;
    bool is_moderate = true;
    for (int i = 0; i < n; i++) {
        product *= a[i * n + i];
        is_moderate &= (fabs(a[i * n + i]) > 1e-36) & (fabs(a[i * n + i]) < 1e36);
    }
    *exponent = 0;
    if (is_moderate)
        return product;
    product = 1;
    for (int i = 0; i < n; i++) {
        int own = 0;
        product *= frexp(a[i * n + i], &own);
        *exponent += own;
    }
    return product;
}

/* Turns a's lower triangle into its factor, and clears the rest. False if it is not positive definite. */
NDE_KERNEL_FN bool tiny_cholesky(double *a, int n)
{
    bool is_definite = true;
    for (int j = 0; j < n; j++) {
        for (int i = j; i < n; i++)
            for (int p = 0; p < j; p++)
                a[i * n + j] -= a[i * n + p] * a[j * n + p];
        is_definite &= a[j * n + j] > 0;
        a[j * n + j] = sqrt(fabs(a[j * n + j]));
        for (int i = j + 1; i < n; i++) {
            a[i * n + j] /= a[j * n + j];
            a[j * n + i] = 0;
        }
    }
    return is_definite;
}

/* Applies I - tau v v' to the rows from c on, and the columns from `first`, of x. v is 1 and then a's column c. */
NDE_KERNEL_FN void tiny_reflect(const double *a, int m, int n, int c, double tau, double *x, int first, int cols)
{
    for (int j = first; j < cols; j++) {
        double sum = x[c * cols + j];
        for (int i = c + 1; i < m; i++)
            sum += a[i * n + c] * x[i * cols + j];
        sum *= tau;
        x[c * cols + j] -= sum;
        for (int i = c + 1; i < m; i++)
            x[i * cols + j] -= sum * a[i * n + c];
    }
}

/* Householder's QR of a normalised matrix, with LAPACK's signs. a becomes R, and q gets m x q_cols, which may be 0. */
NDE_KERNEL_FN void tiny_qr(double *a, int m, int n, double *q, int q_cols)
{
    const int k = m < n ? m : n;
    double taus[TINY_SIDE];
    for (int c = 0; c < k; c++) {
        const double first = a[c * n + c], length = tiny_length(a + c * n + c, m - c, n);
        bool has_tail = false;
        for (int i = c + 1; i < m; i++)
            has_tail |= a[i * n + c] != 0;
        taus[c] = 0;
        if (!has_tail || length < 1e-305)
            continue;
        const double beta = -copysign(length, first), inverse = 1 / (first - beta);
        taus[c] = (beta - first) / beta;
        a[c * n + c] = beta;
        for (int i = c + 1; i < m; i++)
            a[i * n + c] *= inverse;
        tiny_reflect(a, m, n, c, taus[c], a, c + 1, n);
    }
    tiny_identity(q, m, q_cols);
    for (int c = k - 1; c >= 0; c--) {
        tiny_reflect(a, m, n, c, taus[c], q, c, q_cols);
        for (int i = c + 1; i < m; i++)
            a[i * n + c] = 0;
    }
}

/* NOLINTEND(clang-analyzer-core.*) */

#endif

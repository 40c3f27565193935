/* The eigenvalues and eigenvectors of one tiny real matrix, by Francis's double shifts, as C11 and NVRTC source. */
#ifndef NDE_BACKEND_PRIMITIVES_TINY_EIG_H
#define NDE_BACKEND_PRIMITIVES_TINY_EIG_H

#ifndef __CUDACC_RTC__
#include "backend/primitives/tiny_jacobi.h"
#endif

/* NOLINTBEGIN(clang-analyzer-core.*): it cannot tell that loops over m and n cover m * n elements. */

typedef struct tiny_complex {
    double re, im;
} tiny_complex;

NDE_KERNEL_FN tiny_complex tiny_number(double re, double im)
{
    const tiny_complex z = {re, im};
    return z;
}

NDE_KERNEL_FN tiny_complex tiny_times(tiny_complex a, tiny_complex b)
{
    return tiny_number(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

/* A divisor that is less than `least` is taken to be that. */
NDE_KERNEL_FN tiny_complex tiny_over(tiny_complex a, tiny_complex b, double least)
{
    b = fabs(b.re) + fabs(b.im) < least ? tiny_number(least, 0) : b;
    const double inverse = 1 / (b.re * b.re + b.im * b.im);
    return tiny_times(a, tiny_number(b.re * inverse, -b.im * inverse));
}

/* Scales rows and columns until they are of like size, which keeps small eigenvalues. The old matrix's vectors are the
 * new one's times `scales`. */
NDE_KERNEL_FN void tiny_balance(double *a, int n, double *scales)
{
    bool has_changed = true;
    for (int i = 0; i < n; i++)
        scales[i] = 1;
    for (int sweep = 0; has_changed && sweep < TINY_MOST_SWEEPS; sweep++) {
        has_changed = false;
        for (int i = 0; i < n; i++) {
            double row = 0, column = 0;
            for (int j = 0; j < n; j++) {
                row += fabs(a[i * n + j]);
                column += fabs(a[j * n + i]);
            }
            if ((row < 8 * column && column < 8 * row) || row == 0 || column == 0)
                continue;
            const double factor = tiny_scale_of(sqrt(row) / sqrt(column));
            if (scales[i] * factor < 1e-140 || scales[i] * factor > 1e140)
                continue;
            for (int j = 0; j < n; j++) {
                a[j * n + i] *= j == i ? 1 : factor;
                a[i * n + j] /= j == i ? 1 : factor;
            }
            scales[i] *= factor;
            has_changed = true;
        }
    }
}

/* A change of basis by the rotation of coordinates p and p + 1 that takes (x, y) to an axis. Returns its place there.
 */
NDE_KERNEL_FN double tiny_turn(double *a, int n, double *z, int rows, int p, double x, double y)
{
    const double pair[2] = {x, y}, length = tiny_length(pair, 2, 1);
    if (y == 0 || length < 1e-305)
        return x;
    const double cosine = x / length, sine = -y / length;
    tiny_rotate(a + p * n, a + (p + 1) * n, n, 1, cosine, sine);
    tiny_rotate(a + p, a + p + 1, n, n, cosine, sine);
    tiny_rotate(z + p, z + p + 1, rows, n, cosine, sine);
    return length;
}

/* Clears column c below its subdiagonal, from row `last` up. */
NDE_KERNEL_FN void tiny_clear_column(double *a, int n, double *z, int rows, int c, int last)
{
    for (int i = last; i > c + 1; i--) {
        tiny_turn(a, n, z, rows, i - 1, a[(i - 1) * n + c], a[i * n + c]);
        a[i * n + c] = 0;
    }
}

/* One step on the rows from `low` to `high` of a Hessenberg matrix. Every tenth has other shifts, to leave a cycle. */
NDE_KERNEL_FN void tiny_francis_step(double *a, int n, double *z, int rows, int low, int high, int step)
{
    const double *top = a + low * n + low, *end = a + (high - 1) * n + high - 1;
    const double kick = fabs(end[n]) + fabs(end[-1]), away = end[n + 1] + (step % 20 == 9 ? 0.75 : -1.25) * kick;
    const bool is_stuck = step % 10 == 9;
    const double first = (is_stuck ? away : end[0]) - top[0], second = (is_stuck ? away : end[n + 1]) - top[0];
    const double across = is_stuck ? -0.4375 * kick * kick : end[1] * end[n];
    const double x = first * second - across + top[1] * top[n];
    const double y = top[n] * (top[n + 1] - top[0] - first - second), w = top[n] * top[2 * n + 1];
    tiny_turn(a, n, z, rows, low, x, tiny_turn(a, n, z, rows, low + 1, y, w));
    for (int c = low; c < high - 1; c++)
        tiny_clear_column(a, n, z, rows, c, c + 3 < high ? c + 3 : high);
}

/* The eigenvalues of the block at rows p and p + 1, which becomes triangular if they are real. */
NDE_KERNEL_FN void tiny_settle_pair(double *a, int n, double *z, int rows, int p, tiny_complex *values)
{
    double *block = a + p * n + p;
    const double half = (block[0] - block[n + 1]) / 2, discriminant = half * half + block[1] * block[n];
    if (discriminant < 0) {
        values[p] = tiny_number(block[n + 1] + half, sqrt(-discriminant));
        values[p + 1] = tiny_number(values[p].re, -values[p].im);
        return;
    }
    tiny_turn(a, n, z, rows, p, half + copysign(sqrt(discriminant), half), block[n]);
    block[n] = 0;
    values[p] = tiny_number(block[0], 0);
    values[p + 1] = tiny_number(block[n + 1], 0);
}

/* Turns a normalised a into its real Schur form, in the basis z. False if it has not converged. */
NDE_KERNEL_FN bool tiny_schur(double *a, int n, double *z, int rows, tiny_complex *values)
{
    tiny_identity(z, rows, n);
    for (int c = 0; c < n - 2; c++)
        tiny_clear_column(a, n, z, rows, c, n - 1);
    for (int high = n - 1, step = 0; high >= 0;) {
        /* Where it is slow, an element may go that is small beside the matrix, if not beside its neighbours. */
        const double floor = step < 30 ? 1e-70 : TINY_EPSILON * (step - 29) / 16;
        int low = high;
        while (low > 0 && fabs(a[low * n + low - 1]) >
                              TINY_EPSILON * (fabs(a[low * n + low]) + fabs(a[(low - 1) * (n + 1)])) + floor)
            low--;
        if (low > 0)
            a[low * n + low - 1] = 0;
        if (low < high - 1) {
            if (step == 10 * TINY_MOST_SWEEPS)
                return false;
            tiny_francis_step(a, n, z, rows, low, high, step++);
            continue;
        }
        if (low == high)
            values[low] = tiny_number(a[low * n + low], 0);
        else
            tiny_settle_pair(a, n, z, rows, low, values);
        high = low - 1;
        step = 0;
    }
    return true;
}

NDE_KERNEL_FN tiny_complex tiny_minus(tiny_complex a, tiny_complex b)
{
    return tiny_number(a.re - b.re, a.im - b.im);
}

/* Solves a block of two rows, less `value` on its diagonal, in x. The largest element is the pivot. */
NDE_KERNEL_FN void tiny_solve_pair(const double *block, int n, tiny_complex value, tiny_complex *x, double least)
{
    const tiny_complex c[4] = {tiny_number(block[0] - value.re, -value.im), tiny_number(block[1], 0),
                               tiny_number(block[n], 0), tiny_number(block[n + 1] - value.re, -value.im)};
    int pivot = 0;
    for (int i = 1; i < 4; i++)
        pivot = fabs(c[i].re) + fabs(c[i].im) > fabs(c[pivot].re) + fabs(c[pivot].im) ? i : pivot;
    const tiny_complex factor = tiny_over(c[pivot ^ 2], c[pivot], least), own = x[pivot >> 1];
    const tiny_complex other = tiny_over(tiny_minus(x[1 - (pivot >> 1)], tiny_times(factor, own)),
                                         tiny_minus(c[pivot ^ 3], tiny_times(factor, c[pivot ^ 1])), least);
    x[1 - (pivot & 1)] = other;
    x[pivot & 1] = tiny_over(tiny_minus(own, tiny_times(c[pivot ^ 1], other)), c[pivot], least);
}

/* Divides by the largest part of any element. */
NDE_KERNEL_FN void tiny_shrink(tiny_complex *x, int n)
{
    double largest = 1e-300;
    for (int i = 0; i < n; i++) {
        const double size = fabs(x[i].re) + fabs(x[i].im);
        largest = size > largest ? size : largest;
    }
    const double inverse = 1 / largest;
    for (int i = 0; i < n; i++)
        x[i] = tiny_number(x[i].re * inverse, x[i].im * inverse);
}

/* The Schur form's vector for eigenvalue j, which is real or the first of a pair. */
NDE_KERNEL_FN void tiny_schur_vector(const double *a, int n, const tiny_complex *values, int j, tiny_complex *x)
{
    const tiny_complex value = values[j];
    const double least = TINY_EPSILON * (fabs(value.re) + fabs(value.im)) + 1e-70;
    for (int i = 0; i < n; i++)
        x[i] = tiny_number(i == j, 0);
    if (value.im != 0) {
        x[j] = tiny_number(a[j * n + j + 1], 0);
        x[j + 1] = tiny_number(value.re - a[j * n + j], value.im);
    }
    for (int last = j - 1, first = 0; last >= 0; last = first - 1) {
        first = values[last].im == 0 || last == 0 ? last : last - 1;
        for (int i = first; i <= last; i++)
            for (int p = last + 1; p < n; p++)
                x[i] = tiny_minus(x[i], tiny_number(a[i * n + p] * x[p].re, a[i * n + p] * x[p].im));
        if (first == last)
            x[last] = tiny_over(x[last], tiny_number(a[last * n + last] - value.re, -value.im), least);
        else
            tiny_solve_pair(a + first * n + first, n, value, x + first, least);
        tiny_shrink(x, n);
    }
}

/* x in the first basis, with length 1. As in LAPACK, a complex vector's largest element is real. */
NDE_KERNEL_FN void tiny_restore_vector(const double *z, const double *scales, int n, const tiny_complex *x,
                                       tiny_complex *out)
{
    for (int i = 0; i < n; i++) {
        out[i] = tiny_number(0, 0);
        for (int p = 0; p < n; p++)
            out[i] = tiny_number(out[i].re + z[i * n + p] * x[p].re, out[i].im + z[i * n + p] * x[p].im);
        out[i] = tiny_number(out[i].re * scales[i], out[i].im * scales[i]);
    }
    tiny_shrink(out, n);
    double sum = 0, most = 0;
    int largest = 0;
    for (int i = 0; i < n; i++) {
        const double square = out[i].re * out[i].re + out[i].im * out[i].im;
        sum += square;
        largest = square > most ? i : largest;
        most = square > most ? square : most;
    }
    const double inverse = 1 / sqrt(sum * most);
    const tiny_complex turn = tiny_number(out[largest].re * inverse, -out[largest].im * inverse);
    for (int i = 0; i < n; i++)
        out[i] = tiny_times(out[i], turn);
    out[largest].im = 0;
}

/* NOLINTEND(clang-analyzer-core.*) */

#endif

/* LAPACK's direct methods: LU, Cholesky and QR. */
#include "cpu/linalg/method.h"

#include <float.h>

static void measure_lu(nde_solver *s)
{
    double wanted[2];
    int info;
    s->lengths[NDE_INTEGERS] = s->n;
    s->lengths[NDE_SECOND] = (int64_t)s->n * s->cols;
    if (s->task->kind != NDE_INVERSE && s->task->kind != NDE_COFACTORS)
        return;
    s->lapack->getri(&s->n, wanted, &s->n, &(int){0}, wanted, &nde_query, &info);
    s->lengths[NDE_WORK] = nde_queried_length(s, wanted);
}

/* fraction * 2 ** exponent, since the pivots' running product may leave the range of a double. */
typedef struct determinant {
    double complex fraction;
    int64_t exponent;
} determinant;

static double complex scaled(double complex z, int64_t exponent)
{
    const int bounded = (int)nde_clamp(exponent, -4096, 4096);
    return __builtin_complex(ldexp(creal(z), bounded), ldexp(cimag(z), bounded));
}

static double complex split(double complex z, int64_t *exponent)
{
    int own = 0;
    const double size = fmax(fabs(creal(z)), fabs(cimag(z)));
    if (isfinite(size))
        (void)frexp(size, &own);
    *exponent += own;
    return scaled(z, -own);
}

static determinant determinant_of(const nde_solver *s)
{
    const int *pivots = (const int *)s->parts[NDE_INTEGERS];
    determinant det = {1, 0};
    for (int64_t i = 0; i < s->n; i++) {
        const double complex pivot = split(nde_element_at(s, s->parts[NDE_MATRIX], i * s->stride + i), &det.exponent);
        det.fraction = split(det.fraction * (pivots[i] == i + 1 ? pivot : -pivot), &det.exponent);
    }
    return det.fraction == 0 ? (determinant){0, 0} : det;
}

void nde_store_determinant(const nde_solver *s)
{
    const determinant det = determinant_of(s);
    const double size = cabs(det.fraction);
    if (s->task->kind == NDE_DET) {
        nde_set_element(s, s->results[0], 0, scaled(det.fraction, det.exponent));
        return;
    }
    nde_set_element(s, s->results[0], 0, size == 0 ? 0 : det.fraction / size);
    nde_set_real(s, s->results[1], 0, log(2 * size) + (double)(det.exponent - 1) * M_LN2);
}

static void invert(const nde_solver *s)
{
    int info;
    s->lapack->getri(&s->n, s->parts[NDE_MATRIX], &s->n, (int *)s->parts[NDE_INTEGERS], s->parts[NDE_WORK], &s->lwork,
                     &info);
}

/* A pivot of 0 becomes one as small as a rounding error, which the determinant then cancels. */
static void store_cofactors(const nde_solver *s)
{
    const int64_t n = s->n;
    char *a = s->parts[NDE_MATRIX];
    double largest = 0;
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i <= j; i++)
            largest = fmax(largest, fabs(creal(nde_element_at(s, a, j * n + i))));
    for (int64_t i = 0; i < n; i++)
        if (nde_element_at(s, a, i * n + i) == 0)
            nde_set_element(s, a, i * n + i, largest ? largest * (s->is_double ? DBL_EPSILON : FLT_EPSILON) : 1);
    const determinant det = determinant_of(s);
    const double complex factor = largest || n == 1 ? scaled(det.fraction, det.exponent) : 0;
    invert(s);
    for (int64_t i = 0; i < n * n; i++)
        nde_set_element(s, s->results[0], i, nde_element_at(s, a, i) * factor);
}

static int run_lu(const nde_solver *s)
{
    const int kind = s->task->kind, n = s->n;
    char *a = s->parts[NDE_MATRIX], *x = s->parts[NDE_SECOND];
    int *pivots = (int *)s->parts[NDE_INTEGERS], info;
    s->lapack->getrf(&n, &n, a, &n, pivots, &info);
    if (kind == NDE_DET || kind == NDE_SLOGDET) {
        nde_store_determinant(s);
    } else if (kind == NDE_COFACTORS) {
        store_cofactors(s);
    } else if (info != 0) {
        return NDE_SINGULAR;
    } else if (kind == NDE_INVERSE) {
        invert(s);
        nde_store_columns(s, 0, a, n, n, n);
    } else {
        nde_transpose_matrix(s, x, n, s->b, s->cols, n, s->cols);
        s->lapack->getrs("N", &n, &s->cols, a, &n, pivots, x, &n, &info, 1);
        nde_store_columns(s, 0, x, n, n, s->cols);
    }
    return NDE_SOLVED;
}

const nde_method nde_by_lu = {.measure = measure_lu, .run = run_lu};

/* Clears what is left of the diagonal in a result, or right of it. */
static void keep_triangle(const nde_solver *s, char *result, int64_t rows, int64_t cols, bool upper)
{
    for (int64_t row = 0; row < rows; row++) {
        const int64_t first = upper ? 0 : row + 1, end = upper ? nde_lesser(row, cols) : cols;
        memset(result + (row * cols + first) * s->size, 0, (size_t)((end - first) * s->size));
    }
}

static void needs_no_more(nde_solver *s)
{
    (void)s;
}

static int run_cholesky(const nde_solver *s)
{
    int info;
    s->lapack->potrf(s->task->upper ? "U" : "L", &s->n, s->parts[NDE_MATRIX], &s->n, &info, 1);
    nde_store_columns(s, 0, s->parts[NDE_MATRIX], s->n, s->n, s->n);
    keep_triangle(s, s->results[0], s->n, s->n, s->task->upper);
    return info == 0 ? NDE_SOLVED : NDE_INDEFINITE;
}

const nde_method nde_by_cholesky = {.measure = needs_no_more, .run = run_cholesky};

static int columns_of_q(const nde_solver *s)
{
    return s->task->full ? s->m : s->k;
}

static void measure_qr(nde_solver *s)
{
    const int cols = columns_of_q(s);
    double factoring[2], forming[2];
    int info;
    s->lapack->geqrf(&s->m, &s->n, factoring, &s->m, factoring, factoring, &nde_query, &info);
    s->lapack->orgqr(&s->m, &cols, &s->k, forming, &s->m, forming, forming, &nde_query, &info);
    s->lengths[NDE_MATRIX] = s->m * nde_larger(s->n, cols);
    s->lengths[NDE_SECOND] = s->k;
    s->lengths[NDE_WORK] = nde_larger(nde_queried_length(s, factoring), nde_queried_length(s, forming));
}

static int run_qr(const nde_solver *s)
{
    const int cols = columns_of_q(s), has_q = s->task->kind == NDE_QR;
    char *a = s->parts[NDE_MATRIX], *tau = s->parts[NDE_SECOND];
    int info;
    s->lapack->geqrf(&s->m, &s->n, a, &s->m, tau, s->parts[NDE_WORK], &s->lwork, &info);
    nde_store_columns(s, has_q, a, s->m, cols, s->n);
    keep_triangle(s, s->results[has_q], cols, s->n, true);
    if (has_q) {
        s->lapack->orgqr(&s->m, &cols, &s->k, a, &s->m, tau, s->parts[NDE_WORK], &s->lwork, &info);
        nde_store_columns(s, 0, a, s->m, s->m, cols);
    }
    return NDE_SOLVED;
}

const nde_method nde_by_qr = {.measure = measure_qr, .run = run_qr};

/* What is to be found for each matrix of a batch, as C11 and NVRTC source. */
#ifndef NDE_BACKEND_PRIMITIVES_MATRIX_TASK_H
#define NDE_BACKEND_PRIMITIVES_MATRIX_TASK_H

#include "backend/portable.h"

/* With the results, for a matrix of m x n. k is the lesser of the two. */
enum {
    NDE_SOLVE,     /* n x cols */
    NDE_INVERSE,   /* n x n */
    NDE_COFACTORS, /* n x n: the determinant times the transposed inverse, which a singular matrix has too */
    NDE_DET,       /* a number */
    NDE_SLOGDET,   /* the sign; the real logarithm */
    NDE_CHOLESKY,  /* n x n */
    NDE_QR,        /* m x k and k x n, with m for k if `full` */
    NDE_QR_R,      /* k x n */

    /* These iterate, and so refuse NaN and infinity. */
    NDE_EIGH,     /* n reals; n x n */
    NDE_EIGVALSH, /* the first of those */
    NDE_EIG,      /* n and n x n, both complex */
    NDE_EIGVALS,  /* the first of those */
    NDE_SVD,      /* m x k, k reals and k x n, or if `full` both square */
    NDE_SVDVALS,  /* k reals */
    NDE_LSTSQ,    /* n x cols; the rank, as int64; k reals */
};

/* How one matrix came out. */
enum { NDE_SOLVED, NDE_SINGULAR, NDE_INDEFINITE, NDE_NOT_FINITE, NDE_NOT_CONVERGED, NDE_N_OUTCOMES };

enum { NDE_MOST_MATRIX_RESULTS = 3 };

typedef struct nde_matrix_task {
    int64_t count, m, n;
    int64_t cols; /* of the right-hand sides, or 0 */
    double rcond; /* for least squares */
    int32_t kind;
    bool upper; /* the triangle that is read, where only one is */
    bool full;
} nde_matrix_task;

/* A task on tiny real matrices, with their addresses. */
typedef struct nde_tiny_matrices {
    nde_matrix_task task;
    const void *a, *b;
    void *results[NDE_MOST_MATRIX_RESULTS];
    bool is_double;
} nde_tiny_matrices;

NDE_KERNEL_FN bool nde_iterates(int kind)
{
    return kind >= NDE_EIGH;
}

NDE_KERNEL_FN bool nde_reads_a_triangle(int kind)
{
    return kind == NDE_CHOLESKY || kind == NDE_EIGH || kind == NDE_EIGVALSH;
}

#endif

/* The parts of a reduction to tridiagonal form that are not matrix products, in float64. */
#ifndef NDE_CPU_LINALG_SYMMETRIC_LOOPS_H
#define NDE_CPU_LINALG_SYMMETRIC_LOOPS_H

#include "cpu/simd/loops.h"

typedef struct nde_symmetric_loops {
    double (*dot)(const double *a, const double *b, int64_t count);
    void (*add_multiple)(double *to, double factor, const double *from, int64_t count);
    /* Adds to y what some rows of an upper triangle, and their mirror image, give to a @ x. */
    void (*multiply)(double *y, const double *a, int64_t stride, const double *x, int64_t first, int64_t end,
                     int64_t n);
} nde_symmetric_loops;

NDE_DECLARE_LOOPS(nde_symmetric_loops, nde_symmetric_loops);

#endif

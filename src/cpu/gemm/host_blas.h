/* Products on the threads of an OpenBLAS that the program itself has linked, for keep_blas_threads. The library does
 * not link it. OpenBLAS has no way to report a failure, so calls that it could not serve must not reach it. */
#ifndef NDE_SRC_CPU_GEMM_HOST_BLAS_H
#define NDE_SRC_CPU_GEMM_HOST_BLAS_H

#include "cpu/gemm/matmul.h"

/* The serial build has none, and its public calls give wrong results when two threads make them together. */
bool nde_blas_has_threads(void);

/* One panel. False, with nothing written, if there may be no memory for its work buffer. */
bool nde_blas_product(const nde_matmul_plan *plan, const nde_panel *c, const nde_panel *a, const nde_panel *b, int m,
                      int n, int k);

#endif

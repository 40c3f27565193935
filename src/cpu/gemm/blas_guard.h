/* OpenBLAS has no way to report a failure, so calls that it could not serve must not reach it. */
#ifndef NDE_CPU_GEMM_BLAS_GUARD_H
#define NDE_CPU_GEMM_BLAS_GUARD_H

#include <stdbool.h>

/* The serial build has none, and its public calls give wrong results when two threads make them together. */
bool nde_blas_has_threads(void);

/* Waits for a turn. False, with nothing to leave, if there may be no memory for its work buffer. */
bool nde_blas_enter(void);
void nde_blas_leave(void);

#endif

/* OpenBLAS's matrix product on the calling thread alone, whatever its settings are, and without touching them.
 *
 * Its public calls follow one thread count for the whole process, which is the host's. The serial routines beneath
 * them read no setting and pack into memory that the caller gives, so they share nothing with the host's calls. */
#ifndef NDE_CPU_GEMM_SERIAL_BLAS_H
#define NDE_CPU_GEMM_SERIAL_BLAS_H

#include "cpu/gemm/matmul.h"

/* False if this OpenBLAS hides those routines, or is of a series whose calling convention is not known. */
bool nde_has_serial_blas(void);

/* The space that a product of these extents, or of smaller ones, needs. */
int64_t nde_serial_blas_bytes(nde_dtype dtype, int64_t m, int64_t n, int64_t k);

void nde_serial_blas(const nde_matmul_plan *plan, const nde_panel *c, const nde_panel *a, const nde_panel *b, int64_t m,
                     int64_t n, int64_t k, char *space);

#endif

/* One routine of a GPU's solver library, on each matrix of a batch. Matrices are packed by columns, as it wants them.
 *
 * The first result is the routine's `info` for each matrix, as int32. The routine works on a copy of the first operand,
 * of m x n, which must be finite unless it is a right-hand side. */
#ifndef NDE_BACKEND_PRIMITIVES_FACTOR_H
#define NDE_BACKEND_PRIMITIVES_FACTOR_H

#include "backend/primitive.h"

/* With the further operands, and then the further results. */
typedef enum {
    NDE_GETRF, /* ; the copy, and n pivots as int64, from 1 */
    NDE_GETRS, /* those two, of m x m; the copy */
    NDE_POTRF, /* ; the copy */
    NDE_GEQRF, /* ; the copy, and k factors of its reflections */
    NDE_ORGQR, /* those factors; the copy */
    NDE_SYEVD, /* ; the copy, and n real values */
    NDE_GESVD, /* for m >= n; n real values, and with vectors u and vt */
    NDE_GEEV,  /* ; n complex values, and any vectors. A real matrix's are real, with a pair's parts in its columns */
} nde_routine;

typedef struct nde_factoring {
    nde_routine routine;
    int64_t count, m, n, k;
    bool upper, has_vectors, full;
} nde_factoring;

nde_kernel nde_cuda_factor;

#endif

/* The innermost loops of sparse products. */
#ifndef NDE_CPU_SPARSE_LOOPS_H
#define NDE_CPU_SPARSE_LOOPS_H

#include "backend/primitives/sparse.h"
#include "cpu/simd/loops.h"

typedef struct nde_sparse_product {
    const int64_t *starts;
    const void *columns, *values, *dense;
    void *out;
    int64_t n, last_entry; /* there is at least one */
    bool wide;             /* whether the columns are int64 */
} nde_sparse_product;

typedef void (*nde_sparse_loop)(const nde_sparse_product *product, int64_t first_row, int64_t end_row);

typedef struct nde_sparse_loops {
    nde_sparse_loop of[NDE_N_DTYPES];
} nde_sparse_loops;

NDE_DECLARE_LOOPS(nde_sparse_loops, nde_sparse_loops);

#endif

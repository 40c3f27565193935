/* A CSR matrix times a row-major one, giving the row-major (m, n) `out`; all are float32, or float64. The operands are
 * contiguous: m + 1 int64 starts, int32 or int64 columns, values, and the dense matrix. The structure is valid, but the
 * starts need not cover all the values, and a row's columns may repeat or be unordered. */
#ifndef NDE_BACKEND_PRIMITIVES_SPARSE_H
#define NDE_BACKEND_PRIMITIVES_SPARSE_H

#include "backend/primitive.h"

static inline int64_t nde_sparse_capacity(const nde_call *call)
{
    return *NDE_PARAMETERS(call, int64_t);
}

extern const nde_primitive nde_sparse_matmul_primitive;
nde_kernel nde_cpu_sparse_matmul, nde_cuda_sparse_matmul;

#endif

#ifndef NDE_CUDA_KERNELS_TINY_MATRICES_CUH
#define NDE_CUDA_KERNELS_TINY_MATRICES_CUH

/* NVRTC gets the text of each, in this order. */
/* clang-format off */
#include "backend/primitives/matrix_task.h"
#include "backend/primitives/tiny_direct.h"
#include "backend/primitives/tiny_jacobi.h"
#include "backend/primitives/tiny_eig.h"
#include "backend/primitives/tiny_matrices.h"
/* clang-format on */

typedef struct nde_tiny_numbers {
    int64_t first_block;
    nde_tiny_matrices batch;
    int32_t *outcomes;
} nde_tiny_numbers;

#ifdef __cplusplus

template <class P> NDE_KERNEL_FN void solve_tiny(const nde_tiny_numbers &numbers)
{
    const int64_t i = (numbers.first_block + blockIdx.x) * NDE_BLOCK_THREADS + threadIdx.x;
    const nde_matrix_task &task = numbers.batch.task;
    if (i < task.count)
        numbers.outcomes[i] = nde_tiny_matrix(&numbers.batch, i, task.kind, (int)task.m, (int)task.n);
}

#endif
#endif

/* Batches of tiny matrices: a thread for each, with the CPU's arithmetic. */
#include "cuda/kernels/tiny_matrices.cuh"

#include "backend/primitives/linalg.h"
#include "cuda/runtime/passes.h"

NDE_EMBED(nde_text_of_tiny_matrices, "cuda/kernels/tiny_matrices.cuh");
const nde_kernel_family nde_tiny_matrix_kernels = {
    .text = nde_text_of_tiny_matrices, .kernels = {"solve_tiny"}, .numbers = "nde_tiny_numbers"};

nde_status nde_cuda_tiny_matrices(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    nde_tiny_numbers numbers = {.batch = nde_tiny_matrices_of(call, call->n_further),
                                .outcomes = (int32_t *)nde_result_data(call, call->n_further)};
    return nde_launch_flat((nde_cuda *)backend, call, &nde_tiny_matrix_kernels, NDE_FLOAT64,
                           nde_pieces(numbers.batch.task.count, NDE_BLOCK_THREADS), &numbers.first_block, error);
}

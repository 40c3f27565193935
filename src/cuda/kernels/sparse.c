/* The sparse matmul primitive. */
#include "cuda/kernels/sparse.cuh"

#include "backend/primitives/sparse.h"
#include "cuda/runtime/passes.h"

NDE_EMBED(nde_text_of_sparse, "cuda/kernels/sparse.cuh");
const nde_kernel_family nde_sparse_kernels = {
    .text = nde_text_of_sparse, .kernels = {"sparse_product"}, .numbers = "nde_sparse_numbers"};

/* Threads share a row only if each gets about this many of an average row's entries. */
enum { LEAST_ENTRIES = 4 };

nde_status nde_cuda_sparse_matmul(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    nde_sparse_numbers numbers = {.rows = call->shape[0],
                                  .cols = call->shape[1],
                                  .has_wide_columns = call->operands[1].dtype == NDE_INT64,
                                  .starts = nde_view_address(&call->operands[0]),
                                  .columns = nde_view_address(&call->operands[1]),
                                  .values = nde_view_address(&call->operands[2]),
                                  .dense = nde_view_address(&call->operands[3]),
                                  .out = nde_view_address(&call->out)};
    numbers.col_shift = nde_shift_covering(numbers.cols, NDE_WARP_SHIFT);
    numbers.share_shift = nde_shift_covering(nde_sparse_capacity(call) / numbers.rows / LEAST_ENTRIES,
                                             NDE_BLOCK_SHIFT - numbers.col_shift);
    numbers.col_blocks = nde_pieces(numbers.cols, (int64_t)1 << numbers.col_shift);
    const int64_t row_blocks = nde_pieces(numbers.rows, NDE_BLOCK_THREADS >> (numbers.col_shift + numbers.share_shift));
    return nde_launch_flat((nde_cuda *)backend, call, &nde_sparse_kernels, call->out.dtype,
                           row_blocks * numbers.col_blocks, &numbers.first_block, error);
}

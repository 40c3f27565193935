/* The search primitive: a bisection for each element. */
#include "cuda/kernels/search.cuh"

#include "cuda/kernels/sort.h"

NDE_EMBED(nde_text_of_search, "cuda/kernels/search.cuh");
const nde_kernel_family nde_search_kernels = {
    .text = nde_text_of_search, .kernels = {"search"}, .numbers = "nde_search_numbers"};

nde_status nde_cuda_search(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    nde_search_numbers numbers = {.count = nde_call_size(call),
                                  .extent = nde_searching_of(call)->extent,
                                  .after_equals = nde_searching_of(call)->after_equals,
                                  .ordering = nde_ordering_of(call->operands[0].dtype, false),
                                  .sought = nde_view_address(&call->operands[0]),
                                  .sorted = nde_view_address(&call->operands[1]),
                                  .out = nde_view_address(&call->out)};
    return nde_launch_flat((nde_cuda *)backend, call, &nde_search_kernels, NDE_INT64,
                           nde_pieces(numbers.count, NDE_BLOCK_THREADS), &numbers.first_block, error);
}

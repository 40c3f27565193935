/* The update primitive: a thread for each element of the gradient. */
#include "cuda/kernels/update.cuh"

#include "backend/primitives/update.h"
#include "cuda/runtime/passes.h"

NDE_EMBED(nde_text_of_update, "cuda/kernels/update.cuh");
const nde_kernel_family nde_update_kernels = {
    .text = nde_text_of_update, .kernels = {"update", "update_rows"}, .numbers = "nde_update_numbers"};

nde_status nde_cuda_update(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    const nde_updating *updating = NDE_PARAMETERS(call, nde_updating);
    const bool has_rows = nde_updates_rows(call);
    nde_update_numbers numbers = {.count = nde_call_size(call),
                                  .size = updating->size,
                                  .n_moments = updating->n_moments,
                                  .is_bfloat16 = call->out.dtype == NDE_BFLOAT16,
                                  .cols = has_rows ? call->shape[1] : 0,
                                  .parameter = nde_view_address(&call->out),
                                  .state = call->n_further ? (uintptr_t)call->further[0]->data : 0,
                                  .gradient = nde_view_address(&call->operands[0]),
                                  .rows = has_rows ? nde_view_address(&call->operands[1]) : 0,
                                  .order = has_rows ? nde_view_address(&call->operands[2]) : 0,
                                  .wide = updating->wide,
                                  .narrow = updating->narrow};
    nde_cuda *cuda = (nde_cuda *)backend;
    const nde_key key = nde_flat_key(&nde_update_kernels, nde_is_half(call->out.dtype) ? NDE_UINT16 : call->out.dtype);
    const nde_module *module = nde_gpu_module(cuda->gpu, &key, error);
    nde_passes passes;
    if (!module || !nde_passes_begin(&passes, cuda, call, error))
        return error->status;
    nde_passes_launch(&passes, module->kernels[has_rows], nde_pieces(numbers.count, NDE_BLOCK_THREADS),
                      &numbers.first_block);
    return nde_passes_end(&passes);
}

#include "backend/primitives/panels.h"
#include "cuda/runtime/indices.h"

static void choose_width(nde_key *key, const nde_call *call)
{
    key->width = nde_pack_width(call, 0, nde_itemsize(call->out.dtype));
}

NDE_EMBED(nde_text_of_gather, "cuda/kernels/gather.cuh");
const nde_kernel_family nde_gather_kernels = {
    .text = nde_text_of_gather, .kernels = {"gather"}, .choose = choose_width};

static nde_status queue(nde_cuda *cuda, const nde_call *call, nde_staging *flag, nde_error *error)
{
    nde_launch launch;
    nde_layout blocks;
    nde_axis rows, cols;
    nde_passes passes;
    nde_launch_init(&launch, &nde_gather_kernels, call);
    nde_choose_map_panels(&blocks, &rows, &cols, call);
    nde_launch_numbers *numbers = &launch.numbers;
    numbers->row_shift = nde_choose_row_shift(nde_pieces(cols.extent, launch.key.width), rows.extent);
    numbers->block_rows = NDE_BLOCK_THREADS >> numbers->row_shift;
    numbers->block_cols = (int64_t)launch.key.width << numbers->row_shift;
    nde_layout_append_blocks(&blocks, &rows, numbers->block_rows);
    nde_layout_append_blocks(&blocks, &cols, numbers->block_cols);
    if (!nde_launch_find_module(&launch, cuda, blocks.ndim, error) || !nde_passes_begin(&passes, cuda, call, error))
        return error->status;
    nde_indices_begin(&passes, call, &launch.numbers, flag);
    passes.ok = passes.ok && nde_launch_kernel(&launch, NDE_ONLY_KERNEL, passes.handle, &blocks, &rows, &cols, error);
    return nde_indices_end(&passes, flag);
}

nde_status nde_cuda_gather(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    (void)work;
    return nde_indices_run((nde_cuda *)backend, queue, call, error);
}

#include "cuda/indices.h"

static nde_status queue(nde_cuda *cuda, const nde_call *call, nde_staging *staging, nde_error *error)
{
    nde_launch launch;
    nde_layout blocks;
    nde_axis rows, cols;
    nde_passes passes;
    nde_launch_init(&launch, call);
    nde_launch_cut_elementwise(&launch, &blocks, &rows, &cols, call, 1);
    if (!nde_launch_find_module(&launch, cuda, blocks.ndim, error) || !nde_passes_begin(&passes, cuda, call, error))
        return error->status;
    nde_indices_begin(&passes, call, &launch.numbers);
    passes.ok = passes.ok && nde_launch_kernel(&launch, NDE_ONLY_KERNEL, passes.handle, &blocks, &rows, &cols, error);
    return nde_indices_end(&passes, &launch.numbers, staging);
}

nde_status nde_cuda_gather(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    return nde_indices_run((nde_cuda *)backend, queue, call, work, error);
}

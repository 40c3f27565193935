#include "cuda/runtime/passes.h"

bool nde_passes_begin(nde_passes *passes, nde_cuda *cuda, const nde_call *call, nde_error *error)
{
    passes->stream = nde_cuda_begin(cuda, call, &passes->uses, error);
    if (passes->stream < 0)
        return false;
    passes->cuda = cuda;
    passes->handle = cuda->streams.of[passes->stream].handle;
    passes->ok = true;
    passes->error = error;
    passes->n_temporaries = 0;
    return true;
}

nde_cu_pointer nde_passes_reserve(nde_passes *passes, int64_t count, int64_t size)
{
    nde_cu_pointer memory = 0;
    passes->ok = passes->ok && nde_cuda_reserve(passes->cuda, passes->stream, nde_saturating_product(count, size),
                                                &memory, passes->error);
    if (!passes->ok)
        return 0;
    passes->temporaries[passes->n_temporaries++] = memory;
    return memory;
}

void nde_passes_launch(nde_passes *passes, nde_cu_function kernel, int64_t n_blocks, int64_t *first_block)
{
    for (*first_block = 0; passes->ok && *first_block < n_blocks; *first_block += INT32_MAX)
        passes->ok =
            NDE_CU(passes->error, cuLaunchKernel, kernel, (unsigned)nde_lesser(n_blocks - *first_block, INT32_MAX), 1,
                   1, NDE_BLOCK_THREADS, 1, 1, 0, passes->handle, (void *[]){first_block}, NULL);
}

nde_status nde_passes_end(nde_passes *passes)
{
    for (int i = 0; i < passes->n_temporaries; i++)
        nde_cuda_unreserve(passes->cuda, passes->stream, passes->temporaries[i]);
    return nde_cuda_end(passes->cuda, passes->stream, &passes->uses, passes->ok, passes->error);
}

nde_status nde_launch_flat(nde_cuda *cuda, const nde_call *call, const nde_kernel_family *family, nde_dtype dtype,
                           int64_t n_blocks, int64_t *first_block, nde_error *error)
{
    const nde_key key = nde_flat_key(family, dtype);
    const nde_module *module = nde_gpu_module(cuda->gpu, &key, error);
    nde_passes passes;
    if (!module || !nde_passes_begin(&passes, cuda, call, error))
        return error->status;
    nde_passes_launch(&passes, module->kernels[NDE_ONLY_KERNEL], n_blocks, first_block);
    return nde_passes_end(&passes);
}

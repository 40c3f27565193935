#include "cuda/driver/nccl.h"

#include "cuda/driver/library.h"

nde_nccl_api nde_nccl;

nde_status nde_load_nccl(nde_error *error)
{
#define SYMBOL(name, suffix, result, parameters) {#name, offsetof(nde_nccl_api, name)},
    static const nde_cuda_symbol symbols[] = {NDE_FOR_NCCL_FUNCTIONS(SYMBOL, nde_nccl_id){NULL, 0}};
    static nde_cuda_library nccl = {.title = "NCCL",
                                    .stem = "libnccl",
                                    .variable = "NDE_CUDA_NCCL",
                                    .symbols = symbols,
                                    .table = &nde_nccl,
                                    .loading = PTHREAD_MUTEX_INITIALIZER};
    return nde_load_cuda_library(&nccl, 2, 2, "install it (pip install nvidia-nccl-cu13, or -cu12)", error);
}

bool nde_nccl_ok(nde_cu_result result, const char *function, nde_error *error)
{
    if (result != 0)
        nde_error_set(error, NDE_ERROR_DEVICE, "%s failed in NCCL (%u): %s", function, result,
                      nde_nccl.ncclGetErrorString(result));
    return result == 0;
}

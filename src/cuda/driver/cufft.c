#include "cuda/driver/cufft.h"

#include "cuda/driver/library.h"

nde_cufft_api nde_cufft;

/* clang-format off */
#define CUFFT_SYMBOL(name, suffix, result, parameters) {#name #suffix, offsetof(nde_cufft_api, name##suffix)},
static const nde_cuda_symbol symbols[] = {NDE_FOR_CUFFT_FUNCTIONS(CUFFT_SYMBOL) {NULL, 0}};
/* clang-format on */

static nde_cuda_library cufft = {"cuFFT", "libcufft", "NDE_CUDA_CUFFT", symbols, &nde_cufft, PTHREAD_MUTEX_INITIALIZER,
                                 false,   NULL};

/* Its major version is one behind the toolkit's. */
nde_status nde_load_cufft(int newest_cuda, nde_error *error)
{
    return nde_load_cuda_library(&cufft, newest_cuda - 1, NDE_OLDEST_CUDA - 1,
                                 newest_cuda == NDE_OLDEST_CUDA ? "install CUDA 12's (pip install nvidia-cufft-cu12)"
                                                                : "install it (pip install nvidia-cufft)",
                                 error);
}

bool nde_cufft_ok(nde_cu_result result, const char *function, nde_error *error)
{
    if (result == NDE_CUFFT_ALLOC_FAILED)
        nde_error_set(error, NDE_ERROR_MEMORY, "out of memory in %s", function);
    else if (result == NDE_CUFFT_INVALID_SIZE || result == NDE_CUFFT_NOT_SUPPORTED)
        nde_error_set(error, NDE_ERROR_UNSUPPORTED, "%s does not take a transform of this size", function);
    else if (result != 0)
        nde_error_set(error, NDE_ERROR_DEVICE, "%s failed with cufftResult %u", function, result);
    return result == 0;
}

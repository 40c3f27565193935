#include "cuda/driver/cusolver.h"

#include "cuda/driver/library.h"

#include <dlfcn.h>
#include <string.h>

nde_cusolver_api nde_cusolver;

#define SYMBOL(name, suffix, result, parameters) {#name, offsetof(nde_cusolver_api, name)},

/* In the file that has the others, since they share its handles. */
static void find_newer_functions(void)
{
    static const nde_cuda_symbol symbols[] = {NDE_FOR_NEWER_CUSOLVER_FUNCTIONS(SYMBOL){NULL, 0}};
    void *known;
    Dl_info facts;
    memcpy((void *)&known, (void *)&nde_cusolver.cusolverDnCreate, sizeof known);
    void *library = dladdr(known, &facts) ? dlopen(facts.dli_fname, RTLD_NOW | RTLD_NOLOAD) : NULL;
    for (const nde_cuda_symbol *next = symbols; library && next->name; next++) {
        void *address = dlsym(library, next->name);
        memcpy((char *)&nde_cusolver + next->offset, (void *)&address, sizeof address);
    }
}

nde_status nde_load_cusolver(int newest_cuda, nde_error *error)
{
    static const nde_cuda_symbol symbols[] = {NDE_FOR_CUSOLVER_FUNCTIONS(SYMBOL){NULL, 0}};
    static nde_cuda_library cusolver = {.title = "cuSOLVER",
                                        .stem = "libcusolver",
                                        .variable = "NDE_CUDA_CUSOLVER",
                                        .symbols = symbols,
                                        .table = &nde_cusolver,
                                        .loading = PTHREAD_MUTEX_INITIALIZER};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *advice = newest_cuda == NDE_OLDEST_CUDA ? "install that of CUDA 12 (pip install nvidia-cusolver-cu12)"
                                                        : "install it (pip install nvidia-cusolver)";
    /* Its major version is one less than CUDA's. */
    const nde_status status = nde_load_cuda_library(&cusolver, newest_cuda - 1, NDE_OLDEST_CUDA - 1, advice, error);
    if (status == NDE_OK)
        pthread_once(&once, find_newer_functions);
    return status;
}

bool nde_cusolver_ok(nde_cu_result result, const char *function, nde_error *error)
{
    if (result != 0)
        nde_error_set(error, result == NDE_CUSOLVER_STATUS_ALLOC_FAILED ? NDE_ERROR_MEMORY : NDE_ERROR_DEVICE,
                      "%s failed with cuSOLVER's status %u", function, result);
    return result == 0;
}

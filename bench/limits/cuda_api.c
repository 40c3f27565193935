#include "cuda_api.h"
#include "../harness/support.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

cuda_calls cuda;

static void *open_library(const char *variable, const char *name, const char *older_name)
{
    const char *replacement = getenv(variable);
    if (replacement && *replacement)
        return dlopen(replacement, RTLD_NOW);
    void *library = dlopen(name, RTLD_NOW);
    return library || !older_name ? library : dlopen(older_name, RTLD_NOW);
}

/* ISO C has no cast from dlsym's pointer to a function's. */
static void load_symbol(void *library, const char *symbol, void *field)
{
    void *address = dlsym(library, symbol);
    if (!address)
        fail("CUDA lacks %s", symbol);
    memcpy(field, &address, sizeof address);
}

#define LOAD(symbol, ...) load_symbol(library, #symbol, &cuda.symbol);

void load_cuda_driver(void)
{
    void *library = open_library("NDE_CUDA_DRIVER", "libcuda.so.1", NULL);
    if (!library)
        fail("no GPU: cannot load the CUDA driver: %s", dlerror());
    CUDA_DRIVER_CALLS(LOAD)
    unsigned status = cuda.cuInit(0);
    if (status != 0)
        fail("no GPU: cuInit gave error %u", status);
}

void load_cublas(void)
{
    void *library = open_library("NDE_CUDA_CUBLAS", "libcublas.so.13", "libcublas.so.12");
    if (!library)
        fail("cannot load cuBLAS 13 or 12: %s", dlerror());
    CUBLAS_CALLS(LOAD)
}

void require_cuda_ok(unsigned status, const char *symbol)
{
    if (status != 0)
        fail("%s gave error %u", symbol, status);
}

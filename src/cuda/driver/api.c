/* Loading the driver and cuBLAS. NVRTC is loaded by a helper process. */
#include "cuda/driver/api.h"

#include "base/alloc.h"
#include "cuda/driver/candidates.h"
#include "cuda/driver/library.h"

#include <dlfcn.h>
#include <string.h>

nde_driver_api nde_cu;
nde_cublas_api nde_cublas;

/* clang-format off */
#define DRIVER_SYMBOL(name, suffix, result, parameters) {#name #suffix, offsetof(nde_driver_api, name##suffix)},
#define CUBLAS_SYMBOL(name, suffix, result, parameters) {#name #suffix, offsetof(nde_cublas_api, name##suffix)},
static const nde_cuda_symbol driver_symbols[] = {NDE_FOR_DRIVER_FUNCTIONS(DRIVER_SYMBOL) {NULL, 0}};
static const nde_cuda_symbol cublas_symbols[] = {NDE_FOR_CUBLAS_FUNCTIONS(CUBLAS_SYMBOL) {NULL, 0}};
/* clang-format on */

/* False with the cause. */
static bool fill_table(const nde_cuda_library *wanted, const char *path, nde_error *cause)
{
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!handle) {
        nde_error_set(cause, NDE_ERROR_DEVICE, "%s", dlerror());
        return false;
    }
    for (const nde_cuda_symbol *next = wanted->symbols; next->name; next++) {
        void *address = dlsym(handle, next->name);
        if (!address) {
            nde_error_set(cause, NDE_ERROR_DEVICE, "%s has no %s; CUDA 12 or later is needed", path, next->name);
            dlclose(handle);
            return false;
        }
        memcpy((char *)wanted->table + next->offset, (const void *)&address, sizeof address);
    }
    return true;
}

static bool load_first(nde_cuda_library *wanted, int newest, int oldest, const char *advice, nde_error *error)
{
    nde_candidates found;
    if (!nde_find_candidates(&found, wanted->variable, wanted->stem, newest, oldest, error))
        return false;
    nde_error cause, other;
    int chosen = 0;
    /* A file that is there but will not load says more than a name that the loader does not know. */
    while (chosen < found.count && !fill_table(wanted, nde_candidate_path(&found, chosen),
                                               chosen == 0 || found.items[chosen].inode ? &cause : &other))
        chosen++;
    nde_free(found.paths.data);
    if (chosen < found.count)
        wanted->origin = found.items[chosen].origin;
    else if (found.is_named)
        nde_error_set(error, NDE_ERROR_DEVICE, "%s could not be loaded from %s: %s", wanted->title, wanted->variable,
                      cause.message);
    else
        nde_error_set(error, NDE_ERROR_DEVICE, "%s is missing (%s); %s, or set %s to its path", wanted->title,
                      cause.message, advice, wanted->variable);
    return chosen < found.count;
}

nde_status nde_load_cuda_library(nde_cuda_library *wanted, int newest, int oldest, const char *advice, nde_error *error)
{
    if (wanted->loaded)
        return NDE_OK;
    pthread_mutex_lock(&wanted->loading);
    const bool loaded = wanted->loaded || load_first(wanted, newest, oldest, advice, error);
    wanted->loaded = loaded;
    pthread_mutex_unlock(&wanted->loading);
    return loaded ? NDE_OK : error->status;
}

static nde_cuda_library driver = {
    "the CUDA driver", "libcuda", "NDE_CUDA_DRIVER", driver_symbols, &nde_cu, PTHREAD_MUTEX_INITIALIZER, false, NULL};
static nde_cuda_library cublas = {
    "cuBLAS", "libcublas", "NDE_CUDA_CUBLAS", cublas_symbols, &nde_cublas, PTHREAD_MUTEX_INITIALIZER, false, NULL};

nde_status nde_load_driver(nde_error *error)
{
    return nde_load_cuda_library(&driver, 1, 1, "install NVIDIA's driver", error);
}

nde_status nde_load_cublas(int newest, nde_error *error)
{
    return nde_load_cuda_library(&cublas, newest, NDE_OLDEST_CUDA,
                                 newest == NDE_OLDEST_CUDA ? "install version 12 (pip install nvidia-cublas-cu12)"
                                                           : "install it (pip install nvidia-cublas)",
                                 error);
}

static nde_provenance provenance_of(const nde_cuda_library *loaded)
{
    void *function;
    Dl_info facts;
    memcpy((void *)&function, loaded->table, sizeof function);
    return (nde_provenance){dladdr(function, &facts) ? facts.dli_fname : loaded->stem, loaded->origin};
}

nde_provenance nde_provenance_of_driver(void)
{
    return provenance_of(&driver);
}

nde_provenance nde_provenance_of_cublas(void)
{
    return provenance_of(&cublas);
}

void nde_cu_explain(nde_cu_result result, const char *function, nde_error *error)
{
    const char *name = NULL, *text = NULL;
    nde_cu.cuGetErrorName(result, &name);
    nde_cu.cuGetErrorString(result, &text);
    nde_error_set(error, result == NDE_CUDA_ERROR_OUT_OF_MEMORY ? NDE_ERROR_MEMORY : NDE_ERROR_DEVICE,
                  "%s failed with %s (%u): %s", function, name ? name : "an error", result, text ? text : "no details");
}

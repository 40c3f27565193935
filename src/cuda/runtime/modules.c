#include "cuda/runtime/modules.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "cuda/jit/compiler.h"

#include <stdio.h>
#include <string.h>

#define PROGRAM_NAME "nde"

static bool load(nde_gpu *gpu, nde_module *module, const nde_cubin *cubin, nde_error *error)
{
    nde_cu_module loaded = NULL;
    if (!nde_gpu_enter(gpu, error))
        return false;
    bool has_module = NDE_CU(error, cuModuleLoadData, &loaded, cubin->data), ok = has_module;
    const char *const *kernels = module->key.family->kernels;
    for (int i = 0; ok && i < NDE_MAX_KERNELS && kernels[i]; i++) {
        char name[64];
        (void)snprintf(name, sizeof name, PROGRAM_NAME "_%s", kernels[i]);
        ok = NDE_CU(error, cuModuleGetFunction, &module->kernels[i], loaded, name);
    }
    if (has_module && !ok)
        nde_cu.cuModuleUnload(loaded);
    module->loaded = ok ? loaded : NULL;
    nde_gpu_leave();
    return ok;
}

static bool build_from(nde_gpu *gpu, nde_module *module, const char *source, nde_error *error)
{
    nde_fingerprint fingerprint = nde_fingerprint_of(&gpu->compiler, source);
    nde_cubin cubin = {0};
    nde_error stale;
    bool built = nde_disk_cache_read(&cubin, fingerprint) && load(gpu, module, &cubin, &stale);
    nde_free(cubin.data);
    if (built)
        return true;
    built = nde_compile(&gpu->compiler, &cubin, source, error) && load(gpu, module, &cubin, error);
    if (built)
        nde_disk_cache_write(&cubin, fingerprint);
    nde_free(cubin.data);
    return built;
}

static bool build(nde_gpu *gpu, nde_module *module, nde_error *error)
{
    nde_text source = {0};
    nde_write_source(&source, &module->key, PROGRAM_NAME);
    if (source.failed)
        nde_error_set(error, NDE_ERROR_MEMORY, "out of memory for a kernel's source");
    bool built = !source.failed && build_from(gpu, module, source.data, error);
    nde_free(source.data);
    return built;
}

static nde_module *find(nde_module *module, const nde_key *key)
{
    while (module && memcmp(&module->key, key, nde_key_size(key)) != 0)
        module = module->next;
    return module;
}

static nde_module *find_or_add(nde_gpu *gpu, const nde_key *key)
{
    nde_module *_Atomic *bucket = &gpu->modules[nde_hash(NDE_HASH_START, key, nde_key_size(key)) % NDE_MODULE_BUCKETS];
    nde_module *module = find(*bucket, key);
    if (module)
        return module;
    pthread_mutex_lock(&gpu->adding_module);
    module = find(*bucket, key);
    if (!module && (module = nde_calloc(sizeof *module))) {
        memcpy(&module->key, key, nde_key_size(key));
        pthread_mutex_init(&module->building, NULL);
        module->next = *bucket;
        *bucket = module;
    }
    pthread_mutex_unlock(&gpu->adding_module);
    return module;
}

const nde_module *nde_gpu_module(nde_gpu *gpu, const nde_key *key, nde_error *error)
{
    nde_module *module = find_or_add(gpu, key);
    if (!module) {
        nde_error_set(error, NDE_ERROR_MEMORY, "out of memory for a kernel");
        return NULL;
    }
    if (module->is_ready)
        return module;
    pthread_mutex_lock(&module->building);
    bool ready = module->is_ready || build(gpu, module, error);
    module->is_ready = ready;
    pthread_mutex_unlock(&module->building);
    return ready ? module : NULL;
}

#include "cuda/runtime/gpu.h"

#include "base/alloc.h"
#include "cuda/driver/exit_guard.h"
#include "cuda/runtime/backend.h"
#include "cuda/runtime/modules.h"

/* The largest kernels have over 4 KiB of arguments, which CUDA 12.1 was the first to allow. */
enum { MOST_GPUS = 64, OLDEST_DRIVER = 12010 };

static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
static int n_gpus, driver_version; /* 0 until the driver has started */
static nde_gpu *gpus[MOST_GPUS];
static bool is_forked_child, watches_for_forks;

/* Another thread may have been half-way through starting the driver. */
static void note_fork(void)
{
    if (n_gpus || pthread_mutex_trylock(&starting) != 0)
        is_forked_child = true;
    else
        pthread_mutex_unlock(&starting);
}

static void watch_for_forks(void)
{
    watches_for_forks = pthread_atfork(NULL, NULL, note_fork) == 0;
}

nde_status nde_gpu_blame_fork(nde_error *error)
{
    return nde_error_set(error, NDE_ERROR_DEVICE, "CUDA cannot be used in a child that was forked after it started");
}

static bool check_process(nde_error *error)
{
    if (is_forked_child)
        nde_gpu_blame_fork(error);
    return !is_forked_child;
}

static bool start_driver(nde_error *error)
{
    if (n_gpus)
        return true;
    if (nde_load_driver(error) != NDE_OK)
        return false;
    nde_cu_result result = nde_cu.cuInit(0);
    bool none = result == NDE_CUDA_ERROR_NO_DEVICE || result == NDE_CUDA_ERROR_STUB_LIBRARY;
    int count = 0;
    if (!none && !(nde_cu_ok(result, "cuInit", error) && NDE_CU(error, cuDriverGetVersion, &driver_version) &&
                   NDE_CU(error, cuDeviceGetCount, &count)))
        return false;
    if (count == 0)
        nde_error_set(error, NDE_ERROR_DEVICE, "the CUDA driver finds no GPU%s",
                      result == NDE_CUDA_ERROR_STUB_LIBRARY ? ": it is only the toolkit's stub" : "");
    else if (driver_version < OLDEST_DRIVER)
        nde_error_set(error, NDE_ERROR_DEVICE, "the driver is for CUDA %d.%d, and 12.1 is needed",
                      driver_version / 1000, driver_version % 1000 / 10);
    else if (!watches_for_forks)
        nde_error_set(error, NDE_ERROR_MEMORY, "out of memory for a fork handler");
    else
        n_gpus = count < MOST_GPUS ? count : MOST_GPUS;
    return n_gpus;
}

static int count_gpus(nde_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!check_process(error))
        return 0;
    pthread_once(&once, watch_for_forks);
    pthread_mutex_lock(&starting);
    int count = start_driver(error) ? n_gpus : 0;
    pthread_mutex_unlock(&starting);
    return count;
}

int32_t nde_cuda_count(void)
{
    nde_error unused;
    return count_gpus(&unused);
}

static bool find_capability(int32_t id, int32_t *capability, nde_error *error)
{
    int device, major, minor;
    if (!NDE_CU(error, cuDeviceGet, &device, id) ||
        !NDE_CU(error, cuDeviceGetAttribute, &major, NDE_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device) ||
        !NDE_CU(error, cuDeviceGetAttribute, &minor, NDE_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device))
        return false;
    *capability = 10 * major + minor;
    return true;
}

nde_status nde_cuda_describe(int32_t id, nde_device_info *info, nde_error *error)
{
    int count = count_gpus(error), device;
    size_t memory;
    if (count == 0)
        return error->status;
    if (id < 0 || id >= count)
        return nde_error_set(error, NDE_ERROR_DEVICE, "there is no CUDA device %d; the driver finds %d", id, count);
    if (!NDE_CU(error, cuDeviceGet, &device, id) ||
        !NDE_CU(error, cuDeviceGetName, info->name, (int)sizeof info->name, device) ||
        !NDE_CU(error, cuDeviceTotalMem_v2, &memory, device) || !find_capability(id, &info->compute_capability, error))
        return error->status;
    info->memory_bytes = (int64_t)memory;
    info->driver_version = driver_version;
    return NDE_OK;
}

int nde_newest_cuda_for_all(void)
{
    nde_error ignored;
    int32_t oldest = INT32_MAX;
    for (int32_t id = 0, capability; id < n_gpus; id++)
        if (find_capability(id, &capability, &ignored) && capability < oldest)
            oldest = capability;
    return nde_newest_cuda_for(driver_version, oldest);
}

static nde_gpu *create(int32_t id, const nde_device_info *info, nde_error *error)
{
    int device, has_pools;
    if (!NDE_CU(error, cuDeviceGet, &device, id) ||
        !NDE_CU(error, cuDeviceGetAttribute, &has_pools, NDE_CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, device))
        return NULL;
    nde_gpu *gpu = has_pools ? nde_calloc(sizeof *gpu) : NULL;
    if (!has_pools)
        nde_error_set(error, NDE_ERROR_DEVICE, "CUDA device %d (%s) has no stream-ordered memory pools", id,
                      info->name);
    else if (!gpu)
        nde_error_set(error, NDE_ERROR_MEMORY, "out of memory for a device");
    if (!gpu)
        return NULL;
    if (!nde_compiler_open(&gpu->compiler, info->compute_capability, driver_version, NULL, error) ||
        !NDE_CU(error, cuDevicePrimaryCtxRetain, &gpu->context, device)) {
        nde_compiler_close(&gpu->compiler);
        nde_free(gpu);
        return NULL;
    }
    nde_guard_exit();
    gpu->device = device;
    gpu->info = *info;
    gpu->newest_cuda = nde_newest_cuda_for_all();
    pthread_mutex_init(&gpu->adding_module, NULL);
    return gpu;
}

nde_gpu *nde_gpu_open(int32_t id, nde_error *error)
{
    nde_device_info info = {.size = sizeof info};
    if (nde_cuda_describe(id, &info, error) != NDE_OK)
        return NULL;
    pthread_mutex_lock(&starting);
    if (!gpus[id])
        gpus[id] = create(id, &info, error);
    nde_gpu *gpu = gpus[id];
    pthread_mutex_unlock(&starting);
    return gpu;
}

bool nde_gpu_enter(const nde_gpu *gpu, nde_error *error)
{
    if (!check_process(error))
        return false;
    if (!nde_delay_exit()) {
        nde_error_set(error, NDE_ERROR_DEVICE, "CUDA cannot be used while the process exits");
        return false;
    }
    if (NDE_CU(error, cuCtxPushCurrent_v2, gpu->context))
        return true;
    nde_allow_exit();
    return false;
}

void nde_gpu_leave(void)
{
    nde_cu_context popped;
    nde_cu.cuCtxPopCurrent_v2(&popped);
    nde_allow_exit();
}

/* The primary context stays: the host may be sharing it without having retained it. */
static void close_gpu(nde_gpu *gpu)
{
    nde_error ignored;
    bool entered = nde_gpu_enter(gpu, &ignored);
    for (int bucket = 0; bucket < NDE_MODULE_BUCKETS; bucket++) {
        for (nde_module *module = gpu->modules[bucket], *next; module; module = next) {
            next = module->next;
            if (entered && module->loaded)
                nde_cu.cuModuleUnload(module->loaded);
            nde_free(module);
        }
    }
    if (entered)
        nde_gpu_leave();
    nde_compiler_close(&gpu->compiler);
    nde_free(gpu);
}

void nde_cuda_shut_down(void)
{
    for (int id = 0; id < n_gpus; id++) {
        if (gpus[id])
            close_gpu(gpus[id]);
        gpus[id] = NULL;
    }
}

/* Start-up, devices and their primary contexts. */
#include "timeline.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CONTEXT_DEPTH = 64, CONTEXT_STEP = 16 };

/* A context's value holds its device and its generation, so that one which has been destroyed stays so. */
static struct {
    int retains;
    uintptr_t generation;
} primary[MAX_DEVICES];

static _Thread_local CUcontext context_stack[MAX_CONTEXT_DEPTH];
static _Thread_local int context_depth;

static const struct {
    CUdevice_attribute attribute;
    int value;
} attributes[] = {
    {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
    {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0},
    {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 4},
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 32},
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, MAX_BLOCK_THREADS},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, MAX_BLOCK_THREADS},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, MAX_BLOCK_THREADS},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 64},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, INT32_MAX},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 65535},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 65535},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 48 << 10},
    {CU_DEVICE_ATTRIBUTE_WARP_SIZE, WARP_SIZE},
    {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 1 << 20},
    {CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT, 2},
    {CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS, 1},
    {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
    {CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 1},
    {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 1},
};

static uint64_t number_from_environment(const char *name, uint64_t fallback, uint64_t limit)
{
    static const char units[] = "KMG";
    const char *text = getenv(name);
    if (!text || !text[0])
        return fallback;
    char *end = NULL;
    uint64_t number = strtoull(text, &end, 10);
    const char *unit = end != text && *end ? strchr(units, *end) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    if (end[unit ? 1 : 0] || number > limit >> shift)
        fault("bad setting", "%s is \"%s\"", name, text);
    return number << shift;
}

CUresult cuInit(unsigned flags)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    if (flags != 0)
        return leave(CUDA_ERROR_INVALID_VALUE);
    if (settings.initialised)
        return leave(CUDA_SUCCESS);

    settings.device_count = (int)number_from_environment("NDE_STANDIN_DEVICES", 2, MAX_DEVICES);
    if (settings.device_count == 0)
        return leave(CUDA_ERROR_NO_DEVICE);
    settings.device_memory = number_from_environment("NDE_STANDIN_MEMORY", UINT64_C(2) << 30, UINT64_C(1) << 40);
    settings.random_state = number_from_environment("NDE_STANDIN_SEED", 1, UINT64_MAX);
    const char *sabotage = getenv("NDE_STANDIN_SABOTAGE");
    if (sabotage && sabotage[0])
        set_sabotage(sabotage);
    install_signal_handlers();
    settings.initialised = true;
    return leave(CUDA_SUCCESS);
}

CUresult cuDriverGetVersion(int *version)
{
    CUresult status = enter(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    *version = 13000;
    return leave(CUDA_SUCCESS);
}

static CUresult enter_for_device(const char *function, CUdevice device)
{
    CUresult status = enter_driver(function);
    if (status == CUDA_SUCCESS && (device < 0 || device >= settings.device_count))
        return leave(CUDA_ERROR_INVALID_DEVICE);
    return status;
}

CUresult cuDeviceGetCount(int *count)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    *count = settings.device_count;
    return leave(CUDA_SUCCESS);
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    CUresult status = enter_for_device(__func__, ordinal);
    if (status != CUDA_SUCCESS)
        return status;
    *device = ordinal;
    return leave(CUDA_SUCCESS);
}

CUresult cuDeviceGetName(char *name, int capacity, CUdevice device)
{
    CUresult status = enter_for_device(__func__, device);
    if (status != CUDA_SUCCESS)
        return status;
    if (capacity <= 0)
        return leave(CUDA_ERROR_INVALID_VALUE);
    snprintf(name, (size_t)capacity, "Stand-in GPU %d", device);
    return leave(CUDA_SUCCESS);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    CUresult status = enter_for_device(__func__, device);
    if (status != CUDA_SUCCESS)
        return status;
    for (size_t i = 0; i < sizeof attributes / sizeof attributes[0]; i++) {
        if (attributes[i].attribute == attribute) {
            *value = attributes[i].value;
            return leave(CUDA_SUCCESS);
        }
    }
    if (attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX)
        fault("not modelled", "device attribute %d", (int)attribute);
    return leave(CUDA_ERROR_INVALID_VALUE);
}

CUresult cuDeviceCanAccessPeer(int *can_access, CUdevice device, CUdevice peer)
{
    CUresult status = enter_for_device(__func__, device);
    if (status != CUDA_SUCCESS)
        return status;
    *can_access = peer != device;
    return leave(peer < 0 || peer >= settings.device_count ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS);
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device)
{
    CUresult status = enter_for_device(__func__, device);
    if (status != CUDA_SUCCESS)
        return status;
    *bytes = settings.device_memory;
    return leave(CUDA_SUCCESS);
}

static CUcontext context_of(int device)
{
    return (CUcontext)((primary[device].generation * MAX_DEVICES + (uintptr_t)device) * CONTEXT_STEP);
}

int device_of(CUcontext context)
{
    int device = (int)((uintptr_t)context / CONTEXT_STEP % MAX_DEVICES);
    if (!context || (uintptr_t)context > (uintptr_t)context_of(device))
        fault("invalid handle", "%s was given %p, which is no context", current_call(), (void *)context);
    if (context != context_of(device) || primary[device].retains == 0)
        fault("use after destroy", "%s needs a context of device %d that has been released", current_call(), device);
    return device;
}

CUcontext current_context(void)
{
    if (context_depth == 0)
        fault("no current context", "%s needs one", current_call());
    CUcontext context = context_stack[context_depth - 1];
    device_of(context);
    return context;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    CUresult status = enter_for_device(__func__, device);
    if (status != CUDA_SUCCESS)
        return status;
    if (primary[device].retains++ == 0)
        primary[device].generation++;
    counters[STANDIN_CONTEXT_RETAINS]++;
    *context = context_of(device);
    return leave(CUDA_SUCCESS);
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    CUresult status = enter_for_device(__func__, device);
    if (status != CUDA_SUCCESS)
        return status;
    if (primary[device].retains == 0)
        fault("use after destroy", "device %d's context is released more often than retained", device);
    /* Work that nobody waited for is still checked. */
    if (primary[device].retains == 1)
        run_everything();
    primary[device].retains--;
    counters[STANDIN_CONTEXT_RETAINS]--;
    return leave(CUDA_SUCCESS);
}

CUresult cuCtxPushCurrent_v2(CUcontext context)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    device_of(context);
    if (context_depth == MAX_CONTEXT_DEPTH)
        fault("unbalanced context", "%d contexts were pushed and not popped", context_depth);
    context_stack[context_depth++] = context;
    return leave(CUDA_SUCCESS);
}

CUresult cuCtxPopCurrent_v2(CUcontext *context)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    if (context_depth == 0)
        fault("no current context", "%s has none to pop", __func__);
    context_depth--;
    if (context)
        *context = context_stack[context_depth];
    return leave(CUDA_SUCCESS);
}

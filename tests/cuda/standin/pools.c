/* The driver's allocators: stream-ordered pools, and pinned host memory. */
#include "memory.h"

#include <string.h>

enum { RESERVE_STEP = 2 << 20 };

/* Never freed, since allocations may outlive a destroyed pool. */
typedef struct pool {
    struct pool *next;
    int device;
    unsigned open_to; /* a bit for each other device */
    uint64_t used, reserved, used_high, reserved_high, release_threshold;
    uint64_t being_freed; /* no longer used, but not to be trimmed until the free has run */
} pool;

static pool *pools;
static uint64_t used_on_device[MAX_DEVICES];

static pool *create_pool(int device)
{
    pool *p = allocate(sizeof *p);
    p->device = device;
    p->next = pools;
    return pools = p;
}

static uint64_t reservation_for(uint64_t bytes)
{
    uint64_t rounded = (bytes + RESERVE_STEP - 1) / RESERVE_STEP * RESERVE_STEP;
    return rounded < settings.device_memory ? rounded : settings.device_memory;
}

static void raise_to(uint64_t *value, uint64_t floor)
{
    if (*value < floor)
        *value = floor;
}

static void set_reserved(pool *p, uint64_t bytes)
{
    counters[STANDIN_RESERVED_BYTES] += (int64_t)(bytes - p->reserved);
    p->reserved = bytes;
}

static bool trim(pool *p, uint64_t keep)
{
    raise_to(&keep, p->used + p->being_freed);
    const bool shrinks = keep < p->reserved && reservation_for(keep) < p->reserved;
    if (shrinks)
        set_reserved(p, reservation_for(keep));
    return shrinks;
}

void trim_pools_to_thresholds(void)
{
    for (pool *p = pools; p; p = p->next)
        counters[STANDIN_RELEASES_AT_WAITS] += trim(p, p->release_threshold);
}

CUresult cuMemPoolCreate(CUmemoryPool *handle, const CUmemPoolProps *properties)
{
    static const unsigned char zeros[sizeof properties->reserved];
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    if (properties->allocType != CU_MEM_ALLOCATION_TYPE_PINNED ||
        properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE || properties->location.id < 0 ||
        properties->location.id >= settings.device_count || properties->win32SecurityAttributes ||
        memcmp(properties->reserved, zeros, sizeof zeros) != 0)
        return leave(CUDA_ERROR_INVALID_VALUE);
    if (properties->handleTypes != CU_MEM_HANDLE_TYPE_NONE || properties->maxSize != 0 || properties->usage != 0)
        fault("not modelled", "a pool with handle types, a size limit or a usage");
    *handle = open_handle(HANDLE_POOL, create_pool(properties->location.id), NULL);
    return leave(CUDA_SUCCESS);
}

CUresult cuMemPoolDestroy(CUmemoryPool handle)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    close_handle(HANDLE_POOL, handle);
    return leave(CUDA_SUCCESS);
}

static uint64_t *attribute_of(pool *p, CUmemPool_attribute attribute)
{
    switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
        return &p->release_threshold;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
        return &p->reserved;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
        return &p->reserved_high;
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT:
        return &p->used;
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
        return &p->used_high;
    default:
        fault("not modelled", "pool attribute %d", (int)attribute);
    }
}

CUresult cuMemPoolSetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *value)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    pool *p = find_object(HANDLE_POOL, handle);
    /* Addresses are never reused here, so the policies for reuse change nothing. */
    if (attribute == CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES ||
        attribute == CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC ||
        attribute == CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES)
        return leave(CUDA_SUCCESS);

    uint64_t *field = attribute_of(p, attribute);
    uint64_t number = *(const cuuint64_t *)value;
    if (field == &p->release_threshold)
        *field = number;
    else if (field == &p->used_high && number == 0)
        *field = p->used;
    else if (field == &p->reserved_high && number == 0)
        *field = p->reserved;
    else
        return leave(CUDA_ERROR_INVALID_VALUE);
    return leave(CUDA_SUCCESS);
}

CUresult cuMemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *value)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    *(cuuint64_t *)value = *attribute_of(find_object(HANDLE_POOL, handle), attribute);
    return leave(CUDA_SUCCESS);
}

CUresult cuMemPoolSetAccess(CUmemoryPool handle, const CUmemAccessDesc *map, size_t count)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    pool *p = find_object(HANDLE_POOL, handle);
    for (size_t i = 0; i < count; i++) {
        if (map[i].location.type != CU_MEM_LOCATION_TYPE_DEVICE || map[i].location.id < 0 ||
            map[i].location.id >= settings.device_count)
            return leave(CUDA_ERROR_INVALID_VALUE);
        if (map[i].flags != CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
            fault("not modelled", "access to a pool that is not for reading and writing");
        p->open_to |= 1U << map[i].location.id;
    }
    return leave(CUDA_SUCCESS);
}

bool is_open_to(const allocation *a, int device)
{
    return a->device == device || (a->pool->open_to >> device & 1);
}

CUresult cuMemPoolTrimTo(CUmemoryPool handle, size_t keep)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    trim(find_object(HANDLE_POOL, handle), keep);
    return leave(CUDA_SUCCESS);
}

static CUresult allocate_from(pool *p, CUdeviceptr *address, size_t size, CUstream stream_handle)
{
    stream *s = find_current_stream(stream_handle);
    if (p->device != device_of(current_context()))
        fault("wrong device", "%s was given device %d's pool and another's stream", current_call(), p->device);
    if (size == 0)
        return CUDA_ERROR_INVALID_VALUE;
    allocation *a = size <= settings.device_memory - used_on_device[p->device] ? map_allocation(p->device, size) : NULL;
    if (!a)
        return CUDA_ERROR_OUT_OF_MEMORY;

    a->pool = p;
    a->created = enqueue(s, WORK_OTHER, current_call(), NULL, 0)->stamp;
    used_on_device[p->device] += size;
    p->used += size;
    if (p->reserved < p->used)
        set_reserved(p, reservation_for(p->used));
    raise_to(&p->used_high, p->used);
    raise_to(&p->reserved_high, p->reserved);
    *address = a->base;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool_handle, CUstream stream_handle)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    return leave(allocate_from(find_object(HANDLE_POOL, pool_handle), address, size, stream_handle));
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream_handle)
{
    static pool *default_pools[MAX_DEVICES];
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    int device = device_of(current_context());
    if (!default_pools[device])
        default_pools[device] = create_pool(device);
    return leave(allocate_from(default_pools[device], address, size, stream_handle));
}

static void run_free(const operation *op)
{
    allocation *a = *(allocation *const *)op->payload;
    a->pool->being_freed -= a->size;
    release_allocation(a);
}

/* The bytes are available again at once, because a real pool makes their next user wait for the free. */
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream_handle)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    stream *s = find_current_stream(stream_handle);
    allocation *a = require_freeable(address, false);
    operation *op = enqueue(s, WORK_OTHER, __func__, run_free, sizeof(allocation *));
    if (a->device != op->device)
        fault("wrong device", "%s was given device %d's memory and another's stream", __func__, a->device);
    *(allocation **)op->payload = a;
    mark_freed(a, &op->clock);
    used_on_device[a->device] -= a->size;
    a->pool->used -= a->size;
    a->pool->being_freed += a->size;
    return leave(CUDA_SUCCESS);
}

CUresult cuMemHostAlloc(void **address, size_t size, unsigned flags)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    CUcontext context = current_context();
    unsigned known_flags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;
    if (size == 0 || (flags & ~known_flags))
        return leave(CUDA_ERROR_INVALID_VALUE);
    /* Pinned memory is touched at once, so an absurd request must not reach the host's allocator. */
    allocation *a = size <= UINT64_C(8) << 30 ? map_allocation(PINNED, size) : NULL;
    if (!a)
        return leave(CUDA_ERROR_OUT_OF_MEMORY);
    a->owner = context;
    *address = (void *)a->base;
    return leave(CUDA_SUCCESS);
}

CUresult cuMemFreeHost(void *address)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    current_context();
    allocation *a = require_freeable((uintptr_t)address, true);
    device_of(a->owner);
    /* Shows any use that the host has not waited for. */
    run_everything();
    mark_freed(a, &host_clock);
    release_allocation(a);
    return leave(CUDA_SUCCESS);
}

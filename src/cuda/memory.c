/* Device memory, from a stream-ordered pool of our own. Neither allocating nor freeing waits. */
#include "base/alloc.h"
#include "cuda/internal.h"

#include <inttypes.h>

bool nde_cuda_create_pool(nde_cuda *cuda, nde_error *error)
{
    /* At the default of 0, every synchronisation would give the pool's free memory back to the system. */
    enum { KEPT_SHARE_OF_MEMORY = 8 };
    uint64_t threshold = (uint64_t)cuda->backend.memory / KEPT_SHARE_OF_MEMORY;
    nde_cu_pool_properties properties = {.allocation_type = NDE_CU_MEM_ALLOCATION_TYPE_PINNED,
                                         .location_type = NDE_CU_MEM_LOCATION_TYPE_DEVICE,
                                         .location_id = cuda->gpu->device};
    return NDE_CU(error, cuMemPoolCreate, &cuda->pool, (const struct CUmemPoolProps_st *)&properties) &&
           NDE_CU(error, cuMemPoolSetAttribute, cuda->pool, NDE_CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold);
}

bool nde_cuda_reserve(nde_cuda *cuda, int stream, int64_t bytes, nde_cu_pointer *memory, nde_error *error)
{
    if (NDE_CU(error, cuMemAllocFromPoolAsync, memory, (size_t)bytes, cuda->pool, cuda->streams.of[stream].handle))
        return true;
    if (error->status == NDE_ERROR_MEMORY)
        nde_error_set(error, NDE_ERROR_MEMORY, "out of memory on cuda:%d for %" PRId64 " bytes",
                      cuda->backend.device_id, bytes);
    return false;
}

/* The allocation counts as the buffer's first write, so that every stream orders itself after it. */
nde_buffer *nde_cuda_allocate(nde_backend *backend, int64_t capacity, nde_error *error)
{
    nde_cuda *cuda = (nde_cuda *)backend;
    if (!nde_budget_spend(&backend->budget, capacity, error))
        return NULL;
    nde_gpu_buffer *made = nde_calloc(sizeof *made);
    if (!made)
        nde_error_set(error, NDE_ERROR_MEMORY, "out of memory for a buffer");
    nde_cu_pointer memory = 0;
    if (made && nde_cuda_lock(cuda, error)) {
        if (nde_cuda_reserve(cuda, NDE_ALLOCATIONS, capacity, &memory, error))
            nde_streams_note(&cuda->streams, NDE_ALLOCATIONS, &(nde_uses){.written = &made->buffer});
        else
            memory = 0;
        nde_cuda_unlock(cuda);
    }
    if (!memory) {
        nde_budget_refund(&backend->budget, capacity);
        nde_free(made);
        return NULL;
    }
    made->buffer.data = (char *)(uintptr_t)memory; /* NOLINT(performance-no-int-to-ptr) */
    made->buffer.backend = backend;
    made->buffer.capacity = capacity;
    return &made->buffer;
}

/* If the free cannot be ordered after the buffer's uses, the host waits for them instead. */
void nde_cuda_free(nde_backend *backend, nde_buffer *buffer)
{
    nde_cuda *cuda = (nde_cuda *)backend;
    nde_uses uses = {.written = buffer};
    nde_error ignored;
    if (nde_cuda_lock(cuda, &ignored)) {
        if (!nde_streams_order(&cuda->streams, NDE_ALLOCATIONS, &uses, &ignored))
            for (int i = 0; i < NDE_N_STREAMS; i++)
                nde_cu.cuStreamSynchronize(cuda->streams.of[i].handle);
        nde_cu.cuMemFreeAsync((uintptr_t)buffer->data, cuda->streams.of[NDE_ALLOCATIONS].handle);
        nde_cuda_end(cuda, NDE_ALLOCATIONS, &uses, true, &ignored);
    }
    nde_budget_refund(&backend->budget, buffer->capacity);
    nde_free(buffer);
}

void nde_cuda_trim(nde_backend *backend)
{
    nde_cuda *cuda = (nde_cuda *)backend;
    nde_error ignored;
    if (!nde_gpu_enter(cuda->gpu, &ignored))
        return;
    /* The pool gives up only memory whose free the host has seen. */
    nde_cu.cuStreamSynchronize(cuda->streams.of[NDE_ALLOCATIONS].handle);
    nde_cu.cuMemPoolTrimTo(cuda->pool, 0);
    nde_gpu_leave();
}

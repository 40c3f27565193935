/* Device memory, from a stream-ordered pool of our own. Neither allocating nor freeing waits. */
#include "base/alloc.h"
#include "base/thread.h"
#include "cuda/runtime/cuda.h"

#include <inttypes.h>

bool nde_cuda_create_pool(nde_cuda *cuda, nde_error *error)
{
    /* The threshold counts memory in use too, so under any other, every wait would give back what the next call needs.
     */
    uint64_t threshold = UINT64_MAX;
    nde_cu_pool_properties properties = {.allocation_type = NDE_CU_MEM_ALLOCATION_TYPE_PINNED,
                                         .location_type = NDE_CU_MEM_LOCATION_TYPE_DEVICE,
                                         .location_id = cuda->gpu->device};
    return NDE_CU(error, cuMemPoolCreate, &cuda->pool, (const struct CUmemPoolProps_st *)&properties) &&
           NDE_CU(error, cuMemPoolSetAttribute, cuda->pool, NDE_CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold);
}

bool nde_cuda_reserve(nde_cuda *cuda, int stream, int64_t bytes, nde_cu_pointer *memory, nde_error *error)
{
    cuda->n_reservations++;
    if (NDE_CU(error, cuMemAllocFromPoolAsync, memory, (size_t)bytes, cuda->pool, cuda->streams.of[stream].handle))
        return true;
    if (error->status == NDE_ERROR_MEMORY)
        nde_error_set(error, NDE_ERROR_MEMORY, "out of memory on cuda:%d for %" PRId64 " bytes",
                      cuda->backend.device_id, bytes);
    return false;
}

void nde_cuda_unreserve(nde_cuda *cuda, int stream, nde_cu_pointer memory)
{
    nde_cu.cuMemFreeAsync(memory, cuda->streams.of[stream].handle);
    if (atomic_exchange(&cuda->has_freed, true))
        return;
    pthread_mutex_lock(&cuda->threads_mutex);
    pthread_cond_signal(&cuda->keeper_wakeup);
    pthread_mutex_unlock(&cuda->threads_mutex);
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
            nde_streams_drain(&cuda->streams);
        nde_cuda_unreserve(cuda, NDE_ALLOCATIONS, (uintptr_t)buffer->data);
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
    if (cuda->drop_fft_plans)
        cuda->drop_fft_plans(cuda);
    /* The pool gives up only memory whose free the host has seen. */
    nde_cu.cuStreamSynchronize(cuda->streams.of[NDE_ALLOCATIONS].handle);
    nde_cu.cuMemPoolTrimTo(cuda->pool, 0);
    nde_gpu_leave();
}

/* With the lock. The pool gives up only memory whose free the host has seen, so this asks the streams. */
static bool have_streams_ended(nde_cuda *cuda)
{
    for (int i = 0; i < NDE_N_STREAMS; i++)
        if (nde_cu.cuStreamQuery(cuda->streams.of[i].handle) != 0)
            return false;
    return true;
}

/* `seen` is the count of reservations at the last look. */
static void trim_if_idle(nde_cuda *cuda, uint64_t *seen)
{
    nde_error ignored;
    if (!nde_cuda_lock(cuda, &ignored))
        return;
    const bool is_idle = cuda->n_reservations == *seen;
    *seen = cuda->n_reservations;
    if (is_idle && have_streams_ended(cuda)) {
        cuda->has_freed = false;
        nde_streams_drain(&cuda->streams);
    }
    nde_unlock(&cuda->mutex);
    if (is_idle)
        nde_cu.cuMemPoolTrimTo(cuda->pool, 0);
    nde_gpu_leave();
}

/* A loop that frees and allocates keeps its memory, and other libraries get it a second or two after the loop ends. */
void nde_cuda_keep_pool(nde_cuda *cuda)
{
    for (uint64_t seen = 0; !cuda->stopping;) {
        if (!cuda->has_freed) {
            pthread_cond_wait(&cuda->keeper_wakeup, &cuda->threads_mutex);
            continue;
        }
        struct timespec deadline;
        clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_sec++;
        if (pthread_cond_timedwait(&cuda->keeper_wakeup, &cuda->threads_mutex, &deadline) == 0)
            continue;
        pthread_mutex_unlock(&cuda->threads_mutex);
        trim_if_idle(cuda, &seen);
        pthread_mutex_lock(&cuda->threads_mutex);
    }
}

/* A context's peer access does not cover pools, and enabling it would change the host's own allocations. */
void nde_cuda_offer_pool(nde_cuda *cuda, const nde_cuda *peer)
{
    const uint64_t bit = UINT64_C(1) << peer->backend.device_id;
    if (cuda->peers & bit)
        return;
    cuda->peers |= bit;
    int can_access = 0;
    const nde_cu_access access = {NDE_CU_MEM_LOCATION_TYPE_DEVICE, peer->gpu->device,
                                  NDE_CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    if (nde_cu.cuDeviceCanAccessPeer(&can_access, peer->gpu->device, cuda->gpu->device) == 0 && can_access)
        nde_cu.cuMemPoolSetAccess(cuda->pool, (const struct CUmemAccessDesc_st *)&access, 1);
}

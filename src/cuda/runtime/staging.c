/* Pinned blocks are slow to make, and freeing one stalls the GPU, so they stay until the back end goes. */
#include "base/alloc.h"
#include "base/thread.h"
#include "cuda/runtime/cuda.h"

/* With this many, a copy waits for a block that is in flight instead of making another. No check ever waits. */
static const int enough[NDE_STAGING_SIZES] = {INT32_MAX, 64, 8};

static int class_of(int64_t size)
{
    return (size > NDE_FLAG_STAGING) + (size > NDE_SMALL_STAGING);
}

static void destroy(nde_staging *staging)
{
    if (staging->last_use)
        nde_cu.cuEventDestroy_v2(staging->last_use);
    if (staging->data)
        nde_cu.cuMemFreeHost(staging->data);
    nde_free(staging);
}

static nde_staging *create(int64_t size, nde_error *error)
{
    nde_staging *staging = nde_calloc(sizeof *staging);
    if (!staging) {
        nde_error_set(error, NDE_ERROR_MEMORY, "out of memory for a staging block");
        return NULL;
    }
    staging->size = size;
    if (nde_create_event(&staging->last_use, error) &&
        NDE_CU(error, cuMemHostAlloc, (void **)&staging->data, (size_t)size, 0))
        return staging;
    destroy(staging);
    return NULL;
}

nde_staging *nde_staging_take(nde_cuda *cuda, int64_t size, nde_error *error)
{
    nde_staging_pool *pool = &cuda->staging[class_of(size)];
    if (!nde_cuda_lock(cuda, error))
        return NULL;
    nde_staging *staging = nde_list_is_empty(&pool->idle) ? NULL : NDE_CONTAINER(pool->idle.next, nde_staging, link);
    const bool is_busy = staging && nde_cu.cuEventQuery(staging->last_use) != 0;
    if (is_busy && pool->count < enough[class_of(size)])
        staging = NULL;
    if (staging)
        nde_list_remove(&staging->link);
    else
        pool->count++;
    nde_unlock(&cuda->mutex);

    if (!staging) {
        staging = create(size, error);
        if (!staging) {
            nde_lock(&cuda->mutex);
            pool->count--;
            nde_unlock(&cuda->mutex);
        }
    } else if (is_busy && !nde_cuda_await(staging->last_use, error)) {
        nde_staging_give(cuda, staging);
        staging = NULL;
    }
    nde_gpu_leave();
    return staging;
}

void nde_staging_give(nde_cuda *cuda, nde_staging *staging)
{
    if (!staging)
        return;
    nde_lock(&cuda->mutex);
    nde_list_append(&cuda->staging[class_of(staging->size)].idle, &staging->link);
    nde_unlock(&cuda->mutex);
}

void nde_staging_destroy_all(nde_cuda *cuda)
{
    for (size_t i = 0; i < sizeof cuda->staging / sizeof cuda->staging[0]; i++) {
        nde_link *idle = &cuda->staging[i].idle;
        for (nde_link *link = idle->next, *next; link != idle; link = next) {
            next = link->next;
            nde_staging *staging = NDE_CONTAINER(link, nde_staging, link);
            if (staging->record)
                nde_cu.cuMemFreeAsync(staging->record, cuda->streams.of[NDE_ALLOCATIONS].handle);
            destroy(staging);
        }
    }
}

bool nde_staging_mark(nde_staging *staging, int stream, nde_cu_stream handle, nde_error *error)
{
    staging->stream = stream;
    if (NDE_CU(error, cuEventRecord, staging->last_use, handle))
        return true;
    /* With no event to wait on later, the work must end before anyone reuses the block. */
    nde_cu.cuStreamSynchronize(handle);
    return false;
}

bool nde_staging_is_idle(nde_cuda *cuda, const nde_staging *staging)
{
    nde_error ignored;
    if (!nde_gpu_enter(cuda->gpu, &ignored))
        return false;
    bool has_ended = nde_cu.cuEventQuery(staging->last_use) == 0;
    nde_gpu_leave();
    return has_ended;
}

bool nde_staging_await(nde_cuda *cuda, const nde_staging *staging, nde_error *error)
{
    if (!nde_gpu_enter(cuda->gpu, error))
        return false;
    bool ended = nde_cuda_await(staging->last_use, error);
    nde_gpu_leave();
    return ended;
}

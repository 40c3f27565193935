/* Pinned blocks are slow to make, and freeing one stalls the GPU, so they stay until the back end goes. */
#include "base/alloc.h"
#include "base/thread.h"
#include "cuda/internal.h"

/* With this many, a copy waits for a block that is in flight instead of making another. */
enum { ENOUGH_SMALL = 64, ENOUGH_LARGE = 8 };

static nde_staging_pool *pool_for(nde_cuda *cuda, int64_t bytes)
{
    return &cuda->staging[bytes > NDE_SMALL_STAGING];
}

static void destroy(nde_staging *staging)
{
    if (staging->last_copy)
        nde_cu.cuEventDestroy_v2(staging->last_copy);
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
    if (nde_create_event(&staging->last_copy, error) &&
        NDE_CU(error, cuMemHostAlloc, (void **)&staging->data, (size_t)size, 0))
        return staging;
    destroy(staging);
    return NULL;
}

nde_staging *nde_staging_take(nde_cuda *cuda, int64_t bytes, nde_error *error)
{
    bool large = bytes > NDE_SMALL_STAGING;
    nde_staging_pool *pool = pool_for(cuda, bytes);
    if (!nde_cuda_lock(cuda, error))
        return NULL;
    nde_staging *staging = nde_list_is_empty(&pool->idle) ? NULL : NDE_CONTAINER(pool->idle.next, nde_staging, link);
    if (staging && pool->count < (large ? ENOUGH_LARGE : ENOUGH_SMALL) && nde_cu.cuEventQuery(staging->last_copy) != 0)
        staging = NULL;
    if (staging)
        nde_list_remove(&staging->link);
    else
        pool->count++;
    nde_unlock(&cuda->mutex);

    if (!staging) {
        staging = create(large ? NDE_LARGE_STAGING : NDE_SMALL_STAGING, error);
        if (!staging) {
            nde_lock(&cuda->mutex);
            pool->count--;
            nde_unlock(&cuda->mutex);
        }
    } else if (!nde_cuda_await(staging->last_copy, error)) {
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
    nde_list_append(&pool_for(cuda, staging->size)->idle, &staging->link);
    nde_unlock(&cuda->mutex);
}

void nde_staging_destroy_all(nde_cuda *cuda)
{
    for (size_t i = 0; i < sizeof cuda->staging / sizeof cuda->staging[0]; i++) {
        nde_link *idle = &cuda->staging[i].idle;
        for (nde_link *link = idle->next, *next; link != idle; link = next) {
            next = link->next;
            destroy(NDE_CONTAINER(link, nde_staging, link));
        }
    }
}

bool nde_staging_mark(nde_staging *staging, nde_cu_stream stream, nde_error *error)
{
    if (NDE_CU(error, cuEventRecord, staging->last_copy, stream))
        return true;
    /* With no event to wait on later, the copy must end before anyone reuses the block. */
    nde_cu.cuStreamSynchronize(stream);
    return false;
}

bool nde_staging_await(nde_cuda *cuda, const nde_staging *staging, nde_error *error)
{
    if (!nde_gpu_enter(cuda->gpu, error))
        return false;
    bool ended = nde_cuda_await(staging->last_copy, error);
    nde_gpu_leave();
    return ended;
}

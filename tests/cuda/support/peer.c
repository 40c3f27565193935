#include "cuda/support/peer.h"

#include "cuda/runtime/gpu.h"

#include <check.h>

enum { BYTES = PEER_COUNT * sizeof(int32_t) };

#define DRIVER(function, ...) ck_assert_int_eq(nde_cu.function(__VA_ARGS__), 0)

static const nde_gpu *enter(void)
{
    nde_error error;
    const nde_gpu *gpu = nde_gpu_open(0, &error);
    ck_assert_msg(gpu && nde_gpu_enter(gpu, &error), "%s", error.message);
    return gpu;
}

static nde_cu_stream handle_of(int64_t stream)
{
    return (nde_cu_stream)(uintptr_t)stream; /* NOLINT(performance-no-int-to-ptr) */
}

/* Never freed, since that would wait for the device and so hide a missing order. */
static int32_t *pinned_block(void)
{
    void *block;
    DRIVER(cuMemHostAlloc, &block, BYTES, 0);
    return block;
}

int64_t peer_create_stream(void)
{
    nde_cu_stream stream;
    enter();
    DRIVER(cuStreamCreate, &stream, NDE_CU_STREAM_NON_BLOCKING);
    nde_gpu_leave();
    return (int64_t)(uintptr_t)stream;
}

void peer_write(void *address, int64_t stream, int32_t first, int32_t step)
{
    enter();
    int32_t *values = pinned_block();
    for (int32_t i = 0; i < PEER_COUNT; i++)
        values[i] = first + i * step;
    DRIVER(cuMemcpyHtoDAsync_v2, (uintptr_t)address, values, BYTES, handle_of(stream));
    nde_gpu_leave();
}

bool peer_reads(const void *address, int64_t stream, int32_t first, int32_t step)
{
    enter();
    int32_t *values = pinned_block();
    DRIVER(cuMemcpyDtoHAsync_v2, values, (uintptr_t)address, BYTES, handle_of(stream));
    DRIVER(cuStreamSynchronize, handle_of(stream));
    nde_gpu_leave();
    for (int32_t i = 0; i < PEER_COUNT; i++)
        if (values[i] != first + i * step)
            return false;
    return true;
}

char *peer_allocate(void)
{
    nde_cu_pool_properties properties = {.allocation_type = NDE_CU_MEM_ALLOCATION_TYPE_PINNED,
                                         .location_type = NDE_CU_MEM_LOCATION_TYPE_DEVICE,
                                         .location_id = enter()->device};
    nde_cu_pool pool;
    nde_cu_pointer memory;
    DRIVER(cuMemPoolCreate, &pool, (const struct CUmemPoolProps_st *)&properties);
    DRIVER(cuMemAllocFromPoolAsync, &memory, BYTES + sizeof(int32_t), pool, handle_of(1));
    DRIVER(cuMemsetD8Async, memory, 0, BYTES + sizeof(int32_t), handle_of(1));
    DRIVER(cuStreamSynchronize, handle_of(1));
    nde_gpu_leave();
    return (char *)(uintptr_t)memory; /* NOLINT(performance-no-int-to-ptr) */
}

static void count_deletion(DLManagedTensorVersioned *tensor)
{
    counter_raise(tensor->manager_ctx);
}

DLManagedTensorVersioned *peer_offer(peer_tensor *tensor, void *address)
{
    *tensor =
        (peer_tensor){.managed = {.version = {1, 0},
                                  .manager_ctx = &tensor->deleted,
                                  .deleter = count_deletion,
                                  .dl_tensor = {address, {kDLCUDA, 0}, 1, {kDLInt, 32, 1}, &tensor->extent, NULL, 0}},
                      .extent = PEER_COUNT};
    return &tensor->managed;
}

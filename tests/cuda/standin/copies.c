/* Copies and fills. */
#include "memory.h"

#include <string.h>

/* A pageable source follows this, as it was at the call. */
typedef struct {
    uintptr_t to, from;
    size_t size;
    bool to_pageable, from_pageable;
} copy;

typedef struct {
    uintptr_t to;
    size_t size;
    unsigned char byte;
} fill;

/* Looks the address up again, since it may have been freed while the operation was queued. */
static void *open_bytes(const operation *op, uintptr_t address, size_t size, access_kind kind)
{
    open_range(op, require_allocation(op->name, address, size), address, size, kind);
    return (void *)address;
}

static void run_copy(const operation *op)
{
    const copy *c = (const copy *)op->payload;
    const void *from = c->from_pageable ? c + 1 : open_bytes(op, c->from, c->size, ACCESS_READ);
    memcpy(c->to_pageable ? (void *)c->to : open_bytes(op, c->to, c->size, ACCESS_WRITE), from, c->size);
}

static void run_fill(const operation *op)
{
    const fill *f = (const fill *)op->payload;
    memset(open_bytes(op, f->to, f->size, ACCESS_WRITE), f->byte, f->size);
}

static const allocation *require_live(uintptr_t address, size_t size)
{
    const allocation *a = require_allocation(current_call(), address, size);
    if (a->freed)
        fault("use after free", "%s was given a freed allocation of %zu bytes", current_call(), a->size);
    return a;
}

static void require_on_device(CUdeviceptr address, size_t size, CUcontext context)
{
    if (require_live(address, size)->device != device_of(context))
        fault("wrong device", "%s was given memory that is not device %d's", current_call(), device_of(context));
}

static bool is_pageable(const void *host, size_t size)
{
    if (!find_allocation((uintptr_t)host))
        return true;
    const allocation *a = require_live((uintptr_t)host, size);
    if (a->device != PINNED)
        fault("host access to device memory", "%s was given device memory as its host side", current_call());
    device_of(a->owner);
    return false;
}

/* As with the real driver, a pageable source may be reused on return, and a pageable target is filled by then. */
static CUresult queue_copy(stream *s, work_kind kind, copy c)
{
    size_t staged_size = c.from_pageable ? c.size : 0;
    operation *op = enqueue(s, kind, current_call(), run_copy, sizeof c + staged_size);
    copy *queued = (copy *)op->payload;
    *queued = c;
    if (c.from_pageable)
        memcpy(queued + 1, (const void *)c.from, c.size);
    counters[STANDIN_PAGEABLE_COPIES] += c.from_pageable || c.to_pageable;
    if (c.to_pageable)
        synchronise(&op->clock);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream stream_handle)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    stream *s = find_current_stream(stream_handle);
    if (size == 0 || !from)
        return leave(size == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE);
    require_on_device(to, size, current_context());
    copy c = {.to = to, .from = (uintptr_t)from, .size = size, .from_pageable = is_pageable(from, size)};
    return leave(queue_copy(s, c.from_pageable ? WORK_OTHER : WORK_PINNED_COPY, c));
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream_handle)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    stream *s = find_current_stream(stream_handle);
    if (size == 0 || !to)
        return leave(size == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE);
    require_on_device(from, size, current_context());
    copy c = {.to = (uintptr_t)to, .from = from, .size = size, .to_pageable = is_pageable(to, size)};
    return leave(queue_copy(s, c.to_pageable ? WORK_OTHER : WORK_PINNED_COPY, c));
}

static CUresult copy_between_devices(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
                                     size_t size, CUstream stream_handle)
{
    stream *s = find_current_stream(stream_handle);
    if (size == 0)
        return CUDA_SUCCESS;
    require_on_device(to, size, to_context);
    require_on_device(from, size, from_context);
    counters[STANDIN_STAGED_PEER_COPIES] += !is_open_to(require_live(from, size), device_of(to_context)) ||
                                            !is_open_to(require_live(to, size), device_of(from_context));
    if (to < from + size && from < to + size)
        fault("overlapping copy", "%s of %zu bytes", current_call(), size);
    return queue_copy(s, WORK_OTHER, (copy){.to = to, .from = from, .size = size});
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream_handle)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    return leave(copy_between_devices(to, current_context(), from, current_context(), size, stream_handle));
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t size,
                           CUstream stream_handle)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    return leave(copy_between_devices(to, to_context, from, from_context, size, stream_handle));
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t size, CUstream stream_handle)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    stream *s = find_current_stream(stream_handle);
    if (size > 0) {
        require_on_device(to, size, current_context());
        *(fill *)enqueue(s, WORK_OTHER, __func__, run_fill, sizeof(fill))->payload = (fill){to, size, byte};
    }
    return leave(CUDA_SUCCESS);
}

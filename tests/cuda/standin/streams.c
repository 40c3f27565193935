/* The driver's streams and events. */
#include "memory.h"

#include <stdlib.h>

typedef struct {
    vector_clock clock; /* all zero, and so complete, until recorded */
    uint32_t queries_until_ready;
} event;

static bool is_default_stream(CUstream handle)
{
    return !handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
}

/* The legacy stream's implicit ordering with blocking streams is left out: nothing may rely on it. */
static stream *default_stream(CUstream handle)
{
    static stream *legacy[MAX_DEVICES];
    static _Thread_local stream *per_thread[MAX_DEVICES];
    int device = device_of(current_context());
    stream **s = handle == CU_STREAM_PER_THREAD ? &per_thread[device] : &legacy[device];
    if (!*s && !(*s = open_stream(device)))
        fault("not modelled", "more than %d streams", MAX_STREAMS);
    return *s;
}

stream *find_current_stream(CUstream handle)
{
    return is_default_stream(handle) ? default_stream(handle) : find_current_object(HANDLE_STREAM, handle);
}

static void wait_on_host(const vector_clock *clock)
{
    synchronise(clock);
    trim_pools_to_thresholds();
}

CUresult cuStreamCreate(CUstream *handle, unsigned flags)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    CUcontext context = current_context();
    if (flags & ~(unsigned)CU_STREAM_NON_BLOCKING)
        return leave(CUDA_ERROR_INVALID_VALUE);
    stream *s = open_stream(device_of(context));
    if (!s)
        fault("not modelled", "more than %d streams", MAX_STREAMS);
    *handle = open_handle(HANDLE_STREAM, s, context);
    return leave(CUDA_SUCCESS);
}

CUresult cuStreamDestroy_v2(CUstream handle)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    close_stream(find_object(HANDLE_STREAM, handle));
    close_handle(HANDLE_STREAM, handle);
    return leave(CUDA_SUCCESS);
}

CUresult cuStreamSynchronize(CUstream handle)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    wait_on_host(stream_clock(is_default_stream(handle) ? default_stream(handle) : find_object(HANDLE_STREAM, handle)));
    return leave(CUDA_SUCCESS);
}

CUresult cuStreamQuery(CUstream handle)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    const vector_clock clock = *stream_clock(find_current_stream(handle));
    if (!host_has_seen(&clock) && is_held(&clock))
        return leave(CUDA_ERROR_NOT_READY);
    synchronise(&clock);
    return leave(CUDA_SUCCESS);
}

CUresult cuStreamWaitEvent(CUstream stream_handle, CUevent event_handle, unsigned flags)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    stream *s = find_current_stream(stream_handle);
    const event *e = find_object(HANDLE_EVENT, event_handle);
    if (flags != 0)
        return leave(CUDA_ERROR_INVALID_VALUE);
    if (!settings.drop_event_waits)
        merge_clock(stream_clock(s), &e->clock);
    return leave(CUDA_SUCCESS);
}

CUresult cuEventCreate(CUevent *handle, unsigned flags)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    CUcontext context = current_context();
    if (flags & ~(unsigned)(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING))
        return leave(CUDA_ERROR_INVALID_VALUE);
    *handle = open_handle(HANDLE_EVENT, allocate(sizeof(event)), context);
    return leave(CUDA_SUCCESS);
}

CUresult cuEventDestroy_v2(CUevent handle)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    free(find_object(HANDLE_EVENT, handle));
    close_handle(HANDLE_EVENT, handle);
    return leave(CUDA_SUCCESS);
}

CUresult cuEventRecord(CUevent event_handle, CUstream stream_handle)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    event *e = find_current_object(HANDLE_EVENT, event_handle);
    e->clock = *stream_clock(find_current_stream(stream_handle));
    e->queries_until_ready = 2 + random_below(2);
    return leave(CUDA_SUCCESS);
}

CUresult cuEventQuery(CUevent handle)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    event *e = find_object(HANDLE_EVENT, handle);
    if (host_has_seen(&e->clock))
        return leave(CUDA_SUCCESS);
    if (is_held(&e->clock) || e->queries_until_ready-- > 0)
        return leave(CUDA_ERROR_NOT_READY);
    synchronise(&e->clock);
    return leave(CUDA_SUCCESS);
}

CUresult cuEventSynchronize(CUevent handle)
{
    CUresult status = enter_driver(__func__);
    if (status != CUDA_SUCCESS)
        return status;
    const event *e = find_object(HANDLE_EVENT, handle);
    wait_on_host(&e->clock);
    return leave(CUDA_SUCCESS);
}

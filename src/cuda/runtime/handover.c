/* Ordering our streams with those of another owner of the memory. The host never waits. */
#include "base/alloc.h"
#include "base/thread.h"
#include "cuda/runtime/cuda.h"

/* DLPack's 1 and 2 are also the driver's handles for its two default streams. */
static nde_cu_stream handle_of(int64_t stream)
{
    return (nde_cu_stream)(uintptr_t)stream; /* NOLINT(performance-no-int-to-ptr) */
}

nde_buffer *nde_cuda_describe_buffer(nde_backend *backend)
{
    nde_gpu_buffer *made = nde_calloc(sizeof *made);
    if (!made)
        return NULL;
    made->buffer.backend = backend;
    return &made->buffer;
}

/* The other side's work counts as a write, on a stream that has nothing else to hold up. */
nde_status nde_cuda_receive(nde_buffer *buffer, int64_t stream, nde_error *error)
{
    nde_cuda *cuda = (nde_cuda *)buffer->backend;
    nde_uses uses = {.written = buffer, .is_long = true};
    nde_cu_event event;
    if (!nde_cuda_lock(cuda, error))
        return error->status;
    bool ok = nde_streams_order(&cuda->streams, NDE_ARRIVALS, &uses, error) && nde_create_event(&event, error);
    if (!ok) {
        nde_cuda_unlock(cuda);
        return error->status;
    }
    ok = NDE_CU(error, cuEventRecord, event, handle_of(stream)) &&
         NDE_CU(error, cuStreamWaitEvent, cuda->streams.of[NDE_ARRIVALS].handle, event, 0);
    nde_cu.cuEventDestroy_v2(event);
    return nde_cuda_end(cuda, NDE_ARRIVALS, &uses, ok, error);
}

/* The other side may write, so it waits for our reads too. */
nde_status nde_cuda_send(nde_buffer *buffer, int64_t stream, nde_error *error)
{
    nde_cuda *cuda = (nde_cuda *)buffer->backend;
    bool ok = nde_cuda_lock(cuda, error);
    if (!ok)
        return error->status;
    for (int i = 0; ok && i < NDE_N_STREAMS; i++) {
        uint64_t number = nde_last_use(&cuda->streams, buffer, i);
        if (number <= cuda->streams.of[i].ended)
            continue;
        const nde_milestone *milestone = nde_stream_milestone(&cuda->streams.of[i], number, error);
        ok = milestone && NDE_CU(error, cuStreamWaitEvent, handle_of(stream), milestone->event, 0);
    }
    nde_cuda_unlock(cuda);
    return ok ? NDE_OK : error->status;
}

void nde_cuda_set_alias(nde_buffer *buffer, bool is_alias)
{
    nde_cuda *cuda = (nde_cuda *)buffer->backend;
    nde_gpu_buffer *own = (nde_gpu_buffer *)buffer;
    nde_lock(&cuda->mutex);
    for (int i = 0; is_alias && i < NDE_N_STREAMS; i++)
        if (own->used[i] > cuda->streams.used_aliases[i])
            cuda->streams.used_aliases[i] = own->used[i];
    own->is_alias = is_alias;
    nde_unlock(&cuda->mutex);
}

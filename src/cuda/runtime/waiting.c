/* Where the host waits for the GPU. */
#include "base/thread.h"
#include "cuda/runtime/cuda.h"

/* Waking from an event takes tens of microseconds, so a wait polls first. Nobody may be waiting for a lane, and its
 * polling would contend with launches. */
enum { POLL_NANOSECONDS = 4000000, LANE_POLL_NANOSECONDS = 50000 };

bool nde_cuda_await(nde_cu_event event, nde_error *error)
{
    int64_t deadline = nde_nanoseconds() + (nde_serves_a_lane ? LANE_POLL_NANOSECONDS : POLL_NANOSECONDS);
    do {
        nde_cu_result result = nde_cu.cuEventQuery(event);
        if (result != NDE_CUDA_ERROR_NOT_READY)
            return nde_cu_ok(result, "cuEventQuery", error);
    } while (nde_nanoseconds() < deadline);
    return NDE_CU(error, cuEventSynchronize, event);
}

/* The driver has no wait with a time limit, so this polls throughout. */
static nde_status await_until(nde_cu_event event, const nde_stream_wait *wait, int64_t deadline, nde_error *error)
{
    enum { NAP_NANOSECONDS = 50000 };
    if (deadline == INT64_MAX)
        return nde_cuda_await(event, error) ? NDE_OK : error->status;
    for (;;) {
        nde_cu_result result = nde_cu.cuEventQuery(event);
        if (result != NDE_CUDA_ERROR_NOT_READY)
            return nde_cu_ok(result, "cuEventQuery", error) ? NDE_OK : error->status;
        const int64_t now = nde_nanoseconds();
        if (now >= deadline)
            return NDE_FINISHES_LATER;
        if (now - wait->began_at > POLL_NANOSECONDS)
            nde_nap(NAP_NANOSECONDS);
    }
}

/* With the lock. */
static void begin_wait(nde_cuda *cuda, nde_stream_wait *wait)
{
    _Static_assert((int)NDE_N_STREAMS <= (int)NDE_MOST_STREAMS, "a wait has a number for each stream");
    const nde_gpu_buffer *own = (const nde_gpu_buffer *)wait->buffer;
    wait->began_at = nde_nanoseconds();
    if (own && wait->only_write)
        wait->numbers[own->writer] = own->written;
    else
        for (int i = 0; i < NDE_N_STREAMS; i++)
            wait->numbers[i] = own ? nde_last_use(&cuda->streams, wait->buffer, i) : cuda->streams.of[i].given;
}

nde_status nde_cuda_synchronize_until(nde_backend *backend, nde_stream_wait *wait, int64_t deadline, nde_error *error)
{
    nde_cuda *cuda = (nde_cuda *)backend;
    nde_milestone awaited[NDE_N_STREAMS] = {{0}};
    if (!nde_cuda_lock(cuda, error))
        return error->status;
    if (!wait->began_at)
        begin_wait(cuda, wait);
    nde_status status = NDE_OK;
    for (int i = 0; status == NDE_OK && i < NDE_N_STREAMS; i++) {
        nde_stream *stream = &cuda->streams.of[i];
        const nde_milestone *milestone =
            wait->numbers[i] > stream->ended ? nde_stream_milestone(stream, wait->numbers[i], error) : &awaited[i];
        if (milestone)
            awaited[i] = *milestone;
        else
            status = error->status;
    }
    nde_unlock(&cuda->mutex);

    for (int i = 0; status == NDE_OK && i < NDE_N_STREAMS; i++)
        status = awaited[i].event ? await_until(awaited[i].event, wait, deadline, error) : NDE_OK;

    nde_lock(&cuda->mutex);
    for (int i = 0; status == NDE_OK && i < NDE_N_STREAMS; i++)
        if (awaited[i].number > cuda->streams.of[i].ended)
            cuda->streams.of[i].ended = awaited[i].number;
    nde_cuda_unlock(cuda);
    return status;
}

nde_status nde_cuda_synchronize(nde_backend *backend, nde_buffer *buffer, nde_error *error)
{
    return nde_cuda_synchronize_until(backend, &(nde_stream_wait){.buffer = buffer}, INT64_MAX, error);
}

/* Behind a stream's newest work, a copy needs no event and holds up nothing else. Otherwise it is the host that waits,
 * since the stream for downloads would keep other arrays' copies waiting too. */
int nde_cuda_await_write(nde_cuda *cuda, const nde_buffer *buffer, nde_error *error)
{
    const nde_gpu_buffer *own = (const nde_gpu_buffer *)buffer;
    if (!nde_cuda_lock(cuda, error))
        return -1;
    const int writer = own->writer;
    nde_stream *stream = &cuda->streams.of[writer];
    const bool has_ended = own->written <= stream->ended;
    const bool follows = !has_ended && own->written == stream->given && writer < NDE_COMPUTE_STREAMS &&
                         buffer->bytes <= NDE_LARGE_STAGING;
    const nde_milestone *found =
        has_ended || follows ? &(nde_milestone){0} : nde_stream_milestone(stream, own->written, error);
    const nde_milestone awaited = found ? *found : (nde_milestone){0};
    nde_unlock(&cuda->mutex);

    const bool ok = found && (!awaited.event || nde_cuda_await(awaited.event, error));
    nde_lock(&cuda->mutex);
    if (ok && awaited.number > stream->ended)
        stream->ended = awaited.number;
    nde_cuda_unlock(cuda);
    return !ok ? -1 : follows ? writer : NDE_DOWNLOADS;
}

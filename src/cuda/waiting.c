/* Where the host waits for the GPU. */
#include "base/thread.h"
#include "cuda/internal.h"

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

nde_status nde_cuda_synchronize(nde_backend *backend, nde_buffer *buffer, nde_error *error)
{
    nde_cuda *cuda = (nde_cuda *)backend;
    nde_milestone awaited[NDE_N_STREAMS] = {{0}};
    bool ok = nde_cuda_lock(cuda, error);
    if (!ok)
        return error->status;
    for (int i = 0; ok && i < NDE_N_STREAMS; i++) {
        nde_stream *stream = &cuda->streams.of[i];
        uint64_t number = buffer ? nde_last_use(&cuda->streams, buffer, i) : stream->given;
        const nde_milestone *milestone =
            number > stream->ended ? nde_stream_milestone(stream, number, error) : &awaited[i];
        ok = milestone;
        if (ok)
            awaited[i] = *milestone;
    }
    nde_unlock(&cuda->mutex);

    for (int i = 0; ok && i < NDE_N_STREAMS; i++)
        ok = !awaited[i].event || nde_cuda_await(awaited[i].event, error);

    nde_lock(&cuda->mutex);
    for (int i = 0; ok && i < NDE_N_STREAMS; i++)
        if (awaited[i].number > cuda->streams.of[i].ended)
            cuda->streams.of[i].ended = awaited[i].number;
    nde_cuda_unlock(cuda);
    return ok ? NDE_OK : error->status;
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

/* Where the host waits for the GPU. */
#include "base/alloc.h"
#include "base/thread.h"
#include "cuda/internal.h"

/* Sleeping on an event costs about this long, so a wait polls first. */
enum { POLL_NANOSECONDS = 50000 };

bool nde_cuda_await(nde_cu_event event, nde_error *error)
{
    int64_t deadline = nde_nanoseconds() + POLL_NANOSECONDS;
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

typedef struct ending {
    nde_link link;
    nde_ending_fn end;
    const nde_call *call;
    nde_staging *staging;
    nde_work *work;
} ending;

nde_status nde_cuda_end_later(nde_cuda *cuda, nde_ending_fn end, const nde_call *call, nde_staging *staging,
                              nde_work *work, nde_error *error)
{
    ending *later = work ? nde_malloc(sizeof *later) : NULL;
    if (!later)
        return end(cuda, call, staging, error);
    *later = (ending){.end = end, .call = call, .staging = staging, .work = work};
    pthread_mutex_lock(&cuda->endings_mutex);
    nde_list_append(&cuda->endings, &later->link);
    pthread_cond_signal(&cuda->has_endings);
    pthread_mutex_unlock(&cuda->endings_mutex);
    return NDE_FINISHES_LATER;
}

/* Unfinished work keeps its engine alive, so the list is empty by the time the back end stops. */
static ending *next_ending(nde_cuda *cuda)
{
    ending *next = NULL;
    pthread_mutex_lock(&cuda->endings_mutex);
    while (nde_list_is_empty(&cuda->endings) && !cuda->stopping)
        pthread_cond_wait(&cuda->has_endings, &cuda->endings_mutex);
    if (!nde_list_is_empty(&cuda->endings)) {
        next = NDE_CONTAINER(cuda->endings.next, ending, link);
        nde_list_remove(&next->link);
    }
    pthread_mutex_unlock(&cuda->endings_mutex);
    return next;
}

void nde_cuda_run_endings(nde_cuda *cuda)
{
    for (ending *next; (next = next_ending(cuda)); nde_free(next)) {
        nde_error outcome;
        outcome.status = next->end(cuda, next->call, next->staging, &outcome);
        nde_scheduler_finish(cuda->backend.scheduler, next->work, &outcome);
    }
}

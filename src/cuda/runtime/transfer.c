/* The transfer primitive. Copies have streams of their own, and go in pieces through pinned blocks,
 * so that they overlap both kernels and the host's own copying. */
#include "backend/primitives/map.h"
#include "base/thread.h"
#include "cuda/runtime/cuda.h"

#include <string.h>

static int64_t bytes_of(const nde_call *call)
{
    return nde_call_size(call) * nde_itemsize(call->out.dtype);
}

static nde_staging *take_block(nde_cuda *cuda, int64_t bytes, nde_error *error)
{
    return nde_staging_take(cuda, bytes > NDE_SMALL_STAGING ? NDE_LARGE_STAGING : NDE_SMALL_STAGING, error);
}

/* Gives one piece to the stream for uploads, or to any other as a download. */
static bool queue_piece(nde_cuda *cuda, int stream, nde_buffer *buffer, nde_cu_pointer address, nde_staging *staging,
                        int64_t bytes, nde_error *error)
{
    bool uploads = stream == NDE_UPLOADS;
    nde_uses uses = {.written = uploads ? buffer : NULL, .n_read = !uploads, .read = {buffer}};
    uses.is_long = bytes > NDE_SMALL_STAGING;
    nde_cu_stream handle = cuda->streams.of[stream].handle;
    if (!nde_cuda_lock(cuda, error))
        return false;
    if (!nde_streams_order(&cuda->streams, stream, &uses, error)) {
        nde_cuda_unlock(cuda);
        return false;
    }
    bool queued = uploads ? NDE_CU(error, cuMemcpyHtoDAsync_v2, address, staging->data, (size_t)bytes, handle)
                          : NDE_CU(error, cuMemcpyDtoHAsync_v2, staging->data, address, (size_t)bytes, handle);
    return nde_cuda_end(cuda, stream, &uses, queued && nde_staging_mark(staging, stream, handle, error), error) ==
           NDE_OK;
}

/* The source is free again on return, though the last pieces may still be on their way. */
static nde_status upload(nde_cuda *cuda, const nde_call *call, nde_error *error)
{
    const int64_t bytes = bytes_of(call);
    for (int64_t done = 0, piece; done < bytes; done += piece) {
        nde_staging *staging = take_block(cuda, bytes - done, error);
        if (!staging)
            return error->status;
        piece = nde_lesser(bytes - done, staging->size);
        memcpy(staging->data, nde_view_data(&call->operands[0]) + done, (size_t)piece);
        bool queued = queue_piece(cuda, NDE_UPLOADS, call->out.buffer, nde_view_address(&call->out) + (uint64_t)done,
                                  staging, piece, error);
        nde_staging_give(cuda, staging);
        if (!queued)
            return error->status;
    }
    return NDE_OK;
}

static nde_status download(nde_cuda *cuda, const void *subject, nde_error *error)
{
    const nde_call *call = subject;
    nde_buffer *buffer = call->operands[0].buffer;
    const nde_cu_pointer from = nde_view_address(&call->operands[0]);
    char *to = nde_view_data(&call->out);
    const int64_t bytes = bytes_of(call);
    const int stream = nde_cuda_await_write(cuda, buffer, error);
    nde_staging *arriving = NULL;
    int64_t asked = 0, received = 0;
    bool ok = stream >= 0;
    /* The next piece is asked for before the last is copied out. */
    while (ok && received < bytes) {
        nde_staging *next = NULL;
        int64_t arriving_bytes = asked - received;
        if (asked < bytes) {
            next = take_block(cuda, bytes - asked, error);
            int64_t piece = next ? nde_lesser(bytes - asked, next->size) : 0;
            ok = next && queue_piece(cuda, stream, buffer, from + (uint64_t)asked, next, piece, error);
            asked += piece;
        }
        ok = ok && (!arriving || nde_staging_await(cuda, arriving, error));
        if (ok && arriving)
            memcpy(to + received, arriving->data, (size_t)arriving_bytes);
        received += arriving_bytes;
        nde_staging_give(cuda, arriving);
        arriving = next;
    }
    nde_staging_give(cuda, arriving);
    return ok ? NDE_OK : error->status;
}

/* Makes a stream of one GPU wait for all that a stream of another has been given. */
static bool follow(nde_cuda *later, int later_stream, nde_cuda *earlier, int earlier_stream, nde_error *error)
{
    nde_stream *stream = &earlier->streams.of[earlier_stream];
    if (!nde_gpu_enter(earlier->gpu, error))
        return false;
    const nde_milestone *milestone = nde_stream_milestone(stream, stream->given, error);
    nde_gpu_leave();
    if (!milestone || !nde_gpu_enter(later->gpu, error))
        return false;
    bool waits = NDE_CU(error, cuStreamWaitEvent, later->streams.of[later_stream].handle, milestone->event, 0);
    nde_gpu_leave();
    return waits;
}

/* With both locks. The copy runs on the target's upload stream. The source's download stream stands for it
 * there: the copy comes after that stream, and the stream then comes after the copy. */
static bool copy_between(nde_cuda *target, nde_cuda *source, const nde_call *call, nde_error *error)
{
    nde_uses reads = {.n_read = 1, .read = {call->operands[0].buffer}}, writes = {.written = call->out.buffer};
    nde_cu_stream stream = target->streams.of[NDE_UPLOADS].handle;
    if (!nde_gpu_enter(source->gpu, error))
        return false;
    nde_cuda_offer_pool(source, target);
    nde_cuda_offer_pool(target, source);
    bool ok = nde_streams_order(&source->streams, NDE_DOWNLOADS, &reads, error);
    nde_streams_note(&source->streams, NDE_DOWNLOADS, &(nde_uses){0});
    nde_gpu_leave();
    if (!ok || !follow(target, NDE_UPLOADS, source, NDE_DOWNLOADS, error) || !nde_gpu_enter(target->gpu, error))
        return false;

    ok = nde_streams_order(&target->streams, NDE_UPLOADS, &writes, error) &&
         NDE_CU(error, cuMemcpyPeerAsync, nde_view_address(&call->out), target->gpu->context,
                nde_view_address(&call->operands[0]), source->gpu->context, (size_t)bytes_of(call), stream);
    if (ok) {
        nde_streams_note(&target->streams, NDE_UPLOADS, &writes);
        ok = follow(source, NDE_DOWNLOADS, target, NDE_UPLOADS, error);
        if (!ok)
            nde_cu.cuStreamSynchronize(stream);
        nde_streams_note(&source->streams, NDE_DOWNLOADS, &reads);
    }
    nde_gpu_leave();
    return ok;
}

static int writer_of(nde_cuda *cuda, const nde_buffer *buffer)
{
    nde_lock(&cuda->mutex);
    const int writer = ((const nde_gpu_buffer *)buffer)->writer;
    nde_unlock(&cuda->mutex);
    return writer;
}

nde_status nde_cuda_transfer(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    nde_cuda *cuda = (nde_cuda *)backend;
    nde_backend *from = call->operands[0].buffer->backend;
    if (call->out.buffer->backend != backend)
        return nde_cuda_end_later(cuda, writer_of(cuda, call->operands[0].buffer), download, call, work, error);
    if (!from || from->type != backend->type)
        return upload(cuda, call, error);

    /* Always in the order of their ids, or two opposite copies could deadlock. */
    nde_cuda *source = (nde_cuda *)from, *first = from->device_id < backend->device_id ? source : cuda;
    nde_lock(&first->mutex);
    nde_lock(first == cuda ? &source->mutex : &cuda->mutex);
    bool copied = copy_between(cuda, source, call, error);
    nde_unlock(&source->mutex);
    nde_unlock(&cuda->mutex);
    return copied ? NDE_OK : error->status;
}

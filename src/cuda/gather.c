/* The gather primitive. A bad index leaves its offset in a word of device memory, since an assertion would
 * ruin the context. The work finishes when that word has come back, so nothing runs on a failed result. */
#include "cuda/launch.h"

#include <string.h>

enum { NO_FAULT_BYTE = 0xff };

static nde_status report_fault(nde_cuda *cuda, const nde_call *call, nde_staging *staging, nde_error *error)
{
    uint64_t offset = 0, index = 0;
    bool arrived = nde_staging_await(cuda, staging, error);
    if (arrived)
        memcpy(&offset, staging->data, sizeof offset);
    nde_staging_give(cuda, staging);
    if (!arrived || offset == UINT64_MAX)
        return arrived ? NDE_OK : error->status;

    const nde_view *indices = &call->operands[1];
    if (nde_cuda_download(cuda, (char *)&index, indices->buffer, nde_view_address(indices) + offset * sizeof index,
                          sizeof index, error) != NDE_OK)
        return error->status;
    return nde_index_error(error, call, index);
}

static nde_status queue(nde_cuda *cuda, const nde_call *call, nde_staging *staging, nde_error *error)
{
    nde_launch launch;
    nde_layout blocks;
    nde_axis rows, cols;
    nde_uses uses;
    nde_launch_init(&launch, call);
    nde_launch_cut_elementwise(&launch, &blocks, &rows, &cols, call, 1);
    int stream = nde_launch_begin(&launch, cuda, call, &blocks, &uses, error);
    if (stream < 0)
        return error->status;

    nde_cu_stream handle = cuda->streams.of[stream].handle;
    nde_cu_pointer word;
    bool ok = nde_cuda_reserve(cuda, stream, sizeof(uint64_t), &word, error);
    if (ok) {
        launch.numbers.gather.extent = call->gather.extent;
        launch.numbers.gather.wrap = call->operands[1].dtype == NDE_INT64 ? call->gather.extent : 0;
        launch.numbers.gather.stride = call->gather.stride;
        launch.numbers.gather.first_fault = word;
        ok = NDE_CU(error, cuMemsetD8Async, word, NO_FAULT_BYTE, sizeof(uint64_t), handle) &&
             nde_launch_kernel(&launch, NDE_ONLY_KERNEL, handle, &blocks, &rows, &cols, error) &&
             NDE_CU(error, cuMemcpyDtoHAsync_v2, staging->data, word, sizeof(uint64_t), handle) &&
             nde_staging_mark(staging, handle, error);
        nde_cu.cuMemFreeAsync(word, handle);
    }
    return nde_cuda_end(cuda, stream, &uses, ok, error);
}

nde_status nde_cuda_gather(nde_backend *backend, const nde_call *call, nde_work *work, nde_error *error)
{
    nde_cuda *cuda = (nde_cuda *)backend;
    nde_staging *staging = nde_staging_take(cuda, sizeof(uint64_t), error);
    if (staging && queue(cuda, call, staging, error) == NDE_OK)
        return nde_cuda_end_later(cuda, report_fault, call, staging, work, error);
    nde_staging_give(cuda, staging);
    return error->status;
}

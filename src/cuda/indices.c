#include "cuda/indices.h"

#include <string.h>

enum { NO_FAULT_BYTE = 0xff };

void nde_indices_begin(nde_passes *passes, const nde_call *call, nde_launch_numbers *numbers)
{
    numbers->gather.extent = call->gather.extent;
    numbers->gather.wrap = call->operands[1].dtype == NDE_INT64 ? call->gather.extent : 0;
    numbers->gather.stride = call->gather.stride;
    numbers->gather.first_fault = nde_passes_reserve(passes, 1, sizeof(uint64_t));
    passes->ok = passes->ok && NDE_CU(passes->error, cuMemsetD8Async, numbers->gather.first_fault, NO_FAULT_BYTE,
                                      sizeof(uint64_t), passes->handle);
}

nde_status nde_indices_end(nde_passes *passes, const nde_launch_numbers *numbers, nde_staging *staging)
{
    passes->ok = passes->ok &&
                 NDE_CU(passes->error, cuMemcpyDtoHAsync_v2, staging->data, numbers->gather.first_fault,
                        sizeof(uint64_t), passes->handle) &&
                 nde_staging_mark(staging, passes->handle, passes->error);
    return nde_passes_end(passes);
}

static nde_status report_fault(nde_cuda *cuda, const nde_call *call, nde_staging *staging, nde_error *error)
{
    uint64_t address = 0, index = 0;
    bool arrived = nde_staging_await(cuda, staging, error);
    if (arrived)
        memcpy(&address, staging->data, sizeof address);
    nde_staging_give(cuda, staging);
    if (!arrived || address == UINT64_MAX)
        return arrived ? NDE_OK : error->status;

    if (nde_cuda_download(cuda, (char *)&index, call->operands[1].buffer, address, sizeof index, error) != NDE_OK)
        return error->status;
    return nde_index_error(error, call, index);
}

nde_status nde_indices_run(nde_cuda *cuda, nde_indexing_fn queue, const nde_call *call, nde_work *work,
                           nde_error *error)
{
    nde_staging *staging = nde_staging_take(cuda, sizeof(uint64_t), error);
    if (staging && queue(cuda, call, staging, error) == NDE_OK)
        return nde_cuda_end_later(cuda, report_fault, call, staging, work, error);
    nde_staging_give(cuda, staging);
    return error->status;
}

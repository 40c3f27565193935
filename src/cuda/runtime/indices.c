#include "cuda/runtime/indices.h"

enum { NO_FAULT_BYTE = 0xff, RECORD_BYTES = NDE_FAULT_WORDS * sizeof(uint64_t) };

/* The first word of the block. The record is copied to those after it. */
static uint64_t *is_raised(const nde_staging *flag)
{
    return (uint64_t *)flag->data;
}

void nde_indices_begin(nde_passes *passes, const nde_call *call, nde_launch_numbers *numbers, nde_staging *flag)
{
    if (!flag->record) {
        *is_raised(flag) = true;
        passes->ok = nde_cuda_reserve(passes->cuda, passes->stream, RECORD_BYTES, &flag->record, passes->error);
    }
    if (passes->ok && *is_raised(flag)) {
        passes->ok = NDE_CU(passes->error, cuMemsetD8Async, flag->record, NO_FAULT_BYTE, RECORD_BYTES, passes->handle);
        *is_raised(flag) = !passes->ok;
    }
    numbers->gather.extent = nde_indexing_of(call)->extent;
    numbers->gather.wrap = call->operands[1].dtype == NDE_INT64 ? nde_indexing_of(call)->extent : 0;
    numbers->gather.stride = nde_indexing_of(call)->stride;
    numbers->gather.first_fault = flag->record;
    numbers->gather.flag = (uintptr_t)flag->data;
    numbers->gather.lowest_index = (uintptr_t)call->operands[1].buffer->data;
}

nde_status nde_indices_end(nde_passes *passes, nde_staging *flag)
{
    nde_error later_error;
    passes->ok &= nde_staging_mark(flag, passes->stream, passes->handle, passes->ok ? passes->error : &later_error);
    return nde_passes_end(passes);
}

static bool fetch_record(nde_cuda *cuda, nde_staging *flag, nde_error *error)
{
    nde_cu_stream stream = cuda->streams.of[NDE_DOWNLOADS].handle;
    if (!nde_cuda_lock(cuda, error))
        return false;
    bool queued = NDE_CU(error, cuMemcpyDtoHAsync_v2, is_raised(flag) + 1, flag->record, RECORD_BYTES, stream) &&
                  nde_staging_mark(flag, NDE_DOWNLOADS, stream, error);
    nde_cuda_unlock(cuda);
    return queued && nde_staging_await(cuda, flag, error);
}

static nde_status report(nde_cuda *cuda, const void *subject, nde_error *error)
{
    const nde_index_check *check = subject;
    nde_staging *flag = check->pending;
    if (!nde_staging_await(cuda, flag, error))
        return error->status;
    if (!*is_raised(flag))
        return NDE_OK;
    if (!fetch_record(cuda, flag, error))
        return error->status;
    uint64_t index = 0;
    for (int i = 0; i < NDE_FAULT_WORDS; i++)
        index |= (is_raised(flag)[1 + i] & ((1 << NDE_FAULT_BITS) - 1)) << (i * NDE_FAULT_BITS);
    return nde_index_error(error, &check->indexing, index);
}

nde_status nde_cuda_conclude_check(nde_backend *backend, nde_index_check *check, nde_work *work, nde_error *error)
{
    nde_cuda *cuda = (nde_cuda *)backend;
    const nde_staging *flag = check->pending;
    return nde_cuda_end_later(cuda, flag->stream, report, check, nde_staging_is_idle(cuda, flag) ? NULL : work, error);
}

void nde_cuda_end_check(nde_backend *backend, nde_index_check *check)
{
    nde_staging_give((nde_cuda *)backend, check->pending);
}

nde_status nde_indices_run(nde_cuda *cuda, nde_indexing_fn queue, const nde_call *call, nde_error *error)
{
    nde_index_check check = {nde_staging_take(cuda, NDE_FLAG_STAGING, error), *nde_indexing_of(call)};
    if (!check.pending)
        return error->status;
    nde_status status = queue(cuda, call, check.pending, error);
    if (status == NDE_OK && call->check) {
        *call->check = check;
        return NDE_OK;
    }
    if (status == NDE_OK)
        status = report(cuda, &check, error);
    nde_staging_give(cuda, check.pending);
    return status;
}

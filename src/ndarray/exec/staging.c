#include "ndarray/exec/staging.h"

#include "ndarray/exec/release.h"

typedef struct stage {
    nde_view *view;
    nde_device *device;
    nde_buffer *original, *temporary;
    int64_t start; /* the original's byte that the temporary begins with */
} stage;

/* Other primitives may reach beyond their views' strides, so they are taken to use the whole storage. */
static void find_footprint(nde_footprint *footprint, const nde_call *call, const nde_view *view,
                           const nde_storage *storage)
{
    const int64_t itemsize = nde_itemsize(view->dtype);
    if (call->primitive->touches == NDE_TOUCHES_BYTES)
        nde_footprint_of_run(footprint, view->offset * itemsize, nde_call_size(call) * itemsize);
    else if (call->primitive->touches == NDE_TOUCHES_VIEWS || !storage)
        nde_footprint_of(footprint, itemsize, view->offset, call->shape, view->strides, call->ndim);
    else if (storage->import)
        *footprint = storage->import->footprint;
    else
        nde_footprint_of_run(footprint, 0, view->buffer->bytes);
}

/* The job has already dealt with an operand in the output's own storage. */
static bool overlaps_output(const nde_job *job, int32_t operand)
{
    const nde_call *call = &job->call;
    const nde_view *view = &call->operands[operand];
    if (job->inputs[operand] == job->output || call->primitive->touches == NDE_TOUCHES_BYTES)
        return false;
    nde_footprint read, written;
    find_footprint(&read, call, view, job->inputs[operand]);
    find_footprint(&written, call, &call->out, job->output);
    uintptr_t from = (uintptr_t)view->buffer->data + (uintptr_t)read.start;
    uintptr_t to = (uintptr_t)call->out.buffer->data + (uintptr_t)written.start;
    return from < to + (uintptr_t)written.span && to < from + (uintptr_t)read.span;
}

/* A transfer copies bytes. */
static bool is_misaligned(const nde_call *call, const nde_view *view)
{
    return call->primitive->touches != NDE_TOUCHES_BYTES && !nde_buffer_is_aligned(view->buffer, view->dtype);
}

static bool operand_needs_staging(const nde_job *job, int32_t operand)
{
    const nde_view *view = &job->call.operands[operand];
    const nde_storage *storage = job->inputs[operand];
    if (!view->buffer || (storage && storage->var.bytes == 0))
        return false;
    return (storage && storage->has_loose_bools) || is_misaligned(&job->call, view) || overlaps_output(job, operand);
}

static void view_bytes(nde_view *view, nde_buffer *buffer, int64_t start, nde_dtype dtype, const nde_footprint *bytes)
{
    view->buffer = buffer;
    view->offset = start;
    view->dtype = dtype;
    for (int32_t i = 0; i < bytes->ndim; i++)
        view->strides[i] = bytes->axes[bytes->ndim - 1 - i].step;
    view->strides[bytes->ndim] = 1;
}

/* Copies a footprint's bytes and no others, to or from the temporary. With NDE_BOOL they become 0 or 1. */
static nde_status copy_bytes(const stage *b, const nde_footprint *bytes, bool back, nde_dtype dtype, nde_error *error)
{
    nde_call call;
    int64_t shape[NDE_MAX_CALL_NDIM];
    for (int32_t i = 0; i < bytes->ndim; i++)
        shape[i] = bytes->axes[bytes->ndim - 1 - i].extent;
    shape[bytes->ndim] = bytes->run;
    nde_call_init(&call, &nde_map_primitive, shape, bytes->ndim + 1);
    call.n_operands = 1;
    view_bytes(&call.operands[0], back ? b->temporary : b->original, back ? 0 : b->start, NDE_UINT8, bytes);
    view_bytes(&call.out, back ? b->original : b->temporary, back ? b->start : 0, dtype, bytes);
    call.program.result = nde_emit_cast(&call.program, nde_emit_load(&call.program, 0, NDE_UINT8), dtype);
    nde_backend *backend = b->device->backend;
    return nde_run_kernel(backend, &call, NULL, error);
}

/* The temporary has the original's gaps, so the view keeps its strides. */
static bool divert(stage *b, nde_view *view, nde_device *device, const nde_footprint *bytes, nde_error *error)
{
    nde_buffer *temporary = nde_cache_take(&device->cache, bytes->span, error);
    if (!temporary)
        return false;
    temporary->is_zeroed = false;
    *b = (stage){view, device, view->buffer, temporary, bytes->start};
    view->buffer = temporary;
    view->offset -= b->start / nde_itemsize(view->dtype);
    return true;
}

static void restore(const stage *b)
{
    if (!b->view)
        return;
    b->view->buffer = b->original;
    b->view->offset += b->start / nde_itemsize(b->view->dtype);
    nde_cache_release(&b->device->cache, b->temporary);
}

static bool stage_operand(stage *b, nde_job *job, int32_t operand, nde_error *error)
{
    nde_view *view = &job->call.operands[operand];
    const nde_storage *storage = job->inputs[operand];
    nde_footprint bytes;
    find_footprint(&bytes, &job->call, view, storage);
    /* No kernel may write a byte twice. */
    if (bytes.may_repeat || bytes.ndim == NDE_MAX_CALL_NDIM)
        nde_footprint_of_run(&bytes, bytes.start, bytes.span);
    return divert(b, view, storage ? storage->device : job->device, &bytes, error) &&
           copy_bytes(b, &bytes, false, view->dtype == NDE_BOOL ? NDE_BOOL : NDE_UINT8, error) == NDE_OK;
}

/* Only a map is known to write all of its footprint. */
static nde_status run_into_temporary(nde_job *job, nde_error *error)
{
    nde_call *call = &job->call;
    nde_backend *backend = job->device->backend;
    nde_footprint bytes;
    stage b;
    find_footprint(&bytes, call, &call->out, job->output);
    if (!divert(&b, &call->out, job->device, &bytes, error))
        return error->status;
    nde_status status = call->primitive->is_map ? NDE_OK : copy_bytes(&b, &bytes, false, NDE_UINT8, error);
    if (status == NDE_OK)
        status = nde_run_kernel(backend, call, NULL, error);
    if (status == NDE_OK)
        status = copy_bytes(&b, &bytes, true, NDE_UINT8, error);
    restore(&b);
    return status;
}

nde_status nde_run_staged(nde_job *job, nde_work *work, nde_error *error)
{
    nde_call *call = &job->call;
    nde_backend *backend = job->device->backend;
    stage stages[NDE_MAX_OPERANDS];
    int32_t n_staged = 0;
    bool ready = true;
    for (int32_t i = 0; ready && i < call->n_operands; i++) {
        if (operand_needs_staging(job, i)) {
            stages[n_staged].view = NULL;
            ready = stage_operand(&stages[n_staged++], job, i, error);
        }
    }
    /* Temporaries end here, so with any the work cannot finish later. */
    nde_status status = !ready ? error->status
                        : is_misaligned(call, &call->out)
                            ? run_into_temporary(job, error)
                            : nde_run_kernel(backend, call, n_staged ? NULL : work, error);
    while (n_staged > 0)
        restore(&stages[--n_staged]);
    return status;
}

/* What stands for a GPU in a forked child. The driver does not work there, and any of our locks may be held. */
#include "base/alloc.h"
#include "cuda/runtime/cuda.h"

static nde_buffer *allocate(nde_backend *backend, int64_t capacity, nde_error *error)
{
    (void)backend, (void)capacity;
    nde_gpu_blame_fork(error);
    return NULL;
}

static void forget(nde_backend *backend, nde_buffer *buffer)
{
    (void)backend;
    nde_free(buffer);
}

/* A wait for all work has none of the child's to wait for. */
static nde_status synchronize(nde_backend *backend, nde_buffer *buffer, nde_error *error)
{
    (void)backend;
    return buffer ? nde_gpu_blame_fork(error) : NDE_OK;
}

static nde_status synchronize_until(nde_backend *backend, nde_stream_wait *wait, int64_t deadline, nde_error *error)
{
    (void)backend, (void)deadline;
    return wait->buffer ? nde_gpu_blame_fork(error) : NDE_OK;
}

static nde_status hand_over(nde_buffer *buffer, int64_t stream, nde_error *error)
{
    (void)buffer, (void)stream;
    return nde_gpu_blame_fork(error);
}

static void forget_check(nde_backend *backend, nde_index_check *check)
{
    (void)backend, (void)check;
}

static void destroy(nde_backend *backend)
{
    nde_cuda_abandon((nde_cuda *)backend);
}

void nde_cuda_note_fork(nde_backend *backend)
{
    static const nde_backend_type refusing = {
        .device = NDE_CUDA,
        .uses_streams = true,
        .multiplies_halves = true,
        .allocate = allocate,
        .free = forget,
        .refuse = nde_gpu_blame_fork,
        .synchronize = synchronize,
        .synchronize_until = synchronize_until,
        .end_check = forget_check,
        .handover = {.describe = nde_cuda_describe_buffer, .receive = hand_over, .send = hand_over},
        .destroy = destroy,
    };
    backend->type = &refusing;
}

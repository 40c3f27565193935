#include "cuda/runtime/backend.h"

#include "base/alloc.h"
#include "base/thread.h"
#include "cuda/driver/exit_guard.h"
#include "cuda/runtime/cuda.h"

#include <stdlib.h>

/* Work on fewer elements ends in about the time that it takes to launch. */
enum { LONG_WORK = 1 << 18 };

bool nde_cuda_lock(nde_cuda *cuda, nde_error *error)
{
    if (!nde_gpu_enter(cuda->gpu, error))
        return false;
    nde_lock(&cuda->mutex);
    return true;
}

void nde_cuda_unlock(nde_cuda *cuda)
{
    nde_unlock(&cuda->mutex);
    nde_gpu_leave();
}

int nde_cuda_begin(nde_cuda *cuda, const nde_call *call, nde_uses *uses, nde_error *error)
{
    uses->written = call->out.buffer;
    uses->n_further = call->n_further;
    uses->further = call->further;
    uses->n_read = call->n_operands;
    for (int32_t i = 0; i < call->n_operands; i++)
        uses->read[i] = call->operands[i].buffer;
    uses->is_long = nde_call_size(call) >= LONG_WORK;
    if (!nde_cuda_lock(cuda, error))
        return -1;
    int stream = nde_streams_choose(&cuda->streams, uses);
    if (nde_streams_order(&cuda->streams, stream, uses, error))
        return stream;
    nde_cuda_unlock(cuda);
    return -1;
}

nde_status nde_cuda_end(nde_cuda *cuda, int stream, const nde_uses *uses, bool succeeded, const nde_error *error)
{
    nde_streams_note(&cuda->streams, stream, uses);
    nde_cuda_unlock(cuda);
    return succeeded ? NDE_OK : error->status;
}

void nde_cuda_abandon(nde_cuda *cuda)
{
    static nde_cuda *_Atomic newest;
    cuda->abandoned_before = atomic_exchange(&newest, cuda);
}

/* Failures are ignored, since there is nobody left to tell. */
static void tear_down(nde_cuda *cuda)
{
    nde_error ignored;
    if (!nde_delay_exit()) {
        nde_cuda_abandon(cuda);
        return;
    }
    if (nde_gpu_enter(cuda->gpu, &ignored)) {
        nde_streams_drain(&cuda->streams);
        if (cuda->drop_fft_plans)
            cuda->drop_fft_plans(cuda);
        nde_staging_destroy_all(cuda);
        nde_streams_destroy(&cuda->streams);
        if (cuda->pool)
            nde_cu.cuMemPoolDestroy(cuda->pool);
        nde_gpu_leave();
    }
    nde_free(cuda);
    nde_allow_exit();
}

/* Tearing down waits for the streams, which a release must not, so this thread does it. */
static void *serve(void *argument)
{
    nde_cuda *cuda = argument;
    nde_thread_begin("nde-cuda");
    pthread_mutex_lock(&cuda->threads_mutex);
    nde_cuda_keep_pool(cuda);
    nde_lanes_stop(cuda);
    pthread_mutex_unlock(&cuda->threads_mutex);
    tear_down(cuda);
    return nde_thread_end();
}

static int stream_of(const nde_buffer *buffer)
{
    return ((const nde_gpu_buffer *)buffer)->writer;
}

static void destroy(nde_backend *backend)
{
    nde_cuda *cuda = (nde_cuda *)backend;
    pthread_mutex_lock(&cuda->threads_mutex);
    cuda->stopping = true;
    pthread_cond_signal(&cuda->keeper_wakeup);
    pthread_mutex_unlock(&cuda->threads_mutex);
}

static const nde_backend_type cuda_type = {
    .device = NDE_CUDA,
    .uses_streams = true,
    .multiplies_halves = true,
    .allocate = nde_cuda_allocate,
    .free = nde_cuda_free,
    .synchronize = nde_cuda_synchronize,
    .synchronize_until = nde_cuda_synchronize_until,
    .conclude_check = nde_cuda_conclude_check,
    .end_check = nde_cuda_end_check,
    .handover = {.describe = nde_cuda_describe_buffer, .receive = nde_cuda_receive, .send = nde_cuda_send},
    .set_alias = nde_cuda_set_alias,
    .trim = nde_cuda_trim,
    .stream_of = stream_of,
    .note_fork = nde_cuda_note_fork,
    .destroy = destroy,
};

static bool set_up(nde_cuda *cuda, nde_error *error)
{
    if (!nde_gpu_enter(cuda->gpu, error))
        return false;
    bool ready = nde_streams_create(&cuda->streams, error) && nde_cuda_create_pool(cuda, error);
    nde_gpu_leave();
    if (!ready || nde_thread_start(serve, cuda))
        return ready;
    nde_error_set(error, NDE_ERROR_MEMORY, "no thread could be started for the GPU");
    return false;
}

/* Tasks that are queued at exit may need the GPU's results, and the driver's guard would otherwise come first. */
static void finish_before_the_driver_ends(void)
{
    (void)atexit(nde_run_exit_prelude);
}

nde_backend *nde_cuda_create(nde_scheduler *scheduler, int32_t id, bool allow_tf32, nde_error *error)
{
    nde_gpu *gpu = nde_gpu_open(id, error);
    if (!gpu)
        return NULL;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, finish_before_the_driver_ends);
    nde_cuda *cuda = nde_malloc(sizeof *cuda);
    if (!cuda) {
        nde_error_set(error, NDE_ERROR_MEMORY, "out of memory for a device");
        return NULL;
    }
    *cuda = (nde_cuda){
        .backend = {&cuda_type, scheduler, id, .memory = gpu->info.memory_bytes, .max_bytes = gpu->info.memory_bytes},
        .gpu = gpu,
        .allow_tf32 = allow_tf32,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .threads_mutex = PTHREAD_MUTEX_INITIALIZER,
        .keeper_wakeup = PTHREAD_COND_INITIALIZER,
    };
    for (int i = 0; i < NDE_STAGING_SIZES; i++)
        nde_list_init(&cuda->staging[i].idle);
    nde_lanes_init(cuda);
    if (set_up(cuda, error))
        return &cuda->backend;
    tear_down(cuda);
    return NULL;
}

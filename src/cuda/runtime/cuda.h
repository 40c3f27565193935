/* One engine's hold on a GPU, shared by the files of the CUDA back end. */
#ifndef NDE_CUDA_RUNTIME_CUDA_H
#define NDE_CUDA_RUNTIME_CUDA_H

#include "backend/primitive.h"
#include "base/integers.h"
#include "cuda/runtime/gpu.h"
#include "cuda/runtime/streams.h"

/* Pinned host memory, which copies can use without holding up the host. */
typedef struct nde_staging {
    nde_link link;
    char *data;
    int64_t size;
    nde_cu_event last_use;
    int stream;            /* of that */
    nde_cu_pointer record; /* of a flag; see indices.h */
} nde_staging;

/* The sizes of blocks. The smallest are flags, and no copy is given one. */
enum { NDE_FLAG_STAGING = 64, NDE_SMALL_STAGING = 4 << 10, NDE_LARGE_STAGING = 4 << 20, NDE_STAGING_SIZES = 3 };

typedef struct nde_staging_pool {
    nde_link idle; /* oldest first */
    int count;
} nde_staging_pool;

/* The work that waits for one stream, in order, and the thread that finishes it. */
typedef struct nde_lane {
    struct nde_cuda *cuda;
    nde_link endings;
    pthread_cond_t has_endings;
    bool has_thread;
} nde_lane;

typedef struct nde_cuda {
    nde_backend backend;
    nde_gpu *gpu;
    nde_cu_pool pool;
    bool allow_tf32;

    /* Held while work is given to a stream, and never while waiting for one. */
    pthread_mutex_t mutex;
    nde_streams streams;
    nde_staging_pool staging[NDE_STAGING_SIZES];
    uint64_t peers; /* a bit for each GPU that has been offered the pool */
    uint64_t n_reservations;
    struct nde_cufft_plan *fft_plans;
    /* Set with the first, so that only a transform links it. It needs the context, and takes the lock. */
    void (*_Atomic drop_fft_plans)(struct nde_cuda *cuda);

    /* For the back end's threads. */
    pthread_mutex_t threads_mutex;
    pthread_cond_t keeper_wakeup;
    nde_lane lanes[NDE_N_STREAMS];
    int n_lane_threads;
    bool stopping;
    atomic_bool has_freed; /* to the pool, since it was last trimmed */
    struct nde_cuda *abandoned_before;
} nde_cuda;

/* ---- backend.c ---- */

/* The context and the lock together. */
bool nde_cuda_lock(nde_cuda *cuda, nde_error *error);
void nde_cuda_unlock(nde_cuda *cuda);

/* Locks, chooses a compute stream and orders it after the call's conflicts. -1, unlocked, with an error. */
int nde_cuda_begin(nde_cuda *cuda, const nde_call *call, nde_uses *uses, nde_error *error);

/* Notes the work and unlocks. Returns the status of a primitive. */
nde_status nde_cuda_end(nde_cuda *cuda, int stream, const nde_uses *uses, bool succeeded, const nde_error *error);

/* It is too late to call the driver. What is left stays reachable, so that no leak checker blames it. */
void nde_cuda_abandon(nde_cuda *cuda);

/* ---- forked.c ---- */

void nde_cuda_note_fork(nde_backend *backend);

/* ---- waiting.c ---- */

bool nde_cuda_await(nde_cu_event event, nde_error *error);
nde_status nde_cuda_synchronize(nde_backend *backend, nde_buffer *buffer, nde_error *error);
nde_status nde_cuda_synchronize_until(nde_backend *backend, nde_stream_wait *wait, int64_t deadline, nde_error *error);

/* Only for the buffer's last write. Returns the stream that may now copy from it; -1 with an error. */
int nde_cuda_await_write(nde_cuda *cuda, const nde_buffer *buffer, nde_error *error);

/* ---- lanes.c ---- */

/* The part of some work that has to wait for the GPU. */
typedef nde_status (*nde_ending_fn)(nde_cuda *cuda, const void *subject, nde_error *error);

/* Leaves it to the thread for the stream that it waits on, so that no worker blocks; without `work`, runs it here.
 * It must be the last thing that the caller does: the work may be gone by the time it returns. */
nde_status nde_cuda_end_later(nde_cuda *cuda, int stream, nde_ending_fn end, const void *subject, nde_work *work,
                              nde_error *error);

void nde_lanes_init(nde_cuda *cuda);

/* With threads_mutex, once the back end is stopping. Returns when the lanes' threads have left it. */
void nde_lanes_stop(nde_cuda *cuda);

/* Whether this is one of those threads. */
extern _Thread_local bool nde_serves_a_lane;

/* ---- indices.c ---- */

nde_status nde_cuda_conclude_check(nde_backend *backend, nde_index_check *check, nde_work *work, nde_error *error);
void nde_cuda_end_check(nde_backend *backend, nde_index_check *check);

/* ---- memory.c ---- */

bool nde_cuda_create_pool(nde_cuda *cuda, nde_error *error);
nde_buffer *nde_cuda_allocate(nde_backend *backend, int64_t capacity, nde_error *error);
void nde_cuda_free(nde_backend *backend, nde_buffer *buffer);
void nde_cuda_trim(nde_backend *backend);

/* With threads_mutex, until the back end is stopping: trims the pool whenever it has lain idle. */
void nde_cuda_keep_pool(nde_cuda *cuda);

/* With both locks: lets `peer` reach the pool's memory, if the hardware can. Otherwise copies go through the host. */
void nde_cuda_offer_pool(nde_cuda *cuda, const nde_cuda *peer);

/* With the lock: memory in one stream's order, and its return. */
bool nde_cuda_reserve(nde_cuda *cuda, int stream, int64_t bytes, nde_cu_pointer *memory, nde_error *error);
void nde_cuda_unreserve(nde_cuda *cuda, int stream, nde_cu_pointer memory);

static inline nde_cu_pointer nde_view_address(const nde_view *view)
{
    return (uintptr_t)nde_view_data(view);
}

/* ---- handover.c ---- */

nde_buffer *nde_cuda_describe_buffer(nde_backend *backend);
nde_status nde_cuda_receive(nde_buffer *buffer, int64_t stream, nde_error *error);
nde_status nde_cuda_send(nde_buffer *buffer, int64_t stream, nde_error *error);
void nde_cuda_set_alias(nde_buffer *buffer, bool is_alias);

/* ---- staging.c ---- */

/* Without the lock. A block of one of the sizes, that the GPU is not using. */
nde_staging *nde_staging_take(nde_cuda *cuda, int64_t size, nde_error *error);

/* With the lock, after work that uses the block has been given to a stream. */
bool nde_staging_mark(nde_staging *staging, int stream, nde_cu_stream handle, nde_error *error);

/* Without the lock: whether that work has ended, and waiting for it to. */
bool nde_staging_is_idle(nde_cuda *cuda, const nde_staging *staging);
bool nde_staging_await(nde_cuda *cuda, const nde_staging *staging, nde_error *error);

/* Without the lock. That work need not have ended. Accepts NULL. */
void nde_staging_give(nde_cuda *cuda, nde_staging *staging);

void nde_staging_destroy_all(nde_cuda *cuda);

#endif

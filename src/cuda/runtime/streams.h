/* Order across streams.
 *
 * The scheduler hands over work in a valid order, and counts it as done once a stream has it. Each stream
 * numbers what it is given, and each buffer remembers the numbers of its last write and reads. New work makes
 * its stream wait, through an event, for just those that it conflicts with. The numbers stay with a buffer in
 * the cache, so it can be used again at once.
 *
 * All of these need the back end's lock and context. */
#ifndef NDE_CUDA_RUNTIME_STREAMS_H
#define NDE_CUDA_RUNTIME_STREAMS_H

#include "backend/backend.h"
#include "cuda/driver/api.h"

enum {
    NDE_COMPUTE_STREAMS = 4,
    NDE_UPLOADS = NDE_COMPUTE_STREAMS,
    NDE_DOWNLOADS,
    NDE_ALLOCATIONS,
    NDE_ARRIVALS,
    NDE_N_STREAMS
};

/* How many recent points of a stream have an event. */
enum { NDE_MILESTONES = 16 };

typedef struct nde_milestone {
    nde_cu_event event;
    uint64_t number;
} nde_milestone;

typedef struct nde_stream {
    nde_cu_stream handle;
    uint64_t given;                  /* the number of its newest work */
    uint64_t ended;                  /* as far as the host has seen */
    uint64_t awaited[NDE_N_STREAMS]; /* how much of each other stream it already comes after */
    uint64_t last_chosen;
    nde_milestone milestones[NDE_MILESTONES];
    unsigned next_milestone;
    nde_cublas_handle cublas;
    void *solver; /* cuSOLVER's handle, which only its user knows how to end */
    void (*end_solver)(void *solver);
} nde_stream;

typedef struct nde_streams {
    nde_stream of[NDE_N_STREAMS];
    uint64_t n_choices;
    uint64_t used_aliases[NDE_N_STREAMS]; /* the newest work on any buffer that may overlap another */
} nde_streams;

typedef struct nde_gpu_buffer {
    nde_buffer buffer;
    int writer;
    uint64_t written;
    uint64_t used[NDE_N_STREAMS]; /* by a read or a write */
    bool is_alias;
} nde_gpu_buffer;

/* The newest work on a stream that may touch the buffer's memory. */
static inline uint64_t nde_last_use(const nde_streams *streams, const nde_buffer *buffer, int stream)
{
    const nde_gpu_buffer *own = (const nde_gpu_buffer *)buffer;
    return own->is_alias ? streams->used_aliases[stream] : own->used[stream];
}

/* The buffers of one piece of work. Any may be NULL. */
typedef struct nde_uses {
    nde_buffer *written;
    int n_further;
    nde_buffer *const *further; /* also written; these are new, so they overlap nothing */
    int n_read;
    nde_buffer *read[NDE_MAX_OPERANDS];
    bool is_long; /* worth overlapping, and worth an event of its own */
} nde_uses;

/* An event with no timing, on which the host can sleep. */
bool nde_create_event(nde_cu_event *event, nde_error *error);

/* Destroying also undoes a creation that failed half-way. */
bool nde_streams_create(nde_streams *streams, nde_error *error);
void nde_streams_destroy(nde_streams *streams);

/* Waits for all that they have been given. */
void nde_streams_drain(const nde_streams *streams);

/* A compute stream for this work. */
int nde_streams_choose(nde_streams *streams, const nde_uses *uses);

/* Before and after the work is given to a stream. The second is due even if only some of it was. */
bool nde_streams_order(nde_streams *streams, int stream, const nde_uses *uses, nde_error *error);
void nde_streams_note(nde_streams *streams, int stream, const nde_uses *uses);

/* An event that happens at or after a stream's work of that number. */
const nde_milestone *nde_stream_milestone(nde_stream *stream, uint64_t number, nde_error *error);

#endif

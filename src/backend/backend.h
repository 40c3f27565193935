/* What a device offers: memory, and a place to run primitives. */
#ifndef NDE_BACKEND_BACKEND_H
#define NDE_BACKEND_BACKEND_H

#include "backend/budget.h"
#include "backend/call.h"
#include "base/latch.h"
#include "engine/scheduler.h"

typedef struct nde_backend nde_backend;

/* A back end may follow this with fields of its own. */
struct nde_buffer {
    char *data;
    nde_backend *backend; /* NULL for a caller's memory */
    int64_t capacity;
    bool is_zeroed; /* fresh from a system that clears its memory */

    /* For the layer above. */
    uint32_t freed_at;
    nde_refcount references;
    int64_t bytes;
    nde_link class_link, age_link;
};

/* Streams as DLPack numbers them. Larger numbers are handles. */
enum { NDE_NO_STREAM = -1, NDE_LEGACY_STREAM = 1 };

/* A wait for streams that is made in parts. What it waits for is fixed in the first. */
enum { NDE_MOST_STREAMS = 8 };
typedef struct nde_stream_wait {
    const nde_buffer *buffer; /* NULL for all work */
    bool only_write;          /* not for the buffer's readers */

    /* The back end's own, and zeros at first. */
    int64_t began_at;
    uint64_t numbers[NDE_MOST_STREAMS];
} nde_stream_wait;

typedef struct nde_backend_type {
    nde_device_type device;
    /* Whether a primitive only hands its work to a stream, so that its size costs the calling thread nothing. */
    bool uses_streams;
    /* Whether a matmul takes the 16-bit floats. */
    bool multiplies_halves;

    nde_buffer *(*allocate)(nde_backend *backend, int64_t capacity, nde_error *error);
    void (*free)(nde_backend *backend, nde_buffer *buffer);
    /* If not NULL, no primitive can run, and this says why. */
    nde_status (*refuse)(nde_error *error);

    /* With streams: waits for what they were given for one buffer, or for all if that is NULL. */
    nde_status (*synchronize)(nde_backend *backend, nde_buffer *buffer, nde_error *error);
    /* The same until `deadline`, by nde_nanoseconds. If that comes first, it gives NDE_FINISHES_LATER. */
    nde_status (*synchronize_until)(nde_backend *backend, nde_stream_wait *wait, int64_t deadline, nde_error *error);
    /* With streams: reports what a check found, and may finish `work` later as a primitive may. */
    nde_status (*conclude_check)(nde_backend *backend, nde_index_check *check, nde_work *work, nde_error *error);
    /* Ends any check that has something pending, concluded or not. Never waits. */
    void (*end_check)(nde_backend *backend, nde_index_check *check);
    /* With streams, for shared memory. `stream` is the other owner's, numbered as in DLPack's protocol. None waits. */
    struct {
        /* A buffer with no memory, for the caller to point at the other owner's and to end with nde_free. */
        nde_buffer *(*describe)(nde_backend *backend);
        /* Later work on the buffer comes after all that `stream` has been given. */
        nde_status (*receive)(nde_buffer *buffer, int64_t stream, nde_error *error);
        /* The reverse. */
        nde_status (*send)(nde_buffer *buffer, int64_t stream, nde_error *error);
    } handover;
    /* With streams: all work on buffers so marked keeps its order, since they may overlap. */
    void (*set_alias)(nde_buffer *buffer, bool is_alias);
    /* Gives the system any memory that was freed but is still held. May be NULL. */
    void (*trim)(nde_backend *backend);
    /* With streams: the number of the one that last wrote the buffer. For whoever has the turn to write it. */
    int (*stream_of)(const nde_buffer *buffer);
    /* In the child of a fork. May be NULL. */
    void (*note_fork)(nde_backend *backend);
    /* Never waits. */
    void (*destroy)(nde_backend *backend);
} nde_backend_type;

struct nde_backend {
    const nde_backend_type *type;
    nde_scheduler *scheduler;
    int32_t device_id;
    int64_t memory;    /* that the device has */
    int64_t max_bytes; /* that one buffer could ever have */
    nde_budget budget;
    nde_latch latch; /* over any spare memory of its own; a fork holds it */

    /* From the layer above: frees the buffers that it keeps, and trims. */
    void (*make_room)(void *keeper);
    void *keeper;
};

/* Only another owner's memory may not be. */
static inline bool nde_buffer_is_aligned(const nde_buffer *buffer, nde_dtype dtype)
{
    return ((uintptr_t)buffer->data & (uintptr_t)(nde_itemsize(dtype) - 1)) == 0;
}

/* How many freed bytes a device with that much memory keeps, for a max_cached_bytes of `asked`. */
static inline int64_t nde_cache_limit(int64_t memory, int64_t asked)
{
    enum { SHARE_OF_MEMORY = 16 };
    return asked > 0 ? asked : asked < 0 ? 0 : memory / SHARE_OF_MEMORY;
}

static inline char *nde_view_data(const nde_view *view)
{
    return view->buffer ? view->buffer->data + view->offset * nde_itemsize(view->dtype) : NULL;
}

#endif

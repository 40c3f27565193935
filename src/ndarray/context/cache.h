/* A device's buffers: those in use, and a bounded store of freed ones. It has a lock of its own.
 *
 * Above a few MiB, the store follows what the program uses. Before it asks the system for more, it frees what would
 * take the total past the recent peak, with an allowance that grows whenever a size that it freed is wanted again. And
 * the thread of sweeper.h frees what has lain unused. */
#ifndef NDE_NDARRAY_CONTEXT_CACHE_H
#define NDE_NDARRAY_CONTEXT_CACHE_H

#include "backend/backend.h"
#include "base/latch.h"

#include <ndengine/memory.h>

/* Capacities come in this many sizes between one power of two and the next. */
enum { NDE_CLASSES_AN_OCTAVE = 8, NDE_N_CLASSES = 64 * NDE_CLASSES_AN_OCTAVE };

typedef struct nde_cache {
    nde_latch latch;
    nde_backend *backend;
    int64_t limit, cached_bytes, live_bytes, peak_live_bytes;
    int64_t watermark; /* cached bytes past which a release has more to do */
    int64_t recent_peak, allowance;
    uint32_t sweeps;       /* its clock */
    atomic_int n_evicting; /* threads with buffers that have left it, and are not yet free */
    bool was_evicted[NDE_N_CLASSES];
    bool lends;          /* larger buffers than are asked for, which would make bounded memory run out sooner */
    int64_t lent_excess; /* of the buffers in use over the classes that were asked for */
    nde_link by_age;
    nde_link by_class[NDE_N_CLASSES];
} nde_cache;

void nde_cache_init(nde_cache *cache, nde_backend *backend, int64_t limit);
void nde_cache_empty(nde_cache *cache);

/* Whether the device could ever hold so much. */
nde_status nde_cache_check_size(const nde_cache *cache, int64_t bytes, nde_error *error);

/* A buffer with one reference and any contents; NULL with an error. */
nde_buffer *nde_cache_take(nde_cache *cache, int64_t bytes, nde_error *error);

/* Drops a reference. Accepts NULL. */
void nde_cache_release(nde_cache *cache, nde_buffer *buffer);

/* Advances its clock, and frees what is too old. False if it needs no more sweeps until it asks for them. */
bool nde_cache_sweep(nde_cache *cache);

/* With its lock, in the child. */
void nde_cache_note_fork(nde_cache *cache);

void nde_cache_stats(nde_cache *cache, nde_memory_stats *stats);
void nde_cache_reset_peak(nde_cache *cache);

#endif

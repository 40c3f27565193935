/* What the public nde_engine is: a scheduler, and the devices that it sends work to. */
#ifndef NDE_NDARRAY_CONTEXT_CONTEXT_H
#define NDE_NDARRAY_CONTEXT_CONTEXT_H

#include "base/spares.h"
#include "ndarray/context/cache.h"
#include "ndarray/exec/claim.h"

#include <ndengine/engine.h>
#include <pthread.h>

/* The memory that a device shares with other owners. Under the scheduler's lock. */
typedef struct nde_shared_memory {
    void *regions;            /* a tree of nde_region, for tsearch */
    nde_variable alias_order; /* see share.h */
    nde_link read_shares;     /* those that a fusion may read */
    nde_link departed;        /* imports whose owners have yet to be told */
    bool has_releaser;        /* a thread is doing that */
    atomic_bool is_stranded;  /* none could be started */
    nde_claimable aliases;    /* the claim on all of them; needs no lock */
} nde_shared_memory;

typedef struct nde_device {
    nde_engine *engine;
    nde_backend *backend;
    nde_device_type type;
    int32_t id;
    struct nde_device *_Atomic next; /* the list only grows, so it is read without a lock */
    nde_shared_memory shared;
    nde_cache cache;
} nde_device;

struct nde_engine {
    nde_refcount references;
    nde_engine_config config;
    nde_scheduler *scheduler;
    bool keeps_to_limit; /* it has one, and work that could run ahead; see ration.h */

    /* Under the scheduler's lock. */
    nde_link unconsumed_fusions;
    uint64_t n_fused_runs;
    struct {
        nde_link fusions; /* those that read a storage, oldest first */
        int64_t count, deferred_bytes, unreviewed_bytes;
        uint64_t n_calls;
        nde_variable overdue;  /* taken by the jobs that the next call waits for */
    } pins;                    /* see pins.h */
    nde_variable memory_order; /* see ration.h */
    nde_link callouts;         /* see nde_call_out */
    nde_spares spare_jobs;
    nde_trace_log *trace;
    char *trace_path; /* from NDE_TRACE */

    /* Written with that lock, and read without it. */
    atomic_bool is_tracing;
    _Atomic int64_t most_small; /* elements of a step that needs no job */

    nde_returned_spares spare_storages; /* those that outlived their handles, for a scope to take */

    nde_link in_process;
    bool is_orphan; /* its one reference belonged to a thread that a fork left behind */
    pthread_mutex_t opening_device;
    nde_device cpu; /* first in the list of devices */

    _Atomic int64_t n_gradients; /* that backward passes have given to attached arrays */
};

/* NULL with an error. */
nde_engine *nde_engine_new(const nde_engine_config *asked, nde_error *error);

/* Waits for what is queued, and launches no fusion. Without the lock. */
void nde_engine_drain(nde_engine *engine);

/* Whether running out of memory is the caller's own doing, and so worth waiting out. */
static inline bool nde_engine_is_rationed(const nde_engine *engine)
{
    return engine->config.max_memory_bytes || engine->config.allocate;
}

/* What work returns when it has failed with `status`, and changed nothing. */
static inline nde_status nde_starve_or_fail(const nde_engine *engine, const nde_work *work, nde_status status)
{
    return status == NDE_ERROR_MEMORY && nde_engine_is_rationed(engine) && !work->starved_at ? NDE_STARVED : status;
}

/* As nde_cache_take, for a caller that is outside any work and may wait for the queue. */
nde_buffer *nde_device_take_buffer(nde_device *device, int64_t bytes, nde_error *error);

/* The next four need the lock, and something that keeps the scheduler alive. They may let go of the lock meanwhile. */
void nde_engine_release_locked(nde_engine *engine);

/* Frees queued work that begins its own block, and drops its references to its ledger and its engine. */
void nde_engine_free_work(nde_engine *engine, nde_work *work);

/* The same for a job, whose block it keeps. */
void nde_engine_recycle_job(nde_engine *engine, nde_work *work, size_t size);

/* The same, and calls free_payload(payload), unless that is NULL, while the engine still lives. */
void nde_engine_free_task(nde_engine *engine, nde_work *work, void (*free_payload)(void *), void *payload);

/* A new reference to the process's default engine; NULL with an error. */
nde_engine *nde_default_engine(nde_error *error);

/* Opens the device if this is its first use; NULL with an error. */
nde_device *nde_engine_device(nde_engine *engine, nde_device_type type, int32_t id, nde_error *error);

/* "cpu" or "cuda:1", for a message. */
typedef struct nde_device_text {
    char text[24];
} nde_device_text;
const char *nde_spell_device(nde_device_text *out, const nde_device *device);
#define NDE_DEVICE_TEXT(device) nde_spell_device(&(nde_device_text){{0}}, device)

/* Of jobs and of storages: enough for a whole network to be queued again without an allocation. */
enum { NDE_MAX_ENGINE_SPARES = 1024 };

/* See small.h. */
enum { NDE_MOST_SMALL = 1024 };

#endif

/* The memory behind an array and its views, and the one variable that orders work on it. */
#ifndef NDE_NDARRAY_EXEC_STORAGE_H
#define NDE_NDARRAY_EXEC_STORAGE_H

#include "base/spares.h"
#include "ndarray/context/context.h"

typedef struct nde_history nde_history;
typedef struct nde_job nde_job;
typedef struct nde_saved nde_saved;
typedef struct nde_share nde_share;
typedef struct nde_import nde_import;
typedef struct nde_speculation nde_speculation;

typedef struct nde_storage {
    nde_refcount references;
    nde_engine *engine;
    nde_device *device;
    nde_variable var; /* var.bytes is the size */

    /* Only work that has its turn on `var` may touch this; on a GPU it changes only under the scheduler's lock. A
     * buffer may be shared with a snapshot, and is then replaced before a write. NULL until the first write, which a
     * reader always comes after. */
    nde_buffer *buffer;
    nde_import *import; /* if the buffer is another owner's; never changes */

    /* Under the scheduler's lock. */
    nde_job *fusion;              /* what would compute the contents, while nothing has needed them */
    nde_link dependents;          /* the fusions that read it */
    nde_share *share;             /* while another owner can see the memory */
    nde_speculation *speculation; /* while its contents rest on indices that a GPU may yet refuse */
    nde_saved *saved;             /* while a tape needs the present contents */
    nde_history *_Atomic history; /* of the handles that have none of their own; read without the lock too */
    int64_t n_job_uses;           /* the references that belong to jobs, fusions and snapshots, and to no handle */
    atomic_int n_fusion_reads;    /* the length of `dependents`; a release reads it without the lock */
    bool outlived_saved;          /* it has been written while a tape needed its contents */
    bool had_fusion;              /* never changes once other threads can see the storage */

    /* Set with the lock and the turn to write. */
    bool has_loose_bools;      /* another owner may have left bytes other than 0 and 1 */
    atomic_bool keeps_address; /* writes go in place, until the sharing ends */

    nde_claimable claim;
} nde_storage;

nde_storage *nde_storage_create(nde_spares *spares, nde_engine *engine, nde_device *device, int64_t bytes);

static inline nde_storage *nde_storage_retain(nde_storage *storage)
{
    nde_ref(&storage->references);
    return storage;
}

/* Without and with the scheduler's lock. With it, the caller must hold the engine some other way. */
void nde_storage_release(nde_storage *storage, nde_spares *spares);
void nde_storage_release_locked(nde_storage *storage);

/* With the lock: a reference for a job, a fusion or a snapshot. */
static inline nde_storage *nde_storage_use(nde_storage *storage)
{
    storage->n_job_uses++;
    return nde_storage_retain(storage);
}

static inline void nde_storage_end_use(nde_storage *storage)
{
    storage->n_job_uses--;
    nde_storage_release_locked(storage);
}

/* For a writer whose turn has come. */
static inline bool nde_storage_is_writable_in_place(const nde_storage *storage)
{
    return storage->buffer && (atomic_load_explicit(&storage->buffer->references, memory_order_acquire) == 1 ||
                               atomic_load_explicit(&storage->keeps_address, memory_order_relaxed));
}

/* For a writer whose turn has come: a buffer that no one else sees, holding the old contents if `keeps_contents`.
 * nde_storage_end_write makes it the storage's own if the write happened. */
nde_buffer *nde_storage_begin_write(nde_storage *storage, bool keeps_contents, nde_error *error);
void nde_storage_end_write(nde_storage *storage, nde_buffer *buffer, bool happened);

#endif

/* A storage's state while another owner can see its memory.
 *
 * Shared storages whose addresses overlap are aliases. No variable orders them, so all work on a device's aliases also
 * takes one variable of the device's. Everything here needs the scheduler's lock. */
#ifndef NDE_NDARRAY_EXEC_SHARE_H
#define NDE_NDARRAY_EXEC_SHARE_H

#include "ndarray/exec/storage.h"

/* Addresses that cover some shared storages. A device's regions never overlap. */
typedef struct nde_region {
    uintptr_t low, high;
    nde_link members; /* those that were exported last come last, and those that never were come first */
    int64_t n_members;
} nde_region;

struct nde_share {
    nde_storage *storage;
    int64_t n_holders, n_synchronous; /* the import and the exports; those without NDE_ASYNC */
    nde_region *region;               /* NULL until it has an address, and if it is empty */
    nde_link in_region, in_read_shares;
    bool was_exported;
    nde_dtype dtype; /* if so */
};

static inline bool nde_is_alias(const nde_storage *storage)
{
    return storage->share && storage->share->region && storage->share->region->n_members > 1;
}

/* Whether a call that touches it must finish before it returns. */
static inline bool nde_is_shared_synchronously(const nde_storage *storage)
{
    return storage->share && storage->share->n_synchronous > 0;
}

static inline bool nde_may_enter_fusion(const nde_storage *storage)
{
    return !storage->share || (storage->share->n_synchronous == 0 && !nde_is_alias(storage));
}

/* As nde_variable_is_free, for its aliases too. */
static inline bool nde_storage_is_free(const nde_storage *storage, int mode)
{
    return nde_variable_is_free(&storage->var, mode) &&
           (!nde_is_alias(storage) || nde_variable_is_free(&storage->device->shared.alias_order, mode));
}

/* As nde_work_add_access, for its aliases too. The work needs room for one more access a device. */
static inline void nde_add_storage_access(nde_work *work, nde_storage *storage, int mode)
{
    bool fills = (mode & NDE_WRITES) && nde_list_is_empty(&storage->var.accesses) && !storage->buffer;
    nde_work_add_access(work, &storage->var, mode | (fills ? NDE_FILLS : 0));
    if (nde_is_alias(storage))
        nde_work_add_access(work, &storage->device->shared.alias_order, (mode & NDE_WRITES) | NDE_UNMARKED);
}

/* Counts one more holder, and one fewer. False if memory has run out. */
bool nde_share_hold(nde_storage *storage, bool synchronous);
void nde_share_let_go(nde_storage *storage, bool synchronous);

/* Notes that a fusion reads a shared storage. Once a wait has returned the other owner may write, so waits launch
 * such fusions. */
void nde_share_note_fusion(nde_storage *storage);
void nde_shares_launch_fusions(nde_engine *engine);

/* ---- overlap.c ---- */

/* For a shared storage whose buffer is now fixed. False if memory has run out. May let go of the lock meanwhile. */
bool nde_region_join(nde_share *share);
void nde_region_leave(nde_share *share);

/* For one that has joined. */
void nde_region_note_export(nde_share *share, nde_dtype dtype);

/* The region that holds an address; NULL for none. */
const nde_region *nde_region_at(const nde_device *device, uintptr_t address);

#endif

#include "ndarray/exec/share.h"

#include "ndarray/exec/fusion.h"

bool nde_share_hold(nde_storage *storage, bool synchronous)
{
    if (!storage->share) {
        nde_share *share = nde_malloc(sizeof *share);
        if (!share)
            return false;
        *share = (nde_share){.storage = storage};
        nde_list_init(&share->in_read_shares);
        storage->share = share;
    }
    storage->share->n_holders++;
    storage->share->n_synchronous += synchronous;
    return true;
}

void nde_share_let_go(nde_storage *storage, bool synchronous)
{
    nde_share *share = storage->share;
    share->n_synchronous -= synchronous;
    if (--share->n_holders > 0)
        return;
    nde_region_leave(share);
    nde_list_remove(&share->in_read_shares);
    nde_free(share);
    storage->share = NULL;
    atomic_store_explicit(&storage->keeps_address, false, memory_order_relaxed);
}

void nde_share_note_fusion(nde_storage *storage)
{
    if (nde_list_is_empty(&storage->share->in_read_shares))
        nde_list_append(&storage->device->shared.read_shares, &storage->share->in_read_shares);
}

void nde_shares_launch_fusions(nde_engine *engine)
{
    for (nde_device *device = &engine->cpu; device; device = device->next) {
        nde_link *read = &device->shared.read_shares;
        while (!nde_list_is_empty(read)) {
            nde_share *share = NDE_CONTAINER(read->next, nde_share, in_read_shares);
            nde_list_remove(&share->in_read_shares);
            /* Its fusions keep it alive, and the last of them may be discarded on the way. */
            if (!nde_list_is_empty(&share->storage->dependents)) {
                nde_storage *storage = nde_storage_retain(share->storage);
                nde_fusions_launch_dependents(storage);
                nde_storage_release_locked(storage);
            }
        }
    }
}

/* Recognising our own exports when they are imported again. Otherwise each round trip would keep the last alive. */
#include "ndarray/exec/share.h"
#include "ndarray/interop/import.h"

#include <ndengine/sharing.h>

static bool are_same_bytes(const nde_footprint *a, const nde_footprint *b)
{
    bool are_same = a->span == b->span && a->run == b->run && a->ndim == b->ndim;
    for (int32_t i = 0; are_same && i < a->ndim; i++)
        are_same = a->axes[i].extent == b->axes[i].extent && a->axes[i].step == b->axes[i].step;
    return are_same;
}

/* The gaps of a strided import are not its own. */
static bool covers(const nde_storage *storage, uintptr_t lowest, const nde_footprint *footprint)
{
    const uintptr_t start = lowest - (uintptr_t)storage->buffer->data, bytes = (uintptr_t)storage->buffer->bytes;
    if (start >= bytes || (uintptr_t)footprint->span > bytes - start || start % (uintptr_t)footprint->run != 0)
        return false;
    const nde_import *import = storage->import;
    return !import || (!import->footprint.may_repeat && storage->var.bytes == storage->buffer->bytes) ||
           are_same_bytes(&import->footprint, footprint);
}

/* The offer is given up, so the storage must itself keep the memory alive, and finish its calls if that was asked. */
static bool can_stand_in(const nde_share *share, const nde_offer *offer)
{
    const nde_storage *storage = share->storage;
    if (storage == offer->origin)
        return true;
    return share->n_holders > (storage->import != NULL) && (!storage->import || storage->import->is_held) &&
           ((offer->flags & NDE_ASYNC) || share->n_synchronous == share->n_holders);
}

/* With the lock. Returns a reference. Among many overlapping exports, only the latest are looked at. */
static nde_storage *find_home(const nde_offer *offer, uintptr_t lowest, const nde_footprint *footprint)
{
    enum { MOST_LOOKS = 16 };
    const nde_region *region = nde_region_at(offer->device, lowest);
    const nde_link *link = region ? region->members.prev : NULL;
    for (int looks = 0; link && link != &region->members && looks < MOST_LOOKS; looks++, link = link->prev) {
        const nde_share *share = NDE_CONTAINER(link, nde_share, in_region);
        if (share->was_exported && share->dtype == offer->dtype && can_stand_in(share, offer) &&
            covers(share->storage, lowest, footprint))
            return nde_storage_retain(share->storage);
    }
    return NULL;
}

/* With the lock. An empty offer has no address to be known by. */
static nde_storage *home_of_empty(const nde_offer *offer)
{
    nde_storage *origin = offer->origin;
    return origin && origin->device == offer->device && origin->share->dtype == offer->dtype
               ? nde_storage_retain(origin)
               : NULL;
}

bool nde_take_back(nde_array *a, const nde_offer *offer, const nde_footprint *footprint)
{
    nde_storage *unused = a->storage;
    const uintptr_t lowest = (uintptr_t)offer->data + (uintptr_t)footprint->start;
    nde_scheduler_lock(unused->engine->scheduler);
    nde_storage *home = a->size ? find_home(offer, lowest, footprint) : home_of_empty(offer);
    if (home && a->size)
        a->offset += (int64_t)(lowest - (uintptr_t)home->buffer->data) / footprint->run;
    nde_scheduler_unlock(unused->engine->scheduler);
    if (!home)
        return false;
    a->storage = home;
    nde_storage_release(unused, NULL);
    return true;
}

/* Finding the shared storages that overlap. */
#include "ndarray/exec/fusion.h"
#include "ndarray/exec/share.h"

#include <search.h>

/* Regions that overlap are equal. */
static int compare(const void *first, const void *second)
{
    const nde_region *a = first, *b = second;
    return a->high <= b->low ? -1 : b->high <= a->low;
}

static nde_region *find(const nde_shared_memory *shared, uintptr_t low, uintptr_t high)
{
    nde_region *const *node =
        low < high ? (nde_region *const *)tfind(&(nde_region){.low = low, .high = high}, &shared->regions, compare)
                   : NULL;
    return node ? *node : NULL;
}

static void cover_only(nde_region *region, const nde_share *share)
{
    region->low = (uintptr_t)share->storage->buffer->data;
    region->high = region->low + (uintptr_t)share->storage->buffer->bytes;
}

static nde_share *first_member(const nde_region *region)
{
    return NDE_CONTAINER(region->members.next, nde_share, in_region);
}

static void add_member(nde_region *region, nde_share *share)
{
    share->region = region;
    nde_list_append(share->was_exported ? &region->members : region->members.next, &share->in_region);
    region->n_members++;
}

/* Does nothing, but puts later work on any alias behind the work that one storage had before it became one. */
typedef struct barrier {
    nde_work work;
    nde_access accesses[2];
    nde_engine *engine;
    nde_storage *storage;
} barrier;

static nde_status run_barrier(nde_work *work, nde_error *error)
{
    (void)work;
    (void)error;
    return NDE_OK;
}

static void retire_barrier(nde_work *work, bool succeeded)
{
    (void)succeeded;
    nde_storage_release_locked(((barrier *)work)->storage);
}

static void dispose_barrier(nde_work *work)
{
    nde_engine_free_work(((barrier *)work)->engine, work);
}

static bool queue_barrier(nde_storage *storage)
{
    static const nde_work_type type = {.run = run_barrier, .retire = retire_barrier, .dispose = dispose_barrier};
    barrier *queued = nde_malloc(sizeof *queued);
    if (!queued)
        return false;
    *queued = (barrier){.work = {.type = &type, .accesses = queued->accesses},
                        .engine = storage->engine,
                        .storage = nde_storage_retain(storage)};
    nde_ref(&storage->engine->references);
    nde_work_add_access(&queued->work, &storage->var, NDE_WRITES | NDE_UNMARKED);
    nde_work_add_access(&queued->work, &storage->device->shared.alias_order, NDE_WRITES | NDE_UNMARKED);
    nde_scheduler_push(storage->engine->scheduler, &queued->work);
    return true;
}

static bool prepare_alias(nde_storage *storage)
{
    const nde_backend_type *type = storage->device->backend->type;
    if (type->set_alias)
        type->set_alias(storage->buffer, true);
    return nde_list_is_empty(&storage->var.accesses) || queue_barrier(storage);
}

static bool prepare_aliases(const nde_region *region)
{
    return region->n_members > 1 || prepare_alias(first_member(region)->storage);
}

/* Launching may discard fusions, and so end storages and regions. True if there was nothing to launch. */
static bool has_no_fusions(const nde_region *region)
{
    nde_storage *storage = first_member(region)->storage;
    if (nde_list_is_empty(&storage->dependents))
        return true;
    nde_fusions_launch_dependents(nde_storage_retain(storage));
    nde_storage_release_locked(storage);
    return false;
}

/* Calls `visit` for each region in a range, from the lowest, until it returns false. */
static bool for_all(const nde_shared_memory *shared, uintptr_t low, uintptr_t high, bool (*visit)(const nde_region *))
{
    for (const nde_region *region; (region = find(shared, low, high)); low = region->high) {
        for (const nde_region *lower; (lower = find(shared, low, region->low));)
            region = lower;
        if (!visit(region))
            return false;
    }
    return true;
}

/* Extends `kept` over a range that it overlaps, and takes over the other regions there. */
static void extend(nde_shared_memory *shared, nde_region *kept, uintptr_t low, uintptr_t high)
{
    for (nde_region *other; (other = find(shared, low, kept->low)) || (other = find(shared, kept->high, high));) {
        tdelete(other, &shared->regions, compare);
        low = other->low < low ? other->low : low;
        high = other->high > high ? other->high : high;
        while (!nde_list_is_empty(&other->members)) {
            nde_share *member = first_member(other);
            nde_list_remove(&member->in_region);
            add_member(kept, member);
        }
        nde_free(other);
    }
    kept->low = low < kept->low ? low : kept->low;
    kept->high = high > kept->high ? high : kept->high;
}

static bool start_region(nde_shared_memory *shared, nde_share *share)
{
    nde_region *region = nde_calloc(sizeof *region);
    if (region)
        cover_only(region, share);
    if (!region || !tsearch(region, &shared->regions, compare)) {
        nde_free(region);
        return false;
    }
    nde_list_init(&region->members);
    add_member(region, share);
    return true;
}

bool nde_region_join(nde_share *share)
{
    nde_storage *storage = share->storage;
    nde_shared_memory *shared = &storage->device->shared;
    nde_region own;
    cover_only(&own, share);
    if (share->region || own.low == own.high)
        return true;
    if (find(shared, own.low, own.high))
        nde_fusions_launch_dependents(storage);
    while (!for_all(shared, own.low, own.high, has_no_fusions))
        continue;
    nde_region *region = find(shared, own.low, own.high);
    if (!region)
        return start_region(shared, share);

    if (!for_all(shared, own.low, own.high, prepare_aliases) || !prepare_alias(storage))
        return false;
    extend(shared, region, own.low, own.high);
    add_member(region, share);
    /* There is no worker to run a barrier. */
    if (storage->engine->config.synchronous)
        nde_scheduler_wait_var(storage->engine->scheduler, &shared->alias_order, NULL);
    return true;
}

void nde_region_note_export(nde_share *share, nde_dtype dtype)
{
    share->was_exported = true;
    share->dtype = dtype;
    if (!share->region)
        return;
    nde_list_remove(&share->in_region);
    nde_list_append(&share->region->members, &share->in_region);
}

const nde_region *nde_region_at(const nde_device *device, uintptr_t address)
{
    return find(&device->shared, address, address + 1);
}

void nde_region_leave(nde_share *share)
{
    nde_region *region = share->region;
    nde_storage *storage = share->storage;
    if (!region)
        return;
    if (storage->device->backend->type->set_alias)
        storage->device->backend->type->set_alias(storage->buffer, false);
    nde_list_remove(&share->in_region);
    if (--region->n_members == 1) {
        cover_only(region, first_member(region));
    } else if (region->n_members == 0) {
        tdelete(region, &storage->device->shared.regions, compare);
        nde_free(region);
    }
}

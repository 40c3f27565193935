#include "ndarray/exec/claim.h"

#include "base/thread.h"
#include "ndarray/exec/share.h"

enum { SPINS = 512, NAP_NANOSECONDS = 50000 };

static _Atomic uint64_t last_number;
static _Thread_local uint64_t own_number;

/* Of the threads up to this number, only the one that forked is in this process. */
static uint64_t last_before_fork, survivor;

void nde_claims_note_fork(void)
{
    last_before_fork = last_number;
    survivor = own_number;
}

static bool is_present(uint64_t thread)
{
    return thread > last_before_fork || (thread && thread == survivor);
}

/* False if this thread has it already. */
static bool take(nde_claimable *claimable)
{
    const uint64_t self = own_number ? own_number : (own_number = ++last_number);
    if (atomic_load_explicit(&claimable->holder, memory_order_relaxed) == self)
        return false;
    /* Or a thread that updates in a loop would keep out one that sleeps. */
    if (atomic_load_explicit(&claimable->is_wanted, memory_order_relaxed))
        nde_nap(2L * NAP_NANOSECONDS);
    for (int64_t tries = 0;; tries++) {
        uint64_t holder = atomic_load_explicit(&claimable->holder, memory_order_relaxed);
        if (!is_present(holder) && atomic_compare_exchange_strong(&claimable->holder, &holder, self))
            break;
        if (tries < SPINS) {
            nde_spin_pause();
        } else {
            atomic_store_explicit(&claimable->is_wanted, true, memory_order_relaxed);
            nde_nap(NAP_NANOSECONDS);
        }
    }
    atomic_store_explicit(&claimable->is_wanted, false, memory_order_relaxed);
    return true;
}

__attribute__((noinline)) static nde_claim claim_in_turn(nde_storage *storage)
{
    nde_claim claim = {.storage = take(&storage->claim) ? &storage->claim : NULL};
    if (!claim.storage || !atomic_load_explicit(&storage->keeps_address, memory_order_relaxed))
        return claim;
    nde_scheduler_lock_briefly(storage->engine->scheduler);
    const bool is_alias = nde_is_alias(storage);
    nde_scheduler_unlock_briefly(storage->engine->scheduler);
    if (is_alias && take(&storage->device->shared.aliases))
        claim.aliases = &storage->device->shared.aliases;
    return claim;
}

nde_claim nde_claim_begin(nde_storage *storage)
{
    nde_claimable *claimable = &storage->claim;
    const uint64_t self = own_number;
    uint64_t holder = atomic_load_explicit(&claimable->holder, memory_order_relaxed);
    if (self && holder == self)
        return (nde_claim){0};
    if (self && !holder && !atomic_load_explicit(&claimable->is_wanted, memory_order_relaxed) &&
        !atomic_load_explicit(&storage->keeps_address, memory_order_relaxed) &&
        atomic_compare_exchange_strong(&claimable->holder, &holder, self))
        return (nde_claim){.storage = claimable};
    return claim_in_turn(storage);
}

static bool is_another(const nde_claimable *claimable)
{
    const uint64_t holder = claimable->holder;
    return is_present(holder) && holder != own_number;
}

bool nde_is_claimed_by_another(nde_storage *storage)
{
    return is_another(&storage->claim) || (nde_is_alias(storage) && is_another(&storage->device->shared.aliases));
}

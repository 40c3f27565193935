/* One call is one update. A call that writes an array may read it first, in a job of its own, so it claims the storage
 * from start to end, and other threads' writes wait. Reads never do. A thread may claim what it has claimed already. */
#ifndef NDE_NDARRAY_EXEC_CLAIM_H
#define NDE_NDARRAY_EXEC_CLAIM_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct nde_storage;

typedef struct nde_claimable {
    _Atomic uint64_t holder; /* a thread's number, or 0 */
    atomic_bool is_wanted;
} nde_claimable;

typedef struct nde_claim {
    nde_claimable *storage, *aliases; /* NULL for one that this claim need not give up */
} nde_claim;

/* Without the scheduler's lock. The caller keeps the storage alive. */
nde_claim nde_claim_begin(struct nde_storage *storage);

static inline void nde_claim_end(nde_claim claim)
{
    if (claim.aliases)
        atomic_store_explicit(&claim.aliases->holder, 0, memory_order_release);
    if (claim.storage)
        atomic_store_explicit(&claim.storage->holder, 0, memory_order_release);
}

/* With that lock. If not, a write that is queued before the lock is let go needs no claim. */
bool nde_is_claimed_by_another(struct nde_storage *storage);

/* In the child, where the other threads' claims are void. */
void nde_claims_note_fork(void);

#endif

/* Failures ride on variables. Each is also entered in the ledger of whoever queued the work,
 * so that one that nobody reads is still reported.
 *
 * Releasing needs no lock. All else needs the scheduler's. */
#ifndef NDE_ENGINE_FAILURE_H
#define NDE_ENGINE_FAILURE_H

#include "base/error.h"
#include "base/refcount.h"

typedef struct nde_failure nde_failure;

typedef struct nde_ledger {
    nde_refcount references;
    uint64_t id;
    nde_failure *failures;
    int64_t count, prune_at;
    bool lost_one; /* there was no memory to record a failure */
} nde_ledger;

nde_ledger *nde_ledger_create(void);
void nde_ledger_release(nde_ledger *ledger);

/* Returns a reference to a new failure of the work numbered `sequence`. Never NULL. */
nde_failure *nde_ledger_record(nde_ledger *ledger, uint64_t sequence, nde_status status, const char *message);

/* The same for work that was skipped because of `cause`, which is shared if it is this ledger's own. */
nde_failure *nde_ledger_inherit(nde_ledger *ledger, uint64_t sequence, nde_failure *cause);

/* The same, but never shared, so it is reported even if `cause` has been. */
nde_failure *nde_ledger_repeat(nde_ledger *ledger, uint64_t sequence, nde_failure *cause);

/* Reports the earliest failure that has not been seen, if any. */
nde_status nde_ledger_report(nde_ledger *ledger, nde_error *error);

/* Copies a failure out, after which it counts as seen. NULL gives NDE_OK. */
nde_status nde_failure_report(nde_failure *failure, nde_error *error);

/* The mark of a write that a fork left half done. Needs no reference. */
nde_failure *nde_failure_of_fork(void);

nde_failure *nde_failure_retain(nde_failure *failure);
void nde_failure_release(nde_failure *failure);

#endif

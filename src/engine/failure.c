#include "engine/failure.h"

#include "base/alloc.h"

#include <string.h>

struct nde_failure {
    nde_refcount references;
    nde_failure *next;   /* in its ledger */
    nde_failure *origin; /* another ledger's failure that this repeats, and is seen along with */
    uint64_t ledger_id, sequence;
    nde_status status;
    bool seen;
    const char *message;
};

/* Past this many failures that only the ledger can still report, later ones are forgotten. */
enum { MAX_ORPHANS = 1024, FIRST_PRUNE = 64 };

/* These are in no ledger. All engines share them, so they are never written. */
static nde_failure no_memory = {.status = NDE_ERROR_MEMORY, .message = "out of memory while recording a failure"};
static nde_failure forked = {.status = NDE_ERROR_TASK,
                             .message = "another thread was writing the array when the process forked"};

static bool is_shared(const nde_failure *failure)
{
    return failure->ledger_id == 0;
}

nde_failure *nde_failure_of_fork(void)
{
    return &forked;
}

nde_failure *nde_failure_retain(nde_failure *failure)
{
    if (!is_shared(failure))
        nde_ref(&failure->references);
    return failure;
}

void nde_failure_release(nde_failure *failure)
{
    while (failure && !is_shared(failure) && nde_unref(&failure->references)) {
        nde_failure *origin = failure->origin;
        nde_free(failure);
        failure = origin;
    }
}

static nde_status report_alone(nde_failure *failure, nde_error *error)
{
    if (!failure)
        return NDE_OK;
    if (!is_shared(failure))
        failure->seen = true;
    nde_error_set(error, failure->status, "%s", failure->message);
    error->cause = NDE_CAUSE_EARLIER_WORK;
    return failure->status;
}

nde_status nde_failure_report(nde_failure *failure, nde_error *error)
{
    if (failure && failure->origin)
        failure->origin->seen = true;
    return report_alone(failure, error);
}

nde_ledger *nde_ledger_create(void)
{
    static _Atomic uint64_t last_id;
    nde_ledger *ledger = nde_malloc(sizeof *ledger);
    if (ledger)
        *ledger = (nde_ledger){.references = 1, .id = ++last_id, .prune_at = FIRST_PRUNE};
    return ledger;
}

void nde_ledger_release(nde_ledger *ledger)
{
    if (!ledger || !nde_unref(&ledger->references))
        return;
    for (nde_failure *failure = ledger->failures, *next; failure; failure = next) {
        next = failure->next;
        nde_failure_release(failure);
    }
    nde_free(ledger);
}

static bool is_orphan(const nde_failure *failure)
{
    return !failure->seen && failure->references == 1;
}

/* The list runs from newest to oldest, so the earliest orphans are the ones kept. */
static void prune(nde_ledger *ledger)
{
    int64_t excess = -MAX_ORPHANS;
    for (const nde_failure *failure = ledger->failures; failure; failure = failure->next)
        excess += is_orphan(failure);
    for (nde_failure **link = &ledger->failures; *link;) {
        nde_failure *failure = *link;
        if (failure->seen || (is_orphan(failure) && excess-- > 0)) {
            *link = failure->next;
            ledger->count--;
            nde_failure_release(failure);
        } else {
            link = &failure->next;
        }
    }
    ledger->prune_at = 2 * ledger->count + FIRST_PRUNE;
}

nde_failure *nde_ledger_record(nde_ledger *ledger, uint64_t sequence, nde_status status, const char *message)
{
    if (ledger->count >= ledger->prune_at)
        prune(ledger);
    size_t length = strlen(message) + 1;
    nde_failure *failure = nde_malloc(sizeof *failure + length);
    if (!failure) {
        ledger->lost_one = true;
        return &no_memory;
    }
    *failure = (nde_failure){.references = 2,
                             .next = ledger->failures,
                             .ledger_id = ledger->id,
                             .sequence = sequence,
                             .status = status,
                             .message = memcpy(failure + 1, message, length)};
    ledger->failures = failure;
    ledger->count++;
    return failure;
}

nde_failure *nde_ledger_inherit(nde_ledger *ledger, uint64_t sequence, nde_failure *cause)
{
    return cause->ledger_id == ledger->id ? nde_failure_retain(cause) : nde_ledger_repeat(ledger, sequence, cause);
}

nde_failure *nde_ledger_repeat(nde_ledger *ledger, uint64_t sequence, nde_failure *cause)
{
    nde_failure *failure = nde_ledger_record(ledger, sequence, cause->status, cause->message);
    if (!is_shared(failure) && !is_shared(cause))
        failure->origin = nde_failure_retain(cause->origin ? cause->origin : cause);
    return failure;
}

nde_status nde_ledger_report(nde_ledger *ledger, nde_error *error)
{
    nde_failure *earliest = NULL;
    for (nde_failure *failure = ledger->failures; failure; failure = failure->next)
        if (!failure->seen && (!earliest || failure->sequence < earliest->sequence))
            earliest = failure;
    if (!earliest && ledger->lost_one) {
        ledger->lost_one = false;
        earliest = &no_memory;
    }
    return report_alone(earliest, error);
}

/* A fusion pins a storage if nothing else keeps that alive. Beyond the size of their own results, which a synchronous
 * engine would hold too, an engine's fusions may pin 32 MiB. These need the scheduler's lock, but for the last. */
#ifndef NDE_NDARRAY_EXEC_PINS_H
#define NDE_NDARRAY_EXEC_PINS_H

#include "ndarray/exec/job.h"

/* As a fusion begins and ends. */
void nde_pins_add(nde_job *fusion);
void nde_pins_remove(nde_job *fusion);

static inline nde_job *nde_pinning_fusion_at(const nde_link *link)
{
    return NDE_CONTAINER(link, nde_job, pending.in_pins);
}

/* A storage that several fusions pin is divided among them. */
int64_t nde_pinned_bytes(const nde_job *fusion, bool counts_imports);

/* Over the bound, launches the fusions that pin more than they would store. */
void nde_pins_review(nde_engine *engine);

/* Before a job of up to that many bytes is built: the same, if enough has happened since the last time. Then waits
 * for those that could run when they were launched, and so may let go of the lock meanwhile. */
void nde_pins_note_call(nde_engine *engine, int64_t bytes, nde_patience *patience);

/* The same before a reference to a storage that fusions read is dropped, since no call may follow. Never waits. */
void nde_pins_note_release(nde_storage *storage);

#endif

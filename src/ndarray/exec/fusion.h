/* A fusion is a deferred element-wise expression: a map job that has not been queued. Later jobs copy its steps, and it
 * is launched only when its storage is needed. Its operands are always stored arrays, so nothing here recurses.
 *
 * All of these need the scheduler's lock and keep it. Given a storage with no fusion, they do nothing. */
#ifndef NDE_NDARRAY_EXEC_FUSION_H
#define NDE_NDARRAY_EXEC_FUSION_H

#include "ndarray/exec/job.h"

/* Makes a job the fusion of its new output. False if memory has run out; the job is then as it was. */
bool nde_fusion_create(const nde_job *job, bool must_be_stored);

void nde_fusion_launch(nde_storage *storage);
void nde_fusion_discard(nde_storage *storage);
void nde_fusions_launch_unconsumed(nde_engine *engine);
void nde_fusions_launch_dependents(nde_storage *storage);

/* Copies the fusion behind `a`, which the job sees with `strides`, into the job, and returns its value.
 * Where that is not possible or would not pay, launches it and returns -1. */
nde_value_id nde_fusion_absorb_or_launch(nde_job *job, const nde_array *a, const int64_t *strides);

/* Settles the storage's own fusion, and sees that those which read it keep its present contents.
 * The storage may be left with no buffer, so a write must be queued before the lock is let go. */
void nde_fusions_before_write(nde_storage *storage);

/* Gives `heir`, which is new, the contents that `source` will have after its queued work, without a copy. If that work
 * fails, so does the heir, and it gets none of them. False if memory has run out, or the source is shared. */
bool nde_storage_bequeath(nde_storage *heir, nde_storage *source, nde_ledger *ledger);

#endif

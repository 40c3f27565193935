/* Going on before a GPU has said whether the indices of a gather or scatter were good.
 *
 * Such a job gets a verdict, which is work that ends when the GPU has answered. Until then its output is speculative.
 * A job that makes a new array from speculative ones is launched at once, and its output rests on the same verdicts.
 * Anything that could not be undone, such as a read or a write in place, first has the storage confirmed: that is more
 * work, which waits for the verdict and, if it failed, leaves the storage as a skipped job would have.
 *
 * All of these need the scheduler's lock and keep it, unless they say otherwise. */
#ifndef NDE_NDARRAY_EXEC_SPECULATION_H
#define NDE_NDARRAY_EXEC_SPECULATION_H

#include "ndarray/exec/job.h"

/* For a GPU's job whose inputs and output are final: lets it speculate, or confirms all that it touches. With
 * `is_queued`, it may get a verdict of its own, for nde_verdict_push to queue once the job has been. */
void nde_plan_speculation(nde_job *job, bool is_queued);
void nde_verdict_push(nde_verdict *verdict);

/* What the verdict's job must write, and what its primitive fills in. The second needs no lock. */
nde_variable *nde_verdict_gate(nde_verdict *verdict);
nde_index_check *nde_verdict_check(nde_verdict *verdict);

/* Work that is queued on the storage from now on sees it as no longer speculative. */
void nde_storage_confirm(nde_storage *storage);

/* For a new storage that is about to take over another's contents. */
void nde_storage_inherit_speculation(nde_storage *heir, nde_storage *source);

/* When its storage ends. Needs no lock. */
void nde_speculation_free(nde_speculation *speculation);

#endif

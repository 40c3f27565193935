/* Checking the indices of a gather or a scatter. A bad one leaves its address in a word of device memory, since an
 * assertion would ruin the context. The work finishes when that word has come back, so nothing runs on a failed result.
 */
#ifndef NDE_CUDA_INDICES_H
#define NDE_CUDA_INDICES_H

#include "cuda/passes.h"

/* Begins its passes, and brackets its launches with the next two. */
typedef nde_status (*nde_indexing_fn)(nde_cuda *cuda, const nde_call *call, nde_staging *staging, nde_error *error);

/* Fills in the numbers that checking needs. */
void nde_indices_begin(nde_passes *passes, const nde_call *call, nde_launch_numbers *numbers);

/* Sends the word to the host, and ends the passes. */
nde_status nde_indices_end(nde_passes *passes, const nde_launch_numbers *numbers, nde_staging *staging);

/* The whole primitive. */
nde_status nde_indices_run(nde_cuda *cuda, nde_indexing_fn queue, const nde_call *call, nde_work *work,
                           nde_error *error);

#endif

/* Checking the indices of a gather or a scatter. A kernel skips a bad one and leaves a record of it in device memory,
 * since an assertion would ruin the context. It also raises a flag in pinned memory, so good ones need no copy. */
#ifndef NDE_CUDA_RUNTIME_INDICES_H
#define NDE_CUDA_RUNTIME_INDICES_H

#include "backend/primitives/index.h"
#include "cuda/runtime/passes.h"

/* Begins its passes, and brackets its launches with the next two. */
typedef nde_status (*nde_indexing_fn)(nde_cuda *cuda, const nde_call *call, nde_staging *flag, nde_error *error);

/* Fills in the numbers that checking needs. */
void nde_indices_begin(nde_passes *passes, const nde_call *call, nde_launch_numbers *numbers, nde_staging *flag);

/* Ends the passes. */
nde_status nde_indices_end(nde_passes *passes, nde_staging *flag);

/* The whole primitive. */
nde_status nde_indices_run(nde_cuda *cuda, nde_indexing_fn queue, const nde_call *call, nde_error *error);

#endif

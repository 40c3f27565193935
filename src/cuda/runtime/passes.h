/* A primitive that is several launches on one stream, with temporaries between them.
 * After a failure, reserving and launching do nothing, and the end reports it. */
#ifndef NDE_CUDA_RUNTIME_PASSES_H
#define NDE_CUDA_RUNTIME_PASSES_H

#include "cuda/runtime/launch.h"

/* The most that any takes is a scan's: one for each factor of 64 in its length. */
enum { NDE_MOST_TEMPORARIES = 12 };

typedef struct nde_passes {
    nde_cuda *cuda;
    int stream;
    nde_cu_stream handle;
    nde_uses uses;
    bool ok;
    nde_error *error;
    int n_temporaries;
    nde_cu_pointer temporaries[NDE_MOST_TEMPORARIES];
} nde_passes;

/* Takes the lock, so the modules must have been found. After false there is nothing to end. */
bool nde_passes_begin(nde_passes *passes, nde_cuda *cuda, const nde_call *call, nde_error *error);

/* Memory that lasts until the end. */
nde_cu_pointer nde_passes_reserve(nde_passes *passes, int64_t count, int64_t size);

/* A kernel without panels. `first_block` is the first member of its numbers. */
void nde_passes_launch(nde_passes *passes, nde_cu_function kernel, int64_t n_blocks, int64_t *first_block);

nde_status nde_passes_end(nde_passes *passes);

/* All of that, for a primitive that is one such launch. */
nde_status nde_launch_flat(nde_cuda *cuda, const nde_call *call, const nde_kernel_family *family, nde_dtype dtype,
                           int64_t n_blocks, int64_t *first_block, nde_error *error);

#endif

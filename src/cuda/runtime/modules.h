/* The kernels that a GPU has loaded. */
#ifndef NDE_CUDA_RUNTIME_MODULES_H
#define NDE_CUDA_RUNTIME_MODULES_H

#include "cuda/jit/source.h"
#include "cuda/runtime/gpu.h"

typedef struct nde_module {
    struct nde_module *next;
    nde_key key;
    pthread_mutex_t building; /* so that threads wait for one compilation, and for no other module's */
    _Atomic bool is_ready;
    nde_cu_module loaded;
    nde_cu_function kernels[NDE_MAX_KERNELS];
} nde_module;

/* From memory, from disk, or compiled now. NULL with an error; the next call tries again. */
const nde_module *nde_gpu_module(nde_gpu *gpu, const nde_key *key, nde_error *error);

#endif

/* A card, as all the engines of the process share it: its primary context and its loaded kernels. */
#ifndef NDE_CUDA_RUNTIME_GPU_H
#define NDE_CUDA_RUNTIME_GPU_H

#include "cuda/driver/api.h"
#include "cuda/jit/compiler.h"

#include <ndengine/device.h>
#include <pthread.h>

enum { NDE_MODULE_BUCKETS = 1024 };

typedef struct nde_gpu {
    nde_cu_context context;
    int device;
    nde_device_info info;
    int newest_cuda; /* that suits the driver and every GPU, since a process has one cuBLAS */
    nde_compiler compiler;
    pthread_mutex_t adding_module;
    struct nde_module *_Atomic modules[NDE_MODULE_BUCKETS]; /* lists that only grow, and are read without a lock */
} nde_gpu;

/* Lives until a shutdown, since making a context takes a good part of a second. */
nde_gpu *nde_gpu_open(int32_t id, nde_error *error);

/* Makes the context current on this thread, and then restores the caller's. An exit waits meanwhile. */
bool nde_gpu_enter(const nde_gpu *gpu, nde_error *error);
void nde_gpu_leave(void);

/* For a driver that has started. */
int nde_newest_cuda_for_all(void);

nde_status nde_gpu_blame_fork(nde_error *error);

#endif

/* One of NVIDIA's libraries, as a table of functions that is filled at its first use. */
#ifndef NDE_CUDA_DRIVER_LIBRARY_H
#define NDE_CUDA_DRIVER_LIBRARY_H

#include "base/error.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct nde_cuda_symbol {
    const char *name; /* NULL after the last */
    size_t offset;    /* in the table */
} nde_cuda_symbol;

typedef struct nde_cuda_library {
    const char *title, *stem;
    const char *variable; /* names a file to load instead */
    const nde_cuda_symbol *symbols;
    void *table;
    pthread_mutex_t loading;
    atomic_bool loaded;
    const char *origin;
} nde_cuda_library;

/* Loads STEM.so.N, with N from `newest` down to `oldest`, once for the process. `advice` says how to install it. */
nde_status nde_load_cuda_library(nde_cuda_library *wanted, int newest, int oldest, const char *advice,
                                 nde_error *error);

#endif

/* From source to code that the driver loads, by NVRTC or from the cache on disk. */
#ifndef NDE_CUDA_JIT_COMPILER_H
#define NDE_CUDA_JIT_COMPILER_H

#include "base/text.h"

#include <limits.h>
#include <pthread.h>

enum { NDE_MOST_IDLE_HELPERS = 4 };

/* One NVRTC, for one kind of GPU. */
typedef struct nde_compiler {
    char path[PATH_MAX];
    int version; /* as a driver's */
    int architecture;
    bool makes_ptx; /* for an older architecture than the GPU's, which the driver then translates */

    pthread_mutex_t mutex;
    int n_idle, idle[NDE_MOST_IDLE_HELPERS]; /* the helpers' sockets */
} nde_compiler;

/* Chooses an NVRTC that knows the GPU and that the driver accepts, or says which to install. `log`, if not NULL, gets a
 * line for each that was tried. */
bool nde_compiler_open(nde_compiler *compiler, int compute_capability, int driver_version, nde_text *log,
                       nde_error *error);
void nde_compiler_close(nde_compiler *compiler);

/* A CUBIN, or PTX. */
typedef struct nde_cubin {
    char *data; /* for nde_free */
    size_t size;
} nde_cubin;

/* Threads may compile at once. */
bool nde_compile(nde_compiler *compiler, nde_cubin *cubin, const char *source, nde_error *error);

/* Covers everything that the code depends on: the source, its headers, the options and NVRTC's version. */
typedef struct nde_fingerprint {
    uint64_t halves[2];
} nde_fingerprint;

nde_fingerprint nde_fingerprint_of(const nde_compiler *compiler, const char *source);

/* False if there is no cache. */
bool nde_disk_cache_folder(char folder[PATH_MAX]);

/* A missing, damaged or unwritable cache is no error. */
bool nde_disk_cache_read(nde_cubin *cubin, nde_fingerprint fingerprint);
void nde_disk_cache_write(const nde_cubin *cubin, nde_fingerprint fingerprint);

#endif

/* The source of a module. Only the program is generated; the kernels are templates in kernels/. */
#ifndef NDE_CUDA_JIT_SOURCE_H
#define NDE_CUDA_JIT_SOURCE_H

#include "base/text.h"
#include "cuda/jit/key.h"

/* A module has every kernel that its key could need, so that new extents compile nothing. */
enum { NDE_ONLY_KERNEL = 0, NDE_MAX_KERNELS = 3 };
enum { NDE_REDUCE_ALONG, NDE_REDUCE_ACROSS, NDE_REDUCE_PARTIALS };
enum { NDE_SCATTER_CHECK, NDE_SCATTER_ELEMENTS, NDE_SCATTER_LONG_RUNS };
enum { NDE_SCAN_TOTALS, NDE_SCAN_CHUNKS };
enum { NDE_SORT_TILES, NDE_SORT_MERGE };

/* NULL past the primitive's last. In the module, each has the program's name and an underscore before it. */
const char *nde_kernel_name(nde_primitive primitive, int kernel);

/* Appends a program and its kernels. One text may take several, under different names. */
void nde_write_source(nde_text *text, const nde_key *key, const char *name);

/* The files that the source includes. */
enum { NDE_N_KERNEL_HEADERS = 19 };
extern const char *const nde_kernel_header_names[NDE_N_KERNEL_HEADERS];
extern const char *const nde_kernel_headers[NDE_N_KERNEL_HEADERS];

#endif

/* MXNet's .params: a count, that many records, and then as many names or none.
 *
 * A record is its version's magic number, a kind of storage (from V2), a shape, a device, a dtype and the elements.
 * A sparse one has its stored values' shape before its own, and describes its index arrays before the elements. */
#ifndef NDE_IO_PARAMS_PARAMS_H
#define NDE_IO_PARAMS_PARAMS_H

#include "io/arrays/catalog.h"
#include "io/arrays/saving.h"
#include "io/stream/input_file.h"

#define NDE_PARAMS_MAGIC UINT64_C(0x112)

/* A V0 record begins with its rank instead. V3 is V2 with NumPy's shapes: rank 0 and extents of 0 mean what they say.
 */
#define NDE_PARAMS_V1 UINT32_C(0xf993fac8)
#define NDE_PARAMS_V2 UINT32_C(0xf993fac9)
#define NDE_PARAMS_V3 UINT32_C(0xf993faca)

enum { NDE_PARAMS_DENSE = 0, NDE_PARAMS_ROW_SPARSE = 1, NDE_PARAMS_CSR = 2 };

bool nde_params_list(const nde_input_file *file, nde_catalog *catalog, nde_file_fault *fault);

/* On failure the scope holds no error, but may hold temporaries. */
nde_array *nde_params_load_sparse(nde_scope *s, const nde_source *source, const nde_entry *entry,
                                  nde_progress *progress, nde_file_fault *fault);

bool nde_params_write(nde_saving *saving);

#endif

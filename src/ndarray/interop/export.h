/* Lending an array's memory to another owner. */
#ifndef NDE_NDARRAY_INTEROP_EXPORT_H
#define NDE_NDARRAY_INTEROP_EXPORT_H

#include "ndarray/exec/array.h"

typedef struct nde_export {
    nde_storage *storage;
    char *data; /* the element whose indices are all 0; NULL if there is none */
    bool is_synchronous, is_on_stream;
} nde_export;

/* Fixes the address of a stored array once its queued work is done, or is on a stream that `stream` waits for.
 * The arguments have been checked. */
bool nde_export_begin(nde_export *export, nde_scope *s, const char *call, const nde_array *a, int64_t stream,
                      uint32_t flags);

/* From any thread. Never waits. */
void nde_export_end(const nde_export *export);

#endif

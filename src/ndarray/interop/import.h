/* Arrays on another owner's memory. */
#ifndef NDE_NDARRAY_INTEROP_IMPORT_H
#define NDE_NDARRAY_INTEROP_IMPORT_H

#include "ndarray/exec/array.h"
#include "ndarray/exec/release.h"

/* What the other owner offers. All of it is still to be checked, but for the device. */
typedef struct nde_offer {
    nde_device *device;
    char *data;
    nde_dtype dtype;
    const int64_t *shape, *strides;
    int32_t ndim;
    int64_t stream;
    uint32_t flags;
    void (*release)(void *context);
    void *context;
    nde_storage *origin; /* if it is known to be an export of ours, and nobody else has that */
} nde_offer;

/* Takes ownership, even if the scope has an error. */
nde_array *nde_array_import(nde_scope *s, const char *call, const nde_offer *offer);

/* That `flags` has only bits of `known`, and that the device takes such a stream. */
bool nde_check_exchange(nde_scope *s, const char *call, const nde_device *device, int64_t stream, uint32_t flags,
                        uint32_t known);

/* ---- returns.c ---- */

/* If the offer lies in one of the engine's own exports, moves `a`, which has its layout and no contents, onto that
 * storage. The footprint is from the offer's address. */
bool nde_take_back(nde_array *a, const nde_offer *offer, const nde_footprint *footprint);

#endif

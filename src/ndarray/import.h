/* Arrays on another owner's memory. */
#ifndef NDE_NDARRAY_IMPORT_H
#define NDE_NDARRAY_IMPORT_H

#include "ndarray/array.h"
#include "ndarray/footprint.h"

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

struct nde_import {
    nde_engine *engine;
    nde_buffer *buffer; /* from the lowest element to the highest */
    bool is_synchronous, is_held;
    void (*release)(void *context);
    void *context;
    nde_link departed;
    nde_import *next_postponed;
    nde_footprint footprint;
};

/* Takes ownership, even if the scope has an error. */
nde_array *nde_array_import(nde_scope *s, const char *call, const nde_offer *offer);

/* That `flags` has only bits of `known`, and that the device takes such a stream. */
bool nde_check_exchange(nde_scope *s, const char *call, const nde_device *device, int64_t stream, uint32_t flags,
                        uint32_t known);

/* ---- returns.c ---- */

/* If the offer lies in one of the engine's own exports, moves `a`, which has its layout and no contents, onto that
 * storage. The footprint is from the offer's address. */
bool nde_take_back(nde_array *a, const nde_offer *offer, const nde_footprint *footprint);

/* ---- release.c ---- */

/* Take the import away from a storage that is being destroyed, and see that its owner is told. Neither waits. */
void nde_import_end(nde_storage *storage);
void nde_import_end_locked(nde_storage *storage);

/* Without the lock: tells the owners for whom no thread could be started. */
void nde_release_stranded_imports(nde_engine *engine);
bool nde_has_stranded_imports(const nde_engine *engine);

#endif

/* What a storage knows of another owner's memory, and giving that back. */
#ifndef NDE_NDARRAY_EXEC_RELEASE_H
#define NDE_NDARRAY_EXEC_RELEASE_H

#include "ndarray/exec/array.h"
#include "ndarray/exec/footprint.h"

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

/* Take the import away from a storage that is being destroyed, and see that its owner is told. Neither waits. */
void nde_import_end(nde_storage *storage);
void nde_import_end_locked(nde_storage *storage);

/* Without the lock: tells the owners for whom no thread could be started. */
void nde_release_stranded_imports(nde_engine *engine);
bool nde_has_stranded_imports(const nde_engine *engine);

#endif

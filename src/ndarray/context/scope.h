#ifndef NDE_NDARRAY_CONTEXT_SCOPE_H
#define NDE_NDARRAY_CONTEXT_SCOPE_H

#include "base/spares.h"
#include "ndarray/context/context.h"

#include <ndengine/scope.h>

struct nde_scope {
    nde_engine *engine; /* NULL if the default one could not start; then the error stays */
    nde_device *device;
    const char *outermost; /* the operator that is running others, and whose name their refusals take */
    nde_ledger *ledger;
    nde_array **handles;
    int64_t n_handles, capacity;
    int64_t most_bytes; /* of a new array, or 0 for no limit */
    nde_spares spare_arrays, spare_storages;
    nde_patience *patience; /* NULL unless its waits can be interrupted */
    nde_patience own_patience;
    const struct nde_recorder *recorder; /* while recording or paused, but not inside a recorded operator */
    uint64_t recording_number;           /* new each time that recording begins */
    bool is_paused, is_training;
    nde_error error;
};

/* Records the error, unless there is one already. Returns NULL. */
void *nde_scope_fail(nde_scope *s, nde_status status, const char *format, ...) NDE_PRINTF(3, 4);

/* For an error that a lower layer has written into s->error: puts the call's name before it. Returns NULL. */
void *nde_scope_blame(nde_scope *s, const char *call);

static inline bool nde_scope_is_ok(const nde_scope *s)
{
    return s && s->error.status == NDE_OK;
}

/* The first check of a call that may queue or wait. */
static inline bool nde_scope_enter(nde_scope *s, const char *call)
{
    if (!nde_scope_is_ok(s))
        return false;
    if (nde_inside_foreign_work)
        nde_scope_fail(s, NDE_ERROR_UNSUPPORTED, "%s: cannot queue work or wait inside a task", call);
    return !nde_inside_foreign_work;
}

/* Makes room for one more handle. */
bool nde_scope_grow(nde_scope *s);

/* Gives the scope a reference to a handle that already exists, and returns that. Passes NULL on. */
nde_array *nde_scope_hold(nde_scope *s, nde_array *a);

/* Releases the handles made since there were `mark`, but for `result`, which is returned. */
nde_array *nde_scope_keep_only(nde_scope *s, int64_t mark, nde_array *result);

/* The same for several, each of which it has taken since, as often as it is listed. After an error none is kept, and
 * each becomes NULL. */
void nde_scope_keep_these(nde_scope *s, int64_t mark, nde_array **results, int32_t count);

#endif

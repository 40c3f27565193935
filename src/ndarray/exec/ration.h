/* Under max_memory_bytes, an asynchronous engine needs no more memory than a synchronous one.
 *
 * While all that is queued or deferred would fit at once, nothing changes. Otherwise memory is tight, and three things
 * end that could take more: work allocates in the order of the calls, through one variable of the engine's; fusions
 * pin nothing; and none gets a snapshot.
 *
 * These are for an engine that `keeps_to_limit`. They need the scheduler's lock, unless they say otherwise. */
#ifndef NDE_NDARRAY_EXEC_RATION_H
#define NDE_NDARRAY_EXEC_RATION_H

#include "ndarray/context/context.h"

/* With work on `bytes` more. */
bool nde_memory_is_tight(nde_engine *engine, int64_t bytes);

/* Before such work is built. May let go of the lock meanwhile. */
void nde_ration_prepare(nde_engine *engine, int64_t bytes);

/* For work that may allocate and has all its other accesses, with room for one more. */
void nde_ration_add_access(nde_engine *engine, nde_work *work);

/* Whether a caller may allocate without a job, and the wait until it may. Both take the lock themselves. */
bool nde_ration_allows_now(nde_engine *engine);
void nde_ration_await_turn(nde_engine *engine, int64_t bytes);

static inline bool nde_may_allocate_now(nde_engine *engine)
{
    return !engine->keeps_to_limit || nde_ration_allows_now(engine);
}

#endif

#ifndef NDE_NDARRAY_CONTEXT_CONFIG_H
#define NDE_NDARRAY_CONTEXT_CONFIG_H

#include "base/error.h"

#include <ndengine/engine.h>

/* Checks what the caller asked for (or NULL), applies the environment and fills in the defaults,
 * but for max_cached_bytes, which each device decides. After a failure, `config` still has the allocator. */
nde_status nde_config_resolve(nde_engine_config *config, const nde_engine_config *asked, nde_error *error);

#endif

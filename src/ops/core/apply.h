#ifndef NDE_OPS_CORE_APPLY_H
#define NDE_OPS_CORE_APPLY_H

#include "ops/core/op.h"

/* For a scope's recorder: runs a checked call on arrays. It may change call->inputs, and leave temporaries. */
void nde_run_unrecorded(nde_application *call, nde_array **results);

#endif

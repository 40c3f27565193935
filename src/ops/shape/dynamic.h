/* Extents and bounds that are an operator's inputs. */
#ifndef NDE_OPS_SHAPE_DYNAMIC_H
#define NDE_OPS_SHAPE_DYNAMIC_H

#include "ops/core/op.h"

/* That the inputs from `first` on are integers of rank 0. */
bool nde_check_bounds(const nde_application *call, int32_t first);

/* Waits for one that is an array. A uint64 saturates. */
int64_t nde_value_of_bound(nde_scope *s, nde_array *x);

#endif

/* The operators that reorder axes. */
#ifndef NDE_OPS_SHAPE_AXES_H
#define NDE_OPS_SHAPE_AXES_H

#include "ops/core/op.h"

/* For each axis of the result, that of the input. */
void nde_order_axes(const nde_application *call, int64_t *order);

#endif

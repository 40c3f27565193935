#ifndef NDE_OPS_SEARCHING_H
#define NDE_OPS_SEARCHING_H

#include "ops/op.h"

/* The row-major positions of the elements that are not zero, as a vector. Waits for x. */
nde_array *nde_true_positions(const nde_application *call, nde_array *x);

#endif

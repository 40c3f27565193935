#ifndef NDE_OPS_INDEX_SEARCHING_H
#define NDE_OPS_INDEX_SEARCHING_H

#include "ops/core/op.h"

/* The row-major positions of the elements that are not zero, as a vector. Waits for x. */
nde_array *nde_true_positions(const nde_application *call, nde_array *x);

/* For each element of a vector, the position of the first that equals it. Does not wait. */
nde_array *nde_first_occurrences(nde_scope *s, nde_array *vector);

#endif

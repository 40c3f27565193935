/* What sorting shares with its gradients. */
#ifndef NDE_OPS_SORT_SORTING_H
#define NDE_OPS_SORT_SORTING_H

#include "ops/core/op.h"

typedef struct nde_sort_attributes {
    int64_t axis;
    int64_t k;
    bool descending;
} nde_sort_attributes;

#endif

/* What concat shares with its gradient. */
#ifndef NDE_OPS_SHAPE_JOINING_H
#define NDE_OPS_SHAPE_JOINING_H

#include "ops/core/op.h"

typedef struct nde_part_attributes {
    int64_t axis;
    int64_t k;
} nde_part_attributes;

/* A view of the part of `joined` that holds x, from `*at`, which is moved past it. */
nde_array *nde_part_for(const nde_application *call, nde_array *joined, nde_array *x, int64_t *at);

extern const nde_op nde_concat_part_op;

#endif

/* What rotary embedding shares with its gradient. */
#ifndef NDE_OPS_NN_ROTARY_H
#define NDE_OPS_NN_ROTARY_H

#include "ops/core/op.h"

typedef struct nde_rotary_attributes {
    bool interleaved;
} nde_rotary_attributes;

/* Of an array in x's shape, a view of the first (side 0) or second element of each pair. */
nde_array *nde_side_of_pairs(const nde_application *call, nde_array *x, int64_t side);

#endif

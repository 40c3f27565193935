/* What layer normalisation shares with its gradient. */
#ifndef NDE_OPS_NN_NORMALIZATION_H
#define NDE_OPS_NN_NORMALIZATION_H

#include "ops/core/op.h"

typedef struct nde_layer_norm_attributes {
    double epsilon;
} nde_layer_norm_attributes;

/* sqrt(variance + epsilon) along the last axis, in float64. */
nde_array *nde_layer_spread(nde_scope *s, nde_array *x, double epsilon);

#endif

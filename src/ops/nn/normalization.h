/* What layer and RMS norms share with the other norms, and with their gradients. */
#ifndef NDE_OPS_NN_NORMALIZATION_H
#define NDE_OPS_NN_NORMALIZATION_H

#include "ops/core/op.h"

typedef struct nde_layer_norm_attributes {
    double epsilon;
} nde_layer_norm_attributes;

/* sqrt(variance + epsilon) along the last axis, in float64. */
nde_array *nde_layer_spread(nde_scope *s, nde_array *x, double epsilon);

/* sqrt(mean(x * x) + epsilon), likewise. */
nde_array *nde_root_mean_square(nde_scope *s, nde_array *x, double epsilon);

/* Checks epsilon. The result has the first input's shape, in a float dtype. */
bool nde_infer_normalized(nde_application *call, double epsilon);

#endif

/* What the activations share with their gradients. */
#ifndef NDE_OPS_NN_ACTIVATIONS_H
#define NDE_OPS_NN_ACTIVATIONS_H

#include "backend/primitives/epilogue.h"
#include "ops/core/op.h"

#include <math.h>

/* Each operator lists those that it has. */
typedef struct nde_activation_attributes {
    double alpha;
    double beta;
    double gamma;
} nde_activation_attributes;

/* elu, selu and celu: `above` * x for a positive x, or else `below` * expm1(`rate` * x). */
typedef struct nde_exponential_unit {
    double above, below, rate;
} nde_exponential_unit;

nde_exponential_unit nde_exponential_unit_of(const nde_application *call);

#endif

/* What the losses share with their gradients. */
#ifndef NDE_OPS_NN_LOSSES_H
#define NDE_OPS_NN_LOSSES_H

#include "ops/core/op.h"

typedef struct nde_loss_attributes {
    int64_t ignore_index;
    double label_smoothing;
    const char *reduction;
} nde_loss_attributes;

#endif

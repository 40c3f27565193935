/* What batch and group normalisation share with their gradients. */
#ifndef NDE_OPS_NN_NORMS_H
#define NDE_OPS_NN_NORMS_H

#include "ops/core/op.h"

typedef struct nde_norm_attributes {
    double epsilon;
    int64_t groups;
} nde_norm_attributes;

enum { NDE_BATCH_MEAN = 1, NDE_BATCH_VARIANCE, NDE_BATCH_WEIGHT, NDE_BATCH_BIAS };
enum { NDE_GROUP_WEIGHT = 1, NDE_GROUP_BIAS };

/* An input in the operand dtype, shaped to broadcast with the first. */
nde_array *nde_norm_input(const nde_application *call, int32_t input);

/* batch_norm's sqrt(variance + epsilon), shaped likewise. */
nde_array *nde_batch_spread(const nde_application *call);

/* An array of the shape of group_norm's x, as (batch, groups, elements). */
nde_array *nde_in_groups(const nde_application *call, nde_array *x);

/* group_norm's result before its weight and bias. */
nde_array *nde_standard_groups(const nde_application *call);

#endif

/* Softmax, and layer and RMS norms, of float32 or float64 values. */
#ifndef NDE_BACKEND_PRIMITIVES_NORMALIZE_H
#define NDE_BACKEND_PRIMITIVES_NORMALIZE_H

#include "backend/primitive.h"

typedef enum { NDE_SOFTMAX, NDE_LOG_SOFTMAX, NDE_LAYER_NORM, NDE_RMS_NORM } nde_normalization;

typedef struct nde_normalizing {
    nde_normalization kind;
    int32_t axis; /* for a normalizing map */
    double epsilon;
} nde_normalizing;

static inline const nde_normalizing *nde_normalizing_of(const nde_call *call)
{
    return NDE_PARAMETERS(call, nde_normalizing);
}

/* One pass over each row of a row-major matrix. NDE_LAYER_NORM has two more operands, contiguous rows of weights and
 * biases, and NDE_RMS_NORM the first. NDE_LOG_SOFTMAX with an `out` of one column gives each row's logsumexp. */
extern const nde_primitive nde_normalize_primitive;
nde_kernel nde_cpu_normalize;

/* A map onto a row-major `out`, whose program has one NDE_STEP_NORMALIZE, which normalises lines along the axis. */
extern const nde_primitive nde_normalizing_map_primitive;
nde_kernel nde_cuda_normalizing_map;

#endif

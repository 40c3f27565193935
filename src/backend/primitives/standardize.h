/* The statistics and gradients of norms, on contiguous float32 of (outer, channels, inner). Each channel is one set of
 * values, and its sums are taken in float64, by one thread. */
#ifndef NDE_BACKEND_PRIMITIVES_STANDARDIZE_H
#define NDE_BACKEND_PRIMITIVES_STANDARDIZE_H

#include "backend/primitive.h"

/* Less than this along `inner` would leave the vectors empty. */
enum { NDE_LEAST_STANDARDIZED = 4 };

typedef struct nde_standardizing {
    double epsilon;
    bool keeps_mean; /* as an RMS norm does */
} nde_standardizing;

/* The results are the means and the variances. */
extern const nde_primitive nde_moments_primitive;
nde_kernel nde_cpu_moments;

/* The operands are x and the gradient of its standard form, and the result is x's. With a third, a weight for each
 * channel, there are two more results: the gradients of the weights and of the biases. */
extern const nde_primitive nde_standardize_back_primitive;
nde_kernel nde_cpu_standardize_back;

#endif

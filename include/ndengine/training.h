/* Layers that differ in training. Each always does what it does in training: for inference, leave out the dropout, and
 * give nde_batch_norm the running statistics. */
#ifndef NDENGINE_TRAINING_H
#define NDENGINE_TRAINING_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* x, a float, with each element set to 0 with probability `rate`, and the others divided by 1 - rate. The
 * probability is rounded to a multiple of 2^-16.
 *
 * With a NULL seed each call draws anew, as does each run of a graph. Otherwise the seed is as in random.h, and
 * decides the mask on every device: give each layer and each step its own. The gradient draws the mask again. */
nde_array *nde_dropout(nde_scope *s, nde_array *x, double rate, nde_array *seed);

/* nde_batch_norm with the batch's own statistics, through which gradients pass. Stores each channel's mean and biased
 * variance, in x's dtype or at least float32, unless the place is NULL. */
nde_array *nde_normalize_batch(nde_scope *s, nde_array *x, nde_array *weight, nde_array *bias, double epsilon,
                               nde_array **mean, nde_array **variance);

/* The same, and moves the running statistics, floats of (channels), towards the batch's mean and unbiased variance by
 * the share `momentum` (PyTorch's is 0.1). That write is not differentiated, and a graph cannot make it.
 *
 * One value for each channel is NDE_ERROR_SHAPE, and an empty batch leaves the statistics alone. */
nde_array *nde_batch_norm_training(nde_scope *s, nde_array *x, nde_array *running_mean, nde_array *running_variance,
                                   nde_array *weight, nde_array *bias, double momentum, double epsilon);

#ifdef __cplusplus
}
#endif

#endif

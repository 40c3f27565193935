/* What neural networks need. Integers become floats as in math.h, except in nde_relu. */
#ifndef NDENGINE_NEURAL_H
#define NDENGINE_NEURAL_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* max(x, 0). */
nde_array *nde_relu(nde_scope *s, nde_array *x);

/* 1 / (1 + exp(-x)). */
nde_array *nde_sigmoid(nde_scope *s, nde_array *x);

/* x times the normal distribution function of x: the exact form, not the one with tanh. */
nde_array *nde_gelu(nde_scope *s, nde_array *x);

/* The largest element is taken off first, so nothing overflows. A line that has a NaN or +infinity, or
 * nothing but -infinity, gives NaN throughout. */
nde_array *nde_softmax(nde_scope *s, nde_array *x, int64_t axis);
nde_array *nde_log_softmax(nde_scope *s, nde_array *x, int64_t axis);

/* log(sum(exp(x))) without overflow, over axes as in reductions.h. Of no elements, -infinity. */
nde_array *nde_logsumexp(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims);

/* (x - mean) / sqrt(variance + epsilon) * weight + bias, with the statistics of the last axis, in float64.
 * weight and bias broadcast to x's shape and are cast to the result's dtype; pass the weak 1 and 0 for none. */
nde_array *nde_layer_norm(nde_scope *s, nde_array *x, nde_array *weight, nde_array *bias, double epsilon);

#ifdef __cplusplus
}
#endif

#endif

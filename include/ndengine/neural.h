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

/* ---- More activations. They fuse, compute the 16-bit floats in float32, and have their limits at the infinities.
 * A setting that is not finite is NDE_ERROR_ARGUMENT. ---- */

/* x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))). */
nde_array *nde_gelu_tanh(nde_scope *s, nde_array *x);

/* x * sigmoid(x), also called swish. */
nde_array *nde_silu(nde_scope *s, nde_array *x);

/* x * tanh(softplus(x)). */
nde_array *nde_mish(nde_scope *s, nde_array *x);

/* x if it is positive, or else x * negative_slope. */
nde_array *nde_leaky_relu(nde_scope *s, nde_array *x, double negative_slope);

/* The same with learned slopes, in the promoted dtype. A vector has one for each channel, which is axis 1 of an x that
 * has it. Any other weight broadcasts to x's shape. */
nde_array *nde_prelu(nde_scope *s, nde_array *x, nde_array *weight);

/* x if it is positive, or else alpha * expm1(x). */
nde_array *nde_elu(nde_scope *s, nde_array *x, double alpha);

/* gamma * elu(x, alpha). The usual settings follow. */
nde_array *nde_selu(nde_scope *s, nde_array *x, double alpha, double gamma);
#define NDE_SELU_ALPHA 1.6732632423543772
#define NDE_SELU_GAMMA 1.0507009873554805

/* x if it is positive, or else alpha * expm1(x / alpha). alpha cannot be 0. */
nde_array *nde_celu(nde_scope *s, nde_array *x, double alpha);

/* log(1 + exp(beta * x)) / beta. Nothing overflows, so there is no threshold. beta cannot be 0. */
nde_array *nde_softplus(nde_scope *s, nde_array *x, double beta);

/* x / (1 + |x|). */
nde_array *nde_softsign(nde_scope *s, nde_array *x);

/* clip(alpha * x + beta, 0, 1). PyTorch's has 1 / 6 and 0.5, and ONNX's default 0.2 and 0.5. */
nde_array *nde_hard_sigmoid(nde_scope *s, nde_array *x, double alpha, double beta);

/* x * clip(x / 6 + 0.5, 0, 1). */
nde_array *nde_hard_swish(nde_scope *s, nde_array *x);

/* ---- Softmax and norms ---- */

/* The largest element is taken off first, so nothing overflows. A line that has a NaN or +infinity, or
 * nothing but -infinity, gives NaN throughout. */
nde_array *nde_softmax(nde_scope *s, nde_array *x, int64_t axis);
nde_array *nde_log_softmax(nde_scope *s, nde_array *x, int64_t axis);

/* log(sum(exp(x))) without overflow, over axes as in reductions.h. Of no elements, -infinity. */
nde_array *nde_logsumexp(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims);

/* (x - mean) / sqrt(variance + epsilon) * weight + bias, with the statistics of the last axis, in float64.
 * weight and bias broadcast to x's shape and are cast to the result's dtype; pass the weak 1 and 0 for none. */
nde_array *nde_layer_norm(nde_scope *s, nde_array *x, nde_array *weight, nde_array *bias, double epsilon);

/* x / sqrt(mean(x * x) + epsilon) * weight, with the mean of the last axis, in float64. weight is as above. */
nde_array *nde_rms_norm(nde_scope *s, nde_array *x, nde_array *weight, double epsilon);

/* (x - mean) / sqrt(variance + epsilon) * weight + bias with given statistics, as for inference, in a pass that fuses.
 * x is (batch, channels, ...), and decides the dtype. Each of the others is (channels), or one number for all. */
nde_array *nde_batch_norm(nde_scope *s, nde_array *x, nde_array *mean, nde_array *variance, nde_array *weight,
                          nde_array *bias, double epsilon);

/* The same, with the statistics of each sample's groups of neighbouring channels. `groups` must divide the channels;
 * with as many groups as channels, this is instance normalisation. */
nde_array *nde_group_norm(nde_scope *s, nde_array *x, int64_t groups, nde_array *weight, nde_array *bias,
                          double epsilon);

/* ---- Positions and losses ---- */

/* Turns pairs (a, b) along the last axis of x into (a * cos - b * sin, b * cos + a * sin).
 *
 * x is (..., steps, depth), and decides the dtype. `cosines` and `sines` are (..., steps, pairs), and their leading
 * axes broadcast to x's. Pair i is elements i and i + pairs, as in Llama, or with `interleaved` 2i and 2i + 1. Those
 * from 2 * pairs on stay as they are. The CPU reads a strided float32 or float64 x in place if its last stride is 1. */
nde_array *nde_rotary_embedding(nde_scope *s, nde_array *x, nde_array *cosines, nde_array *sines, bool interleaved);

typedef int32_t nde_loss_reduction;
enum { NDE_LOSS_MEAN = 0, NDE_LOSS_SUM = 1, NDE_LOSS_UNREDUCED = 2 };

/* -log_softmax(logits) at each label. logits are (batch, classes, ...) or (classes), and the integer labels have that
 * shape without the classes. The share `label_smoothing`, from 0 to 1, of each target is spread over all classes.
 *
 * A label equal to `ignore_index` (PyTorch's is -100) has a loss of 0 and does not count in the mean, which of no
 * labels is NaN. Any other that is negative or too large marks the result and its gradient with NDE_ERROR_INDEX. */
nde_array *nde_cross_entropy(nde_scope *s, nde_array *logits, nde_array *labels, int64_t ignore_index,
                             double label_smoothing, nde_loss_reduction reduction);

#ifdef __cplusplus
}
#endif

#endif

/* Attention as a formula, for devices without the kernel and for gradients. */
#ifndef NDE_SRC_OPS_NN_ATTENTION_H
#define NDE_SRC_OPS_NN_ATTENTION_H

#include "backend/primitives/attention.h"
#include "ops/nn/layers.h"

enum { NDE_Q, NDE_K, NDE_V, NDE_MASK };

typedef struct nde_attention_attributes {
    double scale;
    bool causal;

    /* For a model's own use, on float32 arrays of the CPU. */
    nde_blindness blindness;
    bool steps_lie_first; /* the result is a view of (..., steps, heads, depth), so joining the heads takes no copy */
} nde_attention_attributes;

extern const nde_op nde_attention_op;

/* The inputs are (q, k, v, upstream, [mask]), and the results the gradients of the first three. */
extern const nde_op nde_attention_adjoint_op;

/* That of 1 / sqrt(depth) for NaN. */
double nde_scale_for(double scale, int64_t depth);

/* A few queries at a time, so that their scores take memory linear in the keys. The mask is NULL, or has the scores'
 * shape. The first gives the result, and the second the three gradients. */
nde_array *nde_attend_in_blocks(const nde_application *call, nde_array *mask);
void nde_attend_back_in_blocks(const nde_application *call, nde_array *mask, nde_array **gradients);

/* ---- The parts, which take symbols too ---- */

typedef struct nde_attention_parts {
    nde_array *q, *k, *v; /* without 16-bit floats, and each with q's heads */
    nde_array *heads;     /* that of k for each of q's; NULL if they are known to have as many */
    nde_array *scale, *mask;
    bool causal;
} nde_attention_parts;

nde_attention_parts nde_attention_parts_of(const nde_application *call, nde_array *mask);

/* Something like k or v, as the parts have them; and the way back. */
nde_array *nde_for_each_head(nde_scope *s, const nde_attention_parts *parts, nde_array *x);
nde_array *nde_for_shared_heads(nde_scope *s, const nde_attention_parts *parts, nde_array *like, nde_array *gradient);

/* The softmax, of (..., heads, queries, keys). */
nde_array *nde_attention_weights(nde_scope *s, const nde_attention_parts *parts);

/* x less its weighted mean along the keys. Times the weights, that is the gradient through the softmax. */
nde_array *nde_centred(nde_scope *s, nde_array *weights, nde_array *x);

/* a @ b.T, and a.T @ b. */
nde_array *nde_times_turned(nde_scope *s, nde_array *a, nde_array *b);
nde_array *nde_turned_times(nde_scope *s, nde_array *a, nde_array *b);

#endif

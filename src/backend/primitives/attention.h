/* Attention, on the shape of its result: (batch, heads, queries, the values' depth). The operands are q, k
 * and v, which like the result are float32 with unit stride along their depth, and any mask, of bools or float32. Each
 * has four strides. */
#ifndef NDE_BACKEND_PRIMITIVES_ATTENTION_H
#define NDE_BACKEND_PRIMITIVES_ATTENTION_H

#include "backend/primitive.h"

/* What a query gives that sees nothing, and one that has a NaN among its scores. In the last, the zeros are its
 * weights, so a NaN among the values still shows. */
typedef enum { NDE_ZEROS_IF_BLIND, NDE_NAN_FOR_BOTH, NDE_ZEROS_FOR_BOTH } nde_blindness;

typedef struct nde_attending {
    int64_t keys, depth;
    int64_t group; /* of heads that share one of k and v */
    double scale;
    bool causal;
    nde_blindness blindness;
} nde_attending;

extern const nde_primitive nde_attention_primitive;
nde_kernel nde_cpu_attention;

/* Its gradients, on the same shape. The result's gradient comes before the mask, and the results, which are row-major,
 * are those of q, k and v. */
extern const nde_primitive nde_attention_back_primitive;
nde_kernel nde_cpu_attention_back;

#endif

/* Linear layers and attention. The 16-bit floats add up in float32. */
#ifndef NDENGINE_LAYERS_H
#define NDENGINE_LAYERS_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* x @ w.T + bias, for x of (..., in), w of (out, in) or from nde_pack, and a bias of (out) or NULL. The result has the
 * promoted dtype of x and w, which must be a float. On the CPU, 16-bit weights are read where they lie. */
nde_array *nde_linear(nde_scope *s, nde_array *x, nde_array *w, nde_array *bias);

/* Weights of (out, in) that are used many times, laid out for nde_linear. The handle has w's shape and dtype, but no
 * other operator takes it, and later writes to w do not change it. It is on w's device, and gets no gradient.
 *
 * With `bits` 0 the values stay as they are. With 8 or 4, each 32 along a row share a scale, and take 8.5 or 4.5 bits
 * each. On normal weights a product is then off by about 0.5% or 8%. A block with a NaN or an infinity becomes NaN.
 * The CPU rounds each 32 of x too, to 16 or 8 bits, so a row of x with a NaN or an infinity gives NaN throughout.
 * float64 weights are NDE_ERROR_DTYPE. */
nde_array *nde_pack(nde_scope *s, nde_array *w, int32_t bits);

/* The weights that a packed handle stands for, in float32. */
nde_array *nde_unpack(nde_scope *s, nde_array *packed);

/* nde_take on axis 0 of those, which reads only the rows that it gives. So one packed matrix can be both a language
 * model's embedding and its output layer. */
nde_array *nde_unpack_rows(nde_scope *s, nde_array *packed, nde_array *indices);

/* softmax(q @ k.T * scale + mask) @ v, on (..., heads, steps, depth), in memory linear in the steps. A scale of NAN
 * means 1 / sqrt(depth). k and v may have fewer heads, of which each serves a group of neighbouring ones, and v another
 * depth.
 *
 * `mask` is NULL, or broadcasts to (..., heads, queries, keys). A true bool is seen, and a float is added. With
 * `causal`, the last query sees all keys, and each before it one fewer. A query that sees nothing gives zeros. */
nde_array *nde_attention(nde_scope *s, nde_array *q, nde_array *k, nde_array *v, nde_array *mask, bool causal,
                         double scale);

#ifdef __cplusplus
}
#endif

#endif

/* Padding up to three neighbouring axes, in any dtype. */
#ifndef NDE_BACKEND_PRIMITIVES_PAD_H
#define NDE_BACKEND_PRIMITIVES_PAD_H

#include "backend/primitive.h"

#include <ndengine/images.h>

enum { NDE_PADDED_AXES = 3 };

typedef struct nde_padding {
    int64_t in[NDE_PADDED_AXES], before[NDE_PADDED_AXES];
    nde_pad_mode mode;
} nde_padding;

/* The element of an axis of n that position i repeats, or -1 for the constant. */
static inline int64_t nde_padding_source(nde_pad_mode mode, int64_t n, int64_t i)
{
    if (i >= 0 && i < n)
        return i;
    if (mode == NDE_PAD_CONSTANT)
        return -1;
    if (mode == NDE_PAD_EDGE || n == 1)
        return i < 0 ? 0 : n - 1;
    const int64_t period = mode == NDE_PAD_WRAP ? n : mode == NDE_PAD_REFLECT ? 2 * n - 2 : 2 * n;
    const int64_t rest = i > -period && i < period ? i : i % period, phase = rest < 0 ? rest + period : rest;
    return phase < n ? phase : period - phase - (mode == NDE_PAD_SYMMETRIC);
}

/* The shape is the result's, as (the axes before, the three, the axes after). The operands are x, which is packed and
 * not empty, and for a constant its value, in x's dtype. */
extern const nde_primitive nde_pad_primitive;
nde_kernel nde_cpu_pad;

#endif

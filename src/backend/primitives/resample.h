/* Resampling the last two axes by tables of taps. */
#ifndef NDE_BACKEND_PRIMITIVES_RESAMPLE_H
#define NDE_BACKEND_PRIMITIVES_RESAMPLE_H

#include "backend/primitive.h"

/* For the rows, and then for the columns. */
typedef struct nde_resampling {
    int64_t in[2], n_taps[2];
} nde_resampling;

/* The shape is the result's: (planes, rows, columns), of which the last fits int32 in x too. The operands are packed:
 * x, the two tables of int64 indices as (taps, out), and then the two of float32 weights. With weights x is float32,
 * and a weight of 0 hides even a NaN. Without, there is one tap, and x has any dtype of 4 bytes. */
extern const nde_primitive nde_resample_primitive;
nde_kernel nde_cpu_resample;

#endif

/* Rotary embedding, of float32 or float64 values. */
#ifndef NDE_BACKEND_PRIMITIVES_ROTATE_H
#define NDE_BACKEND_PRIMITIVES_ROTATE_H

#include "backend/primitive.h"

typedef struct nde_rotating {
    int64_t pairs;
    bool interleaved;
} nde_rotating;

/* The shape is that of x and of the row-major `out`. The operands are x, the cosines and the sines, with any strides
 * between rows. Each row is contiguous, and those of the last two have `pairs` elements. */
extern const nde_primitive nde_rotate_primitive;
nde_kernel nde_cpu_rotate;

#endif

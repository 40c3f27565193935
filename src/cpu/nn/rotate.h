/* The innermost loops of rotary embedding. */
#ifndef NDE_CPU_NN_ROTATE_H
#define NDE_CPU_NN_ROTATE_H

#include "cpu/simd/loops.h"

typedef void (*nde_rotate_loop)(void *out, const void *x, const void *cosines, const void *sines, int64_t pairs);

/* One row, for float32 and float64. */
typedef struct nde_rotate_loops {
    nde_rotate_loop halves[2], interleaved[2];
} nde_rotate_loops;

NDE_DECLARE_LOOPS(nde_rotate_loops, nde_rotate_loops);

#endif

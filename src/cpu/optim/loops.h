/* The innermost loops of an optimiser's step. */
#ifndef NDE_CPU_OPTIM_LOOPS_H
#define NDE_CPU_OPTIM_LOOPS_H

#include "backend/primitives/update.h"
#include "cpu/simd/loops.h"

/* `state` points into the first plane. */
typedef void (*nde_update_loop)(const nde_updating *updating, void *parameter, void *state, const void *gradient,
                                int64_t count);

typedef struct nde_update_loops {
    nde_update_loop update[2][NDE_MOST_MOMENTS + 1]; /* for float32 and float64, by the number of moments */
    void (*add[NDE_N_DTYPES])(double *sums, const void *values, int64_t count);
} nde_update_loops;

NDE_DECLARE_LOOPS(nde_update_loops, nde_update_loops);

#endif

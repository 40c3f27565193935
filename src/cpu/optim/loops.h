/* The innermost loops of an optimiser's step. */
#ifndef NDE_CPU_OPTIM_LOOPS_H
#define NDE_CPU_OPTIM_LOOPS_H

#include "backend/primitives/update.h"
#include "cpu/simd/loops.h"

typedef struct nde_update_family {
    /* By the number of moments. `state` points into the first plane, and the gradient has the state's dtype. */
    void (*update[NDE_MOST_MOMENTS + 1])(const nde_updating *updating, void *parameter, void *state,
                                         const void *gradient, int64_t count);
    /* These two take the parameter's dtype; the second gives the state's. */
    void (*add)(double *sums, const void *values, int64_t count);
    void (*widen)(void *out, const void *values, int64_t count);
} nde_update_family;

typedef struct nde_update_loops {
    const nde_update_family *of[NDE_N_DTYPES]; /* by the parameter's */
} nde_update_loops;

NDE_DECLARE_LOOPS(nde_update_loops, nde_update_loops);

#endif

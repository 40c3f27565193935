/* The innermost loops of element-wise work. */
#ifndef NDE_CPU_MAP_LOOPS_H
#define NDE_CPU_MAP_LOOPS_H

#include "cpu/simd/loops.h"

typedef struct nde_step_loops {
    nde_step_loop arithmetic[NDE_N_STEP_KINDS][NDE_N_DTYPES]; /* by the inputs' dtype */
    nde_step_loop where[9];                                   /* by element size */
} nde_step_loops;

/* For some steps, a loop whose `b` is a single element. */
typedef struct nde_constant_loops {
    nde_step_loop arithmetic[NDE_N_STEP_KINDS][NDE_N_DTYPES];
} nde_constant_loops;

/* second(first(a, b), c), or with c on the left. Indexed by: float32 or float64; add, subtract or multiply first; those
 * or divide second; c's side; whether c is a single element; whether b is. NULL if there are none. */
typedef struct nde_pair_loops {
    const nde_step_loop *all;
    /* One of the four steps, whose a is a single element. By dtype, step, and whether b is one too. */
    const nde_step_loop *from_single;
} nde_pair_loops;

NDE_DECLARE_LOOPS(nde_step_loops, nde_step_loops);
NDE_DECLARE_LOOPS(nde_constant_loops, nde_constant_loops);
NDE_DECLARE_LOOPS(nde_pair_loops, nde_pair_loops);

#endif

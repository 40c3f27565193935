/* The two primitives that every program has, since arrays are filled, copied and read through them. */
#ifndef NDE_BACKEND_PRIMITIVES_MAP_H
#define NDE_BACKEND_PRIMITIVES_MAP_H

#include "backend/primitive.h"

/* out = program(operands). */
extern const nde_primitive nde_map_primitive;
nde_kernel nde_cpu_map, nde_cuda_map;

/* Copies contiguous elements between a GPU and the host, or from another GPU. */
extern const nde_primitive nde_transfer_primitive;
nde_kernel nde_cuda_transfer;

static inline bool nde_call_is_constant(const nde_call *call)
{
    return call->primitive->is_map && call->program.n_steps == 1 && call->n_operands == 0;
}

static inline bool nde_call_writes_zeros(const nde_call *call)
{
    return nde_call_is_constant(call) && call->program.steps[0].constant.bits == 0;
}

#endif

/* The int64 positions of the first `count` true elements of a contiguous vector of bools, which has as many. */
#ifndef NDE_BACKEND_PRIMITIVES_SELECT_H
#define NDE_BACKEND_PRIMITIVES_SELECT_H

#include "backend/primitive.h"

typedef struct nde_selecting {
    int64_t count;
} nde_selecting;

static inline const nde_selecting *nde_selecting_of(const nde_call *call)
{
    return NDE_PARAMETERS(call, nde_selecting);
}

extern const nde_primitive nde_select_primitive;
nde_kernel nde_cpu_select, nde_cuda_select;

#endif

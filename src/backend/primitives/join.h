/* Each row of the row-major matrix `out` is the operands' rows, end to end. All have one dtype. */
#ifndef NDE_BACKEND_PRIMITIVES_JOIN_H
#define NDE_BACKEND_PRIMITIVES_JOIN_H

#include "backend/primitive.h"

enum { NDE_LONGEST_JOINED_ROW = 4096 }; /* in bytes */

typedef struct nde_joining {
    int16_t widths[NDE_MAX_OPERANDS];
} nde_joining;

static inline const nde_joining *nde_joining_of(const nde_call *call)
{
    return NDE_PARAMETERS(call, nde_joining);
}

extern const nde_primitive nde_join_primitive;
nde_kernel nde_cpu_join;

#endif

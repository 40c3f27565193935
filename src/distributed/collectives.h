/* The collectives as parts of a larger call. */
#ifndef NDE_DISTRIBUTED_COLLECTIVES_H
#define NDE_DISTRIBUTED_COLLECTIVES_H

#include <ndengine/distributed.h>
#include <string.h>

typedef struct nde_caller {
    nde_scope *scope;
    nde_group *group;
    const char *call;
    uint64_t context; /* a hash of what the ranks must have in common, beyond the array's shape and dtype */
} nde_caller;

static inline void nde_add_to_context(nde_caller *caller, double fact)
{
    uint64_t bits;
    memcpy(&bits, &fact, sizeof bits);
    bits = (caller->context ^ bits) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    caller->context = bits ^ bits >> 32;
}

nde_array *nde_all_reduce_for(const nde_caller *caller, nde_array *x, nde_reduce_op op);
nde_array *nde_broadcast_for(const nde_caller *caller, nde_array *x, int32_t root);
nde_array *nde_all_gather_for(const nde_caller *caller, nde_array *x);
nde_status nde_barrier_for(const nde_caller *caller);

#endif

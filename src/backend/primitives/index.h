/* Gathers and scatters. */
#ifndef NDE_BACKEND_PRIMITIVES_INDEX_H
#define NDE_BACKEND_PRIMITIVES_INDEX_H

#include "backend/primitive.h"

/* NaN is the larger. */
typedef enum { NDE_REPLACE, NDE_ADD_TO, NDE_KEEP_LARGER } nde_combination;

/* Negative int64 indices count from the end, and uint64 ones do not. */
typedef struct nde_indexing {
    int64_t extent, stride;
    int32_t along; /* a scatter's axis of stride 0 */
    nde_combination combination;

    /* For nde_index_error. */
    int32_t axis;
    bool shows_sign;
    nde_status status;
    const char *complaint; /* static */
} nde_indexing;

static inline const nde_indexing *nde_indexing_of(const nde_call *call)
{
    return NDE_PARAMETERS(call, nde_indexing);
}

/* out = operands[0], moved along by operands[1] (int64 or uint64) times the stride. `out` is row-major. */
extern const nde_primitive nde_gather_primitive;
nde_kernel nde_cpu_gather, nde_cuda_gather;

/* The reverse: operands[0] goes to `out`, moved along by operands[1] times the stride. `out` has stride 0 on one axis,
 * the only one along which elements can meet, and they are combined in its order. If any index is bad, nothing is
 * written. Only NDE_REPLACE takes the 16-bit floats, and bools take it and NDE_KEEP_LARGER. */
extern const nde_primitive nde_scatter_primitive;
nde_kernel nde_cpu_scatter, nde_cuda_scatter;

struct nde_index_check {
    void *pending; /* the back end's; NULL if there is nothing to hear */
    nde_indexing indexing;
};

/* The error of a gather or scatter that met `index`: the bad one that comes first in the indices' memory. */
nde_status nde_index_error(nde_error *error, const nde_indexing *indexing, uint64_t index);

#endif

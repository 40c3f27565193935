/* Running totals along the middle of three axes, in float64 or 64-bit integers, in an order that follows from the
 * shape alone. Both views are row-major. float32 and float64 keep their dtype; bool, int32 and int64 give int64, and
 * uint64 keeps its own. */
#ifndef NDE_BACKEND_PRIMITIVES_SCAN_H
#define NDE_BACKEND_PRIMITIVES_SCAN_H

#include "backend/primitives/reduce.h"

typedef struct nde_scanning {
    nde_reduction kind; /* NDE_SUM or NDE_PROD */
} nde_scanning;

static inline const nde_scanning *nde_scanning_of(const nde_call *call)
{
    return NDE_PARAMETERS(call, nde_scanning);
}

extern const nde_primitive nde_scan_primitive;
nde_kernel nde_cpu_scan, nde_cuda_scan;

#endif

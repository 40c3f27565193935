/* Sorting and searching, for any dtype but the 16-bit floats. NaN is the largest, and -0 equals 0. */
#ifndef NDE_BACKEND_PRIMITIVES_SORT_H
#define NDE_BACKEND_PRIMITIVES_SORT_H

#include "backend/primitive.h"

typedef struct nde_sorting {
    bool descending, gives_positions;
    int64_t kept;
} nde_sorting;

static inline const nde_sorting *nde_sorting_of(const nde_call *call)
{
    return NDE_PARAMETERS(call, nde_sorting);
}

/* A stable sort of each row of a row-major matrix. The row-major `out` gets the first `kept` elements of each row, or
 * their int64 positions. With positions, a further result gets the elements. */
extern const nde_primitive nde_sort_primitive;
nde_kernel nde_cpu_sort, nde_cuda_sort;

typedef struct nde_searching {
    int64_t extent;
    bool after_equals;
} nde_searching;

static inline const nde_searching *nde_searching_of(const nde_call *call)
{
    return NDE_PARAMETERS(call, nde_searching);
}

/* For each element of the contiguous vector operands[0], its int64 place among the `extent` contiguous and ascending
 * elements of operands[1]. Both have one dtype. */
extern const nde_primitive nde_search_primitive;
nde_kernel nde_cpu_search, nde_cuda_search;

#endif

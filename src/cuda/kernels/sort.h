/* Sorting rows, as one part of a primitive. */
#ifndef NDE_CUDA_KERNELS_SORT_H
#define NDE_CUDA_KERNELS_SORT_H

#include "backend/primitives/sort.h"
#include "cuda/kernels/sort.cuh"
#include "cuda/runtime/passes.h"

nde_ordering nde_ordering_of(nde_dtype dtype, bool descending);

/* Without the lock. Keys that fit 32 bits share a word with their positions, which halves the traffic. */
const nde_module *nde_sort_module(nde_cuda *cuda, bool has_narrow_keys, int64_t length, nde_error *error);

/* The caller gives the rows, their length, how much is kept, the ordering, the elements and the results. */
void nde_sort_rows(nde_passes *passes, const nde_module *module, nde_sort_numbers numbers);

#endif

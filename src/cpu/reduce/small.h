/* For small reductions, which skip all planning. */
#ifndef NDE_CPU_REDUCE_SMALL_H
#define NDE_CPU_REDUCE_SMALL_H

#include "backend/primitives/reduce.h"

/* Folds one line of packed elements, at least NDE_SHORTEST_LINE and at most NDE_LONGEST_LINE, to the bits that the
 * primitive would give. */
enum { NDE_SHORTEST_LINE = 16, NDE_LONGEST_LINE = 2048 };
void nde_cpu_fold_line(const nde_backend *backend, const nde_folding *folding, void *out, nde_dtype out_dtype,
                       const void *x, nde_dtype dtype, int64_t count);

#endif

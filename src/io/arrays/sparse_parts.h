/* A sparse array as the dense ones that a file has. */
#ifndef NDE_IO_ARRAYS_SPARSE_PARTS_H
#define NDE_IO_ARRAYS_SPARSE_PARTS_H

#include "io/stream/fault.h"
#include "ops/sparse/sparse.h"

typedef struct nde_sparse_parts {
    nde_sparse_layout layout;
    int32_t row_axes; /* of CSR: how many of the first axes count the rows. With 0, no extent costs memory. */
    nde_array *at[NDE_MOST_PARTS];
} nde_sparse_parts;

/* The entries as they lie, so that sums over them keep their order. Errors stay in the scope. */
nde_sparse_parts nde_parts_as_they_lie(nde_scope *s, nde_array *x);

/* With indices of int64 that ascend and never repeat. x is row-sparse, or else a matrix, which gives CSR.
 * A matrix without entries has no starts either, as in MXNet. */
nde_sparse_parts nde_parts_in_order(nde_scope *s, nde_array *x);

/* Waits for the check of the structure. On failure the scope holds no error, but may hold temporaries. */
nde_array *nde_from_parts(nde_scope *s, const nde_sparse_parts *parts, const int64_t *shape, int32_t ndim,
                          nde_file_fault *fault);

#endif

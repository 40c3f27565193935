/* Sparse arrays from forms that the library has no layout for. Each gives CSR, in time and memory that follow the
 * entries and not the shape. Indices are int64, and nothing in them is trusted. Errors stay in the scope. */
#ifndef NDE_IO_ARRAYS_SPARSE_FORMS_H
#define NDE_IO_ARRAYS_SPARSE_FORMS_H

#include <ndengine/types.h>

/* `coordinates` has a vector for each axis. */
nde_array *nde_sparse_from_coordinates(nde_scope *s, nde_array *const *coordinates, nde_array *values,
                                       const int64_t *shape, int32_t ndim);

/* CSR whose entries are matrices of one shape: `blocks` has rank 3. */
nde_array *nde_sparse_from_blocks(nde_scope *s, nde_array *starts, nde_array *indices, nde_array *blocks,
                                  const int64_t shape[2]);

/* diagonals[k, j] is the element at (j - offsets[k], j), if there is one. Zeros are padding, and give no entry. */
nde_array *nde_sparse_from_diagonals(nde_scope *s, nde_array *offsets, nde_array *diagonals, const int64_t shape[2]);

#endif

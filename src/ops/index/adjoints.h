/* The reverse of each way to index, for gradients. */
#ifndef NDE_OPS_INDEX_ADJOINTS_H
#define NDE_OPS_INDEX_ADJOINTS_H

#include "ops/core/op.h"

#include <ndengine/indexing.h>

/* Zeros in the shape of `like`, to which `values` are added at the indices. */
nde_array *nde_take_adjoint(nde_scope *s, nde_array *like, nde_array *indices, nde_array *values, int64_t axis);
nde_array *nde_take_along_axis_adjoint(nde_scope *s, nde_array *like, nde_array *indices, nde_array *values,
                                       int64_t axis);
nde_array *nde_getitem_adjoint(nde_scope *s, nde_array *like, const nde_index *items, int32_t count, nde_array *values);

/* The same, but added to a copy of x. */
nde_array *nde_added_at(nde_scope *s, nde_array *x, const nde_index *items, int32_t count, nde_array *values);

/* The index that takes `item` on one axis. Returns the number of its items. */
int32_t nde_index_on_axis(nde_index *items, int32_t axis, nde_index item);

extern const nde_op nde_getitem_op, nde_getitem_adjoint_op, nde_added_at_op, nde_take_adjoint_op,
    nde_take_along_axis_adjoint_op;

#endif

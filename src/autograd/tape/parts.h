/* Going back through a view, and through a write to one. Both add to the array that has been gathered for the base, so
 * a loop over an array's parts takes time for each part alone. An adjoint is NULL if that gradient is not wanted. */
#ifndef NDE_AUTOGRAD_TAPE_PARTS_H
#define NDE_AUTOGRAD_TAPE_PARTS_H

#include "autograd/pullback.h"
#include "autograd/tape/node.h"

void nde_back_through_view(nde_scope *s, const nde_tape_node *view, nde_adjoint *own, nde_adjoint *base);
void nde_back_through_write(nde_scope *s, const nde_tape_node *write, nde_adjoint *own, nde_adjoint *before,
                            nde_adjoint *written);

/* Makes the sum of the terms a dense array that nothing else holds, in the value's shape, and lends that. Without any
 * it is zeros of `dtype`. */
nde_array *nde_private_total(nde_scope *s, nde_terms *terms, const nde_tape_value *value, nde_dtype dtype);

#endif

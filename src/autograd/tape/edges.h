/* From a handle to its tape, and back.
 *
 * Making a view records nothing. When one is used, its strides say how it lies in its history's base, whose latest node
 * gets a view node after it. So a view that was made before a write needs no mending. */
#ifndef NDE_AUTOGRAD_TAPE_EDGES_H
#define NDE_AUTOGRAD_TAPE_EDGES_H

#include "autograd/tape/node.h"

/* With a reference to the node. None if `a` is not tracked, and on an error. */
nde_edge nde_edge_of(nde_scope *s, const nde_array *a);

static inline void nde_link_value(nde_tape_value *value, nde_edge edge)
{
    value->from = edge.node;
    value->from_result = edge.result;
}

/* a's elements under a handle whose history is that edge, which may be none. It is `a` itself if the scope alone has
 * that. Borrows the edge, and passes NULL on. */
nde_array *nde_tracked_as(nde_scope *s, nde_array *a, nde_edge edge);

/* Gives x a new history that starts at the leaf. Takes the reference, unless it fails. */
bool nde_begin_at_leaf(nde_scope *s, nde_array *x, nde_tape_node *leaf);

/* A recorded write, under the claim on dst's storage. Beginning it takes the reference to what is written, and all the
 * memory that it needs; NULL on an error. Ending it changes dst's history if the scope has no error. */
nde_tape_node *nde_begin_write(nde_scope *s, nde_array *dst, const nde_array *written, nde_edge edge);
void nde_end_write(nde_scope *s, nde_array *dst, nde_tape_node *write);

#endif

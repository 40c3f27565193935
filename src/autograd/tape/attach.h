/* What a backward pass does with a leaf, and what an optimiser asks of it. */
#ifndef NDE_AUTOGRAD_TAPE_ATTACH_H
#define NDE_AUTOGRAD_TAPE_ATTACH_H

#include "autograd/tape/node.h"

/* Changes with each gradient that an array is given. `last_pass` is 0 until a backward pass has reached it. */
typedef struct nde_grad_version {
    int64_t last_pass, n_replacements;
} nde_grad_version;

nde_grad_version nde_grad_version_of(const nde_array *x);

uint32_t nde_leaf_flags(const nde_tape_node *leaf);

/* Stores or adds a gradient that nothing else holds, starts the work on it, and calls any hook. Passes over NULL. */
void nde_deliver_gradient(nde_scope *s, nde_tape_node *leaf, nde_array *gradient);

/* For a pass that has ended half way. */
void nde_fail_leaf(nde_tape_node *leaf, nde_status status);

#endif

/* Putting an array into a node, and having it back as it was. Each function leaves any error in the scope. */
#ifndef NDE_AUTOGRAD_TAPE_VALUES_H
#define NDE_AUTOGRAD_TAPE_VALUES_H

#include "autograd/tape/node.h"

/* Gives one of the node's values its shape and the like, from the node's room. */
nde_tape_value *nde_place_value(nde_tape_node *node, int32_t position, nde_placement placement, nde_dtype dtype,
                                nde_device *device);

/* The same from an array, whose elements are kept too if `is_read`. */
nde_tape_value *nde_keep_value(nde_scope *s, nde_tape_node *node, int32_t position, nde_array *a, bool is_read);

/* A handle on the kept elements, which may be the value's own and so only lent; NULL if there are none. The handle is
 * on the live storage until that is written, so it is right only while nde_has_moved is false. */
nde_array *nde_kept_array(nde_scope *s, const nde_tape_value *value);

static inline bool nde_has_moved(const nde_tape_value *value, const nde_array *a)
{
    return value->saved && atomic_load_explicit(&value->saved->has_moved, memory_order_acquire) &&
           value->saved->storage != a->storage;
}

/* A constant on a device. */
nde_array *nde_filled(nde_scope *s, double number, nde_device *device, nde_dtype dtype, const int64_t *shape,
                      int32_t ndim);

/* Whether `a` is row-major and writable, and has a storage to itself that only `n_holders` references to it lead to. */
bool nde_is_private(const nde_array *a, int64_t n_holders);

#endif

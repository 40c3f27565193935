/* How a view lies within its base. */
#ifndef NDE_AUTOGRAD_TAPE_PLACEMENT_H
#define NDE_AUTOGRAD_TAPE_PLACEMENT_H

#include "autograd/tape/node.h"

static inline bool nde_same_placement(nde_placement a, nde_placement b)
{
    if (a.ndim != b.ndim || a.offset != b.offset)
        return false;
    for (int32_t axis = 0; axis < a.ndim; axis++)
        if (a.shape[axis] != b.shape[axis] || (a.shape[axis] > 1 && a.strides[axis] != b.strides[axis]))
            return false;
    return true;
}

int64_t nde_placed_size(nde_placement placement);
bool nde_is_row_major(nde_placement placement);

/* The axes from the longest stride to the shortest. */
void nde_axes_by_stride(nde_placement placement, int64_t *order);

/* Whether two indices may name one element. */
bool nde_may_repeat_elements(nde_placement placement);

/* The number of elements from its lowest offset, which is stored, to its highest. It must not be empty. */
int64_t nde_span_of(nde_placement placement, int64_t *lowest);

/* A view of `memory`, whose first element stands for the offset `lowest`. Passes NULL on. */
nde_array *nde_placed_in(nde_scope *s, const nde_array *memory, int64_t lowest, nde_placement placement);

#endif

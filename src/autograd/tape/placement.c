#include "autograd/tape/placement.h"

#include <stdlib.h>

int64_t nde_placed_size(nde_placement placement)
{
    int64_t size = 1;
    for (int32_t axis = 0; axis < placement.ndim; axis++)
        size *= placement.shape[axis];
    return size;
}

bool nde_is_row_major(nde_placement placement)
{
    int64_t stride = 1;
    for (int32_t axis = placement.ndim - 1; axis >= 0; axis--) {
        if (placement.shape[axis] != 1 && placement.strides[axis] != stride)
            return false;
        stride *= placement.shape[axis];
    }
    return true;
}

void nde_axes_by_stride(nde_placement placement, int64_t *order)
{
    for (int32_t axis = 0; axis < placement.ndim; axis++) {
        int32_t at = axis;
        for (; at > 0 && llabs(placement.strides[order[at - 1]]) < llabs(placement.strides[axis]); at--)
            order[at] = order[at - 1];
        order[at] = axis;
    }
}

bool nde_may_repeat_elements(nde_placement placement)
{
    if (nde_is_row_major(placement) || nde_placed_size(placement) == 0)
        return false;
    int64_t order[NDE_MAX_NDIM] = {0}, reach = 0;
    nde_axes_by_stride(placement, order);
    for (int32_t i = placement.ndim - 1; i >= 0; i--) {
        const int64_t extent = placement.shape[order[i]], stride = llabs(placement.strides[order[i]]);
        if (extent > 1 && stride <= reach)
            return true;
        reach += (extent - 1) * stride;
    }
    return false;
}

int64_t nde_span_of(nde_placement placement, int64_t *lowest)
{
    int64_t span = 1;
    *lowest = placement.offset;
    for (int32_t axis = 0; axis < placement.ndim; axis++) {
        const int64_t length = placement.strides[axis] * (placement.shape[axis] - 1);
        span += llabs(length);
        *lowest += length < 0 ? length : 0;
    }
    return span;
}

nde_array *nde_placed_in(nde_scope *s, const nde_array *memory, int64_t lowest, nde_placement placement)
{
    nde_array *view =
        memory && nde_scope_is_ok(s) ? nde_array_view(s, "backward", memory, placement.shape, placement.ndim) : NULL;
    for (int32_t axis = 0; view && axis < placement.ndim; axis++)
        view->strides[axis] = placement.strides[axis];
    if (view)
        view->offset += placement.offset - lowest;
    return view;
}

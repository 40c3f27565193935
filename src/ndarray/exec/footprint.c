#include "ndarray/exec/footprint.h"

#include "base/integers.h"

static void insert_axis(nde_footprint *footprint, int64_t extent, int64_t step)
{
    int32_t at = footprint->ndim++;
    for (; at > 0 && footprint->axes[at - 1].step > step; at--)
        footprint->axes[at] = footprint->axes[at - 1];
    footprint->axes[at].extent = extent;
    footprint->axes[at].step = step;
}

bool nde_footprint_of(nde_footprint *footprint, int64_t itemsize, int64_t offset, const int64_t *shape,
                      const int64_t *strides, int32_t ndim)
{
    nde_footprint_of_run(footprint, offset * itemsize, itemsize);
    for (int32_t axis = 0; axis < ndim; axis++) {
        if (shape[axis] == 1 || strides[axis] == 0)
            continue;
        if (strides[axis] == INT64_MIN)
            return false;
        int64_t step = nde_saturating_product(nde_magnitude(strides[axis]), itemsize);
        int64_t reach = nde_saturating_product(step, shape[axis] - 1);
        footprint->span = nde_saturating_sum(footprint->span, reach);
        if (footprint->span == INT64_MAX)
            return false;
        footprint->start -= strides[axis] < 0 ? reach : 0;
        insert_axis(footprint, shape[axis], step);
    }
    /* Runs are distinct if each axis steps over all that the smaller ones cover. */
    int64_t covered = itemsize;
    for (int32_t i = 0; i < footprint->ndim; i++) {
        footprint->may_repeat |= footprint->axes[i].step < covered;
        covered += footprint->axes[i].step * (footprint->axes[i].extent - 1);
    }
    return true;
}

#include "backend/layout.h"

#include "base/integers.h"

void nde_axis_of_call(nde_axis *out, const nde_call *call, int32_t axis)
{
    out->extent = call->shape[axis];
    out->strides[NDE_OUT] = call->out.strides[axis];
    for (int32_t i = 0; i < call->n_operands; i++)
        out->strides[i + 1] = call->operands[i].strides[axis];
}

int64_t nde_axis_reach(const nde_axis *axis, int32_t n_views)
{
    int64_t reach = 0;
    for (int32_t view = 1; view < n_views; view++)
        reach = nde_saturating_sum(reach, nde_magnitude(axis->strides[view]));
    return reach;
}

void nde_layout_of_call(nde_layout *layout, const nde_call *call, uint64_t mask)
{
    layout->ndim = 0;
    layout->n_views = call->n_operands + 1;
    for (int32_t axis = 0; axis < call->ndim; axis++)
        if ((mask >> axis & 1) && call->shape[axis] != 1)
            nde_axis_of_call(&layout->axes[layout->ndim++], call, axis);
}

static int64_t sort_key(const nde_layout *layout, int32_t axis, bool by_output)
{
    const nde_axis *a = &layout->axes[axis];
    return by_output ? nde_magnitude(a->strides[NDE_OUT]) : nde_axis_reach(a, layout->n_views);
}

static void sort(nde_layout *layout, bool by_output)
{
    for (int32_t next = 1; next < layout->ndim; next++) {
        for (int32_t i = next; i > 0 && sort_key(layout, i - 1, by_output) < sort_key(layout, i, by_output); i--) {
            nde_axis moved = layout->axes[i];
            layout->axes[i] = layout->axes[i - 1];
            layout->axes[i - 1] = moved;
        }
    }
}

void nde_layout_sort_by_output(nde_layout *layout)
{
    sort(layout, true);
}

void nde_layout_sort_by_operands(nde_layout *layout)
{
    sort(layout, false);
}

static bool continues(const nde_axis *outer, const nde_axis *inner, int32_t n_views)
{
    for (int32_t view = 0; view < n_views; view++)
        if ((uint64_t)outer->strides[view] != (uint64_t)inner->strides[view] * (uint64_t)inner->extent)
            return false;
    return true;
}

void nde_layout_merge(nde_layout *layout)
{
    if (layout->ndim < 2)
        return;
    int32_t last = 0;
    for (int32_t next = 1; next < layout->ndim; next++) {
        int64_t extent = layout->axes[next].extent;
        if (continues(&layout->axes[last], &layout->axes[next], layout->n_views))
            extent *= layout->axes[last].extent;
        else
            last++;
        layout->axes[last] = layout->axes[next];
        layout->axes[last].extent = extent;
    }
    layout->ndim = last + 1;
}

void nde_layout_remove(nde_layout *layout, int32_t axis, nde_axis *removed)
{
    if (axis < 0) {
        *removed = (nde_axis){.extent = 1};
        return;
    }
    *removed = layout->axes[axis];
    for (layout->ndim--; axis < layout->ndim; axis++)
        layout->axes[axis] = layout->axes[axis + 1];
}

int32_t nde_layout_longest(const nde_layout *layout)
{
    int32_t longest = layout->ndim - 1;
    for (int32_t axis = longest - 1; axis >= 0; axis--)
        if (layout->axes[axis].extent > layout->axes[longest].extent)
            longest = axis;
    return longest;
}

void nde_layout_append_blocks(nde_layout *layout, const nde_axis *axis, int64_t block)
{
    nde_axis *blocks = &layout->axes[layout->ndim++];
    blocks->extent = nde_pieces(axis->extent, block);
    for (int32_t view = 0; view < layout->n_views; view++)
        blocks->strides[view] = blocks->extent > 1 ? axis->strides[view] * block : 0;
}

int64_t nde_layout_size(const nde_layout *layout)
{
    int64_t size = 1;
    for (int32_t axis = 0; axis < layout->ndim; axis++)
        size *= layout->axes[axis].extent;
    return size;
}

void nde_cursor_seek(nde_cursor *cursor, const nde_layout *layout, int64_t position)
{
    for (int32_t view = 0; view < NDE_MAX_VIEWS; view++)
        cursor->offsets[view] = 0;
    for (int32_t axis = layout->ndim - 1; axis >= 0; axis--) {
        const nde_axis *a = &layout->axes[axis];
        cursor->index[axis] = 0;
        if (position == 0)
            continue;
        cursor->index[axis] = position % a->extent;
        position /= a->extent;
        for (int32_t view = 0; view < layout->n_views; view++)
            cursor->offsets[view] += cursor->index[axis] * a->strides[view];
    }
}

void nde_cursor_advance(nde_cursor *cursor, const nde_layout *layout)
{
    for (int32_t axis = layout->ndim - 1; axis >= 0; axis--) {
        const nde_axis *a = &layout->axes[axis];
        int64_t move = cursor->index[axis] + 1 < a->extent ? 1 : -cursor->index[axis];
        cursor->index[axis] += move;
        for (int32_t view = 0; view < layout->n_views; view++)
            cursor->offsets[view] += move * a->strides[view];
        if (move == 1)
            return;
    }
}

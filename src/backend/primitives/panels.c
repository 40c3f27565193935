#include "backend/primitives/panels.h"

/* Rather than panels with fewer elements than this, the longest axis is used. */
enum { SMALL_PANEL = 128 };

/* A reduced last axis this long is the main one. Otherwise the longest is. */
enum { LONG_AXIS = 64 };

static void take_second_axis(nde_layout *layout, int32_t preferred, int64_t first_extent, nde_axis *taken)
{
    bool small = preferred >= 0 && layout->axes[preferred].extent * first_extent < SMALL_PANEL;
    nde_layout_remove(layout, small ? nde_layout_longest(layout) : preferred, taken);
}

static int32_t crossing_or_last_axis(const nde_layout *layout, const nde_axis *cols)
{
    for (int view = 1; view < layout->n_views; view++) {
        if (nde_magnitude(cols->strides[view]) <= 1)
            continue;
        for (int32_t axis = layout->ndim - 1; axis >= 0; axis--)
            if (nde_magnitude(layout->axes[axis].strides[view]) == 1)
                return axis;
    }
    return layout->ndim - 1;
}

void nde_choose_map_panels(nde_layout *others, nde_axis *rows, nde_axis *cols, const nde_call *call)
{
    nde_layout_of_call(others, call, UINT64_MAX);
    nde_layout_sort_by_output(others);
    nde_layout_merge(others);
    nde_layout_remove(others, others->ndim - 1, cols);
    take_second_axis(others, crossing_or_last_axis(others, cols), cols->extent, rows);
}

static bool is_reduced(const nde_call *call, int32_t axis)
{
    return (nde_folding_of(call)->axes >> axis & 1) && call->shape[axis] > 1;
}

nde_main_axis nde_choose_main_axis(const nde_call *call)
{
    nde_main_axis main = {.axis = -1, .extent = 1, .followed_by = 1};
    int32_t last = call->ndim - 1;
    while (last > 0 && call->shape[last] == 1)
        last--;
    for (int32_t axis = 0; axis <= last; axis++) {
        int64_t extent = call->shape[axis];
        if (is_reduced(call, axis) && (extent > main.extent || (axis == last && extent >= LONG_AXIS)))
            main = (nde_main_axis){axis, extent, 1};
        else
            main.followed_by *= extent;
    }
    return main;
}

void nde_choose_reduce_panels(nde_reduce_panels *panels, const nde_call *call, nde_main_axis main, int64_t block)
{
    nde_layout *layout = &panels->blocks;
    panels->position_view = call->n_operands + 1;
    panels->n_partials = nde_pieces(main.extent, block);
    panels->n_results = 1;
    for (int32_t axis = 0; axis < call->ndim; axis++)
        panels->n_results *= is_reduced(call, axis) ? 1 : call->shape[axis];

    nde_layout_of_call(layout, call, UINT64_MAX);
    int32_t at = layout->ndim, main_at = -1;
    int64_t position_stride = nde_reduction_finds_position(nde_folding_of(call)->kind);
    for (int32_t axis = call->ndim - 1; axis >= 0; axis--) {
        if (call->shape[axis] == 1)
            continue;
        nde_axis *a = &layout->axes[--at];
        a->strides[panels->position_view] = is_reduced(call, axis) ? position_stride : 0;
        position_stride *= is_reduced(call, axis) ? a->extent : 1;
        if (axis == main.axis) {
            main_at = at;
        } else if (is_reduced(call, axis)) {
            a->strides[NDE_OUT] = panels->n_partials * panels->n_results;
            panels->n_partials *= a->extent;
        }
    }
    nde_layout_remove(layout, main_at, &panels->main);
    nde_layout_sort_by_operands(layout);
    layout->n_views++;
    nde_layout_merge(layout);
    take_second_axis(layout, layout->ndim - 1, nde_lesser(block, main.extent), &panels->side);
}

void nde_cut_reduce_panels(nde_reduce_panels *panels, int64_t side_block, int64_t block)
{
    nde_layout *layout = &panels->blocks;
    nde_layout_append_blocks(layout, &panels->side, side_block);
    nde_layout_append_blocks(layout, &panels->main, block);
    layout->axes[layout->ndim - 1].strides[NDE_OUT] = panels->n_results;
}

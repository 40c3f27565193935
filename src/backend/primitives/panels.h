/* How a map or a reduction is cut into two-dimensional panels. Back ends choose only the sizes. */
#ifndef NDE_BACKEND_PRIMITIVES_PANELS_H
#define NDE_BACKEND_PRIMITIVES_PANELS_H

#include "backend/layout.h"
#include "backend/primitives/map.h"
#include "backend/primitives/reduce.h"
#include "base/integers.h"

/* The columns are the output's densest axis. The rows are the axis that a transposed operand runs along,
 * or else the next densest. `others` gets the rest. */
void nde_choose_map_panels(nde_layout *others, nde_axis *rows, nde_axis *cols, const nde_call *call);

/* Whether a view is transposed in a panel. */
static inline bool nde_runs_down_columns(const nde_axis *rows, const nde_axis *cols, int view)
{
    return nde_magnitude(rows->strides[view]) == 1 && nde_magnitude(cols->strides[view]) > 1;
}

/* A reduction's order must come from its shape and axes alone. So one reduced axis, the main one, is cut
 * into blocks. That leaves a partial result for each block and each position on the other reduced axes. */
typedef struct nde_main_axis {
    int32_t axis; /* -1 if no reduced axis has more than one element */
    int64_t extent;
    int64_t followed_by; /* the product of the later extents */
} nde_main_axis;

nde_main_axis nde_choose_main_axis(const nde_call *call);

typedef struct nde_reduce_panels {
    nde_axis main, side;
    /* The partial results are n_partials rows of n_results, and the output's view is of those. */
    int64_t n_partials, n_results;
    /* The view whose offset is the position among the reduced elements; it comes after the operands. */
    int position_view;
    nde_layout blocks;
} nde_reduce_panels;

/* The side axis is the operands' densest but for the main one. `blocks` gets the rest. */
void nde_choose_reduce_panels(nde_reduce_panels *panels, const nde_call *call, nde_main_axis main, int64_t block);

/* Appends blocks of the side axis, and then of the main one. */
void nde_cut_reduce_panels(nde_reduce_panels *panels, int64_t side_block, int64_t block);

#endif

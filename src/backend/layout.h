/* The axes of a call, simplified for iteration, and a cursor that walks them. */
#ifndef NDE_BACKEND_LAYOUT_H
#define NDE_BACKEND_LAYOUT_H

#include "backend/call.h"

/* The output is view 0, and operand i is view i + 1. One more is spare, for the primitive's own use. */
enum { NDE_OUT = 0, NDE_MAX_VIEWS = NDE_MAX_OPERANDS + 2 };

typedef struct nde_axis {
    int64_t extent;
    int64_t strides[NDE_MAX_VIEWS];
} nde_axis;

/* Outermost axis first. */
typedef struct nde_layout {
    int32_t ndim, n_views;
    nde_axis axes[NDE_MAX_CALL_NDIM + 2];
} nde_layout;

void nde_axis_of_call(nde_axis *out, const nde_call *call, int32_t axis);

/* How far one step along the axis moves all the operands together. */
int64_t nde_axis_reach(const nde_axis *axis, int32_t n_views);

/* The axes that have a bit in `mask`, without those of extent 1. */
void nde_layout_of_call(nde_layout *layout, const nde_call *call, uint64_t mask);

/* Largest step first, by the output's stride or by the operands' reach. Comes before merging. */
void nde_layout_sort_by_output(nde_layout *layout);
void nde_layout_sort_by_operands(nde_layout *layout);

/* Joins neighbours that every view crosses as one. */
void nde_layout_merge(nde_layout *layout);

/* Takes an axis out; for -1, gives one of extent 1. */
void nde_layout_remove(nde_layout *layout, int32_t axis, nde_axis *removed);

/* The longest axis, or -1 if there is none. */
int32_t nde_layout_longest(const nde_layout *layout);

/* Appends an innermost axis that steps along `axis` by `block` elements. */
void nde_layout_append_blocks(nde_layout *layout, const nde_axis *axis, int64_t block);

int64_t nde_layout_size(const nde_layout *layout);

typedef struct nde_cursor {
    int64_t offsets[NDE_MAX_VIEWS];
    int64_t index[NDE_MAX_CALL_NDIM + 2];
} nde_cursor;

/* `position` counts row-major. The offsets leave out each view's own. */
void nde_cursor_seek(nde_cursor *cursor, const nde_layout *layout, int64_t position);
void nde_cursor_advance(nde_cursor *cursor, const nde_layout *layout);

#endif

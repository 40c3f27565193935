/* The arrays of an index, made into the single array that a gather or a scatter takes. */
#include "ops/core/shapes.h"
#include "ops/index/searching.h"
#include "ops/index/selection.h"

#include <ndengine/ndengine.h>

/* Positions along a line through x. */
typedef struct line {
    nde_array *positions;
    int64_t extent, stride;
    int32_t axis;
    bool is_checked; /* they are in range, and not negative */
} line;

/* Adds two lines up: the result counts single elements, from the lowest that either could reach. */
static line add_lines(const nde_application *call, const line *lines, int64_t *offset)
{
    nde_scope *s = call->scope;
    nde_array *parts[2];
    line sum = {.extent = 1, .stride = 1, .is_checked = true};
    for (int i = 0; i < 2; i++) {
        const line *own = &lines[i];
        const int64_t reach = nde_larger(own->extent - 1, 0) * own->stride;
        parts[i] = nde_in_dtype(s, own->positions, NDE_INT64);
        if (!own->is_checked) {
            nde_array *check = nde_check_indices(call, own->positions, own->extent, own->axis, true);
            nde_array *is_negative = nde_logical_or(s, nde_less(s, parts[i], nde_int(s, 0)), check);
            parts[i] = nde_where(s, is_negative, nde_add(s, parts[i], nde_int(s, own->extent)), parts[i]);
        }
        parts[i] = nde_multiply(s, parts[i], nde_int(s, own->stride));
        if (reach < 0)
            parts[i] = nde_subtract(s, parts[i], nde_int(s, reach));
        *offset += nde_lesser(reach, 0);
        sum.extent += nde_magnitude(reach);
    }
    int64_t shape[NDE_MAX_NDIM];
    int32_t ndim = 0;
    if (parts[0] && parts[1] &&
        !(nde_widen_shape(shape, &ndim, parts[0]->shape, parts[0]->ndim) &&
          nde_widen_shape(shape, &ndim, parts[1]->shape, parts[1]->ndim)))
        nde_refuse(call, NDE_ERROR_INDEX, "indices of shapes %s and %s do not broadcast", NDE_SHAPE_TEXT(parts[0]),
                   NDE_SHAPE_TEXT(parts[1]));
    sum.positions = nde_add(s, parts[0], parts[1]);
    return sum;
}

/* From the last axis back. Those that step as one need no dividing up. */
static line line_of_mask(const nde_application *call, const nde_index_array *mask, int64_t *offset)
{
    nde_scope *s = call->scope;
    const nde_array *x = call->inputs[0];
    line outer = {nde_true_positions(call, mask->array), .extent = 1, .is_checked = true}, inner = {0};
    for (int32_t axis = mask->axis + mask->array->ndim - 1; axis >= mask->axis && mask->array->size > 0; axis--) {
        if (x->shape[axis] == 1)
            continue;
        if (outer.extent > 1 && x->strides[axis] != outer.stride * outer.extent) {
            line run = outer;
            run.positions = nde_remainder(s, outer.positions, nde_int(s, outer.extent));
            inner = inner.extent ? add_lines(call, (line[]){run, inner}, offset) : run;
            outer.positions = nde_floor_divide(s, outer.positions, nde_int(s, outer.extent));
            outer.extent = 1;
        }
        outer.stride = outer.extent == 1 ? x->strides[axis] : outer.stride;
        outer.extent *= x->shape[axis];
    }
    return inner.extent ? add_lines(call, (line[]){outer, inner}, offset) : outer;
}

bool nde_pick_selected(nde_picks *picks, const nde_application *call, const nde_selection *selection)
{
    nde_array *x = call->inputs[0];
    int64_t offset = selection->offset;
    line all = {0};
    for (int32_t i = 0; i < selection->n_arrays; i++) {
        const nde_index_array *given = &selection->arrays[i];
        line own = given->array->dtype == NDE_BOOL
                       ? line_of_mask(call, given, &offset)
                       : (line){given->array, x->shape[given->axis], x->strides[given->axis], given->axis, false};
        all = i == 0 ? own : add_lines(call, (line[]){all, own}, &offset);
    }
    *picks = (nde_picks){.x = x,
                         .indices = nde_wide_indices(call, all.positions),
                         .offset = offset,
                         .extent = all.extent,
                         .stride = all.stride,
                         .axis = all.axis};
    if (!picks->indices)
        return false;
    for (int32_t axis = 0; axis <= selection->ndim; axis++) {
        if (axis == selection->arrays_at)
            nde_picks_add_indices(picks);
        if (axis < selection->ndim)
            nde_picks_add_axis(picks, selection->shape[axis], selection->strides[axis]);
    }
    return true;
}

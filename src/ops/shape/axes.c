/* Views that move or reverse axes. */
#include "ops/shape/axes.h"
#include "ops/core/families.h"
#include "ops/core/shapes.h"

#include <ndengine/ndengine.h>

typedef struct moveaxis_attributes {
    const int64_t *source;
    int32_t n_source;
    const int64_t *destination;
    int32_t n_destination;
} moveaxis_attributes;

static bool infer_ordered_shape(nde_application *call)
{
    int64_t order[NDE_MAX_NDIM] = {0};
    nde_infer_same(call);
    nde_order_axes(call, order);
    for (int32_t axis = 0; axis < call->ndim; axis++)
        call->shape[axis] = call->inputs[0]->shape[order[axis]];
    return true;
}

static nde_array *run_ordered(const nde_application *call)
{
    int64_t order[NDE_MAX_NDIM] = {0}, strides[NDE_MAX_NDIM];
    nde_order_axes(call, order);
    for (int32_t axis = 0; axis < call->ndim; axis++)
        strides[axis] = call->inputs[0]->strides[order[axis]];
    return nde_strided(call, call->inputs[0], call->shape, strides, call->ndim);
}

static bool infer_permute_dims(nde_application *call)
{
    const nde_axes_attributes *given = call->attributes;
    int32_t ndim = call->inputs[0]->ndim;
    if (!nde_resolve_axes(call, given->axes, given->n_axes, ndim))
        return false;
    if (given->n_axes != ndim)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "axes %s are not all those of rank %d",
                          NDE_LIST_TEXT(given->axes, given->n_axes), ndim);
    return infer_ordered_shape(call);
}

static const nde_op permute_dims_op = {NDE_OPERATOR("permute_dims", 1, "x", "A view with the axes in another order."),
                                       NDE_TAKES(nde_axes_attributes, NDE_SOME_AXES(nde_axes_attributes)),
                                       .infer = infer_permute_dims, .run = run_ordered, .takes_complex = true};

nde_array *nde_permute_dims(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes)
{
    return nde_apply(s, &permute_dims_op, &x, &(nde_axes_attributes){.axes = axes, .n_axes = n_axes});
}

static bool infer_matrix_transpose(nde_application *call)
{
    return nde_infer_matrices(call) && infer_ordered_shape(call);
}

static const nde_op matrix_transpose_op = {
    NDE_OPERATOR("matrix_transpose", 1, "x", "A view with the last two axes swapped."), .infer = infer_matrix_transpose,
    .run = run_ordered, .takes_complex = true};

nde_array *nde_matrix_transpose(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &matrix_transpose_op, &x, NULL);
}

static bool infer_moveaxis(nde_application *call)
{
    const moveaxis_attributes *given = call->attributes;
    int32_t ndim = call->inputs[0]->ndim;
    if (!nde_resolve_axes(call, given->destination, given->n_destination, ndim) ||
        !nde_resolve_axes(call, given->source, given->n_source, ndim))
        return false;
    if (given->n_source != given->n_destination)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "axes %s and their destinations %s differ in number",
                          NDE_LIST_TEXT(given->source, given->n_source),
                          NDE_LIST_TEXT(given->destination, given->n_destination));
    return infer_ordered_shape(call);
}

static const nde_op moveaxis_op = {NDE_OPERATOR("moveaxis", 1, "x", "A view with some axes moved."),
                                   NDE_TAKES(moveaxis_attributes,
                                             NDE_REQUIRED(moveaxis_attributes, source, "source", INTS),
                                             NDE_REQUIRED(moveaxis_attributes, destination, "destination", INTS)),
                                   .infer = infer_moveaxis, .run = run_ordered, .takes_complex = true};

nde_array *nde_moveaxis(nde_scope *s, nde_array *x, const int64_t *source, int32_t n_source, const int64_t *destination,
                        int32_t n_destination)
{
    return nde_apply(
        s, &moveaxis_op, &x,
        &(moveaxis_attributes){
            .source = source, .n_source = n_source, .destination = destination, .n_destination = n_destination});
}

/* All three are moves: of the last axis, of the listed axes to their places in the list, or to other places. */
void nde_order_axes(const nde_application *call, int64_t *order)
{
    static const int64_t last = -1, last_but_one = -2;
    moveaxis_attributes move = {&last, 1, &last_but_one, 1};
    if (call->op == &permute_dims_op)
        move = (moveaxis_attributes){.source = nde_given_list(call).items, .n_source = nde_given_list(call).count};
    else if (call->op != &matrix_transpose_op)
        move = *(const moveaxis_attributes *)call->attributes;
    const int32_t ndim = call->ndim;
    uint64_t moved = 0, filled = 0;
    for (int32_t i = 0; i < move.n_source; i++) {
        int64_t from = (move.source[i] + ndim) % ndim, to = move.destination ? (move.destination[i] + ndim) % ndim : i;
        order[to] = from;
        moved |= UINT64_C(1) << from;
        filled |= UINT64_C(1) << to;
    }
    for (int32_t axis = 0; axis < ndim; axis++) {
        if (filled >> axis & 1)
            continue;
        order[axis] = __builtin_ctzll(~moved);
        moved |= moved + 1;
    }
}

static bool infer_flip(nde_application *call)
{
    return nde_infer_same(call) && nde_resolve_axes_or_all(call, call->ndim);
}

static nde_array *run_flip(const nde_application *call)
{
    nde_array *view = nde_strided(call, call->inputs[0], call->shape, call->inputs[0]->strides, call->ndim);
    for (int32_t axis = 0; view && view->size > 0 && axis < call->ndim; axis++) {
        if (call->axes >> axis & 1) {
            view->offset += (view->shape[axis] - 1) * view->strides[axis];
            view->strides[axis] = -view->strides[axis];
        }
    }
    return view;
}

static const nde_op flip_op = {NDE_OPERATOR("flip", 1, "x", "A view with some axes reversed."),
                               NDE_TAKES(nde_axes_attributes, NDE_AXES_OR_ALL(nde_axes_attributes)),
                               .infer = infer_flip, .run = run_flip, .takes_complex = true};

nde_array *nde_flip(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes)
{
    return nde_apply(s, &flip_op, &x, &(nde_axes_attributes){.axes = axes, .n_axes = n_axes});
}

const nde_op *const nde_axis_ops[] = {&permute_dims_op, &matrix_transpose_op, &moveaxis_op, &flip_op, NULL};

/* Views in another shape. */
#include "ndarray/copy.h"
#include "ops/adjoints.h"
#include "ops/families.h"
#include "ops/shapes.h"
#include "ops/sparse.h"
#include "ops/symbol.h"

#include <ndengine/ndengine.h>

static nde_array *view_of(const nde_application *call, const nde_array *base, const int64_t *strides)
{
    return nde_strided(call, base, call->shape, strides, call->ndim);
}

/* ---- reshape ---- */

static bool refuse_reshape(const nde_application *call)
{
    return nde_refuse(call, NDE_ERROR_SHAPE, "shape %s cannot become %s", NDE_SHAPE_TEXT(call->inputs[0]),
                      NDE_LIST_TEXT(call->attributes->list, call->ndim));
}

/* Axes that keep the input's own extent count on neither side, so that they may be open, or empty. */
static bool infer_reshape(nde_application *call)
{
    const nde_array *x = call->inputs[0];
    if (!nde_infer_reshaped(call))
        return false;
    int32_t inferred = -1;
    uint64_t kept = 0;
    for (int32_t axis = 0; axis < call->ndim; axis++) {
        if (call->shape[axis] == NDE_OPEN && axis < x->ndim) {
            call->shape[axis] = x->shape[axis];
            kept |= UINT64_C(1) << axis;
        } else if (call->shape[axis] == -1 && inferred < 0) {
            call->shape[axis] = 1;
            inferred = axis;
        } else if (call->shape[axis] < 0) {
            return nde_refuse(call, NDE_ERROR_SHAPE,
                              "shape %s may have one -1, NDE_OPEN within rank %d, and no other negative extent",
                              NDE_LIST_TEXT(call->attributes->list, call->ndim), x->ndim);
        }
    }
    int64_t had = nde_extent_over(x->shape, x->ndim, ~kept), has = nde_extent_over(call->shape, call->ndim, ~kept);
    if (has == INT64_MAX && nde_check_shape(call->scope, call->op->name, call->shape, call->ndim, x->dtype) < 0)
        return false;
    if (inferred < 0)
        return nde_extents_agree(had, has) || nde_extent_over(x->shape, x->ndim, kept) == 0 || refuse_reshape(call);
    if (has == 0 || (had != NDE_OPEN && had % has != 0))
        return refuse_reshape(call);
    call->shape[inferred] = had == NDE_OPEN ? NDE_OPEN : had / has;
    return true;
}

/* From the last axis back, each new extent is cut from a run of old axes that step as one. */
static bool find_strides(int64_t *strides, const int64_t *shape, int32_t ndim, const nde_array *x)
{
    int64_t run = 1, stride = 1;
    for (int32_t axis = ndim - 1, old = x->ndim - 1; axis >= 0; axis--) {
        for (; run % shape[axis] != 0; old--) {
            if (x->shape[old] == 1)
                continue;
            if (run == 1)
                stride = x->strides[old];
            else if (x->strides[old] != stride * run)
                return false;
            run *= x->shape[old];
        }
        strides[axis] = stride;
        stride *= shape[axis];
        run /= shape[axis];
    }
    return true;
}

static nde_array *run_reshape(const nde_application *call)
{
    const nde_array *x = call->inputs[0];
    int64_t strides[NDE_MAX_NDIM];
    if (x->size > 0 && find_strides(strides, call->shape, call->ndim, x))
        return view_of(call, x, strides);
    if (x->size > 0 && call->attributes->as_view) {
        nde_refuse(call, NDE_ERROR_SHAPE, "shape %s with strides %s cannot become %s without a copy", NDE_SHAPE_TEXT(x),
                   NDE_LIST_TEXT(x->strides, x->ndim), NDE_LIST_TEXT(call->shape, call->ndim));
        return NULL;
    }
    if (nde_check_shape(call->scope, call->op->name, call->shape, call->ndim, x->dtype) < 0)
        return NULL;
    nde_row_major_strides(strides, call->shape, call->ndim);
    return view_of(call, x->size > 0 ? nde_array_copy(call->scope, call->op->name, x, x->dtype) : x, strides);
}

static const nde_op reshape_op = {
    NDE_OPERATOR("reshape", 1, "x", "The same elements in another shape, as a view if possible."),
    NDE_TAKES(NDE_A_SHAPE, NDE_A_FLAG(as_view)), .infer = infer_reshape, .run = run_reshape,
    .gradient = nde_reshape_gradient};

nde_array *nde_reshape(nde_scope *s, nde_array *x, const int64_t *shape, int32_t ndim)
{
    return nde_apply(s, &reshape_op, &x, &(nde_attributes){.list = shape, .count = ndim});
}

/* ---- Axes of extent 1 ---- */

static bool infer_expand_dims(nde_application *call)
{
    const nde_array *x = call->inputs[0];
    int64_t ndim = x->ndim + nde_larger(call->attributes->count, 0);
    if (!nde_check_rank(call, ndim))
        return false;
    call->dtype = x->dtype;
    call->ndim = (int32_t)ndim;
    if (!nde_resolve_axes(call, call->attributes->list, call->attributes->count, call->ndim))
        return false;
    for (int32_t axis = 0, old = 0; axis < call->ndim; axis++)
        call->shape[axis] = call->axes >> axis & 1 ? 1 : x->shape[old++];
    return true;
}

/* Adding unit axes is a reshape that never copies. */
static const nde_op expand_dims_op = {NDE_OPERATOR("expand_dims", 1, "x", "A view with new axes of extent 1."),
                                      NDE_TAKES(NDE_SOME_AXES), .infer = infer_expand_dims, .run = run_reshape,
                                      .gradient = nde_reshape_gradient};

nde_array *nde_expand_dims(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes)
{
    return nde_apply(s, &expand_dims_op, &x, &(nde_attributes){.list = axes, .count = n_axes});
}

static bool infer_squeeze(nde_application *call)
{
    const nde_array *x = call->inputs[0];
    const bool all = call->attributes->count == -1;
    if (!nde_resolve_axes_or_all(call, x->ndim))
        return false;
    call->dtype = x->dtype;
    call->ndim = 0;
    for (int32_t axis = 0; axis < x->ndim; axis++) {
        bool named = call->axes >> axis & 1;
        if (named && (all ? x->shape[axis] == NDE_OPEN : !nde_extents_agree(x->shape[axis], 1)))
            return nde_refuse(call, NDE_ERROR_SHAPE, "axis %d of shape %s does not have extent 1", axis,
                              NDE_SHAPE_TEXT(x));
        if (!named || (all && x->shape[axis] != 1))
            call->shape[call->ndim++] = x->shape[axis];
    }
    return true;
}

static const nde_op squeeze_op = {NDE_OPERATOR("squeeze", 1, "x", "A view without some axes of extent 1."),
                                  NDE_TAKES(NDE_AXES_OR_ALL), .infer = infer_squeeze, .run = run_reshape,
                                  .gradient = nde_reshape_gradient};

nde_array *nde_squeeze(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes)
{
    return nde_apply(s, &squeeze_op, &x, &(nde_attributes){.list = axes, .count = n_axes});
}

/* ---- Read-only views ---- */

static bool infer_broadcast_to(nde_application *call)
{
    const nde_array *x = call->inputs[0];
    if (!nde_infer_reshaped(call))
        return false;
    if (nde_check_shape(call->scope, call->op->name, call->shape, call->ndim, x->dtype) < 0)
        return false;
    if (x->ndim > call->ndim)
        return nde_refuse(call, NDE_ERROR_SHAPE, "shape %s does not broadcast to %s, which has fewer axes",
                          NDE_SHAPE_TEXT(x), NDE_LIST_TEXT(call->shape, call->ndim));
    return nde_check_broadcasts(call, x);
}

static nde_array *run_read_only(const nde_application *call)
{
    const nde_array *x = call->inputs[0];
    int64_t strides[NDE_MAX_NDIM];
    nde_broadcast_strides(strides, call->ndim, x->shape, x->strides, x->ndim);
    nde_array *view = view_of(call, x, strides);
    if (view)
        view->read_only = true;
    return view;
}

static const nde_op broadcast_to_op = {
    NDE_OPERATOR("broadcast_to", 1, "x", "A read-only view that repeats x to fill a shape."), NDE_TAKES(NDE_A_SHAPE),
    .infer = infer_broadcast_to, .run = run_read_only, .gradient = nde_same_gradient};

nde_array *nde_broadcast_to(nde_scope *s, nde_array *x, const int64_t *shape, int32_t ndim)
{
    return nde_apply(s, &broadcast_to_op, &x, &(nde_attributes){.list = shape, .count = ndim});
}

static const nde_op as_read_only_op = {NDE_OPERATOR("as_read_only", 1, "x", "A view that refuses writes."),
                                       .infer = nde_infer_same, .run = run_read_only, .gradient = nde_same_gradient,
                                       .on_sparse = &nde_sparse_view};

nde_array *nde_as_read_only(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &as_read_only_op, &x, NULL);
}

static nde_array *run_alias(const nde_application *call)
{
    return view_of(call, call->inputs[0], call->inputs[0]->strides);
}

const nde_op nde_alias_op = {NDE_OPERATOR("alias", 1, "x", "x itself, under a new handle."), .infer = nde_infer_same,
                             .run = run_alias, .gradient = nde_same_gradient, .on_sparse = &nde_sparse_view};

nde_array *nde_alias(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &nde_alias_op, &x, NULL);
}

static const nde_op stop_gradient_op = {
    NDE_OPERATOR("stop_gradient", 1, "x", "x itself, but no gradient passes through."), .infer = nde_infer_same,
    .run = run_alias, .on_sparse = &nde_sparse_view};

nde_array *nde_stop_gradient(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &stop_gradient_op, &x, NULL);
}

static bool infer_broadcast_arrays(nde_application *call)
{
    call->n_outputs = call->n_inputs;
    return call->n_inputs == 0 || nde_infer_broadcast_shape(call);
}

static void expand_broadcast_arrays(const nde_application *call, nde_array **views)
{
    nde_array *whole =
        call->n_inputs ? nde_broadcast_like(call->scope, call->inputs[0], call->inputs + 1, call->n_inputs - 1) : NULL;
    for (int32_t i = 0; i < call->n_inputs; i++)
        views[i] = nde_broadcast_like(call->scope, call->inputs[i], &whole, 1);
}

static const nde_op broadcast_arrays_op = {
    NDE_OPERATOR("broadcast_arrays", 0, "arrays...",
                 "Read-only views of the arrays, all in the shape that they broadcast to."),
    .n_optional = NDE_ANY_NUMBER, .n_outputs = NDE_ANY_NUMBER, .infer = infer_broadcast_arrays,
    .expand = expand_broadcast_arrays};

nde_status nde_broadcast_arrays(nde_scope *s, nde_array *const *arrays, int32_t count, nde_array **views)
{
    nde_expand(s, &broadcast_arrays_op, arrays, count, NULL, views, count);
    return nde_scope_status(s);
}

static bool infer_meshgrid(nde_application *call)
{
    call->n_outputs = call->n_inputs;
    for (int32_t i = 0; i < call->n_inputs; i++)
        if (call->inputs[i]->ndim != 1)
            return nde_refuse(call, NDE_ERROR_SHAPE, "shape %s is not a vector's", NDE_SHAPE_TEXT(call->inputs[i]));
    return nde_check_rank(call, call->n_inputs);
}

static void expand_meshgrid(const nde_application *call, nde_array **grids)
{
    const int32_t count = call->n_inputs;
    int64_t others[NDE_MAX_NDIM];
    for (int32_t i = 0; i < count; i++) {
        int32_t axis = call->attributes->cartesian && count > 1 && i < 2 ? 1 - i : i;
        grids[i] =
            nde_expand_dims(call->scope, call->inputs[i], others, nde_list_axes(others, ~(UINT64_C(1) << axis), count));
    }
    nde_broadcast_arrays(call->scope, grids, count, grids);
    for (int32_t i = 0; i < count; i++)
        grids[i] = nde_copy(call->scope, grids[i]);
}

static const nde_op meshgrid_op = {
    NDE_OPERATOR("meshgrid", 0, "vectors...", "The coordinates of a grid, an array for each axis."),
    NDE_TAKES(NDE_OPTIONAL("cartesian", BOOL, cartesian, .integer = true)),
    .n_optional = NDE_ANY_NUMBER,
    .n_outputs = NDE_ANY_NUMBER,
    .infer = infer_meshgrid,
    .expand = expand_meshgrid};

nde_status nde_meshgrid(nde_scope *s, nde_array *const *vectors, int32_t count, bool cartesian, nde_array **grids)
{
    nde_expand(s, &meshgrid_op, vectors, count, &(nde_attributes){.cartesian = cartesian}, grids, count);
    return nde_scope_status(s);
}

const nde_op *const nde_view_ops[] = {
    &reshape_op,   &expand_dims_op,   &squeeze_op,          &broadcast_to_op, &as_read_only_op,
    &nde_alias_op, &stop_gradient_op, &broadcast_arrays_op, &meshgrid_op,     NULL};

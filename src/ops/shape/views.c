/* Aliases and broadcasts. */
#include "ndarray/exec/history.h"
#include "ops/core/families.h"
#include "ops/core/shapes.h"
#include "ops/core/symbol.h"
#include "ops/shape/like.h"

#include <ndengine/ndengine.h>

typedef struct meshgrid_attributes {
    bool cartesian;
} meshgrid_attributes;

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
    nde_array *view = nde_strided(call, x, call->shape, strides, call->ndim);
    if (view)
        view->read_only = true;
    return view;
}

static const nde_op broadcast_to_op = {
    NDE_OPERATOR("broadcast_to", 1, "x", "A read-only view that repeats x to fill a shape."),
    NDE_TAKES(nde_shape_attributes, NDE_A_SHAPE(nde_shape_attributes)), .infer = infer_broadcast_to,
    .run = run_read_only, .takes_complex = true};

nde_array *nde_broadcast_to(nde_scope *s, nde_array *x, const int64_t *shape, int32_t ndim)
{
    return nde_apply(s, &broadcast_to_op, &x, &(nde_shape_attributes){.shape = shape, .ndim = ndim});
}

static const nde_op as_read_only_op = {NDE_OPERATOR("as_read_only", 1, "x", "A view that refuses writes."),
                                       .infer = nde_infer_same, .run = run_read_only, .takes_complex = true};

nde_array *nde_as_read_only(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &as_read_only_op, &x, NULL);
}

static nde_array *run_alias(const nde_application *call)
{
    return nde_strided(call, call->inputs[0], call->shape, call->inputs[0]->strides, call->ndim);
}

const nde_op nde_alias_op = {NDE_OPERATOR("alias", 1, "x", "x itself, under a new handle."), .infer = nde_infer_same,
                             .run = run_alias, .takes_complex = true};

nde_array *nde_alias(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &nde_alias_op, &x, NULL);
}

static nde_array *run_stop_gradient(const nde_application *call)
{
    return nde_begin_history(call->scope, call->op->name, run_alias(call));
}

static const nde_op stop_gradient_op = {
    NDE_OPERATOR("stop_gradient", 1, "x", "x itself, but no gradient passes through."), .infer = nde_infer_same,
    .run = run_stop_gradient, .takes_complex = true};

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
    .n_optional = NDE_ANY_NUMBER,
    .n_outputs = NDE_ANY_NUMBER,
    .infer = infer_broadcast_arrays,
    .expand = expand_broadcast_arrays,
    .takes_complex = true};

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
    const meshgrid_attributes *given = call->attributes;
    const int32_t count = call->n_inputs;
    int64_t others[NDE_MAX_NDIM];
    for (int32_t i = 0; i < count; i++) {
        int32_t axis = given->cartesian && count > 1 && i < 2 ? 1 - i : i;
        grids[i] =
            nde_expand_dims(call->scope, call->inputs[i], others, nde_list_axes(others, ~(UINT64_C(1) << axis), count));
    }
    nde_broadcast_arrays(call->scope, grids, count, grids);
    for (int32_t i = 0; i < count; i++)
        grids[i] = nde_copy(call->scope, grids[i]);
}

static const nde_op meshgrid_op = {
    NDE_OPERATOR("meshgrid", 0, "vectors...", "The coordinates of a grid, an array for each axis."),
    NDE_TAKES(meshgrid_attributes, NDE_OPTIONAL(meshgrid_attributes, cartesian, "cartesian", BOOL, .integer = true)),
    .n_optional = NDE_ANY_NUMBER,
    .n_outputs = NDE_ANY_NUMBER,
    .infer = infer_meshgrid,
    .expand = expand_meshgrid,
    .takes_complex = true};

nde_status nde_meshgrid(nde_scope *s, nde_array *const *vectors, int32_t count, bool cartesian, nde_array **grids)
{
    nde_expand(s, &meshgrid_op, vectors, count, &(meshgrid_attributes){.cartesian = cartesian}, grids, count);
    return nde_scope_status(s);
}

const nde_op *const nde_view_ops[] = {&broadcast_to_op,     &as_read_only_op, &nde_alias_op, &stop_gradient_op,
                                      &broadcast_arrays_op, &meshgrid_op,     NULL};

/* Operators whose extents are inputs, so that each run of a graph can decide them. */
#include "ops/core/families.h"
#include "ops/core/parts.h"
#include "ops/core/shapes.h"
#include "ops/shape/dynamic.h"
#include "ops/shape/like.h"

#include <inttypes.h>
#include <ndengine/ndengine.h>

typedef struct dynamic_attributes {
    nde_dtype dtype;
    bool as_view;
} dynamic_attributes;

/* From the inputs after the first. Those that are not weak are read if `waits`, and are open otherwise. */
static bool take_shape(nde_application *call, int64_t least, bool waits)
{
    if (!nde_check_rank(call, call->n_inputs - 1) || !nde_check_bounds(call, 1))
        return false;
    call->ndim = call->n_inputs - 1;
    for (int32_t axis = 0; axis < call->ndim; axis++) {
        nde_array *extent = call->inputs[axis + 1];
        const bool is_known = waits || nde_is_weak(extent);
        call->shape[axis] = is_known ? nde_value_of_bound(call->scope, extent) : NDE_OPEN;
        if (is_known && call->shape[axis] < least)
            return nde_refuse(call, NDE_ERROR_SHAPE, "axis %d would have the negative extent %" PRId64, axis,
                              call->shape[axis]);
    }
    return nde_scope_is_ok(call->scope);
}

static nde_array *apply_with_extents(nde_scope *s, const nde_op *op, nde_array *x, nde_array *const *extents,
                                     int32_t ndim, nde_dtype dtype)
{
    if (ndim < 0 || ndim > NDE_MAX_NDIM || (ndim > 0 && !extents))
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: the extents are %s, with a count of %d", op->name,
                              extents ? "given" : "NULL", ndim);
    nde_array *inputs[1 + NDE_MAX_NDIM] = {x};
    for (int32_t axis = 0; axis < ndim; axis++)
        inputs[axis + 1] = extents[axis];
    return nde_apply_to(s, op, inputs, ndim + 1, &(dynamic_attributes){.dtype = dtype});
}

static bool infer_reshape(nde_application *call)
{
    call->dtype = call->inputs[0]->dtype;
    if (!take_shape(call, -1, false))
        return false;
    for (int32_t axis = 0, n_inferred = 0; axis < call->ndim; axis++) {
        if (call->shape[axis] == -1 && n_inferred++)
            return nde_refuse(call, NDE_ERROR_SHAPE, "a shape may have only one -1");
        call->shape[axis] = call->shape[axis] == -1 ? NDE_OPEN : call->shape[axis];
    }
    return true;
}

static nde_array *run_reshape(const nde_application *call)
{
    const dynamic_attributes *given = call->attributes;
    nde_application known = *call;
    if (!take_shape(&known, -1, true))
        return NULL;
    return nde_apply(call->scope, &nde_reshape_op, call->inputs,
                     &(nde_reshape_attributes){.shape = known.shape, .ndim = known.ndim, .as_view = given->as_view});
}

static const nde_op dynamic_reshape_op = {
    NDE_OPERATOR("dynamic_reshape", 1, "x, extents...", "reshape, to extents that are arrays."),
    NDE_TAKES(dynamic_attributes, NDE_A_FLAG(dynamic_attributes, as_view)),
    .n_optional = NDE_ANY_NUMBER,
    .takes_weak = true,
    .infer = infer_reshape,
    .run = run_reshape,
    .takes_complex = true};

nde_array *nde_dynamic_reshape(nde_scope *s, nde_array *x, nde_array *const *extents, int32_t ndim)
{
    return apply_with_extents(s, &dynamic_reshape_op, x, extents, ndim, NDE_DEFAULT_DTYPE);
}

static bool infer_broadcast_to(nde_application *call)
{
    call->dtype = call->inputs[0]->dtype;
    return take_shape(call, 0, false) && nde_check_broadcasts(call, call->inputs[0]);
}

static nde_array *run_broadcast_to(const nde_application *call)
{
    nde_application known = *call;
    return take_shape(&known, 0, true) ? nde_broadcast_to(call->scope, call->inputs[0], known.shape, known.ndim) : NULL;
}

static const nde_op dynamic_broadcast_to_op = {
    NDE_OPERATOR("dynamic_broadcast_to", 1, "x, extents...", "broadcast_to, to extents that are arrays."),
    .n_optional = NDE_ANY_NUMBER,
    .takes_weak = true,
    .infer = infer_broadcast_to,
    .run = run_broadcast_to,
    .takes_complex = true};

nde_array *nde_dynamic_broadcast_to(nde_scope *s, nde_array *x, nde_array *const *extents, int32_t ndim)
{
    return apply_with_extents(s, &dynamic_broadcast_to_op, x, extents, ndim, NDE_DEFAULT_DTYPE);
}

static bool infer_full(nde_application *call)
{
    return infer_broadcast_to(call) && nde_take_dtype(call, call->dtype) &&
           nde_check_keeps_parts(call, call->inputs[0]->dtype, call->dtype) &&
           nde_check_weak_fits(call->scope, call->op->name, call->inputs[0], call->dtype);
}

static nde_array *run_full(const nde_application *call)
{
    nde_application known = *call;
    return take_shape(&known, 0, true) ? nde_full(call->scope, call->inputs[0], call->dtype, known.shape, known.ndim)
                                       : NULL;
}

static const nde_op dynamic_full_op = {
    NDE_OPERATOR("dynamic_full", 1, "value, extents...", "full, with extents that are arrays."),
    NDE_TAKES(dynamic_attributes, NDE_A_DTYPE(dynamic_attributes, NDE_DEFAULT_DTYPE)),
    .n_optional = NDE_ANY_NUMBER,
    .takes_weak = true,
    .infer = infer_full,
    .run = run_full,
    .takes_complex = true};

nde_array *nde_dynamic_full(nde_scope *s, nde_array *value, nde_dtype dtype, nde_array *const *extents, int32_t ndim)
{
    return apply_with_extents(s, &dynamic_full_op, value, extents, ndim, dtype);
}

const nde_op *const nde_dynamic_shape_ops[] = {&dynamic_reshape_op, &dynamic_broadcast_to_op, &dynamic_full_op, NULL};

#include "ops/shape/like.h"

#include "ndarray/exec/copy.h"
#include "ops/core/families.h"
#include "ops/core/shapes.h"

#include <ndengine/ndengine.h>
#include <string.h>

typedef struct size_attributes {
    const int64_t *axes;
    int32_t n_axes;
    nde_dtype dtype;
} size_attributes;

static bool infer_like(nde_application *call)
{
    call->dtype = call->inputs[0]->dtype;
    nde_set_shape(call, call->inputs[1]->shape, call->inputs[1]->ndim);
    return true;
}

/* ---- broadcast_like and reshape_like ---- */

static bool infer_broadcast_like(nde_application *call)
{
    call->dtype = call->inputs[0]->dtype;
    return nde_infer_broadcast_shape(call);
}

static nde_array *run_broadcast_like(const nde_application *call)
{
    return nde_broadcast_to(call->scope, call->inputs[0], call->shape, call->ndim);
}

static const nde_op broadcast_like_op = {
    NDE_OPERATOR("broadcast_like", 2, "x, like", "A read-only view of x, in the shape that both broadcast to."),
    .takes_weak = true, .infer = infer_broadcast_like, .run = run_broadcast_like, .takes_complex = true};

nde_array *nde_broadcast_like(nde_scope *s, nde_array *x, nde_array *const *like, int32_t count)
{
    for (int32_t i = 0; i < count; i++)
        x = nde_apply(s, &broadcast_like_op, (nde_array *[]){x, like[i]}, NULL);
    return x;
}

static nde_array *run_reshape_like(const nde_application *call)
{
    return nde_reshape(call->scope, call->inputs[0], call->shape, call->ndim);
}

static const nde_op reshape_like_op = {NDE_OPERATOR("reshape_like", 2, "x, like", "x in the shape of another array."),
                                       .takes_weak = true, .infer = infer_like, .run = run_reshape_like,
                                       .takes_complex = true};

nde_array *nde_reshape_like(nde_scope *s, nde_array *x, nde_array *like)
{
    return nde_shape_is_known(like) ? nde_reshape(s, x, like->shape, like->ndim)
                                    : nde_apply(s, &reshape_like_op, (nde_array *[]){x, like}, NULL);
}

/* ---- size and positions_like ---- */

static bool infer_size(nde_application *call)
{
    call->ndim = 0;
    return nde_take_dtype(call, NDE_INT64) && nde_resolve_axes_or_all(call, call->inputs[0]->ndim);
}

static nde_array *run_size(const nde_application *call)
{
    nde_array *size = nde_int(call->scope, nde_extent_over(call->inputs[0]->shape, call->inputs[0]->ndim, call->axes));
    return nde_full(call->scope, size, call->dtype, NDE_SCALAR);
}

static const nde_op size_op = {
    NDE_OPERATOR("size", 1, "x", "The product of x's extents on some axes, as an array."),
    NDE_TAKES(size_attributes, NDE_AXES_OR_ALL(size_attributes), NDE_A_DTYPE(size_attributes, NDE_INT64)),
    .takes_weak = true,
    .infer = infer_size,
    .run = run_size,
    .takes_complex = true};

nde_array *nde_open_size(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, nde_dtype dtype)
{
    return nde_apply(s, &size_op, &x, &(size_attributes){.axes = axes, .n_axes = n_axes, .dtype = dtype});
}

nde_array *nde_extent(nde_scope *s, nde_array *x, int64_t axis)
{
    if (!x || axis < -x->ndim || axis >= x->ndim)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "extent: the array %s", x ? "has no such axis" : "is NULL");
    return nde_size_over(s, x, UINT64_C(1) << (axis + x->ndim) % x->ndim, NDE_INT64);
}

nde_array *nde_size_over(nde_scope *s, nde_array *x, uint64_t axes, nde_dtype dtype)
{
    if (!x)
        return NULL;
    int64_t list[NDE_MAX_NDIM], size = nde_extent_over(x->shape, x->ndim, axes);
    return size == NDE_OPEN ? nde_open_size(s, x, list, nde_list_axes(list, axes, x->ndim), dtype) : nde_int(s, size);
}

static bool infer_positions_like(nde_application *call)
{
    nde_infer_same(call);
    call->dtype = NDE_INT64;
    return true;
}

static nde_array *run_positions_like(const nde_application *call)
{
    return nde_reshape(call->scope, nde_arange(call->scope, 0, call->inputs[0]->size, 1, NDE_INT64), call->shape,
                       call->ndim);
}

static const nde_op positions_like_op = {
    NDE_OPERATOR("positions_like", 1, "x", "The row-major position of each element of x."), .takes_weak = true,
    .infer = infer_positions_like, .run = run_positions_like, .takes_complex = true};

nde_array *nde_positions_like(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &positions_like_op, &x, NULL);
}

const nde_op *const nde_like_ops[] = {&broadcast_like_op, &reshape_like_op, &size_op, &positions_like_op, NULL};

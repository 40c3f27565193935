#include "ops/adjoints.h"
#include "ops/sparse.h"

#include "ndarray/exec/copy.h"
#include "ops/families.h"
#include "ops/shapes.h"

#include <ndengine/ndengine.h>
#include <string.h>

/* The size cannot tell: it is 0 if any extent is, whatever the others. */
static bool is_known(const nde_array *x)
{
    for (int32_t axis = 0; x && axis < x->ndim; axis++)
        if (x->shape[axis] == NDE_OPEN)
            return false;
    return x != NULL;
}

static bool infer_like(nde_application *call)
{
    call->dtype = call->inputs[0]->dtype;
    nde_set_shape(call, call->inputs[1]->shape, call->inputs[1]->ndim);
    return true;
}

nde_array *nde_same_gradient(nde_scope *s, const nde_backward *b)
{
    (void)s;
    return b->upstream;
}

nde_array *nde_first_input_gradient(nde_scope *s, const nde_backward *b)
{
    (void)s;
    return b->input == 0 ? b->upstream : NULL;
}

/* ---- sum_like ---- */

static nde_array *sum_to_shape(nde_scope *s, nde_array *x, const nde_array *like)
{
    int64_t axes[NDE_MAX_NDIM];
    int32_t count = 0, extra = x->ndim - like->ndim;
    for (int32_t axis = 0; axis < x->ndim; axis++)
        if (x->shape[axis] != 1 && (axis < extra || like->shape[axis - extra] == 1))
            axes[count++] = axis;
    return nde_in_dtype(s, count ? nde_sum(s, x, axes, count, true) : x, like->dtype);
}

static bool infer_sum_like(nde_application *call)
{
    nde_infer_same(call);
    if (!nde_check_broadcasts(call, call->inputs[1]))
        return false;
    infer_like(call);
    call->dtype = call->inputs[1]->dtype;
    return true;
}

static nde_array *run_sum_like(const nde_application *call)
{
    return nde_reshape(call->scope, sum_to_shape(call->scope, call->inputs[0], call->inputs[1]), call->shape,
                       call->ndim);
}

static nde_array *sum_like_gradient(nde_scope *s, const nde_backward *b)
{
    return b->input == 0 ? nde_broadcast_like(s, b->upstream, &b->x, 1) : NULL;
}

static const nde_op sum_like_op = {
    NDE_OPERATOR("sum_like", 2, "x, like", "Sums x down to the shape of an array that broadcasts to it, in its dtype."),
    .infer = infer_sum_like, .run = run_sum_like, .gradient = sum_like_gradient, .flow = NDE_FLOW_LINEAR};

nde_array *nde_sum_like(nde_scope *s, nde_array *x, nde_array *like)
{
    if (is_known(x) && is_known(like) && x->ndim == like->ndim &&
        memcmp(x->shape, like->shape, (size_t)x->ndim * sizeof(int64_t)) == 0)
        return nde_in_dtype(s, x, like->dtype);
    if (is_known(x) && is_known(like))
        return nde_reshape(s, sum_to_shape(s, x, like), like->shape, like->ndim);
    return nde_apply(s, &sum_like_op, (nde_array *[]){x, like}, NULL);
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
    .takes_weak = true,
    .infer = infer_broadcast_like,
    .run = run_broadcast_like,
    .gradient = nde_first_input_gradient,
    .flow = NDE_FLOW_LINEAR};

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

nde_array *nde_reshape_gradient(nde_scope *s, const nde_backward *b)
{
    return b->input == 0 ? nde_reshape_like(s, b->upstream, b->x) : NULL;
}

static const nde_op reshape_like_op = {NDE_OPERATOR("reshape_like", 2, "x, like", "x in the shape of another array."),
                                       .takes_weak = true,
                                       .infer = infer_like,
                                       .run = run_reshape_like,
                                       .gradient = nde_reshape_gradient,
                                       .flow = NDE_FLOW_LINEAR};

nde_array *nde_reshape_like(nde_scope *s, nde_array *x, nde_array *like)
{
    return is_known(like) ? nde_reshape(s, x, like->shape, like->ndim)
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

static const nde_op size_op = {NDE_OPERATOR("size", 1, "x", "The product of x's extents on some axes, as an array."),
                               NDE_TAKES(NDE_AXES_OR_ALL, NDE_A_DTYPE(NDE_INT64)),
                               .takes_weak = true,
                               .infer = infer_size,
                               .run = run_size,
                               .on_sparse = &nde_sparse_as_dense};

nde_array *nde_open_size(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, nde_dtype dtype)
{
    return nde_apply(s, &size_op, &x, &(nde_attributes){.list = axes, .count = n_axes, .dtype = dtype});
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
    .infer = infer_positions_like, .run = run_positions_like};

nde_array *nde_positions_like(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &positions_like_op, &x, NULL);
}

/* The operator itself shows where each element goes, when it is given their positions. */
nde_array *nde_movement_gradient(nde_scope *s, const nde_backward *b)
{
    const nde_application *call = b->call;
    if (b->input > 0)
        return NULL;
    nde_array *positions = nde_positions_like(s, b->x);
    nde_array *sources = nde_apply(s, call->op, (nde_array *[]){positions, b->other}, call->attributes);
    nde_array *flat = nde_take_adjoint(s, nde_reshape(s, b->x, NDE_SHAPE(-1)), sources, b->upstream, 0);
    return nde_reshape_like(s, flat, b->x);
}

nde_array *nde_with_reduced_axes(nde_scope *s, const nde_backward *b, nde_array *reduced)
{
    int64_t axes[NDE_MAX_NDIM];
    int32_t count = nde_list_axes(axes, b->call->axes, b->x->ndim);
    return b->call->attributes->keepdims ? reduced : nde_expand_dims(s, reduced, axes, count);
}

nde_array *nde_is_extreme(nde_scope *s, nde_array *x, nde_array *extreme)
{
    return nde_logical_or(s, nde_equal(s, x, extreme), nde_not_equal(s, x, x));
}

const nde_op *const nde_adjoint_ops[] = {&sum_like_op, &broadcast_like_op, &reshape_like_op,
                                         &size_op,     &positions_like_op, NULL};

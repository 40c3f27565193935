#include "ops/core/shapes.h"

#include "ops/core/promote.h"

#include <inttypes.h>

int64_t nde_extent_over(const int64_t *shape, int32_t ndim, uint64_t axes)
{
    int64_t product = 1;
    for (int32_t axis = 0; axis < ndim; axis++)
        product = nde_extent_product(product, axes >> axis & 1 ? shape[axis] : 1);
    return product;
}

bool nde_infer_same(nde_application *call)
{
    call->dtype = call->inputs[0]->dtype;
    nde_set_shape(call, call->inputs[0]->shape, call->inputs[0]->ndim);
    return true;
}

bool nde_infer_matrices(nde_application *call)
{
    nde_infer_same(call);
    return call->ndim >= 2 ||
           nde_refuse(call, NDE_ERROR_SHAPE, "shape %s has fewer than two axes", NDE_SHAPE_TEXT(call));
}

bool nde_infer_along_axis(nde_application *call)
{
    return nde_infer_same(call) && nde_resolve_axis(call, nde_given_axis(call), call->ndim, &call->axis);
}

static bool refuse_to_broadcast(const nde_application *call, int32_t culprit)
{
    nde_array *const *in = call->inputs;
    if (call->n_inputs == 3)
        return nde_refuse(call, NDE_ERROR_SHAPE, "shapes %s, %s and %s do not broadcast", NDE_SHAPE_TEXT(in[0]),
                          NDE_SHAPE_TEXT(in[1]), NDE_SHAPE_TEXT(in[2]));
    nde_application earlier = *call;
    earlier.n_inputs = culprit;
    nde_infer_broadcast_shape(&earlier);
    return nde_refuse(call, NDE_ERROR_SHAPE, "shapes %s and %s do not broadcast", NDE_SHAPE_TEXT(&earlier),
                      NDE_SHAPE_TEXT(in[culprit]));
}

bool nde_infer_broadcast_shape(nde_application *call)
{
    nde_set_shape(call, call->inputs[0]->shape, call->inputs[0]->ndim);
    for (int32_t i = 1; i < call->n_inputs; i++)
        if (!nde_widen_shape(call->shape, &call->ndim, call->inputs[i]->shape, call->inputs[i]->ndim))
            return refuse_to_broadcast(call, i);
    return true;
}

/* A large one is a fusion and may never be stored. But one that could not be is better refused now. */
bool nde_check_storable(const nde_application *call)
{
    nde_scope *s = call->scope;
    int64_t size = nde_check_shape(s, call->op->name, call->shape, call->ndim, call->dtype);
    if (size >= 0 && nde_cache_check_size(&call->device->cache, size * nde_itemsize(call->dtype), &s->error) != NDE_OK)
        nde_scope_blame(s, call->op->name);
    return nde_scope_is_ok(s);
}

bool nde_infer_reshaped(nde_application *call)
{
    if (!nde_check_list(call->scope, call->op->name, "shape", nde_given_list(call).items, nde_given_list(call).count))
        return false;
    call->dtype = call->inputs[0]->dtype;
    nde_set_shape(call, nde_given_list(call).items, nde_given_list(call).count);
    return true;
}

static bool check_given_dtype(nde_application *call, nde_dtype dtype)
{
    call->has_complex |= nde_is_complex(dtype);
    return (call->op->takes_complex ? nde_check_any_dtype : nde_check_dtype)(call->scope, call->op->name, dtype);
}

bool nde_infer_given(nde_application *call)
{
    if (!check_given_dtype(call, nde_given_dtype(call)) ||
        !nde_check_list(call->scope, call->op->name, "shape", nde_given_list(call).items, nde_given_list(call).count))
        return false;
    call->dtype = nde_given_dtype(call);
    nde_set_shape(call, nde_given_list(call).items, nde_given_list(call).count);
    return nde_check_storable(call);
}

bool nde_take_dtype(nde_application *call, nde_dtype otherwise)
{
    call->dtype = nde_given_dtype(call) == NDE_DEFAULT_DTYPE ? otherwise : nde_given_dtype(call);
    return check_given_dtype(call, call->dtype);
}

bool nde_check_integers(const nde_application *call, const nde_array *x, const char *what)
{
    return nde_is_integer(x->dtype) ||
           nde_refuse(call, NDE_ERROR_DTYPE, "the %s are %s, not integers", what, nde_dtype_name(x->dtype));
}

bool nde_check_bounds_fit(const nde_application *call, nde_scalar a, nde_scalar b)
{
    const nde_dtype dtype = call->dtype;
    const bool fit =
        dtype == NDE_UINT64 || (!nde_is_float(dtype) && nde_lesser(a.int64, b.int64) >= nde_lowest_integer(dtype) &&
                                nde_larger(a.int64, b.int64) <= (int64_t)nde_highest_integer(dtype));
    return fit || nde_refuse(call, NDE_ERROR_DTYPE, "%s is not an integer dtype that holds %" PRId64 " and %" PRId64,
                             nde_dtype_name(dtype), a.int64, b.int64);
}

bool nde_check_rank(const nde_application *call, int64_t ndim)
{
    if (ndim > NDE_MAX_NDIM)
        nde_refuse(call, NDE_ERROR_SHAPE, "rank %" PRId64 " is above the highest, %d", ndim, NDE_MAX_NDIM);
    return ndim <= NDE_MAX_NDIM;
}

bool nde_resolve_axis(const nde_application *call, int64_t axis, int32_t ndim, int32_t *resolved)
{
    if (axis == NDE_NONE) {
        nde_refuse(call, NDE_ERROR_ARGUMENT, "an axis is needed for rank %d", ndim);
        return false;
    }
    if (axis < -ndim || axis >= ndim) {
        if (nde_scope_is_ok(call->scope)) {
            nde_refuse(call, NDE_ERROR_ARGUMENT, "axis %" PRId64 " is out of range for rank %d", axis, ndim);
            call->scope->error.cause = NDE_CAUSE_AXIS;
        }
        return false;
    }
    *resolved = (int32_t)(axis < 0 ? axis + ndim : axis);
    return true;
}

bool nde_resolve_axes(nde_application *call, const int64_t *axes, int32_t count, int32_t ndim)
{
    if (!nde_check_list(call->scope, call->op->name, "axes", axes, count))
        return false;
    call->axes = 0;
    for (int32_t i = 0, axis; i < count; i++) {
        if (!nde_resolve_axis(call, axes[i], ndim, &axis))
            return false;
        if (call->axes >> axis & 1)
            return nde_refuse(call, NDE_ERROR_ARGUMENT, "axis %d is repeated in %s", axis, NDE_LIST_TEXT(axes, count));
        call->axes |= UINT64_C(1) << axis;
    }
    return true;
}

bool nde_resolve_axes_or_all(nde_application *call, int32_t ndim)
{
    call->axes = (UINT64_C(1) << ndim) - 1;
    return nde_given_list(call).count == -1 ||
           nde_resolve_axes(call, nde_given_list(call).items, nde_given_list(call).count, ndim);
}

int32_t nde_list_axes(int64_t *axes, uint64_t mask, int32_t ndim)
{
    int32_t count = 0;
    for (int32_t axis = 0; axis < ndim; axis++)
        if (mask >> axis & 1)
            axes[count++] = axis;
    return count;
}

bool nde_widen_shape(int64_t *shape, int32_t *ndim, const int64_t *other, int32_t other_ndim)
{
    int32_t own_ndim = *ndim;
    *ndim = (int32_t)nde_larger(own_ndim, other_ndim);
    for (int32_t back = 1; back <= *ndim; back++) {
        int64_t a = back <= own_ndim ? shape[own_ndim - back] : 1,
                b = back <= other_ndim ? other[other_ndim - back] : 1;
        if (!nde_extents_agree(a, b) && a != 1 && b != 1)
            return false;
        shape[*ndim - back] = a == 1 || (a == NDE_OPEN && b != 1) ? b : a;
    }
    return true;
}

bool nde_check_broadcasts(const nde_application *call, const nde_array *x)
{
    for (int32_t back = 1; back <= x->ndim; back++) {
        int64_t extent = x->shape[x->ndim - back];
        if (extent != 1 && !nde_extents_agree(extent, back > call->ndim ? 1 : call->shape[call->ndim - back]))
            return nde_refuse(call, NDE_ERROR_SHAPE, "shape %s does not broadcast to %s", NDE_SHAPE_TEXT(x),
                              NDE_SHAPE_TEXT(call));
    }
    return true;
}

bool nde_check_assignable(const nde_application *call, const nde_array *dst, const nde_array *values)
{
    if (!nde_check_writable(call->scope, call->op->name, dst) || !nde_check_broadcasts(call, values))
        return false;
    bool weak_integer = nde_is_weak(values) && nde_is_integer(values->dtype);
    if ((weak_integer ? NDE_KIND_UNSIGNED : nde_kind_of(values->dtype)) > nde_kind_of(dst->dtype))
        return nde_refuse(call, NDE_ERROR_DTYPE, "%s does not cast to %s by the same_kind rule; cast it with astype",
                          nde_dtype_name(values->dtype), nde_dtype_name(dst->dtype));
    return nde_check_weak_fits(call->scope, call->op->name, values, dst->dtype);
}

static int64_t clamp_bound(int64_t bound, int64_t extent, int64_t step, int64_t omitted)
{
    if (bound == NDE_NONE)
        return omitted;
    return nde_clamp(bound < 0 ? bound + extent : bound, step < 0 ? -1 : 0, step < 0 ? extent - 1 : extent);
}

nde_range nde_resolve_slice(int64_t start, int64_t stop, int64_t step, int64_t extent)
{
    if (extent == NDE_OPEN)
        return (nde_range){0, 1, NDE_OPEN};
    step = step == NDE_NONE ? 1 : step;
    int64_t first = clamp_bound(start, extent, step, step < 0 ? extent - 1 : 0);
    stop = clamp_bound(stop, extent, step, step < 0 ? -1 : extent);
    int64_t count = nde_pieces(step < 0 ? first - stop : stop - first, nde_magnitude(step));
    /* With one element the step does not matter, and may be large enough to overflow a stride. */
    return (nde_range){count ? first : 0, count > 1 ? step : 1, count};
}

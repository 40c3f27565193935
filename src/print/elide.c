#include "print/elide.h"

#include "backend/dtype.h"
#include "base/alloc.h"
#include "ndarray/context/scope.h"

#include <ndengine/ndengine.h>

enum { BOTH_EDGES = 2 * NDE_EDGE_ITEMS };

static nde_dtype widened(nde_dtype dtype)
{
    if (nde_is_complex(dtype))
        return NDE_COMPLEX128;
    if (nde_is_float(dtype))
        return NDE_FLOAT64;
    return dtype == NDE_UINT64 ? NDE_UINT64 : NDE_INT64;
}

static nde_array *edge(nde_scope *s, nde_array *a, int32_t axis, bool last)
{
    return last ? nde_slice(s, a, axis, -NDE_EDGE_ITEMS, NDE_NONE, 1) : nde_slice(s, a, axis, 0, NDE_EDGE_ITEMS, 1);
}

/* Narrows every elided axis by views before anything is copied. A take on each axis in turn would copy whole slices. */
static void copy_corners(nde_scope *s, const nde_shown *shown, nde_array *target, nde_array *source, int32_t axis)
{
    while (axis < shown->ndim && !shown->elided[axis])
        axis++;
    if (axis == shown->ndim) {
        nde_assign(s, target, source);
        return;
    }
    for (int last = 0; last <= 1; last++) {
        nde_array *target_edge = edge(s, target, axis, last);
        if (!target_edge)
            return;
        nde_array *source_edge = edge(s, source, axis, last);
        if (source_edge) {
            copy_corners(s, shown, target_edge, source_edge, axis + 1);
            nde_drop(s, source_edge);
        }
        nde_drop(s, target_edge);
    }
}

static nde_array *gather(nde_scope *s, nde_array *a, const nde_shown *shown)
{
    if (shown->count == nde_size(a))
        return nde_astype(s, a, shown->wide_dtype);
    nde_array *corners =
        nde_create(s, shown->shape, shown->ndim, nde_device_of(a), nde_device_id(a), true, shown->wide_dtype);
    if (corners)
        copy_corners(s, shown, corners, a, 0);
    return corners;
}

bool nde_read_shown(nde_scope *s, nde_array *a, nde_shown *shown)
{
    *shown = (nde_shown){.ndim = nde_ndim(a), .wide_dtype = widened(nde_dtype_of(a))};
    if (nde_size(a) == 0)
        return nde_wait(s, a) == NDE_OK;

    shown->count = 1;
    for (int32_t axis = 0; axis < shown->ndim; axis++) {
        shown->elided[axis] = nde_size(a) > NDE_MAX_UNSUMMARISED && nde_shape(a)[axis] > BOTH_EDGES;
        shown->shape[axis] = shown->elided[axis] ? BOTH_EDGES : nde_shape(a)[axis];
        shown->count *= shown->shape[axis];
    }
    nde_array *gathered = gather(s, a, shown);
    if (!gathered)
        return false;

    shown->values = nde_malloc((size_t)shown->count * (size_t)nde_dtype_size(shown->wide_dtype));
    if (!shown->values)
        nde_scope_fail(s, NDE_ERROR_MEMORY, "format: out of memory");
    bool ok = nde_read(s, gathered, shown->values, shown->count, shown->wide_dtype) == NDE_OK;
    nde_drop(s, gathered);
    if (!ok)
        nde_free(shown->values);
    return ok;
}

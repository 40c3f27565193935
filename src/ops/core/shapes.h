/* Axes and shapes, for `infer`. Any extent may be NDE_OPEN, and is then taken to be whatever suits. */
#ifndef NDE_OPS_CORE_SHAPES_H
#define NDE_OPS_CORE_SHAPES_H

#include "base/integers.h"
#include "ops/core/op.h"

static inline bool nde_extents_agree(int64_t a, int64_t b)
{
    return a == b || a == NDE_OPEN || b == NDE_OPEN;
}

static inline bool nde_shapes_agree(const int64_t *a, int32_t a_ndim, const int64_t *b, int32_t b_ndim)
{
    bool agree = a_ndim == b_ndim;
    for (int32_t axis = 0; agree && axis < a_ndim; axis++)
        agree = nde_extents_agree(a[axis], b[axis]);
    return agree;
}

/* The size cannot tell: it is 0 if any extent is, whatever the others. */
static inline bool nde_shape_is_known(const nde_array *x)
{
    for (int32_t axis = 0; x && axis < x->ndim; axis++)
        if (x->shape[axis] == NDE_OPEN)
            return false;
    return x != NULL;
}

/* These saturate, which the check of the result's size then catches. */
static inline int64_t nde_extent_sum(int64_t a, int64_t b)
{
    return a == NDE_OPEN || b == NDE_OPEN ? NDE_OPEN : nde_saturating_sum(a, b);
}

static inline int64_t nde_extent_product(int64_t a, int64_t b)
{
    return a == 0 || b == 0 ? 0 : a == NDE_OPEN || b == NDE_OPEN ? NDE_OPEN : nde_saturating_product(a, b);
}

/* The product of the extents that have a bit in `axes`. */
int64_t nde_extent_over(const int64_t *shape, int32_t ndim, uint64_t axes);

static inline void nde_set_shape(nde_application *call, const int64_t *shape, int32_t ndim)
{
    call->ndim = ndim;
    for (int32_t axis = 0; axis < ndim; axis++)
        call->shape[axis] = shape[axis];
}

/* The call's attribute with that role, or NULL. */
static inline const void *nde_given(const nde_application *call, nde_attribute_role role)
{
    for (const nde_attribute_spec *spec = call->op->attributes; spec && spec->described.name; spec++)
        if (spec->role == role)
            return (const char *)call->attributes + spec->offset;
    return NULL;
}

typedef struct nde_integers {
    const int64_t *items;
    int32_t count;
} nde_integers;

/* An operator that lacks the attribute has what these give otherwise. */
static inline nde_integers nde_given_list(const nde_application *call)
{
    static const int64_t none[NDE_MAX_NDIM];
    const int64_t *const *items = (const int64_t *const *)nde_given(call, NDE_ROLE_LIST);
    return items ? (nde_integers){*items, *(const int32_t *)(items + 1)} : (nde_integers){none, -1};
}

static inline int64_t nde_given_axis(const nde_application *call)
{
    const int64_t *axis = nde_given(call, NDE_ROLE_AXIS);
    return axis ? *axis : -1;
}

static inline nde_dtype nde_given_dtype(const nde_application *call)
{
    const nde_dtype *dtype = nde_given(call, NDE_ROLE_DTYPE);
    return dtype ? *dtype : NDE_DEFAULT_DTYPE;
}

static inline bool nde_given_keepdims(const nde_application *call)
{
    const bool *keepdims = nde_given(call, NDE_ROLE_KEEPDIMS);
    return keepdims && *keepdims;
}

/* The dtype and shape of the first input. */
bool nde_infer_same(nde_application *call);

/* The same, for an input that must have two axes or more. */
bool nde_infer_matrices(nde_application *call);

/* The same, and call->axis. */
bool nde_infer_along_axis(nde_application *call);

/* The shape that all the inputs broadcast to. */
bool nde_infer_broadcast_shape(nde_application *call);

/* The first input's dtype, and the attributes' shape with its extents unchecked. */
bool nde_infer_reshaped(nde_application *call);

/* The attributes' shape and dtype, for an array that the device could hold. */
bool nde_infer_given(nde_application *call);
bool nde_check_storable(const nde_application *call);

/* The attributes' dtype, or for NDE_DEFAULT_DTYPE `otherwise`. */
bool nde_take_dtype(nde_application *call, nde_dtype otherwise);

/* `what` is a plural, such as "indices". */
bool nde_check_integers(const nde_application *call, const nde_array *x, const char *what);

/* That the call's dtype is not a float, and holds both. They are int64, or uint64 for that dtype. */
bool nde_check_bounds_fit(const nde_application *call, nde_scalar a, nde_scalar b);

bool nde_check_rank(const nde_application *call, int64_t ndim);

/* Turns an axis from -ndim to ndim - 1 into one from 0. */
bool nde_resolve_axis(const nde_application *call, int64_t axis, int32_t ndim, int32_t *resolved);

/* The same for a list, in which none may repeat. Sets call->axes. */
bool nde_resolve_axes(nde_application *call, const int64_t *axes, int32_t count, int32_t ndim);

/* The same for the attributes' list, which may be NDE_ALL_AXES. */
bool nde_resolve_axes_or_all(nde_application *call, int32_t ndim);

/* The axes that have a bit in the mask. Returns their number. */
int32_t nde_list_axes(int64_t *axes, uint64_t mask, int32_t ndim);

/* Widens shape[*ndim] to what it and `other` broadcast to. */
bool nde_widen_shape(int64_t *shape, int32_t *ndim, const int64_t *other, int32_t other_ndim);

/* That x broadcasts to the call's shape. As in NumPy's assignment, it may have more axes if they are of extent 1. */
bool nde_check_broadcasts(const nde_application *call, const nde_array *x);

/* That `values` may be written to `dst`, in the call's shape. */
bool nde_check_assignable(const nde_application *call, const nde_array *dst, const nde_array *values);

/* Python's start:stop:step. The step is not 0. */
typedef struct nde_range {
    int64_t first, step, count;
} nde_range;
nde_range nde_resolve_slice(int64_t start, int64_t stop, int64_t step, int64_t extent);

#endif

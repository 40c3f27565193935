#include "ndarray/exec/array.h"

#include "base/clear.h"
#include "base/integers.h"
#include "ndarray/exec/history.h"

#include <inttypes.h>
#include <ndengine/complex.h>
#include <ndengine/indexing.h>
#include <ndengine/views.h>

/* Handles up to this rank all have one size, so that they can be reused. */
enum { SPARE_NDIM = 5 };

static size_t handle_size(int32_t ndim)
{
    return sizeof(nde_array) + 2 * sizeof(int64_t) * (size_t)nde_larger(ndim, SPARE_NDIM);
}

static nde_spares *spares_for(nde_scope *s, int32_t ndim)
{
    return s && ndim <= SPARE_NDIM ? &s->spare_arrays : NULL;
}

void nde_refuse_array(nde_scope *s, const char *call, const nde_array *a)
{
    if (nde_is_object(a, NDE_SPARSE_ARRAY) && nde_storage_of(a)->engine == s->engine)
        nde_scope_fail(s, NDE_ERROR_UNSUPPORTED, "%s: " NDE_NOT_FOR_SPARSE, call);
    else if (nde_is_object(a, NDE_PACKED_WEIGHTS))
        nde_scope_fail(s, NDE_ERROR_UNSUPPORTED, "%s: only nde_linear and nde_unpack take packed weights", call);
    else if (nde_is_object(a, NDE_ARRAY_LIST) || nde_is_object(a, NDE_NO_VALUE))
        nde_scope_fail(s, NDE_ERROR_DTYPE, "%s: a sequence or an empty optional is not a tensor", call);
    else if (nde_is_object(a, NDE_SYMBOL))
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: a symbol has no elements; run its graph, or use nde_value", call);
    else
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: an array %s", call,
                       a ? "belongs to another engine than the scope's" : "is NULL");
}

bool nde_check_writable(nde_scope *s, const char *call, const nde_array *a)
{
    if (a->read_only)
        nde_scope_fail(s, NDE_ERROR_READ_ONLY, "%s: the target is read-only", call);
    return !a->read_only;
}

bool nde_check_any_dtype(nde_scope *s, const char *call, nde_dtype dtype)
{
    if (!nde_is_dtype(dtype))
        nde_scope_fail(s, NDE_ERROR_DTYPE, "%s: %d is not a dtype", call, dtype);
    return nde_is_dtype(dtype);
}

bool nde_check_dtype(nde_scope *s, const char *call, nde_dtype dtype)
{
    if (nde_check_any_dtype(s, call, dtype) && nde_is_complex(dtype))
        nde_scope_fail(s, NDE_ERROR_DTYPE, "%s: not defined for %s", call, nde_dtype_name(dtype));
    return nde_is_dtype(dtype) && !nde_is_complex(dtype);
}

bool nde_check_list(nde_scope *s, const char *call, const char *what, const int64_t *items, int32_t count)
{
    if (count < 0)
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: the count for the %s is %d", call, what, count);
    else if (count > NDE_MAX_NDIM)
        nde_scope_fail(s, NDE_ERROR_SHAPE, "%s: the count for the %s is %d, and the highest rank is %d", call, what,
                       count, NDE_MAX_NDIM);
    else if (count > 0 && !items)
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: NULL for the %s, with a count of %d", call, what, count);
    else
        return true;
    return false;
}

int64_t nde_check_shape(nde_scope *s, const char *call, const int64_t *shape, int32_t ndim, nde_dtype dtype)
{
    /* An empty array still needs strides, so its other extents must fit too. */
    int64_t bytes = nde_itemsize(dtype), size = 1;
    for (int32_t axis = 0; axis < ndim; axis++) {
        if (shape[axis] < 0) {
            nde_scope_fail(s, NDE_ERROR_SHAPE, "%s: shape %s has a negative extent", call, NDE_LIST_TEXT(shape, ndim));
            return -1;
        }
        /* A sum or product of extents that overflowed has stopped at INT64_MAX. */
        if (shape[axis] == INT64_MAX || __builtin_mul_overflow(bytes, nde_larger(shape[axis], 1), &bytes)) {
            nde_scope_fail(s, NDE_ERROR_SHAPE, "%s: shape %s of %s is too large: its size in bytes overflows int64",
                           call, NDE_LIST_TEXT(shape, ndim), nde_dtype_name(dtype));
            return -1;
        }
        size *= shape[axis];
    }
    return size;
}

bool nde_check_weak_fits(nde_scope *s, const char *call, const nde_array *a, nde_dtype dtype)
{
    if (!nde_is_weak(a) || !nde_is_integer(a->dtype) || !nde_is_integer(dtype) ||
        nde_scalar_fits(a->value, a->dtype, dtype))
        return true;
    if (!nde_scope_is_ok(s))
        return false;
    bool negative = a->dtype == NDE_INT64 && a->value.int64 < 0;
    nde_scope_fail(s, NDE_ERROR_DTYPE, "%s: %s%" PRIu64 " does not fit %s", call, negative ? "-" : "",
                   negative ? 0 - a->value.uint64 : a->value.uint64, nde_dtype_name(dtype));
    s->error.cause = NDE_CAUSE_OVERFLOW;
    return false;
}

void nde_row_major_strides(int64_t *strides, const int64_t *shape, int32_t ndim)
{
    int64_t stride = 1;
    for (int32_t axis = ndim - 1; axis >= 0; axis--) {
        strides[axis] = stride;
        stride *= nde_larger(shape[axis], 1);
    }
}

static nde_array *new_handle(nde_scope *s, const char *call, nde_dtype dtype, const int64_t *shape, int32_t ndim)
{
    int64_t size = nde_check_shape(s, call, shape, ndim, dtype);
    if (size < 0)
        return NULL;
    bool has_slot = s->n_handles < s->capacity || nde_scope_grow(s);
    nde_array *a = has_slot ? nde_spares_take(spares_for(s, ndim), handle_size(ndim)) : NULL;
    if (!a)
        return nde_scope_fail(s, NDE_ERROR_MEMORY, "%s: out of memory for a handle", call);
    nde_clear_struct(a, sizeof *a);
    atomic_init(&a->references, 1);
    a->owner = s;
    a->slot = s->n_handles;
    a->size = size;
    a->dtype = dtype;
    a->ndim = ndim;
    a->strides = a->shape + ndim;
    for (int32_t axis = 0; axis < ndim; axis++)
        a->shape[axis] = shape[axis];
    s->handles[s->n_handles++] = a;
    return a;
}

nde_array *nde_array_new(nde_scope *s, const char *call, nde_device *device, nde_dtype dtype, const int64_t *shape,
                         int32_t ndim)
{
    nde_array *a = new_handle(s, call, dtype, shape, ndim);
    if (!a)
        return NULL;
    if (s->most_bytes && a->size * nde_itemsize(dtype) > s->most_bytes)
        return nde_scope_fail(s, NDE_ERROR_MEMORY, "%s: shape %s is too large here", call, NDE_SHAPE_TEXT(a));
    nde_row_major_strides(a->strides, shape, ndim);
    a->storage = nde_storage_create(&s->spare_storages, s->engine, device, a->size * nde_itemsize(dtype));
    return a->storage ? a : nde_scope_fail(s, NDE_ERROR_MEMORY, "%s: out of memory for a handle", call);
}

nde_array *nde_array_view(nde_scope *s, const char *call, const nde_array *base, const int64_t *shape, int32_t ndim)
{
    nde_array *view = new_handle(s, call, base->dtype, shape, ndim);
    if (!view)
        return NULL;
    view->storage = nde_storage_retain(base->storage);
    view->offset = base->offset;
    view->read_only = base->read_only;
    if (base->history) {
        view->history = base->history;
        nde_ref(&view->history->references);
    }
    return view;
}

static int64_t bound_within(int64_t bound, int64_t extent, int64_t otherwise)
{
    return bound == NDE_NONE ? otherwise : nde_clamp(bound < 0 ? bound + extent : bound, 0, extent);
}

nde_array *nde_try_view(const nde_array *x, const nde_index *item)
{
    if (!x || !item || !x->storage || x->ndim == 0 || nde_history_of(x))
        return NULL;
    const int64_t extent = x->shape[0];
    const int32_t n_dropped = item->kind == NDE_INDEX_INTEGER, ndim = x->ndim - n_dropped;
    if (n_dropped ? item->start < -extent || item->start >= extent
                  : item->kind != NDE_INDEX_SLICE || (item->step != 1 && item->step != NDE_NONE))
        return NULL;
    nde_array *view = nde_malloc(handle_size(ndim));
    if (!view)
        return NULL;
    const int64_t first = bound_within(item->start, extent, 0);
    nde_clear_struct(view, sizeof *view);
    atomic_init(&view->references, 1);
    view->storage = nde_storage_retain(x->storage);
    view->dtype = x->dtype;
    view->ndim = ndim;
    view->read_only = x->read_only;
    view->strides = view->shape + ndim;
    view->size = 1;
    for (int32_t axis = 0; axis < ndim; axis++) {
        const int32_t own = axis + n_dropped;
        view->shape[axis] = own ? x->shape[own] : nde_larger(bound_within(item->stop, extent, extent) - first, 0);
        view->strides[axis] = x->strides[own];
        view->size *= view->shape[axis];
    }
    view->offset = x->offset + (view->size ? first * x->strides[0] : 0);
    return view;
}

nde_array *nde_object_new(nde_scope *s, const char *call, nde_object_kind kind, size_t size, int64_t n_parts,
                          nde_dtype dtype, const int64_t *shape, int32_t ndim)
{
    int64_t least[NDE_MAX_NDIM];
    for (int32_t axis = 0; axis < ndim; axis++)
        least[axis] = shape[axis] == NDE_OPEN ? 1 : shape[axis];
    size_t parts_at = (size_t)nde_round_up((int64_t)size, sizeof(nde_array *));
    nde_object *object = nde_scope_is_ok(s) ? nde_calloc(parts_at + (size_t)n_parts * sizeof(nde_array *)) : NULL;
    nde_array *a = object ? new_handle(s, call, dtype, least, ndim) : NULL;
    if (!a) {
        nde_free(object);
        return nde_scope_fail(s, NDE_ERROR_MEMORY, "%s: out of memory for a handle", call);
    }
    *object = (nde_object){kind, NULL, a, n_parts, (nde_array **)((char *)object + parts_at), NULL};
    a->object = object;
    for (int32_t axis = 0; axis < ndim; axis++) {
        a->shape[axis] = shape[axis];
        a->strides[axis] = 0;
        a->size = shape[axis] == NDE_OPEN && a->size != 0 ? NDE_OPEN : a->size;
    }
    return a;
}

static inline void destroy(nde_array *a, nde_scope *s)
{
    if (a->history)
        nde_history_release(a->history);
    if (a->storage)
        nde_storage_release(a->storage, s ? &s->spare_storages : NULL);
    nde_spares_give(spares_for(s, a->ndim), a, handle_size(a->ndim));
}

/* Through a list, since a chain of symbols may be far deeper than the stack. */
static void destroy_with_parts(nde_array *dead, nde_scope *s)
{
    for (dead->next_dead = NULL; dead;) {
        nde_array *a = dead;
        dead = a->next_dead;
        for (int64_t i = 0; a->object && i < a->object->n_parts; i++) {
            nde_array *part = a->object->parts[i];
            if (part && nde_unref(&part->references)) {
                part->next_dead = dead;
                dead = part;
            }
        }
        if (a->object && a->object->finish)
            a->object->finish(a->object);
        nde_free(a->object);
        destroy(a, s);
    }
}

void nde_array_release(nde_array *a, nde_scope *s)
{
    if (!nde_unref_unlisted(&a->references))
        return;
    if (a->object)
        destroy_with_parts(a, s);
    else
        destroy(a, s);
}

void nde_array_release_locked(nde_array *a)
{
    if (!nde_unref(&a->references))
        return;
    if (a->history)
        nde_history_release_locked(a->history);
    nde_storage_release_locked(a->storage);
    nde_free(a);
}

nde_array *nde_retain(nde_array *a)
{
    if (a)
        nde_ref(&a->references);
    return a;
}

void nde_release(nde_array *a)
{
    if (a)
        nde_array_release(a, NULL);
}

static nde_array *weak_scalar(nde_scope *s, const char *call, nde_dtype dtype, nde_scalar value)
{
    nde_array *a = nde_scope_is_ok(s) ? new_handle(s, call, dtype, NULL, 0) : NULL;
    if (a) {
        a->value = value;
        a->read_only = true;
    }
    return a;
}

nde_array *nde_int(nde_scope *s, int64_t value)
{
    return weak_scalar(s, "int", NDE_INT64, (nde_scalar){.int64 = value});
}

nde_array *nde_uint(nde_scope *s, uint64_t value)
{
    return weak_scalar(s, "uint", NDE_UINT64, (nde_scalar){.uint64 = value});
}

nde_array *nde_float(nde_scope *s, double value)
{
    return weak_scalar(s, "float", NDE_FLOAT64, (nde_scalar){.float64 = value});
}

nde_array *nde_complex(nde_scope *s, double real, double imaginary)
{
    nde_array *a = weak_scalar(s, "complex", NDE_COMPLEX128, (nde_scalar){.float64 = real});
    if (a)
        a->imaginary = imaginary;
    return a;
}

nde_array *nde_bool(nde_scope *s, bool value)
{
    nde_scalar scalar = {0};
    scalar.boolean = value;
    return weak_scalar(s, "bool", NDE_BOOL, scalar);
}

nde_dtype nde_dtype_of(const nde_array *a)
{
    return a ? a->dtype : -1;
}

int32_t nde_ndim(const nde_array *a)
{
    return a ? a->ndim : -1;
}

const int64_t *nde_shape(const nde_array *a)
{
    return a ? a->shape : NULL;
}

const int64_t *nde_strides(const nde_array *a)
{
    return a && !a->object ? a->strides : NULL;
}

int64_t nde_size(const nde_array *a)
{
    return a ? a->size : -1;
}

nde_device_type nde_device_of(const nde_array *a)
{
    return !a || nde_is_object(a, NDE_SYMBOL) ? -1 : nde_is_weak(a) ? NDE_CPU : nde_storage_of(a)->device->type;
}

int32_t nde_device_id(const nde_array *a)
{
    return !a || nde_is_object(a, NDE_SYMBOL) ? -1 : nde_is_weak(a) ? 0 : nde_storage_of(a)->device->id;
}

int32_t nde_is_read_only(const nde_array *a)
{
    return a ? a->read_only : -1;
}

int32_t nde_is_contiguous(const nde_array *a)
{
    return a ? !a->object && nde_array_is_contiguous(a) : -1;
}

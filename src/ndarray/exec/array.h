/* A handle: a strided view of a storage, a weak scalar, or an object made of other handles. It never changes once it
 * has been returned. */
#ifndef NDE_NDARRAY_EXEC_ARRAY_H
#define NDE_NDARRAY_EXEC_ARRAY_H

#include "ndarray/context/scope.h"
#include "ndarray/exec/storage.h"

#include <ndengine/array.h>

typedef enum {
    NDE_SPARSE_ARRAY,
    NDE_SYMBOL,
    NDE_SEQUENCES,
    NDE_GRAPH,
    NDE_PACKED_WEIGHTS,
    NDE_MODEL,
    NDE_OPTIMIZER,
    NDE_ARRAY_LIST,
    NDE_NO_VALUE
} nde_object_kind;

/* Finds what an operator does with a sparse input. A sparse object carries it, so no dense program links those rules.
 */
struct nde_operator;
typedef const struct nde_sparse_rule *nde_sparse_rules(const struct nde_operator *op);

/* The start of one block of memory, which a higher layer lays out. It is freed with its handle. */
typedef struct nde_object {
    nde_object_kind kind;
    nde_sparse_rules *sparse_rules; /* NULL unless it is sparse, as a symbol too may be */
    nde_array *handle;
    int64_t n_parts;
    nde_array **parts; /* a reference to each, which may be NULL; those of a sparse array are dense, values first */
    void (*finish)(struct nde_object *object); /* may be NULL; lets go of whatever else it holds */
} nde_object;

struct nde_array {
    nde_refcount references;
    const nde_scope *owner; /* with `slot`, which only that scope touches, finds it in nde_drop */
    int64_t slot;
    nde_storage *storage; /* NULL unless it is dense */
    nde_object *object;
    nde_history *history; /* see history.h */
    union {
        nde_scalar value;     /* of a weak scalar */
        nde_array *next_dead; /* while an object's parts are released */
    };
    union {
        int64_t offset;
        double imaginary; /* of a weak scalar */
    };
    int64_t size;
    int64_t *strides;
    nde_dtype dtype;
    int32_t ndim;
    bool read_only;
    int64_t shape[];
};

static inline bool nde_is_weak(const nde_array *a)
{
    return !a->storage && !a->object;
}

static inline bool nde_is_object(const nde_array *a, nde_object_kind kind)
{
    return a && a->object && a->object->kind == kind;
}

/* That of a dense array, or of a sparse one's values; otherwise NULL. */
static inline nde_storage *nde_storage_of(const nde_array *a)
{
    return nde_is_object(a, NDE_SPARSE_ARRAY) ? a->object->parts[0]->storage : a ? a->storage : NULL;
}

/* These checks, like all functions that take a `call`, leave their error in the scope, under that name. */

#define NDE_NOT_FOR_SPARSE "not supported for a sparse array; nde_to_dense makes a dense one"

void nde_refuse_array(nde_scope *s, const char *call, const nde_array *a);

/* Dense and of this scope's engine, or weak. */
static inline bool nde_check_array(nde_scope *s, const char *call, const nde_array *a)
{
    if (a && (a->storage ? a->storage->engine == s->engine : !a->object))
        return true;
    nde_refuse_array(s, call, a);
    return false;
}

bool nde_check_writable(nde_scope *s, const char *call, const nde_array *a);

/* The first refuses the complex dtypes too, so that only code that was written for them ever meets them. */
bool nde_check_dtype(nde_scope *s, const char *call, nde_dtype dtype);
bool nde_check_any_dtype(nde_scope *s, const char *call, nde_dtype dtype);

/* A list that the caller passed, of up to NDE_MAX_NDIM items. */
bool nde_check_list(nde_scope *s, const char *call, const char *what, const int64_t *items, int32_t count);

/* The number of elements; -1 if an extent is negative or the bytes overflow. */
int64_t nde_check_shape(nde_scope *s, const char *call, const int64_t *shape, int32_t ndim, nde_dtype dtype);

/* That a weak integer keeps its value in `dtype`. True for anything else. */
bool nde_check_weak_fits(nde_scope *s, const char *call, const nde_array *a, nde_dtype dtype);

/* The one way that a dense array is made: row-major, on a storage of its own that has no buffer yet.
 * The caller must see that it is written. */
nde_array *nde_array_new(nde_scope *s, const char *call, nde_device *device, nde_dtype dtype, const int64_t *shape,
                         int32_t ndim);

/* Another handle on base's storage, at its offset. The caller sets the strides. */
nde_array *nde_array_view(nde_scope *s, const char *call, const nde_array *base, const int64_t *shape, int32_t ndim);

/* A handle for a zeroed object of `size` bytes, with room for its parts after those. Extents may be NDE_OPEN. */
nde_array *nde_object_new(nde_scope *s, const char *call, nde_object_kind kind, size_t size, int64_t n_parts,
                          nde_dtype dtype, const int64_t *shape, int32_t ndim);

/* `s`, if not NULL, keeps the freed memory for its next arrays. */
void nde_array_release(nde_array *a, nde_scope *s);

/* For a stored array, under the scheduler's lock. */
void nde_array_release_locked(nde_array *a);

void nde_row_major_strides(int64_t *strides, const int64_t *shape, int32_t ndim);

static inline bool nde_array_is_contiguous(const nde_array *a)
{
    int64_t stride = 1;
    for (int32_t axis = a->ndim - 1; axis >= 0 && a->size > 0; axis--) {
        if (a->shape[axis] != 1 && a->strides[axis] != stride)
            return false;
        stride *= a->shape[axis];
    }
    return true;
}

/* Whether a writable array has every element of its storage. */
static inline bool nde_array_is_whole(const nde_array *a)
{
    return a->size * nde_itemsize(a->dtype) == a->storage->var.bytes;
}

#endif

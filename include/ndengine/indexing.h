/* Reading and writing elements by position.
 *
 * Indices have any integer dtype, and negative ones count from the end. One out of range in an array is an error
 * in the data: it marks the result with NDE_ERROR_INDEX, which a read or wait reports. A write then marks its
 * target and changes none of it. Written values broadcast, and are cast as by nde_assign.
 */
#ifndef NDENGINE_INDEXING_H
#define NDENGINE_INDEXING_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Copies the slices of x at `indices` along `axis`; the shape of `indices` replaces that axis. */
nde_array *nde_take(nde_scope *s, nde_array *x, nde_array *indices, int64_t axis);

/* `indices` has x's rank, and they broadcast on the other axes. Each index picks one element along `axis`. */
nde_array *nde_take_along_axis(nde_scope *s, nde_array *x, nde_array *indices, int64_t axis);

/* These write the elements that nde_take and nde_take_along_axis would read. Of repeated indices, the last wins. */
nde_status nde_put(nde_scope *s, nde_array *dst, nde_array *indices, nde_array *values, int64_t axis);
nde_status nde_put_along_axis(nde_scope *s, nde_array *dst, nde_array *indices, nde_array *values, int64_t axis);

/* As nde_put, but adds. Every repeated index counts, in order. Floats add up in float64, as in nde_sum. */
nde_status nde_scatter_add(nde_scope *s, nde_array *dst, nde_array *indices, nde_array *values, int64_t axis);

/* ---- NumPy's x[...] ---- */

typedef int32_t nde_index_kind;
enum {
    NDE_INDEX_INTEGER = 1, /* `start`; out of range, it is NDE_ERROR_INDEX at the call */
    NDE_INDEX_SLICE = 2,   /* start:stop:step, as for nde_slice */
    NDE_INDEX_NEW_AXIS = 3,
    NDE_INDEX_ELLIPSIS = 4,
    NDE_INDEX_ARRAY = 5 /* of integers, or a mask of bools, which takes as many axes as it has */
};

typedef struct nde_index {
    nde_index_kind kind;
    int64_t start, stop, step;
    nde_array *array;
} nde_index;

/* clang-format off */
#define NDE_AT(position) {NDE_INDEX_INTEGER, (position), 0, 0, NULL}
#define NDE_RANGE(start, stop, step) {NDE_INDEX_SLICE, (start), (stop), (step), NULL}
#define NDE_WHOLE_AXIS NDE_RANGE(NDE_NONE, NDE_NONE, NDE_NONE)
#define NDE_NEW_AXIS {NDE_INDEX_NEW_AXIS, 0, 0, 0, NULL}
#define NDE_ELLIPSIS {NDE_INDEX_ELLIPSIS, 0, 0, 0, NULL}
#define NDE_BY(array) {NDE_INDEX_ARRAY, 0, 0, 0, (array)}
/* clang-format on */

/* x[1, ::2, rows] is
 *
 *     nde_getitem(s, x, (nde_index[]){NDE_AT(1), NDE_RANGE(NDE_NONE, NDE_NONE, 2), NDE_BY(rows)}, 3)
 *
 * Without arrays the result is a view. With them it is a copy, laid out by NumPy's rules. A mask is waited for.
 * An index that does not suit x's shape is NDE_ERROR_INDEX. */
nde_array *nde_getitem(nde_scope *s, nde_array *x, const nde_index *items, int32_t count);

/* A short cut for bindings: nde_getitem with one integer or one slice of step 1, as a view for nde_release. NULL if
 * that takes the ordinary call: for any other item, a wrong one, or an array that is not dense or has a part in
 * recording. */
nde_array *nde_try_view(const nde_array *x, const nde_index *item);

/* dst[items] = values. A mask is waited for, unless it is the whole index and there is one value. */
nde_status nde_setitem(nde_scope *s, nde_array *dst, const nde_index *items, int32_t count, nde_array *values);

/* dst[items] += values, with repeated indices as in nde_scatter_add. */
nde_status nde_add_at(nde_scope *s, nde_array *dst, const nde_index *items, int32_t count, nde_array *values);

#ifdef __cplusplus
}
#endif

#endif

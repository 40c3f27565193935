#include "io/arrays/sparse_forms.h"

#include "base/integers.h"
#include "ops/core/shapes.h"

#include <inttypes.h>
#include <ndengine/ndengine.h>

/* Rows that may have a start each, beside those that the entries account for. */
enum { FREE_ROWS = 1 << 20, ROWS_AN_ENTRY = 64 };

static nde_array *flat(nde_scope *s, nde_array *a)
{
    return nde_reshape(s, a, NDE_SHAPE(-1));
}

static nde_array *counting(nde_scope *s, int64_t count)
{
    return nde_arange(s, 0, count, 1, NDE_INT64);
}

static nde_array *is_within(nde_scope *s, nde_array *indices, int64_t extent)
{
    return nde_logical_and(s, nde_greater_equal(s, indices, nde_int(s, 0)), nde_less(s, indices, nde_int(s, extent)));
}

/* A matrix with far more rows than entries stays one long row, which the operators take as they do any other. */
static nde_array *from_positions(nde_scope *s, nde_array *positions, nde_array *values, const int64_t *shape,
                                 int32_t ndim)
{
    const int64_t count = nde_size(values);
    nde_array *starts = nde_from_host(s, (int64_t[]){0, count}, 2, NDE_INT64, NDE_SHAPE(2));
    nde_array *row = nde_from_csr(s, starts, positions, values, 1, nde_extent_over(shape, ndim, UINT64_MAX));
    nde_array *x = nde_sparse_reshape(s, row, shape, ndim);
    const int64_t rows = nde_extent_over(shape, ndim - 1, UINT64_MAX);
    return rows - FREE_ROWS > nde_saturating_product(count, ROWS_AN_ENTRY) ? x : nde_to_sparse(s, x);
}

/* The other extents of an empty array may be any size, so nothing may be made of them. */
static nde_array *without_entries(nde_scope *s, nde_array *empty, const int64_t shape[2])
{
    return from_positions(s, counting(s, 0), flat(s, empty), shape, 2);
}

nde_array *nde_sparse_from_coordinates(nde_scope *s, nde_array *const *coordinates, nde_array *values,
                                       const int64_t *shape, int32_t ndim)
{
    nde_array *positions = nde_int(s, 0);
    for (int32_t axis = 0; axis < ndim; axis++) {
        nde_array *along = coordinates[axis];
        bool is_in_range = false;
        if (NDE_READ(s, nde_all(s, is_within(s, along, shape[axis]), NDE_ALL_AXES, false), &is_in_range, 1) != NDE_OK)
            return NULL;
        if (along->ndim != 1 || values->ndim != 1 || along->size != values->size)
            return nde_scope_fail(s, NDE_ERROR_SHAPE, "the indices have shape %s, but the values %s",
                                  NDE_SHAPE_TEXT(along), NDE_SHAPE_TEXT(values));
        if (!is_in_range)
            return nde_scope_fail(s, NDE_ERROR_INDEX, "an index is out of range for axis %d of shape %s", axis,
                                  NDE_LIST_TEXT(shape, ndim));
        positions = nde_add(s, nde_multiply(s, positions, nde_int(s, shape[axis])), along);
    }
    return from_positions(s, positions, values, shape, ndim);
}

/* Of shape (blocks, extent): where each block's elements lie along one axis. */
static nde_array *spread(nde_scope *s, nde_array *block_indices, int64_t extent)
{
    nde_array *firsts = nde_multiply(s, block_indices, nde_int(s, extent));
    return nde_add(s, nde_expand_dims(s, firsts, NDE_AXES(1)), counting(s, extent));
}

nde_array *nde_sparse_from_blocks(nde_scope *s, nde_array *starts, nde_array *indices, nde_array *blocks,
                                  const int64_t shape[2])
{
    const int64_t *extents = blocks->shape;
    if (blocks->ndim != 3 || extents[1] == 0 || extents[2] == 0 || shape[0] % extents[1] || shape[1] % extents[2])
        return nde_scope_fail(s, NDE_ERROR_SHAPE, "blocks of shape %s do not tile shape %s", NDE_SHAPE_TEXT(blocks),
                              NDE_LIST_TEXT(shape, 2));
    nde_array *numbers = counting(s, extents[0]);
    /* Only for its checks. */
    if (nde_wait(s, nde_from_csr(s, starts, indices, numbers, shape[0] / extents[1], shape[1] / extents[2])) != NDE_OK)
        return NULL;
    if (blocks->size == 0)
        return without_entries(s, blocks, shape);
    nde_array *block_rows = nde_searchsorted(s, nde_slice(s, starts, 0, 1, NDE_NONE, 1), numbers, true);
    nde_array *rows = nde_expand_dims(s, spread(s, block_rows, extents[1]), NDE_AXES(2));
    nde_array *cols = nde_expand_dims(s, spread(s, indices, extents[2]), NDE_AXES(1));
    nde_array *positions = nde_add(s, nde_multiply(s, rows, nde_int(s, shape[1])), cols);
    return from_positions(s, flat(s, positions), flat(s, blocks), shape, 2);
}

nde_array *nde_sparse_from_diagonals(nde_scope *s, nde_array *offsets, nde_array *diagonals, const int64_t shape[2])
{
    if (diagonals->ndim != 2 || offsets->ndim != 1 || offsets->size != diagonals->shape[0])
        return nde_scope_fail(s, NDE_ERROR_SHAPE, "the offsets have shape %s, but the diagonals %s",
                              NDE_SHAPE_TEXT(offsets), NDE_SHAPE_TEXT(diagonals));
    if (diagonals->size == 0)
        return without_entries(s, diagonals, shape);
    const int64_t width = nde_lesser(diagonals->shape[1], shape[1]);
    nde_array *values = nde_slice(s, diagonals, 1, 0, width, 1), *cols = counting(s, width);
    nde_array *rows = nde_subtract(s, cols, nde_expand_dims(s, offsets, NDE_AXES(1)));
    nde_array *positions = nde_add(s, nde_multiply(s, rows, nde_int(s, shape[1])), cols);
    const nde_index is_entry =
        NDE_BY(nde_logical_and(s, is_within(s, rows, shape[0]), nde_astype(s, values, NDE_BOOL)));
    return from_positions(s, nde_getitem(s, positions, &is_entry, 1), nde_getitem(s, values, &is_entry, 1), shape, 2);
}

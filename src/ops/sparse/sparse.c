/* Sparse handles, and their entries. */
#include "ops/sparse/sparse.h"

#include "ops/index/adjoints.h"
#include "ops/index/searching.h"
#include "ops/shape/like.h"

#include <ndengine/ndengine.h>

int32_t nde_is_sparse(const nde_array *a)
{
    return a ? a->object && a->object->sparse_rules : -1;
}

nde_sparse_layout nde_layout_of(const nde_array *a)
{
    return nde_sparse_of(a) ? nde_sparse_of(a)->layout : a && !a->object ? NDE_DENSE : -1;
}

nde_array *nde_sparse_new(const nde_application *call, const nde_sparse *form, nde_array *const *parts)
{
    const int n_parts = nde_count_parts(form->layout);
    nde_array *packed[NDE_MOST_PARTS];
    for (int i = 0; i < n_parts; i++)
        if (!parts[i] || !(packed[i] = nde_packed(call, parts[i], parts[i]->dtype)))
            return NULL;
    nde_array *x = nde_object_new(call->scope, call->op->name, NDE_SPARSE_ARRAY, sizeof(nde_sparse), n_parts,
                                  packed[NDE_VALUES]->dtype, call->shape, call->ndim);
    if (!x)
        return NULL;
    nde_sparse *sparse = (nde_sparse *)x->object;
    sparse->object.sparse_rules = nde_sparse_rule_of;
    sparse->layout = form->layout;
    sparse->split = form->split;
    sparse->has_spares = form->has_spares;
    for (int i = 0; i < n_parts; i++)
        sparse->object.parts[i] = nde_retain(packed[i]);
    x->read_only = packed[NDE_VALUES]->read_only;
    return x;
}

nde_array *nde_sparse_with_values(const nde_application *call, const nde_array *x, nde_array *values)
{
    nde_array *starts = x->object->n_parts > NDE_STARTS ? nde_part(x, NDE_STARTS) : NULL;
    return nde_sparse_new(call, nde_sparse_of(x), (nde_array *[]){values, nde_part(x, NDE_INDICES), starts});
}

bool nde_stays_sparse(nde_application *call)
{
    call->gives_sparse = true;
    return true;
}

nde_array *nde_segment_numbers(nde_scope *s, nde_array *ends, int64_t total)
{
    nde_array *marks = nde_zeros(s, NDE_INT64, NDE_SHAPE(total + 1));
    nde_scatter_add(s, marks, ends, nde_int(s, 1), 0);
    return nde_cumulative_sum(s, nde_slice(s, marks, 0, 0, total, 1), 0, false);
}

static uint64_t axes_before(int32_t axis)
{
    return (UINT64_C(1) << axis) - 1;
}

static nde_entries entries_of_rows(nde_scope *s, nde_array *x)
{
    const int64_t shape[] = {nde_part(x, NDE_INDICES)->size, nde_extent_over(x->shape, x->ndim, ~UINT64_C(1))};
    return (nde_entries){x, .rows = nde_repeat(s, nde_part(x, NDE_INDICES), nde_int(s, shape[1]), 0),
                         .cols = nde_tile(s, nde_arange(s, 0, shape[1], 1, NDE_INT64), shape, 1),
                         .values = nde_reshape(s, nde_part(x, NDE_VALUES), NDE_SHAPE(-1))};
}

nde_entries nde_entries_of(nde_scope *s, nde_array *x)
{
    const nde_sparse *sparse = nde_sparse_of(x);
    if (sparse->layout == NDE_ROW_SPARSE)
        return entries_of_rows(s, x);
    nde_entries entries = {x, .values = nde_part(x, NDE_VALUES)};
    nde_array *ends = nde_slice(s, nde_part(x, NDE_STARTS), 0, 1, NDE_NONE, 1);
    nde_array *major = nde_segment_numbers(s, ends, entries.values->size),
              *minor = nde_in_dtype(s, nde_part(x, NDE_INDICES), NDE_INT64);
    if (sparse->has_spares) {
        nde_array *zero = nde_bool(s, false);
        entries.is_live = nde_less(s, major, nde_int(s, nde_part(x, NDE_STARTS)->size - 1));
        entries.values = nde_where(s, entries.is_live, entries.values, zero);
        major = nde_where(s, entries.is_live, major, zero);
    }
    entries.rows = sparse->layout == NDE_CSR ? major : minor;
    entries.cols = sparse->layout == NDE_CSR ? minor : major;
    return entries;
}

/* `flat` counts row-major over the axes in `own`. Returns it counted over those that are in `kept` as well. */
static nde_array *keep_axes(nde_scope *s, const nde_array *x, nde_array *flat, uint64_t own, uint64_t kept)
{
    if ((own & kept) == own)
        return flat;
    nde_array *position = nde_zeros_like(s, flat, NDE_INT64);
    for (int32_t axis = 0; axis < x->ndim; axis++) {
        if (!((own & kept) >> axis & 1))
            continue;
        nde_array *extent = nde_int(s, x->shape[axis]),
                  *later = nde_int(s, nde_extent_over(x->shape, x->ndim, own & ~axes_before(axis + 1)));
        position =
            nde_add(s, nde_multiply(s, position, extent), nde_remainder(s, nde_floor_divide(s, flat, later), extent));
    }
    return position;
}

nde_array *nde_entry_positions(nde_scope *s, const nde_entries *entries, uint64_t axes)
{
    const nde_array *x = entries->of;
    const uint64_t row_axes = axes_before(nde_sparse_of(x)->split), col_axes = axes_before(x->ndim) & ~row_axes;
    nde_array *rows = keep_axes(s, x, entries->rows, row_axes, axes);
    if (!(col_axes & axes))
        return rows;
    nde_array *width = nde_int(s, nde_extent_over(x->shape, x->ndim, col_axes & axes));
    return nde_add(s, nde_multiply(s, rows, width), keep_axes(s, x, entries->cols, col_axes, axes));
}

/* Floats differ only by rounding, and integers wrap alike in a dtype that is no wider. */
static bool casts_commute_with_sums(nde_dtype from, nde_dtype to)
{
    if (nde_is_float(from))
        return nde_is_float(to);
    return from == to || (nde_is_integer(from) && nde_is_integer(to) && nde_itemsize(to) <= nde_itemsize(from));
}

nde_array *nde_merged_for(const nde_application *call, nde_array *x, nde_dtype dtype)
{
    if (!nde_sparse_of(x) || casts_commute_with_sums(x->dtype, dtype))
        return x;
    nde_scope *s = call->scope;
    nde_entries entries = nde_entries_of(s, x);
    nde_array *firsts = nde_first_occurrences(s, nde_entry_positions(s, &entries, UINT64_MAX));
    nde_array *sums = nde_take_adjoint(s, entries.values, firsts, entries.values, 0);
    nde_application same = *call;
    nde_set_shape(&same, x->shape, x->ndim);
    return nde_sparse_with_values(&same, x, nde_reshape_like(s, sums, nde_part(x, NDE_VALUES)));
}

nde_array *nde_sample_at(nde_scope *s, const nde_entries *entries, nde_array *dense)
{
    const int32_t missing = dense ? entries->of->ndim - dense->ndim : 0;
    nde_index items[NDE_MAX_NDIM];
    for (int32_t axis = 0; dense && axis < dense->ndim; axis++)
        items[axis] = dense->shape[axis] == 1
                          ? (nde_index)NDE_AT(0)
                          : (nde_index)NDE_BY(nde_entry_positions(s, entries, UINT64_C(1) << (axis + missing)));
    return dense ? nde_getitem(s, dense, items, dense->ndim) : NULL;
}

nde_array *nde_sum_at(const nde_application *call, nde_array *positions, nde_array *values)
{
    nde_scope *s = call->scope;
    nde_array *sums = values ? nde_zeros(s, values->dtype, call->shape, call->ndim) : NULL;
    if (sums && sums->size > 0)
        nde_scatter_add(s, nde_reshape(s, sums, NDE_SHAPE(-1)), positions, values, 0);
    return nde_in_dtype(s, sums, call->dtype);
}

nde_array *nde_csr_of_ascending(const nde_application *call, int32_t split, bool has_spares, nde_array *positions,
                                nde_array *values)
{
    nde_scope *s = call->scope;
    const int64_t rows = nde_extent_over(call->shape, call->ndim, axes_before(split)),
                  cols = nde_extent_over(call->shape, call->ndim, ~axes_before(split));
    nde_array *width = nde_int(s, cols);
    nde_array *starts =
        nde_searchsorted(s, positions, nde_multiply(s, nde_arange(s, 0, rows + 1, 1, NDE_INT64), width), false);
    nde_array *indices = nde_astype(s, nde_remainder(s, positions, width), nde_index_dtype(cols));
    return nde_sparse_new(call, &(nde_sparse){.layout = NDE_CSR, .split = split, .has_spares = has_spares},
                          (nde_array *[]){values, indices, starts});
}

/* Then x's entries lie in the order of the new rows already. */
static bool keeps_rows_whole(const nde_application *call, int32_t split, const nde_array *x)
{
    const int64_t old_width = nde_extent_over(x->shape, x->ndim, ~axes_before(nde_sparse_of(x)->split));
    return nde_sparse_of(x)->layout == NDE_CSR && old_width > 0 &&
           nde_extent_over(call->shape, call->ndim, ~axes_before(split)) % old_width == 0;
}

nde_array *nde_csr_at(const nde_application *call, int32_t split, const nde_entries *entries, nde_array *positions)
{
    nde_scope *s = call->scope;
    const int64_t size = nde_check_shape(s, call->op->name, call->shape, call->ndim, NDE_UINT8);
    if (size < 0)
        return NULL;
    if (entries->is_live)
        positions = nde_where(s, entries->is_live, positions, nde_int(s, size));
    if (keeps_rows_whole(call, split, entries->of))
        return nde_csr_of_ascending(call, split, entries->is_live != NULL, positions, nde_copy(s, entries->values));
    nde_array *order = nde_argsort(s, positions, 0, false), *sorted = nde_take(s, positions, order, 0);
    return nde_csr_of_ascending(call, split, entries->is_live != NULL, sorted, nde_take(s, entries->values, order, 0));
}

nde_array *nde_as_csr(const nde_application *call, nde_array *x, int32_t split)
{
    if (!x || (nde_sparse_of(x)->layout == NDE_CSR && nde_sparse_of(x)->split == split))
        return x;
    nde_application same = *call;
    nde_set_shape(&same, x->shape, x->ndim);
    nde_entries entries = nde_entries_of(call->scope, x);
    return nde_csr_at(&same, split, &entries, nde_entry_positions(call->scope, &entries, UINT64_MAX));
}

nde_array *nde_distinct_entries(nde_scope *s, nde_array *x, nde_array **sums)
{
    nde_entries entries = nde_entries_of(s, x);
    nde_array *positions = nde_entry_positions(s, &entries, UINT64_MAX), *values = entries.values, *inverse;
    if (entries.is_live) {
        positions = nde_getitem(s, positions, &(nde_index)NDE_BY(entries.is_live), 1);
        values = nde_getitem(s, values, &(nde_index)NDE_BY(entries.is_live), 1);
    }
    bool ascends = false;
    NDE_READ(s, nde_all(s, nde_greater(s, nde_diff(s, positions, 0, 1), nde_int(s, 0)), NDE_ALL_AXES, false), &ascends,
             1);
    if (ascends) {
        *sums = nde_copy(s, values);
        return positions;
    }
    nde_array *distinct = nde_unique_inverse(s, positions, &inverse);
    *sums = nde_take_adjoint(s, distinct, inverse, values, 0);
    return distinct;
}

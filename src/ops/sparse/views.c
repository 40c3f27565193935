/* Copies, transposes and rows of sparse arrays. */
#include "ndarray/exec/copy.h"
#include "ops/index/searching.h"
#include "ops/index/selection.h"
#include "ops/shape/like.h"
#include "ops/sparse/sparse.h"

#include <ndengine/ndengine.h>

/* The operator itself, on x's values. */
static nde_array *run_on_values(const nde_application *call, nde_array *x)
{
    nde_array *values = x ? nde_part(x, NDE_VALUES) : NULL;
    return x ? nde_sparse_with_values(call, x, nde_apply(call->scope, call->op, &values, call->attributes)) : NULL;
}

static nde_array *view(const nde_application *call)
{
    return run_on_values(call, call->inputs[0]);
}

const nde_sparse_rule nde_sparse_view = {nde_stays_sparse, view};

/* The structure never changes, so on one device it is shared. */
static nde_array *copy(const nde_application *call)
{
    const nde_array *x = call->inputs[0];
    if (nde_storage_of(x)->device == call->device)
        return view(call);
    nde_array *parts[NDE_MOST_PARTS] = {0};
    for (int i = 0; i < x->object->n_parts && nde_scope_is_ok(call->scope); i++)
        parts[i] = nde_array_move(call->scope, call->op->name, nde_part(x, i), call->device);
    return nde_sparse_new(call, nde_sparse_of(x), parts);
}

const nde_sparse_rule nde_sparse_copy = {nde_stays_sparse, copy};

static nde_array *cast(const nde_application *call)
{
    return run_on_values(call, nde_merged_for(call, call->inputs[0], call->dtype));
}

const nde_sparse_rule nde_sparse_cast = {nde_stays_sparse, cast};

static nde_array *run_as_dense(const nde_application *call)
{
    return call->op->run(call);
}

const nde_sparse_rule nde_sparse_as_dense = {NULL, run_as_dense};

/* ---- Transposes ---- */

static bool check_transpose(nde_application *call)
{
    return call->ndim == 2
               ? nde_stays_sparse(call)
               : nde_refuse(call, NDE_ERROR_UNSUPPORTED, "a sparse array of rank %d is not a matrix", call->ndim);
}

static nde_array *transpose(const nde_application *call)
{
    const nde_axes_attributes *given = call->attributes;
    nde_array *x = call->inputs[0];
    if (call->attributes && given->axes[0] % 2 == 0)
        return nde_sparse_with_values(call, x, nde_part(x, NDE_VALUES));
    const bool was_csc = nde_layout_of(x) == NDE_CSC;
    x = was_csc ? x : nde_as_csr(call, x, 1);
    return x ? nde_sparse_new(call,
                              &(nde_sparse){.layout = was_csc ? NDE_CSR : NDE_CSC,
                                            .split = 1,
                                            .has_spares = nde_sparse_of(x)->has_spares},
                              x->object->parts)
             : NULL;
}

const nde_sparse_rule nde_sparse_transpose = {check_transpose, transpose};

/* ---- Rows ---- */

static bool check_rows(nde_application *call, bool picks_rows)
{
    for (int32_t i = 1; i < call->n_inputs; i++)
        picks_rows &= !nde_is_sparse(call->inputs[i]) && call->inputs[i]->dtype != NDE_BOOL;
    return picks_rows && call->ndim > 0
               ? nde_stays_sparse(call)
               : nde_refuse(call, NDE_ERROR_UNSUPPORTED,
                            "of a sparse array, only rows can be picked, by a slice or integers on the first axis");
}

static bool check_first_axis(nde_application *call)
{
    return check_rows(call, call->axis == 0);
}

/* An index on the first axis stands for all the stored rows that have it. */
static nde_array *take_rows(const nde_application *call, nde_array *indices)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0];
    const int32_t split = nde_layout_of(x) == NDE_CSR ? (int32_t)nde_larger(nde_sparse_of(x)->split, 1) : 1;
    x = nde_as_csr(call, x, split);
    if (!x || !indices)
        return NULL;
    nde_array *bounds[2];
    for (int end = 0; end < 2; end++) {
        nde_array *all = nde_slice(s, nde_part(x, NDE_STARTS), 0, end, end ? NDE_NONE : -1, 1);
        bounds[end] = nde_reshape(s, nde_take(s, nde_reshape(s, all, x->shape, split), indices, 0), NDE_SHAPE(-1));
    }
    nde_array *starts = nde_cumulative_sum(s, nde_subtract(s, bounds[1], bounds[0]), 0, true),
              *ends = nde_slice(s, starts, 0, 1, NDE_NONE, 1);
    int64_t count;
    if (NDE_READ(s, nde_slice(s, starts, 0, -1, NDE_NONE, 1), &count, 1) != NDE_OK)
        return NULL;
    nde_array *shifts = nde_take(s, nde_subtract(s, bounds[1], ends), nde_segment_numbers(s, ends, count), 0);
    nde_array *sources = nde_add(s, nde_arange(s, 0, count, 1, NDE_INT64), shifts);
    return nde_sparse_new(call, &(nde_sparse){.layout = NDE_CSR, .split = split - 1 + indices->ndim},
                          (nde_array *[]){nde_take(s, nde_part(x, NDE_VALUES), sources, 0),
                                          nde_take(s, nde_part(x, NDE_INDICES), sources, 0), starts});
}

static nde_array *take(const nde_application *call)
{
    return take_rows(call, call->inputs[1]);
}

const nde_sparse_rule nde_sparse_take = {check_first_axis, take};

static nde_array *take_range(const nde_application *call, int64_t start, int64_t stop, int64_t step)
{
    nde_range rows = nde_resolve_slice(start, stop, step, call->inputs[0]->shape[0]);
    /* A whole step beyond the last row could overflow. */
    const int64_t end = rows.first + (rows.count - 1) * rows.step + (rows.step < 0 ? -1 : 1);
    return take_rows(call, nde_arange(call->scope, rows.first, end, rows.step, NDE_INT64));
}

static nde_array *slice(const nde_application *call)
{
    const nde_slice_attributes *given = call->attributes;
    return take_range(call, given->start, given->stop, given->step);
}

const nde_sparse_rule nde_sparse_slice = {check_first_axis, slice};

static bool check_getitem(nde_application *call)
{
    const nde_index_attributes *given = call->attributes;
    const int64_t *items = given->words;
    bool picks_rows = given->n_words > 0 && items[0] != NDE_INDEX_NEW_AXIS && items[0] != NDE_INDEX_ELLIPSIS;
    for (int32_t i = NDE_ITEM_WORDS; i < given->n_words; i += NDE_ITEM_WORDS)
        picks_rows &= items[i] == NDE_INDEX_ELLIPSIS ||
                      (items[i] == NDE_INDEX_SLICE && items[i + 1] == NDE_NONE && items[i + 2] == NDE_NONE &&
                       (items[i + 3] == NDE_NONE || items[i + 3] == 1));
    return check_rows(call, picks_rows);
}

static nde_array *getitem(const nde_application *call)
{
    const nde_index_attributes *given = call->attributes;
    const int64_t *item = given->words;
    if (item[0] == NDE_INDEX_SLICE)
        return take_range(call, item[1], item[2], item[3]);
    return take_rows(call, item[0] == NDE_INDEX_ARRAY ? call->inputs[1] : nde_int(call->scope, item[1]));
}

const nde_sparse_rule nde_sparse_getitem = {check_getitem, getitem};

/* Gathers and scatters. */
#include "model/nodes/operands.h"

#include <inttypes.h>

static nde_array *run_gather(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0], *indices = call->inputs[1];
    const int32_t axis = nde_operand_axis(call, nde_int_setting(call->node, "axis"), x->ndim);
    if (axis < 0 || !nde_operand_is(call, 1, NDE_INTEGER_KINDS))
        return NULL;
    const nde_array *one = indices->ndim <= 1 ? nde_weak_if_constant(call, 1) : NULL;
    if (!one || !nde_is_weak(one) || one->dtype != NDE_INT64)
        return nde_take(s, x, indices, axis);
    const int64_t index = one->value.int64, extent = x->shape[axis];
    if (index < -extent || index >= extent)
        return nde_scope_fail(s, NDE_ERROR_INDEX, "index %" PRId64 " is out of range for axis %d of shape %s", index,
                              axis, NDE_SHAPE_TEXT(x));
    const int64_t at = index < 0 ? index + extent : index;
    nde_array *view = nde_slice(s, x, axis, at, at + 1, 1);
    return indices->ndim == 1 ? view : nde_squeeze(s, view, NDE_AXES(axis));
}

/* ---- An index for each element. On the other axes the indices may be shorter than x, and never broadcast. ---- */

/* The axis, or -1 with an error. */
static int32_t axis_of_elements(const nde_node_call *call)
{
    const nde_array *x = call->inputs[0], *indices = call->inputs[1];
    const int32_t axis = nde_operand_axis(call, nde_int_setting(call->node, "axis"), x->ndim);
    if (axis < 0 || !nde_operand_is(call, 1, NDE_INTEGER_KINDS) || !nde_operand_has_rank(call, 1, x->ndim, x->ndim))
        return -1;
    for (int32_t other = 0; other < x->ndim; other++) {
        if (other != axis && indices->shape[other] > x->shape[other]) {
            nde_scope_fail(call->scope, NDE_ERROR_SHAPE, "indices of shape %s exceed shape %s on axis %d",
                           NDE_SHAPE_TEXT(indices), NDE_SHAPE_TEXT(x), other);
            return -1;
        }
    }
    return axis;
}

static nde_array *cut_to_indices(nde_scope *s, nde_array *x, const nde_array *indices, int32_t axis)
{
    for (int32_t other = 0; x && other < indices->ndim; other++)
        if (other != axis && indices->shape[other] != x->shape[other])
            x = nde_slice(s, x, other, 0, indices->shape[other], 1);
    return x;
}

static nde_array *run_gather_elements(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *indices = call->inputs[1];
    const int32_t axis = axis_of_elements(call);
    return axis < 0 ? NULL : nde_take_along_axis(s, cut_to_indices(s, call->inputs[0], indices, axis), indices, axis);
}

/* ---- Tuples of indices, along the last axis of input 1 ---- */

/* An item for each batch axis and each member of a tuple. Returns their number, or -1 with an error. */
static int32_t items_of_tuples(const nde_node_call *call, int64_t batch_axes, nde_index *items)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0], *tuples = call->inputs[1];
    if (!nde_operand_is(call, 1, NDE_INTEGER_KINDS) || !nde_operand_has_rank(call, 1, 1, NDE_MAX_NDIM))
        return -1;
    const int32_t last = tuples->ndim - 1;
    const int64_t length = tuples->shape[last];
    if (batch_axes < 0 || batch_axes > last || length > x->ndim - batch_axes ||
        !nde_shapes_agree(x->shape, (int32_t)batch_axes, tuples->shape, (int32_t)batch_axes) || length == 0) {
        nde_scope_fail(s, NDE_ERROR_SHAPE, "indices of shape %s do not suit shape %s with %" PRId64 " batch axes",
                       NDE_SHAPE_TEXT(tuples), NDE_SHAPE_TEXT(x), batch_axes);
        return -1;
    }
    int32_t count = 0;
    for (; count < batch_axes; count++)
        items[count] = (nde_index)NDE_BY(nde_positions_along(s, x->shape[count], last - 1 - count));
    for (int64_t i = 0; i < length; i++)
        items[count++] = (nde_index)NDE_BY(nde_squeeze(s, nde_slice(s, tuples, last, i, i + 1, 1), NDE_AXES(last)));
    return nde_scope_is_ok(s) ? count : -1;
}

static nde_array *run_gather_nd(const nde_node_call *call)
{
    nde_index items[NDE_MAX_NDIM];
    const int32_t count = items_of_tuples(call, nde_int_setting(call->node, "batch_dims"), items);
    return count < 0 ? NULL : nde_getitem(call->scope, call->inputs[0], items, count);
}

/* ---- Scatters ---- */

typedef nde_array *binary_function(nde_scope *, nde_array *, nde_array *);

/* Combines each row of `values` with the rows before it that have its key, in steps that double. Keys are sorted. */
static nde_array *scan_runs(nde_scope *s, nde_array *keys, nde_array *values, binary_function *combine)
{
    for (int64_t gap = 1; values && gap < values->shape[0]; gap *= 2) {
        const int64_t mark = s->n_handles;
        nde_array *later = nde_slice(s, values, 0, gap, NDE_NONE, 1);
        nde_array *is_run = nde_equal(s, nde_slice(s, keys, 0, gap, NDE_NONE, 1), nde_slice(s, keys, 0, 0, -gap, 1));
        later = nde_where(s, is_run, combine(s, nde_slice(s, values, 0, 0, -gap, 1), later), later);
        nde_array *next = nde_concat(s, (nde_array *[]){nde_slice(s, values, 0, 0, gap, 1), later}, 2, 0);
        next = nde_scope_keep_only(s, mark, next);
        nde_drop(s, values);
        values = next;
    }
    return values;
}

/* The last update of each place comes to hold them all, and of repeated indices the last wins. */
static void scatter_combined(nde_scope *s, nde_array *dst, const nde_index *items, int32_t count, nde_array *updates,
                             binary_function *combine)
{
    const uint64_t indexed = (UINT64_C(1) << count) - 1;
    const int64_t rows = nde_extent_over(dst->shape, dst->ndim, indexed),
                  width = nde_extent_over(dst->shape, dst->ndim, ~indexed);
    nde_array *numbers = nde_reshape(s, nde_arange(s, 0, rows, 1, NDE_INT64), dst->shape, count);
    nde_array *places = nde_reshape(s, nde_getitem(s, numbers, items, count), NDE_SHAPE(-1));
    nde_array *order = nde_argsort(s, places, 0, false);
    places = nde_take(s, places, order, 0);
    updates = nde_take(s, nde_reshape(s, updates, NDE_SHAPE(nde_size(places), width)), order, 0);
    updates = scan_runs(s, nde_expand_dims(s, places, NDE_AXES(1)), updates, combine);
    nde_array *matrix = nde_reshape(s, dst, NDE_SHAPE(rows, width));
    nde_put(s, matrix, places, combine(s, nde_take(s, matrix, places, 0), updates), 0);
}

static nde_array *with_added(nde_scope *s, nde_array *sums, const nde_index *items, int32_t count, nde_array *updates)
{
    nde_add_at(s, sums, items, count, updates);
    return sums;
}

/* Of each element and its updates. Integers round down, and are divided before they are added, so none overflows. */
static nde_array *scatter_mean(const nde_node_call *call, const nde_index *items, int32_t count)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0], *updates = call->inputs[2];
    const nde_dtype wide = nde_is_float(x->dtype) ? NDE_FLOAT64 : x->dtype == NDE_UINT64 ? NDE_UINT64 : NDE_INT64;
    if (!nde_operand_is(call, 0, NDE_NUMBER_KINDS))
        return NULL;
    nde_array *n = with_added(s, nde_ones_like(s, x, wide), items, count, nde_int(s, 1));
    if (wide == NDE_FLOAT64)
        return nde_astype(s, nde_divide(s, with_added(s, nde_astype(s, x, wide), items, count, updates), n), x->dtype);
    nde_array *each = nde_getitem(s, n, items, count);
    nde_array *wholes = with_added(s, nde_floor_divide(s, x, n), items, count, nde_floor_divide(s, updates, each));
    nde_array *rests = with_added(s, nde_remainder(s, x, n), items, count, nde_remainder(s, updates, each));
    return nde_astype(s, nde_add(s, wholes, nde_floor_divide(s, rests, n)), x->dtype);
}

static nde_array *scatter(const nde_node_call *call, const nde_index *items, int32_t count)
{
    nde_scope *s = call->scope;
    const nde_model_node *node = call->node;
    if (nde_setting_is(node, "reduction", "mean"))
        return scatter_mean(call, items, count);
    nde_array *result = nde_copy(s, call->inputs[0]), *updates = call->inputs[2];
    if (!result)
        return NULL;
    if (nde_setting_is(node, "reduction", "none"))
        nde_setitem(s, result, items, count, updates);
    else if (nde_setting_is(node, "reduction", "add"))
        nde_add_at(s, result, items, count, updates);
    else if (nde_setting_is(node, "reduction", "mul"))
        scatter_combined(s, result, items, count, updates, nde_multiply);
    else
        scatter_combined(s, result, items, count, updates,
                         nde_setting_is(node, "reduction", "max") ? nde_maximum : nde_minimum);
    return result;
}

static nde_array *run_scatter_elements(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *indices = call->inputs[1];
    const int32_t axis = axis_of_elements(call), ndim = indices->ndim;
    if (axis < 0 || !nde_operands_match(call, 0, 2) || !nde_operand_has_shape(call, 2, indices->shape, ndim))
        return NULL;
    if (nde_setting_is(call->node, "reduction", "none")) {
        nde_array *result = nde_copy(s, call->inputs[0]);
        nde_put_along_axis(s, cut_to_indices(s, result, indices, axis), indices, call->inputs[2], axis);
        return result;
    }
    nde_index items[NDE_MAX_NDIM];
    for (int32_t i = 0; i < ndim; i++)
        items[i] = (nde_index)NDE_BY(i == axis ? indices : nde_positions_along(s, indices->shape[i], ndim - 1 - i));
    return scatter(call, items, ndim);
}

static nde_array *run_scatter_nd(const nde_node_call *call)
{
    const nde_array *x = call->inputs[0], *tuples = call->inputs[1];
    nde_index items[NDE_MAX_NDIM];
    const int32_t count = items_of_tuples(call, 0, items);
    if (count < 0 || !nde_operands_match(call, 0, 2))
        return NULL;
    int64_t shape[2 * NDE_MAX_NDIM];
    int32_t ndim = 0;
    for (int32_t axis = 0; axis < tuples->ndim - 1; axis++)
        shape[ndim++] = tuples->shape[axis];
    for (int32_t axis = count; axis < x->ndim; axis++)
        shape[ndim++] = x->shape[axis];
    const bool suits = nde_operand_has_rank(call, 2, ndim, ndim) && nde_operand_has_shape(call, 2, shape, ndim);
    return suits ? scatter(call, items, count) : NULL;
}

static nde_array *run_tensor_scatter(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *cache = call->inputs[0], *update = call->inputs[1], *starts = nde_input_at(call, 2);
    const int32_t ndim = cache->ndim, axis = nde_operand_axis(call, nde_int_setting(call->node, "axis"), ndim);
    if (axis == 0)
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "the axis is the batch's");
    if (axis <= 0 || !nde_operands_match(call, 0, 1) || !nde_operand_has_rank(call, 1, ndim, ndim) ||
        !nde_operand_is(call, 2, NDE_INTEGER_KINDS) || !nde_operand_has_shape(call, 2, cache->shape, 1))
        return NULL;
    const int64_t room = cache->shape[axis], length = update->shape[axis];
    int64_t shape[NDE_MAX_NDIM], others[NDE_MAX_NDIM];
    for (int32_t i = 0; i < ndim; i++)
        shape[i] = i == axis ? nde_lesser(length, room) : cache->shape[i];
    if (!nde_operand_has_shape(call, 1, shape, ndim))
        return NULL;

    starts = starts ? nde_in_dtype(s, starts, NDE_INT64) : nde_zeros(s, NDE_INT64, NDE_SHAPE(1));
    if (nde_setting_is(call->node, "mode", "linear")) {
        nde_array *is_bad =
            nde_logical_or(s, nde_less(s, starts, nde_int(s, 0)), nde_greater(s, starts, nde_int(s, room - length)));
        starts = nde_indices_unless(s, starts, is_bad, "an update does not lie within the cache");
    }
    starts = nde_expand_dims(s, nde_remainder(s, starts, nde_int(s, room)), others,
                             nde_list_axes(others, ~UINT64_C(1), ndim));
    nde_array *places = nde_add(s, starts, nde_positions_along(s, length, ndim - 1 - axis));
    nde_array *result = nde_copy(s, cache);
    nde_put_along_axis(s, result, nde_remainder(s, places, nde_int(s, room)), update, axis);
    return result;
}

#define REDUCTION NDE_CHOICE_SETTING("reduction", "none", "none add mul max min mean")

const nde_node_type nde_indexing_nodes[] = {
    {NDE_ARRAY_NODE("Gather", 2, 2, run_gather), NDE_SETTINGS(NDE_INT_SETTING("axis", 0))},
    {NDE_ARRAY_NODE("GatherElements", 2, 2, run_gather_elements), NDE_SETTINGS(NDE_INT_SETTING("axis", 0))},
    {NDE_ARRAY_NODE("GatherND", 2, 2, run_gather_nd), NDE_SETTINGS(NDE_INT_SETTING("batch_dims", 0))},
    {NDE_ARRAY_NODE("Scatter", 3, 3, run_scatter_elements), NDE_SETTINGS(NDE_INT_SETTING("axis", 0), REDUCTION)},
    {NDE_ARRAY_NODE("ScatterElements", 3, 3, run_scatter_elements),
     NDE_SETTINGS(NDE_INT_SETTING("axis", 0), REDUCTION)},
    {NDE_ARRAY_NODE("ScatterND", 3, 3, run_scatter_nd), NDE_SETTINGS(REDUCTION)},
    {NDE_ARRAY_NODE("TensorScatter", 2, 3, run_tensor_scatter),
     NDE_SETTINGS(NDE_INT_SETTING("axis", -2), NDE_CHOICE_SETTING("mode", "linear", "linear circular"))},
    {0}};

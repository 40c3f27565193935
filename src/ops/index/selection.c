#include "ops/index/selection.h"

#include "ops/core/shapes.h"

#include <inttypes.h>

static int32_t axes_taken_by(const nde_array *array)
{
    return array->dtype == NDE_BOOL ? array->ndim : 1;
}

static bool check_item(const nde_application *call, const int64_t *item, const nde_array *array)
{
    if (item[0] < NDE_INDEX_INTEGER || item[0] > NDE_INDEX_ARRAY)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "%" PRId64 " is not a kind of index", item[0]);
    if (item[0] == NDE_INDEX_SLICE && item[3] == 0)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "the step is 0");
    if (array && nde_is_float(array->dtype))
        return nde_refuse(call, NDE_ERROR_INDEX, "an index is %s, not integers or bools", nde_dtype_name(array->dtype));
    return true;
}

/* Returns how many axes the ellipsis stands for; -1 with an error. */
static int32_t check_index(const nde_application *call)
{
    const nde_index_attributes *given = call->attributes;
    const nde_array *x = call->inputs[0];
    const int32_t count = given->n_words;
    bool ok = count >= 0 && count % NDE_ITEM_WORDS == 0 && count <= NDE_MOST_ITEMS * NDE_ITEM_WORDS &&
              (count == 0 || given->words);
    if (!ok)
        nde_refuse(call, NDE_ERROR_ARGUMENT, "the index is not a list of up to %d items of %d numbers", NDE_MOST_ITEMS,
                   NDE_ITEM_WORDS);
    int32_t taken = 0, ellipses = 0, input = call->op->n_inputs;
    for (int32_t i = 0; ok && i < count; i += NDE_ITEM_WORDS) {
        const int64_t *item = given->words + i;
        const nde_array *array =
            item[0] == NDE_INDEX_ARRAY && input++ < call->n_inputs ? call->inputs[input - 1] : NULL;
        ok = check_item(call, item, array);
        ellipses += item[0] == NDE_INDEX_ELLIPSIS;
        taken += array ? axes_taken_by(array) : item[0] == NDE_INDEX_INTEGER || item[0] == NDE_INDEX_SLICE;
    }
    if (ok && input != call->n_inputs)
        ok = nde_refuse(call, NDE_ERROR_ARGUMENT, "there are %d inputs, but the index calls for %d", call->n_inputs,
                        input);
    if (ok && ellipses > 1)
        ok = nde_refuse(call, NDE_ERROR_INDEX, "the index has %d ellipses", ellipses);
    if (ok && taken > x->ndim)
        ok = nde_refuse(call, NDE_ERROR_INDEX, "the index takes %d axes, but shape %s has %d", taken, NDE_SHAPE_TEXT(x),
                        x->ndim);
    return ok ? x->ndim - taken : -1;
}

static bool keep_axis(const nde_application *call, nde_selection *selection, int64_t extent, int64_t stride)
{
    if (!nde_check_rank(call, selection->ndim + 1))
        return false;
    selection->shape[selection->ndim] = extent;
    selection->strides[selection->ndim++] = stride;
    return true;
}

static bool keep_whole_axes(const nde_application *call, nde_selection *selection, int32_t *axis, int32_t count)
{
    const nde_array *x = call->inputs[0];
    for (; count > 0; count--, ++*axis)
        if (!keep_axis(call, selection, x->shape[*axis], x->strides[*axis]))
            return false;
    return true;
}

static bool take_integer(const nde_application *call, nde_selection *selection, int32_t axis, int64_t index)
{
    const int64_t extent = call->inputs[0]->shape[axis];
    if (extent == NDE_OPEN)
        return true;
    if (index < -extent || index >= extent)
        return nde_refuse(call, NDE_ERROR_INDEX, "index %" PRId64 " is out of range for axis %d of extent %" PRId64,
                          index, axis, extent);
    selection->offset += (index < 0 ? index + extent : index) * call->inputs[0]->strides[axis];
    return true;
}

static bool take_slice(const nde_application *call, nde_selection *selection, int32_t axis, const int64_t *item)
{
    const nde_array *x = call->inputs[0];
    nde_range part = nde_resolve_slice(item[1], item[2], item[3], x->shape[axis]);
    selection->offset += part.first * x->strides[axis];
    return keep_axis(call, selection, part.count, part.step * x->strides[axis]);
}

/* The array API lets a mask be empty on any axis. */
static bool take_array(const nde_application *call, nde_selection *selection, int32_t *axis)
{
    const nde_array *x = call->inputs[0];
    nde_array *array = call->inputs[call->op->n_inputs + selection->n_arrays];
    for (int32_t own = 0; array->dtype == NDE_BOOL && own < array->ndim; own++)
        if (array->shape[own] != 0 && !nde_extents_agree(array->shape[own], x->shape[*axis + own]))
            return nde_refuse(call, NDE_ERROR_INDEX, "a mask of shape %s does not suit shape %s from axis %d",
                              NDE_SHAPE_TEXT(array), NDE_SHAPE_TEXT(x), *axis);
    selection->arrays[selection->n_arrays++] = (nde_index_array){array, *axis};
    *axis += axes_taken_by(array);
    return true;
}

/* Arrays and integers that stand together are replaced where they stand. Otherwise their axes go first. */
bool nde_select(const nde_application *call, nde_selection *selection)
{
    const nde_index_attributes *given = call->attributes;
    const nde_array *x = call->inputs[0];
    const int32_t skipped = check_index(call);
    int32_t axis = 0, n_groups = 0;
    bool ok = skipped >= 0, in_group = false;
    selection->ndim = selection->n_arrays = selection->arrays_at = 0;
    selection->offset = x->offset;
    for (int32_t i = 0; ok && i < given->n_words; i += NDE_ITEM_WORDS) {
        const int64_t *item = given->words + i;
        bool picks = item[0] == NDE_INDEX_INTEGER || item[0] == NDE_INDEX_ARRAY;
        if (picks && !in_group)
            selection->arrays_at = n_groups++ ? 0 : selection->ndim;
        in_group = picks;
        ok = item[0] == NDE_INDEX_INTEGER    ? take_integer(call, selection, axis++, item[1])
             : item[0] == NDE_INDEX_SLICE    ? take_slice(call, selection, axis++, item)
             : item[0] == NDE_INDEX_NEW_AXIS ? keep_axis(call, selection, 1, 0)
             : item[0] == NDE_INDEX_ELLIPSIS ? keep_whole_axes(call, selection, &axis, skipped)
                                             : take_array(call, selection, &axis);
    }
    if (x->size == 0)
        selection->offset = x->offset;
    return ok && keep_whole_axes(call, selection, &axis, x->ndim - axis);
}

bool nde_infer_selected(nde_application *call)
{
    static const int64_t as_many_as_are_true = NDE_OPEN;
    nde_selection selection;
    if (!nde_select(call, &selection))
        return false;
    int64_t picked[NDE_MAX_NDIM];
    int32_t n_picked = 0;
    for (int32_t i = 0; i < selection.n_arrays; i++) {
        const nde_array *array = selection.arrays[i].array;
        bool is_mask = array->dtype == NDE_BOOL;
        if (!nde_widen_shape(picked, &n_picked, is_mask ? &as_many_as_are_true : array->shape,
                             is_mask ? 1 : array->ndim))
            return nde_refuse(call, NDE_ERROR_INDEX, "indices of shape %s do not broadcast with the others",
                              NDE_SHAPE_TEXT(array));
    }
    if (!nde_check_rank(call, selection.ndim + n_picked))
        return false;
    call->dtype = call->inputs[0]->dtype;
    nde_set_shape(call, selection.shape, selection.arrays_at);
    for (int32_t axis = 0; axis < n_picked; axis++)
        call->shape[call->ndim++] = picked[axis];
    for (int32_t axis = selection.arrays_at; axis < selection.ndim; axis++)
        call->shape[call->ndim++] = selection.shape[axis];
    return true;
}

/* NumPy's x[...], for reading and writing. */
#include "ops/core/families.h"
#include "ops/core/shapes.h"
#include "ops/index/adjoints.h"
#include "ops/index/selection.h"

#include <ndengine/ndengine.h>

static nde_array *apply_index(nde_scope *s, const nde_op *op, nde_array *x, nde_array *values, const nde_index *items,
                              int32_t count)
{
    if (count < 0 || count > NDE_MOST_ITEMS || (count > 0 && !items))
        return nde_scope_fail(s, count > NDE_MOST_ITEMS ? NDE_ERROR_INDEX : NDE_ERROR_ARGUMENT,
                              "%s: the index is %s, with a count of %d", op->name, items ? "given" : "NULL", count);
    int64_t words[NDE_MOST_ITEMS * NDE_ITEM_WORDS], *at = words;
    nde_array *inputs[2 + NDE_MOST_ITEMS];
    int32_t n_inputs = op->n_inputs;
    inputs[0] = x;
    inputs[1] = values;
    for (int32_t i = 0; i < count; i++) {
        *at++ = items[i].kind;
        *at++ = items[i].start;
        *at++ = items[i].stop;
        *at++ = items[i].step;
        if (items[i].kind == NDE_INDEX_ARRAY)
            inputs[n_inputs++] = items[i].array;
    }
    return nde_apply_to(s, op, inputs, n_inputs,
                        &(nde_index_attributes){.words = words, .n_words = count * NDE_ITEM_WORDS});
}

static nde_array *selected_view(const nde_application *call, const nde_selection *selection)
{
    nde_array *view = nde_strided(call, call->inputs[0], selection->shape, selection->strides, selection->ndim);
    if (view && view->size > 0)
        view->offset = selection->offset;
    return view;
}

static nde_array *run_getitem(const nde_application *call)
{
    nde_selection selection;
    nde_picks picks;
    if (!nde_select(call, &selection))
        return NULL;
    if (selection.n_arrays == 0)
        return selected_view(call, &selection);
    return nde_pick_selected(&picks, call, &selection) ? nde_gather(call, &picks) : NULL;
}

const nde_op nde_getitem_op = {
    NDE_OPERATOR("getitem", 1, "x, arrays...", "x[index]: a view, or with arrays in the index a copy."),
    NDE_TAKES(nde_index_attributes, NDE_REQUIRED(nde_index_attributes, words, "index", INTS)),
    .n_optional = NDE_ANY_NUMBER,
    .infer = nde_infer_selected,
    .run = run_getitem,
    .takes_complex = true};

nde_array *nde_getitem(nde_scope *s, nde_array *x, const nde_index *items, int32_t count)
{
    return apply_index(s, &nde_getitem_op, x, NULL, items, count);
}

/* ---- Writing ---- */

static bool infer_setitem(nde_application *call)
{
    return nde_infer_selected(call) && nde_check_assignable(call, call->inputs[0], call->inputs[1]);
}

static bool fills_by_mask(const nde_application *call)
{
    const nde_index_attributes *given = call->attributes;
    return given->n_words == NDE_ITEM_WORDS && call->n_inputs == 3 && call->inputs[1]->size == 1 &&
           call->inputs[2]->dtype == NDE_BOOL && call->inputs[2]->size > 0;
}

/* One pass, and no wait. */
static void fill_by_mask(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *dst = call->inputs[0], *value = call->inputs[1], *mask = call->inputs[2];
    int64_t later[NDE_MAX_NDIM];
    mask = nde_expand_dims(s, mask, later, nde_list_axes(later, UINT64_MAX << mask->ndim, dst->ndim));
    value = nde_is_weak(value) ? value : nde_reshape(s, nde_in_dtype(s, value, dst->dtype), NDE_SCALAR);
    nde_assign(s, dst, nde_where(s, mask, value, dst));
}

static nde_array *write_selected(const nde_application *call, nde_combination combination)
{
    nde_scope *s = call->scope;
    nde_array *values = call->inputs[1];
    nde_selection selection;
    nde_picks picks;
    if (!nde_select(call, &selection))
        return NULL;
    if (selection.n_arrays == 0) {
        nde_array *view = selected_view(call, &selection);
        nde_assign(s, view,
                   combination == NDE_REPLACE ? values : nde_add(s, view, nde_in_dtype(s, values, call->dtype)));
    } else if (combination == NDE_ADD_TO && nde_is_half(call->dtype)) {
        nde_run_widened(call);
    } else if (nde_pick_selected(&picks, call, &selection)) {
        nde_scatter(call, &picks, values, combination);
    }
    return NULL;
}

static nde_array *run_setitem(const nde_application *call)
{
    if (!fills_by_mask(call))
        return write_selected(call, NDE_REPLACE);
    fill_by_mask(call);
    return NULL;
}

static const nde_op setitem_op = {
    NDE_OPERATOR("setitem", 2, "dst, values, arrays...", "dst[index] = values."),
    NDE_TAKES(nde_index_attributes, NDE_REQUIRED(nde_index_attributes, words, "index", INTS)),
    .n_optional = NDE_ANY_NUMBER,
    .takes_weak = true,
    .writes_first_input = true,
    .infer = infer_setitem,
    .run = run_setitem,
    .takes_complex = true};

nde_status nde_setitem(nde_scope *s, nde_array *dst, const nde_index *items, int32_t count, nde_array *values)
{
    apply_index(s, &setitem_op, dst, values, items, count);
    return nde_scope_status(s);
}

static nde_array *run_add_at(const nde_application *call)
{
    return write_selected(call, NDE_ADD_TO);
}

static const nde_op add_at_op = {
    NDE_OPERATOR("add_at", 2, "dst, values, arrays...", "dst[index] += values, counting every repeated index."),
    NDE_TAKES(nde_index_attributes, NDE_REQUIRED(nde_index_attributes, words, "index", INTS)),
    .n_optional = NDE_ANY_NUMBER,
    .takes_weak = true,
    .writes_first_input = true,
    .infer = infer_setitem,
    .run = run_add_at,
    .takes_complex = true};

nde_status nde_add_at(nde_scope *s, nde_array *dst, const nde_index *items, int32_t count, nde_array *values)
{
    apply_index(s, &add_at_op, dst, values, items, count);
    return nde_scope_status(s);
}

/* ---- The gradient ---- */

static bool infer_getitem_adjoint(nde_application *call)
{
    if (!nde_infer_selected(call) || !nde_check_broadcasts(call, call->inputs[1]))
        return false;
    nde_infer_same(call);
    call->dtype = call->inputs[1]->dtype;
    return true;
}

static nde_array *run_getitem_adjoint(const nde_application *call)
{
    return nde_run_on_zeros(call, call->n_inputs > 2 ? &add_at_op : &setitem_op, call->dtype);
}

const nde_op nde_getitem_adjoint_op = {
    NDE_OPERATOR("getitem_adjoint", 2, "like, values, arrays...", "Zeros, with values added where getitem would read."),
    NDE_TAKES(nde_index_attributes, NDE_REQUIRED(nde_index_attributes, words, "index", INTS)),
    .n_optional = NDE_ANY_NUMBER, .infer = infer_getitem_adjoint, .run = run_getitem_adjoint};

nde_array *nde_getitem_adjoint(nde_scope *s, nde_array *like, const nde_index *items, int32_t count, nde_array *values)
{
    return apply_index(s, &nde_getitem_adjoint_op, like, values, items, count);
}

static bool infer_added_at(nde_application *call)
{
    return nde_infer_selected(call) && nde_check_broadcasts(call, call->inputs[1]) && nde_infer_same(call);
}

static nde_array *run_added_at(const nde_application *call)
{
    return nde_run_on(call, &add_at_op, nde_copy(call->scope, call->inputs[0]));
}

const nde_op nde_added_at_op = {
    NDE_OPERATOR("added_at", 2, "x, values, arrays...", "A copy of x, with values added where getitem would read."),
    NDE_TAKES(nde_index_attributes, NDE_REQUIRED(nde_index_attributes, words, "index", INTS)),
    .n_optional = NDE_ANY_NUMBER,
    .infer = infer_added_at,
    .run = run_added_at,
    .in_place = &add_at_op};

nde_array *nde_added_at(nde_scope *s, nde_array *x, const nde_index *items, int32_t count, nde_array *values)
{
    return apply_index(s, &nde_added_at_op, x, values, items, count);
}

int32_t nde_index_on_axis(nde_index *items, int32_t axis, nde_index item)
{
    for (int32_t i = 0; i < axis; i++)
        items[i] = (nde_index)NDE_WHOLE_AXIS;
    items[axis] = item;
    return axis + 1;
}

static bool infer_unstack(nde_application *call)
{
    if (!nde_infer_along_axis(call))
        return false;
    int64_t extent = call->shape[call->axis];
    call->n_outputs = (int32_t)extent;
    return (extent != NDE_OPEN && extent < INT32_MAX) ||
           nde_refuse(call, NDE_ERROR_SHAPE, "axis %d of shape %s is open, or too long", call->axis,
                      NDE_SHAPE_TEXT(call));
}

static void expand_unstack(const nde_application *call, nde_array **views)
{
    nde_index items[NDE_MAX_NDIM];
    for (int32_t i = 0; i < call->n_outputs; i++)
        views[i] = nde_getitem(call->scope, call->inputs[0], items,
                               nde_index_on_axis(items, call->axis, (nde_index)NDE_AT(i)));
}

static const nde_op unstack_op = {NDE_OPERATOR("unstack", 1, "x", "A view for each position on an axis."),
                                  NDE_TAKES(nde_axis_attributes, NDE_AN_AXIS(nde_axis_attributes, 0)),
                                  .n_outputs = NDE_ANY_NUMBER,
                                  .infer = infer_unstack,
                                  .expand = expand_unstack,
                                  .takes_complex = true};

int32_t nde_unstack(nde_scope *s, nde_array *x, int64_t axis, nde_array **views, int32_t capacity)
{
    return nde_expand(s, &unstack_op, &x, 1, &(nde_axis_attributes){.axis = axis}, views, capacity);
}

const nde_op *const nde_getitem_ops[] = {&nde_getitem_op,  &setitem_op, &add_at_op, &nde_getitem_adjoint_op,
                                         &nde_added_at_op, &unstack_op, NULL};

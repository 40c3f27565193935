/* The gradients of indexing and sorting. */
#include "autograd/rules/rule.h"
#include "ops/index/gather_scatter.h"
#include "ops/index/searching.h"
#include "ops/index/selection.h"
#include "ops/shape/dynamic.h"
#include "ops/sort/sorting.h"
#include "ops/sparse/sparse.h"

#include <ndengine/ndengine.h>

static nde_array *take_along_axis_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_take_along_axis_adjoint(s, b->x, b->other, b->upstream, b->call->axis);
}

static nde_array *take_along_axis_adjoint_gradient(nde_scope *s, const nde_pullback *b)
{
    return b->input == 2 ? nde_take_along_axis(s, b->upstream, b->call->inputs[1], b->call->axis) : NULL;
}

/* The same slice of the positions on the axis shows where the elements came from. */
static nde_array *dynamic_slice_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *const *in = b->call->inputs;
    const int64_t axis = b->call->axis;
    nde_array *all =
        nde_dynamic_arange(s, nde_int(s, 0), nde_open_size(s, b->x, &axis, 1, NDE_INT64), nde_int(s, 1), NDE_INT64);
    return nde_take_adjoint(s, b->x, nde_dynamic_slice(s, all, 0, in[1], in[2], in[3]), b->upstream, axis);
}

static nde_array *getitem_adjoint_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_application *call = b->call;
    if (b->input != 1)
        return NULL;
    nde_array **inputs = nde_inputs_with(s, call->inputs + 2, call->n_inputs - 2, 0, b->upstream);
    nde_array *gradient = nde_apply_to(s, &nde_getitem_op, inputs, call->n_inputs - 1, call->attributes);
    nde_free((void *)inputs);
    return gradient;
}

static nde_array *getitem_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_index_attributes *given = b->call->attributes;
    const nde_application *call = b->call;
    if (b->wants_rows && given->n_words == NDE_ITEM_WORDS && call->n_inputs == 2 && b->other->dtype != NDE_BOOL)
        return nde_rows_of_take(s, b->x, b->other, b->upstream);
    nde_array **inputs = nde_inputs_with(s, call->inputs, call->n_inputs, 1, b->upstream);
    if (inputs)
        inputs[0] = b->x;
    nde_array *gradient = nde_apply_to(s, &nde_getitem_adjoint_op, inputs, call->n_inputs + 1, call->attributes);
    nde_free((void *)inputs);
    return gradient;
}

static nde_array *added_at_gradient(nde_scope *s, const nde_pullback *b)
{
    return b->input == 0 ? b->upstream : getitem_adjoint_gradient(s, b);
}

static nde_array *slice_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_slice_attributes *given = b->call->attributes;
    nde_index items[NDE_MAX_NDIM], part = NDE_RANGE(given->start, given->stop, given->step);
    return nde_getitem_adjoint(s, b->x, items, nde_index_on_axis(items, b->call->axis, part), b->upstream);
}

static nde_array *sort_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_sort_attributes *given = b->call->attributes;
    nde_array *order = nde_argsort(s, b->x, b->call->axis, given->descending);
    return nde_take_along_axis_adjoint(s, b->x, order, b->upstream, b->call->axis);
}

static nde_array *take_gradient(nde_scope *s, const nde_pullback *b)
{
    if (b->wants_rows && b->call->axis == 0)
        return nde_rows_of_take(s, b->x, b->other, b->upstream);
    return nde_take_adjoint(s, b->x, b->other, b->upstream, b->call->axis);
}

static nde_array *take_adjoint_gradient(nde_scope *s, const nde_pullback *b)
{
    return b->input == 2 ? nde_take(s, b->upstream, b->call->inputs[1], b->call->axis) : NULL;
}

static nde_array *top_k_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_take_along_axis_adjoint(s, b->x, b->results[1], b->upstream, b->call->axis);
}

const nde_gradient_rule nde_index_gradients[] = {
    {"take_along_axis", take_along_axis_gradient, NDE_FLOW_SELECTIVE},
    {"take_along_axis_adjoint", take_along_axis_adjoint_gradient, NDE_FLOW_LINEAR},
    {"dynamic_slice", dynamic_slice_gradient, NDE_FLOW_SELECTIVE},
    {"getitem", getitem_gradient, NDE_FLOW_SELECTIVE},
    {"getitem_adjoint", getitem_adjoint_gradient, NDE_FLOW_LINEAR},
    {"added_at", added_at_gradient, NDE_FLOW_LINEAR},
    {"slice", slice_gradient, NDE_FLOW_SELECTIVE},
    {"sort", sort_gradient, NDE_FLOW_LINEAR},
    {"take", take_gradient, NDE_FLOW_SELECTIVE},
    {"take_adjoint", take_adjoint_gradient, NDE_FLOW_LINEAR},
    {"top_k", top_k_gradient, NDE_FLOW_SELECTIVE},
    {0},
};

/* Views of a part of one axis. */
#include "ops/adjoints.h"
#include "ops/families.h"
#include "ops/shapes.h"
#include "ops/sparse.h"

#include <ndengine/ndengine.h>

static nde_range range_of(const nde_application *call)
{
    const nde_attributes *given = call->attributes;
    return nde_resolve_slice(given->start.int64, given->stop.int64, given->step.int64,
                             call->inputs[0]->shape[call->axis]);
}

static bool infer_slice(nde_application *call)
{
    if (!nde_infer_along_axis(call))
        return false;
    if (call->attributes->step.int64 == 0)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "the step is 0");
    call->shape[call->axis] = range_of(call).count;
    return true;
}

static nde_array *run_slice(const nde_application *call)
{
    const nde_array *x = call->inputs[0];
    nde_range part = range_of(call);
    nde_array *view = nde_strided(call, x, call->shape, x->strides, x->ndim);
    if (view && view->size > 0) {
        view->offset += part.first * x->strides[call->axis];
        view->strides[call->axis] *= part.step;
    }
    return view;
}

int32_t nde_index_on_axis(nde_index *items, int32_t axis, nde_index item)
{
    for (int32_t i = 0; i < axis; i++)
        items[i] = (nde_index)NDE_WHOLE_AXIS;
    items[axis] = item;
    return axis + 1;
}

static nde_array *slice_gradient(nde_scope *s, const nde_backward *b)
{
    const nde_attributes *given = b->call->attributes;
    nde_index items[NDE_MAX_NDIM], part = NDE_RANGE(given->start.int64, given->stop.int64, given->step.int64);
    return nde_getitem_adjoint(s, b->x, items, nde_index_on_axis(items, b->call->axis, part), b->upstream);
}

static const nde_op slice_op = {NDE_OPERATOR("slice", 1, "x", "A view of start:stop:step on one axis."),
                                NDE_TAKES(NDE_AN_AXIS(0), NDE_OPTIONAL("start", INT, start, .integer = NDE_NONE),
                                          NDE_OPTIONAL("stop", INT, stop, .integer = NDE_NONE),
                                          NDE_OPTIONAL("step", INT, step, .integer = NDE_NONE)),
                                .infer = infer_slice,
                                .run = run_slice,
                                .gradient = slice_gradient,
                                .on_sparse = &nde_sparse_slice,
                                .flow = NDE_FLOW_SELECTIVE};

nde_array *nde_slice(nde_scope *s, nde_array *x, int64_t axis, int64_t start, int64_t stop, int64_t step)
{
    return nde_apply(s, &slice_op, &x,
                     &(nde_attributes){.axis = axis, .start.int64 = start, .stop.int64 = stop, .step.int64 = step});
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
                                  NDE_TAKES(NDE_AN_AXIS(0)), .n_outputs = NDE_ANY_NUMBER, .infer = infer_unstack,
                                  .expand = expand_unstack};

int32_t nde_unstack(nde_scope *s, nde_array *x, int64_t axis, nde_array **views, int32_t capacity)
{
    return nde_expand(s, &unstack_op, &x, 1, &(nde_attributes){.axis = axis}, views, capacity);
}

const nde_op *const nde_slice_ops[] = {&slice_op, &unstack_op, NULL};

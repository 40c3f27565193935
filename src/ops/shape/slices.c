/* Views of a part of one axis. */
#include "ops/core/families.h"
#include "ops/core/shapes.h"
#include "ops/shape/like.h"

#include <ndengine/ndengine.h>

static nde_range range_of(const nde_application *call)
{
    const nde_slice_attributes *given = call->attributes;
    return nde_resolve_slice(given->start, given->stop, given->step, call->inputs[0]->shape[call->axis]);
}

static bool infer_slice(nde_application *call)
{
    const nde_slice_attributes *given = call->attributes;
    if (!nde_infer_along_axis(call))
        return false;
    if (given->step == 0)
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

static const nde_op slice_op = {NDE_OPERATOR("slice", 1, "x", "A view of start:stop:step on one axis."),
                                NDE_TAKES(nde_slice_attributes, NDE_AN_AXIS(nde_slice_attributes, 0),
                                          NDE_OPTIONAL(nde_slice_attributes, start, "start", INT, .integer = NDE_NONE),
                                          NDE_OPTIONAL(nde_slice_attributes, stop, "stop", INT, .integer = NDE_NONE),
                                          NDE_OPTIONAL(nde_slice_attributes, step, "step", INT, .integer = NDE_NONE)),
                                .infer = infer_slice, .run = run_slice, .takes_complex = true};

nde_array *nde_slice(nde_scope *s, nde_array *x, int64_t axis, int64_t start, int64_t stop, int64_t step)
{
    return nde_apply(s, &slice_op, &x,
                     &(nde_slice_attributes){.axis = axis, .start = start, .stop = stop, .step = step});
}

const nde_op *const nde_slice_ops[] = {&slice_op, NULL};

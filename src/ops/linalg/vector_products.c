/* The outer and cross products. */
#include "ops/core/families.h"
#include "ops/core/shapes.h"
#include "ops/linalg/contraction.h"

#include <ndengine/ndengine.h>

static bool infer_outer(nde_application *call)
{
    const nde_array *a = call->inputs[0], *b = call->inputs[1];
    return (a->ndim == 1 && b->ndim == 1) ||
           nde_refuse(call, NDE_ERROR_SHAPE, "shapes %s and %s must both have one axis", NDE_SHAPE_TEXT(a),
                      NDE_SHAPE_TEXT(b));
}

static void expand_outer(const nde_application *call, nde_array **outputs)
{
    *outputs = nde_multiply(call->scope, nde_expand_dims(call->scope, call->inputs[0], NDE_AXES(-1)), call->inputs[1]);
}

static const nde_op outer_op = {NDE_OPERATOR("outer", 2, "a, b", "The product of each pair from two vectors."),
                                .takes_complex = true, .n_outputs = 1, .infer = infer_outer, .expand = expand_outer};

nde_array *nde_outer(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &outer_op, (nde_array *[]){a, b}, NULL);
}

static bool infer_cross(nde_application *call)
{
    const nde_array *a = call->inputs[0], *b = call->inputs[1];
    if (!nde_infer_line_pairs(call))
        return false;
    for (int i = 0; i < 2; i++) {
        const nde_array *x = call->inputs[i];
        if (nde_resolve_axis(call, nde_given_axis(call), x->ndim, &call->axis) &&
            !nde_extents_agree(x->shape[call->axis], 3))
            return nde_refuse(call, NDE_ERROR_SHAPE, "shapes %s and %s must have extent 3 on that axis",
                              NDE_SHAPE_TEXT(a), NDE_SHAPE_TEXT(b));
    }
    nde_resolve_axis(call, nde_given_axis(call), ++call->ndim, &call->axis);
    for (int32_t axis = call->ndim - 1; axis > call->axis; axis--)
        call->shape[axis] = call->shape[axis - 1];
    call->shape[call->axis] = 3;
    return true;
}

static nde_array *run_cross(const nde_application *call)
{
    nde_scope *s = call->scope;
    const int64_t axis = nde_given_axis(call);
    nde_array *a[3], *b[3], *parts[3];
    for (int i = 0; i < 3; i++) {
        a[i] = nde_squeeze(s, nde_slice(s, call->inputs[0], axis, i, i + 1, 1), &axis, 1);
        b[i] = nde_squeeze(s, nde_slice(s, call->inputs[1], axis, i, i + 1, 1), &axis, 1);
    }
    for (int i = 0; i < 3; i++) {
        const int next = (i + 1) % 3, last = (i + 2) % 3;
        parts[i] = nde_subtract(s, nde_multiply(s, a[next], b[last]), nde_multiply(s, a[last], b[next]));
    }
    return nde_stack(s, parts, 3, axis);
}

static const nde_op cross_op = {NDE_OPERATOR("cross", 2, "a, b", "Cross products along an axis of extent 3."),
                                NDE_TAKES(nde_axis_attributes, NDE_AN_AXIS(nde_axis_attributes, -1)),
                                .takes_complex = true, .infer = infer_cross, .run = run_cross};

nde_array *nde_cross(nde_scope *s, nde_array *a, nde_array *b, int64_t axis)
{
    return nde_apply(s, &cross_op, (nde_array *[]){a, b}, &(nde_axis_attributes){.axis = axis});
}

const nde_op *const nde_vector_product_ops[] = {&outer_op, &cross_op, NULL};

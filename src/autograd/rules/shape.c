/* The gradients of views, copies and joins. */
#include "autograd/rules/rule.h"
#include "ops/core/promote.h"
#include "ops/shape/axes.h"
#include "ops/shape/joining.h"
#include "ops/sparse/sparse.h"

#include <ndengine/ndengine.h>

static nde_array *sum_like_gradient(nde_scope *s, const nde_pullback *b)
{
    return b->input == 0 ? nde_broadcast_like(s, b->upstream, &b->x, 1) : NULL;
}

static nde_array *ordered_gradient(nde_scope *s, const nde_pullback *b)
{
    int64_t order[NDE_MAX_NDIM] = {0}, inverse[NDE_MAX_NDIM];
    nde_order_axes(b->call, order);
    for (int32_t axis = 0; axis < b->call->ndim; axis++)
        inverse[order[axis]] = axis;
    return nde_permute_dims(s, b->upstream, inverse, b->call->ndim);
}

static nde_array *flip_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_axes_attributes *given = b->call->attributes;
    return nde_flip(s, b->upstream, given->axes, given->n_axes);
}

static nde_array *to_device_gradient(nde_scope *s, const nde_pullback *b)
{
    return b->input == 0 ? nde_apply(s, &nde_to_device_like_op, (nde_array *[]){b->upstream, b->x}, NULL) : NULL;
}

static nde_array *full_like_gradient(nde_scope *s, const nde_pullback *b)
{
    (void)s;
    return b->input == 1 ? b->upstream : NULL;
}

static nde_array *concat_part_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_part_attributes *given = b->call->attributes;
    const nde_application *call = b->call;
    const int32_t count = call->n_inputs - 1;
    nde_array **parts = b->input == count ? nde_inputs_with(s, call->inputs, count, count, NULL) : NULL;
    if (!parts)
        return NULL;
    for (int32_t i = 0; i < count; i++)
        parts[i] = i == given->k ? b->upstream : nde_zeros_like(s, parts[i], b->upstream->dtype);
    nde_array *joined = nde_concat(s, parts, count, given->axis);
    nde_free((void *)parts);
    return joined;
}

static nde_array *length_of_part(nde_scope *s, const nde_application *call, nde_array *x)
{
    return nde_size_over(s, x, nde_given_axis(call) == NDE_NONE ? UINT64_MAX : UINT64_C(1) << call->axis, NDE_INT64);
}

static void pass_earlier_inputs(nde_scope *s, const nde_pullback *b)
{
    for (nde_join_progress *p = b->progress; p->n_passed < b->input; p->n_passed++) {
        nde_array *length = length_of_part(s, b->call, b->call->inputs[p->n_passed]);
        if (length && nde_is_weak(length))
            p->start += length->value.int64;
        else
            p->open_start = p->open_start ? nde_add(s, p->open_start, length) : length;
    }
}

static nde_array *part_between_open_bounds(nde_scope *s, const nde_pullback *b, nde_array *length)
{
    nde_array *start = nde_int(s, b->progress->start);
    start = b->progress->open_start ? nde_add(s, b->progress->open_start, start) : start;
    nde_array *part = nde_dynamic_slice(s, b->upstream, b->call->axis, start, nde_add(s, start, length), nde_int(s, 1));
    return nde_reshape_like(s, part, b->x);
}

/* concat_part waits for nothing, but each has all the parts as inputs. */
static nde_array *concat_gradient(nde_scope *s, const nde_pullback *b)
{
    enum { FEW_PARTS = 32 };
    const nde_application *call = b->call;
    pass_earlier_inputs(s, b);
    nde_array *length = length_of_part(s, call, b->x);
    if (length && nde_is_weak(length) && !b->progress->open_start) {
        int64_t at = b->progress->start;
        return nde_part_for(call, b->upstream, b->x, &at);
    }
    if (call->n_inputs > FEW_PARTS)
        return part_between_open_bounds(s, b, length);
    nde_array **inputs = nde_inputs_with(s, call->inputs, call->n_inputs, call->n_inputs, b->upstream);
    nde_array *part = nde_apply_to(s, &nde_concat_part_op, inputs, call->n_inputs + 1,
                                   &(nde_part_attributes){.axis = nde_given_axis(call), .k = b->input});
    nde_free((void *)inputs);
    return part;
}

/* Rolling a reversed array moves its elements the other way. */
static nde_array *roll_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *reversed = nde_flip(s, b->upstream, NDE_ALL_AXES);
    return nde_flip(s, nde_apply(s, b->call->op, &reversed, b->call->attributes), NDE_ALL_AXES);
}

static nde_array *triangle_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_apply(s, b->call->op, &b->upstream, b->call->attributes);
}

const nde_gradient_rule nde_shape_gradients[] = {
    {"sum_like", sum_like_gradient, NDE_FLOW_LINEAR},
    {"broadcast_like", nde_first_input_gradient, NDE_FLOW_LINEAR},
    {"reshape_like", nde_reshape_gradient, NDE_FLOW_LINEAR},
    {"permute_dims", ordered_gradient, NDE_FLOW_LINEAR},
    {"matrix_transpose", ordered_gradient, NDE_FLOW_LINEAR},
    {"moveaxis", ordered_gradient, NDE_FLOW_LINEAR},
    {"flip", flip_gradient, NDE_FLOW_LINEAR},
    {"copy", nde_same_gradient, NDE_FLOW_LINEAR},
    {"astype", nde_same_gradient, NDE_FLOW_LINEAR},
    {"to_device_like", to_device_gradient, NDE_FLOW_LINEAR},
    {"to_device", to_device_gradient, NDE_FLOW_LINEAR},
    {"full", nde_same_gradient, NDE_FLOW_LINEAR},
    {"full_like", full_like_gradient, NDE_FLOW_LINEAR},
    {"dynamic_reshape", nde_reshape_gradient, NDE_FLOW_LINEAR},
    {"dynamic_broadcast_to", nde_first_input_gradient, NDE_FLOW_LINEAR},
    {"dynamic_full", nde_first_input_gradient, NDE_FLOW_LINEAR},
    {"concat_part", concat_part_gradient, NDE_FLOW_SELECTIVE},
    {"concat", concat_gradient, NDE_FLOW_LINEAR},
    {"tile", nde_movement_gradient, NDE_FLOW_LINEAR},
    {"repeat", nde_movement_gradient, NDE_FLOW_SELECTIVE},
    {"roll", roll_gradient, NDE_FLOW_LINEAR},
    {"reshape", nde_reshape_gradient, NDE_FLOW_LINEAR},
    {"expand_dims", nde_reshape_gradient, NDE_FLOW_LINEAR},
    {"squeeze", nde_reshape_gradient, NDE_FLOW_LINEAR},
    {"tril", triangle_gradient, NDE_FLOW_SELECTIVE},
    {"triu", triangle_gradient, NDE_FLOW_SELECTIVE},
    {"broadcast_to", nde_same_gradient, NDE_FLOW_LINEAR},
    {"as_read_only", nde_same_gradient, NDE_FLOW_LINEAR},
    {"alias", nde_same_gradient, NDE_FLOW_LINEAR},
    {0},
};

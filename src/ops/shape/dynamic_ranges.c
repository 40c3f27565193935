/* Operators whose bounds are inputs, so that each run of a graph can decide them. */
#include "ops/core/families.h"
#include "ops/core/shapes.h"
#include "ops/shape/dynamic.h"

#include <ndengine/ndengine.h>

bool nde_check_bounds(const nde_application *call, int32_t first)
{
    for (int32_t i = first; i < call->n_inputs; i++) {
        const nde_array *x = call->inputs[i];
        if (!nde_check_integers(call, x, "extents or bounds"))
            return false;
        if (x->ndim > 0)
            return nde_refuse(call, NDE_ERROR_SHAPE, "an extent or bound has shape %s, not rank 0", NDE_SHAPE_TEXT(x));
    }
    return true;
}

static bool are_known(const nde_application *call, int32_t first)
{
    for (int32_t i = first; i < call->n_inputs; i++)
        if (!nde_is_weak(call->inputs[i]))
            return false;
    return true;
}

int64_t nde_value_of_bound(nde_scope *s, nde_array *x)
{
    int64_t value = 0;
    if (nde_is_weak(x))
        value = x->value.int64;
    else
        NDE_READ(s, nde_in_dtype(s, x, NDE_INT64), &value, 1);
    return x->dtype == NDE_UINT64 && value < 0 ? INT64_MAX : value;
}

static bool check_step(const nde_application *call)
{
    return nde_weak_value(call->inputs[call->n_inputs - 1]) != 0 ||
           nde_refuse(call, NDE_ERROR_ARGUMENT, "the step is 0");
}

static bool infer_arange(nde_application *call)
{
    nde_set_shape(call, NDE_SHAPE(NDE_OPEN));
    return nde_check_bounds(call, 0) && check_step(call) && nde_take_dtype(call, NDE_INT64) &&
           (call->dtype != NDE_BOOL || nde_refuse(call, NDE_ERROR_DTYPE, "not defined for bool"));
}

static nde_array *run_arange(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *const *in = call->inputs;
    return nde_arange(s, nde_value_of_bound(s, in[0]), nde_value_of_bound(s, in[1]), nde_value_of_bound(s, in[2]),
                      call->dtype);
}

static const nde_op dynamic_arange_op = {
    NDE_OPERATOR("dynamic_arange", 3, "start, stop, step", "arange, with bounds that are arrays."),
    NDE_TAKES(nde_dtype_attributes, NDE_A_DTYPE(nde_dtype_attributes, NDE_INT64)), .takes_weak = true,
    .infer = infer_arange, .run = run_arange};

nde_array *nde_dynamic_arange(nde_scope *s, nde_array *start, nde_array *stop, nde_array *step, nde_dtype dtype)
{
    return nde_apply(s, &dynamic_arange_op, (nde_array *[]){start, stop, step},
                     &(nde_dtype_attributes){.dtype = dtype});
}

static bool infer_slice(nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *const *in = call->inputs;
    if (!nde_infer_along_axis(call) || !nde_check_bounds(call, 1) || !check_step(call))
        return false;
    int64_t *extent = &call->shape[call->axis];
    *extent = are_known(call, 1) ? nde_resolve_slice(nde_value_of_bound(s, in[1]), nde_value_of_bound(s, in[2]),
                                                     nde_value_of_bound(s, in[3]), *extent)
                                       .count
                                 : NDE_OPEN;
    return true;
}

static nde_array *run_slice(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *const *in = call->inputs;
    return nde_slice(s, in[0], call->axis, nde_value_of_bound(s, in[1]), nde_value_of_bound(s, in[2]),
                     nde_value_of_bound(s, in[3]));
}

static const nde_op dynamic_slice_op = {
    NDE_OPERATOR("dynamic_slice", 4, "x, start, stop, step", "slice, with bounds that are arrays."),
    NDE_TAKES(nde_axis_attributes, NDE_AN_AXIS(nde_axis_attributes, 0)),
    .takes_weak = true,
    .infer = infer_slice,
    .run = run_slice,
    .takes_complex = true};

nde_array *nde_dynamic_slice(nde_scope *s, nde_array *x, int64_t axis, nde_array *start, nde_array *stop,
                             nde_array *step)
{
    return nde_apply(s, &dynamic_slice_op, (nde_array *[]){x, start, stop, step}, &(nde_axis_attributes){.axis = axis});
}

const nde_op *const nde_dynamic_range_ops[] = {&dynamic_arange_op, &dynamic_slice_op, NULL};

#include "model/nodes/operands.h"

#include "ops/index/gather_scatter.h"

#include <inttypes.h>

bool nde_operand_is(const nde_node_call *call, int32_t position, nde_kinds kinds)
{
    const nde_array *x = nde_input_at(call, position);
    if (!x || (uint32_t)kinds >> nde_kind_of(x->dtype) & 1)
        return true;
    const char *wanted = kinds == NDE_BOOL_KINDS      ? "bool"
                         : kinds == NDE_INTEGER_KINDS ? "an integer dtype"
                         : kinds == NDE_FLOAT_KINDS   ? "a float dtype"
                                                      : "an integer or float dtype";
    nde_scope_fail(call->scope, NDE_ERROR_DTYPE, "input %d is %s, not %s", position, nde_dtype_name(x->dtype), wanted);
    return false;
}

bool nde_operands_match(const nde_node_call *call, int32_t a, int32_t b)
{
    const nde_array *x = nde_input_at(call, a), *y = nde_input_at(call, b);
    if (!x || !y || x->dtype == y->dtype)
        return true;
    nde_scope_fail(call->scope, NDE_ERROR_DTYPE, "inputs %d and %d must have one dtype, but are %s and %s", a, b,
                   nde_dtype_name(x->dtype), nde_dtype_name(y->dtype));
    return false;
}

bool nde_operands_are(const nde_node_call *call, int32_t first, nde_kinds kinds)
{
    for (int32_t i = first; i < call->n_inputs; i++) {
        if (!call->inputs[i]) {
            nde_scope_fail(call->scope, NDE_ERROR_ARGUMENT, "input %d is left out", i);
            return false;
        }
        if (!nde_operands_match(call, first, i))
            return false;
    }
    return nde_operand_is(call, first, kinds);
}

bool nde_operand_has_rank(const nde_node_call *call, int32_t position, int32_t least, int32_t most)
{
    const nde_array *x = nde_input_at(call, position);
    if (!x || (x->ndim >= least && x->ndim <= most))
        return true;
    const char *bound = least == most ? "" : x->ndim < least ? "at least " : "at most ";
    nde_scope_fail(call->scope, NDE_ERROR_SHAPE, "input %d has shape %s, but its rank must be %s%d", position,
                   NDE_SHAPE_TEXT(x), bound, x->ndim < least ? least : most);
    return false;
}

bool nde_operand_has_shape(const nde_node_call *call, int32_t position, const int64_t *shape, int32_t ndim)
{
    const nde_array *x = nde_input_at(call, position);
    if (!x || nde_shapes_agree(x->shape, x->ndim, shape, ndim))
        return true;
    nde_scope_fail(call->scope, NDE_ERROR_SHAPE, "input %d has shape %s, not %s", position, NDE_SHAPE_TEXT(x),
                   NDE_LIST_TEXT(shape, ndim));
    return false;
}

int32_t nde_operand_axis(const nde_node_call *call, int64_t axis, int32_t ndim)
{
    if (axis >= -ndim && axis < ndim)
        return (int32_t)(axis < 0 ? axis + ndim : axis);
    nde_scope_fail(call->scope, NDE_ERROR_ARGUMENT, "axis %" PRId64 " is out of range for rank %d", axis, ndim);
    return -1;
}

static bool is_one_element(const nde_node_call *call, int32_t position)
{
    const nde_array *x = nde_input_at(call, position);
    if (!x || x->size == 1)
        return true;
    nde_scope_fail(call->scope, NDE_ERROR_SHAPE, "input %d has shape %s, but must be one number", position,
                   NDE_SHAPE_TEXT(x));
    return false;
}

bool nde_read_one_integer(const nde_node_call *call, int32_t position, int64_t *value)
{
    return is_one_element(call, position) && nde_operand_is(call, position, NDE_INTEGER_KINDS) &&
           nde_read_integers(call, position, value, 1) >= 0;
}

bool nde_read_one_real(const nde_node_call *call, int32_t position, double *value)
{
    return is_one_element(call, position) && nde_read_reals(call, position, value, 1) >= 0;
}

nde_array *nde_weak_copy(nde_scope *s, nde_array *x)
{
    nde_scalar value = {0};
    if (nde_read(s, x, &value, 1, x->dtype) != NDE_OK)
        return NULL;
    switch (nde_kind_of(x->dtype)) {
    case NDE_KIND_BOOL:
        return nde_bool(s, value.boolean);
    case NDE_KIND_UNSIGNED:
        return nde_uint(s, nde_cast_scalar(value, x->dtype, NDE_UINT64).uint64);
    case NDE_KIND_SIGNED:
        return nde_int(s, nde_cast_scalar(value, x->dtype, NDE_INT64).int64);
    default:
        return nde_float(s, nde_cast_scalar(value, x->dtype, NDE_FLOAT64).float64);
    }
}

nde_array *nde_weak_if_constant(const nde_node_call *call, int32_t position)
{
    nde_array *x = call->inputs[position];
    nde_array *constant = x->size == 1 ? call->node->inputs[position]->constant : NULL;
    nde_array *on_host = constant && nde_device_of(x) == NDE_CPU ? x : constant;
    return on_host && nde_device_of(on_host) == NDE_CPU ? nde_weak_copy(call->scope, on_host) : x;
}

nde_array *nde_host_integers(nde_scope *s, const int64_t *items, int64_t count, const int64_t *shape, int32_t ndim)
{
    nde_device *device = s->device;
    if (device->type != NDE_CPU)
        nde_scope_set_device(s, NDE_CPU, 0);
    nde_array *integers = nde_from_host(s, items, count, NDE_INT64, shape, ndim);
    s->device = device;
    return integers;
}

nde_array *nde_positions_along(nde_scope *s, int64_t count, int32_t trailing)
{
    int64_t shape[NDE_MAX_NDIM + 1] = {count};
    for (int32_t axis = 1; axis <= trailing; axis++)
        shape[axis] = 1;
    return nde_reshape(s, nde_arange(s, 0, count, 1, NDE_INT64), shape, trailing + 1);
}

nde_array *nde_indices_unless(nde_scope *s, nde_array *x, nde_array *violated, const char *complaint)
{
    static const nde_op check = {.name = "check"};
    const nde_application call = {.scope = s, .op = &check, .device = s->device};
    return nde_scope_is_ok(s) ? nde_unless(&call, x, violated, NDE_ERROR_INDEX, complaint) : NULL;
}

nde_dtype nde_dtype_setting(const nde_model_node *node, const char *name, nde_dtype otherwise)
{
    const int64_t number = nde_int_setting(node, name);
    return number || nde_has_setting(node, name) ? nde_dtype_of_onnx(number) : otherwise;
}

const char *nde_check_dtype_settings(const nde_model_node *node)
{
    static const char *const names[] = {"to", "dtype", "output_datatype"};
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++)
        if (nde_dtype_setting(node, names[i], NDE_FLOAT32) == NDE_DEFAULT_DTYPE)
            return "a result that is not bool, an integer of 8 to 64 bits or a float of 16 to 64";
    return NULL;
}

/* The gradients of writes by index. */
#include "autograd/rules/rule.h"

#include <ndengine/ndengine.h>
#include <string.h>

static bool has_items(const nde_application *call)
{
    return strcmp(call->op->name, "setitem") == 0 || strcmp(call->op->name, "add_at") == 0;
}

static int32_t input_of_values(const nde_application *call)
{
    return has_items(call) ? 1 : 2;
}

/* The elements of x at the places that the call wrote. */
static nde_array *read_back(nde_scope *s, const nde_application *call, nde_array *x)
{
    if (!has_items(call))
        return (strcmp(call->op->name, "put_along_axis") == 0 ? nde_take_along_axis : nde_take)(s, x, call->inputs[1],
                                                                                                call->axis);
    nde_array **inputs = nde_inputs_with(s, call->inputs + 2, call->n_inputs - 2, 0, x);
    nde_array *picked = nde_apply_to(s, &nde_getitem_op, inputs, call->n_inputs - 1, call->attributes);
    nde_free((void *)inputs);
    return picked;
}

/* The same write, of other values to another array, which is returned. */
static nde_array *write_again(nde_scope *s, const nde_application *call, nde_array *dst, nde_array *values)
{
    nde_array **inputs = nde_inputs_with(s, call->inputs + 1, call->n_inputs - 1, 0, dst);
    if (inputs)
        inputs[input_of_values(call)] = values;
    nde_apply_to(s, call->op, inputs, call->n_inputs, call->attributes);
    nde_free((void *)inputs);
    return nde_scope_is_ok(s) ? dst : NULL;
}

/* Of repeated indices the last wins, and writing the values' own positions shows which that was. */
static nde_array *replacement_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_application *call = b->call;
    if (b->input == 0)
        return write_again(s, call, nde_copy(s, b->upstream), nde_bool(s, false));
    nde_array *picked = read_back(s, call, b->upstream), *positions = nde_positions_like(s, picked);
    nde_array *winners = write_again(s, call, nde_zeros_like(s, b->upstream, NDE_INT64), positions);
    return nde_where(s, nde_equal(s, read_back(s, call, winners), positions), picked, nde_bool(s, false));
}

static nde_array *addition_gradient(nde_scope *s, const nde_pullback *b)
{
    return b->input == 0 ? b->upstream : read_back(s, b->call, b->upstream);
}

const nde_gradient_rule nde_write_gradients[] = {
    {"setitem", replacement_gradient, NDE_FLOW_SELECTIVE},
    {"put", replacement_gradient, NDE_FLOW_SELECTIVE},
    {"put_along_axis", replacement_gradient, NDE_FLOW_SELECTIVE},
    {"add_at", addition_gradient, NDE_FLOW_LINEAR},
    {"scatter_add", addition_gradient, NDE_FLOW_LINEAR},
    {"accumulate", nde_same_gradient, NDE_FLOW_UNKNOWN},
    {0},
};

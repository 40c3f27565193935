/* Finding elements: the extremes, the distinct ones, and those that are not zero. */
#include "model/nodes/operands.h"

static nde_array *run_arg_extreme(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    const nde_model_node *node = call->node;
    nde_array *x = call->inputs[0];
    const int64_t axis = nde_operand_axis(call, nde_int_setting(node, "axis"), x->ndim);
    const bool last = nde_int_setting(node, "select_last_index"), keepdims = nde_int_setting(node, "keepdims");
    if (axis < 0)
        return NULL;
    nde_array *found =
        (node->type->variant ? nde_argmax : nde_argmin)(s, last ? nde_flip(s, x, &axis, 1) : x, &axis, 1, keepdims);
    return last ? nde_subtract(s, nde_int(s, x->shape[axis] - 1), found) : found;
}

static nde_array *run_top_k(const nde_node_call *call)
{
    const nde_model_node *node = call->node;
    int64_t k = nde_int_setting(node, "k");
    const int32_t axis = nde_operand_axis(call, nde_int_setting(node, "axis"), call->inputs[0]->ndim);
    if (axis < 0 || !nde_read_one_integer(call, 1, &k))
        return NULL;
    const bool largest = node->opset < 10 || nde_int_setting(node, "largest");
    return nde_top_k(call->scope, call->inputs[0], k, axis, largest, &call->outputs[1]);
}

static nde_array *run_non_zero(const nde_node_call *call)
{
    return nde_matrix_transpose(call->scope, nde_argwhere(call->scope, call->inputs[0]));
}

static nde_array *run_compress(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0], *kept = NULL;
    const bool has_axis = nde_has_setting(call->node, "axis");
    const int32_t axis = has_axis ? nde_operand_axis(call, nde_int_setting(call->node, "axis"), x->ndim) : 0;
    if (axis < 0 || !nde_operand_is(call, 1, NDE_BOOL_KINDS) || !nde_operand_has_rank(call, 1, 1, 1))
        return NULL;
    nde_nonzero(s, call->inputs[1], &kept);
    return nde_take(s, has_axis ? x : nde_reshape(s, x, NDE_SHAPE(-1)), kept, axis);
}

/* A number for each slice along the axis, in their lexicographic order. Each round ranks pairs of neighbouring ranks.
 */
static nde_array *rank_slices(nde_scope *s, nde_array *x, int32_t axis)
{
    const int64_t rows = x->shape[axis];
    if (x->size == 0)
        return nde_zeros(s, NDE_INT64, NDE_SHAPE(rows));
    if (x->size > INT32_MAX)
        return nde_scope_fail(s, NDE_ERROR_UNSUPPORTED, "with an axis, there may be at most 2^31 - 1 elements");
    nde_array *keys = nde_reshape(s, nde_moveaxis(s, x, NDE_AXES(axis), NDE_AXES(0)), NDE_SHAPE(rows, -1));
    while (keys && keys->shape[1] > 1) {
        nde_array *ranks = NULL;
        const int64_t distinct = nde_size(nde_unique_inverse(s, keys, &ranks));
        if (keys->shape[1] % 2)
            ranks = nde_concat(s, (nde_array *[]){ranks, nde_zeros(s, NDE_INT64, NDE_SHAPE(rows, 1))}, 2, 1);
        keys = nde_add(s, nde_multiply(s, nde_slice(s, ranks, 1, 0, NDE_NONE, 2), nde_int(s, distinct)),
                       nde_slice(s, ranks, 1, 1, NDE_NONE, 2));
    }
    return nde_reshape(s, keys, NDE_SHAPE(rows));
}

static nde_array *run_unique(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    const bool has_axis = nde_has_setting(call->node, "axis");
    nde_array *x = call->inputs[0], *firsts = NULL, *inverse = NULL, *counts = NULL;
    const int32_t axis = has_axis ? nde_operand_axis(call, nde_int_setting(call->node, "axis"), x->ndim) : 0;
    if (axis < 0)
        return NULL;
    x = has_axis ? x : nde_reshape(s, x, NDE_SHAPE(-1));
    nde_unique_all(s, has_axis ? rank_slices(s, x, axis) : x, &firsts, &inverse, &counts);
    if (!nde_int_setting(call->node, "sorted")) {
        nde_array *order = nde_argsort(s, firsts, 0, false);
        firsts = nde_take(s, firsts, order, 0);
        counts = nde_take(s, counts, order, 0);
        inverse = nde_take(s, nde_argsort(s, order, 0, false), inverse, 0);
    }
    call->outputs[1] = firsts;
    call->outputs[2] = inverse;
    call->outputs[3] = counts;
    return nde_take(s, x, firsts, axis);
}

#define ARG_SETTINGS                                                                                                   \
    NDE_SETTINGS(NDE_INT_SETTING("axis", 0), NDE_INT_SETTING("keepdims", 1), NDE_INT_SETTING("select_last_index", 0))

const nde_node_type nde_searching_nodes[] = {
    {NDE_ARRAY_NODE("ArgMax", 1, 1, run_arg_extreme), ARG_SETTINGS, .variant = true},
    {NDE_ARRAY_NODE("ArgMin", 1, 1, run_arg_extreme), ARG_SETTINGS, .variant = false},
    {NDE_ARRAY_NODE("TopK", 1, 1, run_top_k), .most_outputs = 2,
     NDE_SETTINGS(NDE_INT_SETTING("axis", -1), NDE_REQUIRED_SETTING("k", INT))},
    {NDE_ARRAY_NODE("TopK", 2, 2, run_top_k), .since = 10, .most_outputs = 2, .host_inputs = 1 << 1,
     NDE_SETTINGS(NDE_INT_SETTING("axis", -1), NDE_INT_SETTING("largest", 1), NDE_INT_SETTING("sorted", 1))},
    {NDE_ARRAY_NODE("NonZero", 1, 1, run_non_zero)},
    {NDE_ARRAY_NODE("Compress", 2, 2, run_compress), NDE_SETTINGS(NDE_OPTIONAL_SETTING("axis", INT))},
    {NDE_ARRAY_NODE("Unique", 1, 1, run_unique), .most_outputs = 4,
     NDE_SETTINGS(NDE_OPTIONAL_SETTING("axis", INT), NDE_INT_SETTING("sorted", 1))},
    {0}};

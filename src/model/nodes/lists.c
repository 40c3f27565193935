/* ONNX's sequences and optionals. A sequence is an object whose parts are its tensors. An optional is its value, or an
 * object that stands for none. */
#include "model/nodes/operands.h"
#include "model/run/run.h"

#include <inttypes.h>

enum { MOST_ITEMS = 1 << 20 };

static nde_array *new_list(nde_scope *s, nde_dtype dtype, int64_t count)
{
    if (count > MOST_ITEMS)
        return nde_scope_fail(s, NDE_ERROR_MEMORY, "a sequence may have %d tensors at most", MOST_ITEMS);
    return nde_object_new(s, "sequence", NDE_ARRAY_LIST, sizeof(nde_object), count, dtype, NDE_SCALAR);
}

static const nde_object *list_input(const nde_node_call *call)
{
    return nde_is_object(call->inputs[0], NDE_ARRAY_LIST)
               ? call->inputs[0]->object
               : nde_scope_fail(call->scope, NDE_ERROR_DTYPE, "input 0 must be a sequence");
}

static bool is_item(const nde_node_call *call, int32_t position, nde_dtype dtype)
{
    const nde_array *x = call->inputs[position];
    return (x && x->storage && x->dtype == dtype) ||
           nde_scope_fail(call->scope, NDE_ERROR_DTYPE, "input %d must be a tensor of %s", position,
                          nde_dtype_name(dtype));
}

/* From -count to `last`, counted from 0; or -1 with an error. */
static int64_t read_position(const nde_node_call *call, int32_t input, int64_t count, int64_t last)
{
    int64_t position = last;
    if (nde_read_one_integer(call, input, &position) && (position < -count || position > last))
        nde_scope_fail(call->scope, NDE_ERROR_INDEX, "position %" PRId64 " is outside a sequence of %" PRId64, position,
                       count);
    return !nde_scope_is_ok(call->scope) ? -1 : position < 0 ? position + count : position;
}

static nde_array *run_empty(const nde_node_call *call)
{
    return new_list(call->scope, nde_dtype_setting(call->node, "dtype", NDE_FLOAT32), 0);
}

static nde_array *run_construct(const nde_node_call *call)
{
    nde_array *list = new_list(call->scope, call->inputs[0]->dtype, call->n_inputs);
    for (int32_t i = 0; list && i < call->n_inputs && is_item(call, i, list->dtype); i++)
        list->object->parts[i] = nde_retain(call->inputs[i]);
    return list;
}

static nde_array *run_insert(const nde_node_call *call)
{
    const nde_object *old = list_input(call);
    const int64_t at =
        old && is_item(call, 1, old->handle->dtype) ? read_position(call, 2, old->n_parts, old->n_parts) : -1;
    nde_array *list = at >= 0 ? new_list(call->scope, old->handle->dtype, old->n_parts + 1) : NULL;
    for (int64_t i = 0; list && i <= old->n_parts; i++)
        list->object->parts[i] = nde_retain(i == at ? call->inputs[1] : old->parts[i - (i > at)]);
    return list;
}

static nde_array *run_erase(const nde_node_call *call)
{
    const nde_object *old = list_input(call);
    const int64_t at = old ? read_position(call, 1, old->n_parts, old->n_parts - 1) : -1;
    nde_array *list = at >= 0 ? new_list(call->scope, old->handle->dtype, old->n_parts - 1) : NULL;
    for (int64_t i = 0; list && i < old->n_parts - 1; i++)
        list->object->parts[i] = nde_retain(old->parts[i + (i >= at)]);
    return list;
}

static nde_array *run_at(const nde_node_call *call)
{
    const nde_object *list = list_input(call);
    const int64_t at = list ? read_position(call, 1, list->n_parts, list->n_parts - 1) : -1;
    return at >= 0 ? list->parts[at] : NULL;
}

static nde_array *run_length(const nde_node_call *call)
{
    const nde_object *list = list_input(call);
    return list ? nde_host_integers(call->scope, &list->n_parts, 1, NDE_SCALAR) : NULL;
}

/* With `n_sizes` of 0, pieces of sizes[0], of which the last may be shorter. */
static nde_array *split(const nde_node_call *call, int32_t axis, const int64_t *sizes, int64_t n_sizes, bool keeps_axis)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0];
    const int64_t extent = x->shape[axis], count = n_sizes ? n_sizes : nde_pieces(extent, sizes[0]);
    nde_array *list = new_list(s, x->dtype, count);
    for (int64_t i = 0, start = 0; i < count && nde_scope_is_ok(s); i++) {
        const int64_t stop = start + nde_lesser(sizes[n_sizes ? i : 0], extent - start);
        nde_array *piece = nde_slice(s, x, axis, start, stop, 1);
        list->object->parts[i] = nde_retain(keeps_axis ? piece : nde_squeeze(s, piece, NDE_AXES(axis)));
        start = stop;
    }
    return list;
}

static nde_array *run_split(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    const nde_array *given = nde_input_at(call, 1);
    const int32_t axis = nde_operand_axis(call, nde_int_setting(call->node, "axis"), call->inputs[0]->ndim);
    if (axis < 0 || !nde_operand_has_rank(call, 1, 0, 1))
        return NULL;
    if (!given)
        return split(call, axis, (const int64_t[]){1}, 0, nde_int_setting(call->node, "keepdims"));
    const int32_t capacity = (int32_t)nde_lesser(given->size, MOST_ITEMS);
    nde_buffer *scratch = nde_take_scratch(s, capacity, sizeof(int64_t));
    int64_t *sizes = scratch ? (int64_t *)scratch->data : NULL, total = 0, least = 0;
    const int32_t count = sizes ? nde_read_integers(call, 1, sizes, capacity) : -1;
    for (int32_t i = 0; i < count; i++) {
        total = nde_saturating_sum(total, sizes[i]);
        least = nde_lesser(least, sizes[i]);
    }
    nde_array *list = NULL;
    if (count < 1 || (given->ndim == 0 ? total < 1 : least < 0 || total != call->inputs[0]->shape[axis]))
        nde_scope_fail(s, NDE_ERROR_SHAPE, "the sizes do not divide axis %d of %s", axis,
                       NDE_SHAPE_TEXT(call->inputs[0]));
    else
        list = split(call, axis, sizes, given->ndim ? count : 0, true);
    nde_give_back_scratch(s, scratch);
    return list;
}

static nde_array *run_concat(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    const nde_object *list = list_input(call);
    nde_buffer *scratch = list ? nde_take_scratch(s, list->n_parts, sizeof(nde_array *)) : NULL;
    if (!scratch)
        return NULL;
    nde_array **items = (nde_array **)scratch->data;
    for (int64_t i = 0; i < list->n_parts; i++)
        items[i] = list->parts[i];
    nde_to_one_device(call->run, items, list->n_parts);
    const int64_t axis = nde_larger(nde_int_setting(call->node, "axis"), NDE_NONE + 1);
    nde_array *joined =
        (nde_int_setting(call->node, "new_axis") ? nde_stack : nde_concat)(s, items, (int32_t)list->n_parts, axis);
    nde_give_back_scratch(s, scratch);
    return joined;
}

static nde_array *run_optional(const nde_node_call *call)
{
    nde_array *value = nde_input_at(call, 0);
    return value ? value
                 : nde_object_new(call->scope, "optional", NDE_NO_VALUE, sizeof(nde_object), 0, NDE_UINT8, NDE_SCALAR);
}

static bool has_value(const nde_node_call *call)
{
    return nde_input_at(call, 0) && !nde_is_object(call->inputs[0], NDE_NO_VALUE);
}

static nde_array *run_has_element(const nde_node_call *call)
{
    return nde_bool(call->scope, has_value(call));
}

static nde_array *run_get_element(const nde_node_call *call)
{
    return has_value(call) ? call->inputs[0]
                           : nde_scope_fail(call->scope, NDE_ERROR_INDEX, "the optional has no value");
}

#define ON_LISTS .host_inputs = UINT32_MAX, .takes_lists = true

const nde_node_type nde_lists_nodes[] = {
    {NDE_ARRAY_NODE("SequenceEmpty", 0, 0, run_empty), .check = nde_check_dtype_settings,
     NDE_SETTINGS(NDE_OPTIONAL_SETTING("dtype", INT))},
    {NDE_ARRAY_NODE("SequenceConstruct", 1, NDE_ANY_NUMBER, run_construct), .host_inputs = UINT32_MAX},
    {NDE_ARRAY_NODE("SequenceInsert", 2, 3, run_insert), ON_LISTS},
    {NDE_ARRAY_NODE("SequenceErase", 1, 2, run_erase), ON_LISTS},
    {NDE_ARRAY_NODE("SequenceAt", 2, 2, run_at), ON_LISTS},
    {NDE_ARRAY_NODE("SequenceLength", 1, 1, run_length), ON_LISTS},
    {NDE_ARRAY_NODE("SplitToSequence", 1, 2, run_split), .host_inputs = UINT32_MAX,
     NDE_SETTINGS(NDE_INT_SETTING("axis", 0), NDE_INT_SETTING("keepdims", 1))},
    {NDE_ARRAY_NODE("ConcatFromSequence", 1, 1, run_concat), ON_LISTS,
     NDE_SETTINGS(NDE_REQUIRED_SETTING("axis", INT), NDE_INT_SETTING("new_axis", 0))},
    {NDE_ARRAY_NODE("Optional", 0, 1, run_optional), ON_LISTS, NDE_SETTINGS(NDE_OPTIONAL_SETTING("type", INT))},
    {NDE_ARRAY_NODE("OptionalHasElement", 0, 1, run_has_element), ON_LISTS},
    {NDE_ARRAY_NODE("OptionalGetElement", 1, 1, run_get_element), ON_LISTS},
    {0},
};

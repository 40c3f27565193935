/* Copies with the elements in another arrangement. */
#include "model/nodes/operands.h"

#include <inttypes.h>

static nde_array *run_concat(const nde_node_call *call)
{
    const int32_t axis = nde_operand_axis(call, nde_int_setting(call->node, "axis"), call->inputs[0]->ndim);
    if (axis < 0 || !nde_operands_are(call, 0, NDE_ALL_KINDS))
        return NULL;
    return call->n_inputs == 1 ? call->inputs[0] : nde_concat(call->scope, call->inputs, call->n_inputs, axis);
}

static nde_array *run_tile(const nde_node_call *call)
{
    nde_array *x = call->inputs[0];
    int64_t repeats[NDE_MAX_NDIM];
    if (!nde_operand_has_shape(call, 1, NDE_SHAPE(x->ndim)) || nde_read_integers(call, 1, repeats, NDE_MAX_NDIM) < 0)
        return NULL;
    return nde_tile(call->scope, x, repeats, x->ndim);
}

static nde_array *run_trilu(const nde_node_call *call)
{
    int64_t k = 0;
    if (!nde_read_one_integer(call, 1, &k))
        return NULL;
    return (nde_int_setting(call->node, "upper") ? nde_triu : nde_tril)(call->scope, call->inputs[0], k);
}

static nde_array *run_reverse_sequence(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0];
    const int32_t time = nde_int_setting(call->node, "time_axis") == 1, batch = 1 - time;
    if (!nde_operand_has_rank(call, 0, 2, NDE_MAX_NDIM) || !nde_operand_is(call, 1, NDE_INTEGER_KINDS) ||
        !nde_operand_has_shape(call, 1, NDE_SHAPE(x->shape[batch])))
        return NULL;
    nde_array *lengths = nde_in_dtype(s, call->inputs[1], NDE_INT64);
    nde_array *is_bad =
        nde_logical_or(s, nde_less(s, lengths, nde_int(s, 0)), nde_greater(s, lengths, nde_int(s, x->shape[time])));
    lengths = nde_indices_unless(s, lengths, is_bad, "a sequence's length is negative, or above the number of steps");
    int64_t others[NDE_MAX_NDIM];
    lengths = nde_expand_dims(s, lengths, others, nde_list_axes(others, ~(UINT64_C(1) << batch), x->ndim));
    nde_array *steps = nde_positions_along(s, x->shape[time], x->ndim - 1 - time);
    nde_array *mirrored = nde_subtract(s, nde_subtract(s, lengths, nde_int(s, 1)), steps);
    return nde_take_along_axis(s, x, nde_where(s, nde_less(s, steps, lengths), mirrored, steps), time);
}

static const char *check_reverse_sequence(const nde_model_node *node)
{
    const int64_t time = nde_int_setting(node, "time_axis"), batch = nde_int_setting(node, "batch_axis");
    return (time == 0 && batch == 1) || (time == 1 && batch == 0) ? NULL : "time and batch axes other than 0 and 1";
}

/* ---- Blocks of pixels as channels. In DCR the position in the block varies slowest, and in CRD the channel. ---- */

static nde_array *refuse_blocks(const nde_node_call *call, int64_t block)
{
    return nde_scope_fail(call->scope, NDE_ERROR_SHAPE, "shape %s does not divide into blocks of %" PRId64,
                          NDE_SHAPE_TEXT(call->inputs[0]), block);
}

static nde_array *run_depth_to_space(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0];
    const int64_t block = nde_int_setting(call->node, "blocksize");
    if (!nde_operand_has_rank(call, 0, 4, 4))
        return NULL;
    const int64_t n = x->shape[0], c = x->shape[1] / (block * block), h = x->shape[2], w = x->shape[3];
    if (x->shape[1] % (block * block) != 0)
        return refuse_blocks(call, block);
    if (nde_setting_is(call->node, "mode", "DCR"))
        x = nde_permute_dims(s, nde_reshape(s, x, NDE_SHAPE(n, block, block, c, h, w)), NDE_AXES(0, 3, 4, 1, 5, 2));
    else
        x = nde_permute_dims(s, nde_reshape(s, x, NDE_SHAPE(n, c, block, block, h, w)), NDE_AXES(0, 1, 4, 2, 5, 3));
    return nde_reshape(s, x, NDE_SHAPE(n, c, nde_saturating_product(h, block), nde_saturating_product(w, block)));
}

static nde_array *run_space_to_depth(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0];
    const int64_t block = nde_int_setting(call->node, "blocksize");
    if (!nde_operand_has_rank(call, 0, 4, 4))
        return NULL;
    const int64_t n = x->shape[0], c = x->shape[1], h = x->shape[2] / block, w = x->shape[3] / block;
    if (x->shape[2] % block != 0 || x->shape[3] % block != 0)
        return refuse_blocks(call, block);
    x = nde_reshape(s, x, NDE_SHAPE(n, c, h, block, w, block));
    if (nde_setting_is(call->node, "mode", "DCR"))
        x = nde_permute_dims(s, x, NDE_AXES(0, 3, 5, 1, 2, 4));
    else
        x = nde_permute_dims(s, x, NDE_AXES(0, 1, 3, 5, 2, 4));
    return nde_reshape(s, x, NDE_SHAPE(n, nde_saturating_product(c, block * block), h, w));
}

static const char *check_blocks(const nde_model_node *node)
{
    const int64_t block = nde_int_setting(node, "blocksize");
    return block >= 1 && block <= INT32_MAX ? NULL : "a blocksize outside 1 to 2^31 - 1";
}

#define BLOCKS                                                                                                         \
    NDE_SETTINGS(NDE_REQUIRED_SETTING("blocksize", INT), NDE_CHOICE_SETTING("mode", "DCR", "DCR CRD")),                \
        .check = check_blocks

const nde_node_type nde_rearranging_nodes[] = {
    {NDE_ARRAY_NODE("Concat", 1, NDE_ANY_NUMBER, run_concat), NDE_SETTINGS(NDE_REQUIRED_SETTING("axis", INT))},
    {NDE_ARRAY_NODE("Tile", 2, 2, run_tile), .host_inputs = 1 << 1},
    {NDE_ARRAY_NODE("Trilu", 1, 2, run_trilu), .host_inputs = 1 << 1, NDE_SETTINGS(NDE_INT_SETTING("upper", 1))},
    {NDE_ARRAY_NODE("ReverseSequence", 2, 2, run_reverse_sequence), .check = check_reverse_sequence,
     NDE_SETTINGS(NDE_INT_SETTING("batch_axis", 1), NDE_INT_SETTING("time_axis", 0))},
    {NDE_ARRAY_NODE("DepthToSpace", 1, 1, run_depth_to_space), BLOCKS},
    {NDE_ARRAY_NODE("SpaceToDepth", 1, 1, run_space_to_depth), BLOCKS},
    {0}};

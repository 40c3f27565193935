/* Nodes that hand their input on, in its own dtype or another. */
#include "model/nodes/operands.h"

static nde_array *run_identity(const nde_node_call *call)
{
    return call->inputs[0];
}

/* A node keeps no state, so with a seed it draws the same mask each time. */
static nde_array *drop_out(const nde_node_call *call, double ratio)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0];
    nde_array *seed =
        nde_has_setting(call->node, "seed") ? nde_int(s, nde_int_setting(call->node, "seed")) : nde_random_seed(s, x);
    if (nde_wants_output(call, 1))
        call->outputs[1] = nde_astype(s, nde_dropout(s, nde_ones_like(s, x, NDE_FLOAT32), ratio, seed), NDE_BOOL);
    return nde_dropout(s, x, ratio, seed);
}

static nde_array *run_dropout(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0];
    double trains = 0, ratio = 0.5;
    if (!nde_operand_is(call, 2, NDE_BOOL_KINDS) || !nde_read_one_real(call, 2, &trains) ||
        (trains != 0 && !nde_read_one_real(call, 1, &ratio)))
        return NULL;
    if (trains != 0 && ratio != 0)
        return drop_out(call, ratio);
    if (nde_wants_output(call, 1))
        call->outputs[1] = nde_ones_like(s, x, call->node->opset < 10 ? x->dtype : NDE_BOOL);
    return x;
}

static nde_array *run_cast(const nde_node_call *call)
{
    return nde_in_dtype(call->scope, call->inputs[0], nde_dtype_of_onnx(nde_int_setting(call->node, "to")));
}

static nde_array *run_cast_like(const nde_node_call *call)
{
    return nde_in_dtype(call->scope, call->inputs[0], call->inputs[1]->dtype);
}

static nde_array *run_bit_cast(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0];
    const nde_dtype dtype = nde_dtype_of_onnx(nde_int_setting(call->node, "to"));
    if (nde_itemsize(dtype) != nde_itemsize(x->dtype))
        return nde_scope_fail(s, NDE_ERROR_DTYPE, "%s and %s differ in width", nde_dtype_name(x->dtype),
                              nde_dtype_name(dtype));
    if (dtype == x->dtype || (!nde_is_float(dtype) && !nde_is_float(x->dtype)))
        return nde_in_dtype(s, x, dtype);
    /* Fusions take a storage to have one dtype. So the view is of a copy that is stored, and that nothing else sees. */
    nde_array *copy = nde_copy(s, x);
    nde_array *view = nde_start(s, copy) == NDE_OK ? nde_reshape(s, copy, x->shape, x->ndim) : NULL;
    if (view)
        view->dtype = dtype;
    return view;
}

/* They matter only for the 8-bit floats, which are refused. */
#define FLOAT8_SETTINGS NDE_INT_SETTING("saturate", 1), NDE_CHOICE_SETTING("round_mode", "up", "up down nearest")

const nde_node_type nde_casts_nodes[] = {
    {NDE_ARRAY_NODE("Identity", 1, 1, run_identity), .host_inputs = 1, .takes_lists = true},
    {NDE_ARRAY_NODE("Dropout", 1, 1, run_dropout), .most_outputs = 2, NDE_SETTINGS(NDE_FLOAT_SETTING("ratio", 0.5))},
    {NDE_ARRAY_NODE("Dropout", 1, 3, run_dropout), .since = 12, .most_outputs = 2, .is_random = true,
     .host_inputs = 1 << 1 | 1 << 2, NDE_SETTINGS(NDE_OPTIONAL_SETTING("seed", INT))},
    {NDE_ARRAY_NODE("Cast", 1, 1, run_cast), NDE_SETTINGS(NDE_REQUIRED_SETTING("to", INT), FLOAT8_SETTINGS),
     .check = nde_check_dtype_settings},
    {NDE_ARRAY_NODE("CastLike", 2, 2, run_cast_like), NDE_SETTINGS(FLOAT8_SETTINGS), .host_inputs = 1 << 1},
    {NDE_ARRAY_NODE("BitCast", 1, 1, run_bit_cast), NDE_SETTINGS(NDE_REQUIRED_SETTING("to", INT)),
     .check = nde_check_dtype_settings},
    {0}};

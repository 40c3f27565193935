/* Constants, ranges and random numbers. */
#include "model/nodes/operands.h"

#include <sys/random.h>

static nde_array *run_constant(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    const nde_setting *value = &call->node->settings[0];
    switch (value->kind) {
    case NDE_SETTING_INT:
        return nde_from_host(s, &value->integer, 1, NDE_INT64, NDE_SCALAR);
    case NDE_SETTING_INTS:
        return nde_from_host(s, value->integers, value->count, NDE_INT64, NDE_SHAPE(value->count));
    case NDE_SETTING_FLOAT:
        return nde_full(s, nde_float(s, value->real), NDE_FLOAT32, NDE_SCALAR);
    case NDE_SETTING_FLOATS:
        return nde_astype(s, nde_from_host(s, value->reals, value->count, NDE_FLOAT64, NDE_SHAPE(value->count)),
                          NDE_FLOAT32);
    default:
        return nde_scope_hold(s, value->array);
    }
}

static const char *check_constant(const nde_model_node *node)
{
    return node->n_settings == 1 ? NULL : "no value, or several";
}

static nde_array *run_constant_of_shape(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *given = nde_setting_of(call->node, "value")->array;
    const nde_dtype dtype = given ? given->dtype : NDE_FLOAT32;
    int64_t shape[NDE_MAX_NDIM];
    const int32_t ndim = nde_read_integers(call, 0, shape, NDE_MAX_NDIM);
    return nde_full(s, given ? nde_weak_copy(s, given) : nde_int(s, 0), dtype, shape, ndim);
}

static const char *check_constant_of_shape(const nde_model_node *node)
{
    const nde_array *value = nde_setting_of(node, "value")->array;
    return !value || value->size == 1 ? NULL : "a value that is not one number";
}

static nde_array *run_range(const nde_node_call *call)
{
    const nde_dtype dtype = call->inputs[0]->dtype;
    int64_t integers[3] = {0};
    double reals[3] = {0};
    bool ok = nde_operands_are(call, 0, NDE_NUMBER_KINDS);
    for (int32_t i = 0; ok && i < 3; i++)
        ok = nde_is_float(dtype) ? nde_read_one_real(call, i, &reals[i]) : nde_read_one_integer(call, i, &integers[i]);
    return nde_is_float(dtype) ? nde_arange_float(call->scope, reals[0], reals[1], reals[2], dtype)
                               : nde_arange(call->scope, integers[0], integers[1], integers[2], dtype);
}

static nde_array *run_eye_like(const nde_node_call *call)
{
    const nde_array *x = call->inputs[0];
    if (!nde_operand_has_rank(call, 0, 2, 2))
        return NULL;
    return nde_eye(call->scope, x->shape[0], x->shape[1], nde_int_setting(call->node, "k"),
                   nde_dtype_setting(call->node, "dtype", x->dtype));
}

static nde_array *run_one_hot(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *indices = call->inputs[0], *values = call->inputs[2];
    const int32_t ndim = indices->ndim + 1, axis = nde_operand_axis(call, nde_int_setting(call->node, "axis"), ndim);
    double given = 0;
    if (axis < 0 || !nde_operand_is(call, 0, NDE_NUMBER_KINDS) || !nde_read_one_real(call, 1, &given) ||
        !nde_operand_has_shape(call, 2, NDE_SHAPE(2)))
        return NULL;
    if (!(given >= 1 && given <= 0x1p53))
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "the depth is %g, not from 1 to 2^53", given);
    const int64_t depth = (int64_t)given;
    if (nde_kind_of(indices->dtype) != NDE_KIND_UNSIGNED) {
        indices = nde_in_dtype(s, indices, NDE_INT64);
        if (call->node->opset >= 11)
            indices =
                nde_where(s, nde_less(s, indices, nde_int(s, 0)), nde_add(s, indices, nde_int(s, depth)), indices);
    }
    indices = nde_expand_dims(s, indices, NDE_AXES(axis));
    nde_array *is_hot = nde_equal(s, indices, nde_positions_along(s, depth, ndim - 1 - axis));
    return nde_where(s, is_hot, nde_slice(s, values, 0, 1, 2, 1), nde_slice(s, values, 0, 0, 1, 1));
}

/* ---- Random numbers. A node keeps no state, so with a seed it draws the same ones each time. ---- */

static uint64_t seed_of(const nde_node_call *call)
{
    nde_scalar seed = {.float64 = nde_float_setting(call->node, "seed")};
    if (!nde_has_setting(call->node, "seed") && getentropy(&seed, sizeof seed) != 0)
        nde_scope_fail(call->scope, NDE_ERROR_IO, "the system gave no random seed");
    return seed.bits;
}

static nde_array *run_random(const nde_node_call *call)
{
    const nde_model_node *node = call->node;
    const nde_array *like = nde_input_at(call, 0);
    const nde_integers shape = like ? (nde_integers){like->shape, like->ndim} : nde_ints_setting(node, "shape");
    const nde_dtype dtype = nde_dtype_setting(node, "dtype", like ? like->dtype : NDE_FLOAT32);
    if (node->type->variant)
        return nde_random_normal(call->scope, seed_of(call), nde_float_setting(node, "mean"),
                                 nde_float_setting(node, "scale"), dtype, shape.items, shape.count);
    return nde_random_uniform(call->scope, seed_of(call), nde_float_setting(node, "low"),
                              nde_float_setting(node, "high"), dtype, shape.items, shape.count);
}

static nde_array *run_bernoulli(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *chances = call->inputs[0];
    if (!nde_operand_is(call, 0, NDE_FLOAT_KINDS))
        return NULL;
    nde_array *draws = nde_random_uniform(s, seed_of(call), 0, 1, NDE_FLOAT64, chances->shape, chances->ndim);
    return nde_in_dtype(s, nde_less(s, draws, chances), nde_dtype_setting(call->node, "dtype", chances->dtype));
}

static nde_array *run_multinomial(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *logits = call->inputs[0];
    if (!nde_operand_is(call, 0, NDE_FLOAT_KINDS) || !nde_operand_has_rank(call, 0, 2, 2))
        return NULL;
    const int64_t shape[] = {logits->shape[0], nde_int_setting(call->node, "sample_size"), logits->shape[1]};
    logits = nde_broadcast_to(s, nde_expand_dims(s, logits, NDE_AXES(1)), shape, 3);
    return nde_in_dtype(s, nde_random_categorical(s, seed_of(call), logits),
                        nde_dtype_setting(call->node, "dtype", NDE_INT32));
}

static const char *check_multinomial(const nde_model_node *node)
{
    const nde_dtype dtype = nde_dtype_setting(node, "dtype", NDE_INT32);
    if (dtype != NDE_INT32 && dtype != NDE_INT64)
        return "a result that is not int32 or int64";
    return nde_int_setting(node, "sample_size") >= 0 ? NULL : "a negative sample_size";
}

#define DRAW_SETTINGS NDE_OPTIONAL_SETTING("dtype", INT), NDE_OPTIONAL_SETTING("seed", FLOAT)
#define UNIFORM_SETTINGS DRAW_SETTINGS, NDE_FLOAT_SETTING("low", 0), NDE_FLOAT_SETTING("high", 1)
#define NORMAL_SETTINGS DRAW_SETTINGS, NDE_FLOAT_SETTING("mean", 0), NDE_FLOAT_SETTING("scale", 1)
#define RANDOM(name, inputs, run)                                                                                      \
    NDE_ARRAY_NODE(name, inputs, inputs, run), .is_random = true, .check = nde_check_dtype_settings

const nde_node_type nde_creation_nodes[] = {
    {NDE_ARRAY_NODE("Constant", 0, 0, run_constant), .check = check_constant,
     NDE_SETTINGS(NDE_OPTIONAL_SETTING("value", ARRAY), NDE_OPTIONAL_SETTING("value_int", INT),
                  NDE_OPTIONAL_SETTING("value_ints", INTS), NDE_OPTIONAL_SETTING("value_float", FLOAT),
                  NDE_OPTIONAL_SETTING("value_floats", FLOATS))},
    {NDE_ARRAY_NODE("ConstantOfShape", 1, 1, run_constant_of_shape), .host_inputs = 1, .check = check_constant_of_shape,
     NDE_SETTINGS(NDE_OPTIONAL_SETTING("value", ARRAY))},
    /* Values are computed in float64 and rounded once, which is at least what any stash_type asks. */
    {NDE_ARRAY_NODE("Range", 3, 3, run_range), .host_inputs = 1 | 1 << 1 | 1 << 2,
     NDE_SETTINGS(NDE_INT_SETTING("stash_type", 1))},
    {NDE_ARRAY_NODE("EyeLike", 1, 1, run_eye_like), .check = nde_check_dtype_settings,
     NDE_SETTINGS(NDE_OPTIONAL_SETTING("dtype", INT), NDE_INT_SETTING("k", 0))},
    {NDE_ARRAY_NODE("OneHot", 3, 3, run_one_hot), .host_inputs = 1 << 1, NDE_SETTINGS(NDE_INT_SETTING("axis", -1))},
    {RANDOM("RandomUniform", 0, run_random), NDE_SETTINGS(UNIFORM_SETTINGS, NDE_REQUIRED_SETTING("shape", INTS))},
    {RANDOM("RandomUniformLike", 1, run_random), NDE_SETTINGS(UNIFORM_SETTINGS)},
    {RANDOM("RandomNormal", 0, run_random), NDE_SETTINGS(NORMAL_SETTINGS, NDE_REQUIRED_SETTING("shape", INTS)),
     .variant = true},
    {RANDOM("RandomNormalLike", 1, run_random), NDE_SETTINGS(NORMAL_SETTINGS), .variant = true},
    {RANDOM("Bernoulli", 1, run_bernoulli), NDE_SETTINGS(DRAW_SETTINGS)},
    {NDE_ARRAY_NODE("Multinomial", 1, 1, run_multinomial), .is_random = true, .check = check_multinomial,
     NDE_SETTINGS(DRAW_SETTINGS, NDE_INT_SETTING("sample_size", 1))},
    {0}};

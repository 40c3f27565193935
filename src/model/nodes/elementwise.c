/* Arithmetic, comparisons and logic. ONNX never promotes: a node's operands have one dtype. */
#include "ops/elementwise/elementwise.h"
#include "model/nodes/operands.h"

#include <float.h>
#include <math.h>

/* ---- One operand ---- */

static nde_array *apply_unary(const nde_node_call *call, nde_kinds kinds)
{
    return nde_operand_is(call, 0, kinds) ? call->node->type->unary(call->scope, call->inputs[0]) : NULL;
}

static nde_array *of_float(const nde_node_call *call)
{
    return apply_unary(call, NDE_FLOAT_KINDS);
}

static nde_array *of_number(const nde_node_call *call)
{
    return apply_unary(call, NDE_NUMBER_KINDS);
}

static nde_array *of_integer(const nde_node_call *call)
{
    return apply_unary(call, NDE_INTEGER_KINDS);
}

static nde_array *of_bool(const nde_node_call *call)
{
    return apply_unary(call, NDE_BOOL_KINDS);
}

static nde_array *run_is_inf(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0];
    const bool negative = nde_int_setting(call->node, "detect_negative"),
               positive = nde_int_setting(call->node, "detect_positive");
    if (!nde_operand_is(call, 0, NDE_FLOAT_KINDS))
        return NULL;
    if (negative != positive)
        return nde_equal(s, x, nde_float(s, positive ? INFINITY : -INFINITY));
    return positive ? nde_isinf(s, x) : nde_zeros_like(s, x, NDE_BOOL);
}

/* ---- Two operands ---- */

typedef nde_array *binary_function(nde_scope *, nde_array *, nde_array *);

/* At most one of the two becomes weak, and only if the other then gives the result its dtype and rank. */
static void weaken_one(const nde_node_call *call, int32_t first, nde_array **pair)
{
    nde_array *a = call->inputs[first], *b = call->inputs[first + 1];
    pair[1] = b->ndim <= a->ndim ? nde_weak_if_constant(call, first + 1) : b;
    pair[0] = a->ndim <= b->ndim && pair[1] == b ? nde_weak_if_constant(call, first) : a;
}

static nde_array *apply_binary(const nde_node_call *call, nde_kinds kinds, binary_function *function)
{
    nde_array *pair[2];
    if (!nde_operands_are(call, 0, kinds))
        return NULL;
    weaken_one(call, 0, pair);
    return function(call->scope, pair[0], pair[1]);
}

static nde_array *of_any_two(const nde_node_call *call)
{
    return apply_binary(call, NDE_ALL_KINDS, call->node->type->binary);
}

static nde_array *of_numbers(const nde_node_call *call)
{
    return apply_binary(call, NDE_NUMBER_KINDS, call->node->type->binary);
}

static nde_array *of_integers(const nde_node_call *call)
{
    return apply_binary(call, NDE_INTEGER_KINDS, call->node->type->binary);
}

static nde_array *of_bools(const nde_node_call *call)
{
    return apply_binary(call, NDE_BOOL_KINDS, call->node->type->binary);
}

/* The floor is one too low where it is negative and inexact. */
static nde_value_id emit_truncating_divide(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    const nde_value_id below = nde_emit_binary(program, NDE_STEP_FLOOR_DIVIDE, in[0], in[1]);
    const nde_value_id product = nde_emit_binary(program, NDE_STEP_MULTIPLY, below, in[1]);
    const nde_value_id is_inexact = nde_emit_binary(program, NDE_STEP_NOT_EQUAL, product, in[0]);
    const nde_value_id above =
        nde_emit_binary(program, NDE_STEP_ADD, below, nde_emit_cast(program, is_inexact, call->dtype));
    return nde_emit_where(program, nde_emit_with_number(program, NDE_STEP_LESS, below, 0), above, below);
}

/* One call and not five, since shape arithmetic is full of it. */
static const nde_op truncating_divide_op = {NDE_BINARY_OP("divide", NDE_RULE_SAME, "a / b, rounded toward zero."),
                                            .emit = emit_truncating_divide};

nde_array *nde_truncating_divide(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &truncating_divide_op, (nde_array *[]){a, b}, NULL);
}

static nde_array *run_div(const nde_node_call *call)
{
    return apply_binary(call, NDE_NUMBER_KINDS,
                        nde_is_float(call->inputs[0]->dtype) ? nde_divide : nde_truncating_divide);
}

static nde_array *run_mod(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *a = call->inputs[0], *b = call->inputs[1];
    if (!nde_int_setting(call->node, "fmod"))
        return apply_binary(call, NDE_NUMBER_KINDS, nde_remainder);
    if (!nde_operands_are(call, 0, NDE_NUMBER_KINDS))
        return NULL;
    if (nde_is_float(a->dtype))
        return nde_copysign(s, nde_remainder(s, nde_abs(s, a), nde_abs(s, b)), a);
    return nde_subtract(s, a, nde_multiply(s, nde_truncating_divide(s, a, b), b));
}

static const char *check_mod(const nde_model_node *node)
{
    const int64_t truncates = nde_int_setting(node, "fmod");
    return truncates == 0 || truncates == 1 ? NULL : "an fmod other than 0 or 1";
}

static nde_array *run_bit_shift(const nde_node_call *call)
{
    const bool left = nde_setting_is(call->node, "direction", "LEFT");
    return apply_binary(call, NDE_INTEGER_KINDS, left ? nde_bitwise_left_shift : nde_bitwise_right_shift);
}

/* The exponent may have another dtype, and the result has the base's. */
static nde_array *run_pow(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *base = call->inputs[0], *exponent = call->inputs[1];
    const nde_dtype dtype = base->dtype;
    if (!nde_operand_is(call, 0, NDE_NUMBER_KINDS) || !nde_operand_is(call, 1, NDE_NUMBER_KINDS))
        return NULL;
    if (nde_is_float(dtype) && exponent->ndim <= base->ndim) {
        /* nde_pow has faster forms for some weak exponents, but rounds them to the base's dtype. */
        nde_array *weak = nde_weak_if_constant(call, 1);
        const nde_scalar value = {.float64 = weak ? nde_weak_value(weak) : NAN};
        if (nde_cast_scalar(nde_cast_scalar(value, NDE_FLOAT64, dtype), dtype, NDE_FLOAT64).float64 == value.float64)
            return nde_pow(s, base, weak);
    }
    if (nde_is_integer(dtype) && exponent->dtype != dtype) {
        const nde_dtype wide = nde_is_float(exponent->dtype) ? NDE_FLOAT64 : NDE_INT64;
        base = nde_in_dtype(s, base, wide);
        exponent = nde_in_dtype(s, exponent, wide);
    }
    return nde_in_dtype(s, nde_pow(s, base, exponent), dtype);
}

/* ---- More operands ---- */

static nde_array *fold_inputs(const nde_node_call *call, nde_array *first)
{
    for (int32_t i = 1; first && i < call->n_inputs; i++)
        first = call->node->type->binary(call->scope, first, call->inputs[i]);
    return first;
}

static nde_array *of_several(const nde_node_call *call)
{
    if (call->n_inputs == 2)
        return of_numbers(call);
    return nde_operands_are(call, 0, NDE_NUMBER_KINDS) ? fold_inputs(call, call->inputs[0]) : NULL;
}

static nde_array *run_mean(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    const nde_dtype dtype = call->inputs[0]->dtype;
    if (!nde_operands_are(call, 0, NDE_FLOAT_KINDS))
        return NULL;
    nde_array *sum = fold_inputs(call, nde_in_dtype(s, call->inputs[0], nde_without_halves(dtype)));
    return nde_in_dtype(s, nde_divide(s, sum, nde_int(s, call->n_inputs)), dtype);
}

static nde_array *run_where(const nde_node_call *call)
{
    nde_array *pair[2];
    if (!nde_operand_is(call, 0, NDE_BOOL_KINDS) || !nde_operands_match(call, 1, 2))
        return NULL;
    weaken_one(call, 1, pair);
    return nde_where(call->scope, call->inputs[0], pair[0], pair[1]);
}

static nde_array *run_clip_by_settings(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    if (!nde_operand_is(call, 0, NDE_FLOAT_KINDS))
        return NULL;
    return nde_clip(s, call->inputs[0], nde_float(s, nde_float_setting(call->node, "min")),
                    nde_float(s, nde_float_setting(call->node, "max")));
}

static nde_array *bound_at(const nde_node_call *call, int32_t position, double none)
{
    nde_scope *s = call->scope;
    if (!nde_input_at(call, position))
        return nde_float(s, none);
    nde_array *bound = nde_operands_match(call, 0, position) ? nde_weak_if_constant(call, position) : NULL;
    return bound && bound->ndim > 0 ? nde_reshape(s, bound, NDE_SCALAR) : bound;
}

static nde_array *run_clip(const nde_node_call *call)
{
    if (!nde_operand_is(call, 0, NDE_NUMBER_KINDS))
        return NULL;
    nde_array *min = bound_at(call, 1, -INFINITY), *max = bound_at(call, 2, INFINITY);
    return nde_clip(call->scope, call->inputs[0], min, max);
}

#define UNARY(name, run, function)                                                                                     \
    {                                                                                                                  \
        NDE_ARRAY_NODE(name, 1, 1, run), .unary = (function)                                                           \
    }
#define BINARY(name, run, function)                                                                                    \
    {                                                                                                                  \
        NDE_ARRAY_NODE(name, 2, 2, run), .binary = (function)                                                          \
    }
#define VARIADIC(name, run, function)                                                                                  \
    {                                                                                                                  \
        NDE_ARRAY_NODE(name, 1, NDE_ANY_NUMBER, run), .binary = (function)                                             \
    }

const nde_node_type nde_elementwise_nodes[] = {
    UNARY("Abs", of_number, nde_abs),
    UNARY("Neg", of_number, nde_negative),
    UNARY("Sign", of_number, nde_sign),
    UNARY("Reciprocal", of_float, nde_reciprocal),
    UNARY("Floor", of_float, nde_floor),
    UNARY("Ceil", of_float, nde_ceil),
    UNARY("Round", of_float, nde_round),
    UNARY("Sqrt", of_float, nde_sqrt),
    UNARY("Exp", of_float, nde_exp),
    UNARY("Expm1", of_float, nde_expm1),
    UNARY("Log", of_float, nde_log),
    UNARY("Log1p", of_float, nde_log1p),
    UNARY("Sin", of_float, nde_sin),
    UNARY("Cos", of_float, nde_cos),
    UNARY("Tan", of_float, nde_tan),
    UNARY("Asin", of_float, nde_asin),
    UNARY("Acos", of_float, nde_acos),
    UNARY("Atan", of_float, nde_atan),
    UNARY("Sinh", of_float, nde_sinh),
    UNARY("Cosh", of_float, nde_cosh),
    UNARY("Tanh", of_float, nde_tanh),
    UNARY("Asinh", of_float, nde_asinh),
    UNARY("Acosh", of_float, nde_acosh),
    UNARY("Atanh", of_float, nde_atanh),
    UNARY("Erf", of_float, nde_erf),
    UNARY("IsNaN", of_float, nde_isnan),
    UNARY("Not", of_bool, nde_logical_not),
    UNARY("BitwiseNot", of_integer, nde_bitwise_invert),
    {NDE_ARRAY_NODE("IsInf", 1, 1, run_is_inf),
     NDE_SETTINGS(NDE_INT_SETTING("detect_negative", 1), NDE_INT_SETTING("detect_positive", 1))},

    BINARY("Add", of_numbers, nde_add),
    BINARY("Sub", of_numbers, nde_subtract),
    BINARY("Mul", of_numbers, nde_multiply),
    BINARY("Equal", of_any_two, nde_equal),
    BINARY("Less", of_numbers, nde_less),
    BINARY("LessOrEqual", of_numbers, nde_less_equal),
    BINARY("Greater", of_numbers, nde_greater),
    BINARY("GreaterOrEqual", of_numbers, nde_greater_equal),
    BINARY("And", of_bools, nde_logical_and),
    BINARY("Or", of_bools, nde_logical_or),
    BINARY("Xor", of_bools, nde_logical_xor),
    BINARY("BitwiseAnd", of_integers, nde_bitwise_and),
    BINARY("BitwiseOr", of_integers, nde_bitwise_or),
    BINARY("BitwiseXor", of_integers, nde_bitwise_xor),
    {NDE_ARRAY_NODE("Div", 2, 2, run_div)},
    {NDE_ARRAY_NODE("Pow", 2, 2, run_pow)},
    {NDE_ARRAY_NODE("Mod", 2, 2, run_mod), NDE_SETTINGS(NDE_INT_SETTING("fmod", 0)), .check = check_mod},
    {NDE_ARRAY_NODE("BitShift", 2, 2, run_bit_shift),
     NDE_SETTINGS({.fallback = {.name = "direction", .kind = NDE_SETTING_STRING},
                   .is_required = true,
                   .choices = "LEFT RIGHT"})},

    VARIADIC("Sum", of_several, nde_add),
    VARIADIC("Min", of_several, nde_minimum),
    VARIADIC("Max", of_several, nde_maximum),
    VARIADIC("Mean", run_mean, nde_add),
    {NDE_ARRAY_NODE("Where", 3, 3, run_where)},
    {NDE_ARRAY_NODE("Clip", 1, 1, run_clip_by_settings),
     NDE_SETTINGS(NDE_FLOAT_SETTING("min", -FLT_MAX), NDE_FLOAT_SETTING("max", FLT_MAX))},
    {NDE_ARRAY_NODE("Clip", 1, 3, run_clip), .since = 11},
    {0}};

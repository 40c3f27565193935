/* The bits of integers, and the signs and neighbours of floats. */
#include "ops/elementwise/elementwise.h"

#include <ndengine/ndengine.h>

static const nde_op bitwise_and_op = {NDE_BINARY_OP("bitwise_and", NDE_RULE_BITS, "a & b."), .step = NDE_STEP_BIT_AND};

nde_array *nde_bitwise_and(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &bitwise_and_op, (nde_array *[]){a, b}, NULL);
}

static const nde_op bitwise_or_op = {NDE_BINARY_OP("bitwise_or", NDE_RULE_BITS, "a | b."), .step = NDE_STEP_BIT_OR};

nde_array *nde_bitwise_or(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &bitwise_or_op, (nde_array *[]){a, b}, NULL);
}

static const nde_op bitwise_xor_op = {NDE_BINARY_OP("bitwise_xor", NDE_RULE_BITS, "a ^ b."), .step = NDE_STEP_BIT_XOR};

nde_array *nde_bitwise_xor(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &bitwise_xor_op, (nde_array *[]){a, b}, NULL);
}

static nde_value_id emit_bitwise_invert(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    nde_scalar ones = nde_cast_scalar((nde_scalar){.int64 = -1}, NDE_INT64, call->dtype);
    return nde_emit_binary(program, NDE_STEP_BIT_XOR, in[0], nde_emit_constant(program, ones, call->dtype));
}

static const nde_op bitwise_invert_op = {
    NDE_UNARY_OP("bitwise_invert", NDE_RULE_BITS, "~x, and for bools their negation."), .emit = emit_bitwise_invert};

nde_array *nde_bitwise_invert(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &bitwise_invert_op, &x, NULL);
}

static const nde_op bitwise_left_shift_op = {NDE_BINARY_OP("bitwise_left_shift", NDE_RULE_SHIFT, "a << b."),
                                             .step = NDE_STEP_SHIFT_LEFT};

nde_array *nde_bitwise_left_shift(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &bitwise_left_shift_op, (nde_array *[]){a, b}, NULL);
}

static const nde_op bitwise_right_shift_op = {
    NDE_BINARY_OP("bitwise_right_shift", NDE_RULE_SHIFT, "a >> b, keeping the sign."), .step = NDE_STEP_SHIFT_RIGHT};

nde_array *nde_bitwise_right_shift(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &bitwise_right_shift_op, (nde_array *[]){a, b}, NULL);
}

static nde_value_id emit_signbit(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    (void)call;
    nde_dtype dtype = nde_value_dtype(program, in[0]);
    nde_value_id x = nde_is_float(dtype)
                         ? nde_emit_binary(program, NDE_STEP_COPYSIGN, nde_emit_number(program, 1, dtype), in[0])
                         : in[0];
    return nde_emit_binary(program, NDE_STEP_LESS, x, nde_emit_number(program, 0, dtype));
}

static const nde_op signbit_op = {
    NDE_UNARY_OP("signbit", NDE_RULE_PROPERTY, "Whether the sign bit is set, as it is in -0."), .emit = emit_signbit,
    .widens_halves = true};

nde_array *nde_signbit(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &signbit_op, &x, NULL);
}

static const nde_op copysign_op = {NDE_BINARY_OP("copysign", NDE_RULE_FLOAT, "The size of a with the sign of b."),
                                   .step = NDE_STEP_COPYSIGN};

nde_array *nde_copysign(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &copysign_op, (nde_array *[]){a, b}, NULL);
}

static nde_value_id emit_nextafter(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    nde_step_kind step = call->dtype == NDE_FLOAT16    ? NDE_STEP_NEXT_FLOAT16
                         : call->dtype == NDE_BFLOAT16 ? NDE_STEP_NEXT_BFLOAT16
                                                       : NDE_STEP_NEXTAFTER;
    return nde_emit_binary(program, step, in[0], in[1]);
}

static const nde_op nextafter_op = {
    NDE_BINARY_OP("nextafter", NDE_RULE_FLOAT, "The next float after a in the direction of b."),
    .emit = emit_nextafter};

nde_array *nde_nextafter(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &nextafter_op, (nde_array *[]){a, b}, NULL);
}

const nde_op *const nde_bit_ops[] = {
    &bitwise_and_op,         &bitwise_or_op, &bitwise_xor_op, &bitwise_invert_op, &bitwise_left_shift_op,
    &bitwise_right_shift_op, &signbit_op,    &copysign_op,    &nextafter_op,      NULL};

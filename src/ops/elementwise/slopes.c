#include "ops/elementwise/slopes.h"

#include "ops/elementwise/elementwise.h"

#include <math.h>
#include <ndengine/ndengine.h>

/* 4e / (1 + e)^2 for e = exp(-2|x|). */
static nde_value_id emit_tanh_slope(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    (void)call;
    const nde_value_id size = nde_emit_unary(program, NDE_STEP_ABS, in[0]);
    const nde_value_id small =
        nde_emit_unary(program, NDE_STEP_EXP, nde_emit_with_number(program, NDE_STEP_MULTIPLY, size, -2));
    const nde_value_id sum = nde_emit_with_number(program, NDE_STEP_ADD, small, 1);
    const nde_value_id above = nde_emit_with_number(program, NDE_STEP_MULTIPLY, small, 4);
    return nde_emit_binary(program, NDE_STEP_DIVIDE, above, nde_emit_binary(program, NDE_STEP_MULTIPLY, sum, sum));
}

static const nde_op tanh_slope_op = {NDE_UNARY_OP("tanh_slope", NDE_RULE_FLOAT, "The derivative of tanh."),
                                     .emit = emit_tanh_slope, .widens_halves = true};

nde_array *nde_tanh_slope(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &tanh_slope_op, &x, NULL);
}

static nde_value_id emit_one_less_square(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    (void)call;
    const nde_value_id one = nde_emit_number(program, 1, nde_value_dtype(program, in[0]));
    const nde_value_id less = nde_emit_binary(program, NDE_STEP_SUBTRACT, one, in[0]);
    return nde_emit_binary(program, NDE_STEP_MULTIPLY, less, nde_emit_binary(program, NDE_STEP_ADD, one, in[0]));
}

static const nde_op one_less_square_op = {
    NDE_UNARY_OP("one_less_square", NDE_RULE_FLOAT, "1 - x * x, accurate near 1."), .emit = emit_one_less_square,
    .widens_halves = true};

nde_array *nde_one_less_square(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &one_less_square_op, &x, NULL);
}

/* Both are first divided by the larger, which becomes its sign even if it is infinite or 0. */
static nde_value_id emit_hypot_slope(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    (void)call;
    nde_value_id sizes[2], scaled[2];
    for (int i = 0; i < 2; i++)
        sizes[i] = nde_emit_unary(program, NDE_STEP_ABS, in[i]);
    const nde_value_id larger = nde_emit_binary(program, NDE_STEP_MAXIMUM, sizes[0], sizes[1]);
    for (int i = 0; i < 2; i++) {
        const nde_value_id is_larger = nde_emit_binary(program, NDE_STEP_EQUAL, sizes[i], larger);
        const nde_value_id sign = nde_emit_unary(program, NDE_STEP_SIGN, in[i]);
        scaled[i] = nde_emit_where(program, is_larger, sign, nde_emit_binary(program, NDE_STEP_DIVIDE, in[i], larger));
    }
    const nde_value_id radius = nde_emit_binary(program, NDE_STEP_HYPOT, scaled[0], scaled[1]);
    return nde_emit_binary(program, NDE_STEP_DIVIDE, scaled[0],
                           nde_emit_with_number(program, NDE_STEP_MAXIMUM, radius, 1));
}

static const nde_op hypot_slope_op = {NDE_BINARY_OP("hypot_slope", NDE_RULE_FLOAT, "The derivative of hypot in a."),
                                      .emit = emit_hypot_slope, .widens_halves = true};

nde_array *nde_hypot_slope(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &hypot_slope_op, (nde_array *[]){a, b}, NULL);
}

/* The distribution function is y / x, which spares an erf and does not cancel on the left. Beyond 40 it is flat. */
static nde_value_id emit_gelu_slope(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    (void)call;
    const nde_dtype dtype = nde_value_dtype(program, in[0]);
    const nde_value_id x = nde_emit_with_number(program, NDE_STEP_MINIMUM,
                                                nde_emit_with_number(program, NDE_STEP_MAXIMUM, in[0], -40), 40);
    const nde_value_id square = nde_emit_binary(program, NDE_STEP_MULTIPLY, x, x);
    const nde_value_id ratio =
        nde_emit_binary(program, NDE_STEP_DIVIDE, nde_emit_with_number(program, NDE_STEP_MINIMUM, in[1], 40), x);
    const nde_value_id is_tiny = nde_emit_with_number(program, NDE_STEP_LESS, square, 1e-35);
    const nde_value_id below = nde_emit_where(program, is_tiny, nde_emit_number(program, 0.5, dtype), ratio);
    const nde_value_id bell =
        nde_emit_unary(program, NDE_STEP_EXP, nde_emit_with_number(program, NDE_STEP_MULTIPLY, square, -0.5));
    const nde_value_id density = nde_emit_with_number(program, NDE_STEP_MULTIPLY, bell, NDE_PEAK_OF_NORMAL);
    return nde_emit_binary(program, NDE_STEP_ADD, below, nde_emit_binary(program, NDE_STEP_MULTIPLY, x, density));
}

static const nde_op gelu_slope_op = {
    NDE_ELEMENTWISE("gelu_slope", 2, "x, y", NDE_RULE_FLOAT, "The derivative of gelu at x, given its value y."),
    .emit = emit_gelu_slope, .widens_halves = true};

nde_array *nde_gelu_slope(nde_scope *s, nde_array *x, nde_array *y)
{
    return nde_apply(s, &gelu_slope_op, (nde_array *[]){x, y}, NULL);
}

const nde_op *const nde_slope_ops[] = {&gelu_slope_op, &tanh_slope_op, &one_less_square_op, &hypot_slope_op, NULL};

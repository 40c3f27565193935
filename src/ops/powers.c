/* Powers, and their derivatives to any order. */
#include "ops/elementwise_rules.h"
#include "ops/promote.h"
#include "ops/slopes.h"

#include <inttypes.h>
#include <math.h>
#include <ndengine/ndengine.h>

static double weak_exponent(const nde_application *call)
{
    return nde_weak_value(call->inputs[1]);
}

/* A square root, but for -0 and -infinity, whose powers are positive. */
static nde_value_id emit_half_power(nde_program *program, nde_value_id x, nde_dtype dtype)
{
    nde_value_id is_lowest = nde_emit_binary(program, NDE_STEP_EQUAL, x, nde_emit_number(program, -INFINITY, dtype));
    nde_value_id root = nde_emit_unary(program, NDE_STEP_SQRT, x);
    return nde_emit_unary(program, NDE_STEP_ABS, nde_emit_where(program, is_lowest, x, root));
}

/* The commonest exponents have faster forms. Those of 2 and 0.5 are correctly rounded, and the others within 3 ULP. */
static nde_value_id emit_pow(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    if (weak_exponent(call) == 2)
        return nde_emit_binary(program, NDE_STEP_MULTIPLY, in[0], in[0]);
    if ((weak_exponent(call) == 3 || weak_exponent(call) == 4) && !nde_is_half(call->dtype)) {
        const nde_value_id square = nde_emit_binary(program, NDE_STEP_MULTIPLY, in[0], in[0]);
        return nde_emit_binary(program, NDE_STEP_MULTIPLY, square, weak_exponent(call) == 3 ? in[0] : square);
    }
    if (weak_exponent(call) == 0.5 && !nde_is_half(call->dtype))
        return emit_half_power(program, in[0], call->dtype);
    return nde_emit_binary(program, nde_is_float(call->dtype) ? NDE_STEP_POW : NDE_STEP_INTEGER_POW, in[0], in[1]);
}

static bool infer_pow(nde_application *call)
{
    if (!nde_infer_elementwise(call))
        return false;
    if (nde_is_integer(call->dtype) && weak_exponent(call) < 0)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "%s cannot be raised to the negative power %.0f",
                          nde_dtype_name(call->dtype), weak_exponent(call));
    return true;
}

/* A power of 0 is constant in the base. 0 to the power 0 counts as constant in the exponent, as the higher ones are. */
static nde_array *pow_gradient(nde_scope *s, const nde_backward *b)
{
    const double known = nde_weak_value(b->other);
    if (b->input == 1) {
        nde_array *factor = nde_in_dtype(s, nde_logical_or(s, b->other, b->x), b->y->dtype);
        return nde_multiply(s, b->upstream, nde_power_term(s, factor, b->other, b->x, 1));
    }
    if (known == 0)
        return NULL;
    if (known == 2)
        return nde_multiply(s, b->upstream, nde_add(s, b->x, b->x));
    nde_array *lower = nde_is_weak(b->other) ? nde_float(s, known - 1) : nde_subtract(s, b->other, nde_int(s, 1));
    return nde_multiply(s, b->upstream,
                        isfinite(known) ? nde_multiply(s, nde_pow(s, b->x, lower), b->other)
                                        : nde_power_term(s, b->other, b->x, lower, 0));
}

static const nde_op pow_op = {NDE_OPERATOR("pow", 2, "a, b", "a to the power b."),
                              .takes_weak = true,
                              .infer = infer_pow,
                              .run = nde_run_elementwise,
                              .rule = NDE_RULE_BOOL_AS_INT8,
                              .emit = emit_pow,
                              .gradient = pow_gradient};

nde_array *nde_pow(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &pow_op, (nde_array *[]){a, b}, NULL);
}

/* ---- power_term ---- */

enum { FACTOR, BASE, EXPONENT };

static bool infer_power_term(nde_application *call)
{
    if (call->attributes->n < 0)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "n is %" PRId64 ", not 0 or more", call->attributes->n);
    call->dtype = call->operand_dtype = nde_float_for(nde_promote_all(call->inputs, call->n_inputs, NULL, 0));
    return nde_infer_broadcast_shape(call);
}

static nde_value_id emit_power_term(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    const nde_value_id zero = nde_emit_number(program, 0, nde_value_dtype(program, in[BASE]));
    const nde_value_id power = nde_weak_value(call->inputs[EXPONENT]) == 1
                                   ? in[BASE]
                                   : nde_emit_binary(program, NDE_STEP_POW, in[BASE], in[EXPONENT]);
    nde_value_id term = nde_emit_binary(program, NDE_STEP_MULTIPLY, in[FACTOR], power);
    if (call->attributes->n > 0) {
        nde_value_id logs = nde_emit_unary(program, NDE_STEP_LOG, in[BASE]);
        if (call->attributes->n > 1)
            logs = nde_emit_with_number(program, NDE_STEP_POW, logs, (double)call->attributes->n);
        term = nde_emit_binary(program, NDE_STEP_MULTIPLY, term, logs);
    }
    term = nde_emit_where(program, nde_emit_binary(program, NDE_STEP_EQUAL, power, zero), zero, term);
    return nde_emit_where(program, nde_emit_binary(program, NDE_STEP_EQUAL, in[FACTOR], zero), zero, term);
}

/* Arithmetic on weak scalars alone would give an array on the scope's device. */
static nde_array *scaled(nde_scope *s, nde_array *a, nde_array *b)
{
    return a && b && nde_is_weak(a) && nde_is_weak(b) ? nde_float(s, nde_weak_value(a) * nde_weak_value(b))
                                                      : nde_multiply(s, a, b);
}

static nde_array *slope_in_base(nde_scope *s, nde_array *const *in, int64_t n)
{
    nde_array *lower = nde_is_weak(in[EXPONENT]) ? nde_float(s, nde_weak_value(in[EXPONENT]) - 1)
                                                 : nde_subtract(s, in[EXPONENT], nde_int(s, 1));
    nde_array *slope = nde_power_term(s, scaled(s, in[FACTOR], in[EXPONENT]), in[BASE], lower, n);
    return n == 0 ? slope
                  : nde_add(s, slope, nde_power_term(s, scaled(s, in[FACTOR], nde_int(s, n)), in[BASE], lower, n - 1));
}

static nde_array *power_term_gradient(nde_scope *s, const nde_backward *b)
{
    nde_array *const *in = b->call->inputs;
    const int64_t n = b->call->attributes->n;
    if (b->input == BASE)
        return nde_multiply(s, b->upstream, slope_in_base(s, in, n));
    nde_array *factor = b->input == FACTOR ? nde_ones_like(s, b->x, NDE_DEFAULT_DTYPE) : in[FACTOR];
    return nde_multiply(s, b->upstream,
                        nde_power_term(s, factor, in[BASE], in[EXPONENT], nde_saturating_sum(n, b->input == EXPONENT)));
}

static const nde_op power_term_op = {
    NDE_OPERATOR("power_term", 3, "factor, base, exponent",
                 "factor * pow(base, exponent) * pow(log(base), n), and 0 where the factor or the power is."),
    NDE_TAKES(NDE_OPTIONAL("n", INT, n, .integer = 0)),
    .takes_weak = true,
    .infer = infer_power_term,
    .run = nde_run_elementwise,
    .emit = emit_power_term,
    .widens_halves = true,
    .gradient = power_term_gradient};

nde_array *nde_power_term(nde_scope *s, nde_array *factor, nde_array *base, nde_array *exponent, int64_t n)
{
    return nde_apply(s, &power_term_op, (nde_array *[]){factor, base, exponent}, &(nde_attributes){.n = n});
}

const nde_op *const nde_power_ops[] = {&pow_op, &power_term_op, NULL};

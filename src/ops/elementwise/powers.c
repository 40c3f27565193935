/* Powers, and their derivatives to any order. */
#include "ops/core/promote.h"
#include "ops/elementwise/elementwise.h"
#include "ops/elementwise/slopes.h"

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

/* By squaring, so that a power of small whole parts is exact. */
static nde_array *whole_power(nde_scope *s, nde_array *z, int n)
{
    if (n == 1)
        return nde_positive(s, z);
    nde_array *even = nde_square(s, n < 4 ? z : whole_power(s, z, n / 2));
    return n % 2 ? nde_multiply(s, even, z) : even;
}

/* exp(b * log(a)) multiplies the logarithm's error, and so is worked out in complex128. */
static nde_array *run_complex_pow(const nde_application *call)
{
    enum { HIGHEST_BY_SQUARING = 100 };
    nde_scope *s = call->scope;
    nde_array *a = call->inputs[0], *b = call->inputs[1];
    const double n = weak_exponent(call);
    if (n == 0.5)
        return nde_sqrt(s, a);
    if (n != 0 && n == floor(n) && fabs(n) <= HIGHEST_BY_SQUARING)
        return whole_power(s, n < 0 ? nde_reciprocal(s, a) : a, (int)fabs(n));
    nde_array *power = nde_exp(s, nde_multiply(s, b, nde_log(s, nde_in_dtype(s, a, NDE_COMPLEX128))));
    return nde_in_dtype(s, nde_where(s, b, power, nde_int(s, 1)), call->dtype);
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

static const nde_op pow_op = {NDE_OPERATOR("pow", 2, "a, b", "a to the power b."),
                              .takes_weak = true,
                              .infer = infer_pow,
                              .run = nde_run_elementwise,
                              .rule = NDE_RULE_BOOL_AS_INT8,
                              .emit = emit_pow,
                              .takes_complex = true,
                              .run_complex = run_complex_pow};

nde_array *nde_pow(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &pow_op, (nde_array *[]){a, b}, NULL);
}

/* ---- power_term ---- */

static bool infer_power_term(nde_application *call)
{
    const nde_power_term_attributes *given = call->attributes;
    if (given->n < 0)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "n is %" PRId64 ", not 0 or more", given->n);
    call->dtype = call->operand_dtype = nde_float_for(nde_promote_all(call->inputs, call->n_inputs, NULL, 0));
    return nde_infer_broadcast_shape(call);
}

static nde_value_id emit_power_term(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    const nde_power_term_attributes *given = call->attributes;
    const nde_value_id zero = nde_emit_number(program, 0, nde_value_dtype(program, in[NDE_BASE]));
    const nde_value_id power = nde_weak_value(call->inputs[NDE_EXPONENT]) == 1
                                   ? in[NDE_BASE]
                                   : nde_emit_binary(program, NDE_STEP_POW, in[NDE_BASE], in[NDE_EXPONENT]);
    nde_value_id term = nde_emit_binary(program, NDE_STEP_MULTIPLY, in[NDE_FACTOR], power);
    if (given->n > 0) {
        nde_value_id logs = nde_emit_unary(program, NDE_STEP_LOG, in[NDE_BASE]);
        if (given->n > 1)
            logs = nde_emit_with_number(program, NDE_STEP_POW, logs, (double)given->n);
        term = nde_emit_binary(program, NDE_STEP_MULTIPLY, term, logs);
    }
    term = nde_emit_where(program, nde_emit_binary(program, NDE_STEP_EQUAL, power, zero), zero, term);
    return nde_emit_where(program, nde_emit_binary(program, NDE_STEP_EQUAL, in[NDE_FACTOR], zero), zero, term);
}

static const nde_op power_term_op = {
    NDE_OPERATOR("power_term", 3, "factor, base, exponent",
                 "factor * pow(base, exponent) * pow(log(base), n), and 0 where the factor or the power is."),
    NDE_TAKES(nde_power_term_attributes, NDE_OPTIONAL(nde_power_term_attributes, n, "n", INT, .integer = 0)),
    .takes_weak = true,
    .infer = infer_power_term,
    .run = nde_run_elementwise,
    .emit = emit_power_term,
    .widens_halves = true};

nde_array *nde_power_term(nde_scope *s, nde_array *factor, nde_array *base, nde_array *exponent, int64_t n)
{
    return nde_apply(s, &power_term_op, (nde_array *[]){factor, base, exponent}, &(nde_power_term_attributes){.n = n});
}

const nde_op *const nde_power_ops[] = {&pow_op, &power_term_op, NULL};

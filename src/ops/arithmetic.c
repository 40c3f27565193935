/* Arithmetic and powers. */
#include "ops/adjoints.h"
#include "ops/elementwise_rules.h"
#include "ops/sparse.h"

#include <math.h>
#include <ndengine/ndengine.h>

static const nde_op add_op = {NDE_BINARY_OP("add", NDE_RULE_SAME, "a + b."), .step = NDE_STEP_ADD,
                              .gradient = nde_same_gradient};

nde_array *nde_add(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &add_op, (nde_array *[]){a, b}, NULL);
}

static nde_array *subtract_gradient(nde_scope *s, const nde_backward *b)
{
    return b->input == 0 ? b->upstream : nde_negative(s, b->upstream);
}

static const nde_op subtract_op = {NDE_BINARY_OP("subtract", NDE_RULE_NOT_BOOL, "a - b."), .step = NDE_STEP_SUBTRACT,
                                   .gradient = subtract_gradient};

nde_array *nde_subtract(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &subtract_op, (nde_array *[]){a, b}, NULL);
}

static nde_array *multiply_gradient(nde_scope *s, const nde_backward *b)
{
    return nde_multiply(s, b->upstream, b->other);
}

static const nde_op multiply_op = {NDE_BINARY_OP("multiply", NDE_RULE_SAME, "a * b."), .step = NDE_STEP_MULTIPLY,
                                   .gradient = multiply_gradient, .on_sparse = &nde_sparse_multiply};

nde_array *nde_multiply(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &multiply_op, (nde_array *[]){a, b}, NULL);
}

static nde_array *divide_gradient(nde_scope *s, const nde_backward *b)
{
    return b->input == 0 ? nde_divide(s, b->upstream, b->other)
                         : nde_negative(s, nde_multiply(s, b->upstream, nde_divide(s, b->y, b->x)));
}

static const nde_op divide_op = {NDE_BINARY_OP("divide", NDE_RULE_QUOTIENT, "a / b, in a float dtype."),
                                 .step = NDE_STEP_DIVIDE, .gradient = divide_gradient};

nde_array *nde_divide(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &divide_op, (nde_array *[]){a, b}, NULL);
}

static const nde_op floor_divide_op = {NDE_BINARY_OP("floor_divide", NDE_RULE_BOOL_AS_INT8, "a / b, rounded down."),
                                       .step = NDE_STEP_FLOOR_DIVIDE};

nde_array *nde_floor_divide(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &floor_divide_op, (nde_array *[]){a, b}, NULL);
}

static nde_array *remainder_gradient(nde_scope *s, const nde_backward *b)
{
    return b->input == 0 ? b->upstream
                         : nde_negative(s, nde_multiply(s, b->upstream, nde_floor_divide(s, b->other, b->x)));
}

static const nde_op remainder_op = {
    NDE_BINARY_OP("remainder", NDE_RULE_BOOL_AS_INT8, "What floor_divide leaves, with the sign of b."),
    .step = NDE_STEP_REMAINDER, .gradient = remainder_gradient};

nde_array *nde_remainder(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &remainder_op, (nde_array *[]){a, b}, NULL);
}

static nde_array *negative_gradient(nde_scope *s, const nde_backward *b)
{
    return nde_negative(s, b->upstream);
}

static const nde_op negative_op = {NDE_UNARY_OP("negative", NDE_RULE_NOT_BOOL, "-x."), .step = NDE_STEP_NEGATIVE,
                                   .gradient = negative_gradient};

nde_array *nde_negative(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &negative_op, &x, NULL);
}

static nde_array *abs_gradient(nde_scope *s, const nde_backward *b)
{
    return nde_multiply(s, b->upstream, nde_sign(s, b->x));
}

static const nde_op abs_op = {NDE_UNARY_OP("abs", NDE_RULE_SAME, "The absolute value."), .step = NDE_STEP_ABS,
                              .gradient = abs_gradient};

nde_array *nde_abs(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &abs_op, &x, NULL);
}

static const nde_op sign_op = {NDE_UNARY_OP("sign", NDE_RULE_SAME, "-1, 0 or 1, and NaN for NaN."),
                               .step = NDE_STEP_SIGN};

nde_array *nde_sign(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &sign_op, &x, NULL);
}

static nde_value_id emit_square(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    (void)call;
    return nde_emit_binary(program, NDE_STEP_MULTIPLY, in[0], in[0]);
}

static nde_array *square_gradient(nde_scope *s, const nde_backward *b)
{
    return nde_multiply(s, b->upstream, nde_add(s, b->x, b->x));
}

static const nde_op square_op = {NDE_UNARY_OP("square", NDE_RULE_BOOL_AS_INT8, "x * x."), .emit = emit_square,
                                 .gradient = square_gradient};

nde_array *nde_square(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &square_op, &x, NULL);
}

static nde_array *sqrt_gradient(nde_scope *s, const nde_backward *b)
{
    return nde_divide(s, b->upstream, nde_add(s, b->y, b->y));
}

static const nde_op sqrt_op = {NDE_UNARY_OP("sqrt", NDE_RULE_FLOAT, "The square root."), .step = NDE_STEP_SQRT,
                               .gradient = sqrt_gradient};

nde_array *nde_sqrt(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &sqrt_op, &x, NULL);
}

static nde_value_id emit_reciprocal(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    return nde_emit_binary(program, NDE_STEP_DIVIDE, nde_emit_number(program, 1, call->operand_dtype), in[0]);
}

static nde_array *reciprocal_gradient(nde_scope *s, const nde_backward *b)
{
    return nde_negative(s, nde_multiply(s, b->upstream, nde_square(s, b->y)));
}

static const nde_op reciprocal_op = {NDE_UNARY_OP("reciprocal", NDE_RULE_QUOTIENT, "1 / x, in a float dtype."),
                                     .emit = emit_reciprocal, .gradient = reciprocal_gradient};

nde_array *nde_reciprocal(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &reciprocal_op, &x, NULL);
}

static nde_value_id emit_positive(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    (void)call;
    (void)program;
    return in[0];
}

static const nde_op positive_op = {NDE_UNARY_OP("positive", NDE_RULE_SAME, "A copy of x."), .emit = emit_positive,
                                   .gradient = nde_same_gradient};

nde_array *nde_positive(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &positive_op, &x, NULL);
}

static const nde_op real_op = {NDE_UNARY_OP("real", NDE_RULE_SAME, "The real part, which is a copy of x."),
                               .emit = emit_positive, .gradient = nde_same_gradient};

nde_array *nde_real(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &real_op, &x, NULL);
}

static const nde_op conj_op = {NDE_UNARY_OP("conj", NDE_RULE_SAME, "The conjugate, which is a copy of x."),
                               .emit = emit_positive, .gradient = nde_same_gradient};

nde_array *nde_conj(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &conj_op, &x, NULL);
}

static nde_value_id emit_imag(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    (void)in;
    return nde_emit_number(program, 0, call->operand_dtype);
}

static const nde_op imag_op = {NDE_UNARY_OP("imag", NDE_RULE_SAME, "The imaginary part, which is zero."),
                               .emit = emit_imag};

nde_array *nde_imag(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &imag_op, &x, NULL);
}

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
        return emit_square(call, program, in);
    if ((weak_exponent(call) == 3 || weak_exponent(call) == 4) && !nde_is_half(call->dtype)) {
        const nde_value_id square = emit_square(call, program, in);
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

/* A power of 0 is constant in the base, and 0 to a power is constant in the exponent. */
static nde_array *pow_gradient(nde_scope *s, const nde_backward *b)
{
    double known = nde_weak_value(b->other);
    nde_array *other = nde_is_weak(b->other) ? b->other : nde_in_dtype(s, b->other, b->y->dtype), *slope;
    if (known == 0)
        return NULL;
    if (b->input == 0 && known == 2)
        return square_gradient(s, b);
    if (b->input == 0) {
        nde_array *lower = isnan(known) ? nde_subtract(s, other, nde_int(s, 1)) : nde_float(s, known - 1);
        slope = nde_multiply(s, nde_pow(s, b->x, lower), other);
    } else {
        slope = nde_multiply(s, b->y, isnan(known) ? nde_log(s, other) : nde_float(s, log(known)));
    }
    return nde_multiply(s, b->upstream, isnan(known) ? nde_where(s, other, slope, nde_int(s, 0)) : slope);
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

const nde_op *const nde_arithmetic_ops[] = {&add_op,       &subtract_op,   &multiply_op, &divide_op, &floor_divide_op,
                                            &remainder_op, &negative_op,   &abs_op,      &sign_op,   &square_op,
                                            &sqrt_op,      &reciprocal_op, &positive_op, &real_op,   &conj_op,
                                            &imag_op,      &pow_op,        NULL};

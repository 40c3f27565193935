/* Arithmetic. */
#include "ops/core/promote.h"
#include "ops/elementwise/complex.h"
#include "ops/elementwise/elementwise.h"

#include <ndengine/ndengine.h>

static const nde_op add_op = {NDE_BINARY_OP("add", NDE_RULE_SAME, "a + b."), .step = NDE_STEP_ADD,
                              NDE_ON_COMPLEX(nde_emit_on_parts)};

nde_array *nde_add(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &add_op, (nde_array *[]){a, b}, NULL);
}

static const nde_op subtract_op = {NDE_BINARY_OP("subtract", NDE_RULE_NOT_BOOL, "a - b."), .step = NDE_STEP_SUBTRACT,
                                   NDE_ON_COMPLEX(nde_emit_on_parts)};

nde_array *nde_subtract(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &subtract_op, (nde_array *[]){a, b}, NULL);
}

static const nde_op multiply_op = {NDE_BINARY_OP("multiply", NDE_RULE_SAME, "a * b."), .step = NDE_STEP_MULTIPLY,
                                   NDE_ON_COMPLEX(nde_emit_complex_multiply)};

nde_array *nde_multiply(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &multiply_op, (nde_array *[]){a, b}, NULL);
}

static const nde_op divide_op = {NDE_BINARY_OP("divide", NDE_RULE_QUOTIENT, "a / b, in a float dtype."),
                                 .step = NDE_STEP_DIVIDE, NDE_ON_COMPLEX(nde_emit_complex_divide)};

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

static const nde_op remainder_op = {
    NDE_BINARY_OP("remainder", NDE_RULE_BOOL_AS_INT8, "What floor_divide leaves, with the sign of b."),
    .step = NDE_STEP_REMAINDER};

nde_array *nde_remainder(nde_scope *s, nde_array *a, nde_array *b)
{
    return nde_apply(s, &remainder_op, (nde_array *[]){a, b}, NULL);
}

static const nde_op negative_op = {NDE_UNARY_OP("negative", NDE_RULE_NOT_BOOL, "-x."), .step = NDE_STEP_NEGATIVE,
                                   NDE_ON_COMPLEX(nde_emit_on_parts)};

nde_array *nde_negative(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &negative_op, &x, NULL);
}

static const nde_op abs_op = {NDE_UNARY_OP("abs", NDE_RULE_PART, "The absolute value."), .step = NDE_STEP_ABS,
                              NDE_ON_COMPLEX(nde_emit_complex_abs)};

nde_array *nde_abs(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &abs_op, &x, NULL);
}

static const nde_op sign_op = {NDE_UNARY_OP("sign", NDE_RULE_SAME, "-1, 0 or 1, and NaN for NaN."),
                               .step = NDE_STEP_SIGN, NDE_ON_COMPLEX(nde_emit_complex_sign)};

nde_array *nde_sign(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &sign_op, &x, NULL);
}

static nde_value_id emit_square(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    (void)call;
    return nde_emit_binary(program, NDE_STEP_MULTIPLY, in[0], in[0]);
}

static const nde_op square_op = {NDE_UNARY_OP("square", NDE_RULE_BOOL_AS_INT8, "x * x."), .emit = emit_square,
                                 NDE_ON_COMPLEX(nde_emit_complex_multiply)};

nde_array *nde_square(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &square_op, &x, NULL);
}

static const nde_op sqrt_op = {NDE_UNARY_OP("sqrt", NDE_RULE_FLOAT, "The square root."), .step = NDE_STEP_SQRT,
                               NDE_ON_COMPLEX(nde_emit_complex_sqrt)};

nde_array *nde_sqrt(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &sqrt_op, &x, NULL);
}

static nde_value_id emit_reciprocal(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    return nde_emit_binary(program, NDE_STEP_DIVIDE, nde_emit_number(program, 1, call->operand_dtype), in[0]);
}

static const nde_op reciprocal_op = {NDE_UNARY_OP("reciprocal", NDE_RULE_QUOTIENT, "1 / x, in a float dtype."),
                                     .emit = emit_reciprocal, NDE_ON_COMPLEX(nde_emit_complex_reciprocal)};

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
                                   .takes_complex = true};

nde_array *nde_positive(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &positive_op, &x, NULL);
}

static const nde_op real_op = {NDE_UNARY_OP("real", NDE_RULE_PART, "The real part."), .emit = emit_positive,
                               NDE_ON_COMPLEX(nde_emit_complex_real)};

nde_array *nde_real(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &real_op, &x, NULL);
}

static const nde_op conj_op = {NDE_UNARY_OP("conj", NDE_RULE_SAME, "The complex conjugate."), .emit = emit_positive,
                               NDE_ON_COMPLEX(nde_emit_complex_conj)};

nde_array *nde_conj(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &conj_op, &x, NULL);
}

static nde_value_id emit_imag(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    (void)in;
    return nde_emit_number(program, 0, call->operand_dtype);
}

static const nde_op imag_op = {NDE_UNARY_OP("imag", NDE_RULE_PART, "The imaginary part."), .emit = emit_imag,
                               NDE_ON_COMPLEX(nde_emit_complex_imag)};

nde_array *nde_imag(nde_scope *s, nde_array *x)
{
    return nde_apply(s, &imag_op, &x, NULL);
}

static bool infer_make_complex(nde_application *call)
{
    const nde_dtype parts = nde_promote(call->inputs[0], call->inputs[1]);
    call->dtype = nde_is_float(parts) ? nde_complex_for(parts) : NDE_COMPLEX128;
    call->operand_dtype = nde_part_dtype(call->dtype);
    return nde_infer_broadcast_shape(call);
}

static nde_value_id emit_make_complex(const nde_application *call, nde_program *program, const nde_value_id *in)
{
    (void)call;
    return nde_emit_complex(program, in[0], in[1]);
}

static const nde_op make_complex_op = {
    NDE_OPERATOR("make_complex", 2, "real, imaginary", "Complex numbers from their parts."), .takes_weak = true,
    .infer = infer_make_complex, .run = nde_run_elementwise, .emit = emit_make_complex};

nde_array *nde_make_complex(nde_scope *s, nde_array *real, nde_array *imaginary)
{
    return nde_apply(s, &make_complex_op, (nde_array *[]){real, imaginary}, NULL);
}

const nde_op *const nde_arithmetic_ops[] = {&add_op,       &subtract_op,     &multiply_op, &divide_op, &floor_divide_op,
                                            &remainder_op, &negative_op,     &abs_op,      &sign_op,   &square_op,
                                            &sqrt_op,      &reciprocal_op,   &positive_op, &real_op,   &conj_op,
                                            &imag_op,      &make_complex_op, NULL};

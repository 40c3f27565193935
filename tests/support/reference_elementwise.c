#include "support/reference_elementwise.h"

#include <string.h>

/* The four basic operations run in double: rounding that again to a narrower float gives the correctly
 * rounded result, which rounding a long double to double does not. */

static number real_sum(number a, number b)
{
    return (double)a + (double)b;
}

static number real_difference(number a, number b)
{
    return (double)a - (double)b;
}

static number real_product(number a, number b)
{
    return (double)a * (double)b;
}

static number real_quotient(number a, number b)
{
    return (double)a / (double)b;
}

static number real_square(number a)
{
    return real_product(a, a);
}

static number real_negative(number a)
{
    return -a;
}

static number real_remainder(number a, number b)
{
    number r = fmodl(a, b);
    if (r == 0)
        return copysignl(0, b);
    return (r < 0) == (b < 0) ? r : real_sum(r, b);
}

/* Not floor(a / b), whose quotient can round up to a whole number: 1 // 0.1 is 9. */
static number real_floor_quotient(number a, number b)
{
    /* With an infinity, the array API standard departs from Python, and the standard comes first. */
    if (b == 0 || isinf(a) || isinf(b))
        return a / b;
    number r = fmodl(a, b);
    number quotient = rintl((a - r) / b) - (r != 0 && (r < 0) != (b < 0));
    return quotient == 0 ? copysignl(0, a / b) : quotient;
}

/* On x86-64, glibc's powl(-inf, -2^63) is infinity instead of 0. */
static number real_power(number a, number b)
{
    return isinf(a) ? pow((double)a, (double)b) : powl(a, b);
}

static number smaller(number a, number b)
{
    return isnan(a) || a < b ? a : b;
}

static number larger(number a, number b)
{
    return isnan(a) || a > b ? a : b;
}

static number positive_part(number a)
{
    return larger(a, 0);
}

static number real_sign(number a)
{
    return a > 0 ? 1 : a < 0 ? -1 : a;
}

static number real_reciprocal(number a)
{
    return real_quotient(1, a);
}

static number real_sigmoid(number a)
{
    return 1 / (1 + expl(-a));
}

static number itself(number a)
{
    return a;
}

static number zero(number a)
{
    (void)a;
    return 0;
}

static number equal(number a, number b)
{
    return a == b;
}

static number not_equal(number a, number b)
{
    return a != b;
}

static number less(number a, number b)
{
    return a < b;
}

static number less_equal(number a, number b)
{
    return a <= b;
}

static number greater(number a, number b)
{
    return a > b;
}

static number greater_equal(number a, number b)
{
    return a >= b;
}

static number both(number a, number b)
{
    return a != 0 && b != 0;
}

static number either(number a, number b)
{
    return a != 0 || b != 0;
}

static number is_zero(number a)
{
    return a == 0;
}

static number just_one(number a, number b)
{
    return (a != 0) != (b != 0);
}

static number is_finite(number a)
{
    return isfinite(a) != 0;
}

static number is_infinite(number a)
{
    return isinf(a) != 0;
}

static number is_nan(number a)
{
    return isnan(a) != 0;
}

static number has_sign(number a)
{
    return signbit(a) != 0;
}

static uint64_t wrapping_sum(number a, number b)
{
    return integer_bits(a) + integer_bits(b);
}

static uint64_t wrapping_difference(number a, number b)
{
    return integer_bits(a) - integer_bits(b);
}

static uint64_t wrapping_product(number a, number b)
{
    return integer_bits(a) * integer_bits(b);
}

static uint64_t wrapping_square(number a, number b)
{
    (void)b;
    return wrapping_product(a, a);
}

static uint64_t wrapping_negative(number a, number b)
{
    (void)b;
    return 0 - integer_bits(a);
}

static uint64_t wrapping_floor_quotient(number a, number b)
{
    return b == 0 ? 0 : integer_bits(real_floor_quotient(a, b));
}

static uint64_t wrapping_remainder(number a, number b)
{
    return b == 0 ? 0 : integer_bits(a) - wrapping_floor_quotient(a, b) * integer_bits(b);
}

static uint64_t wrapping_power(number a, number b)
{
    if (b < 0 && fabsl(a) != 1)
        return 0;
    uint64_t base = integer_bits(a), exponent = integer_bits(fabsl(b)), power = 1;
    for (int bit = 63; bit >= 0; bit--)
        power *= power * (exponent >> bit & 1 ? base : 1);
    return power;
}

static uint64_t wrapping_and(number a, number b)
{
    return integer_bits(a) & integer_bits(b);
}

static uint64_t wrapping_or(number a, number b)
{
    return integer_bits(a) | integer_bits(b);
}

static uint64_t wrapping_xor(number a, number b)
{
    return integer_bits(a) ^ integer_bits(b);
}

static uint64_t wrapping_left_shift(number a, number b)
{
    return b < 0 || b >= 64 ? 0 : integer_bits(a) << (int)b;
}

static uint64_t wrapping_right_shift(number a, number b)
{
    return integer_bits(floorl(ldexpl(a, b < 0 || b > 64 ? -64 : -(int)b)));
}

#define UNARY(op, dtypes, ...)                                                                                         \
    {                                                                                                                  \
#op, .unary = nde_##op, .rule = dtypes, .of_one = __VA_ARGS__                                                  \
    }
#define BINARY(op, dtypes, ...)                                                                                        \
    {                                                                                                                  \
#op, .binary = nde_##op, .rule = dtypes, .of_two = __VA_ARGS__                                                 \
    }
#define MATH(op, function) UNARY(op, NARROWEST_FLOAT, function, .within.ulps = 4)

const elementwise_op elementwise_ops[] = {
    BINARY(add, PROMOTED, real_sum, wrapping_sum),
    BINARY(subtract, BOOL_REFUSED, real_difference, wrapping_difference),
    BINARY(multiply, PROMOTED, real_product, wrapping_product),
    UNARY(negative, BOOL_REFUSED, real_negative, .wrapping = wrapping_negative),
    UNARY(abs, PROMOTED, fabsl),
    UNARY(square, BOOL_AS_INT8, real_square, .wrapping = wrapping_square),
    UNARY(sign, PROMOTED, real_sign, .within.either_zero = true),
    UNARY(positive, PROMOTED, itself),
    UNARY(real, PROMOTED, itself),
    UNARY(conj, PROMOTED, itself),
    UNARY(imag, PROMOTED, zero),
    BINARY(divide, INTEGERS_AS_FLOAT64, real_quotient),
    UNARY(reciprocal, INTEGERS_AS_FLOAT64, real_reciprocal),
    /* NumPy's algorithm rounds twice, which shows once the quotient nears the end of the significand. */
    BINARY(floor_divide, BOOL_AS_INT8, real_floor_quotient, wrapping_floor_quotient, .within.ulps = 2),
    BINARY(remainder, BOOL_AS_INT8, real_remainder, wrapping_remainder),
    BINARY(pow, BOOL_AS_INT8, real_power, wrapping_power, .within.ulps = 4),
    MATH(sqrt, sqrtl),
    MATH(exp, expl),
    MATH(expm1, expm1l),
    MATH(log, logl),
    MATH(log1p, log1pl),
    MATH(log2, log2l),
    MATH(log10, log10l),
    MATH(sin, sinl),
    MATH(cos, cosl),
    MATH(tan, tanl),
    MATH(asin, asinl),
    MATH(acos, acosl),
    MATH(atan, atanl),
    MATH(sinh, sinhl),
    MATH(cosh, coshl),
    MATH(tanh, tanhl),
    MATH(asinh, asinhl),
    MATH(acosh, acoshl),
    MATH(atanh, atanhl),
    MATH(erf, erfl),
    MATH(sigmoid, real_sigmoid),
    BINARY(atan2, NARROWEST_FLOAT, atan2l, .within.ulps = 4),
    BINARY(hypot, NARROWEST_FLOAT, hypotl, .within.ulps = 4),
    BINARY(copysign, NARROWEST_FLOAT, copysignl),
    UNARY(floor, PROMOTED, floorl),
    UNARY(ceil, PROMOTED, ceill),
    UNARY(trunc, PROMOTED, truncl),
    UNARY(round, PROMOTED, rintl),
    /* The standard leaves the order of 0 and -0 open. */
    BINARY(minimum, PROMOTED, smaller, .within.either_zero = true),
    BINARY(maximum, PROMOTED, larger, .within.either_zero = true),
    UNARY(relu, PROMOTED, positive_part, .within.either_zero = true),
    BINARY(equal, COMPARISON, equal),
    BINARY(not_equal, COMPARISON, not_equal),
    BINARY(less, COMPARISON, less),
    BINARY(less_equal, COMPARISON, less_equal),
    BINARY(greater, COMPARISON, greater),
    BINARY(greater_equal, COMPARISON, greater_equal),
    BINARY(logical_and, LOGICAL, both),
    BINARY(logical_or, LOGICAL, either),
    BINARY(logical_xor, LOGICAL, just_one),
    UNARY(logical_not, LOGICAL, is_zero),
    UNARY(isfinite, LOGICAL, is_finite),
    UNARY(isinf, LOGICAL, is_infinite),
    UNARY(isnan, LOGICAL, is_nan),
    UNARY(signbit, LOGICAL, has_sign),
    BINARY(bitwise_and, FLOATS_REFUSED, NULL, wrapping_and),
    BINARY(bitwise_or, FLOATS_REFUSED, NULL, wrapping_or),
    BINARY(bitwise_xor, FLOATS_REFUSED, NULL, wrapping_xor),
    BINARY(bitwise_left_shift, SHIFT, NULL, wrapping_left_shift),
    BINARY(bitwise_right_shift, SHIFT, NULL, wrapping_right_shift),
};

const elementwise_op *elementwise_op_named(const char *name)
{
    for (int i = 0; i < N_ELEMENTWISE_OPS; i++)
        if (strcmp(elementwise_ops[i].name, name) == 0)
            return &elementwise_ops[i];
    ck_abort_msg("no reference for %s", name);
    return NULL;
}

nde_dtype elementwise_dtype(const elementwise_op *op, nde_dtype a, nde_dtype b)
{
    nde_dtype common = promoted_dtype(a, b);
    switch (op->rule) {
    case BOOL_REFUSED:
        return common == NDE_BOOL ? NO_DTYPE : common;
    case BOOL_AS_INT8:
        return common == NDE_BOOL ? NDE_INT8 : common;
    case INTEGERS_AS_FLOAT64:
        return is_float(common) ? common : NDE_FLOAT64;
    case NARROWEST_FLOAT:
        return is_float(common) ? common : promoted_dtype(promoted_dtype(a, NDE_FLOAT16), b);
    case FLOATS_REFUSED:
        return is_float(common) ? NO_DTYPE : common;
    case SHIFT:
        return is_float(common) ? NO_DTYPE : common == NDE_BOOL ? NDE_INT8 : common;
    case COMPARISON:
    case LOGICAL:
        return NDE_BOOL;
    default:
        return common;
    }
}

static number apply(const elementwise_op *op, number a, number b)
{
    return op->unary ? op->of_one(a) : op->of_two(a, b);
}

values reference_elementwise(const elementwise_op *op, const values *a, const values *b)
{
    int64_t shape[NDE_MAX_NDIM];
    int32_t ndim = common_shape(a->shape, a->ndim, b->shape, b->ndim, shape);
    values left = broadcast_values(a, shape, ndim), right = broadcast_values(b, shape, ndim);
    values out = zero_values(elementwise_dtype(op, a->dtype, b->dtype), shape, ndim);

    /* Promotion changes a value only where an integer becomes a float. Two integers compare as they are. */
    bool compares_floats = op->rule == COMPARISON && (is_float(a->dtype) || is_float(b->dtype));
    nde_dtype working = compares_floats ? promoted_dtype(a->dtype, b->dtype) : out.dtype;
    for (int64_t i = 0; i < out.size; i++) {
        number x = left.at[i], y = right.at[i];
        if (is_float(working))
            out.at[i] = apply(op, rounded_to(working, x), rounded_to(working, y));
        else
            out.at[i] = wrapped_to(out.dtype, op->wrapping ? op->wrapping(x, y) : integer_bits(apply(op, x, y)));
    }
    free_values(&left);
    free_values(&right);
    return out;
}

nde_array *call_elementwise(nde_scope *s, const elementwise_op *op, nde_array *a, nde_array *b)
{
    return op->unary ? op->unary(s, a) : op->binary(s, a, b);
}

void expect_edge_values_agree(nde_scope *s, const char *setup, const elementwise_op *op, nde_dtype a, nde_dtype b)
{
    values column = edge_values(a), row = edge_values(b);
    const int64_t shape[] = {op->unary ? 3 : column.size, row.size};
    values left = strided_values(&column, 0, (const int64_t[]){!op->unary, !!op->unary}, shape, 2);
    values right = broadcast_values(&row, shape, 2);

    nde_array *got = call_elementwise(s, op, to_array(s, &left), to_array(s, &right));

    if (elementwise_dtype(op, a, b) == NO_DTYPE) {
        expect_named_refusal(s, op->name, got, NDE_ERROR_DTYPE, op->name);
    } else {
        values want = reference_elementwise(op, &left, &right);
        expect_values(s, got, &want, op->within, "%s of %s and %s edge values, %d a row, %s", op->name,
                      nde_dtype_name(a), nde_dtype_name(b), (int)row.size, setup);
        free_values(&want);
    }
    free_values(&column);
    free_values(&row);
    free_values(&left);
    free_values(&right);
}

/* The arithmetic of every step, as C11 and NVRTC source: one function for each compute type (see casts.h).
 * Narrow integers are widened, and the result wraps back. */
#ifndef NDE_BACKEND_SCALAR_H
#define NDE_BACKEND_SCALAR_H

#include "backend/casts.h"
#include "backend/gelu.h"
#include "backend/random.h"

/* One expression, for several types. */
#define NDE_UNARY(name, compute, type, expression)                                                                     \
    NDE_KERNEL_FN type nde_##name##_##compute(type a)                                                                  \
    {                                                                                                                  \
        return expression;                                                                                             \
    }
#define NDE_BINARY(name, compute, type, expression)                                                                    \
    NDE_KERNEL_FN type nde_##name##_##compute(type a, type b)                                                          \
    {                                                                                                                  \
        return expression;                                                                                             \
    }
#define NDE_TEST(name, compute, type, expression)                                                                      \
    NDE_KERNEL_FN bool nde_##name##_##compute(type a, type b)                                                          \
    {                                                                                                                  \
        return expression;                                                                                             \
    }
#define NDE_ON_FLOATS(FORM, name, expression) FORM(name, f32, float, expression) FORM(name, f64, double, expression)
#define NDE_ON_INTEGERS(FORM, name, expression)                                                                        \
    FORM(name, i64, int64_t, expression) FORM(name, u64, uint64_t, expression)
#define NDE_ON_NUMBERS(FORM, name, expression)                                                                         \
    NDE_ON_FLOATS(FORM, name, expression) NDE_ON_INTEGERS(FORM, name, expression)
#define NDE_FROM_LIBM(name, function)                                                                                  \
    NDE_UNARY(name, f32, float, function##f(a)) NDE_UNARY(name, f64, double, function(a))

/* ---- Arithmetic. Integers go through unsigned, because signed overflow is undefined. ---- */

NDE_ON_FLOATS(NDE_BINARY, add, a + b)
NDE_ON_FLOATS(NDE_BINARY, subtract, a - b)
NDE_ON_FLOATS(NDE_BINARY, multiply, (a * b))
NDE_ON_FLOATS(NDE_BINARY, divide, a / b)
NDE_ON_FLOATS(NDE_UNARY, negative, -a)
NDE_ON_INTEGERS(NDE_BINARY, add, (uint64_t)a + (uint64_t)b)
NDE_ON_INTEGERS(NDE_BINARY, subtract, (uint64_t)a - (uint64_t)b)
NDE_ON_INTEGERS(NDE_BINARY, multiply, ((uint64_t)a * (uint64_t)b))
NDE_ON_INTEGERS(NDE_UNARY, negative, 0 - (uint64_t)a)

NDE_FROM_LIBM(abs, fabs)
/* With a mask, not a choice, so that a compiler can narrow it to the dtype. */
NDE_UNARY(abs, i64, int64_t, nde_subtract_i64(a ^ -(int64_t)(a < 0), -(int64_t)(a < 0)))
NDE_UNARY(abs, u64, uint64_t, a)

NDE_ON_FLOATS(NDE_UNARY, sign, a != a ? a : (a > 0 ? 1.0F : 0.0F) - (a < 0 ? 1.0F : 0.0F))
NDE_UNARY(sign, i64, int64_t, (a > 0) - (a < 0))
NDE_UNARY(sign, u64, uint64_t, a > 0)

/* ---- Bits ---- */

NDE_ON_INTEGERS(NDE_BINARY, bit_and, (a & b))
NDE_ON_INTEGERS(NDE_BINARY, bit_or, a | b)
NDE_ON_INTEGERS(NDE_BINARY, bit_xor, a ^ b)
NDE_ON_INTEGERS(NDE_BINARY, shift_left, (uint64_t)b < 64 ? (uint64_t)a << (b & 63) : 0)
NDE_BINARY(shift_right, i64, int64_t, a >> ((uint64_t)b < 64 ? b : 63))
NDE_BINARY(shift_right, u64, uint64_t, b < 64 ? a >> (b & 63) : 0)

NDE_BINARY(copysign, f32, float, copysignf(a, b))
NDE_BINARY(copysign, f64, double, copysign(a, b))

/* The bits of the float after a, whose own are `bits`, toward b. Neither is NaN, and they differ. */
#define NDE_NEXT_BITS(a, b, bits, sign_bit)                                                                            \
    ((a) == 0 ? ((b) < 0 ? (sign_bit) : 0) | 1 : ((a) < (b)) == ((a) > 0) ? (bits) + 1 : (bits)-1)
#define NDE_NEXT(a, b, next) ((((a) != (a)) | ((b) != (b))) ? (a) + (b) : (a) == (b) ? (b) : (next))
#define NDE_NEXT_HALF(dtype)                                                                                           \
    NDE_NEXT(a, b, nde_widen_##dtype((uint16_t)NDE_NEXT_BITS(a, b, nde_##dtype##_from_f32(a), 0x8000)))

NDE_BINARY(nextafter, f32, float, NDE_NEXT(a, b, nde_f32_of_bits(NDE_NEXT_BITS(a, b, nde_bits_of_f32(a), 1U << 31))))
NDE_BINARY(nextafter, f64, double, NDE_NEXT(a, b, nde_f64_of_bits(NDE_NEXT_BITS(a, b, nde_bits_of_f64(a), 1ULL << 63))))
NDE_BINARY(next_float16, f32, float, NDE_NEXT_HALF(float16))
NDE_BINARY(next_bfloat16, f32, float, NDE_NEXT_HALF(bfloat16))

/* ---- Python's division ---- */

NDE_BINARY(floor_divide, u64, uint64_t, b ? a / b : 0)
NDE_BINARY(remainder, u64, uint64_t, b ? a % b : 0)

/* -1 is set apart because the most negative number divided by it traps. */
NDE_KERNEL_FN int64_t nde_floor_divide_i64(int64_t a, int64_t b)
{
    if (b == 0 || b == -1)
        return nde_multiply_i64(a, b);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

NDE_KERNEL_FN int64_t nde_remainder_i64(int64_t a, int64_t b)
{
    int64_t rest = b == 0 || b == -1 ? 0 : a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/* floor(a / b) can be one too many, when the quotient rounds up to an integer: 1 // 0.1 is 9. So the
 * exact remainder is taken off first. With an infinity, the array API asks for the plain quotient. */
#define NDE_FLOAT_DIVISION(compute, type, f)                                                                           \
    NDE_KERNEL_FN type nde_remainder_##compute(type a, type b)                                                         \
    {                                                                                                                  \
        type rest = fmod##f(a, b);                                                                                     \
        return rest == 0 ? copysign##f((type)0, b) : (rest < 0) != (b < 0) ? rest + b : rest;                          \
    }                                                                                                                  \
    NDE_KERNEL_FN type nde_floor_divide_##compute(type a, type b)                                                      \
    {                                                                                                                  \
        type rest = fmod##f(a, b);                                                                                     \
        if (rest != rest || b - b != 0)                                                                                \
            return a / b;                                                                                              \
        type near = (a - rest) / b - (type)(rest != 0 && (rest < 0) != (b < 0));                                       \
        type below = floor##f(near);                                                                                   \
        return near == 0 ? copysign##f((type)0, a / b) : near - below > (type)0.5 ? below + 1 : below;                 \
    }

NDE_FLOAT_DIVISION(f32, float, f)
NDE_FLOAT_DIVISION(f64, double, )

/* ---- Powers, rounding and the math functions ---- */

NDE_BINARY(pow, f32, float, powf(a, b))
NDE_BINARY(pow, f64, double, pow(a, b))

NDE_KERNEL_FN uint64_t nde_integer_pow_u64(uint64_t base, uint64_t exponent)
{
    uint64_t power = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1)
            power *= base;
    return power;
}

NDE_KERNEL_FN int64_t nde_integer_pow_i64(int64_t base, int64_t exponent)
{
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    return (int64_t)nde_integer_pow_u64((uint64_t)base, (uint64_t)exponent);
}

NDE_FROM_LIBM(floor, floor)
NDE_FROM_LIBM(ceil, ceil)
NDE_FROM_LIBM(trunc, trunc)
NDE_FROM_LIBM(round, rint)
NDE_FROM_LIBM(sqrt, sqrt)
NDE_FROM_LIBM(exp, exp)
NDE_FROM_LIBM(log, log)
NDE_FROM_LIBM(tanh, tanh)
NDE_FROM_LIBM(expm1, expm1)
NDE_FROM_LIBM(log1p, log1p)
NDE_FROM_LIBM(log2, log2)
NDE_FROM_LIBM(log10, log10)
NDE_FROM_LIBM(sin, sin)
NDE_FROM_LIBM(cos, cos)
NDE_FROM_LIBM(tan, tan)
NDE_FROM_LIBM(asin, asin)
NDE_FROM_LIBM(acos, acos)
NDE_FROM_LIBM(atan, atan)
NDE_FROM_LIBM(sinh, sinh)
NDE_FROM_LIBM(cosh, cosh)
NDE_FROM_LIBM(asinh, asinh)
NDE_FROM_LIBM(acosh, acosh)
NDE_FROM_LIBM(atanh, atanh)
NDE_FROM_LIBM(erf, erf)
NDE_BINARY(atan2, f32, float, atan2f(a, b))
NDE_BINARY(atan2, f64, double, atan2(a, b))
NDE_BINARY(hypot, f32, float, hypotf(a, b))
NDE_BINARY(hypot, f64, double, hypot(a, b))

NDE_KERNEL_FN float nde_sigmoid_f32(float a)
{
    float small = expf(-fabsf(a));
    return (a < 0 ? small : 1) / (1 + small);
}

/* ---- Order ---- */

NDE_ON_NUMBERS(NDE_TEST, equal, a == b)
NDE_ON_NUMBERS(NDE_TEST, not_equal, a != b)
NDE_ON_NUMBERS(NDE_TEST, less, a < b)
NDE_ON_NUMBERS(NDE_TEST, less_equal, a <= b)

/* A NaN in b loses the comparison, and so is chosen too. */
NDE_ON_FLOATS(NDE_BINARY, minimum, a != a ? a : a < b ? a : b)
NDE_ON_FLOATS(NDE_BINARY, maximum, a != a ? a : a > b ? a : b)
NDE_ON_INTEGERS(NDE_BINARY, minimum, a < b ? a : b)
NDE_ON_INTEGERS(NDE_BINARY, maximum, a > b ? a : b)

/* Whether a is strictly the better candidate. NaN beats every number. */
NDE_ON_FLOATS(NDE_TEST, beats_minimum, !(a >= b) & (b == b))
NDE_ON_FLOATS(NDE_TEST, beats_maximum, !(a <= b) & (b == b))
NDE_ON_INTEGERS(NDE_TEST, beats_minimum, a < b)
NDE_ON_INTEGERS(NDE_TEST, beats_maximum, a > b)

#endif

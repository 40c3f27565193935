/* The arithmetic steps of a map program. Each back end stamps its loops or source from this list.
 *
 * X(constant, name in scalar.h, form, dtypes). The forms are UNARY, BINARY, TEST (binary, giving bool),
 * SLOW and SLOW2, which cost many adds, and MATH and MATH2, which also may come from a vector math library.
 * Bools use the steps of uint8, and the 16-bit floats are widened first. */
#ifndef NDE_BACKEND_STEPS_H
#define NDE_BACKEND_STEPS_H

/* clang-format off */
#define NDE_FOR_STEPS(X)                                      \
    X(NDE_STEP_ADD, add, BINARY, NUMBERS)                     \
    X(NDE_STEP_SUBTRACT, subtract, BINARY, NUMBERS)           \
    X(NDE_STEP_MULTIPLY, multiply, BINARY, NUMBERS)           \
    X(NDE_STEP_DIVIDE, divide, BINARY, FLOATS)                \
    X(NDE_STEP_FLOOR_DIVIDE, floor_divide, BINARY, NUMBERS)   \
    X(NDE_STEP_REMAINDER, remainder, BINARY, NUMBERS)         \
    X(NDE_STEP_NEGATIVE, negative, UNARY, NUMBERS)            \
    X(NDE_STEP_ABS, abs, UNARY, NUMBERS)                      \
    X(NDE_STEP_POW, pow, MATH2, FLOATS)                       \
    X(NDE_STEP_INTEGER_POW, integer_pow, BINARY, INTEGERS)    \
    X(NDE_STEP_SQRT, sqrt, UNARY, FLOATS)                     \
    X(NDE_STEP_EXP, exp, MATH, FLOATS)                        \
    X(NDE_STEP_LOG, log, MATH, FLOATS)                        \
    X(NDE_STEP_TANH, tanh, MATH, FLOATS)                      \
    X(NDE_STEP_FLOOR, floor, UNARY, FLOATS)                   \
    X(NDE_STEP_CEIL, ceil, UNARY, FLOATS)                     \
    X(NDE_STEP_TRUNC, trunc, UNARY, FLOATS)                   \
    X(NDE_STEP_ROUND, round, UNARY, FLOATS)                   \
    X(NDE_STEP_MINIMUM, minimum, BINARY, NUMBERS)             \
    X(NDE_STEP_MAXIMUM, maximum, BINARY, NUMBERS)             \
    X(NDE_STEP_EQUAL, equal, TEST, NUMBERS)                   \
    X(NDE_STEP_NOT_EQUAL, not_equal, TEST, NUMBERS)           \
    X(NDE_STEP_LESS, less, TEST, NUMBERS)                     \
    X(NDE_STEP_LESS_EQUAL, less_equal, TEST, NUMBERS)         \
    X(NDE_STEP_SIGN, sign, UNARY, NUMBERS)                    \
    X(NDE_STEP_EXPM1, expm1, MATH, FLOATS)                    \
    X(NDE_STEP_LOG1P, log1p, MATH, FLOATS)                    \
    X(NDE_STEP_LOG2, log2, MATH, FLOATS)                      \
    X(NDE_STEP_LOG10, log10, MATH, FLOATS)                    \
    X(NDE_STEP_SIN, sin, MATH, FLOATS)                        \
    X(NDE_STEP_COS, cos, MATH, FLOATS)                        \
    X(NDE_STEP_TAN, tan, MATH, FLOATS)                        \
    X(NDE_STEP_ASIN, asin, MATH, FLOATS)                      \
    X(NDE_STEP_ACOS, acos, MATH, FLOATS)                      \
    X(NDE_STEP_ATAN, atan, MATH, FLOATS)                      \
    X(NDE_STEP_SINH, sinh, MATH, FLOATS)                      \
    X(NDE_STEP_COSH, cosh, MATH, FLOATS)                      \
    X(NDE_STEP_ASINH, asinh, MATH, FLOATS)                    \
    X(NDE_STEP_ACOSH, acosh, MATH, FLOATS)                    \
    X(NDE_STEP_ATANH, atanh, MATH, FLOATS)                    \
    X(NDE_STEP_ERF, erf, MATH, FLOATS)                        \
    X(NDE_STEP_ATAN2, atan2, MATH2, FLOATS)                   \
    X(NDE_STEP_HYPOT, hypot, MATH2, FLOATS)                   \
    X(NDE_STEP_GELU, gelu, SLOW, FLOATS)                      \
    X(NDE_STEP_SIGMOID, sigmoid, SLOW, FLOAT32)               \
    X(NDE_STEP_COPYSIGN, copysign, BINARY, FLOATS)            \
    X(NDE_STEP_NEXTAFTER, nextafter, BINARY, FLOATS)          \
    X(NDE_STEP_NEXT_FLOAT16, next_float16, BINARY, FLOAT32)   \
    X(NDE_STEP_NEXT_BFLOAT16, next_bfloat16, BINARY, FLOAT32) \
    X(NDE_STEP_BIT_AND, bit_and, BINARY, INTEGERS)            \
    X(NDE_STEP_BIT_OR, bit_or, BINARY, INTEGERS)              \
    X(NDE_STEP_BIT_XOR, bit_xor, BINARY, INTEGERS)            \
    X(NDE_STEP_SHIFT_LEFT, shift_left, BINARY, INTEGERS)      \
    X(NDE_STEP_SHIFT_RIGHT, shift_right, BINARY, INTEGERS)    \
    X(NDE_STEP_MULTIPLY_HIGH, multiply_high, BINARY, UINT64)  \
    X(NDE_STEP_PHILOX, philox, SLOW2, UINT64)                 \
    X(NDE_STEP_BOX_MULLER, box_muller, SLOW2, FLOATS)

#define NDE_STEP_CONSTANT_OF(constant, name, form, dtypes) constant,
typedef enum {
    NDE_STEP_LOAD,     /* an element of the operand numbered in[0] */
    NDE_STEP_CONSTANT,
    NDE_STEP_CAST,
    NDE_STEP_WHERE,    /* in[0] ? in[1] : in[2] */
    NDE_STEP_NORMALIZE, /* only in a normalizing map */
    NDE_STEP_REAL,     /* with the next two and a load, the only steps on complex values */
    NDE_STEP_IMAG,
    NDE_STEP_COMPLEX,  /* of a real and an imaginary part */
    NDE_FOR_STEPS(NDE_STEP_CONSTANT_OF)
    NDE_N_STEP_KINDS
} nde_step_kind;
/* clang-format on */

#endif

/* Short names for writing the formulas of complex functions. No formula branches: each computes every case, and
 * chooses. With its loads and casts, one must fit NDE_MAX_STEPS. */
#ifndef NDE_OPS_ELEMENTWISE_COMPLEX_STEPS_H
#define NDE_OPS_ELEMENTWISE_COMPLEX_STEPS_H

#include "ops/elementwise/complex.h"
#include "ops/elementwise/elementwise.h"

#include <math.h>

typedef nde_value_id value;

/* These expect the program to be called p. */
#define OF(step, x) nde_emit_unary(p, NDE_STEP_##step, x)
#define OF2(step, a, b) nde_emit_binary(p, NDE_STEP_##step, a, b)
#define WITH(step, x, number) nde_emit_with_number(p, NDE_STEP_##step, x, number)
#define NUMBER(number, like) nde_emit_number(p, number, nde_value_dtype(p, like))
#define WHERE(condition, a, b) nde_emit_where(p, condition, a, b)
#define ADD(a, b) OF2(ADD, a, b)
#define SUB(a, b) OF2(SUBTRACT, a, b)
#define MUL(a, b) OF2(MULTIPLY, a, b)
#define DIV(a, b) OF2(DIVIDE, a, b)
#define BOTH(a, b) OF2(MINIMUM, a, b)
#define EITHER(a, b) OF2(MAXIMUM, a, b)
#define ABOVE(x, number) OF2(LESS, NUMBER(number, x), x)
#define IS_NAN(x) OF2(NOT_EQUAL, x, x)
#define IS_INFINITE(x) WITH(EQUAL, OF(ABS, x), INFINITY)

static inline double by_precision(const nde_program *p, value x, double for_float32, double for_float64)
{
    return nde_value_dtype(p, x) == NDE_FLOAT32 ? for_float32 : for_float64;
}

/* Numbers above it are near overflow, and those below its reciprocal near the subnormals. */
static inline double huge_for(const nde_program *p, value x)
{
    return by_precision(p, x, 0x1p120, 0x1p1016);
}

/* A square, beside which 1 is lost. A subnormal times it is normal. */
static inline double large_for(const nde_program *p, value x)
{
    return by_precision(p, x, 0x1p30, 0x1p60);
}

/* exp of it does not overflow. */
static inline double exponent_limit_for(const nde_program *p, value x)
{
    return by_precision(p, x, 88, 709);
}

/* Defines the emitter of a function of one complex number, from an expression in p and z. */
#define DEFINE_EMITTER(name, parts)                                                                                    \
    nde_value_id nde_emit_complex_##name(const nde_application *call, nde_program *p, const nde_value_id *inputs)      \
    {                                                                                                                  \
        (void)call;                                                                                                    \
        const nde_parts z = nde_emit_parts(p, inputs[0]), result = (parts);                                            \
        return nde_emit_complex(p, result.re, result.im);                                                              \
    }

#endif

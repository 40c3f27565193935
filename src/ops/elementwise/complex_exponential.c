/* Complex exponentials and logarithms. */
#include "ops/elementwise/complex_steps.h"

/* exp(x) may overflow where its product with a sine does not, and then comes as two factors. */
static nde_parts exponential(nde_program *p, nde_parts z)
{
    const value one = NUMBER(1, z.re), is_large = ABOVE(z.re, exponent_limit_for(p, z.re));
    const value first = OF(EXP, WHERE(is_large, WITH(MULTIPLY, z.re, 0.5), z.re)), second = WHERE(is_large, first, one);
    /* The size may be known where the angle is not. */
    const value cosine = OF(COS, z.im), lacks_angle = BOTH(IS_NAN(cosine), IS_INFINITE(z.re));
    const value re = MUL(MUL(first, WHERE(lacks_angle, one, cosine)), second);
    const value is_real = EITHER(WITH(EQUAL, z.im, 0), BOTH(lacks_angle, WITH(LESS, z.re, 0)));
    const value im = MUL(MUL(first, OF(SIN, z.im)), second);
    return (nde_parts){re, WHERE(is_real, OF2(COPYSIGN, NUMBER(0, im), z.im), im)};
}

DEFINE_EMITTER(exp, exponential(p, z))

/* exp(x) cos(y) - 1 is expm1(x) cos(y) - 2 sin(y / 2)^2. Adding 0 makes a zero positive. */
static nde_parts exponential_less_one(nde_program *p, nde_parts z)
{
    const nde_parts whole = exponential(p, z);
    const value sine = OF(SIN, WITH(MULTIPLY, z.im, 0.5));
    const value near = SUB(MUL(OF(EXPM1, z.re), OF(COS, z.im)), MUL(ADD(sine, sine), sine));
    return (nde_parts){WHERE(WITH(LESS, OF(ABS, z.re), 1), WITH(ADD, near, 0), WITH(SUBTRACT, whole.re, 1)), whole.im};
}

DEFINE_EMITTER(expm1, exponential_less_one(p, z))

/* `excess` is x - 1. Near 1 the real part is log1p(|z|^2 - 1) / 2. */
static nde_parts logarithm(nde_program *p, nde_parts z, value excess)
{
    const value y = OF(ABS, z.im), larger = OF2(MAXIMUM, OF(ABS, z.re), y);
    const double large = large_for(p, y);
    const value is_huge = ABOVE(larger, huge_for(p, y)), is_tiny = WITH(LESS, larger, 1 / huge_for(p, y));
    const value scale = WHERE(is_huge, NUMBER(0.5, y), WHERE(is_tiny, NUMBER(large, y), NUMBER(1, y)));
    const value shift = WHERE(is_huge, NUMBER(M_LN2, y), WHERE(is_tiny, NUMBER(-log(large), y), NUMBER(0, y)));
    const value far = ADD(OF(LOG, OF2(HYPOT, MUL(z.re, scale), MUL(y, scale))), shift);
    const value near = WITH(MULTIPLY, OF(LOG1P, ADD(MUL(excess, WITH(ADD, z.re, 1)), MUL(y, y))), 0.5);
    const value re = WHERE(WITH(LESS, OF2(MAXIMUM, OF(ABS, excess), y), 0.5), near, far);
    return (nde_parts){re, OF2(ATAN2, z.im, z.re)};
}

static nde_parts natural_logarithm(nde_program *p, nde_parts z)
{
    return logarithm(p, z, WITH(SUBTRACT, z.re, 1));
}

static nde_parts over(nde_program *p, nde_parts z, double divisor)
{
    return (nde_parts){WITH(DIVIDE, z.re, divisor), WITH(DIVIDE, z.im, divisor)};
}

DEFINE_EMITTER(log, natural_logarithm(p, z))
DEFINE_EMITTER(log2, over(p, natural_logarithm(p, z), M_LN2))
DEFINE_EMITTER(log10, over(p, natural_logarithm(p, z), M_LN10))
DEFINE_EMITTER(log1p, logarithm(p, (nde_parts){WITH(ADD, z.re, 1), z.im}, z.re))

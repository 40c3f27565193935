/* Complex circular and hyperbolic functions. Swapping the parts, before and after, turns an odd one into its twin. */
#include "ops/elementwise/complex_steps.h"

static nde_parts swapped(nde_parts z)
{
    return (nde_parts){z.im, z.re};
}

/* ---- sinh, cosh and tanh ---- */

/* cosh(x) is cosh * rest, and sinh(x) is sinh * rest, so that a product with a sine does not overflow early. */
typedef struct factors {
    value cosh, sinh, rest, cos, sin;
} factors;

static factors factors_of(nde_program *p, nde_parts z)
{
    const value one = NUMBER(1, z.re), is_large = ABOVE(OF(ABS, z.re), exponent_limit_for(p, z.re));
    const value x = WHERE(is_large, WITH(MULTIPLY, z.re, 0.5), z.re), cosine = OF(COS, z.im);
    factors f = {.cosh = OF(COSH, x)};
    f.sinh = OF(SINH, x);
    f.rest = WHERE(is_large, ADD(f.cosh, f.cosh), one);
    f.cos = WHERE(BOTH(IS_NAN(cosine), IS_INFINITE(z.re)), one, cosine);
    f.sin = OF(SIN, z.im);
    return f;
}

/* a * b * rest, where a zero outweighs an infinity or NaN. */
static value product(nde_program *p, value a, value b, value rest)
{
    const value zero = NUMBER(0, a), signed_zero = MUL(OF2(COPYSIGN, zero, a), OF2(COPYSIGN, zero, b));
    return WHERE(EITHER(OF2(EQUAL, a, zero), OF2(EQUAL, b, zero)), signed_zero, MUL(MUL(a, b), rest));
}

static nde_parts hyperbolic_sine(nde_program *p, nde_parts z)
{
    const factors f = factors_of(p, z);
    const value re = product(p, f.sinh, f.cos, f.rest);
    return (nde_parts){re, product(p, f.cosh, f.sin, f.rest)};
}

static nde_parts hyperbolic_cosine(nde_program *p, nde_parts z)
{
    const factors f = factors_of(p, z);
    const value re = MUL(MUL(f.cosh, f.cos), f.rest);
    return (nde_parts){re, product(p, f.sinh, f.sin, f.rest)};
}

/* Kahan's form. From `limit` on, the real part is 1 and the imaginary falls as exp(-2 |x|). */
static nde_parts hyperbolic_tangent(nde_program *p, nde_parts z)
{
    const double limit = by_precision(p, z.re, 11, 22);
    const value x = OF(ABS, z.re), held = WITH(MINIMUM, x, limit), s = OF(SINH, held), t = OF(TAN, z.im);
    const value secant2 = WITH(ADD, MUL(t, t), 1), divisor = WITH(ADD, MUL(secant2, MUL(s, s)), 1);
    const value re = DIV(MUL(MUL(secant2, s), OF(SQRT, WITH(ADD, MUL(s, s), 1))), divisor);
    const value im = MUL(DIV(t, divisor), OF(EXP, WITH(MULTIPLY, SUB(held, x), 2)));
    const value is_infinite = WITH(EQUAL, x, INFINITY);
    const value is_one = EITHER(is_infinite, BOTH(ABOVE(x, limit), OF2(EQUAL, t, t)));
    const value size = WHERE(is_one, NUMBER(1, x), WHERE(WITH(EQUAL, x, 0), x, re));
    const value is_real = EITHER(is_infinite, WITH(EQUAL, z.im, 0));
    return (nde_parts){OF2(COPYSIGN, size, z.re), WHERE(is_real, OF2(COPYSIGN, NUMBER(0, x), z.im), im)};
}

DEFINE_EMITTER(sinh, hyperbolic_sine(p, z))
DEFINE_EMITTER(cosh, hyperbolic_cosine(p, z))
DEFINE_EMITTER(tanh, hyperbolic_tangent(p, z))
DEFINE_EMITTER(sin, swapped(hyperbolic_sine(p, swapped(z))))
DEFINE_EMITTER(cos, hyperbolic_cosine(p, (nde_parts){OF(NEGATIVE, z.im), z.re}))
DEFINE_EMITTER(tan, swapped(hyperbolic_tangent(p, swapped(z))))

/* ---- The inverses of the sines and cosines ---- */

/* With A the mean distance from z to 1 and -1, asin(z) is asin(x / A) + i acosh(A). */
typedef struct ellipse {
    value leg;    /* sqrt(A^2 - x^2), which with x makes that angle */
    value spread; /* acosh(A) */
} ellipse;

/* A exceeds max(|x|, 1) by gap^2, which is found without cancelling. A - 1 and A - |x| are that, and that plus
 * ||x| - 1|. Their roots are kept, since they underflow later. Far out, A is |z|. */
static ellipse ellipse_through(nde_program *p, nde_parts z)
{
    const value x = OF(ABS, z.re), y = OF(ABS, z.im), one = NUMBER(1, x), half = NUMBER(0.5, x);
    const value far = ADD(x, one), near = OF(ABS, SUB(x, one));
    const value to_far = OF2(HYPOT, far, y), to_near = OF2(HYPOT, near, y);
    const value shares = ADD(DIV(y, ADD(to_far, far)), DIV(y, ADD(to_near, near)));
    const value gap = WHERE(WITH(EQUAL, y, 0), y, MUL(OF(SQRT, y), OF(SQRT, MUL(shares, half))));
    const value wider = OF2(HYPOT, gap, OF(SQRT, near)), is_inside = OF2(LESS, x, one);
    const value half_spread = OF(ASINH, WITH(MULTIPLY, WHERE(is_inside, gap, wider), M_SQRT1_2));
    const value leg = MUL(WHERE(is_inside, wider, gap), OF(SQRT, ADD(MUL(ADD(to_far, to_near), half), x)));

    const value is_far = ABOVE(to_far, large_for(p, x));
    const value far_spread = WITH(ADD, OF(LOG, OF2(HYPOT, MUL(x, half), MUL(y, half))), 2 * M_LN2);
    const value spread = WHERE(is_far, far_spread, ADD(half_spread, half_spread));
    return (ellipse){WHERE(WITH(EQUAL, x, 0), one, WHERE(is_far, y, leg)), spread};
}

static nde_parts inverse_sine(nde_program *p, nde_parts z)
{
    const ellipse e = ellipse_through(p, z);
    return (nde_parts){OF2(ATAN2, z.re, e.leg), OF2(COPYSIGN, e.spread, z.im)};
}

static nde_parts inverse_cosine(nde_program *p, nde_parts z)
{
    const ellipse e = ellipse_through(p, z);
    return (nde_parts){OF2(ATAN2, e.leg, z.re), OF(NEGATIVE, OF2(COPYSIGN, e.spread, z.im))};
}

static nde_parts inverse_hyperbolic_cosine(nde_program *p, nde_parts z)
{
    const ellipse e = ellipse_through(p, z);
    return (nde_parts){e.spread, OF2(COPYSIGN, OF2(ATAN2, e.leg, z.re), z.im)};
}

DEFINE_EMITTER(asin, inverse_sine(p, z))
DEFINE_EMITTER(acos, inverse_cosine(p, z))
DEFINE_EMITTER(asinh, swapped(inverse_sine(p, swapped(z))))
DEFINE_EMITTER(acosh, inverse_hyperbolic_cosine(p, z))

/* ---- The inverse tangents ---- */

/* log((1 + z) / (1 - z)) / 2. Its real part is log1p(4 x / |1 - z|^2) / 4, whose argument overflows next to 1. */
static nde_parts inverse_hyperbolic_tangent(nde_program *p, nde_parts z)
{
    const value x = OF(ABS, z.re), near = SUB(NUMBER(1, x), x);
    const value radius = OF2(HYPOT, WITH(MULTIPLY, near, 0.5), WITH(MULTIPLY, z.im, 0.5));
    const value usual = WITH(MULTIPLY, OF(LOG1P, DIV(DIV(x, radius), radius)), 0.25);
    const value at_pole = WITH(MULTIPLY, SUB(NUMBER(M_LN2, x), OF(LOG, OF(ABS, z.im))), 0.5);
    const value size = WHERE(WITH(LESS, radius, 1 / large_for(p, x)), at_pole, usual);
    const value re = WHERE(EITHER(WITH(EQUAL, radius, INFINITY), WITH(EQUAL, x, 0)), NUMBER(0, x), size);
    const value across = WITH(MULTIPLY, SUB(MUL(near, WITH(ADD, x, 1)), MUL(z.im, z.im)), 0.5);
    const value angle = WHERE(IS_INFINITE(z.im), OF2(COPYSIGN, NUMBER(M_PI, x), z.im), OF2(ATAN2, z.im, across));
    return (nde_parts){OF2(COPYSIGN, re, z.re), WITH(MULTIPLY, angle, 0.5)};
}

DEFINE_EMITTER(atanh, inverse_hyperbolic_tangent(p, z))
DEFINE_EMITTER(atan, swapped(inverse_hyperbolic_tangent(p, swapped(z))))

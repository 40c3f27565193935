/* Complex arithmetic. A real operand has no imaginary part, not a zero one, so 2 * (inf + 1i) makes no NaN. */
#include "ops/elementwise/complex_steps.h"

static bool is_real(const nde_program *p, value x)
{
    return !nde_is_complex(nde_value_dtype(p, x));
}

static bool is_unsplit(const nde_program *p, value x)
{
    return !is_real(p, x) && p->steps[x].kind != NDE_STEP_COMPLEX;
}

nde_value_id nde_emit_on_parts(const nde_application *call, nde_program *p, const nde_value_id *inputs)
{
    const nde_step_kind step = call->op->step;
    if ((step == NDE_STEP_ADD || step == NDE_STEP_SUBTRACT) && is_unsplit(p, inputs[0]) && is_unsplit(p, inputs[1]))
        return nde_emit_binary(p, step, inputs[0], inputs[1]);
    const nde_parts z = nde_emit_parts(p, inputs[0]);
    if (call->n_inputs == 1)
        return nde_emit_complex(p, nde_emit_unary(p, step, z.re), nde_emit_unary(p, step, z.im));
    const nde_parts w = nde_emit_parts(p, inputs[1]);
    const value re = nde_emit_binary(p, step, z.re, w.re);
    if (call->dtype == NDE_BOOL)
        return nde_emit_binary(p, step == NDE_STEP_EQUAL ? NDE_STEP_MINIMUM : NDE_STEP_MAXIMUM, re,
                               nde_emit_binary(p, step, z.im, w.im));
    if (is_real(p, inputs[0]))
        return nde_emit_complex(p, re, step == NDE_STEP_SUBTRACT ? OF(NEGATIVE, w.im) : w.im);
    return nde_emit_complex(p, re, is_real(p, inputs[1]) ? z.im : nde_emit_binary(p, step, z.im, w.im));
}

/* With one input, its square. */
nde_value_id nde_emit_complex_multiply(const nde_application *call, nde_program *p, const nde_value_id *inputs)
{
    const value a = inputs[0], b = inputs[call->n_inputs - 1];
    const nde_parts z = nde_emit_parts(p, a), w = nde_emit_parts(p, b);
    const value first = MUL(z.re, w.re);
    if (is_real(p, a) || is_real(p, b))
        return nde_emit_complex(p, first, is_real(p, a) ? MUL(a, w.im) : MUL(z.im, b));
    const value re = SUB(first, MUL(z.im, w.im)), cross = MUL(z.re, w.im);
    return nde_emit_complex(p, re, ADD(cross, MUL(z.im, w.re)));
}

static value larger_part(nde_program *p, nde_parts z)
{
    return OF2(MAXIMUM, OF(ABS, z.re), OF(ABS, z.im));
}

/* A power of 2 for both sides of a quotient, which keeps its sums from overflowing and its products normal. */
static value scale_for_quotient(nde_program *p, nde_parts z, nde_parts w)
{
    const value below = larger_part(p, w), largest = OF2(MAXIMUM, larger_part(p, z), below);
    const value up = WHERE(WITH(LESS, largest, 1), NUMBER(large_for(p, below), below), NUMBER(1, below));
    return WHERE(BOTH(ABOVE(largest, huge_for(p, below)), ABOVE(below, 0.5)), NUMBER(0.5, below), up);
}

/* Smith's method: both sides are divided by the divisor's larger part. */
static nde_parts quotient(nde_program *p, nde_parts z, nde_parts w)
{
    const value scale = scale_for_quotient(p, z, w), is_steep = OF2(LESS, OF(ABS, w.re), OF(ABS, w.im));
    const value larger = WHERE(is_steep, w.im, w.re), lesser = WHERE(is_steep, w.re, w.im);
    const value ratio = WHERE(WITH(EQUAL, lesser, 0), lesser, DIV(lesser, larger));
    const value divisor = ADD(MUL(larger, scale), MUL(MUL(lesser, scale), ratio));
    const value one = NUMBER(1, ratio), c = WHERE(is_steep, ratio, one), d = WHERE(is_steep, one, ratio);
    const value a = MUL(z.re, scale), b = MUL(z.im, scale);
    const value re = DIV(ADD(MUL(a, c), MUL(b, d)), divisor);
    return (nde_parts){re, DIV(SUB(MUL(b, c), MUL(a, d)), divisor)};
}

nde_value_id nde_emit_complex_divide(const nde_application *call, nde_program *p, const nde_value_id *inputs)
{
    (void)call;
    const nde_parts z = nde_emit_parts(p, inputs[0]), w = nde_emit_parts(p, inputs[1]);
    if (is_real(p, inputs[1]))
        return nde_emit_complex(p, DIV(z.re, w.re), DIV(z.im, w.re));
    const nde_parts result = quotient(p, z, w);
    return nde_emit_complex(p, result.re, result.im);
}

DEFINE_EMITTER(reciprocal, quotient(p, nde_emit_parts(p, NUMBER(1, z.re)), z))

DEFINE_EMITTER(conj, ((nde_parts){z.re, OF(NEGATIVE, z.im)}))

nde_value_id nde_emit_complex_real(const nde_application *call, nde_program *p, const nde_value_id *inputs)
{
    (void)call;
    return nde_emit_parts(p, inputs[0]).re;
}

nde_value_id nde_emit_complex_imag(const nde_application *call, nde_program *p, const nde_value_id *inputs)
{
    (void)call;
    return nde_emit_parts(p, inputs[0]).im;
}

nde_value_id nde_emit_complex_abs(const nde_application *call, nde_program *p, const nde_value_id *inputs)
{
    (void)call;
    const nde_parts z = nde_emit_parts(p, inputs[0]);
    return OF2(HYPOT, z.re, z.im);
}

/* An infinity over itself is 1 here. */
static value share_of(nde_program *p, value part, value larger)
{
    return WHERE(OF2(EQUAL, OF(ABS, part), larger), OF(SIGN, part), DIV(part, larger));
}

static nde_parts direction(nde_program *p, nde_parts z)
{
    const value larger = larger_part(p, z), x = share_of(p, z.re, larger), y = share_of(p, z.im, larger);
    const value length = WITH(MAXIMUM, OF(SQRT, ADD(MUL(x, x), MUL(y, y))), 1);
    return (nde_parts){DIV(x, length), DIV(y, length)};
}

DEFINE_EMITTER(sign, direction(p, z))

/* The root's larger part is sqrt((|x| + |z|) / 2), which never cancels. The other follows from 2 re im = y. */
static nde_parts square_root(nde_program *p, nde_parts z)
{
    const value x = OF(ABS, z.re), y = OF(ABS, z.im), is_small = WITH(LESS, larger_part(p, z), 1);
    const value shrink = WHERE(is_small, NUMBER(1 / sqrt(large_for(p, x)), x), NUMBER(2, x));
    const value scale = WHERE(is_small, NUMBER(large_for(p, x) / 2, x), NUMBER(0.125, x));
    const value scaled = MUL(x, scale), sum = ADD(scaled, OF2(HYPOT, scaled, MUL(y, scale)));
    const value is_infinite = WITH(EQUAL, y, INFINITY), larger = WHERE(is_infinite, y, MUL(OF(SQRT, sum), shrink));
    const value lesser = WHERE(EITHER(is_infinite, WITH(EQUAL, larger, 0)), y, DIV(y, ADD(larger, larger)));
    const value is_left = WITH(LESS, z.re, 0), re = WHERE(is_left, lesser, larger);
    return (nde_parts){re, OF2(COPYSIGN, WHERE(is_left, larger, lesser), z.im)};
}

DEFINE_EMITTER(sqrt, square_root(p, z))

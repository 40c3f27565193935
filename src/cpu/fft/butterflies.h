/* The passes of a transform by decimation in time. */
#ifndef NDE_CPU_FFT_BUTTERFLIES_H
#define NDE_CPU_FFT_BUTTERFLIES_H

#include "cpu/fft/points.h"

typedef struct butterfly {
    point *x;
    int64_t span;
    const real *twiddles;
    bool is_twiddled;
} butterfly;

NDE_INLINE point input(butterfly b, int64_t i)
{
    const point z = get(b.x + i * b.span);
    return b.is_twiddled && i > 0 ? times(z, factor_at(b.twiddles, i - 1)) : z;
}

NDE_INLINE void output(butterfly b, int64_t i, point z)
{
    put(b.x + i * b.span, z);
}

NDE_INLINE void radix_2(butterfly b)
{
    const point even = input(b, 0), odd = input(b, 1);
    output(b, 0, plus(even, odd));
    output(b, 1, minus(even, odd));
}

/* The transform of four inputs, `step` apart. */
NDE_INLINE void four_of(point *y, butterfly b, int64_t first, int64_t step)
{
    const point x0 = input(b, first), x2 = input(b, first + 2 * step);
    const point even_sum = plus(x0, x2), even_difference = minus(x0, x2);
    const point x1 = input(b, first + step), x3 = input(b, first + 3 * step);
    const point odd_sum = plus(x1, x3), odd_difference = minus(x1, x3);
    y[0] = plus(even_sum, odd_sum);
    y[2] = minus(even_sum, odd_sum);
    y[1] = minus_i(even_difference, odd_difference);
    y[3] = plus_i(even_difference, odd_difference);
}

NDE_INLINE void radix_4(butterfly b)
{
    point y[4];
    four_of(y, b, 0, 1);
    UNROLLED for (int i = 0; i < 4; i++) output(b, i, y[i]);
}

NDE_INLINE void radix_8(butterfly b)
{
    const vector half_root = spread((real)0.70710678118654752440);
    point even[4], odd[4];
    four_of(odd, b, 1, 2);
    const point first = minus_i(odd[1], odd[1]), third = plus_i(odd[3], odd[3]);
    four_of(even, b, 0, 2);
    output(b, 0, plus(even[0], odd[0]));
    output(b, 4, minus(even[0], odd[0]));
    output(b, 2, minus_i(even[2], odd[2]));
    output(b, 6, plus_i(even[2], odd[2]));
    output(b, 1, add_scaled(even[1], first, half_root));
    output(b, 5, add_scaled(even[1], first, -half_root));
    output(b, 3, add_scaled(even[3], third, -half_root));
    output(b, 7, add_scaled(even[3], third, half_root));
}

/* An output and its mirror image share their products: the cosines with the sums of mirrored inputs, and the sines with
 * their differences. */
NDE_INLINE void small_odd_radix(butterfly b, int64_t radix, const real *roots)
{
    point sums[4], differences[4], total = input(b, 0);
    const point first = total;
    UNROLLED for (int64_t i = 1; i <= radix / 2; i++)
    {
        const point low = input(b, i), high = input(b, radix - i);
        sums[i] = plus(low, high);
        differences[i] = minus(low, high);
        total = plus(total, sums[i]);
    }
    output(b, 0, total);
    UNROLLED for (int64_t k = 1; k <= radix / 2; k++)
    {
        point root = factor_at(roots, k);
        point even = add_scaled(first, sums[1], root.re);
        point odd = {differences[1].re * root.im, differences[1].im * root.im};
        UNROLLED for (int64_t i = 2; i <= radix / 2; i++)
        {
            root = factor_at(roots, i * k % radix);
            even = add_scaled(even, sums[i], root.re);
            odd = add_scaled(odd, differences[i], root.im);
        }
        output(b, k, plus_i(even, odd));
        output(b, radix - k, minus_i(even, odd));
    }
}

/* The same for two outputs at a time, to hide the latency of the sums. */
static NDE_ONE_COPY void any_odd_radix(point *x, int64_t span, const real *twiddles, int64_t radix, const real *roots)
{
    const butterfly b = {x, span, twiddles, twiddles != NULL};
    point sums[NDE_LARGEST_RADIX / 2 + 1], differences[NDE_LARGEST_RADIX / 2 + 1], total = input(b, 0);
    const point first = total;
    NDE_ROLLED for (int64_t i = 1; i <= radix / 2; i++)
    {
        const point low = input(b, i), high = input(b, radix - i);
        put(sums + i, plus(low, high));
        put(differences + i, minus(low, high));
        total = plus(total, plus(low, high));
    }
    output(b, 0, total);
    for (int64_t k = 1; k <= radix / 2; k += 2) {
        point even[2] = {first, first}, odd[2] = {{{0}, {0}}, {{0}, {0}}};
        int64_t powers[2] = {k, k + 1};
        NDE_ROLLED for (int64_t i = 1; i <= radix / 2; i++)
        {
            UNROLLED for (int way = 0; way < 2; way++)
            {
                const point root = factor_at(roots, powers[way]);
                even[way] = add_scaled(even[way], get(sums + i), root.re);
                odd[way] = add_scaled(odd[way], get(differences + i), root.im);
                powers[way] += k + way;
                powers[way] -= powers[way] >= radix ? radix : 0;
            }
        }
        UNROLLED for (int way = 0; way < 2; way++)
        {
            output(b, k + way, plus_i(even[way], odd[way]));
            output(b, radix - k - way, minus_i(even[way], odd[way]));
        }
    }
}

NDE_INLINE void one_butterfly(butterfly b, int64_t radix, const real *roots)
{
    if (radix == 2)
        radix_2(b);
    else if (radix == 4)
        radix_4(b);
    else if (radix == 8)
        radix_8(b);
    else
        small_odd_radix(b, radix, roots);
}

NDE_INLINE void pass_of(point *x, const nde_fft_pass *pass, int64_t points, int64_t radix)
{
    const int64_t span = pass->span;
    const real *roots = pass->roots, *first_twiddles = pass->twiddles;
    for (const point *end = x + points; x < end; x += radix * span) {
        one_butterfly((butterfly){x, span, NULL, false}, radix, roots);
        const real *twiddles = first_twiddles;
        for (int64_t i = 1; i < span; i++, twiddles += 2 * (radix - 1))
            one_butterfly((butterfly){x + i, span, twiddles, true}, radix, roots);
    }
}

static void any_odd_pass(point *x, const nde_fft_pass *pass, int64_t points)
{
    const int64_t radix = pass->radix, span = pass->span;
    const real *twiddles = pass->twiddles;
    for (const point *end = x + points; x < end; x += radix * span)
        for (int64_t i = 0; i < span; i++)
            any_odd_radix(x + i, span, i ? twiddles + 2 * (radix - 1) * (i - 1) : NULL, radix, pass->roots);
}

static void run_pass(void *x, const nde_fft_pass *pass, int64_t points)
{
    switch (pass->radix) {
    case 2:
        pass_of(x, pass, points, 2);
        break;
    case 3:
        pass_of(x, pass, points, 3);
        break;
    case 4:
        pass_of(x, pass, points, 4);
        break;
    case 5:
        pass_of(x, pass, points, 5);
        break;
    case 7:
        pass_of(x, pass, points, 7);
        break;
    case 8:
        pass_of(x, pass, points, 8);
        break;
    default:
        any_odd_pass(x, pass, points);
    }
}

static void place(void *to, const int32_t *order, const void *from, const void *factors, int64_t points)
{
    const point *x = from;
    for (int64_t i = 0; i < points; i++)
        put((point *)to + order[i], factors ? times(get(x + i), factor_at(factors, i)) : get(x + i));
}

static void filter(void *to, const int32_t *order, const void *from, const void *factors, int64_t points)
{
    for (int64_t i = 0; i < points; i++) {
        const point z = times(get((const point *)from + i), get((const point *)factors + i));
        put((point *)to + order[i], (point){z.re, -z.im});
    }
}

static void add_points(void *to, const void *a, const void *b)
{
    put(to, plus(get(a), get(b)));
}

#endif

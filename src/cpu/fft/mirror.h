/* An even number of reals is transformed as half as many complex numbers. This tells the two halves apart again. */
#ifndef NDE_CPU_FFT_MIRROR_H
#define NDE_CPU_FFT_MIRROR_H

#include "cpu/fft/points.h"

NDE_INLINE void mirror_pair(point *low, point *high, point twiddle, vector sign_in, vector sign_out)
{
    const point a = {low->re, low->im * sign_in}, b = {high->re, high->im * -sign_in};
    const point sum = plus(a, b), turned = times(minus(a, b), twiddle);
    *low = (point){sum.re + turned.re, multiply_add(sum.im + turned.im, sign_out, (vector){0})};
    *high = (point){sum.re - turned.re, multiply_add(turned.im - sum.im, sign_out, (vector){0})};
}

/* The two ends of the spectrum are real, and share the first point of the pairs' transform. */
NDE_INLINE void mirror_ends(point *first, point *last, bool to_spectrum)
{
    const point z = *first;
    if (to_spectrum) {
        *first = (point){2 * (z.re + z.im), {0}};
        *last = (point){2 * (z.re - z.im), {0}};
    } else {
        *first = (point){z.re + last->re, last->re - z.re};
    }
}

static void mirror_block(void *to, const int32_t *order, const void *from, const nde_mirroring *how)
{
    const vector sign_in = spread((real)how->sign_in), sign_out = spread((real)how->sign_out);
    const int64_t n = how->points;
    const real *twiddles = how->twiddles;
    const point *x = from;
    point *y = to, low = get(x), high = get(how->to_spectrum ? x : x + n);
    mirror_ends(&low, &high, how->to_spectrum);
    put(y, low);
    if (how->to_spectrum)
        put(y + n, high);
    for (int64_t k = 1; k <= n / 2; k++) {
        low = get(x + k);
        high = get(x + n - k);
        mirror_pair(&low, &high, factor_at(twiddles, k), sign_in, sign_out);
        put(y + place_of(order, k), low);
        put(y + place_of(order, n - k), high);
    }
}

static void mirror_line(void *to, const void *from, const nde_mirroring *how, int64_t first, int64_t end)
{
    const vector sign_in = spread((real)how->sign_in), sign_out = spread((real)how->sign_out);
    const int64_t n = how->points, stop = nde_lesser(1 + end * LANES, n / 2 + 1);
    const real *twiddles = how->twiddles;
    if (first == 0) {
        point low = load_complex(from, 0, 2), high = load_complex(from, how->to_spectrum ? 0 : 2 * n, 2);
        mirror_ends(&low, &high, how->to_spectrum);
        store_complex(to, 0, low, 2);
        store_complex(to, 2 * n, high, how->to_spectrum ? 2 : 0);
    }
    int64_t k = 1 + first * LANES;
    for (; k + LANES <= stop; k += LANES) {
        const int64_t back = 2 * (n - k - LANES + 1);
        point low = load_complex(from, 2 * k, 2 * LANES), high = load_complex(from, back, 2 * LANES);
        high = (point){reversed(high.re), reversed(high.im)};
        mirror_pair(&low, &high, load_complex(twiddles, 2 * k, 2 * LANES), sign_in, sign_out);
        store_complex(to, 2 * k, low, 2 * LANES);
        store_complex(to, back, (point){reversed(high.re), reversed(high.im)}, 2 * LANES);
    }
    NDE_ROLLED for (; k < stop; k++)
    {
        point low = factor_at(from, k), high = factor_at(from, n - k);
        mirror_pair(&low, &high, factor_at(twiddles, k), sign_in, sign_out);
        store_complex(to, 2 * k, low, 2);
        store_complex(to, 2 * (n - k), high, 2);
    }
}

static void reflect(void *matrix, int64_t rows, int64_t columns, int64_t first, int64_t end)
{
    real *x = matrix;
    const int64_t width = 2 * columns;
    for (; columns == 1 && first + LANES <= end; first += LANES) {
        const point z = load_complex(x, 2 * first, 2 * LANES);
        store_complex(x, 2 * (rows - first - LANES + 1), (point){reversed(z.re), 0 - reversed(z.im)}, 2 * LANES);
    }
    for (; first < end; first++) {
        const real *from = x + first * width;
        real *to = x + (rows - first) * width;
        NDE_INDEPENDENT for (int64_t i = 0; i < width; i += 2)
        {
            to[i] = from[i];
            to[i + 1] = 0 - from[i + 1];
        }
    }
}

#endif

/* Arithmetic on points, and their way to and from memory. The includer defines REAL_BYTES as 4 or 8. */
#ifndef NDE_CPU_FFT_POINTS_H
#define NDE_CPU_FFT_POINTS_H

#include "base/integers.h"
#include "cpu/fft/loops.h"
#include "cpu/simd/vectors.h"

#if REAL_BYTES == 4
typedef float real;
typedef vector_f32 vector;
#define TYPED(name) name##_f32
#define INTRINSIC(name) _mm256_##name##_ps
#else
typedef double real;
typedef vector_f64 vector;
#define TYPED(name) name##_f64
#define INTRINSIC(name) _mm256_##name##_pd
#endif

#define LANES ((int64_t)TYPED(LANES))
#define UNROLLED _Pragma("GCC unroll 8")

typedef struct __attribute__((may_alias)) point {
    vector re, im;
} point;

NDE_INLINE vector spread(real value)
{
    return TYPED(spread)(value);
}

NDE_INLINE vector multiply_add(vector a, vector b, vector c)
{
    return TYPED(multiply_add)(a, b, c);
}

NDE_INLINE point plus(point a, point b)
{
    return (point){a.re + b.re, a.im + b.im};
}

NDE_INLINE point minus(point a, point b)
{
    return (point){a.re - b.re, a.im - b.im};
}

/* a + i b */
NDE_INLINE point plus_i(point a, point b)
{
    return (point){a.re - b.im, a.im + b.re};
}

NDE_INLINE point minus_i(point a, point b)
{
    return (point){a.re + b.im, a.im - b.re};
}

NDE_INLINE point times(point a, point b)
{
    return (point){multiply_add(-a.im, b.im, a.re * b.re), multiply_add(a.im, b.re, a.re * b.im)};
}

NDE_INLINE point add_scaled(point sum, point a, vector factor)
{
    return (point){multiply_add(a.re, factor, sum.re), multiply_add(a.im, factor, sum.im)};
}

/* One complex number of a table, in every lane. */
NDE_INLINE point factor_at(const real *factors, int64_t i)
{
    return (point){spread(factors[2 * i]), spread(factors[2 * i + 1])};
}

/* Copying the struct whole, gcc would move 16 bytes at a time. */
NDE_INLINE void put(point *to, point z)
{
    to->re = z.re;
    to->im = z.im;
}

NDE_INLINE point get(const point *from)
{
    return (point){from->re, from->im};
}

NDE_INLINE int64_t place_of(const int32_t *order, int64_t i)
{
    return order ? order[i] : i;
}

/* The vector at x[at], with zeros past its first `count` lanes, which may be any number. */
NDE_INLINE vector load_some(const real *x, int64_t at, int64_t count)
{
    if (__builtin_expect(count >= LANES, 1))
        return TYPED(load)(x + at);
    vector v = {0};
#ifdef __AVX2__
    static const int32_t masks[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
    if (count > 0)
        v = INTRINSIC(maskload)(x + at, _mm256_loadu_si256((const __m256i *)(masks + 8 - count * (REAL_BYTES / 4))));
#else
    NDE_ROLLED for (int64_t i = 0; i < count; i++) v[i] = x[at + i];
#endif
    return v;
}

NDE_INLINE void store_some(real *x, int64_t at, vector v, int64_t count)
{
    if (__builtin_expect(count >= LANES, 1)) {
        TYPED(store)(x + at, v);
        return;
    }
    real lanes[LANES];
    TYPED(store)(lanes, v);
    NDE_ROLLED for (int64_t i = 0; i < count; i++)
    {
        x[at + i] = lanes[i];
        NDE_STAY_SCALAR();
    }
}

#ifdef __AVX2__
NDE_INLINE point exchange_halves(vector a, vector b)
{
    return (point){INTRINSIC(permute2f128)(a, b, 0x20), INTRINSIC(permute2f128)(a, b, 0x31)};
}

NDE_INLINE point unzip(vector low, vector high)
{
    const point z = exchange_halves(low, high);
#if REAL_BYTES == 4
    return (point){_mm256_shuffle_ps(z.re, z.im, 0x88), _mm256_shuffle_ps(z.re, z.im, 0xdd)};
#else
    return (point){_mm256_unpacklo_pd(z.re, z.im), _mm256_unpackhi_pd(z.re, z.im)};
#endif
}

NDE_INLINE point zip(vector a, vector b)
{
    return exchange_halves(INTRINSIC(unpacklo)(a, b), INTRINSIC(unpackhi)(a, b));
}

NDE_INLINE void transpose(vector *v)
{
    vector t[LANES];
#if REAL_BYTES == 4
    UNROLLED for (int i = 0; i < LANES; i += 4)
    {
        const vector a = _mm256_unpacklo_ps(v[i], v[i + 1]), b = _mm256_unpacklo_ps(v[i + 2], v[i + 3]);
        const vector c = _mm256_unpackhi_ps(v[i], v[i + 1]), d = _mm256_unpackhi_ps(v[i + 2], v[i + 3]);
        t[i] = _mm256_shuffle_ps(a, b, 0x44);
        t[i + 1] = _mm256_shuffle_ps(a, b, 0xee);
        t[i + 2] = _mm256_shuffle_ps(c, d, 0x44);
        t[i + 3] = _mm256_shuffle_ps(c, d, 0xee);
    }
#else
    UNROLLED for (int i = 0; i < LANES; i += 2)
    {
        t[i] = _mm256_unpacklo_pd(v[i], v[i + 1]);
        t[i + 1] = _mm256_unpackhi_pd(v[i], v[i + 1]);
    }
#endif
    UNROLLED for (int i = 0; i < LANES / 2; i++)
    {
        const point z = exchange_halves(t[i], t[i + LANES / 2]);
        v[i] = z.re;
        v[i + LANES / 2] = z.im;
    }
}
#else
NDE_INLINE point unzip(vector low, vector high)
{
#if REAL_BYTES == 4
    return (point){{low[0], low[2], high[0], high[2]}, {low[1], low[3], high[1], high[3]}};
#else
    return (point){{low[0], high[0]}, {low[1], high[1]}};
#endif
}

NDE_INLINE point zip(vector a, vector b)
{
#if REAL_BYTES == 4
    return (point){{a[0], b[0], a[1], b[1]}, {a[2], b[2], a[3], b[3]}};
#else
    return unzip(a, b);
#endif
}

NDE_INLINE void transpose(vector *v)
{
#if REAL_BYTES == 4
    const point even = zip(v[0], v[2]), odd = zip(v[1], v[3]);
    put((point *)v, zip(even.re, odd.re));
    put((point *)v + 1, zip(even.im, odd.im));
#else
    put((point *)v, zip(v[0], v[1]));
#endif
}
#endif

NDE_INLINE vector reversed(vector v)
{
    vector r = {0};
    UNROLLED for (int i = 0; i < LANES; i++) r[i] = v[LANES - 1 - i];
    return r;
}

/* A lane for each complex number from x[at] on, within `count` reals. */
NDE_INLINE point load_complex(const real *x, int64_t at, int64_t count)
{
    return unzip(load_some(x, at, count), load_some(x, at + LANES, count - LANES));
}

NDE_INLINE void store_complex(real *x, int64_t at, point z, int64_t count)
{
    const point halves = zip(z.re, z.im);
    store_some(x, at, halves.re, count);
    store_some(x, at + LANES, halves.im, count - LANES);
}

#endif

#include "cpu/linalg/symmetric_loops.h"

#include "cpu/simd/vectors.h"

enum { AT_ONCE = 4 };

#define EACH(i) _Pragma("GCC unroll 4") for (int64_t i = 0; i < AT_ONCE; i++)

static double dot(const double *a, const double *b, int64_t count)
{
    vector_f64 sums[AT_ONCE] = {{0}};
    int64_t at = 0;
    for (; at + (int64_t)AT_ONCE * LANES_f64 <= count; at += (int64_t)AT_ONCE * LANES_f64) {
        EACH(i)
        sums[i] = multiply_add_f64(load_f64(a + at + i * LANES_f64), load_f64(b + at + i * LANES_f64), sums[i]);
    }
    double sum = sum_of_lanes(sums[0] + sums[1] + (sums[2] + sums[3]));
    for (; at < count; at++) {
        sum += a[at] * b[at];
        NDE_STAY_SCALAR();
    }
    return sum;
}

static void add_multiple(double *restrict to, double factor, const double *restrict from, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        to[i] += factor * from[i];
}

static void multiply_part(double *y, const double *row, const double *x, int64_t r, int64_t first, int64_t end)
{
    double sum = 0;
    for (int64_t c = first; c < end; c++) {
        sum += row[c] * x[c];
        y[c] += c == r ? 0 : row[c] * x[r];
        NDE_STAY_SCALAR();
    }
    y[r] += sum;
}

/* Each element is read once, for both of its places. */
static void multiply(double *y, const double *a, int64_t stride, const double *x, int64_t first, int64_t end, int64_t n)
{
    int64_t r = first;
    for (; r + AT_ONCE <= end; r += AT_ONCE) {
        const double *rows = a + r * stride;
        const int64_t last = n / LANES_f64 * LANES_f64, aligned = (r + AT_ONCE + LANES_f64 - 1) / LANES_f64 * LANES_f64;
        const int64_t start = aligned < last ? aligned : n, stop = aligned < last ? last : n;
        vector_f64 sums[AT_ONCE] = {{0}}, factors[AT_ONCE];
        EACH(i) factors[i] = spread_f64(x[r + i]);
        for (int64_t c = start; c < stop; c += LANES_f64) {
            const vector_f64 along = load_f64(x + c);
            vector_f64 across = load_f64(y + c);
            EACH(i)
            {
                const vector_f64 element = load_f64(rows + i * stride + c);
                NDE_ADD_PRODUCT("pd", sums[i], element, along);
                NDE_ADD_PRODUCT("pd", across, element, factors[i]);
            }
            store_f64(y + c, across);
        }
        EACH(i)
        {
            y[r + i] += sum_of_lanes(sums[i]);
            multiply_part(y, rows + i * stride, x, r + i, r + i, start);
            multiply_part(y, rows + i * stride, x, r + i, stop, n);
        }
    }
    for (; r < end; r++) {
        y[r] += dot(a + r * stride + r, x + r, n - r);
        add_multiple(y + r + 1, x[r], a + r * stride + r + 1, n - r - 1);
    }
}

const nde_symmetric_loops NDE_FOR_THIS_ISA(nde_symmetric_loops) = {dot, add_multiple, multiply};

/* Discrete Fourier transforms along the middle of three axes. The call's shape is (outer, length, inner), with the
 * length of the whole signal. Both arrays are row-major, and float32 or float64. A complex number is two
 * elements in a row. Strides are ignored.
 *
 * A GPU takes only an inner extent of 1, and an operand of just the points that are needed. It has no scale, further
 * shapes or NDE_REAL_TO_WHOLE, and goes from reals only forwards and to reals only backwards. Points that are their own
 * mirror images must be real. */
#ifndef NDE_BACKEND_PRIMITIVES_FOURIER_H
#define NDE_BACKEND_PRIMITIVES_FOURIER_H

#include "backend/primitive.h"

/* The spectrum of reals is symmetric, so its first length / 2 + 1 points, the half, tell all. */
typedef enum { NDE_COMPLEX_TO_COMPLEX, NDE_REAL_TO_WHOLE, NDE_REAL_TO_HALF, NDE_HALF_TO_REAL } nde_fourier_kind;

enum { NDE_MOST_FURTHER_AXES = 4 };

typedef struct nde_fourier {
    nde_fourier_kind kind;
    bool is_backward; /* the exponent is positive */
    int64_t given;    /* the operand's extent; it is cut, or padded with zeros */
    double scale;
    /* Then the complex result is transformed in place, unscaled, as each of these shapes in turn. */
    int32_t n_further;
    int64_t further[NDE_MOST_FURTHER_AXES][3];
} nde_fourier;

static inline int64_t nde_points_read(nde_fourier_kind kind, int64_t length)
{
    return kind == NDE_HALF_TO_REAL ? length / 2 + 1 : length;
}

static inline int64_t nde_points_written(nde_fourier_kind kind, int64_t length)
{
    return kind == NDE_REAL_TO_HALF ? length / 2 + 1 : length;
}

static inline int64_t nde_parts_read(nde_fourier_kind kind)
{
    return kind == NDE_REAL_TO_WHOLE || kind == NDE_REAL_TO_HALF ? 1 : 2;
}

static inline int64_t nde_parts_written(nde_fourier_kind kind)
{
    return kind == NDE_HALF_TO_REAL ? 1 : 2;
}

extern const nde_primitive nde_fourier_primitive;
nde_kernel nde_cpu_fourier, nde_cuda_fourier;

#endif

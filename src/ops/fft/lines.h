/* What the Fourier operators share: one transform, on real arrays whose last axis holds the parts of a number. */
#ifndef NDE_OPS_FFT_LINES_H
#define NDE_OPS_FFT_LINES_H

#include "backend/primitives/fourier.h"
#include "ops/core/shapes.h"

#include <ndengine/fft.h>

typedef struct nde_transform {
    nde_fourier_kind kind;
    bool is_backward;
    int64_t length;
    double scale;
    uint64_t further_axes; /* on the CPU: up to NDE_MOST_FURTHER_AXES more, along which the result is transformed */
} nde_transform;

bool nde_check_norm(const nde_application *call, int64_t norm);
double nde_scale_of_norm(int64_t norm, bool is_backward, int64_t length);

/* The length of the signal: `given`, or for NDE_NONE what x's extent implies. Either may be open. */
int64_t nde_signal_length(nde_fourier_kind kind, int64_t given, int64_t extent);

/* That one which was `given` or implied is 1 or more. */
bool nde_check_signal_length(const nde_application *call, nde_fourier_kind kind, int64_t given, int64_t extent);

static inline int64_t nde_transformed_extent(nde_fourier_kind kind, int64_t length)
{
    return length == NDE_OPEN ? NDE_OPEN : nde_points_written(kind, length);
}

/* x is packed, float32 or float64, and not empty. It is taken to have `shape`, and then an axis of the parts that the
 * kind calls for. The result is packed, of (outer, extent, inner, parts). Passes NULL on. */
nde_array *nde_transform_lines(const nde_application *call, nde_array *x, const int64_t *shape, int32_t ndim,
                               int32_t axis, nde_transform how);

/* A row-major view of a packed array. Passes NULL on. */
nde_array *nde_packed_as(const nde_application *call, nde_array *x, const int64_t *shape, int32_t ndim);

/* x cut, or padded with zeros, along an axis. Passes NULL on. */
nde_array *nde_fitted(nde_scope *s, nde_array *x, int32_t axis, int64_t extent);

/* For the gradient rules. The adjoint takes x and the gradient of the result. */
extern const nde_op nde_dft_op, nde_dft_adjoint_op;

#endif

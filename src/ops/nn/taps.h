/* Resampling one axis by a table. Each position of the result reads the same number of taps: elements of the input,
 * each with a weight. Pooling, padding and resizing are all made of this, on any device. */
#ifndef NDE_OPS_NN_TAPS_H
#define NDE_OPS_NN_TAPS_H

#include "ops/core/shapes.h"

/* One position's part of a table. Tap j is at j * step. */
typedef struct nde_tap_column {
    int64_t *indices;
    double *weights;
    int64_t count, step;
} nde_tap_column;

/* Writes every tap, with an index in range, and returns what the weighted sum is divided by. */
typedef double nde_tap_rule(const void *context, int64_t position, const nde_tap_column *column);

typedef struct nde_taps {
    nde_tap_rule *rule;
    const void *context;
    int64_t count, in, out;
} nde_taps;

/* The indices alone, as (count, out), or for nde_single_taps as (out). */
nde_array *nde_tap_indices(const nde_application *call, const nde_taps *taps);
nde_array *nde_single_taps(const nde_application *call, const nde_taps *taps);

/* The weighted sums along an axis of x, which is float32 or float64 and not empty. A weight of 0 hides even a NaN. */
nde_array *nde_weigh_taps(const nde_application *call, const nde_taps *taps, nde_array *x, int32_t axis);

/* Whether the kernel can take the last two axes of x at once. `weighs` is false for single taps that only copy. */
bool nde_can_resample_plane(const nde_application *call, const nde_array *x, bool weighs);

/* `rows` is NULL to leave that axis alone, as a vector must. */
nde_array *nde_resample_plane(const nde_application *call, nde_array *x, const nde_taps *rows, const nde_taps *columns,
                              bool weighs);

/* The transpose of nde_weigh_taps, from an extent of `out` back to one of `in`. */
nde_array *nde_spread_taps(const nde_application *call, const nde_taps *taps, nde_array *y, int32_t axis);

/* The `infer` of an operator of (like, values), once it has described the forward call on `like`. */
bool nde_infer_adjoint(nde_application *call);

/* That the first input is a float. */
bool nde_check_averageable(const nde_application *call);

#endif

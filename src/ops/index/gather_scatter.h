/* Elements of an array that an array of indices picks, and the two primitives that read and write them. */
#ifndef NDE_OPS_INDEX_GATHER_SCATTER_H
#define NDE_OPS_INDEX_GATHER_SCATTER_H

#include "backend/primitives/index.h"
#include "ops/core/op.h"

typedef struct nde_picks {
    nde_array *x;
    nde_array *indices; /* from nde_wide_indices */

    /* The picked elements have this shape. One is at offset + its index times `stride` + its position times `strides`.
     */
    int32_t ndim;
    int64_t shape[NDE_MAX_NDIM], strides[NDE_MAX_NDIM], index_strides[NDE_MAX_NDIM];
    int64_t offset, extent, stride;

    /* The axes on which two picks can be the same element. Several must be neighbours in the indices too. */
    int32_t first_axis, n_axes;

    /* For an error. */
    int32_t axis;
    bool is_signed;
    nde_status status;
    const char *complaint;
} nde_picks;

/* As int64 or uint64, and contiguous, so that the first bad index in memory is the first in order. */
nde_array *nde_wide_indices(const nde_application *call, nde_array *indices);

/* These add axes to the picks: one of x's, or all those of the indices. */
void nde_picks_add_axis(nde_picks *picks, int64_t extent, int64_t stride);
void nde_picks_add_indices(nde_picks *picks);

/* Whole slices of x along an axis. False with an error. */
bool nde_pick_slices(nde_picks *picks, const nde_application *call, nde_array *x, nde_array *indices, int32_t axis);

nde_array *nde_gather(const nde_application *call, const nde_picks *picks);

/* `values` broadcast to the picks' shape, and are cast. Adding takes no 16-bit floats. */
void nde_scatter(const nde_application *call, const nde_picks *picks, nde_array *values, nde_combination combination);

/* False in the indices' shape, but failed if one is out of range. Negative ones count from the end if `wraps`. */
nde_array *nde_check_indices(const nde_application *call, nde_array *indices, int64_t extent, int32_t axis, bool wraps);

/* A copy of x, which fails with that error if any element of `violated` is true. The complaint is a literal. */
nde_array *nde_unless(const nde_application *call, nde_array *x, nde_array *violated, nde_status status,
                      const char *complaint);

/* Runs an operator that writes into its first input on `target` instead, and returns that. */
nde_array *nde_run_on(const nde_application *call, const nde_op *op, nde_array *target);

/* Runs an operator that adds into its first input, of a 16-bit float, on a float32 copy of that. */
nde_array *nde_run_widened(const nde_application *call);

/* Runs an operator that writes into its first input on zeros of that shape instead, and returns them. */
nde_array *nde_run_on_zeros(const nde_application *call, const nde_op *op, nde_dtype dtype);

#endif

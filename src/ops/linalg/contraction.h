/* What tensordot and vecdot share with their gradients. */
#ifndef NDE_OPS_LINALG_CONTRACTION_H
#define NDE_OPS_LINALG_CONTRACTION_H

#include "ops/core/op.h"

typedef struct nde_tensordot_attributes {
    const int64_t *a_axes;
    int32_t n_a_axes;
    const int64_t *b_axes;
    int32_t n_b_axes;
} nde_tensordot_attributes;

/* One input's axes in a contraction. */
typedef struct nde_side {
    int32_t n_free, n_summed;
    int64_t free[NDE_MAX_NDIM], summed[NDE_MAX_NDIM];
    uint64_t summed_mask;
} nde_side;

nde_side nde_side_of(const nde_application *call, int32_t input);

/* For two inputs whose lines along an axis agree: their dtype, and the shape that their other axes broadcast to. */
bool nde_infer_line_pairs(nde_application *call);

/* A view with the summed axis last. */
nde_array *nde_vecdot_lines(const nde_application *call, nde_array *x);

#endif

/* What pooling shares with its gradients. */
#ifndef NDE_OPS_NN_POOLING_H
#define NDE_OPS_NN_POOLING_H

#include "backend/primitives/pool.h"
#include "ops/nn/taps.h"

/* For a call of any of those operators. */
bool nde_describe_pooling(nde_pooling *pooling, const nde_application *call);
const nde_window_axis *nde_pooled_window(const nde_pooling *pooling, const nde_application *call, int32_t axis);

typedef struct nde_pooled_axis {
    const nde_window_axis *window;
    bool counts_padding;
} nde_pooled_axis;

nde_taps nde_pooled_taps(const nde_pooled_axis *axis);

/* Whether each plane is one window. */
bool nde_pools_globally(const nde_pooling *pooling);
bool nde_suits_pool_kernel(const nde_application *call, const nde_pooling *pooling);

nde_array *nde_run_pool_adjoint(const nde_application *call);

#endif

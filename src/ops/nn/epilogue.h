/* Layers that add a residual and activate as they store their results, for callers that know what comes next. These
 * take arrays, not symbols. */
#ifndef NDE_SRC_OPS_NN_EPILOGUE_H
#define NDE_SRC_OPS_NN_EPILOGUE_H

#include "backend/primitives/epilogue.h"
#include "ops/core/op.h"

typedef struct nde_sequel {
    nde_array *residual; /* may be NULL; it broadcasts */
    bool clips;
    nde_bounds bounds; /* of which the first is the lower */
    nde_curve curve;   /* instead of a clip */
} nde_sequel;

struct nde_conv_attributes;

nde_array *nde_conv_then(nde_scope *s, nde_array *x, nde_array *w, nde_array *bias,
                         const struct nde_conv_attributes *settings, const nde_sequel *sequel);
nde_array *nde_linear_then(nde_scope *s, nde_array *x, nde_array *w, nde_array *bias, const nde_sequel *sequel);

/* In passes of their own. Accepts NULL for either. */
nde_array *nde_run_sequel(nde_scope *s, nde_array *y, const nde_sequel *sequel);

/* ---- For those layers ---- */

typedef struct nde_epilogue_plan {
    nde_epilogue epilogue;
    nde_array *bias, *residual;
    const nde_sequel *rest; /* what the kernel cannot take */
} nde_epilogue_plan;

/* Before the job begins. The bias and the sequel may be NULL. */
nde_epilogue_plan nde_plan_epilogue(const nde_application *call, nde_array *bias, const nde_sequel *sequel);

/* Ends the job, and gives its float32 result in the call's dtype. */
nde_array *nde_submit_layer(nde_job *job, const nde_application *call, const nde_epilogue_plan *plan,
                            nde_array *result);

#endif

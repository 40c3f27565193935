/* What all reductions share. */
#ifndef NDE_OPS_REDUCE_REDUCE_H
#define NDE_OPS_REDUCE_REDUCE_H

#include "ops/core/shapes.h"

typedef struct nde_cumulative_attributes {
    int64_t axis;
    nde_dtype dtype;
    bool include_initial;
} nde_cumulative_attributes;

typedef struct nde_reduction_attributes {
    const int64_t *axes;
    int32_t n_axes;
    nde_dtype dtype;
    bool keepdims;
} nde_reduction_attributes;

typedef struct nde_variance_attributes {
    const int64_t *axes;
    int32_t n_axes;
    bool keepdims;
    double correction;
} nde_variance_attributes;

#define NDE_REDUCED_AXES(type)                                                                                         \
    NDE_AXES_OR_ALL(type), NDE_ATTRIBUTE(type, keepdims, "keepdims", BOOL, false, NDE_ROLE_KEEPDIMS, .integer = false)

/* Sets the call's axes and shape. */
bool nde_infer_reduced_shape(nde_application *call);

static inline int64_t nde_reduced_count(const nde_application *call)
{
    return nde_extent_over(call->inputs[0]->shape, call->inputs[0]->ndim, call->axes);
}

/* The operator's reduction of x, which has the input's shape and is not empty, cast to the operand dtype. */
nde_array *nde_reduce(const nde_application *call, nde_array *x, double divisor);

/* The same for sums of the input as complex numbers, which are those of the parts. */
nde_array *nde_reduce_parts(const nde_application *call, double divisor);

/* The same through another primitive that takes an nde_folding. */
nde_array *nde_fold_with(const nde_application *call, const nde_primitive *primitive, nde_array *x, double divisor,
                         bool takes_root);

nde_array *nde_apply_reduction(nde_scope *s, const nde_op *op, nde_array *x, const int64_t *axes, int32_t n_axes,
                               bool keepdims);

/* For sums and products, whole and running, as the operator's `reduction` says. */
bool nde_infer_total(nde_application *call);
nde_array *nde_run_total(const nde_application *call);
bool nde_infer_cumulative(nde_application *call);
nde_array *nde_run_cumulative(const nde_application *call);

/* The same through a function that gives the running totals of x, which it may get as NULL. */
nde_array *nde_accumulate_with(const nde_application *call,
                               nde_array *(*totals_of)(const nde_application *, nde_array *x));

/* The dtype of either, which is complex if the input is. */
bool nde_take_dtype_of_totals(nde_application *call);

/* x, summed over the axes along which `like` would broadcast to it, in like's dtype. */
nde_array *nde_sum_like(nde_scope *s, nde_array *x, nde_array *like);

/* nde_sum of x cast to `dtype`, giving that dtype. */
nde_array *nde_sum_as(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, bool keepdims, nde_dtype dtype);

#endif

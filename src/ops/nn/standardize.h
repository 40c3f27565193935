/* Norms that use the statistics of their own input: batch norm in training, and the gradients of it and of layer and
 * RMS norms. */
#ifndef NDE_OPS_NN_STANDARDIZE_H
#define NDE_OPS_NN_STANDARDIZE_H

#include "ops/core/op.h"

typedef struct nde_standardize_attributes {
    double epsilon;
    bool keeps_mean; /* of layer_norm_adjoint alone */
} nde_standardize_attributes;

/* The inputs are (x, weight, bias), and the results y, the mean and the variance. */
extern const nde_op nde_normalize_batch_op;

/* The inputs are (x, upstream, weight), and the results the gradients of x, the weight and the bias. */
extern const nde_op nde_normalize_batch_adjoint_op;

/* x's gradient, from (x, the gradient of its standard form). */
extern const nde_op nde_layer_norm_adjoint_op;

/* x's standard form, for a call of either adjoint. These are formulas, and take symbols. */
typedef struct nde_standard_form {
    int64_t axes[NDE_MAX_NDIM];
    int32_t n_axes;
    bool keeps_mean;
    nde_array *values, *spread;
} nde_standard_form;

nde_standard_form nde_standard_form_of(nde_scope *s, const nde_application *call);

/* The mean of a * b, over the form's axes. */
nde_array *nde_mean_product(nde_scope *s, const nde_standard_form *form, nde_array *a, nde_array *b);

/* x's gradient, from that of the form: without the parts that would only shift or scale it, and over the spread. */
nde_array *nde_through_standardizing(nde_scope *s, const nde_standard_form *form, nde_array *gradient);

#endif

/* Element-wise operators that gradients are made of. Each could be a formula, but the gradient of that formula would
 * cancel, or multiply 0 by infinity. */
#ifndef NDE_OPS_ELEMENTWISE_SLOPES_H
#define NDE_OPS_ELEMENTWISE_SLOPES_H

#include "ops/core/op.h"

typedef struct nde_power_term_attributes {
    int64_t n;
} nde_power_term_attributes;

/* 1 / cosh(x)^2. */
nde_array *nde_tanh_slope(nde_scope *s, nde_array *x);

nde_array *nde_one_less_square(nde_scope *s, nde_array *x);

/* a / hypot(a, b), with its limits at infinity, and 0 at the origin. */
nde_array *nde_hypot_slope(nde_scope *s, nde_array *a, nde_array *b);

/* factor * base^exponent * log(base)^n, and 0 wherever the factor or the power is. Every derivative of a power is a
 * sum of these. */
nde_array *nde_power_term(nde_scope *s, nde_array *factor, nde_array *base, nde_array *exponent, int64_t n);
enum { NDE_FACTOR, NDE_BASE, NDE_EXPONENT };

/* That of gelu at x, where it is y. All of its own gradient goes to x. */
nde_array *nde_gelu_slope(nde_scope *s, nde_array *x, nde_array *y);
#define NDE_PEAK_OF_NORMAL 0.3989422804014327

#endif

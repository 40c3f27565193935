/* How to differentiate each operator. The rules stand apart from the operators, in a table for each family, so that
 * only a program that asks for a gradient links them. */
#ifndef NDE_AUTOGRAD_RULES_RULE_H
#define NDE_AUTOGRAD_RULES_RULE_H

#include "ops/core/shapes.h"
#include "ops/index/adjoints.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/like.h"

/* How far a gradient has come through the inputs of a join, so that it need not add up their extents for each. */
typedef struct nde_join_progress {
    int32_t n_passed;
    int64_t start;
    nde_array *open_start;              /* the sum of the open extents among them, or NULL */
    nde_array *shared[NDE_MAX_RESULTS]; /* for any other rule: what it made once for all inputs, or NULL */
} nde_join_progress;

/* One step back through a call: what is known when the gradient of one of its inputs is wanted.
 * (nde_backward is the public function that runs a whole pass.) */
typedef struct nde_pullback {
    const nde_application *call;
    const struct nde_gradient_rule *rule;
    int32_t input;
    nde_array *x;                                 /* that input */
    nde_array *other;                             /* of two inputs, the other one */
    nde_array *y;                                 /* the result */
    nde_array *upstream;                          /* the gradient of the result */
    nde_array *const *results, *const *upstreams; /* of a call with several; then any upstream may be NULL, for zeros */
    bool wants_rows;                              /* x is a parameter, whose gradient may be row-sparse */
    nde_join_progress *progress;                  /* shared by the call's inputs, which are taken in order */
} nde_pullback;

/* Which elements of the inputs bear on which of the result. See reach.h. */
typedef enum {
    NDE_FLOW_UNKNOWN,   /* any on any */
    NDE_FLOW_POINTWISE, /* each on the one in its place, by a smooth function */
    NDE_FLOW_LINEAR,    /* all are moved or added up, and the gradient shows where to */
    NDE_FLOW_SELECTIVE, /* the same, but some are left out */
    NDE_FLOW_REDUCED,   /* each on the result of its reduction */
    NDE_FLOW_LINES,     /* those of the first input on their line along the axis; the others pointwise */
    NDE_FLOW_RUNNING,   /* each on those from its place on along the axis */
    NDE_FLOW_MATMUL,
    NDE_FLOW_TENSORDOT,
    NDE_FLOW_VECDOT,
} nde_flow;

typedef struct nde_gradient_rule {
    const char *name; /* of the operator */
    /* Made of other operators. It may still be broadcast, and of another dtype. NULL for zeros. */
    nde_array *(*gradient)(nde_scope *s, const nde_pullback *b);
    nde_flow flow;
} nde_gradient_rule;

/* Each ends with a row of zeros. */
extern const nde_gradient_rule nde_arithmetic_gradients[], nde_math_gradients[], nde_nn_gradients[],
    nde_layer_gradients[], nde_image_gradients[], nde_shape_gradients[], nde_index_gradients[], nde_reduce_gradients[],
    nde_products_gradients[], nde_linalg_gradients[], nde_sparse_gradients[], nde_activation_gradients[],
    nde_einsum_gradients[], nde_recurrent_gradients[], nde_fft_gradients[];
extern const nde_gradient_rule nde_training_gradients[], nde_loss_gradients[], nde_solver_gradients[];

/* For the operators that write their first input, whose new value counts as their result. Only a tape has those. */
extern const nde_gradient_rule nde_write_gradients[];

/* The list of the first ones ends with NULL. */
extern const nde_gradient_rule *const nde_rule_tables[];

/* NULL if no gradient passes through the operator. */
const nde_gradient_rule *nde_gradient_rule_of(const nde_op *op);

/* Gradients that several operators share: of a copy or broadcast, the same for the first input alone, of a reshape,
 * and of any operator that only moves the elements of its first input about. */
nde_array *nde_same_gradient(nde_scope *s, const nde_pullback *b);
nde_array *nde_first_input_gradient(nde_scope *s, const nde_pullback *b);
nde_array *nde_reshape_gradient(nde_scope *s, const nde_pullback *b);
nde_array *nde_movement_gradient(nde_scope *s, const nde_pullback *b);

/* Needs only the call and the upstream gradient. */
nde_array *nde_cumulative_sum_gradient(nde_scope *s, const nde_pullback *b);

/* The gradient of log_softmax, from its result. */
nde_array *nde_through_log_softmax(nde_scope *s, nde_array *logs, nde_array *upstream, int64_t axis);

/* A reduction's result or its gradient, with the reduced axes put back. */
nde_array *nde_with_reduced_axes(nde_scope *s, const nde_pullback *b, nde_array *reduced);

/* Of running totals or their gradient, what lines up with the input's elements. */
nde_array *nde_without_initial(nde_scope *s, const nde_pullback *b, nde_array *x);

/* Where x is the extreme that was chosen. A NaN is always chosen, though it equals nothing. */
nde_array *nde_is_extreme(nde_scope *s, nde_array *x, nde_array *extreme);

#endif

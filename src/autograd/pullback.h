/* One step of a backward pass, through one call. A graph takes it on symbols and a tape on arrays. */
#ifndef NDE_AUTOGRAD_PULLBACK_H
#define NDE_AUTOGRAD_PULLBACK_H

#include "autograd/reach.h"
#include "autograd/terms.h"

/* What a pass has gathered for one value. */
typedef struct nde_adjoint {
    nde_terms gradient;
    nde_terms reached; /* the masks of the elements that its uses reach, unless one reaches all */
    bool is_all_reached, is_by_condition;
    bool is_parameter; /* or another name for one, whose gradient may be row-sparse */
    nde_reach_use uses_reach;
} nde_adjoint;

typedef struct nde_past_call {
    const nde_op *op;
    const void *attributes;
    const nde_gradient_rule *rule;
    nde_array *const *inputs;
    int32_t n_inputs;
    nde_array *results[NDE_MAX_RESULTS];
    nde_array *upstreams[NDE_MAX_RESULTS]; /* their gradients */
    nde_reach reach;                       /* of the first */

    /* NULL for an input whose gradient is not wanted. */
    nde_adjoint *(*adjoint_of)(void *context, int32_t input);
    /* May be NULL. Whether another thread has written the inputs or results, so that a gradient must not be used. */
    bool (*is_stale)(void *context);
    void *context;
} nde_past_call;

/* Adds to the adjoints of the inputs from `first` on. Returns their number, or the first that was left as stale. */
int32_t nde_pull_back(nde_scope *s, const nde_past_call *past, int32_t first);

/* Once all its uses are known. */
nde_reach nde_reach_of(nde_scope *s, nde_adjoint *adjoint, nde_array *like);

void nde_adjoint_clear(nde_adjoint *adjoint);

#endif

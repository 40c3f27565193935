/* Which elements of a node reach the loss at all.
 *
 * In where(x > 0, sqrt(x), 0), the root of a negative x does not. Its gradient is 0, and 0 times the slope of NaN must
 * give 0. But in sqrt(x) ** 2 the root of 0 does, also with a gradient of 0, and 0 times infinity must stay NaN. So a
 * mask goes back through the graph beside the gradient. It is computed only where some slope needs it. */
#ifndef NDE_AUTOGRAD_REACH_H
#define NDE_AUTOGRAD_REACH_H

#include "autograd/rules/rule.h"
#include "ops/core/symbol.h"

typedef struct nde_reach {
    nde_array *mask; /* NULL if all do */
    /* It comes from a condition of the caller's, which may well rule out whole rows of padding. The masks of relu or
     * of a slice are everywhere and seldom do, so they are not worth more passes at each softmax and matmul. */
    bool is_by_condition;
} nde_reach;

/* Which masks of a value anything on the way back from it looks at. */
typedef enum { NDE_USES_NO_REACH, NDE_USES_CONDITIONS, NDE_USES_ANY_REACH } nde_reach_use;

/* That of a call's result, from the most that any of its wanted inputs has. */
nde_reach_use nde_reach_used_by(nde_flow flow, nde_reach_use of_inputs);

/* The operator's gradient, to which the elements of the result that are out of reach give nothing. */
nde_array *nde_gradient_within(nde_scope *s, const nde_pullback *b, const nde_reach *reach);

/* The mask of the input, from that of the result. As a gradient, it may be broadcast and of any dtype. */
nde_reach nde_reach_of_input(nde_scope *s, const nde_pullback *b, const nde_reach *reach, nde_reach_use use);

#endif

/* What products share with their gradients. All work along the last axis. */
#ifndef NDE_OPS_REDUCE_PRODUCTS_H
#define NDE_OPS_REDUCE_PRODUCTS_H

#include "ops/elementwise/slopes.h"

#include <ndengine/ndengine.h>

static inline nde_array *part_of(nde_scope *s, nde_array *x, int64_t start, int64_t stop, int64_t step)
{
    return nde_slice(s, x, -1, start, stop, step);
}

static inline nde_array *reversed(nde_scope *s, nde_array *x)
{
    return nde_flip(s, x, NDE_AXES(-1));
}

static inline nde_array *products_before(nde_scope *s, nde_array *x)
{
    return part_of(s, nde_cumulative_prod(s, x, -1, true), 0, -1, 1);
}

/* A term of 0 is one that is absent, whatever it would be multiplied by. */
static inline nde_array *times(nde_scope *s, nde_array *term, nde_array *factor)
{
    return nde_power_term(s, term, factor, nde_int(s, 1), 0);
}

extern const nde_op nde_recurrence_op, nde_other_products_op;

#endif

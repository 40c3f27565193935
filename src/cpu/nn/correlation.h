/* What the ways to find a convolution's gradient in its weights share. */
#ifndef NDE_CPU_NN_CORRELATION_H
#define NDE_CPU_NN_CORRELATION_H

#include "cpu/nn/gradient_loops.h"

/* Few weights give the threads too little to divide, so the positions are cut into parts, each with sums of its own. */
typedef struct nde_correlation {
    nde_conv_plan conv; /* whose `out` is the weights' gradient, and the first part's sums */
    const nde_gradient_loops *loops;
    const float *y;
    int64_t n_weights, parts;
    nde_room others;
} nde_correlation;

/* Takes up to `wanted` parts, and at least one. */
void nde_begin_parts(nde_correlation *c, int64_t wanted);
void nde_end_parts(nde_correlation *c);

static inline float *nde_sums_of_part(const nde_correlation *c, int64_t part)
{
    return part == 0 ? c->conv.out : (float *)c->others.data + (part - 1) * c->n_weights;
}

/* Where a part begins, among `count` items. */
static inline int64_t nde_start_of_part(const nde_correlation *c, int64_t part, int64_t count)
{
    return count / c->parts * part + count % c->parts * part / c->parts;
}

/* Each gives false, with the result still to be written, if it does not suit. */
bool nde_correlate_depthwise(nde_correlation *c);
bool nde_correlate_by_winograd(nde_correlation *c);

#endif

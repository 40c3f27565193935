#include "autograd/reach.h"

#include "ops/elementwise/elementwise.h"
#include "ops/linalg/contraction.h"
#include "ops/sparse/sparse.h"

#include <ndengine/ndengine.h>

static bool is_product(nde_flow flow)
{
    return flow == NDE_FLOW_MATMUL || flow == NDE_FLOW_TENSORDOT || flow == NDE_FLOW_VECDOT;
}

static bool is_dear(nde_flow flow)
{
    return flow == NDE_FLOW_LINES || is_product(flow);
}

nde_reach_use nde_reach_used_by(nde_flow flow, nde_reach_use of_inputs)
{
    if (flow == NDE_FLOW_LINEAR || flow == NDE_FLOW_SELECTIVE)
        return of_inputs;
    return flow == NDE_FLOW_UNKNOWN ? NDE_USES_NO_REACH : is_dear(flow) ? NDE_USES_CONDITIONS : NDE_USES_ANY_REACH;
}

static nde_flow flow_of_call(const nde_pullback *b, const nde_reach *reach)
{
    const nde_flow flow = b->rule->flow;
    return b->call->has_sparse || nde_is_sparse(b->y) || (is_dear(flow) && !reach->is_by_condition) ? NDE_FLOW_UNKNOWN
                                                                                                    : flow;
}

/* Down to `ndim` axes, by way of the first ones. */
static nde_array *any_to_rank(nde_scope *s, nde_array *mask, int32_t ndim)
{
    int64_t axes[NDE_MAX_NDIM];
    if (!mask || mask->ndim <= ndim)
        return mask;
    return nde_any(s, mask, axes, nde_list_axes(axes, UINT64_MAX, mask->ndim - ndim), false);
}

/* Its rows on the left, and its columns on the right. */
static nde_array *lines_of_matmul(nde_scope *s, const nde_application *call, int32_t input, nde_array *mask)
{
    if (call->inputs[1]->ndim == 1)
        mask = nde_expand_dims(s, mask, NDE_AXES(-1));
    if (call->inputs[0]->ndim == 1)
        mask = nde_expand_dims(s, mask, NDE_AXES(-2));
    return any_to_rank(s, nde_any(s, mask, NDE_AXES(-1 - input), true), call->inputs[input]->ndim);
}

static nde_array *lines_of_tensordot(nde_scope *s, const nde_application *call, int32_t input, nde_array *mask)
{
    const nde_tensordot_attributes *given = call->attributes;
    const uint64_t of_first = (UINT64_C(1) << (call->inputs[0]->ndim - given->n_a_axes)) - 1;
    int64_t axes[NDE_MAX_NDIM];
    mask = nde_any(s, mask, axes, nde_list_axes(axes, input ? of_first : ~of_first, call->ndim), false);
    return nde_expand_dims(s, mask, input ? given->b_axes : given->a_axes, given->n_a_axes);
}

/* For a flow that has a slope of its own. The mask broadcasts with the input. */
static nde_array *lines_of_input(nde_scope *s, const nde_pullback *b, int32_t input, nde_array *mask)
{
    const nde_application *call = b->call;
    switch (b->rule->flow) {
    case NDE_FLOW_REDUCED:
        return nde_with_reduced_axes(s, b, mask);
    case NDE_FLOW_LINES:
        return input == 0 ? nde_any(s, mask, NDE_AXES(call->axis), true) : mask;
    case NDE_FLOW_RUNNING:
        return nde_astype(s, nde_cumulative_sum_gradient(s, &(nde_pullback){call, .upstream = mask}), NDE_BOOL);
    case NDE_FLOW_MATMUL:
        return lines_of_matmul(s, call, input, mask);
    case NDE_FLOW_TENSORDOT:
        return lines_of_tensordot(s, call, input, mask);
    case NDE_FLOW_VECDOT:
        return nde_expand_dims(s, any_to_rank(s, mask, call->inputs[input]->ndim - 1), NDE_AXES(nde_given_axis(call)));
    default:
        return mask;
    }
}

/* A product adds up before anything could be left out, so the other factor is cleared first. */
static nde_array *gradient_of_product(nde_scope *s, const nde_pullback *b, nde_array *mask)
{
    const int32_t other = 1 - b->input;
    nde_array *inputs[] = {b->x, b->x};
    inputs[other] = nde_where(s, lines_of_input(s, b, other, mask), b->other, nde_bool(s, false));
    if (!inputs[other])
        return NULL;
    nde_application call = *b->call;
    nde_pullback cleared = *b;
    call.inputs = inputs;
    cleared.call = &call;
    cleared.other = inputs[other];
    return b->rule->gradient(s, &cleared);
}

nde_array *nde_gradient_within(nde_scope *s, const nde_pullback *b, const nde_reach *reach)
{
    const nde_flow flow = reach->mask ? flow_of_call(b, reach) : NDE_FLOW_UNKNOWN;
    nde_array *gradient = is_product(flow) ? gradient_of_product(s, b, reach->mask) : b->rule->gradient(s, b);
    if (!gradient || gradient == b->upstream || flow == NDE_FLOW_UNKNOWN || flow == NDE_FLOW_LINEAR ||
        flow == NDE_FLOW_SELECTIVE || is_product(flow))
        return gradient;
    return nde_where(s, lines_of_input(s, b, b->input, reach->mask), gradient, nde_bool(s, false));
}

static bool has_condition(const nde_application *call)
{
    if (call->op->rule == NDE_RULE_CHOICE)
        return true;
    for (int32_t i = 1; call->op->run != nde_run_elementwise && i < call->n_inputs; i++)
        if (call->inputs[i]->dtype == NDE_BOOL)
            return true;
    return false;
}

/* The gradient sends each true element of the result back to where it came from. */
static nde_array *moved_back(nde_scope *s, const nde_pullback *b, nde_array *mask)
{
    nde_pullback of_mask = *b;
    of_mask.upstream = mask;
    mask = mask ? b->rule->gradient(s, &of_mask) : NULL;
    return mask ? nde_in_dtype(s, mask, NDE_BOOL) : NULL;
}

nde_reach nde_reach_of_input(nde_scope *s, const nde_pullback *b, const nde_reach *reach, nde_reach_use use)
{
    if (use == NDE_USES_NO_REACH)
        return (nde_reach){0};
    const nde_flow flow = flow_of_call(b, reach);
    nde_array *mask = reach->mask;
    const bool is_by_condition =
        (mask && reach->is_by_condition) || (flow == NDE_FLOW_SELECTIVE && has_condition(b->call));
    if (use == NDE_USES_CONDITIONS && !is_by_condition)
        return (nde_reach){0};
    if (flow == NDE_FLOW_SELECTIVE)
        return (nde_reach){moved_back(s, b, mask ? mask : nde_ones_like(s, b->y, NDE_BOOL)), is_by_condition};
    if (!mask || flow == NDE_FLOW_UNKNOWN)
        return (nde_reach){0};
    if (b->call->op->run == nde_run_elementwise)
        return *reach;
    mask = flow == NDE_FLOW_LINEAR ? moved_back(s, b, mask)
                                   : nde_broadcast_like(s, lines_of_input(s, b, b->input, mask), &b->x, 1);
    return (nde_reach){mask, reach->is_by_condition};
}

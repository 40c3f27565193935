/* The gradients of softmax, the norms and rotary embedding. */
#include "autograd/rules/rule.h"
#include "ops/core/promote.h"
#include "ops/nn/normalization.h"
#include "ops/nn/norms.h"
#include "ops/nn/rotary.h"
#include "ops/nn/standardize.h"

#include <math.h>
#include <ndengine/ndengine.h>

/* Where one element has nearly all the weight, its own term cancels. So it gets what the others leave of `total`. */
static nde_array *by_the_others(nde_scope *s, nde_array *terms, nde_array *is_top, int64_t total, const int64_t *axes,
                                int32_t n_axes)
{
    nde_array *others = nde_sum(s, nde_where(s, is_top, nde_int(s, 0), terms), axes, n_axes, true);
    return nde_where(s, is_top, nde_subtract(s, nde_int(s, total), others), terms);
}

/* Only one element can have more, whatever the rounding. */
static const double TOP_WEIGHT = 0.75;

static nde_array *softmax_gradient(nde_scope *s, const nde_pullback *b)
{
    nde_array *average = nde_sum(s, nde_multiply(s, b->upstream, b->y), NDE_AXES(b->call->axis), true);
    return by_the_others(s, nde_multiply(s, b->y, nde_subtract(s, b->upstream, average)),
                         nde_greater(s, b->y, nde_float(s, TOP_WEIGHT)), 0, NDE_AXES(b->call->axis));
}

nde_array *nde_through_log_softmax(nde_scope *s, nde_array *logs, nde_array *upstream, int64_t axis)
{
    nde_array *total = nde_sum(s, upstream, &axis, 1, true);
    return by_the_others(s, nde_subtract(s, upstream, nde_multiply(s, nde_exp(s, logs), total)),
                         nde_greater(s, logs, nde_float(s, log(TOP_WEIGHT))), 0, &axis, 1);
}

static nde_array *log_softmax_gradient(nde_scope *s, const nde_pullback *b)
{
    return nde_through_log_softmax(s, b->y, b->upstream, b->call->axis);
}

/* Far from 0 the result has rounded the elements' gaps away, so it serves only as a shift, and the powers are
 * scaled to sum to 1. Infinities that decide it share evenly. */
static nde_array *logsumexp_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_reduction_attributes *given = b->call->attributes;
    nde_array *shift = nde_stop_gradient(s, nde_with_reduced_axes(s, b, b->y));
    nde_array *is_tied = nde_logical_and(s, nde_equal(s, b->x, shift), nde_isinf(s, shift));
    nde_array *powers = nde_exp(s, nde_where(s, is_tied, nde_int(s, 0), nde_subtract(s, b->x, shift)));
    nde_array *shares = nde_divide(s, powers, nde_sum(s, powers, given->axes, given->n_axes, true));
    shares = by_the_others(s, shares, nde_greater(s, shares, nde_float(s, TOP_WEIGHT)), 1, given->axes, given->n_axes);
    return nde_multiply(s, shares, nde_with_reduced_axes(s, b, b->upstream));
}

/* x's gradient, from that of its standard form, which a weight may have given more axes. */
static nde_array *through_standardizing(nde_scope *s, nde_array *x, nde_array *weighted, double epsilon, bool is_rms)
{
    weighted = x && weighted && weighted->ndim > x->ndim ? nde_reshape_like(s, weighted, x) : weighted;
    return nde_apply(s, &nde_layer_norm_adjoint_op, (nde_array *[]){x, weighted},
                     &(nde_standardize_attributes){epsilon, is_rms});
}

static nde_array *layer_norm_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_layer_norm_attributes *given = b->call->attributes;
    nde_array *const *inputs = b->call->inputs;
    if (b->input == 2)
        return b->upstream;
    if (b->input == 1)
        return nde_multiply(s, b->upstream, nde_layer_norm(s, inputs[0], nde_int(s, 1), nde_int(s, 0), given->epsilon));
    return through_standardizing(s, b->x, nde_multiply(s, b->upstream, inputs[1]), given->epsilon, false);
}

static nde_array *rms_norm_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_layer_norm_attributes *given = b->call->attributes;
    if (b->input == 1)
        return nde_multiply(s, b->upstream, nde_rms_norm(s, b->other, nde_int(s, 1), given->epsilon));
    return through_standardizing(s, b->x, nde_multiply(s, b->upstream, b->other), given->epsilon, true);
}

/* The backward pass sums over all axes but the last. */
static nde_array *for_each_channel(nde_scope *s, nde_array *terms)
{
    return nde_moveaxis(s, terms, NDE_AXES(1), NDE_AXES(-1));
}

static nde_array *batch_norm_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_application *call = b->call;
    nde_array *upstream = nde_in_dtype(s, b->upstream, call->operand_dtype);
    if (b->input == NDE_BATCH_BIAS)
        return for_each_channel(s, upstream);
    nde_array *spread = nde_batch_spread(call);
    nde_array *of_x = nde_multiply(s, upstream, nde_divide(s, nde_norm_input(call, NDE_BATCH_WEIGHT), spread));
    if (b->input == 0)
        return of_x;
    if (b->input == NDE_BATCH_MEAN)
        return for_each_channel(s, nde_negative(s, of_x));
    nde_array *standard =
        nde_divide(s, nde_subtract(s, nde_norm_input(call, 0), nde_norm_input(call, NDE_BATCH_MEAN)), spread);
    if (b->input == NDE_BATCH_WEIGHT)
        return for_each_channel(s, nde_multiply(s, upstream, standard));
    return for_each_channel(s, nde_divide(s, nde_multiply(s, of_x, standard), nde_multiply(s, spread, nde_int(s, -2))));
}

static nde_array *group_norm_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_application *call = b->call;
    const nde_norm_attributes *given = call->attributes;
    nde_array *upstream = nde_in_dtype(s, b->upstream, call->operand_dtype);
    if (b->input == NDE_GROUP_BIAS)
        return for_each_channel(s, upstream);
    if (b->input == NDE_GROUP_WEIGHT)
        return for_each_channel(s, nde_multiply(s, upstream, nde_standard_groups(call)));
    nde_array *weighted = nde_in_groups(call, nde_multiply(s, upstream, nde_norm_input(call, NDE_GROUP_WEIGHT)));
    nde_array *groups = through_standardizing(s, nde_in_groups(call, b->x), weighted, given->epsilon, false);
    return nde_reshape_like(s, groups, b->x);
}

/* x's is the rotation back. */
static nde_array *rotary_gradient(nde_scope *s, const nde_pullback *b)
{
    const nde_application *call = b->call;
    const nde_rotary_attributes *given = call->attributes;
    const nde_dtype dtype = call->operand_dtype;
    if (b->input == 0)
        return nde_rotary_embedding(s, b->upstream, call->inputs[1],
                                    nde_negative(s, nde_in_dtype(s, call->inputs[2], dtype)), given->interleaved);
    nde_array *x = nde_in_dtype(s, call->inputs[0], dtype), *upstream = nde_in_dtype(s, b->upstream, dtype), *terms[2];
    const bool of_sines = b->input == 2;
    for (int side = 0; side < 2; side++)
        terms[side] =
            nde_multiply(s, nde_side_of_pairs(call, x, side), nde_side_of_pairs(call, upstream, side != of_sines));
    return (of_sines ? nde_subtract : nde_add)(s, terms[0], terms[1]);
}

const nde_gradient_rule nde_nn_gradients[] = {
    {"softmax", softmax_gradient, NDE_FLOW_LINES},
    {"log_softmax", log_softmax_gradient, NDE_FLOW_LINES},
    {"logsumexp", logsumexp_gradient, NDE_FLOW_REDUCED},
    {"layer_norm", layer_norm_gradient, NDE_FLOW_LINES},
    {"rms_norm", rms_norm_gradient, NDE_FLOW_LINES},
    {"batch_norm", batch_norm_gradient, NDE_FLOW_UNKNOWN},
    {"group_norm", group_norm_gradient, NDE_FLOW_UNKNOWN},
    {"rotary_embedding", rotary_gradient, NDE_FLOW_UNKNOWN},
    {0},
};

/* The gradient of cross entropy: one pass over the logarithms that the call kept. */
#include "ops/nn/losses.h"
#include "autograd/rules/rule.h"
#include "ops/nn/channels.h"

#include <ndengine/ndengine.h>

/* Each class's number, shaped to broadcast with the logits. */
static nde_array *classes_of(nde_scope *s, nde_array *logits, int64_t axis)
{
    nde_array *classes = logits->shape[axis] != NDE_OPEN
                             ? nde_arange(s, 0, logits->shape[axis], 1, NDE_INT64)
                             : nde_dynamic_arange(s, nde_int(s, 0), nde_open_size(s, logits, &axis, 1, NDE_INT64),
                                                  nde_int(s, 1), NDE_INT64);
    return nde_along_channels(s, nde_apply(s, &nde_to_device_like_op, (nde_array *[]){classes, logits}, NULL),
                              logits->ndim);
}

/* The softmax less the target. The label's own would cancel, so it is an expm1. */
static nde_array *slopes_of(nde_scope *s, const nde_pullback *b)
{
    const double smoothing = ((const nde_loss_attributes *)b->call->attributes)->label_smoothing;
    const int64_t axis = b->call->axis;
    nde_array *logs = b->results[1], *labels = nde_expand_dims(s, b->other, &axis, 1);
    nde_array *own = nde_expm1(s, nde_take_along_axis(s, logs, labels, axis));
    own = smoothing == 0 ? own : nde_add(s, own, nde_float(s, smoothing));
    nde_array *slopes = nde_where(s, nde_equal(s, classes_of(s, b->x, axis), labels), own, nde_exp(s, logs));
    if (smoothing == 0)
        return slopes;
    return nde_subtract(s, slopes,
                        nde_divide(s, nde_float(s, smoothing), nde_size_over(s, b->x, b->call->axes, b->call->dtype)));
}

static nde_array *label_losses_gradient(nde_scope *s, const nde_pullback *b)
{
    const int64_t axis = b->call->axis;
    nde_array *of_logs = b->upstreams[1];
    nde_array *gradient =
        b->upstream ? nde_multiply(s, slopes_of(s, b), nde_expand_dims(s, b->upstream, &axis, 1)) : NULL;
    if (!of_logs)
        return gradient;
    of_logs = nde_through_log_softmax(s, b->results[1], of_logs, axis);
    return gradient ? nde_add(s, gradient, of_logs) : of_logs;
}

const nde_gradient_rule nde_loss_gradients[] = {
    {"label_losses", label_losses_gradient, NDE_FLOW_REDUCED},
    {0},
};

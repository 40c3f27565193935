/* Losses. Unlike nde_cross_entropy, they weigh the classes. */
#include "model/nodes/operands.h"

static bool check_loss_inputs(const nde_node_call *call)
{
    const nde_array *scores = call->inputs[0];
    if (!nde_operand_is(call, 0, NDE_FLOAT_KINDS) || !nde_operand_has_rank(call, 0, 2, NDE_MAX_NDIM))
        return false;
    int64_t shape[NDE_MAX_NDIM];
    for (int32_t axis = 0; axis < scores->ndim - 1; axis++)
        shape[axis] = scores->shape[axis + (axis > 0)];
    return nde_operand_is(call, 1, NDE_INTEGER_KINDS) && nde_operand_has_shape(call, 1, shape, scores->ndim - 1) &&
           nde_operands_match(call, 0, 2) && nde_operand_has_shape(call, 2, NDE_SHAPE(scores->shape[1]));
}

static nde_array *loss_of(const nde_node_call *call, nde_array *logs)
{
    nde_scope *s = call->scope;
    const nde_model_node *node = call->node;
    nde_array *labels = call->inputs[1], *weights = nde_input_at(call, 2), *zero = nde_int(s, 0);
    nde_array *counts = nde_has_setting(node, "ignore_index")
                            ? nde_not_equal(s, labels, nde_int(s, nde_int_setting(node, "ignore_index")))
                            : nde_ones_like(s, labels, NDE_BOOL);
    labels = nde_where(s, counts, labels, zero);
    labels = nde_indices_unless(s, labels, nde_less(s, labels, zero), "a label is negative");
    nde_array *own =
        nde_squeeze(s, nde_take_along_axis(s, logs, nde_expand_dims(s, labels, NDE_AXES(1)), 1), NDE_AXES(1));
    nde_array *shares = weights ? nde_where(s, counts, nde_take(s, weights, labels, 0), zero) : counts;
    shares = nde_in_dtype(s, shares, NDE_FLOAT64);
    nde_array *loss = nde_where(s, counts, nde_multiply(s, nde_negative(s, own), shares), zero);
    if (!nde_setting_is(node, "reduction", "none"))
        loss = nde_sum(s, loss, NDE_ALL_AXES, false);
    if (nde_setting_is(node, "reduction", "mean"))
        loss = nde_divide(s, loss, nde_sum(s, shares, NDE_ALL_AXES, false));
    return nde_in_dtype(s, loss, call->inputs[0]->dtype);
}

static nde_array *run_likelihood(const nde_node_call *call)
{
    return check_loss_inputs(call) ? loss_of(call, call->inputs[0]) : NULL;
}

static nde_array *run_cross_entropy(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *scores = call->inputs[0];
    if (!check_loss_inputs(call))
        return NULL;
    nde_array *logs = nde_log_softmax(s, nde_in_dtype(s, scores, nde_without_halves(scores->dtype)), 1);
    if (nde_wants_output(call, 1))
        call->outputs[1] = nde_in_dtype(s, logs, scores->dtype);
    return loss_of(call, logs);
}

#define LOSS_SETTINGS                                                                                                  \
    NDE_SETTINGS(NDE_OPTIONAL_SETTING("ignore_index", INT), NDE_CHOICE_SETTING("reduction", "mean", "none sum mean"))

const nde_node_type nde_losses_nodes[] = {
    {NDE_ARRAY_NODE("NegativeLogLikelihoodLoss", 2, 3, run_likelihood), LOSS_SETTINGS},
    {NDE_ARRAY_NODE("SoftmaxCrossEntropyLoss", 2, 3, run_cross_entropy), .most_outputs = 2, LOSS_SETTINGS},
    {0}};

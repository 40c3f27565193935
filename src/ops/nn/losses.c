/* Losses. */
#include "ops/nn/losses.h"

#include "ops/core/families.h"
#include "ops/core/promote.h"
#include "ops/core/shapes.h"
#include "ops/index/gather_scatter.h"

#include <ndengine/ndengine.h>
#include <string.h>

#define AN_IGNORE_INDEX NDE_OPTIONAL(nde_loss_attributes, ignore_index, "ignore_index", INT, .integer = -100)

/* ---- checked_labels ---- */

/* call->axis is that of the classes. */
static bool infer_labels(nde_application *call)
{
    const nde_array *logits = call->inputs[0], *labels = call->inputs[1];
    call->axis = logits->ndim > 1;
    if (logits->ndim == 0 || logits->shape[call->axis] == 0)
        return nde_refuse(call, NDE_ERROR_SHAPE, "logits of shape %s have no classes", NDE_SHAPE_TEXT(logits));
    call->dtype = NDE_INT64;
    call->ndim = logits->ndim - 1;
    for (int32_t axis = 0; axis < call->ndim; axis++)
        call->shape[axis] = logits->shape[axis + (axis >= call->axis)];
    if (!nde_shapes_agree(call->shape, call->ndim, labels->shape, labels->ndim))
        return nde_refuse(call, NDE_ERROR_SHAPE, "labels have shape %s, but logits of shape %s need %s",
                          NDE_SHAPE_TEXT(labels), NDE_SHAPE_TEXT(logits), NDE_SHAPE_TEXT(call));
    return nde_check_integers(call, labels, "labels");
}

static nde_array *run_labels(const nde_application *call)
{
    const nde_loss_attributes *given = call->attributes;
    nde_scope *s = call->scope;
    nde_array *labels = call->inputs[1], *is_ignored = nde_equal(s, labels, nde_int(s, given->ignore_index));
    nde_array *counted = nde_where(s, is_ignored, nde_int(s, 0), labels);
    nde_array *check =
        counted ? nde_check_indices(call, counted, call->inputs[0]->shape[call->axis], call->axis, false) : NULL;
    return nde_where(s, nde_logical_or(s, is_ignored, check), nde_int(s, -1), nde_in_dtype(s, labels, NDE_INT64));
}

/* A node of its own, so that a run compares extents that were open, and a bad label fails the gradient too. */
static const nde_op checked_labels_op = {
    NDE_OPERATOR("checked_labels", 2, "logits, labels", "The labels, with -1 for those ignored. Fails on a bad one."),
    NDE_TAKES(nde_loss_attributes, AN_IGNORE_INDEX), .infer = infer_labels, .run = run_labels};

/* ---- label_losses ---- */

static bool infer_label_losses(nde_application *call)
{
    const double smoothing = ((const nde_loss_attributes *)call->attributes)->label_smoothing;
    if (!(smoothing >= 0 && smoothing <= 1))
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "label_smoothing is %g, not from 0 to 1", smoothing);
    if (!infer_labels(call))
        return false;
    call->dtype = nde_without_halves(nde_float_for(call->inputs[0]->dtype));
    call->axes = UINT64_C(1) << call->axis;
    return true;
}

static void infer_logarithms(nde_application *call, int32_t result)
{
    (void)result;
    nde_set_shape(call, call->inputs[0]->shape, call->inputs[0]->ndim);
}

/* A term without weight is left out, since it may be infinite. */
static nde_array *log_likelihoods(const nde_application *call, nde_array *logs, nde_array *labels)
{
    const double smoothing = ((const nde_loss_attributes *)call->attributes)->label_smoothing;
    nde_scope *s = call->scope;
    const int64_t axis = call->axis;
    nde_array *own = nde_squeeze(s, nde_take_along_axis(s, logs, nde_expand_dims(s, labels, &axis, 1), axis), &axis, 1);
    if (smoothing == 0)
        return own;
    nde_array *even = nde_multiply(s, nde_mean(s, logs, &axis, 1, false), nde_float(s, smoothing));
    return smoothing == 1 ? even : nde_add(s, even, nde_multiply(s, own, nde_float(s, 1 - smoothing)));
}

static void run_label_losses(const nde_application *call, nde_array **results)
{
    nde_scope *s = call->scope;
    results[1] = nde_log_softmax(s, nde_in_dtype(s, call->inputs[0], call->dtype), call->axis);
    results[0] = nde_subtract(s, nde_int(s, 0), log_likelihoods(call, results[1], call->inputs[1]));
}

#define A_SMOOTHING NDE_OPTIONAL(nde_loss_attributes, label_smoothing, "label_smoothing", FLOAT, .real = 0)

/* One call, so that its gradient is one pass. */
static const nde_op label_losses_op = {
    NDE_OPERATOR("label_losses", 2, "logits, labels", "The cross entropy of each label, and the logits' log_softmax."),
    NDE_TAKES(nde_loss_attributes, A_SMOOTHING),
    .n_outputs = 2,
    .infer = infer_label_losses,
    .infer_result = infer_logarithms,
    .run_several = run_label_losses};

/* ---- cross_entropy ---- */

static const char *const reductions[] = {
    [NDE_LOSS_MEAN] = "mean", [NDE_LOSS_SUM] = "sum", [NDE_LOSS_UNREDUCED] = "none"};

static bool reduces_by(const nde_application *call, nde_loss_reduction reduction)
{
    return strcmp(((const nde_loss_attributes *)call->attributes)->reduction, reductions[reduction]) == 0;
}

static bool infer_cross_entropy(nde_application *call)
{
    if (!reduces_by(call, NDE_LOSS_MEAN) && !reduces_by(call, NDE_LOSS_SUM) && !reduces_by(call, NDE_LOSS_UNREDUCED))
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "reduction is not \"mean\", \"sum\" or \"none\"");
    return infer_label_losses(call);
}

static void expand_cross_entropy(const nde_application *call, nde_array **outputs)
{
    nde_scope *s = call->scope;
    const nde_dtype dtype = nde_float_for(call->inputs[0]->dtype);
    nde_array *labels = nde_apply(s, &checked_labels_op, call->inputs, call->attributes);
    nde_array *each[2], *counts = nde_greater_equal(s, labels, nde_int(s, 0));
    nde_expand(s, &label_losses_op, (nde_array *[]){call->inputs[0], labels}, 2, call->attributes, each, 2);
    nde_array *loss = nde_where(s, counts, each[0], nde_int(s, 0));
    if (!reduces_by(call, NDE_LOSS_UNREDUCED))
        loss = nde_sum(s, nde_in_dtype(s, loss, NDE_FLOAT64), NDE_ALL_AXES, false);
    if (reduces_by(call, NDE_LOSS_MEAN))
        loss = nde_divide(s, loss, nde_count_nonzero(s, counts, NDE_ALL_AXES, false));
    outputs[0] = nde_in_dtype(s, loss, dtype);
}

static const nde_op cross_entropy_op = {
    NDE_OPERATOR("cross_entropy", 2, "logits, labels", "The negative logarithm of each label's softmax."),
    NDE_TAKES(nde_loss_attributes, AN_IGNORE_INDEX, A_SMOOTHING,
              NDE_OPTIONAL(nde_loss_attributes, reduction, "reduction", STRING, .string = "mean")),
    .infer = infer_cross_entropy, .expand = expand_cross_entropy, .n_outputs = 1};

nde_array *nde_cross_entropy(nde_scope *s, nde_array *logits, nde_array *labels, int64_t ignore_index,
                             double label_smoothing, nde_loss_reduction reduction)
{
    const bool is_known = reduction >= NDE_LOSS_MEAN && reduction <= NDE_LOSS_UNREDUCED;
    return nde_apply(s, &cross_entropy_op, (nde_array *[]){logits, labels},
                     &(nde_loss_attributes){ignore_index, label_smoothing, is_known ? reductions[reduction] : ""});
}

const nde_op *const nde_loss_ops[] = {&cross_entropy_op, &checked_labels_op, &label_losses_op, NULL};

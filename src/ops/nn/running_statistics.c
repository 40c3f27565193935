/* Batch norm in training, which also updates the statistics that inference will use. */
#include "ops/core/families.h"
#include "ops/core/shapes.h"
#include "ops/nn/channels.h"

#include <ndengine/ndengine.h>

enum { MEAN = 1, VARIANCE, WEIGHT, BIAS };

typedef struct running_attributes {
    double momentum, epsilon;
} running_attributes;

static int64_t values_of_a_channel(const nde_array *x)
{
    return nde_extent_over(x->shape, x->ndim, ~UINT64_C(2));
}

static bool check_running(const nde_application *call, int32_t input, const char *name)
{
    const nde_array *running = call->inputs[input];
    if (!nde_check_per_channel(call, input, name))
        return false;
    if (running->ndim != 1)
        return nde_refuse(call, NDE_ERROR_SHAPE, "%s is one number, not one for each channel", name);
    if (!nde_is_float(running->dtype))
        return nde_refuse(call, NDE_ERROR_DTYPE, "%s is %s, not a float", name, nde_dtype_name(running->dtype));
    return nde_check_writable(call->scope, call->op->name, running);
}

static bool infer_training(nde_application *call)
{
    const double momentum = ((const running_attributes *)call->attributes)->momentum;
    if (call->has_symbols)
        return nde_refuse(call, NDE_ERROR_UNSUPPORTED,
                          "a graph cannot write the running statistics; normalize_batch gives the batch's as outputs");
    if (!(momentum >= 0 && momentum <= 1))
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "the momentum is %g, not from 0 to 1", momentum);
    if (!check_running(call, MEAN, "the running mean") || !check_running(call, VARIANCE, "the running variance"))
        return false;
    return values_of_a_channel(call->inputs[0]) != 1 ||
           nde_refuse(call, NDE_ERROR_SHAPE, "shape %s has one value for each channel, which gives no variance",
                      NDE_SHAPE_TEXT(call->inputs[0]));
}

static void move_towards(nde_scope *s, nde_array *running, nde_array *own, double kept, double share)
{
    nde_array *earlier = nde_in_dtype(s, nde_stop_gradient(s, running), nde_without_halves(running->dtype));
    nde_array *sum = nde_add(s, nde_multiply(s, earlier, nde_float(s, kept)),
                             nde_multiply(s, nde_stop_gradient(s, own), nde_float(s, share)));
    nde_assign(s, running, nde_in_dtype(s, sum, running->dtype));
}

static void expand_training(const nde_application *call, nde_array **outputs)
{
    nde_scope *s = call->scope;
    const running_attributes *given = call->attributes;
    nde_array *const *in = call->inputs, *mean, *variance;
    const double n = (double)values_of_a_channel(in[0]), momentum = given->momentum;
    outputs[0] = nde_normalize_batch(s, in[0], in[WEIGHT], in[BIAS], given->epsilon, &mean, &variance);
    if (n == 0)
        return;
    move_towards(s, in[MEAN], mean, 1 - momentum, momentum);
    move_towards(s, in[VARIANCE], variance, 1 - momentum, momentum * n / (n - 1));
}

static const nde_op batch_norm_training_op = {
    NDE_OPERATOR("batch_norm_training", 5, "x, running_mean, running_variance, weight, bias",
                 "normalize_batch's first result. It also updates the running statistics in place."),
    NDE_TAKES(running_attributes, NDE_OPTIONAL(running_attributes, momentum, "momentum", FLOAT, .real = 0.1),
              NDE_OPTIONAL(running_attributes, epsilon, "epsilon", FLOAT, .real = 1e-5)),
    .takes_weak = true,
    .infer = infer_training,
    .expand = expand_training,
    .n_outputs = 1};

nde_array *nde_batch_norm_training(nde_scope *s, nde_array *x, nde_array *running_mean, nde_array *running_variance,
                                   nde_array *weight, nde_array *bias, double momentum, double epsilon)
{
    return nde_apply(s, &batch_norm_training_op, (nde_array *[]){x, running_mean, running_variance, weight, bias},
                     &(running_attributes){momentum, epsilon});
}

const nde_op *const nde_running_statistic_ops[] = {&batch_norm_training_op, NULL};

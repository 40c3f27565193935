/* The norms of images. Both end in element-wise calls, which fuse with what follows. */
#include "ops/nn/norms.h"
#include "ops/core/families.h"
#include "ops/core/shapes.h"
#include "ops/nn/channels.h"
#include "ops/nn/normalization.h"
#include "ops/shape/like.h"

#include <inttypes.h>
#include <ndengine/ndengine.h>

#define AN_EPSILON NDE_OPTIONAL(nde_norm_attributes, epsilon, "epsilon", FLOAT, .real = 1e-5)

/* group_norm's inputs are the last two of batch_norm's. */
static bool infer_norm(nde_application *call)
{
    static const char *const from_last[] = {"bias", "weight", "variance", "mean"};
    const nde_norm_attributes *given = call->attributes;
    for (int32_t i = 1; i < call->n_inputs; i++)
        if (!nde_check_per_channel(call, i, from_last[call->n_inputs - 1 - i]))
            return false;
    return nde_infer_normalized(call, given->epsilon);
}

nde_array *nde_norm_input(const nde_application *call, int32_t input)
{
    nde_array *x = call->inputs[input];
    if (nde_is_weak(x))
        return x;
    x = nde_in_dtype(call->scope, x, call->operand_dtype);
    return input == 0 ? x : nde_along_channels(call->scope, x, call->ndim);
}

static nde_array *scaled_and_shifted(const nde_application *call, nde_array *x, nde_array *scale, int32_t bias)
{
    nde_scope *s = call->scope;
    return nde_in_dtype(s, nde_add(s, nde_multiply(s, x, scale), nde_norm_input(call, bias)), call->dtype);
}

/* ---- batch_norm ---- */

nde_array *nde_batch_spread(const nde_application *call)
{
    const nde_norm_attributes *given = call->attributes;
    nde_scope *s = call->scope;
    nde_array *variance = nde_in_dtype(s, nde_norm_input(call, NDE_BATCH_VARIANCE), call->operand_dtype);
    return nde_sqrt(s, nde_add(s, variance, nde_float(s, given->epsilon)));
}

/* The mean is not folded into the bias, where a large one would cancel. */
static nde_array *run_batch_norm(const nde_application *call)
{
    nde_scope *s = call->scope;
    nde_array *scale = nde_divide(s, nde_norm_input(call, NDE_BATCH_WEIGHT), nde_batch_spread(call));
    nde_array *centred = nde_subtract(s, nde_norm_input(call, 0), nde_norm_input(call, NDE_BATCH_MEAN));
    return scaled_and_shifted(call, centred, scale, NDE_BATCH_BIAS);
}

static const nde_op batch_norm_op = {
    NDE_OPERATOR("batch_norm", 5, "x, mean, variance, weight, bias",
                 "Each channel standardised by given statistics, then scaled and shifted."),
    NDE_TAKES(nde_norm_attributes, AN_EPSILON), .takes_weak = true, .infer = infer_norm, .run = run_batch_norm};

nde_array *nde_batch_norm(nde_scope *s, nde_array *x, nde_array *mean, nde_array *variance, nde_array *weight,
                          nde_array *bias, double epsilon)
{
    return nde_apply(s, &batch_norm_op, (nde_array *[]){x, mean, variance, weight, bias},
                     &(nde_norm_attributes){.epsilon = epsilon});
}

/* ---- group_norm ---- */

static bool infer_group_norm(nde_application *call)
{
    const nde_norm_attributes *given = call->attributes;
    if (given->groups < 1)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "groups is %" PRId64 ", not 1 or more", given->groups);
    if (!infer_norm(call))
        return false;
    return call->shape[1] == NDE_OPEN || call->shape[1] % given->groups == 0 ||
           nde_refuse(call, NDE_ERROR_SHAPE, "%" PRId64 " channels do not divide into %" PRId64 " groups",
                      call->shape[1], given->groups);
}

nde_array *nde_in_groups(const nde_application *call, nde_array *x)
{
    const nde_norm_attributes *given = call->attributes;
    return nde_reshape(call->scope, x, NDE_SHAPE(NDE_OPEN, given->groups, -1));
}

nde_array *nde_standard_groups(const nde_application *call)
{
    const nde_norm_attributes *given = call->attributes;
    nde_scope *s = call->scope;
    nde_array *groups = nde_in_groups(call, nde_norm_input(call, 0));
    return nde_reshape_like(s, nde_layer_norm(s, groups, nde_int(s, 1), nde_int(s, 0), given->epsilon),
                            call->inputs[0]);
}

static nde_array *run_group_norm(const nde_application *call)
{
    if (call->inputs[0]->size == 0)
        return nde_constant_result(call, 0);
    return scaled_and_shifted(call, nde_standard_groups(call), nde_norm_input(call, NDE_GROUP_WEIGHT), NDE_GROUP_BIAS);
}

static const nde_op group_norm_op = {
    NDE_OPERATOR("group_norm", 3, "x, weight, bias",
                 "Each sample's groups of channels with mean 0 and variance 1, then scaled and shifted."),
    NDE_TAKES(nde_norm_attributes, NDE_REQUIRED(nde_norm_attributes, groups, "groups", INT), AN_EPSILON),
    .takes_weak = true, .infer = infer_group_norm, .run = run_group_norm};

nde_array *nde_group_norm(nde_scope *s, nde_array *x, int64_t groups, nde_array *weight, nde_array *bias,
                          double epsilon)
{
    return nde_apply(s, &group_norm_op, (nde_array *[]){x, weight, bias},
                     &(nde_norm_attributes){.epsilon = epsilon, .groups = groups});
}

const nde_op *const nde_norm_ops[] = {&batch_norm_op, &group_norm_op, NULL};

/* Norms. Statistics are always taken in float64, which serves any stash_type. */
#include "model/nodes/layer_inputs.h"

static double epsilon_of(const nde_node_call *call)
{
    return nde_float_setting(call->node, "epsilon");
}

static bool check_channels(nde_scope *s, const nde_array *x)
{
    return nde_expect_floats(s, "X", x) &&
           (x->ndim >= 2 ||
            nde_scope_fail(s, NDE_ERROR_SHAPE, "X has shape %s, not (batch, channels, ...)", NDE_SHAPE_TEXT(x)));
}

/* With the axes from `first` on as one. */
static nde_array *joined_from(nde_scope *s, nde_array *x, int32_t first)
{
    int64_t shape[NDE_MAX_NDIM + 1];
    for (int32_t axis = 0; axis < first; axis++)
        shape[axis] = x->shape[axis];
    shape[first] = nde_extent_over(x->shape + first, x->ndim - first, UINT64_MAX);
    return nde_reshape(s, x, shape, first + 1);
}

/* ---- By channel ---- */

enum { SCALE = 1, BIAS, MEAN, VARIANCE };

static const char *check_batch_norm(const nde_model_node *node)
{
    for (int32_t i = 1; i < node->n_outputs; i++)
        if (node->outputs[i] && (i > 2 || !nde_int_setting(node, "training_mode")))
            return "statistics as outputs, without training_mode";
    return NULL;
}

/* By the batch's own statistics. The running ones are the later outputs. */
static nde_array *normalize_batch(const nde_node_call *call, nde_array *const *in)
{
    nde_scope *s = call->scope;
    const double momentum = nde_float_setting(call->node, "momentum");
    nde_array *own[VARIANCE + 1];
    nde_array *y = nde_normalize_batch(s, in[0], in[SCALE], in[BIAS], epsilon_of(call), &own[MEAN], &own[VARIANCE]);
    for (int i = MEAN; i <= VARIANCE && nde_expect_shape(s, "a statistic", in[i], in[0]->shape + 1, 1); i++) {
        nde_array *running = nde_add(s, nde_multiply(s, nde_without_half(s, in[i]), nde_float(s, momentum)),
                                     nde_multiply(s, own[i], nde_float(s, 1 - momentum)));
        call->outputs[1 + i - MEAN] = nde_in_dtype(s, running, call->inputs[i]->dtype);
    }
    return y;
}

static nde_array *run_batch_norm(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0], *in[VARIANCE + 1];
    /* A vector is one channel, and without `spatial` each position is one. */
    const bool is_flat = x->ndim == 1 || (x->ndim > 2 && !nde_int_setting(call->node, "spatial"));
    for (int i = 0; i <= VARIANCE; i++)
        in[i] = is_flat ? joined_from(s, call->inputs[i], i == 0) : call->inputs[i];
    if (!check_channels(s, in[0]))
        return NULL;
    nde_array *y = nde_int_setting(call->node, "training_mode")
                       ? normalize_batch(call, in)
                       : nde_batch_norm(s, in[0], in[MEAN], in[VARIANCE], in[SCALE], in[BIAS], epsilon_of(call));
    return is_flat ? nde_reshape(s, y, x->shape, x->ndim) : y;
}

static nde_array *run_instance_norm(const nde_node_call *call)
{
    nde_array *x = call->inputs[0];
    if (!check_channels(call->scope, x))
        return NULL;
    return nde_group_norm(call->scope, x, nde_larger(x->shape[1], 1), call->inputs[SCALE], call->inputs[BIAS],
                          epsilon_of(call));
}

static nde_array *run_group_norm(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0], *in[] = {x, call->inputs[SCALE], call->inputs[BIAS]};
    const int64_t groups = nde_int_setting(call->node, "num_groups");
    if (!check_channels(s, x))
        return NULL;
    /* At first there was a scale and a bias for each group. */
    for (int i = SCALE; i <= BIAS && call->node->opset < 21; i++)
        if (in[i]->size == groups && groups > 0)
            in[i] = nde_repeat(s, in[i], nde_int(s, x->shape[1] / groups), 0);
    return nde_group_norm(s, x, groups, in[SCALE], in[BIAS], epsilon_of(call));
}

static const char *check_lrn(const nde_model_node *node)
{
    return nde_int_setting(node, "size") < 1 ? "a size below 1" : NULL;
}

static nde_array *run_lrn(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0];
    if (!check_channels(s, x))
        return NULL;
    if (x->size == 0)
        return x;
    const int64_t size = nde_int_setting(call->node, "size");
    nde_array *wide = nde_reshape(s, nde_without_half(s, x), NDE_SHAPE(x->shape[0], 1, x->shape[1], -1));
    nde_array *means = nde_avg_pool(s, nde_square(s, wide), NDE_AXES(size, 1), NDE_AXES(1),
                                    NDE_AXES((size - 1) / 2, size / 2, 0, 0), false, true);
    nde_array *base = nde_add(s, nde_multiply(s, means, nde_float(s, nde_float_setting(call->node, "alpha"))),
                              nde_float(s, nde_float_setting(call->node, "bias")));
    nde_array *y = nde_divide(s, wide, nde_pow(s, base, nde_float(s, nde_float_setting(call->node, "beta"))));
    return nde_reshape(s, nde_in_dtype(s, y, x->dtype), x->shape, x->ndim);
}

/* ---- Over the last axes ---- */

/* A scale or a bias, for the joined axes. One that differs along the others stays as large as x. */
static nde_array *for_joined(nde_scope *s, nde_array *values, const nde_array *x, int32_t axis)
{
    const int32_t first = values->ndim <= x->ndim - axis ? axis : 0;
    values = nde_broadcast_to(s, values, x->shape + first, x->ndim - first);
    return values ? joined_from(s, values, axis - first) : NULL;
}

static void give_statistics(const nde_node_call *call, int32_t axis)
{
    nde_scope *s = call->scope;
    nde_array *x = nde_without_half(s, call->inputs[0]);
    int64_t axes[NDE_MAX_NDIM];
    const int32_t n_axes = nde_list_axes(axes, UINT64_MAX << axis, call->inputs[0]->ndim);
    const nde_dtype dtype = nde_dtype_of_onnx(nde_int_setting(call->node, "stash_type"));
    nde_array *spread = nde_sqrt(s, nde_add(s, nde_var(s, x, axes, n_axes, true, 0), nde_float(s, epsilon_of(call))));
    call->outputs[1] = nde_in_dtype(s, nde_mean(s, x, axes, n_axes, true), dtype);
    call->outputs[2] = nde_in_dtype(s, nde_reciprocal(s, spread), dtype);
}

static const char *check_stash_type(const nde_model_node *node)
{
    return nde_isdtype(nde_dtype_of_onnx(nde_int_setting(node, "stash_type")), NDE_FLOATS)
               ? NULL
               : "a stash_type that is not a float";
}

enum { LAYER_NORM, RMS_NORM };

static nde_array *run_layer_norm(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0], *in[] = {x, call->inputs[SCALE], nde_input_at(call, BIAS)};
    int64_t axis = nde_int_setting(call->node, "axis");
    if (!nde_expect_floats(s, "X", x) || !nde_expect_axes(s, &axis, 1, x->ndim))
        return NULL;
    if (nde_wants_output(call, 1) || nde_wants_output(call, 2))
        give_statistics(call, (int32_t)axis);
    const bool joins = axis < x->ndim - 1;
    for (int i = 0; joins && i <= BIAS; i++)
        if (in[i])
            in[i] = i == 0 ? joined_from(s, x, (int32_t)axis) : for_joined(s, in[i], x, (int32_t)axis);
    nde_array *y =
        call->node->type->variant == RMS_NORM
            ? nde_in_dtype(s, nde_rms_norm(s, in[0], in[SCALE], epsilon_of(call)), call->inputs[SCALE]->dtype)
            : nde_layer_norm(s, in[0], in[SCALE], in[BIAS] ? in[BIAS] : nde_int(s, 0), epsilon_of(call));
    return joins ? nde_reshape(s, y, x->shape, x->ndim) : y;
}

/* ---- Over any axes ---- */

static const char *check_lp_norm(const nde_model_node *node)
{
    const int64_t p = nde_int_setting(node, "p");
    return p == 1 || p == 2 ? NULL : "a p that is not 1 or 2";
}

static nde_array *run_lp_norm(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    if (!nde_expect_floats(s, "input", call->inputs[0]))
        return NULL;
    nde_array *x = nde_without_half(s, call->inputs[0]);
    const int64_t axis = nde_int_setting(call->node, "axis");
    nde_array *norms = nde_int_setting(call->node, "p") == 1
                           ? nde_sum(s, nde_abs(s, x), &axis, 1, true)
                           : nde_sqrt(s, nde_sum(s, nde_square(s, x), &axis, 1, true));
    return nde_in_dtype(s, nde_where(s, norms, nde_divide(s, x, norms), nde_int(s, 0)), call->inputs[0]->dtype);
}

static nde_array *run_mean_variance_norm(const nde_node_call *call)
{
    static const int64_t all_but_channels[] = {0, 2, 3};
    nde_scope *s = call->scope;
    if (!nde_expect_floats(s, "X", call->inputs[0]))
        return NULL;
    nde_integers axes = nde_has_setting(call->node, "axes") ? nde_ints_setting(call->node, "axes")
                                                            : (nde_integers){all_but_channels, 3};
    axes = axes.count ? axes : (nde_integers){NDE_ALL_AXES};
    nde_array *x = nde_without_half(s, call->inputs[0]);
    nde_array *spread = nde_add(s, nde_std(s, x, axes.items, axes.count, true, 0), nde_float(s, epsilon_of(call)));
    nde_array *centred = nde_subtract(s, x, nde_mean(s, x, axes.items, axes.count, true));
    return nde_in_dtype(s, nde_divide(s, centred, spread), call->inputs[0]->dtype);
}

#define EPSILON NDE_FLOAT_SETTING("epsilon", 1e-5F)
#define STASH_TYPE NDE_INT_SETTING("stash_type", 1)

const nde_node_type nde_norms_nodes[] = {
    {"BatchNormalization", 0, 5, 5, 5, .run = run_batch_norm, .check = check_batch_norm,
     NDE_SETTINGS(EPSILON, NDE_FLOAT_SETTING("momentum", 0.9F), NDE_INT_SETTING("spatial", 1),
                  NDE_INT_SETTING("training_mode", 0))},
    {"InstanceNormalization", 0, 3, 3, .run = run_instance_norm, NDE_SETTINGS(EPSILON)},
    {"GroupNormalization", 18, 3, 3, .run = run_group_norm, .check = check_stash_type,
     NDE_SETTINGS(EPSILON, STASH_TYPE, NDE_REQUIRED_SETTING("num_groups", INT))},
    {"LRN", 0, 1, 1, .run = run_lrn, .check = check_lrn,
     NDE_SETTINGS(NDE_REQUIRED_SETTING("size", INT), NDE_FLOAT_SETTING("alpha", 1e-4F), NDE_FLOAT_SETTING("beta", 0.75),
                  NDE_FLOAT_SETTING("bias", 1))},
    /* onnxruntime's optimiser writes this one into files of older operator sets. */
    {"LayerNormalization", 0, 2, 3, 3, .run = run_layer_norm, .check = check_stash_type, .variant = LAYER_NORM,
     NDE_SETTINGS(EPSILON, STASH_TYPE, NDE_INT_SETTING("axis", -1))},
    {"RMSNormalization", 23, 2, 2, .run = run_layer_norm, .check = check_stash_type, .variant = RMS_NORM,
     NDE_SETTINGS(EPSILON, STASH_TYPE, NDE_INT_SETTING("axis", -1))},
    {"LpNormalization", 0, 1, 1, .run = run_lp_norm, .check = check_lp_norm,
     NDE_SETTINGS(NDE_INT_SETTING("axis", -1), NDE_INT_SETTING("p", 2))},
    {"MeanVarianceNormalization", 9, 1, 1, .run = run_mean_variance_norm,
     NDE_SETTINGS(NDE_OPTIONAL_SETTING("axes", INTS), NDE_FLOAT_SETTING("epsilon", 1e-9F))},
    {0}};

/* A batch norm after a convolution, or any other scale and shift of its channels, goes into its weights and bias. */
#include "model/nodes/fused.h"
#include "model/passes/patterns.h"
#include "model/run/run.h"

/* In float64, with one number for each channel or for all. Either may be NULL. */
typedef struct affine {
    nde_array *scale, *shift;
} affine;

/* On the device of the weights. Constants have not been placed yet, so those may differ. */
static nde_array *wide_vector(nde_scope *s, nde_array *x, const nde_array *w)
{
    return nde_reshape(s, nde_astype(s, nde_on_device(s, x, w->storage->device), NDE_FLOAT64), NDE_SHAPE(-1));
}

/* Whether x broadcasts along nothing but the channels of a result from those weights. */
static bool follows_channels(const nde_array *x, const nde_array *w)
{
    const int32_t axis = x->ndim - w->ndim + 1;
    return axis <= 1 && (x->size == 1 || (axis >= 0 && x->shape[axis] == x->size && x->size == w->shape[0]));
}

static affine of_arithmetic(nde_scope *s, const nde_model_node *node, int side, const nde_array *w)
{
    nde_array *x = nde_float_constant(node->inputs[!side]);
    if (!x || x->dtype != w->dtype || !follows_channels(x, w))
        return (affine){0};
    x = wide_vector(s, x, w);
    return nde_node_is(node, "Mul")   ? (affine){.scale = x}
           : nde_node_is(node, "Div") ? (affine){.scale = nde_reciprocal(s, x)}
                                      : (affine){.shift = nde_node_is(node, "Add") ? x : nde_negative(s, x)};
}

static affine of_batch_norm(nde_scope *s, const nde_model_node *node, const nde_array *w)
{
    enum { SCALE = 1, BIAS, MEAN, VARIANCE };
    nde_array *in[VARIANCE + 1];
    if (node->n_outputs > 1 || nde_int_setting(node, "training_mode") || !nde_int_setting(node, "spatial"))
        return (affine){0};
    for (int i = SCALE; i <= VARIANCE; i++) {
        in[i] = nde_float_constant(node->inputs[i]);
        if (!in[i] || !nde_shapes_agree(in[i]->shape, in[i]->ndim, w->shape, 1))
            return (affine){0};
        in[i] = wide_vector(s, in[i], w);
    }
    nde_array *scale = nde_divide(
        s, in[SCALE], nde_sqrt(s, nde_add(s, in[VARIANCE], nde_float(s, nde_float_setting(node, "epsilon")))));
    return (affine){scale, nde_subtract(s, in[BIAS], nde_multiply(s, in[MEAN], scale))};
}

static bool is_finite(nde_scope *s, nde_array *x)
{
    bool all = false;
    nde_read(s, nde_all(s, nde_isfinite(s, x), NDE_ALL_AXES, false), &all, 1, NDE_BOOL);
    return all;
}

/* 16-bit weights would be rounded again, and an infinite scale would turn its sums into NaN. */
static bool try_fold(nde_pass *pass, nde_model_node *node, int side)
{
    nde_scope *s = pass->scope;
    const nde_model_node *conv = nde_sole_producer(node->inputs[side], "Conv");
    nde_array *w = nde_float_constant(nde_operand_of(conv, NDE_LAYER_WEIGHTS));
    nde_array *bias = nde_float_constant(nde_operand_of(conv, NDE_LAYER_BIAS));
    if (!w || w->dtype != NDE_FLOAT32 || w->ndim < 3 ||
        (nde_operand_of(conv, NDE_LAYER_BIAS) && !(bias && nde_shapes_agree(bias->shape, bias->ndim, w->shape, 1))))
        return false;
    const affine then =
        nde_node_is(node, "BatchNormalization") ? of_batch_norm(s, node, w) : of_arithmetic(s, node, side, w);
    if (then.scale ? !is_finite(s, nde_astype(s, then.scale, w->dtype)) : !then.shift)
        return false;
    nde_tensor *inputs[] = {conv->inputs[0], conv->inputs[NDE_LAYER_WEIGHTS], NULL};
    bias = wide_vector(s, bias ? bias : nde_zeros(s, w->dtype, w->shape, 1), w);
    if (then.scale) {
        int64_t shape[NDE_MAX_NDIM] = {-1};
        for (int32_t axis = 1; axis < w->ndim; axis++)
            shape[axis] = 1;
        w = nde_multiply(s, w, nde_reshape(s, nde_astype(s, then.scale, w->dtype), shape, w->ndim));
        inputs[NDE_LAYER_WEIGHTS] = nde_wait(s, w) == NDE_OK ? nde_new_constant(pass, w) : NULL;
        bias = nde_multiply(s, bias, then.scale);
    }
    inputs[NDE_LAYER_BIAS] = nde_new_constant(pass, nde_astype(s, nde_plus_any(s, bias, then.shift), NDE_FLOAT32));
    nde_replace_node(pass, node, "Conv", inputs, 3, conv->settings, conv->n_settings);
    return true;
}

void nde_fold_into_conv(nde_pass *pass, nde_model_node *node)
{
    const bool commutes = nde_commutes(node);
    if (!commutes && !nde_node_is(node, "Sub") && !nde_node_is(node, "Div") && !nde_node_is(node, "BatchNormalization"))
        return;
    if (!try_fold(pass, node, 0) && commutes)
        try_fold(pass, node, 1);
}

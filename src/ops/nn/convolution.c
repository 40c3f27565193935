/* Convolutions: their settings and shapes. */
#include "ops/core/families.h"
#include "ops/core/promote.h"
#include "ops/nn/layers.h"

#include <inttypes.h>
#include <ndengine/ndengine.h>

#define A_LIST(member) NDE_OPTIONAL(nde_conv_attributes, member, #member, INTS, .count = 0)
#define SETTINGS                                                                                                       \
    A_LIST(stride), A_LIST(padding), A_LIST(dilation),                                                                 \
        NDE_OPTIONAL(nde_conv_attributes, groups, "groups", INT, .integer = 1)

static int64_t groups_of(const nde_application *call)
{
    return ((const nde_conv_attributes *)call->attributes)->groups;
}

/* The window of the weights, the second input, over the extents of the first. */
static bool describe(nde_window *window, const nde_application *call)
{
    const nde_conv_attributes *given = call->attributes;
    const nde_array *x = call->inputs[0], *w = call->inputs[1];
    if (!nde_check_image(call, x))
        return false;
    if (w->ndim != x->ndim || !nde_shape_is_known(w))
        return nde_refuse(call, NDE_ERROR_SHAPE, "weights of shape %s do not suit an image of shape %s",
                          NDE_SHAPE_TEXT(w), NDE_SHAPE_TEXT(x));
    if (given->groups < 1 || given->groups > INT32_MAX || w->shape[0] % given->groups)
        return nde_refuse(call, NDE_ERROR_ARGUMENT,
                          "%" PRId64 " groups do not divide the weights' %" PRId64 " channels", given->groups,
                          w->shape[0]);
    return nde_describe_window(
        window, call, x->ndim - 2, x->shape + 2, w->shape + 2, (nde_integers){given->stride, given->n_stride},
        (nde_integers){given->padding, given->n_padding}, (nde_integers){given->dilation, given->n_dilation});
}

static bool check_channels(const nde_application *call, int64_t wanted)
{
    const int64_t channels = call->inputs[0]->shape[1];
    return nde_extents_agree(channels, wanted) ||
           nde_refuse(call, NDE_ERROR_SHAPE, "the image has %" PRId64 " channels, but the weights take %" PRId64,
                      channels, wanted);
}

static nde_window_axis *axis_of(nde_window *window, const nde_application *call, int32_t axis)
{
    return &window->axes[axis + NDE_WINDOW_AXES - call->inputs[0]->ndim];
}

/* Sets the call's shape to that of the convolution of its first two inputs. */
static bool describe_forward(nde_window *window, nde_application *call)
{
    const nde_array *x = call->inputs[0], *w = call->inputs[1];
    if (!describe(window, call) || !check_channels(call, nde_saturating_product(w->shape[1], groups_of(call))) ||
        !nde_count_windows(window, call, false))
        return false;
    nde_set_shape(call, x->shape, x->ndim);
    call->shape[1] = w->shape[0];
    for (int32_t axis = 2; axis < x->ndim; axis++)
        call->shape[axis] = axis_of(window, call, axis)->out;
    return true;
}

static nde_window forward_window(const nde_application *call)
{
    nde_window window = {0};
    nde_application forward = *call;
    describe_forward(&window, &forward);
    return window;
}

static nde_array *bias_of(const nde_application *call)
{
    return call->n_inputs > 2 ? call->inputs[2] : NULL;
}

/* With nothing to add up, or nowhere to put it. */
static bool is_trivial(const nde_application *call)
{
    for (int32_t i = 0; i < call->n_inputs; i++)
        if (call->inputs[i]->size == 0)
            return true;
    return nde_extent_over(call->shape, call->ndim, UINT64_MAX) == 0;
}

/* ---- conv ---- */

static bool infer_conv(nde_application *call)
{
    nde_window window;
    return nde_infer_float_dtype(call, 2) && describe_forward(&window, call) &&
           nde_check_bias(call, 2, call->shape[1]) &&
           (!nde_shape_is_known(call->inputs[0]) || nde_check_storable(call));
}

static nde_array *run_conv(const nde_application *call)
{
    const nde_window window = forward_window(call);
    const nde_sequel *sequel = ((const nde_conv_attributes *)call->attributes)->sequel;
    if (is_trivial(call))
        return nde_run_sequel(call->scope,
                              nde_add_to_channels(call->scope, nde_constant_result(call, 0), bias_of(call)), sequel);
    return nde_convolve(call, call->inputs[0], call->inputs[1], bias_of(call), &window, groups_of(call), sequel);
}

const nde_op nde_conv_op = {NDE_OPERATOR("conv", 2, "x, w, [bias]", "A convolution over 1 to 3 axes."),
                            NDE_TAKES(nde_conv_attributes, SETTINGS), .n_optional = 1, .infer = infer_conv,
                            .run = run_conv};

nde_array *nde_conv(nde_scope *s, nde_array *x, nde_array *w, nde_array *bias, const int64_t *stride, int32_t n_stride,
                    const int64_t *padding, int32_t n_padding, const int64_t *dilation, int32_t n_dilation,
                    int64_t groups)
{
    return nde_apply_to(
        s, &nde_conv_op, (nde_array *[]){x, w, bias}, bias ? 3 : 2,
        &(nde_conv_attributes){stride, n_stride, padding, n_padding, dilation, n_dilation, .groups = groups});
}

nde_array *nde_conv_then(nde_scope *s, nde_array *x, nde_array *w, nde_array *bias, const nde_conv_attributes *settings,
                         const nde_sequel *sequel)
{
    nde_conv_attributes all = *settings;
    all.sequel = sequel;
    return nde_apply_to(s, &nde_conv_op, (nde_array *[]){x, w, bias}, bias ? 3 : 2, &all);
}

/* ---- conv_transpose ---- */

/* The window is that of the convolution from the result to x. Sets the call's shape. */
static bool describe_transposed(nde_window *window, nde_application *call)
{
    const nde_conv_attributes *given = call->attributes;
    const nde_array *x = call->inputs[0], *w = call->inputs[1];
    int64_t extra[NDE_WINDOW_AXES];
    if (!describe(window, call) || !check_channels(call, w->shape[0]) ||
        !nde_expand_setting(call, "output padding", (nde_integers){given->output_padding, given->n_output_padding},
                            x->ndim - 2, 0, 0, extra))
        return false;
    nde_set_shape(call, x->shape, x->ndim);
    call->shape[1] = nde_saturating_product(w->shape[1], given->groups);
    for (int32_t i = 2; i < x->ndim; i++) {
        nde_window_axis *axis = axis_of(window, call, i);
        if (extra[i - 2] >= axis->stride)
            return nde_refuse(call, NDE_ERROR_ARGUMENT, "the output padding is %" PRId64 ", not less than the stride",
                              extra[i - 2]);
        axis->out = axis->in;
        if (axis->out == NDE_OPEN)
            continue;
        const int64_t reach = nde_saturating_product(nde_larger(axis->out - 1, 0), axis->stride);
        call->shape[i] = axis->in = nde_saturating_sum(nde_saturating_sum(reach, nde_window_span(axis)), extra[i - 2]) -
                                    axis->before - axis->after;
        if (axis->out == 0 || axis->in < 1)
            return nde_refuse(call, NDE_ERROR_SHAPE, "the padding leaves nothing of axis %d of shape %s", i,
                              NDE_SHAPE_TEXT(x));
    }
    return true;
}

static bool infer_conv_transpose(nde_application *call)
{
    nde_window window;
    return nde_infer_float_dtype(call, 2) && describe_transposed(&window, call) &&
           nde_check_bias(call, 2, call->shape[1]) &&
           (!nde_shape_is_known(call->inputs[0]) || nde_check_storable(call));
}

static nde_array *run_conv_transpose(const nde_application *call)
{
    nde_window window;
    nde_application wide = *call;
    describe_transposed(&window, &wide);
    wide.dtype = nde_without_halves(call->dtype);
    nde_array *y = is_trivial(call)
                       ? nde_constant_result(call, 0)
                       : nde_convolve_back(&wide, call->inputs[0], call->inputs[1], &window, groups_of(call));
    return nde_in_dtype(call->scope, nde_add_to_channels(call->scope, y, bias_of(call)), call->dtype);
}

static const nde_op conv_transpose_op = {
    NDE_OPERATOR("conv_transpose", 2, "x, w, [bias]", "The transpose of a convolution."),
    NDE_TAKES(nde_conv_attributes, SETTINGS, A_LIST(output_padding)), .n_optional = 1, .infer = infer_conv_transpose,
    .run = run_conv_transpose};

nde_array *nde_conv_transpose(nde_scope *s, nde_array *x, nde_array *w, nde_array *bias, const int64_t *stride,
                              int32_t n_stride, const int64_t *padding, int32_t n_padding, const int64_t *dilation,
                              int32_t n_dilation, int64_t groups, const int64_t *output_padding,
                              int32_t n_output_padding)
{
    return nde_apply_to(s, &conv_transpose_op, (nde_array *[]){x, w, bias}, bias ? 3 : 2,
                        &(nde_conv_attributes){stride, n_stride, padding, n_padding, dilation, n_dilation,
                                               output_padding, n_output_padding, .groups = groups});
}

/* ---- The adjoints ---- */

static bool infer_adjoint(nde_application *call)
{
    nde_window window;
    const nde_array *upstream = call->inputs[2], *like = call->inputs[call->op == &nde_conv_weight_adjoint_op];
    if (!nde_infer_float_dtype(call, 3) || !describe_forward(&window, call))
        return false;
    if (!nde_shapes_agree(upstream->shape, upstream->ndim, call->shape, call->ndim))
        return nde_refuse(call, NDE_ERROR_SHAPE, "the convolution has shape %s, not %s", NDE_SHAPE_TEXT(call),
                          NDE_SHAPE_TEXT(upstream));
    nde_set_shape(call, like->shape, like->ndim);
    return true;
}

static nde_array *run_adjoint(const nde_application *call)
{
    const nde_window window = forward_window(call);
    if (is_trivial(call))
        return nde_constant_result(call, 0);
    return call->op == &nde_conv_weight_adjoint_op
               ? nde_correlate(call, call->inputs[0], call->inputs[2], &window, groups_of(call))
               : nde_convolve_back(call, call->inputs[2], call->inputs[1], &window, groups_of(call));
}

const nde_op nde_conv_input_adjoint_op = {
    NDE_OPERATOR("conv_input_adjoint", 3, "like, w, upstream", "The gradient of conv in an image of that shape."),
    NDE_TAKES(nde_conv_attributes, SETTINGS), .infer = infer_adjoint, .run = run_adjoint};

const nde_op nde_conv_weight_adjoint_op = {
    NDE_OPERATOR("conv_weight_adjoint", 3, "x, like, upstream", "The gradient of conv in weights of that shape."),
    NDE_TAKES(nde_conv_attributes, SETTINGS), .infer = infer_adjoint, .run = run_adjoint};

const nde_op *const nde_convolution_ops[] = {&nde_conv_op, &conv_transpose_op, &nde_conv_input_adjoint_op,
                                             &nde_conv_weight_adjoint_op, NULL};

/* The convolution of 8-bit levels. */
#include "ops/core/families.h"
#include "ops/nn/window.h"
#include "ops/quantized/products.h"

#include <inttypes.h>
#include <ndengine/ndengine.h>

static bool describe_window(nde_window *window, const nde_application *call)
{
    const nde_quantized_attributes *given = nde_quantized_given(call);
    const nde_array *x = call->inputs[NDE_Q_X];
    return nde_describe_window(window, call, x->ndim - 2, x->shape + 2, nde_shape_of_levels(call).items + 2,
                               (nde_integers){given->stride, given->n_stride},
                               (nde_integers){given->padding, given->n_padding},
                               (nde_integers){given->dilation, given->n_dilation}) &&
           nde_count_windows(window, call, false);
}

static bool infer_conv(nde_application *call)
{
    const int64_t groups = nde_quantized_given(call)->groups;
    const nde_array *x = call->inputs[NDE_Q_X];
    if (!nde_infer_level_dtype(call, groups) || !nde_check_image(call, x))
        return false;
    const nde_integers w = nde_shape_of_levels(call);
    if (w.count != x->ndim || groups < 1 || w.items[0] < 0 || w.items[1] < 0 || w.items[0] % groups ||
        !nde_extents_agree(x->shape[1], nde_saturating_product(w.items[1], groups)))
        return nde_refuse(call, NDE_ERROR_SHAPE,
                          "weights of shape %s in %" PRId64 " groups do not suit an image of shape %s",
                          NDE_LIST_TEXT(w.items, w.count), groups, NDE_SHAPE_TEXT(x));
    nde_window window;
    if (!describe_window(&window, call))
        return false;
    nde_set_shape(call, x->shape, x->ndim);
    call->shape[1] = w.items[0];
    for (int32_t axis = 2; axis < x->ndim; axis++)
        call->shape[axis] = window.axes[axis + NDE_WINDOW_AXES - x->ndim].out;
    return nde_check_level_settings(call, w.items[0], NULL);
}

static nde_array *run_conv(const nde_application *call)
{
    nde_scope *s = call->scope;
    const nde_quantized_attributes *given = nde_quantized_given(call);
    if (!nde_suits_level_kernel(call)) {
        /* Integers are exact in float64. */
        nde_array *sums = nde_conv(s, nde_centred_levels(call, NDE_Q_X, given->groups, NDE_FLOAT64),
                                   nde_centred_levels(call, NDE_Q_W, given->groups, NDE_FLOAT64), NULL, given->stride,
                                   given->n_stride, given->padding, given->n_padding, given->dilation,
                                   given->n_dilation, given->groups);
        return nde_finish_sums(call, nde_astype(s, nde_astype(s, sums, NDE_INT64), NDE_INT32), call->ndim - 2);
    }
    const nde_level_matrices m = nde_matrices_of_weights(nde_shape_of_levels(call), given->groups);
    nde_level_product product = {.is_depthwise = m.is_depthwise};
    describe_window(&product.window, call);
    int64_t shape[2 + NDE_WINDOW_AXES] = {call->shape[0]};
    for (int32_t axis = 1; axis < call->ndim; axis++)
        shape[axis] = call->shape[axis + 1 < call->ndim ? axis + 1 : 1];
    nde_array *operands[NDE_MOST_LEVEL_INPUTS], *x = call->inputs[NDE_Q_X];
    for (int32_t i = 0; i < call->n_inputs; i++)
        operands[i] = i == NDE_Q_X ? nde_moveaxis(s, x, NDE_AXES(1), NDE_AXES(-1)) : call->inputs[i];
    const int64_t job_shape[] = {m.count, shape[0] * NDE_WINDOW_PRODUCT(&product.window, out), m.cols,
                                 x->shape[1] / m.count};
    return nde_moveaxis(s, nde_multiply_levels(call, operands, &product, job_shape, shape, given->groups), NDE_AXES(-1),
                        NDE_AXES(1));
}

static const nde_op conv_op = {NDE_OPERATOR("quantized_conv", 4, NDE_LEVEL_INPUTS,
                                            "An exact convolution of 8-bit levels, as int32, float32 or levels."),
                               NDE_TAKES(nde_quantized_attributes, NDE_LEVEL_ATTRIBUTES, NDE_LEVEL_LIST(stride),
                                         NDE_LEVEL_LIST(padding), NDE_LEVEL_LIST(dilation),
                                         NDE_OPTIONAL(nde_quantized_attributes, groups, "groups", INT, .integer = 1)),
                               .n_optional = 5, .infer = infer_conv, .run = run_conv};

nde_array *nde_quantized_conv(nde_scope *s, const nde_quantized_operands *operands,
                              const nde_quantized_attributes *attributes)
{
    return nde_apply_to_levels(s, &conv_op, operands, attributes);
}

const nde_op *const nde_quantized_conv_ops[] = {&conv_op, NULL};

/* Padding and cropping. */
#include "model/nodes/layer_inputs.h"

/* Those that are listed, or else all of x's. -1 with an error. */
static int32_t read_axes(const nde_node_call *call, int32_t position, int64_t *axes)
{
    const int32_t ndim = call->inputs[0]->ndim;
    if (!nde_has_setting(call->node, "axes") && !nde_input_at(call, position))
        return nde_list_axes(axes, UINT64_MAX, ndim);
    const int32_t count = nde_read_list(call, "axes", position, axes, NDE_MAX_NDIM);
    return nde_expect_axes(call->scope, axes, count, ndim) ? count : -1;
}

/* A crop that passes the end of an axis takes the rest from the constants that are added there. */
static void shorten_crops(const nde_array *x, int64_t *widths)
{
    for (int32_t i = 0; i < 2 * x->ndim; i++) {
        const int64_t beyond = widths[i] < 0 ? widths[i] + x->shape[i / 2] : 0;
        if (beyond < 0 && widths[i ^ 1] > 0 && widths[i ^ 1] + beyond >= 0) {
            widths[i] -= beyond;
            widths[i ^ 1] += beyond;
        }
    }
}

static nde_array *run_pad(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0], *value = nde_input_at(call, 2);
    int64_t pads[2 * NDE_MAX_NDIM], axes[NDE_MAX_NDIM], widths[2 * NDE_MAX_NDIM] = {0};
    const int32_t count = nde_read_list(call, "pads", 1, pads, 2 * NDE_MAX_NDIM), n_axes = read_axes(call, 3, axes);
    if (count < 0 || n_axes < 0)
        return NULL;
    if (count != 2 * n_axes)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "there are %d pads for %d axes", count, n_axes);
    bool changes = false;
    for (int32_t i = 0; i < count; i++) {
        widths[2 * axes[i % n_axes] + i / n_axes] = pads[i];
        changes |= pads[i] != 0;
    }
    if (nde_has_setting(call->node, "value"))
        value = nde_float(s, nde_float_setting(call->node, "value"));
    else if (value)
        value = value->size > 0 ? nde_reshape(s, value, NDE_SCALAR) : NULL;
    const nde_pad_mode mode = nde_setting_is(call->node, "mode", "reflect") ? NDE_PAD_REFLECT
                              : nde_setting_is(call->node, "mode", "edge")  ? NDE_PAD_EDGE
                              : nde_setting_is(call->node, "mode", "wrap")  ? NDE_PAD_WRAP
                                                                            : NDE_PAD_CONSTANT;
    if (mode == NDE_PAD_CONSTANT)
        shorten_crops(x, widths);
    return changes ? nde_pad(s, x, widths, 2 * x->ndim, mode, value) : x;
}

static nde_array *run_center_crop_pad(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0];
    int64_t sizes[NDE_MAX_NDIM], axes[NDE_MAX_NDIM], widths[2 * NDE_MAX_NDIM] = {0};
    const int32_t count = nde_read_integers(call, 1, sizes, NDE_MAX_NDIM), n_axes = read_axes(call, 2, axes);
    if (count < 0 || n_axes < 0)
        return NULL;
    if (count != n_axes)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "there are %d sizes for %d axes", count, n_axes);
    for (int32_t i = 0; i < count; i++) {
        if (sizes[i] < 0)
            return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "the size is %" PRId64, sizes[i]);
        const int64_t growth = sizes[i] - x->shape[axes[i]];
        widths[2 * axes[i]] = growth / 2;
        widths[2 * axes[i] + 1] = growth - growth / 2;
    }
    return nde_pad(s, x, widths, 2 * x->ndim, NDE_PAD_CONSTANT, NULL);
}

#define MODE NDE_CHOICE_SETTING("mode", "constant", "constant reflect edge wrap")

const nde_node_type nde_padding_nodes[] = {
    {"Pad", 0, 1, 1, .run = run_pad,
     NDE_SETTINGS(MODE, NDE_REQUIRED_SETTING("pads", INTS), NDE_FLOAT_SETTING("value", 0))},
    {"Pad", 11, 2, 4, .run = run_pad, .host_inputs = 1 << 1 | 1 << 3, NDE_SETTINGS(MODE)},
    {"CenterCropPad", 18, 2, 2, .run = run_center_crop_pad, .host_inputs = 1 << 1,
     NDE_SETTINGS(NDE_OPTIONAL_SETTING("axes", INTS))},
    {0}};

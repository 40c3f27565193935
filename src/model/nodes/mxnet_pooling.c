/* MXNet's pooling where ONNX's differs: sums, and windows that may hold no element of the image. */
#include "model/nodes/mxnet.h"

enum { MOST_AXES = 3 };

typedef struct padding {
    int64_t given[2 * (2 + MOST_AXES)];
    int64_t overhang[2 * (2 + MOST_AXES)]; /* of the last window, past the given padding */
} padding;

static bool find_padding(const nde_node_call *call, padding *p)
{
    const nde_array *x = call->inputs[0];
    const nde_integers kernel = nde_ints_setting(call->node, "kernel");
    bool fits = x->ndim == 2 + kernel.count;
    for (int32_t i = 0; fits && i < kernel.count; i++) {
        const int64_t pad = nde_ints_setting(call->node, "pad").items[i];
        const int64_t stride = nde_ints_setting(call->node, "stride").items[i];
        const int64_t extent = nde_saturating_sum(x->shape[2 + i], 2 * pad), spare = extent - kernel.items[i];
        fits = spare >= 0;
        p->given[4 + 2 * i] = p->given[5 + 2 * i] = pad;
        if (nde_int_setting(call->node, "ceil_mode"))
            p->overhang[5 + 2 * i] = (stride - spare % stride) % stride;
    }
    return fits || nde_scope_fail(call->scope, NDE_ERROR_SHAPE, "a kernel of %s does not fit an input of shape %s",
                                  NDE_LIST_TEXT(kernel.items, kernel.count), NDE_SHAPE_TEXT(x));
}

static nde_array *padded(nde_scope *s, nde_array *x, const padding *p, double given, double overhang)
{
    const int32_t count = 2 * nde_ndim(x);
    x = nde_pad(s, x, p->given, count, NDE_PAD_CONSTANT, nde_float(s, given));
    return nde_pad(s, x, p->overhang, count, NDE_PAD_CONSTANT, nde_float(s, overhang));
}

static nde_array *pooling(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0];
    const nde_integers kernel = nde_ints_setting(call->node, "kernel"), stride = nde_ints_setting(call->node, "stride");
    padding p = {{0}, {0}};
    nde_float_info limits = {.size = sizeof limits};
    if (!find_padding(call, &p) || nde_finfo(s, x->dtype, &limits) != NDE_OK)
        return NULL;
    if (nde_setting_is(call->node, "pool_type", "max"))
        return nde_max_pool(s, padded(s, x, &p, limits.min, limits.min), kernel.items, kernel.count, stride.items,
                            stride.count, NULL, 0, NULL, 0, false);
    nde_array *mean = nde_avg_pool(s, padded(s, x, &p, 0, 0), kernel.items, kernel.count, stride.items, stride.count,
                                   NULL, 0, false, true);
    if (nde_setting_is(call->node, "pool_type", "sum"))
        return nde_multiply(s, mean, nde_int(s, nde_extent_over(kernel.items, kernel.count, ~UINT64_C(0))));
    int64_t shape[2 + MOST_AXES] = {1, 1};
    for (int32_t axis = 2; axis < x->ndim; axis++)
        shape[axis] = x->shape[axis];
    nde_array *counted =
        padded(s, nde_ones(s, x->dtype, shape, x->ndim), &p, nde_int_setting(call->node, "count_include_pad") != 0, 0);
    nde_array *share =
        nde_avg_pool(s, counted, kernel.items, kernel.count, stride.items, stride.count, NULL, 0, false, true);
    return nde_where(s, share, nde_divide(s, mean, share), nde_int(s, 0));
}

static nde_array *adaptive_average(const nde_node_call *call)
{
    const nde_integers given = nde_ints_setting(call->node, "output_size");
    return given.count ? nde_adaptive_avg_pool(call->scope, call->inputs[0], given.items, given.count)
                       : nde_adaptive_avg_pool(call->scope, call->inputs[0], NDE_SHAPE(1));
}

const nde_node_type nde_mxnet_pooling_nodes[] = {
    /* The importer has checked that the three lists are equally long, and their numbers small. */
    {NDE_MXNET_TYPE("Pooling", 1, 1, pooling),
     NDE_SETTINGS(NDE_REQUIRED_SETTING("kernel", INTS), NDE_REQUIRED_SETTING("stride", INTS),
                  NDE_REQUIRED_SETTING("pad", INTS), NDE_CHOICE_SETTING("pool_type", "max", "max avg sum"),
                  NDE_INT_SETTING("ceil_mode", 0), NDE_INT_SETTING("count_include_pad", 1))},
    {NDE_MXNET_TYPE("AdaptiveAvgPooling2D", 1, 1, adaptive_average),
     NDE_SETTINGS(NDE_OPTIONAL_SETTING("output_size", INTS))},
    {.name = NULL},
};

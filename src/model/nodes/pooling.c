/* Pooling. */
#include "model/nodes/layer_inputs.h"
#include "model/nodes/windows.h"
#include "ops/nn/images.h"

/* With auto_pad, the specification's two formulas give the same extents. */
static bool read_pooling(const nde_node_call *call, nde_node_window *window, nde_pool_attributes *pooling)
{
    if (!nde_read_window(call->scope, call->node, call->inputs[0], (nde_integers){0}, window))
        return false;
    const int32_t n = window->n_axes;
    *pooling = (nde_pool_attributes){.kernel = {window->kernel, n},
                                     .stride = {window->stride, n},
                                     .padding = {window->padding, 2 * n},
                                     .dilation = {window->dilation, n},
                                     .ceil_mode = nde_int_setting(call->node, "ceil_mode") &&
                                                  nde_setting_is(call->node, "auto_pad", "NOTSET"),
                                     .count_include_pad = nde_int_setting(call->node, "count_include_pad")};
    return true;
}

/* Row-major positions in x, with each plane counted column-major instead. */
static nde_array *column_major(nde_scope *s, nde_array *positions, const nde_array *x)
{
    nde_array *within = nde_int(s, 0);
    int64_t plane = 1;
    for (int32_t axis = x->ndim - 1; axis >= 2; axis--) {
        nde_array *extent = nde_int(s, x->shape[axis]);
        within = nde_add(s, nde_multiply(s, within, extent), nde_remainder(s, positions, extent));
        positions = nde_floor_divide(s, positions, extent);
        plane = nde_saturating_product(plane, x->shape[axis]);
    }
    return nde_add(s, nde_multiply(s, positions, nde_int(s, plane)), within);
}

static nde_array *run_max_pool(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0];
    nde_node_window window;
    nde_pool_attributes pooling;
    if (!read_pooling(call, &window, &pooling))
        return NULL;
    if (nde_wants_output(call, 1)) {
        nde_array *positions = nde_apply(s, &nde_max_pool_indices_op, &x, &pooling);
        call->outputs[1] = nde_int_setting(call->node, "storage_order") ? column_major(s, positions, x) : positions;
    }
    return nde_max_pool(s, x, window.kernel, window.n_axes, NDE_WINDOW_LISTS(window), pooling.ceil_mode);
}

/* Whether what hangs over the end counts is disputed only with a dilation: ONNX's own cases say so, and onnxruntime
 * not. */
static const char *check_average_pool(const nde_model_node *node)
{
    const nde_integers dilations = nde_ints_setting(node, "dilations");
    for (int32_t i = 0; i < dilations.count; i++)
        if (dilations.items[i] > 1 && nde_int_setting(node, "ceil_mode") && nde_int_setting(node, "count_include_pad"))
            return "dilations together with ceil_mode and count_include_pad";
    return nde_check_window(node);
}

static nde_array *run_average_pool(const nde_node_call *call)
{
    nde_node_window window;
    nde_pool_attributes pooling;
    return read_pooling(call, &window, &pooling) ? nde_apply(call->scope, &nde_avg_pool_op, call->inputs, &pooling)
                                                 : NULL;
}

/* ---- Lp norms ---- */

static const char *check_lp_pool(const nde_model_node *node)
{
    return nde_int_setting(node, "p") < 1 ? "a p below 1" : nde_check_window(node);
}

static nde_array *powers_of(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    if (!nde_expect_floats(s, "X", call->inputs[0]))
        return NULL;
    return nde_pow(s, nde_abs(s, nde_without_half(s, call->inputs[0])), nde_int(s, nde_int_setting(call->node, "p")));
}

static nde_array *roots_of(const nde_node_call *call, nde_array *sums)
{
    nde_scope *s = call->scope;
    return nde_in_dtype(s, nde_pow(s, sums, nde_float(s, 1 / (double)nde_int_setting(call->node, "p"))),
                        call->inputs[0]->dtype);
}

static nde_array *run_lp_pool(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_node_window window;
    nde_pool_attributes pooling;
    if (!read_pooling(call, &window, &pooling))
        return NULL;
    /* A sum is a mean times the whole kernel, once what hangs over the end is padding too. */
    double count = 1;
    for (int32_t i = 0; i < window.n_axes; i++) {
        int64_t *sides = window.padding + 2 * (int64_t)i;
        const int64_t stride = window.stride[i], span = nde_node_window_span(&window, i);
        const int64_t room = nde_saturating_sum(call->inputs[0]->shape[2 + i], sides[0] + sides[1]) - span;
        const int64_t over = (stride - room % stride) % stride;
        if (pooling.ceil_mode && sides[1] + over < span)
            sides[1] += over;
        count *= (double)window.kernel[i];
    }
    pooling.ceil_mode = false;
    pooling.count_include_pad = true;
    nde_array *means = nde_apply(s, &nde_avg_pool_op, (nde_array *[]){powers_of(call)}, &pooling);
    return roots_of(call, nde_multiply(s, means, nde_float(s, count)));
}

/* ---- Whole planes ---- */

typedef nde_array *reduction(nde_scope *, nde_array *, const int64_t *, int32_t, bool);

static nde_array *over_planes(nde_scope *s, nde_array *x, reduction *reduce)
{
    int64_t axes[NDE_MAX_NDIM];
    return x ? reduce(s, x, axes, nde_list_axes(axes, ~UINT64_C(3), x->ndim), true) : NULL;
}

static bool is_image(const nde_array *x)
{
    return x->ndim > 2 && x->ndim <= 2 + NDE_WINDOW_AXES;
}

static nde_array *run_global_max_pool(const nde_node_call *call)
{
    nde_array *x = call->inputs[0];
    return is_image(x) ? nde_adaptive_max_pool(call->scope, x, NDE_AXES(1)) : over_planes(call->scope, x, nde_max);
}

static nde_array *run_global_average_pool(const nde_node_call *call)
{
    nde_array *x = call->inputs[0];
    return is_image(x) ? nde_adaptive_avg_pool(call->scope, x, NDE_AXES(1)) : over_planes(call->scope, x, nde_mean);
}

static nde_array *run_global_lp_pool(const nde_node_call *call)
{
    return roots_of(call, over_planes(call->scope, powers_of(call), nde_sum));
}

/* ---- MaxUnpool ---- */

/* It needs no window, so it takes any rank. */
static bool find_unpooled_shape(const nde_node_call *call, int64_t *shape)
{
    const nde_array *x = call->inputs[0];
    const nde_integers kernel = nde_ints_setting(call->node, "kernel_shape"),
                       strides = nde_ints_setting(call->node, "strides"), pads = nde_ints_setting(call->node, "pads");
    const int32_t n = x->ndim - 2;
    if (kernel.count != n || (strides.count && strides.count != n) || (pads.count && pads.count != 2 * n))
        return nde_scope_fail(call->scope, NDE_ERROR_SHAPE, "the kernel, strides or pads do not suit shape %s",
                              NDE_SHAPE_TEXT(x));
    shape[0] = x->shape[0];
    shape[1] = x->shape[1];
    for (int32_t i = 0; i < n; i++)
        shape[2 + i] =
            nde_saturating_sum(nde_saturating_product(x->shape[2 + i] - 1, strides.count ? strides.items[i] : 1),
                               kernel.items[i] - (pads.count ? pads.items[i] + pads.items[n + i] : 0));
    return true;
}

static nde_array *run_max_unpool(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0], *positions = call->inputs[1];
    int64_t shape[NDE_MAX_NDIM];
    if (!find_unpooled_shape(call, shape) || !nde_expect_shape(s, "I", positions, x->shape, x->ndim))
        return NULL;
    if (!nde_expect_shape(s, "output_shape", nde_input_at(call, 2), NDE_SHAPE(x->ndim)) ||
        nde_read_integers(call, 2, shape, x->ndim) < 0)
        return NULL;
    nde_array *y = nde_zeros(s, x->dtype, shape, x->ndim);
    nde_put(s, nde_reshape(s, y, NDE_SHAPE(-1)), positions, x, 0);
    return y;
}

#define POOL_SETTINGS NDE_WINDOW_SETTINGS, NDE_REQUIRED_SETTING("kernel_shape", INTS), NDE_INT_SETTING("ceil_mode", 0)

const nde_node_type nde_pooling_nodes[] = {
    {"MaxPool", 0, 1, 1, 2, .run = run_max_pool, .check = nde_check_window,
     NDE_SETTINGS(POOL_SETTINGS, NDE_INT_SETTING("storage_order", 0))},
    {"AveragePool", 0, 1, 1, .run = run_average_pool, .check = check_average_pool,
     NDE_SETTINGS(POOL_SETTINGS, NDE_INT_SETTING("count_include_pad", 0))},
    {"LpPool", 0, 1, 1, .run = run_lp_pool, .check = check_lp_pool,
     NDE_SETTINGS(POOL_SETTINGS, NDE_INT_SETTING("p", 2))},
    {"GlobalMaxPool", 0, 1, 1, .run = run_global_max_pool},
    {"GlobalAveragePool", 0, 1, 1, .run = run_global_average_pool},
    {"GlobalLpPool", 0, 1, 1, .run = run_global_lp_pool, .check = check_lp_pool, NDE_SETTINGS(NDE_INT_SETTING("p", 2))},
    {"MaxUnpool", 9, 2, 3, .run = run_max_unpool, .check = nde_check_window_numbers, .host_inputs = 1 << 2,
     NDE_SETTINGS(NDE_REQUIRED_SETTING("kernel_shape", INTS), NDE_OPTIONAL_SETTING("strides", INTS),
                  NDE_OPTIONAL_SETTING("pads", INTS))},
    {0}};

/* Grids of coordinates, and what reads an image at them. */
#include "model/nodes/layer_inputs.h"
#include "model/nodes/sampler.h"
#include "ops/nn/layers.h"

static bool check_image(nde_scope *s, const nde_array *x)
{
    return (x->ndim > 2 && x->ndim <= 2 + NDE_WINDOW_AXES && nde_extent_over(x->shape, x->ndim, ~UINT64_C(3)) > 0) ||
           nde_scope_fail(s, NDE_ERROR_SHAPE, "shape %s is not a batch, channels, and 1 to 3 axes that have elements",
                          NDE_SHAPE_TEXT(x));
}

/* ---- GridSample ---- */

static nde_sampler sampler_of(const nde_model_node *node)
{
    const nde_pad_mode mirror = nde_int_setting(node, "align_corners") ? NDE_PAD_REFLECT : NDE_PAD_SYMMETRIC;
    const bool is_cubic = nde_setting_is(node, "mode", "cubic") || nde_setting_is(node, "mode", "bicubic");
    return (nde_sampler){nde_setting_is(node, "mode", "nearest") ? NDE_RESIZE_NEAREST
                         : is_cubic                              ? NDE_RESIZE_CUBIC
                                                                 : NDE_RESIZE_LINEAR,
                         nde_setting_is(node, "padding_mode", "zeros")    ? NDE_PAD_CONSTANT
                         : nde_setting_is(node, "padding_mode", "border") ? NDE_PAD_EDGE
                                                                          : mirror,
                         nde_add};
}

static nde_array *run_grid_sample(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0], *grid = call->inputs[1], *coordinates[NDE_WINDOW_AXES] = {0};
    if (!check_image(s, x) || !nde_expect_floats(s, "grid", grid))
        return NULL;
    const int32_t n_axes = x->ndim - 2;
    int64_t shape[2 + NDE_WINDOW_AXES] = {x->shape[0], NDE_OPEN, NDE_OPEN, NDE_OPEN};
    shape[1 + n_axes] = n_axes;
    if (!nde_expect_shape(s, "grid", grid, shape, x->ndim))
        return NULL;
    const int64_t count = nde_extent_over(grid->shape + 1, n_axes, UINT64_MAX);
    nde_array *points = nde_reshape(s, nde_without_half(s, grid), NDE_SHAPE(x->shape[0], count, n_axes));
    const bool aligns = nde_int_setting(call->node, "align_corners");
    shape[1] = x->shape[1];
    for (int32_t i = 0; i < n_axes; i++) {
        nde_array *from_start = nde_add(s, nde_view_at(s, points, 2, n_axes - 1 - i), nde_int(s, 1));
        coordinates[i] =
            nde_subtract(s, nde_multiply(s, from_start, nde_float(s, (double)(x->shape[2 + i] - aligns) / 2)),
                         nde_float(s, aligns ? 0 : 0.5));
        shape[2 + i] = grid->shape[1 + i];
    }
    const nde_sampler sampler = sampler_of(call->node);
    return nde_reshape(s, nde_in_dtype(s, nde_sample(s, x, coordinates, &sampler), x->dtype), shape, x->ndim);
}

/* ---- AffineGrid ---- */

/* A vector as an array of that rank, along one axis. */
static nde_array *along(nde_scope *s, nde_array *vector, int32_t axis, int32_t ndim)
{
    int64_t others[NDE_MAX_NDIM];
    return nde_expand_dims(s, vector, others, nde_list_axes(others, ~(UINT64_C(1) << axis), ndim));
}

static nde_array *run_affine_grid(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *theta = call->inputs[0];
    int64_t size[2 + NDE_WINDOW_AXES];
    const int32_t ndim = nde_read_integers(call, 1, size, 2 + NDE_WINDOW_AXES), n_axes = ndim - 2;
    if (n_axes < 2)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "size has %d numbers, not 4 or 5", ndim);
    if (!nde_expect_floats(s, "theta", theta) ||
        !nde_expect_shape(s, "theta", theta, NDE_SHAPE(nde_larger(size[0], -1), n_axes, n_axes + 1)))
        return NULL;
    nde_array *columns = nde_expand_dims(s, nde_without_half(s, theta), (const int64_t[]){1, 2, 3}, n_axes);
    nde_array *grid = nde_view_at(s, columns, -1, n_axes);
    for (int32_t i = 0; i < n_axes; i++) {
        const int64_t extent = size[2 + i];
        const double end = nde_int_setting(call->node, "align_corners") ? 1 : 1 - 1 / (double)nde_larger(extent, 1);
        nde_array *line = nde_linspace(s, -end, end, extent, true, nde_without_halves(theta->dtype));
        grid =
            nde_add(s, grid, nde_multiply(s, along(s, line, 1 + i, ndim), nde_view_at(s, columns, -1, n_axes - 1 - i)));
    }
    return nde_in_dtype(s, grid, theta->dtype);
}

/* ---- DeformConv ---- */

/* Where the plain convolution would read on one axis, as (the kernel's positions, the result's). */
static nde_array *plain_positions(nde_scope *s, const nde_node_window *window, const int64_t *out, int32_t axis)
{
    const int32_t n = window->n_axes;
    const int64_t first = -window->padding[2 * (int64_t)axis];
    int64_t shape[2 * NDE_WINDOW_AXES];
    for (int32_t i = 0; i < n; i++) {
        shape[i] = window->kernel[i];
        shape[n + i] = out[i];
    }
    nde_array *taps =
        nde_arange(s, first, first + nde_node_window_span(window, axis), window->dilation[axis], NDE_INT64);
    nde_array *starts = nde_multiply(s, nde_arange(s, 0, out[axis], 1, NDE_INT64), nde_int(s, window->stride[axis]));
    nde_array *both = nde_add(s, along(s, taps, axis, 2 * n), along(s, starts, n + axis, 2 * n));
    return nde_reshape(s, nde_broadcast_to(s, both, shape, 2 * n),
                       NDE_SHAPE(nde_extent_over(shape, n, UINT64_MAX), -1));
}

/* The patches of an x that is not empty, as (batch * groups, a group's channels, kernel * positions). */
static nde_array *deformed_patches(const nde_node_call *call, const nde_node_window *window, int64_t groups)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0], *offsets = call->inputs[2], *mask = nde_input_at(call, 4);
    const int32_t n = window->n_axes;
    const int64_t images = x->shape[0] * groups, kernel = nde_extent_over(window->kernel, n, UINT64_MAX);
    int64_t shape[2 + NDE_WINDOW_AXES] = {images, x->shape[1] / groups};
    nde_array *coordinates[NDE_WINDOW_AXES] = {0};
    nde_array *shifts = nde_reshape(s, nde_without_half(s, offsets), NDE_SHAPE(images, kernel, n, -1));
    for (int32_t i = 0; i < n; i++) {
        nde_array *plain =
            nde_astype(s, plain_positions(s, window, offsets->shape + 2, i), nde_without_halves(offsets->dtype));
        coordinates[i] = nde_reshape(s, nde_add(s, nde_view_at(s, shifts, 2, i), plain), NDE_SHAPE(images, -1));
        shape[2 + i] = x->shape[2 + i];
    }
    nde_array *patches = nde_sample(s, nde_reshape(s, x, shape, x->ndim), coordinates,
                                    &(nde_sampler){NDE_RESIZE_LINEAR, NDE_PAD_CONSTANT, nde_add});
    return mask ? nde_multiply(s, patches, nde_reshape(s, mask, NDE_SHAPE(images, 1, -1))) : patches;
}

static nde_array *run_deform_conv(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0], *w = call->inputs[1], *bias = nde_input_at(call, 3);
    const int64_t groups = nde_int_setting(call->node, "group"), sets = nde_int_setting(call->node, "offset_group");
    nde_node_window window;
    if (!check_image(s, x) || !nde_expect_floats(s, "X", x) || !nde_expect_floats(s, "offset", call->inputs[2]) ||
        !nde_read_conv_window(s, call->node, x, w, &window))
        return NULL;
    if (groups < 1 || sets < 1 || w->shape[0] % groups || x->shape[1] % sets ||
        nde_saturating_product(w->shape[1], groups) != x->shape[1])
        return nde_scope_fail(s, NDE_ERROR_SHAPE, "the groups do not suit shapes %s and %s", NDE_SHAPE_TEXT(x),
                              NDE_SHAPE_TEXT(w));
    const int32_t n = window.n_axes;
    const int64_t kernel = nde_extent_over(window.kernel, n, UINT64_MAX), taps = nde_saturating_product(sets, kernel);
    int64_t shape[2 + NDE_WINDOW_AXES] = {x->shape[0], taps};
    for (int64_t i = 0; i < n; i++) {
        const int64_t padded = nde_saturating_sum(x->shape[2 + i], window.padding[2 * i] + window.padding[2 * i + 1]);
        shape[2 + i] = nde_pieces(padded - nde_node_window_span(&window, (int32_t)i) + 1, window.stride[i]);
    }
    nde_expect_shape(s, "mask", nde_input_at(call, 4), shape, x->ndim);
    shape[1] = nde_saturating_product(taps, n);
    nde_expect_shape(s, "offset", call->inputs[2], shape, x->ndim);
    shape[1] = w->shape[0];
    if (!nde_expect_shape(s, "B", bias, shape + 1, 1))
        return NULL;
    if (x->size == 0 || w->size == 0 || call->inputs[2]->size == 0)
        return nde_add_to_channels(s, nde_zeros(s, x->dtype, shape, x->ndim), bias);
    const int64_t depth = w->size / w->shape[0];
    nde_array *y =
        nde_matmul(s, nde_reshape(s, w, NDE_SHAPE(groups, -1, depth)),
                   nde_reshape(s, deformed_patches(call, &window, sets), NDE_SHAPE(shape[0], groups, depth, -1)));
    return nde_in_dtype(s, nde_add_to_channels(s, nde_reshape(s, y, shape, x->ndim), bias), x->dtype);
}

const nde_node_type nde_sampling_nodes[] = {
    {"GridSample", 16, 2, 2, .run = run_grid_sample,
     NDE_SETTINGS(NDE_CHOICE_SETTING("mode", "linear", "nearest linear cubic bilinear bicubic"),
                  NDE_CHOICE_SETTING("padding_mode", "zeros", "zeros border reflection"),
                  NDE_INT_SETTING("align_corners", 0))},
    {"AffineGrid", 20, 2, 2, .run = run_affine_grid, .host_inputs = 1 << 1,
     NDE_SETTINGS(NDE_INT_SETTING("align_corners", 0))},
    {"DeformConv", 19, 3, 5, .run = run_deform_conv, .check = nde_check_window,
     NDE_SETTINGS(NDE_EXPLICIT_WINDOW_SETTINGS, NDE_OPTIONAL_SETTING("kernel_shape", INTS), NDE_INT_SETTING("group", 1),
                  NDE_INT_SETTING("offset_group", 1))},
    {0}};

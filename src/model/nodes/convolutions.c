/* Convolutions. */
#include "model/nodes/layer_inputs.h"
#include "model/nodes/windows.h"
#include "ops/nn/layers.h"

static nde_array *run_conv(const nde_node_call *call)
{
    nde_array *x = call->inputs[0], *w = call->inputs[1];
    nde_node_window window;
    if (!nde_read_conv_window(call->scope, call->node, x, w, &window))
        return NULL;
    return nde_conv(call->scope, x, w, nde_input_at(call, 2), NDE_WINDOW_LISTS(window),
                    nde_int_setting(call->node, "group"));
}

/* ---- ConvTranspose ---- */

static bool check_extents(nde_scope *s, const char *name, nde_integers list, int32_t n_axes)
{
    bool suits = list.count == 0 || list.count == n_axes;
    for (int32_t i = 0; suits && i < list.count; i++)
        suits = list.items[i] >= 0 && list.items[i] <= INT32_MAX;
    return suits || nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s is %s, not an extent for each of %d axes", name,
                                   NDE_LIST_TEXT(list.items, list.count), n_axes);
}

/* What is taken off each end of the whole result. Where that is negative, zeros are added. */
static bool find_crop(const nde_node_call *call, const nde_node_window *window, int64_t *crop)
{
    const nde_model_node *node = call->node;
    const int32_t n = window->n_axes;
    const nde_integers extra = nde_ints_setting(node, "output_padding");
    nde_integers wanted = nde_ints_setting(node, "output_shape");
    if (wanted.count == n + 2)
        wanted = (nde_integers){wanted.items + 2, n};
    if (!check_extents(call->scope, "output_padding", extra, n) ||
        !check_extents(call->scope, "output_shape", wanted, n))
        return false;
    const bool is_upper = nde_setting_is(node, "auto_pad", "SAME_UPPER");
    const bool is_same = is_upper || nde_setting_is(node, "auto_pad", "SAME_LOWER");
    for (int64_t i = 0; i < n; i++) {
        const int64_t in = nde_lesser(call->inputs[0]->shape[2 + i], INT64_C(1) << 40), stride = window->stride[i];
        const int64_t added = extra.count ? extra.items[i] : 0;
        int64_t before = window->padding[2 * i], after = window->padding[2 * i + 1];
        if (wanted.count || is_same) {
            const int64_t total = stride * (in - 1) + added + nde_node_window_span(window, (int32_t)i) -
                                  (wanted.count ? wanted.items[i] : in * stride);
            before = total < 0 ? 0 : is_upper ? total / 2 : total - total / 2;
            after = total - before;
        }
        crop[2 * i] = before;
        crop[2 * i + 1] = after - added;
    }
    return true;
}

static nde_array *run_conv_transpose(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0], *w = call->inputs[1], *bias = nde_input_at(call, 2);
    nde_node_window window;
    int64_t crop[2 * NDE_WINDOW_AXES], extra[NDE_WINDOW_AXES], zeros[2 * (2 + NDE_WINDOW_AXES)] = {0};
    if (!nde_read_conv_window(s, call->node, x, w, &window) || !find_crop(call, &window, crop))
        return NULL;
    /* Our operator adds less than a stride. */
    bool pads = false;
    for (int64_t i = 0; i < window.n_axes; i++) {
        const int64_t added = nde_larger(-crop[2 * i + 1], 0);
        window.padding[2 * i] = crop[2 * i];
        window.padding[2 * i + 1] = crop[2 * i + 1] + added;
        extra[i] = nde_lesser(added, window.stride[i] - 1);
        zeros[2 * (2 + i) + 1] = added - extra[i];
        pads |= added > extra[i];
    }
    nde_array *y = nde_conv_transpose(s, x, w, pads ? NULL : bias, NDE_WINDOW_LISTS(window),
                                      nde_int_setting(call->node, "group"), extra, window.n_axes);
    if (!pads || !y)
        return y;
    if (!nde_expect_shape(s, "B", bias, y->shape + 1, 1))
        return NULL;
    return nde_add_to_channels(s, nde_pad(s, y, zeros, 2 * y->ndim, NDE_PAD_CONSTANT, NULL), bias);
}

/* ---- Col2Im ---- */

/* `columns` is (batch, channels, the block's positions, windows...), and `image` is padded. */
static void add_columns(nde_scope *s, nde_array *image, nde_array *columns, const nde_node_window *window)
{
    const int64_t mark = s->n_handles;
    for (int64_t position = 0; columns->size > 0 && position < columns->shape[2] && nde_scope_is_ok(s); position++) {
        nde_array *part = image;
        for (int64_t i = window->n_axes - 1, rest = position; i >= 0; rest /= window->kernel[i--]) {
            const int64_t first = rest % window->kernel[i] * window->dilation[i], stride = window->stride[i];
            part = nde_slice(s, part, 2 + i, first, first + (columns->shape[3 + i] - 1) * stride + 1, stride);
        }
        nde_update(s, part, nde_add, nde_view_at(s, columns, 2, position));
        nde_scope_keep_only(s, mark, NULL);
    }
}

static nde_array *run_col2im(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0];
    int64_t shape[2 + NDE_WINDOW_AXES] = {1, 1}, block[NDE_WINDOW_AXES], split[3 + NDE_WINDOW_AXES];
    const int32_t n = nde_read_integers(call, 1, shape + 2, NDE_WINDOW_AXES);
    const int32_t n_block = nde_read_integers(call, 2, block, NDE_WINDOW_AXES);
    nde_node_window window;
    if (!nde_expect_shape(s, "input", x, NDE_SHAPE(NDE_OPEN, NDE_OPEN, NDE_OPEN)) ||
        !check_extents(s, "image_shape", (nde_integers){shape + 2, n}, n) ||
        !nde_read_window(s, call->node, nde_broadcast_to(s, nde_zeros(s, NDE_BOOL, NDE_SCALAR), shape, 2 + n),
                         (nde_integers){block, n_block}, &window))
        return NULL;
    int64_t positions = 1, windows = 1;
    for (int32_t i = 0; i < n; i++) {
        shape[2 + i] += window.padding[2 * (int64_t)i] + window.padding[2 * i + 1];
        split[3 + i] = nde_pieces(shape[2 + i] - nde_node_window_span(&window, i) + 1, window.stride[i]);
        positions *= block[i];
        windows = nde_saturating_product(windows, split[3 + i]);
    }
    if (x->shape[1] % positions || x->shape[2] != windows)
        return nde_scope_fail(s, NDE_ERROR_SHAPE, "shape %s does not hold %" PRId64 " blocks of %s", NDE_SHAPE_TEXT(x),
                              windows, NDE_LIST_TEXT(block, n));
    split[0] = shape[0] = x->shape[0];
    split[1] = shape[1] = x->shape[1] / positions;
    split[2] = positions;
    nde_array *image = nde_zeros(s, nde_without_halves(x->dtype), shape, 2 + n);
    nde_array *columns = nde_reshape(s, x, split, 3 + n);
    if (columns)
        add_columns(s, image, columns, &window);
    for (int64_t i = 0; i < n; i++)
        image = nde_slice(s, image, 2 + i, window.padding[2 * i], shape[2 + i] - window.padding[2 * i + 1], 1);
    return nde_in_dtype(s, image, x->dtype);
}

/* ---- CausalConvWithState ---- */

static nde_array *run_causal_conv(const nde_node_call *call)
{
    nde_scope *s = call->scope;
    nde_array *x = call->inputs[0], *w = call->inputs[1], *past = nde_input_at(call, 3);
    const int64_t dilation = nde_int_setting(call->node, "dilation");
    if (!nde_expect_shape(s, "input", x, NDE_SHAPE(NDE_OPEN, NDE_OPEN, NDE_OPEN)) ||
        !nde_expect_shape(s, "weight", w, NDE_SHAPE(x->shape[1], 1, NDE_OPEN)))
        return NULL;
    if (dilation < 1 || w->shape[2] < 1)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "the dilation and the kernel must be at least 1");
    const int64_t history[] = {x->shape[0], x->shape[1], nde_saturating_product(w->shape[2] - 1, dilation)};
    if (!nde_expect_shape(s, "past_state", past, history, 3))
        return NULL;
    nde_array *all = nde_concat(s, (nde_array *[]){past ? past : nde_zeros(s, x->dtype, history, 3), x}, 2, 2);
    call->outputs[1] = nde_copy(s, nde_slice(s, all, 2, x->shape[2], NDE_NONE, 1));
    if (x->size == 0)
        return x;
    nde_array *y = nde_conv(s, nde_without_half(s, all), w, nde_input_at(call, 2), NULL, 0, NULL, 0,
                            NDE_AXES(w->shape[2] > 1 ? dilation : 1), x->shape[1]);
    return nde_in_dtype(s, nde_setting_is(call->node, "activation", "none") ? y : nde_silu(s, y), x->dtype);
}

const nde_node_type nde_convolutions_nodes[] = {
    {"Conv", 0, 2, 3, .run = run_conv, .check = nde_check_window, NDE_SETTINGS(NDE_CONV_SETTINGS)},
    {"ConvTranspose", 0, 2, 3, .run = run_conv_transpose, .check = nde_check_window,
     NDE_SETTINGS(NDE_CONV_SETTINGS, NDE_OPTIONAL_SETTING("output_padding", INTS),
                  NDE_OPTIONAL_SETTING("output_shape", INTS))},
    {"Col2Im", 18, 3, 3, .run = run_col2im, .check = nde_check_window, .host_inputs = 1 << 1 | 1 << 2,
     NDE_SETTINGS(NDE_EXPLICIT_WINDOW_SETTINGS)},
    {"CausalConvWithState", 27, 2, 4, 2, .run = run_causal_conv,
     NDE_SETTINGS(NDE_INT_SETTING("dilation", 1), NDE_CHOICE_SETTING("activation", "none", "none silu swish"))},
    {0}};

#include "model/nodes/windows.h"

#include <inttypes.h>
#include <string.h>

static bool is_within(nde_integers list, int64_t least)
{
    for (int32_t i = 0; i < list.count; i++)
        if (list.items[i] < least || list.items[i] > NDE_LARGEST_SETTING)
            return false;
    return true;
}

const char *nde_check_window_numbers(const nde_model_node *node)
{
    if (!is_within(nde_ints_setting(node, "kernel_shape"), 1) || !is_within(nde_ints_setting(node, "strides"), 1) ||
        !is_within(nde_ints_setting(node, "dilations"), 1))
        return "a kernel, stride or dilation that is not 1 to 2^20";
    return is_within(nde_ints_setting(node, "pads"), 0) ? NULL : "pads that are not 0 to 2^20";
}

const char *nde_check_window(const nde_model_node *node)
{
    const bool has_many_axes = nde_ints_setting(node, "kernel_shape").count > NDE_WINDOW_AXES ||
                               nde_ints_setting(node, "strides").count > NDE_WINDOW_AXES;
    return has_many_axes ? "a window of more than 3 axes" : nde_check_window_numbers(node);
}

/* An empty list gives `least` throughout. */
static bool take_list(nde_scope *s, const char *name, nde_integers list, int32_t count, int64_t least, int64_t *items)
{
    if ((list.count != 0 && list.count != count) || !is_within(list, least))
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s is %s, not %d numbers from %" PRId64 " to %d", name,
                              NDE_LIST_TEXT(list.items, list.count), count, least, NDE_LARGEST_SETTING);
    for (int32_t i = 0; i < count; i++)
        items[i] = list.count ? list.items[i] : least;
    return true;
}

static bool take_kernel(nde_scope *s, const nde_model_node *node, nde_integers kernel, nde_node_window *window)
{
    const nde_integers stated = nde_ints_setting(node, "kernel_shape");
    if (kernel.count == 0 && stated.count == 0)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "the kernel has no axes");
    if (kernel.count > 0 && stated.count > 0 &&
        (kernel.count != stated.count ||
         memcmp(kernel.items, stated.items, (size_t)kernel.count * sizeof(int64_t)) != 0))
        return nde_scope_fail(s, NDE_ERROR_SHAPE, "kernel_shape is %s, but the weights' is %s",
                              NDE_LIST_TEXT(stated.items, stated.count), NDE_LIST_TEXT(kernel.items, kernel.count));
    return take_list(s, "the kernel", kernel.count ? kernel : stated, window->n_axes, 1, window->kernel);
}

bool nde_read_window(nde_scope *s, const nde_model_node *node, const nde_array *x, nde_integers kernel,
                     nde_node_window *window)
{
    if (!x || !nde_scope_is_ok(s))
        return false;
    if (x->ndim < 3 || x->ndim > 2 + NDE_WINDOW_AXES)
        return nde_scope_fail(s, NDE_ERROR_SHAPE, "shape %s is not a batch, channels, and 1 to 3 more axes",
                              NDE_SHAPE_TEXT(x));
    const int32_t n = x->ndim - 2;
    *window = (nde_node_window){.n_axes = n};
    int64_t pads[2 * NDE_WINDOW_AXES] = {0};
    if (!take_kernel(s, node, kernel, window) ||
        !take_list(s, "strides", nde_ints_setting(node, "strides"), n, 1, window->stride) ||
        !take_list(s, "dilations", nde_ints_setting(node, "dilations"), n, 1, window->dilation) ||
        !take_list(s, "pads", nde_ints_setting(node, "pads"), 2 * n, 0, pads))
        return false;
    const bool is_upper = nde_setting_is(node, "auto_pad", "SAME_UPPER");
    const bool is_same = is_upper || nde_setting_is(node, "auto_pad", "SAME_LOWER");
    const bool is_valid = nde_setting_is(node, "auto_pad", "VALID");
    for (int32_t i = 0; i < n; i++) {
        int64_t *sides = window->padding + 2 * (int64_t)i;
        if (!is_same) {
            sides[0] = is_valid ? 0 : pads[i];
            sides[1] = is_valid ? 0 : pads[n + i];
            continue;
        }
        /* The last window starts this far from the end. */
        const int64_t rest = (nde_larger(x->shape[2 + i], 1) - 1) % window->stride[i] + 1;
        const int64_t total = nde_larger(nde_node_window_span(window, i) - rest, 0);
        sides[!is_upper] = total / 2;
        sides[is_upper] = total - total / 2;
        if (sides[is_upper] > NDE_LARGEST_SETTING)
            return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "auto_pad needs a padding of %" PRId64 ", which is too wide",
                                  total);
    }
    return true;
}

bool nde_read_conv_window(nde_scope *s, const nde_model_node *node, const nde_array *x, const nde_array *w,
                          nde_node_window *window)
{
    if (!x || !w)
        return false;
    if (w->ndim != x->ndim)
        return nde_scope_fail(s, NDE_ERROR_SHAPE, "weights of shape %s do not suit an image of shape %s",
                              NDE_SHAPE_TEXT(w), NDE_SHAPE_TEXT(x));
    return nde_read_window(s, node, x, (nde_integers){w->shape + nde_lesser(w->ndim, 2), w->ndim - 2}, window);
}

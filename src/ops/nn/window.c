#include "ops/nn/window.h"

#include <inttypes.h>

bool nde_check_image(const nde_application *call, const nde_array *x)
{
    return (x->ndim > 2 && x->ndim <= 2 + NDE_WINDOW_AXES) ||
           nde_refuse(call, NDE_ERROR_SHAPE, "shape %s is not a batch, channels, and 1 to 3 more axes",
                      NDE_SHAPE_TEXT(x));
}

bool nde_expand_setting(const nde_application *call, const char *name, nde_integers given, int32_t n_axes,
                        int64_t least, int64_t otherwise, int64_t *each)
{
    if (!nde_check_list(call->scope, call->op->name, name, given.items, given.count))
        return false;
    if (given.count > 1 && given.count != n_axes)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "the %s %s does not have a number for each axis", name,
                          NDE_LIST_TEXT(given.items, given.count));
    for (int32_t i = 0; i < n_axes; i++) {
        each[i] = given.count == 0 ? otherwise : given.items[given.count == 1 ? 0 : i];
        if (each[i] < least || each[i] > NDE_LARGEST_SETTING)
            return nde_refuse(call, NDE_ERROR_ARGUMENT, "the %s is %" PRId64 ", not %" PRId64 " to %d", name, each[i],
                              least, NDE_LARGEST_SETTING);
    }
    return true;
}

bool nde_describe_window(nde_window *window, const nde_application *call, int32_t n_axes, const int64_t *in,
                         const int64_t *kernel, nde_integers stride, nde_integers padding, nde_integers dilation)
{
    int64_t strides[NDE_WINDOW_AXES], dilations[NDE_WINDOW_AXES], pads[2 * NDE_WINDOW_AXES];
    const int64_t sides = padding.count == 2 * n_axes ? 2 : 1;
    if (!nde_expand_setting(call, "stride", stride, n_axes, 1, 1, strides) ||
        !nde_expand_setting(call, "dilation", dilation, n_axes, 1, 1, dilations) ||
        !nde_expand_setting(call, "padding", padding, (int32_t)sides * n_axes, 0, 0, pads))
        return false;
    for (int32_t axis = 0, i = n_axes - NDE_WINDOW_AXES; axis < NDE_WINDOW_AXES; axis++, i++) {
        if (i >= 0 && kernel[i] < 1)
            return nde_refuse(call, NDE_ERROR_SHAPE, "the kernel %s has an extent that is 0 or open",
                              NDE_LIST_TEXT(kernel, n_axes));
        window->axes[axis] =
            i < 0 ? (nde_window_axis){1, 1, 1, 1, 1, 0, 0}
                  : (nde_window_axis){
                        in[i], 0, kernel[i], strides[i], dilations[i], pads[i * sides], pads[i * sides + sides - 1]};
    }
    return true;
}

bool nde_count_windows(nde_window *window, const nde_application *call, bool rounds_up)
{
    for (nde_window_axis *axis = window->axes; axis < window->axes + NDE_WINDOW_AXES; axis++) {
        axis->out = NDE_OPEN;
        if (axis->in == NDE_OPEN)
            continue;
        const int64_t padded = nde_saturating_sum(axis->in, axis->before + axis->after), span = nde_window_span(axis);
        if (span - padded >= (rounds_up && axis->in > 0 ? axis->stride : 1))
            return nde_refuse(call, NDE_ERROR_SHAPE,
                              "a window of %" PRId64 " is larger than its padded input of %" PRId64, span, padded);
        axis->out = (padded - span) / axis->stride + 1;
        axis->out += rounds_up && padded > span && (padded - span) % axis->stride &&
                     nde_saturating_product(axis->out, axis->stride) < padded - axis->after;
    }
    return true;
}

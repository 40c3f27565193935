/* The window of a convolution or a pooling node, as the lists that our operators take. */
#ifndef NDE_MODEL_NODES_WINDOWS_H
#define NDE_MODEL_NODES_WINDOWS_H

#include "model/form/node_type.h"
#include "ops/nn/window.h"

/* For a type's NDE_SETTINGS. Each list includes the one before it. */
#define NDE_EXPLICIT_WINDOW_SETTINGS                                                                                   \
    NDE_OPTIONAL_SETTING("strides", INTS), NDE_OPTIONAL_SETTING("pads", INTS), NDE_OPTIONAL_SETTING("dilations", INTS)
#define NDE_WINDOW_SETTINGS                                                                                            \
    NDE_EXPLICIT_WINDOW_SETTINGS, NDE_CHOICE_SETTING("auto_pad", "NOTSET", "NOTSET VALID SAME_UPPER SAME_LOWER")
#define NDE_CONV_SETTINGS NDE_WINDOW_SETTINGS, NDE_OPTIONAL_SETTING("kernel_shape", INTS), NDE_INT_SETTING("group", 1)

/* Each number is at most NDE_LARGEST_SETTING. */
typedef struct nde_node_window {
    int32_t n_axes;
    int64_t kernel[NDE_WINDOW_AXES], stride[NDE_WINDOW_AXES], dilation[NDE_WINDOW_AXES];
    int64_t padding[2 * NDE_WINDOW_AXES]; /* before and after the first axis, then the second, and so on */
} nde_node_window;

/* The six arguments of nde_conv and nde_max_pool from the stride to the dilation. */
#define NDE_WINDOW_LISTS(window)                                                                                       \
    (window).stride, (window).n_axes, (window).padding, 2 * (window).n_axes, (window).dilation, (window).n_axes

/* For an image x of (batch, channels, extents...). `kernel` has the weights' last extents, with which any kernel_shape
 * must agree, or is empty to take that setting. False with an error, as for a NULL x. */
bool nde_read_window(nde_scope *s, const nde_model_node *node, const nde_array *x, nde_integers kernel,
                     nde_node_window *window);

/* The same, for weights of (out, in / groups, kernel...). */
bool nde_read_conv_window(nde_scope *s, const nde_model_node *node, const nde_array *x, const nde_array *w,
                          nde_node_window *window);

/* A type's `check` for those settings. The second allows any number of axes. */
const char *nde_check_window(const nde_model_node *node);
const char *nde_check_window_numbers(const nde_model_node *node);

static inline int64_t nde_node_window_span(const nde_node_window *window, int32_t axis)
{
    return (window->kernel[axis] - 1) * window->dilation[axis] + 1;
}

#endif

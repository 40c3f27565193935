/* A window that slides over an image, for convolutions and pooling. */
#ifndef NDE_BACKEND_PRIMITIVES_WINDOW_H
#define NDE_BACKEND_PRIMITIVES_WINDOW_H

#include "backend/primitive.h"

enum { NDE_WINDOW_AXES = 3 };

/* Position i of the result covers the input's i * stride + j * dilation - before, for each j below `kernel`. */
typedef struct nde_window_axis {
    int64_t in, out, kernel, stride, dilation, before, after;
} nde_window_axis;

/* An image with fewer axes has unit ones first. */
typedef struct nde_window {
    nde_window_axis axes[NDE_WINDOW_AXES];
} nde_window;

static inline int64_t nde_window_span(const nde_window_axis *axis)
{
    return nde_saturating_sum(nde_saturating_product(axis->kernel - 1, axis->dilation), 1);
}

#define NDE_WINDOW_PRODUCT(window, member)                                                                             \
    ((window)->axes[0].member * (window)->axes[1].member * (window)->axes[2].member)

#endif

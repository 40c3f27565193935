/* The operators of images.h, and those that their gradients need. Each takes its forward operator's attributes. */
#ifndef NDE_OPS_NN_IMAGES_H
#define NDE_OPS_NN_IMAGES_H

#include "ops/core/shapes.h"

typedef struct nde_pool_attributes {
    nde_integers kernel, stride, padding, dilation, sizes;
    bool ceil_mode, count_include_pad;
} nde_pool_attributes;

/* Position i of the result lies at origin + i * step, and antialiasing widens the filter by `stretch`, if that is
 * over 1. */
typedef struct nde_resize_line {
    double origin, step, stretch;
} nde_resize_line;
enum { NDE_NUMBERS_OF_A_LINE = 3 };

typedef struct nde_resize_attributes {
    nde_integers axes, sizes;
    const double *scales;
    int32_t n_scales;
    int64_t mode, coordinates, rounding, edges;
    double cubic_coefficient; /* NaN for the default */
    bool antialias;
    const double *lines; /* none, or instead of `coordinates` an nde_resize_line for each axis */
    int32_t n_lines;     /* in numbers */
} nde_resize_attributes;

/* Of x: the row-major position in all of x of each window's first maximum, as ONNX's MaxPool gives it. */
extern const nde_op nde_max_pool_indices_op, nde_adaptive_max_pool_indices_op;

/* Of (x, values): sends each value to the place of its window's first maximum. */
extern const nde_op nde_max_pool_adjoint_op;

/* These are linear in x. An adjoint takes (like, values), and sends values of the result back into like's shape. */
extern const nde_op nde_avg_pool_op, nde_avg_pool_adjoint_op, nde_adaptive_avg_pool_op,
    nde_adaptive_avg_pool_adjoint_op, nde_pad_op, nde_pad_adjoint_op, nde_resize_op, nde_resize_adjoint_op;

#endif

/* Pooling, padding and resizing.
 *
 *     nde_max_pool(s, x, NDE_AXES(3), NDE_AXES(2), NDE_AXES(1), NULL, 0, false);    3 x 3, stride 2, padding 1
 *
 * A setting is a list, as in convolution.h. A bad one is NDE_ERROR_ARGUMENT, and one that does not suit x's extents
 * NDE_ERROR_SHAPE. The result has x's dtype. What averages or interpolates needs a float, and computes the 16-bit
 * floats in float32. */
#ifndef NDENGINE_IMAGES_H
#define NDENGINE_IMAGES_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Pooling, of (batch, channels) and 1 to 3 more axes ----
 *
 * The stride defaults to the kernel. Each window must fit in the padded input, and hold an element of x. With
 * `ceil_mode`, the last window may hang over the end by less than a stride, unless it would start in the padding there.
 */

/* Padding is never chosen, and a NaN always is. The gradient goes to a window's first maximum, or first NaN, in
 * row-major order. */
nde_array *nde_max_pool(nde_scope *s, nde_array *x, const int64_t *kernel, int32_t n_kernel, const int64_t *stride,
                        int32_t n_stride, const int64_t *padding, int32_t n_padding, const int64_t *dilation,
                        int32_t n_dilation, bool ceil_mode);

/* With `count_include_pad`, the padding counts as zeros. What hangs over the padding never counts. */
nde_array *nde_avg_pool(nde_scope *s, nde_array *x, const int64_t *kernel, int32_t n_kernel, const int64_t *stride,
                        int32_t n_stride, const int64_t *padding, int32_t n_padding, bool ceil_mode,
                        bool count_include_pad);

/* `sizes` are the result's extents, and -1 keeps x's. Window i runs from floor(i * in / out) up to
 * ceil((i + 1) * in / out). */
nde_array *nde_adaptive_max_pool(nde_scope *s, nde_array *x, const int64_t *sizes, int32_t n_sizes);
nde_array *nde_adaptive_avg_pool(nde_scope *s, nde_array *x, const int64_t *sizes, int32_t n_sizes);

/* ---- Padding ---- */

/* NumPy's modes, with what each puts before 1 2 3. */
typedef int32_t nde_pad_mode;
enum {
    NDE_PAD_CONSTANT = 0,  /* 0 0 */
    NDE_PAD_EDGE = 1,      /* 1 1 */
    NDE_PAD_REFLECT = 2,   /* 3 2 */
    NDE_PAD_SYMMETRIC = 3, /* 2 1 */
    NDE_PAD_WRAP = 4       /* 2 3 */
};

/* `widths` has one number for all, one for each axis of x, or two for each: before and after the first, and so on.
 * Negative widths crop, before anything is added. Patterns repeat as far as needed, but only a constant can extend an
 * empty axis. `value` is that constant, of rank 0 and cast as by nde_full, or NULL for 0. */
nde_array *nde_pad(nde_scope *s, nde_array *x, const int64_t *widths, int32_t n_widths, nde_pad_mode mode,
                   nde_array *value);

/* ---- Resizing ---- */

typedef int32_t nde_resize_mode;
enum { NDE_RESIZE_NEAREST = 0, NDE_RESIZE_LINEAR = 1, NDE_RESIZE_CUBIC = 2 };

/* Where position i of the result lies in x. The scale is the given one, or else out / in. */
typedef int32_t nde_coordinates;
enum {
    /* PyTorch's interpolate: asymmetric for nearest, and otherwise half-pixel. If it is linear or antialiased, an axis
     * whose extent stays the same is copied, whatever the scale. */
    NDE_COORDINATES_DEFAULT = 0,
    /* PyTorch's align_corners=True. It is ONNX's, except that antialiasing takes half-pixel positions at a scale of
     * (out - 1) / (in - 1). */
    NDE_COORDINATES_DEFAULT_ALIGNED = 1,
    /* ONNX's. */
    NDE_COORDINATES_HALF_PIXEL = 2,          /* (i + 0.5) / scale - 0.5 */
    NDE_COORDINATES_PYTORCH_HALF_PIXEL = 3,  /* the same, but 0 if out is 1 */
    NDE_COORDINATES_ALIGN_CORNERS = 4,       /* i * (in - 1) / (out - 1), or 0 if out is 1 */
    NDE_COORDINATES_ASYMMETRIC = 5,          /* i / scale */
    NDE_COORDINATES_HALF_PIXEL_SYMMETRIC = 6 /* half-pixel, plus (in - out / scale) / 2 */
};

/* Which element is the nearest. PyTorch's "nearest-exact" is NDE_NEAREST_HALF_UP at half-pixel coordinates. */
typedef int32_t nde_nearest_rounding;
enum { NDE_NEAREST_FLOOR = 0, NDE_NEAREST_CEIL = 1, NDE_NEAREST_HALF_DOWN = 2, NDE_NEAREST_HALF_UP = 3 };

/* What a filter finds beyond the ends of x. */
typedef int32_t nde_resize_edges;
enum {
    NDE_EDGES_DEFAULT = 0, /* PyTorch's: excluded when antialiasing, and otherwise repeated */
    NDE_EDGES_REPEAT = 1,  /* the last element */
    NDE_EDGES_EXCLUDE = 2  /* nothing, and the other weights are scaled to sum to 1: ONNX's exclude_outside */
};

/* Start from NDE_RESIZE_OPTIONS_INIT. */
typedef struct nde_resize_options {
    size_t size;
    nde_resize_mode mode;
    nde_coordinates coordinates;
    nde_nearest_rounding rounding;
    nde_resize_edges edges;
    bool antialias;             /* widens a linear or cubic filter by 1 / scale, where that is over 1 */
    bool has_cubic_coefficient; /* otherwise PyTorch's: -0.5 when antialiasing, or else -0.75 */
    double cubic_coefficient;
} nde_resize_options;

/* clang-format off */
#define NDE_RESIZE_OPTIONS_INIT {sizeof(nde_resize_options), 0, 0, 0, 0, false, false, 0}
/* clang-format on */

/* Resamples `axes`, which may be NDE_ALL_AXES, to `sizes` or else by `scales`: one for all, or one for each. A scale
 * gives an extent of floor(in * scale). `options` may be NULL, for nearest, which takes any dtype. */
nde_array *nde_resize(nde_scope *s, nde_array *x, const int64_t *axes, int32_t n_axes, const int64_t *sizes,
                      int32_t n_sizes, const double *scales, int32_t n_scales, const nde_resize_options *options);

#ifdef __cplusplus
}
#endif

#endif

/* Convolutions over 1 to 3 axes, with PyTorch's meaning. Images are (batch, channels, extents...).
 *
 *     nde_conv(s, x, w, NULL, NDE_AXES(2), NDE_AXES(1), NULL, 0, 1);    a stride of 2, and a padding of 1
 *
 * A setting is a list of one number for each axis, of one for all, or of none for the default: a stride and a dilation
 * of 1, and no padding. Padding may also have two for each axis: before and after the first, then the second, and so
 * on.
 *
 * The result has the promoted dtype of x and w, which must be a float. The 16-bit floats add up in float32. Channels
 * that do not match, or a window larger than its padded input, are NDE_ERROR_SHAPE, and a bad setting
 * NDE_ERROR_ARGUMENT. */
#ifndef NDENGINE_CONVOLUTION_H
#define NDENGINE_CONVOLUTION_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* w is (out, in / groups, kernel...). bias is (out), or NULL. */
nde_array *nde_conv(nde_scope *s, nde_array *x, nde_array *w, nde_array *bias, const int64_t *stride, int32_t n_stride,
                    const int64_t *padding, int32_t n_padding, const int64_t *dilation, int32_t n_dilation,
                    int64_t groups);

/* The gradient of nde_conv in its input. w is (in, out / groups, kernel...), and the padding is taken off the result.
 * `output_padding`, which is less than the stride, lengthens the result at the end of each axis. */
nde_array *nde_conv_transpose(nde_scope *s, nde_array *x, nde_array *w, nde_array *bias, const int64_t *stride,
                              int32_t n_stride, const int64_t *padding, int32_t n_padding, const int64_t *dilation,
                              int32_t n_dilation, int64_t groups, const int64_t *output_padding,
                              int32_t n_output_padding);

#ifdef __cplusplus
}
#endif

#endif

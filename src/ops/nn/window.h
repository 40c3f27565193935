/* The settings of a sliding window, as callers give them. See convolution.h. */
#ifndef NDE_OPS_NN_WINDOW_H
#define NDE_OPS_NN_WINDOW_H

#include "backend/primitives/window.h"
#include "ops/core/shapes.h"

/* Limits each setting, so that no sum or product of a few can overflow. */
enum { NDE_LARGEST_SETTING = 1 << 20 };

/* That x is (batch, channels) and 1 to 3 more axes. */
bool nde_check_image(const nde_application *call, const nde_array *x);

/* One number for each of `n_axes`, of at least `least`, from a list of as many, of one, or of none for `otherwise`. */
bool nde_expand_setting(const nde_application *call, const char *name, nde_integers given, int32_t n_axes,
                        int64_t least, int64_t otherwise, int64_t *each);

/* Fills in all but `out`. `in` and `kernel` have an extent for each of `n_axes`, and the first may be open. */
bool nde_describe_window(nde_window *window, const nde_application *call, int32_t n_axes, const int64_t *in,
                         const int64_t *kernel, nde_integers stride, nde_integers padding, nde_integers dilation);

/* Sets each `out`, and refuses a window larger than its padded input. With `rounds_up`, the last or only window may
 * hang over the end by less than a stride, so long as it starts before the padding there. */
bool nde_count_windows(nde_window *window, const nde_application *call, bool rounds_up);

#endif

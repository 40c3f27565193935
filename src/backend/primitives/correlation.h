/* The gradient of a convolution in its weights, on a shape of (batch, out channels, out positions). The parameters are
 * an nde_convolving without an epilogue. The operands are x and the result's gradient, and like the weights' gradient
 * are contiguous float32. A window has at most NDE_MOST_CORRELATED_TAPS. */
#ifndef NDE_BACKEND_PRIMITIVES_CORRELATION_H
#define NDE_BACKEND_PRIMITIVES_CORRELATION_H

#include "backend/primitives/convolution.h"

enum { NDE_MOST_CORRELATED_TAPS = 4096 };

extern const nde_primitive nde_correlation_primitive;
nde_kernel nde_cpu_correlation;

/* The weights for the gradient in the input: from contiguous float32 of (groups, out, in, taps), which
 * is the shape, to (groups, in, out, taps) with each kernel reversed. A map is slow on such short rows. */
extern const nde_primitive nde_turn_kernels_primitive;
nde_kernel nde_cpu_turn_kernels;

#endif

/* A convolution, on a shape of (batch, out channels, out positions). The operands are x, w and the epilogue's, and all
 * are contiguous float32. Padding may be negative. A padded channel of x has under NDE_LARGEST_PLANE elements. */
#ifndef NDE_BACKEND_PRIMITIVES_CONVOLUTION_H
#define NDE_BACKEND_PRIMITIVES_CONVOLUTION_H

#include "backend/primitives/epilogue.h"
#include "backend/primitives/window.h"

enum { NDE_LARGEST_PLANE = 1 << 30 };

typedef struct nde_convolving {
    nde_window window;
    int32_t in_channels, groups;
    nde_epilogue epilogue;
} nde_convolving;

static inline const nde_convolving *nde_convolving_of(const nde_call *call)
{
    return NDE_PARAMETERS(call, nde_convolving);
}

extern const nde_primitive nde_convolution_primitive;
nde_kernel nde_cpu_convolution;

#endif

/* The maximum or the mean of each window of float32 images. */
#ifndef NDE_BACKEND_PRIMITIVES_POOL_H
#define NDE_BACKEND_PRIMITIVES_POOL_H

#include "backend/primitives/window.h"

typedef enum { NDE_POOL_MAX, NDE_POOL_AVERAGE, NDE_POOL_INDICES } nde_pool_kind;

typedef struct nde_pooling {
    nde_window window;
    nde_pool_kind kind;
    bool counts_padding;
} nde_pooling;

/* The elements of the input that a window holds, `dilation` apart, and what their sum is divided by. */
typedef struct nde_cover {
    int64_t first, count, divisor;
} nde_cover;

/* How many of a window's elements lie within `length` of its start. */
static inline int64_t nde_taps_within(const nde_window_axis *axis, int64_t length)
{
    return (axis->kernel - 1) * axis->dilation < length ? axis->kernel : nde_pieces(length, axis->dilation);
}

static inline nde_cover nde_window_cover(const nde_window_axis *axis, int64_t position, bool counts_padding)
{
    const int64_t start = position * axis->stride - axis->before, step = axis->dilation;
    const int64_t skipped = start < 0 ? nde_pieces(-start, step) : 0, left = axis->in - start;
    const int64_t count = nde_taps_within(axis, left) - skipped;
    return (nde_cover){start + skipped * step, count,
                       counts_padding ? nde_taps_within(axis, left + axis->after) : count};
}

/* The shape is (planes, windows of a plane), and the operand and the result are packed. Each window holds an element,
 * and an average has no dilation. NDE_POOL_INDICES gives the int64 position in the whole operand of each first maximum
 * or NaN. */
extern const nde_primitive nde_pool_primitive;
nde_kernel nde_cpu_pool;

/* Its gradient, on the same shape. The operands are the result's gradient and, for NDE_POOL_MAX, x. Neither has planes
 * of over NDE_LARGEST_POOLED_BACK elements. */
enum { NDE_LARGEST_POOLED_BACK = 1 << 16 };
extern const nde_primitive nde_pool_back_primitive;
nde_kernel nde_cpu_pool_back;

#endif

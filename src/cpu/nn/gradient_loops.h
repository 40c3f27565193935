/* The innermost loops of the layers' gradients. */
#ifndef NDE_CPU_NN_GRADIENT_LOOPS_H
#define NDE_CPU_NN_GRADIENT_LOOPS_H

#include "backend/primitives/pool.h"
#include "cpu/nn/convolution.h"

/* Sums over some values x, less a centre, and their gradients g. */
typedef struct nde_moments {
    double x, xx, g, gx;
} nde_moments;

/* x's gradient is (g - mean_g - (x - mean) * scale * slope) * factor. */
typedef struct nde_standard_gradient {
    float mean, scale, mean_g, slope, factor;
} nde_standard_gradient;

typedef struct nde_gradient_loops {
    /* Stores the transpose of `from`, which is rows x cols, or adds it. */
    void (*turn)(float *to, int64_t to_stride, const float *from, int64_t from_stride, int64_t rows, int64_t cols,
                 bool adds);

    /* ---- Convolutions. A pixel is a vector of channels, as in an nde_box. ---- */

    /* From `count` input channels of weights of (out, in, taps) to (count, out, taps), with each kernel reversed. */
    void (*reverse_kernels)(float *to, const float *from, int64_t out, int64_t in, int64_t count, int64_t taps);
    /* As pack_patches, into plain rows. Each may be overrun by up to NDE_LANES. */
    void (*unfold)(float *to, int64_t pitch, const nde_conv_plan *plan, const float *x, int64_t channels, int64_t col,
                   int64_t cols);
    /* Adds to `sum` the products of rows x cols results with the pixels under one tap. */
    void (*correlate_tap)(float *sum, const float *results, const float *pixels, int64_t rows, int64_t cols,
                          int64_t row_step, int64_t col_step);
    /* The transposes of transform_back and transform_kernels. The second puts a kernel's taps `step` apart, and gives
     * false if one is not finite. */
    void (*spread_results)(float *points, const float *pixels, int64_t count, int64_t step, int64_t gap);
    bool (*gather_kernels)(float *taps, const float *points, int64_t count, int64_t step, int64_t gap);

    /* ---- Pooling: adds each of a plane's results to the pixels that it came from. An average needs no x. ---- */
    void (*pool_back)(float *sums, const float *x, const float *results, const nde_pooling *pooling);

    /* ---- Norms. `count` runs of n values lie `stride` apart. g may be NULL. ---- */
    nde_moments (*moments)(const float *x, const float *g, int64_t count, int64_t n, int64_t stride, double centre);
    void (*standardize_back)(float *out, const float *x, const float *g, int64_t n, const nde_standard_gradient *by);

    /* ---- Attention, on (keys, queries) as weigh_columns leaves them. The weights are divided by their totals, and
     * their gradients become those of the scores. ---- */
    void (*softmax_back)(float *weights, float *slopes, int64_t keys, int64_t queries);
} nde_gradient_loops;

NDE_DECLARE_LOOPS(nde_gradient_loops, nde_gradient_loops);

#endif

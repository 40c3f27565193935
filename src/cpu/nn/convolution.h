/* What the ways to convolve share. */
#ifndef NDE_CPU_NN_CONVOLUTION_H
#define NDE_CPU_NN_CONVOLUTION_H

#include "backend/primitives/convolution.h"
#include "cpu/gemm/gemm.h"

typedef struct nde_conv_plan {
    nde_cpu *cpu;
    const struct nde_conv_loops *loops;
    const nde_window *window;
    int64_t batch, in_channels, out_channels, groups;
    int64_t in_plane, out_plane, taps;
    const float *x, *w;
    nde_epilogue_data epilogue;
    float *out;
    atomic_bool lacked_room;
} nde_conv_plan;

/* A rectangle of a few channels of an image, which may reach past its edges. Those loops put the channels side by side,
 * as the lanes of one vector for each pixel. */
typedef struct nde_box {
    float *image; /* the first channel's */
    int64_t plane, height, width;
    int64_t channels, top, left, rows, cols;
} nde_box;

/* Winograd's F(4 x 4, 3 x 3) turns a tile of 6 x 6 pixels into 36 points, and those into 4 x 4 results. */
enum { NDE_TILE = 4, NDE_TILE_SPAN = 6, NDE_POINTS = 36, NDE_MOST_LANES = 8 };

/* Along one axis, F(4, 5) has 8 points. Neighbours' points lie `step` floats apart, and one's own `gap`. */
enum { NDE_LINE_POINTS = 8 };

typedef struct nde_line_tiles {
    int64_t count, step, gap, dilation;
    bool has_zero, has_infinity; /* the first and the last point */
} nde_line_tiles;

/* Some planes of a plan's depthwise convolution. A row has at least four results, and there is no residual. */
typedef void (*nde_plane_loop)(void *plan, int64_t first, int64_t end);

typedef struct nde_conv_loops {
    int64_t lanes;

    /* The GEMM's strips of patches, for `channels` from x, and `cols` positions of the result from `col`. */
    void (*pack_patches)(float *to, const nde_conv_plan *plan, const float *x, int64_t channels, int64_t col,
                         int64_t cols);

    /* The first gives zeros outside the image, and the second leaves that part out. The second writes the plan's
     * result, with its epilogue, which may change the pixels. */
    void (*read_box)(float *pixels, const nde_box *box);
    void (*write_box)(const nde_conv_plan *plan, const nde_box *box, float *pixels);

    /* For `rows` x `cols` results. Each tap has a vector of weights, and an offset in vectors, as the steps are. */
    void (*depthwise)(float *out, const float *pixels, const float *weights, const int64_t *offsets, int64_t taps,
                      const float *bias, int64_t rows, int64_t cols, int64_t row_step, int64_t col_step);

    /* For a kernel of that height, with that stride on both axes, and no dilation down. NULL if there is none. */
    nde_plane_loop (*find_plane_loop)(int64_t height, int64_t stride);

    /* Each takes a row of `count` tiles or kernels. Neighbours' points lie `step` floats apart, and one's own `gap`. */
    void (*transform_tiles)(float *points, const float *pixels, int64_t count, int64_t step, int64_t gap);
    void (*transform_kernels)(float *points, const float *taps, int64_t count, int64_t step, int64_t gap);
    /* False if a result is not finite. */
    bool (*transform_back)(float *pixels, const float *points, const float *bias, int64_t count, int64_t step,
                           int64_t gap);

    /* The same along one axis. Of each kernel, the second takes the five taps from `first` that come before `end`. */
    void (*transform_line_tiles)(float *points, const float *pixels, const nde_line_tiles *tiles);
    void (*transform_line_kernels)(float *points, const float *taps, int64_t n_taps, int64_t first, int64_t end,
                                   const nde_line_tiles *kernels);
    bool (*transform_line_back)(float *pixels, const float *points, const float *bias, const nde_line_tiles *tiles);
} nde_conv_loops;

NDE_DECLARE_LOOPS(nde_conv_loops, nde_conv_loops);

/* All but the weights and the epilogue. */
void nde_plan_convolution(nde_conv_plan *plan, nde_cpu *cpu, const nde_call *call);

/* Whether the patches are the image itself. */
bool nde_is_pointwise(const nde_window *window);

/* Whether it has two axes or fewer. */
static inline bool nde_is_flat(const nde_window *window)
{
    const nde_window_axis *first = window->axes;
    return first->in == 1 && first->out == 1 && first->kernel == 1 && first->before == 0;
}

bool nde_suits_winograd(const nde_conv_plan *plan);

/* Each gives false, with the result still to be written, if it does not suit. */
bool nde_convolve_depthwise(nde_conv_plan *plan);
bool nde_convolve_by_winograd(nde_conv_plan *plan);
bool nde_convolve_line_by_winograd(nde_conv_plan *plan);

/* A vector of the biases from a channel on, with zeros for any that there are not. */
static inline void nde_biases_from(float *lanes, const nde_conv_plan *plan, int64_t channel)
{
    for (int64_t i = 0; i < plan->loops->lanes; i++)
        lanes[i] = plan->epilogue.bias && channel + i < plan->out_channels ? plan->epilogue.bias[channel + i] : 0;
}

#endif

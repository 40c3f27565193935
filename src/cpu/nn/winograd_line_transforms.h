/* The transforms of F(4, 5), at the points 0, 1, -1, 2, -2, 1/2, -1/2 and infinity. A vector has one number of several
 * channels. */
#ifndef NDE_CPU_NN_WINOGRAD_LINE_TRANSFORMS_H
#define NDE_CPU_NN_WINOGRAD_LINE_TRANSFORMS_H

#include "cpu/nn/winograd_transforms.h"

/* At a point and at its negative. */
NDE_INLINE void store_pair(float *points, int64_t gap, int64_t pair, vector_f32 even, vector_f32 odd)
{
    store_f32(points + (2 * pair + 1) * gap, even + odd);
    store_f32(points + (2 * pair + 2) * gap, even - odd);
}

static void transform_line_tiles(float *points, const float *pixels, const nde_line_tiles *tiles)
{
    const nde_line_tiles t = *tiles;
    const int64_t apart = t.dilation * LANES_f32;
    for (int64_t tile = 0; tile < t.count; tile++, points += t.step, pixels += NDE_TILE * apart) {
        vector_f32 d[NDE_LINE_POINTS];
        _Pragma("GCC unroll 8") for (int i = 0; i < NDE_LINE_POINTS; i++) d[i] = load_f32(pixels + i * apart);
        const vector_f32 middle = d[3] * -2.5F;
        store_pair(points, t.gap, 0, plus_times(d[2] + d[6], -4.25F, d[4]), plus_times(d[1] + d[5], -4.25F, d[3]));
        store_pair(points, t.gap, 1, plus_times(plus_times(d[6], 0.25F, d[2]), -1.25F, d[4]),
                   plus_times(middle + (d[5] + d[5]), 0.5F, d[1]));
        store_pair(points, t.gap, 2, plus_times(plus_times(d[6], 4, d[2]), -5, d[4]),
                   plus_times(middle + (d[1] + d[1]), 0.5F, d[5]));
        if (t.has_zero)
            store_f32(points, plus_times(d[0] - d[6], 5.25F, d[4] - d[2]));
        if (t.has_infinity)
            store_f32(points + (NDE_LINE_POINTS - 1) * t.gap, plus_times(d[7] - d[1], 5.25F, d[3] - d[5]));
    }
}

/* Each point's divisor is left to the transform back, which sees fewer numbers. */
static void transform_line_kernels(float *points, const float *taps, int64_t n_taps, int64_t first, int64_t end,
                                   const nde_line_tiles *kernels)
{
    const nde_line_tiles t = *kernels;
    for (int64_t kernel = 0; kernel < t.count; kernel++, points += t.step, taps += n_taps * LANES_f32) {
        vector_f32 g[NDE_TILE + 1];
        EACH_OF(i, NDE_TILE + 1)
        g[i] = first + i >= 0 && first + i < end ? load_f32(taps + (first + i) * LANES_f32) : (vector_f32){0};
        store_pair(points, t.gap, 0, g[0] + g[2] + g[4], g[1] + g[3]);
        store_pair(points, t.gap, 1, plus_times(plus_times(g[0], 4, g[2]), 16, g[4]), plus_times(g[1] + g[1], 8, g[3]));
        store_pair(points, t.gap, 2, plus_times(plus_times(g[4], 4, g[2]), 16, g[0]), plus_times(g[3] + g[3], 8, g[1]));
        if (t.has_zero)
            store_f32(points, g[0]);
        if (t.has_infinity)
            store_f32(points + (NDE_LINE_POINTS - 1) * t.gap, g[4]);
    }
}

static bool transform_line_back(float *pixels, const float *points, const float *bias, const nde_line_tiles *tiles)
{
    const nde_line_tiles t = *tiles;
    const int64_t apart = t.dilation * LANES_f32;
    vector_f32 spoilt = {0};
    for (int64_t tile = 0; tile < t.count; tile++, points += t.step, pixels += NDE_TILE * apart) {
        vector_f32 sums[3], gaps[3], y[NDE_TILE];
        EACH_OF(i, 3)
        {
            const vector_f32 at = load_f32(points + (2 * i + 1) * t.gap), back = load_f32(points + (2 * i + 2) * t.gap);
            sums[i] = at + back;
            gaps[i] = at - back;
        }
        const vector_f32 even = plus_times(load_f32(bias), -2.0F / 9, sums[0]),
                         odd = plus_times(load_f32(bias), -2.0F / 9, gaps[0]);
        y[0] = plus_times(plus_times(even, 1.0F / 90, sums[1]), 2.0F / 45, sums[2]);
        y[1] = plus_times(odd, 1.0F / 45, gaps[1] + gaps[2]);
        y[2] = plus_times(plus_times(even, 2.0F / 45, sums[1]), 1.0F / 90, sums[2]);
        y[3] = plus_times(plus_times(odd, 4.0F / 45, gaps[1]), 1.0F / 180, gaps[2]);
        if (t.has_zero)
            y[0] += load_f32(points);
        if (t.has_infinity)
            y[3] += load_f32(points + (NDE_LINE_POINTS - 1) * t.gap);
        spoilt = plus_times(spoilt, 0, (y[0] + y[1]) + (y[2] + y[3]));
        EACH_OF(i, NDE_TILE) store_f32(pixels + i * apart, y[i]);
    }
    return is_unspoilt(spoilt);
}

#endif

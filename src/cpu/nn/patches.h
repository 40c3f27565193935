/* Packing the patches of an image for the GEMM: a row for each channel and tap, and a column for each position. */
#ifndef NDE_CPU_NN_PATCHES_H
#define NDE_CPU_NN_PATCHES_H

#include "cpu/nn/convolution.h"
#include "cpu/simd/vectors.h"

typedef int32_t lanes_i32 __attribute__((vector_size(NDE_VECTOR_BYTES)));

/* Where a vector's worth of windows begin. */
typedef struct corners {
    lanes_i32 at[NDE_WINDOW_AXES], offsets, exist;
    int step; /* 1 or 2 if the offsets that exist go up by that, or else 0 */
} corners;

static void find_corners(corners *c, const nde_conv_plan *plan, int64_t *place, int64_t count)
{
    const nde_window_axis *axes = plan->window->axes;
    int32_t at[NDE_WINDOW_AXES][LANES_f32] = {0}, offsets[LANES_f32] = {0}, exist[LANES_f32] = {0};
    for (int lane = 0; lane < LANES_f32 && lane < count; lane++) {
        int64_t offset = 0;
        for (int axis = 0; axis < NDE_WINDOW_AXES; axis++) {
            at[axis][lane] = (int32_t)(place[axis] * axes[axis].stride - axes[axis].before);
            offset = offset * axes[axis].in + at[axis][lane];
        }
        offsets[lane] = (int32_t)offset;
        exist[lane] = -1;
        for (int axis = NDE_WINDOW_AXES - 1; ++place[axis] == axes[axis].out && axis > 0; axis--)
            place[axis] = 0;
    }
    c->step = axes[2].stride <= 2 ? (int)axes[2].stride : 0;
    for (int lane = 1; lane < LANES_f32 && lane < count; lane++)
        c->step = offsets[lane] == offsets[0] + lane * c->step ? c->step : 0;
    memcpy(c->at, at, sizeof at);
    memcpy(&c->offsets, offsets, sizeof offsets);
    memcpy(&c->exist, exist, sizeof exist);
}

NDE_INLINE vector_f32 load_even(const float *x)
{
#ifdef __AVX2__
    return (vector_f32)_mm256_permute4x64_pd((__m256d)_mm256_shuffle_ps(load_f32(x), load_f32(x + LANES_f32), 0x88),
                                             0xd8);
#else
    return (vector_f32){x[0], x[2], x[4], x[6]};
#endif
}

/* One tap of each channel. What lies in the padding is loaded from a neighbouring row, and cleared. */
NDE_INLINE void pack_tap(float *to, const nde_conv_plan *plan, const float *x, int64_t channels, const corners *c,
                         int32_t offset, lanes_i32 inside)
{
    const int64_t plane = plan->in_plane, gap = plan->taps * NDE_LANES, first = c->offsets[0] + offset;
    const int64_t start = x - plan->x + first, size = plan->batch * plan->in_channels * plane;
    const int step = start >= 0 && start + (channels - 1) * plane + (int64_t)c->step * LANES_f32 <= size ? c->step : 0;
    if (step == 1) {
        for (int64_t i = 0; i < channels; i++, to += gap, x += plane)
            store_f32(to, (vector_f32)((lanes_i32)load_f32(x + first) & inside));
    } else if (step == 2) {
        for (int64_t i = 0; i < channels; i++, to += gap, x += plane)
            store_f32(to, (vector_f32)((lanes_i32)load_even(x + first) & inside));
    } else {
        const lanes_i32 at = (c->offsets + offset) & inside;
        for (int64_t i = 0; i < channels; i++, to += gap, x += plane) {
            vector_f32 picked;
            _Pragma("GCC unroll 8") for (int lane = 0; lane < LANES_f32; lane++) picked[lane] = x[at[lane]];
            store_f32(to, (vector_f32)((lanes_i32)picked & inside));
        }
    }
}

NDE_INLINE lanes_i32 lies_within(const corners *c, const nde_window_axis *axes, int axis, int64_t tap)
{
    const lanes_i32 at = c->at[axis] + (int32_t)(tap * axes[axis].dilation);
    return (at >= 0) & (at < (int32_t)axes[axis].in);
}

static void pack_patches(float *to, const nde_conv_plan *plan, const float *x, int64_t channels, int64_t col,
                         int64_t cols)
{
    const nde_window_axis *axes = plan->window->axes;
    int64_t place[] = {col / axes[2].out / axes[1].out, col / axes[2].out % axes[1].out, col % axes[2].out};
    for (int64_t i = 0; i < nde_round_up(cols, NDE_LANES); i += LANES_f32) {
        corners c;
        find_corners(&c, plan, place, cols - i);
        float *row = to + (i & -(int64_t)NDE_LANES) * channels * plan->taps + i % NDE_LANES;
        for (int64_t z = 0; z < axes[0].kernel; z++) {
            for (int64_t y = 0; y < axes[1].kernel; y++) {
                const lanes_i32 inside = c.exist & lies_within(&c, axes, 0, z) & lies_within(&c, axes, 1, y);
                const int64_t offset = (z * axes[0].dilation * axes[1].in + y * axes[1].dilation) * axes[2].in;
                for (int64_t tap = 0; tap < axes[2].kernel; tap++, row += NDE_LANES)
                    pack_tap(row, plan, x, channels, &c, (int32_t)(offset + tap * axes[2].dilation),
                             inside & lies_within(&c, axes, 2, tap));
            }
        }
    }
}

#endif

/* Packing the patches of an image for the GEMM: a row for each channel and tap, and a column for each position. */
#ifndef NDE_CPU_NN_PATCHES_H
#define NDE_CPU_NN_PATCHES_H

#include "cpu/nn/convolution.h"
#include "cpu/simd/vectors.h"

typedef int32_t lanes_i32 __attribute__((vector_size(NDE_VECTOR_BYTES)));

/* In floats: from a row to the next, and from one strip of NDE_LANES positions to the next. */
typedef struct patch_layout {
    int64_t pitch, strip_gap;
} patch_layout;

/* Where a vector's worth of windows begin. */
typedef struct corners {
    lanes_i32 at[NDE_WINDOW_AXES], offsets, exist;
    /* If the offsets that exist go up by 1 or 2, but for one jump to another row; or else 0. */
    int step;
    int64_t jump;
    lanes_i32 after_jump;
} corners;

static void advance(int64_t *place, const nde_window_axis *axes)
{
    for (int axis = NDE_WINDOW_AXES - 1; ++place[axis] == axes[axis].out && axis > 0; axis--)
        place[axis] = 0;
}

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
        advance(place, axes);
    }
    c->step = axes[2].stride <= 2 ? (int)axes[2].stride : 0;
    c->jump = 0;
    c->after_jump = (lanes_i32){0};
    for (int lane = 1; lane < LANES_f32 && lane < count; lane++) {
        const int64_t jump = (int64_t)offsets[lane] - offsets[0] - lane * c->step;
        c->step = c->jump && jump != c->jump ? 0 : c->step;
        c->jump = jump;
        c->after_jump[lane] = jump ? -1 : 0;
    }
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
NDE_INLINE void pack_tap(float *to, int64_t pitch, const nde_conv_plan *plan, const float *x, int64_t channels,
                         const corners *c, int32_t offset, lanes_i32 inside)
{
    const int64_t plane = plan->in_plane, gap = plan->taps * pitch, first = c->offsets[0] + offset;
    const int64_t start = x - plan->x + first, size = plan->batch * plan->in_channels * plane;
    const int64_t end = start + nde_larger(c->jump, 0) + (channels - 1) * plane + (int64_t)c->step * LANES_f32;
    const int step = start + nde_lesser(c->jump, 0) >= 0 && end <= size ? c->step : 0;
    if (step == 1 && !c->jump) {
        for (int64_t i = 0; i < channels; i++, to += gap, x += plane)
            store_f32(to, (vector_f32)((lanes_i32)load_f32(x + first) & inside));
    } else if (step == 2 && !c->jump) {
        for (int64_t i = 0; i < channels; i++, to += gap, x += plane)
            store_f32(to, (vector_f32)((lanes_i32)load_even(x + first) & inside));
    } else if (step) {
        const lanes_i32 early = inside & ~c->after_jump, late = inside & c->after_jump;
        for (int64_t i = 0; i < channels; i++, to += gap, x += plane) {
            const vector_f32 before = step == 1 ? load_f32(x + first) : load_even(x + first);
            const vector_f32 after = step == 1 ? load_f32(x + first + c->jump) : load_even(x + first + c->jump);
            store_f32(to, (vector_f32)(((lanes_i32)before & early) | ((lanes_i32)after & late)));
        }
    } else {
        const lanes_i32 at = (c->offsets + offset) & inside;
        for (int64_t i = 0; i < channels; i++, to += gap, x += plane) {
            vector_f32 picked = {0};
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

/* How many strips from a place on lie in its row, with no tap in the padding at either end. */
static int64_t count_inner_strips(const nde_window_axis *axis, int64_t place, int64_t cols)
{
    const int64_t first = place * axis->stride - axis->before, room = axis->in - first - (nde_window_span(axis) - 1);
    return axis->stride > 2 || first < 0 || room < 0
               ? 0
               : nde_lesser(nde_lesser(cols, axis->out - place), room / axis->stride) / NDE_LANES;
}

/* Those are plain copies, which read each row of the image in order. */
NDE_INLINE void pack_inner_strips(float *to, patch_layout layout, const nde_conv_plan *plan, const float *x,
                                  int64_t channels, const int64_t *place, int64_t strips, int64_t stride)
{
    const nde_window_axis *axes = plan->window->axes;
    const int64_t gap = layout.strip_gap, taps = axes[2].kernel, dilation = axes[2].dilation;
    for (int64_t channel = 0; channel < channels; channel++, x += plan->in_plane) {
        for (int64_t z = 0; z < axes[0].kernel; z++) {
            for (int64_t y = 0; y < axes[1].kernel; y++, to += taps * layout.pitch) {
                const int64_t in_z = place[0] * axes[0].stride - axes[0].before + z * axes[0].dilation;
                const int64_t in_y = place[1] * axes[1].stride - axes[1].before + y * axes[1].dilation;
                const bool is_inside = in_z >= 0 && in_z < axes[0].in && in_y >= 0 && in_y < axes[1].in;
                const int64_t start = (in_z * axes[1].in + in_y) * axes[2].in + place[2] * stride - axes[2].before;
                for (int64_t strip = 0; strip < strips; strip++) {
                    nde_fetch(x, (2 * plan->in_plane + start + strip * NDE_LANES * stride) * (int64_t)sizeof *x);
                    NDE_ROLLED for (int64_t tap = 0; tap < taps; tap++)
                        _Pragma("GCC unroll 4") for (int64_t i = 0; i < NDE_LANES; i += LANES_f32)
                    {
                        const int64_t at = start + (strip * NDE_LANES + i) * stride + tap * dilation;
                        store_f32(to + strip * gap + tap * layout.pitch + i, !is_inside    ? (vector_f32){0}
                                                                             : stride == 1 ? load_f32(x + at)
                                                                                           : load_even(x + at));
                    }
                }
            }
        }
    }
}

NDE_INLINE void copy_patches(float *to, patch_layout layout, const nde_conv_plan *plan, const float *x,
                             int64_t channels, int64_t col, int64_t cols)
{
    const nde_window_axis *axes = plan->window->axes;
    int64_t place[] = {col / axes[2].out / axes[1].out, col / axes[2].out % axes[1].out, col % axes[2].out};
    for (int64_t i = 0; i < nde_round_up(cols, NDE_LANES); i += LANES_f32) {
        float *row = to + i / NDE_LANES * layout.strip_gap + i % NDE_LANES;
        const int64_t strips = i % NDE_LANES ? 0 : count_inner_strips(&axes[2], place[2], cols - i);
        if (strips > 1) {
            if (axes[2].stride == 1)
                pack_inner_strips(row, layout, plan, x, channels, place, strips, 1);
            else
                pack_inner_strips(row, layout, plan, x, channels, place, strips, 2);
            i += strips * NDE_LANES - LANES_f32;
            place[2] += strips * NDE_LANES - 1;
            advance(place, axes);
            continue;
        }
        corners c;
        find_corners(&c, plan, place, cols - i);
        for (int64_t z = 0; z < axes[0].kernel; z++) {
            for (int64_t y = 0; y < axes[1].kernel; y++) {
                const lanes_i32 inside = c.exist & lies_within(&c, axes, 0, z) & lies_within(&c, axes, 1, y);
                const int64_t offset = (z * axes[0].dilation * axes[1].in + y * axes[1].dilation) * axes[2].in;
                for (int64_t tap = 0; tap < axes[2].kernel; tap++, row += layout.pitch)
                    pack_tap(row, layout.pitch, plan, x, channels, &c, (int32_t)(offset + tap * axes[2].dilation),
                             inside & lies_within(&c, axes, 2, tap));
            }
        }
    }
}

#endif

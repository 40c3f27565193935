/* Depthwise convolution of planes where they lie, for the usual kernels. A vector is eight results of a row, and the
 * padding is what masked loads leave out, which only AVX2 does quickly. */
#ifndef NDE_CPU_NN_PLANE_TAPS_H
#define NDE_CPU_NN_PLANE_TAPS_H

#include "cpu/nn/convolution.h"
#include "cpu/simd/vectors.h"

#include <math.h>

#ifdef __AVX2__

#define EACH_ROW(i, end) _Pragma("GCC unroll 17") for (int i = 0; i < (end); i++)

/* Bands of seven rows divide the heights of most networks. */
enum { BAND = 7, TALLEST_KERNEL = 7, AHEAD = 256 };

/* One band of one plane. */
typedef struct plane_band {
    const float *x; /* the first row that it reads, which may lie in the padding */
    const float *w;
    uint32_t inside; /* a bit for each row from that one */
    int64_t width, taps, dilation;
} plane_band;

NDE_INLINE __m256i columns_within(int64_t first, int64_t width)
{
    const __m256i biased = _mm256_add_epi32(_mm256_set1_epi32((int32_t)((uint32_t)first ^ 0x80000000U)),
                                            _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int32_t)((uint32_t)width ^ 0x80000000U)), biased);
}

/* Each row is loaded once for a column of taps, and serves every result that it bears on. With a stride of 2, the
 * sums' middle quarters are swapped. */
NDE_INLINE void add_plane_taps(vector_f32 *sums, const plane_band *b, int64_t left, int height, int stride)
{
    NDE_ROLLED for (int64_t tap = 0; tap < b->taps; tap++, left += b->dilation)
    {
        const __m256i near = columns_within(left, b->width), far = columns_within(left + LANES_f32, b->width);
        vector_f32 weights[TALLEST_KERNEL];
        EACH_ROW(y, height) weights[y] = spread_f32(b->w[y * b->taps + tap]);
        const float *x = b->x + left;
        EACH_ROW(row, (BAND - 1) * stride + height)
        {
            vector_f32 pixels = {0};
            if (__builtin_expect(b->inside >> row & 1, 1))
                pixels = stride == 1 ? _mm256_maskload_ps(x, near)
                                     : _mm256_shuffle_ps(_mm256_maskload_ps(x, near),
                                                         _mm256_maskload_ps(x + LANES_f32, far), 0x88);
            EACH_ROW(y, height)
            if (row >= y && (row - y) % stride == 0 && (row - y) / stride < BAND)
                NDE_ADD_PRODUCT("ps", sums[(row - y) / stride], pixels, weights[y]);
            x += b->width;
            /* Or every row's address would be worked out ahead, and spilt. */
            __asm__("" : "+r"(x));
        }
    }
}

/* For a band that is short, or that must not spill. */
NDE_ONE_COPY static void store_rows(float *out, const vector_f32 *sums, int64_t rows, int64_t width)
{
    for (int64_t row = 0; row < rows; row++, out += width)
        if (width >= LANES_f32)
            store_f32(out, sums[row]);
        else
            memcpy(out, &sums[row], (size_t)width * sizeof *out);
}

NDE_INLINE void convolve_planes(const nde_conv_plan *plan, int64_t first, int64_t end, int height, int stride)
{
    const nde_window_axis down = plan->window->axes[1], across = plan->window->axes[2];
    const nde_epilogue_data *e = &plan->epilogue;
    const nde_bounds bounds = e->bounds ? *e->bounds : (nde_bounds){-INFINITY, INFINITY, false};
    const int64_t reach = (BAND - 1) * stride + height, size = sizeof(float);
    int64_t channel = first % plan->groups;
    for (int64_t plane = first; plane < end; plane++) {
        const float bias = e->bias ? e->bias[channel] : 0;
        for (int64_t y = 0; y < down.out; y += BAND) {
            const int64_t top = y * stride - down.before, rows = nde_lesser(BAND, down.out - y);
            const plane_band band = {plan->x + plane * plan->in_plane + top * across.in,
                                     plan->w + channel * plan->taps,
                                     ~0U << nde_clamp(-top, 0, reach) & ~(~0U << nde_clamp(down.in - top, 0, reach)),
                                     across.in,
                                     across.kernel,
                                     across.dilation};
            const bool is_last = y + rows == down.out;
            /* A row that is narrower than a vector spills into the next, which is written later. */
            const bool is_whole = rows == BAND && (across.out >= LANES_f32 || !is_last || plane + 1 < end);
            for (int64_t next = 0; next < across.out; next += LANES_f32) {
                const int64_t x = nde_larger(nde_lesser(next, across.out - LANES_f32), 0);
                float *out = plan->out + plane * plan->out_plane + y * across.out + x;
                vector_f32 sums[BAND];
                EACH_ROW(row, BAND) sums[row] = spread_f32(bias);
                /* Each tile fetches its share of a later band, in the order that it lies. */
                EACH_ROW(line, 4 * stride * stride)
                nde_fetch(band.x,
                          (reach * across.in + next * BAND * stride * stride + line * NDE_LANES + AHEAD) * size);
                EACH_ROW(line, 4)
                nde_fetch_to_write(out, (BAND * (across.out + next) - x + line * NDE_LANES + AHEAD / 2) * size);
                add_plane_taps(sums, &band, x * stride - across.before, height, stride);
                const vector_f32 low = spread_f32(bounds.low), high = spread_f32(bounds.high);
                if (stride == 2)
                    EACH_ROW(row, BAND) sums[row] = (__m256)_mm256_permute4x64_pd((__m256d)sums[row], 0xd8);
                if (bounds.gates)
                    EACH_ROW(row, BAND) sums[row] *= clip_f32(sums[row] * (1.0F / 6) + 0.5F, low, high);
                else
                    EACH_ROW(row, BAND) sums[row] = clip_f32(sums[row], low, high);
                if (is_whole) {
                    EACH_ROW(row, BAND) store_f32(out + row * across.out, sums[row]);
                } else {
                    vector_f32 kept[BAND];
                    EACH_ROW(row, BAND) kept[row] = sums[row];
                    store_rows(out, kept, rows, across.out);
                }
            }
        }
        if (e->curve)
            e->curve(plan->out + plane * plan->out_plane, 1, plan->out_plane, 0);
        channel = channel + 1 < plan->groups ? channel + 1 : 0;
    }
}

#define PLANE_LOOP(height, stride)                                                                                     \
    static void planes_##height##_by_##stride(void *plan, int64_t first, int64_t end)                                  \
    {                                                                                                                  \
        convolve_planes(plan, first, end, height, stride);                                                             \
    }

PLANE_LOOP(3, 1)
PLANE_LOOP(5, 1)
PLANE_LOOP(7, 1)
PLANE_LOOP(3, 2)
PLANE_LOOP(5, 2)

static nde_plane_loop find_plane_loop(int64_t height, int64_t stride)
{
    if (stride == 1)
        return height == 3 ? planes_3_by_1 : height == 5 ? planes_5_by_1 : height == 7 ? planes_7_by_1 : NULL;
    return stride != 2 ? NULL : height == 3 ? planes_3_by_2 : height == 5 ? planes_5_by_2 : NULL;
}
#else
static nde_plane_loop find_plane_loop(NDE_UNUSED int64_t height, NDE_UNUSED int64_t stride)
{
    return NULL;
}
#endif

#endif

/* The innermost loops of convolutions. */
#include "cpu/nn/patches.h"
#include "cpu/nn/plane_taps.h"
#include "cpu/nn/winograd_line_transforms.h"
#include "cpu/simd/transpose.h"

#include <math.h>

#define EACH(i, end) _Pragma("GCC unroll 8") for (int i = 0; i < (end); i++)

enum { TURNED = 4 };

static void pack_patches(float *to, const nde_conv_plan *plan, const float *x, int64_t channels, int64_t col,
                         int64_t cols)
{
    copy_patches(to, (patch_layout){NDE_LANES, channels * plan->taps * NDE_LANES}, plan, x, channels, col, cols);
}

/* The last four pixels move back to overlap those before. */
NDE_INLINE void read_row(float *pixels, const float *row, int64_t plane, int64_t channels, int64_t count)
{
#ifdef __AVX2__
    if (channels == LANES_f32 && count >= TURNED) {
        for (int64_t next = 0; next < count; next += TURNED) {
            const int64_t x = nde_lesser(next, count - TURNED);
            __m256 turned[TURNED];
            load_turned(turned, (const char *)(row + x), plane * (int64_t)sizeof(float), sizeof(float));
            EACH(i, TURNED) store_f32(pixels + (x + i) * LANES_f32, turned[i]);
        }
        return;
    }
#endif
    NDE_ROLLED for (int64_t x = 0; x < count; x++) EACH(lane, LANES_f32) pixels[x * LANES_f32 + lane] =
        lane < channels ? row[lane * plane + x] : 0;
}

NDE_INLINE void write_row(float *row, const float *pixels, int64_t plane, int64_t channels, int64_t count,
                          const float *residual, nde_bounds bounds)
{
#ifdef __AVX2__
    if (channels == LANES_f32 && count >= TURNED) {
        for (int64_t next = 0; next < count; next += TURNED) {
            const int64_t x = nde_lesser(next, count - TURNED);
            const __m256 *in = (const __m256 *)pixels + x;
            const __m256 low01 = _mm256_unpacklo_ps(in[0], in[1]), high01 = _mm256_unpackhi_ps(in[0], in[1]);
            const __m256 low23 = _mm256_unpacklo_ps(in[2], in[3]), high23 = _mm256_unpackhi_ps(in[2], in[3]);
            const __m256 pairs[] = {_mm256_shuffle_ps(low01, low23, 0x44), _mm256_shuffle_ps(low01, low23, 0xee),
                                    _mm256_shuffle_ps(high01, high23, 0x44), _mm256_shuffle_ps(high01, high23, 0xee)};
            EACH(i, TURNED)
            {
                const int64_t near = i * plane + x, far = near + TURNED * plane;
                __m256 sum = pairs[i];
                if (residual)
                    sum += _mm256_loadu2_m128(residual + far, residual + near);
                const vector_f32 low = spread_f32(bounds.low), high = spread_f32(bounds.high);
                if (bounds.gates)
                    sum *= clip_f32(sum * (1.0F / 6) + 0.5F, low, high);
                else
                    sum = clip_f32(sum, low, high);
                _mm256_storeu2_m128(row + far, row + near, sum);
            }
        }
        return;
    }
#endif
    for (int64_t lane = 0; lane < channels; lane++)
        NDE_ROLLED for (int64_t x = 0; x < count; x++) row[lane * plane + x] =
            nde_within(pixels[x * LANES_f32 + lane] + (residual ? residual[lane * plane + x] : 0), &bounds);
}

NDE_INLINE void clear_pixels(float *pixels, int64_t count)
{
    NDE_ROLLED for (int64_t x = 0; x < count; x++)
    {
        store_f32(pixels + x * LANES_f32, (vector_f32){0});
        NDE_STAY_SCALAR();
    }
}

static void read_box(float *pixels, const nde_box *box)
{
    const int64_t first = nde_clamp(-box->left, 0, box->cols),
                  end = nde_clamp(box->width - box->left, first, box->cols);
    for (int64_t y = box->top; y < box->top + box->rows; y++, pixels += box->cols * LANES_f32) {
        const bool is_inside = y >= 0 && y < box->height && end > first;
        clear_pixels(pixels, is_inside ? first : box->cols);
        if (!is_inside)
            continue;
        read_row(pixels + first * LANES_f32, box->image + (y * box->width + box->left + first), box->plane,
                 box->channels, end - first);
        clear_pixels(pixels + end * LANES_f32, box->cols - end);
    }
}

static void write_box(const nde_conv_plan *plan, const nde_box *box, float *pixels)
{
    const int64_t rows = nde_lesser(box->rows, box->height - box->top),
                  count = nde_lesser(box->cols, box->width - box->left);
    const bool is_one_run = box->cols == box->width && box->left == 0;
    const nde_epilogue_data *e = &plan->epilogue;
    const nde_bounds bounds = e->bounds ? *e->bounds : (nde_bounds){-INFINITY, INFINITY, false};
    if (e->curve && rows > 0 && count > 0)
        e->curve(pixels, rows, count * LANES_f32, box->cols * LANES_f32);
    for (int64_t y = 0; y < (is_one_run ? 1 : rows) && count > 0; y++) {
        float *row = box->image + (box->top + y) * box->width + box->left;
        write_row(row, pixels + y * box->cols * LANES_f32, box->plane, box->channels, is_one_run ? rows * count : count,
                  e->residual ? e->residual + (row - plan->out) : NULL, bounds);
    }
}

NDE_INLINE void add_taps(float *out, const float *pixels, const float *weights, const int64_t *offsets, int64_t taps,
                         const float *bias, int64_t step, int count)
{
    vector_f32 sums[8];
    EACH(i, count) sums[i] = load_f32(bias);
    NDE_ROLLED for (int64_t tap = 0; tap < taps; tap++)
    {
        const vector_f32 weight = load_f32(weights + tap * LANES_f32);
        EACH(i, count)
        sums[i] = multiply_add_f32(load_f32(pixels + (offsets[tap] + i * step) * LANES_f32), weight, sums[i]);
    }
    EACH(i, count) store_f32(out + i * LANES_f32, sums[i]);
}

/* Seven at a time, since that divides the widths of most networks. */
static void depthwise(float *out, const float *pixels, const float *weights, const int64_t *offsets, int64_t taps,
                      const float *bias, int64_t rows, int64_t cols, int64_t row_step, int64_t col_step)
{
    enum { AT_ONCE = 7 };
    for (int64_t y = 0; y < rows; y++, out += cols * LANES_f32, pixels += row_step * LANES_f32) {
        for (int64_t next = 0; next < cols; next += cols < AT_ONCE ? 1 : AT_ONCE) {
            const int64_t x = cols < AT_ONCE ? next : nde_lesser(next, cols - AT_ONCE);
            const float *corner = pixels + x * col_step * LANES_f32;
            if (cols < AT_ONCE)
                add_taps(out + x * LANES_f32, corner, weights, offsets, taps, bias, 1, 1);
            else if (col_step == 1)
                add_taps(out + x * LANES_f32, corner, weights, offsets, taps, bias, 1, AT_ONCE);
            else
                add_taps(out + x * LANES_f32, corner, weights, offsets, taps, bias, col_step, AT_ONCE);
        }
    }
}

const nde_conv_loops NDE_FOR_THIS_ISA(nde_conv_loops) = {LANES_f32,
                                                         pack_patches,
                                                         read_box,
                                                         write_box,
                                                         depthwise,
                                                         find_plane_loop,
                                                         transform_tiles,
                                                         transform_kernels,
                                                         transform_back,
                                                         transform_line_tiles,
                                                         transform_line_kernels,
                                                         transform_line_back};

#include "cpu/nn/gradient_loops.h"

#include "cpu/nn/patches.h"
#include "cpu/simd/transpose.h"

#include <math.h>

#define EACH(i, end) _Pragma("GCC unroll 8") for (int i = 0; i < (end); i++)

NDE_INLINE vector_f32 masked(vector_f32 x, lanes_i32 mask)
{
    return (vector_f32)((lanes_i32)x & mask);
}

static void turn(float *to, int64_t to_stride, const float *from, int64_t from_stride, int64_t rows, int64_t cols,
                 bool adds)
{
    int64_t done_rows = 0, done_cols = 0;
#ifdef __AVX2__
    enum { TURNED = 4 };
    done_rows = rows & -(int64_t)LANES_f32;
    done_cols = cols & -(int64_t)TURNED;
    for (int64_t row = 0; row < done_rows; row += LANES_f32) {
        for (int64_t col = 0; col < done_cols; col += TURNED) {
            __m256 turned[TURNED];
            load_turned(turned, (const char *)(from + row * from_stride + col), from_stride * (int64_t)sizeof(float),
                        sizeof(float));
            float *at = to + col * to_stride + row;
            if (adds)
                EACH(i, TURNED) turned[i] += load_f32(at + i * to_stride);
            EACH(i, TURNED) store_f32(at + i * to_stride, turned[i]);
        }
    }
#endif
    for (int64_t row = done_cols < cols ? 0 : done_rows; row < rows; row++) {
        for (int64_t col = row < done_rows ? done_cols : 0; col < cols; col++) {
            float *at = to + col * to_stride + row;
            *at = adds ? *at + from[row * from_stride + col] : from[row * from_stride + col];
            NDE_STAY_SCALAR();
        }
    }
}

/* ---- Convolutions ---- */

static void reverse_kernels(float *restrict to, const float *restrict from, int64_t out, int64_t in, int64_t count,
                            int64_t taps)
{
    enum { ROWS_AHEAD = 4 };
    for (int64_t row = 0; row < out; row++, from += in * taps, to += taps) {
        for (int64_t i = 0; i < count; i++) {
            const float *end = from + (i + 1) * taps;
            float *kernel = to + i * out * taps;
            nde_fetch(end, ROWS_AHEAD * in * taps * (int64_t)sizeof(float));
            int64_t tap = 0;
            for (; tap + LANES_f32 <= taps; tap += LANES_f32) {
                const vector_f32 forward = load_f32(end - tap - LANES_f32);
                vector_f32 reversed = forward;
                EACH(lane, LANES_f32) reversed[lane] = forward[LANES_f32 - 1 - lane];
                store_f32(kernel + tap, reversed);
            }
            for (; tap < taps; tap++) {
                kernel[tap] = end[-1 - tap];
                NDE_STAY_SCALAR();
            }
        }
    }
}

static void unfold(float *to, int64_t pitch, const nde_conv_plan *plan, const float *x, int64_t channels, int64_t col,
                   int64_t cols)
{
    copy_patches(to, (patch_layout){pitch, NDE_LANES}, plan, x, channels, col, cols);
}

static void correlate_tap(float *sum, const float *results, const float *pixels, int64_t rows, int64_t cols,
                          int64_t row_step, int64_t col_step)
{
    enum { AT_ONCE = 4 };
    vector_f32 sums[AT_ONCE] = {0};
    for (int64_t y = 0; y < rows; y++, results += cols * LANES_f32, pixels += row_step * LANES_f32) {
        int64_t x = 0;
        for (; x + AT_ONCE <= cols; x += AT_ONCE)
            EACH(i, AT_ONCE)
        sums[i] = multiply_add_f32(load_f32(results + (x + i) * LANES_f32),
                                   load_f32(pixels + (x + i) * col_step * LANES_f32), sums[i]);
        EACH(i, AT_ONCE - 1)
        if (x + i < cols)
            sums[i] = multiply_add_f32(load_f32(results + (x + i) * LANES_f32),
                                       load_f32(pixels + (x + i) * col_step * LANES_f32), sums[i]);
    }
    store_f32(sum, load_f32(sum) + ((sums[0] + sums[1]) + (sums[2] + sums[3])));
}

NDE_INLINE vector_f32 plus_times(vector_f32 sum, float factor, vector_f32 x)
{
    return multiply_add_f32(spread_f32(factor), x, sum);
}

NDE_INLINE void spread_line(float *to, int64_t step, const float *from, int64_t from_step)
{
    vector_f32 y[NDE_TILE];
    EACH(i, NDE_TILE) y[i] = load_f32(from + i * from_step);
    const vector_f32 even = y[0] + y[2], odd = y[1] + y[3], far_even = plus_times(y[0], 4, y[2]),
                     far_odd = plus_times(y[1], 4, y[3]);
    const vector_f32 points[] = {
        y[0], even + odd, even - odd, plus_times(far_even, 2, far_odd), plus_times(far_even, -2, far_odd), y[3]};
    EACH(i, NDE_TILE_SPAN) store_f32(to + i * step, points[i]);
}

static void spread_results(float *points, const float *pixels, int64_t count, int64_t step, int64_t gap)
{
    enum { ROW = NDE_TILE * LANES_f32 };
    for (int64_t tile = 0; tile < count; tile++, points += step, pixels += ROW) {
        _Alignas(NDE_CACHE_LINE) float half[NDE_TILE_SPAN * ROW];
        EACH(x, NDE_TILE) spread_line(half + x * LANES_f32, ROW, pixels + x * LANES_f32, count * ROW);
        NDE_ROLLED for (int64_t y = 0; y < NDE_TILE_SPAN; y++)
            spread_line(points + y * NDE_TILE_SPAN * gap, gap, half + y * ROW, LANES_f32);
    }
}

NDE_INLINE void gather_line(vector_f32 *taps, const float *from, int64_t step)
{
    vector_f32 m[NDE_TILE_SPAN];
    EACH(i, NDE_TILE_SPAN) m[i] = load_f32(from + i * step);
    const vector_f32 sum = (m[1] + m[2]) * (-1.0F / 6), far_sum = m[3] + m[4];
    taps[0] = plus_times(plus_times(sum, 1.0F / 24, far_sum), 0.25F, m[0]);
    taps[1] = plus_times((m[1] - m[2]) * (-1.0F / 6), 1.0F / 12, m[3] - m[4]);
    taps[2] = plus_times(sum, 1.0F / 6, far_sum) + m[5];
}

static bool gather_kernels(float *taps, const float *points, int64_t count, int64_t step, int64_t gap)
{
    vector_f32 spoilt = {0};
    for (int64_t kernel = 0; kernel < count; kernel++, points += step) {
        vector_f32 half[NDE_TILE_SPAN][3], line[3];
        NDE_ROLLED for (int64_t x = 0; x < NDE_TILE_SPAN; x++)
            gather_line(half[x], points + x * gap, NDE_TILE_SPAN * gap);
        NDE_ROLLED for (int64_t y = 0; y < 3; y++, taps += 3 * step)
        {
            gather_line(line, (const float *)&half[0][y], 3 * LANES_f32);
            spoilt = plus_times(spoilt, 0, line[0] + line[1] + line[2]);
            EACH(x, 3) store_f32(taps + x * step, line[x]);
        }
    }
    float sum = 0;
    EACH(lane, LANES_f32) sum += spoilt[lane];
    return sum == 0;
}

/* ---- Pooling ---- */

/* The pixels of one window. */
typedef struct window_pixels {
    int64_t first, counts[NDE_WINDOW_AXES], steps[NDE_WINDOW_AXES];
} window_pixels;

#define EACH_PIXEL(at, w)                                                                                              \
    for (int64_t z_ = 0; z_ < (w).counts[0]; z_++)                                                                     \
        for (int64_t y_ = 0; y_ < (w).counts[1]; y_++)                                                                 \
            for (int64_t x_ = 0, at = (w).first + z_ * (w).steps[0] + y_ * (w).steps[1]; x_ < (w).counts[2];           \
                 x_++, (at) += (w).steps[2])

NDE_INLINE void add_to_maximum(float *sums, const float *x, vector_f32 result, window_pixels w)
{
    vector_f32 largest = load_f32(x + w.first);
    lanes_i32 best = (int32_t)w.first - (lanes_i32){0};
    EACH_PIXEL(at, w)
    {
        const vector_f32 v = load_f32(x + at);
        const lanes_i32 wins = ~(v <= largest) & (largest >= -INFINITY); /* the first NaN stays */
        best = (best & ~wins) | ((int32_t)at & wins);
        largest = (vector_f32)((lanes_i32)masked(largest, ~wins) | (lanes_i32)masked(v, wins));
    }
    EACH_PIXEL(at, w) store_f32(sums + at, load_f32(sums + at) + masked(result, best == (int32_t)at));
}

NDE_INLINE void pool_row_back(float *sums, const float *x, const float *results, const nde_pooling *pooling,
                              window_pixels w, int64_t divisor)
{
    const nde_window_axis axis = pooling->window.axes[2];
    const int64_t start = w.first;
    for (int64_t i = 0; i < axis.out; i++) {
        const nde_cover cover = nde_window_cover(&axis, i, pooling->counts_padding);
        const vector_f32 result = load_f32(results + i * LANES_f32);
        w.first = start + cover.first * LANES_f32;
        w.counts[2] = cover.count;
        if (!x) {
            const vector_f32 share = result / (float)(divisor * cover.divisor);
            EACH_PIXEL(at, w) store_f32(sums + at, load_f32(sums + at) + share);
        } else if (w.counts[0] == 1 && w.counts[1] == 2 && cover.count == 2) {
            add_to_maximum(sums, x, result, (window_pixels){w.first, {1, 2, 2}, {0, w.steps[1], w.steps[2]}});
        } else if (w.counts[0] == 1 && w.counts[1] == 3 && cover.count == 3) {
            add_to_maximum(sums, x, result, (window_pixels){w.first, {1, 3, 3}, {0, w.steps[1], w.steps[2]}});
        } else {
            add_to_maximum(sums, x, result, w);
        }
    }
}

static void pool_back(float *sums, const float *x, const float *results, const nde_pooling *pooling)
{
    const nde_window_axis *axes = pooling->window.axes;
    const int64_t row = axes[2].in * LANES_f32, slice = axes[1].in * row;
    for (int64_t z = 0; z < axes[0].out; z++) {
        const nde_cover deep = nde_window_cover(&axes[0], z, pooling->counts_padding);
        for (int64_t y = 0; y < axes[1].out; y++, results += axes[2].out * LANES_f32) {
            const nde_cover down = nde_window_cover(&axes[1], y, pooling->counts_padding);
            const window_pixels w = {deep.first * slice + down.first * row,
                                     {deep.count, down.count},
                                     {axes[0].dilation * slice, axes[1].dilation * row, axes[2].dilation * LANES_f32}};
            pool_row_back(sums, x, results, pooling, w, deep.divisor * down.divisor);
        }
    }
}

/* ---- Norms ---- */

NDE_INLINE nde_moments moments_of(const float *x, const float *g, int64_t count, int64_t n, int64_t stride,
                                  double centre, bool has_g)
{
    enum { SETS = 2 };
    vector_f64 xs[SETS] = {0}, xxs[SETS] = {0}, gs[SETS] = {0}, gxs[SETS] = {0};
    nde_moments m = {0};
    for (int64_t run = 0; run < count; run++) {
        const int64_t end = run * stride + n;
        int64_t i = run * stride;
        for (; i + SETS * LANES_f64 <= end; i += SETS * LANES_f64) {
            EACH(k, SETS)
            {
                const vector_f64 v = load_wide_f32(x + i + k * LANES_f64) - centre;
                xs[k] += v;
                xxs[k] = multiply_add_f64(v, v, xxs[k]);
                if (has_g) {
                    const vector_f64 slope = load_wide_f32(g + i + k * LANES_f64);
                    gs[k] += slope;
                    gxs[k] = multiply_add_f64(slope, v, gxs[k]);
                }
            }
        }
        for (; i < end; i++) {
            const double v = x[i] - centre, slope = has_g ? g[i] : 0;
            m = (nde_moments){m.x + v, m.xx + v * v, m.g + slope, m.gx + slope * v};
            NDE_STAY_SCALAR();
        }
    }
    return (nde_moments){m.x + sum_of_lanes(xs[0] + xs[1]), m.xx + sum_of_lanes(xxs[0] + xxs[1]),
                         m.g + sum_of_lanes(gs[0] + gs[1]), m.gx + sum_of_lanes(gxs[0] + gxs[1])};
}

static nde_moments moments(const float *x, const float *g, int64_t count, int64_t n, int64_t stride, double centre)
{
    return g ? moments_of(x, g, count, n, stride, centre, true) : moments_of(x, g, count, n, stride, centre, false);
}

static void standardize_back(float *restrict out, const float *restrict x, const float *restrict g, int64_t n,
                             const nde_standard_gradient *by)
{
    const nde_standard_gradient k = *by;
    NDE_ROLLED for (int64_t i = 0; i < n; i++) out[i] =
        (g[i] - k.mean_g - (x[i] - k.mean) * k.scale * k.slope) * k.factor;
}

/* ---- Attention ---- */

/* Long sums go in blocks, which keeps their rounding from piling up. */
static void softmax_back(float *weights, float *slopes, int64_t keys, int64_t queries)
{
    enum { GROUP = NDE_LANES / LANES_f32, BLOCK = 64 };
    for (int64_t q = 0; q < queries; q += NDE_LANES) {
        vector_f32 factor[GROUP], total[GROUP] = {0}, mean[GROUP] = {0};
        for (int64_t first = 0; first < keys; first += BLOCK) {
            vector_f32 part[GROUP] = {0}, weighted[GROUP] = {0};
            for (int64_t key = first; key < nde_lesser(first + BLOCK, keys); key++) {
                EACH(v, GROUP)
                {
                    const int64_t at = key * queries + q + v * LANES_f32;
                    part[v] += load_f32(weights + at);
                    weighted[v] = multiply_add_f32(load_f32(weights + at), load_f32(slopes + at), weighted[v]);
                }
            }
            EACH(v, GROUP) total[v] += part[v];
            EACH(v, GROUP) mean[v] += weighted[v];
        }
        EACH(v, GROUP) factor[v] = masked(1 / total[v], total[v] != 0);
        EACH(v, GROUP) mean[v] *= factor[v];
        for (int64_t row = q; row < keys * queries; row += queries) {
            EACH(v, GROUP)
            {
                const int64_t at = row + v * LANES_f32;
                const vector_f32 weight = load_f32(weights + at) * factor[v];
                store_f32(weights + at, weight);
                store_f32(slopes + at, weight * (load_f32(slopes + at) - mean[v]));
            }
        }
    }
}

const nde_gradient_loops NDE_FOR_THIS_ISA(nde_gradient_loops) = {
    turn,           reverse_kernels, unfold,  correlate_tap,    spread_results,
    gather_kernels, pool_back,       moments, standardize_back, softmax_back};

/* Pooling is separable: a window's rows are combined first, as whole vectors, and then its columns. */
#include "cpu/nn/pool.h"
#include "cpu/simd/vectors.h"

#include <math.h>

typedef int32_t vector_bits __attribute__((vector_size(NDE_VECTOR_BYTES)));

enum { LANES = LANES_f32 };

/* A mask of all ones is a NaN. */
NDE_INLINE vector_f32 combine(bool is_max, vector_f32 a, vector_f32 b)
{
    if (!is_max)
        return a + b;
#ifdef __AVX2__
    return _mm256_or_ps(_mm256_max_ps(a, b), _mm256_cmp_ps(a, b, _CMP_UNORD_Q));
#else
    const vector_bits keeps_a = a > b;
    return (vector_f32)(((vector_bits)a & keeps_a) | ((vector_bits)b & ~keeps_a) | (a != a));
#endif
}

NDE_INLINE float combine_one(bool is_max, float a, float b)
{
    return !is_max ? a + b : a > b || isnan(a) ? a : b;
}

/* For a step of 1 or 2. The lanes are in order only after `in_order`, which a window needs just once. */
NDE_INLINE vector_f32 load_every(const float *x, int64_t step)
{
    if (step == 1)
        return load_f32(x);
#ifdef __AVX2__
    return _mm256_shuffle_ps(load_f32(x), load_f32(x + LANES), 0x88);
#else
    return (vector_f32){x[0], x[2], x[4], x[6]};
#endif
}

NDE_INLINE vector_f32 in_order(vector_f32 v, NDE_UNUSED int64_t step)
{
#ifdef __AVX2__
    if (step == 2)
        return _mm256_castpd_ps(_mm256_permute4x64_pd(_mm256_castps_pd(v), 0xd8));
#endif
    return v;
}

/* ---- Down the rows ---- */

NDE_INLINE vector_f32 down(bool is_max, const float *x, int64_t count, int64_t gap)
{
    vector_f32 v = load_f32(x);
    for (int64_t j = 1; j < count; j++)
        v = combine(is_max, v, load_f32(x + j * gap));
    return v;
}

/* The last vector overlaps the one before it. */
NDE_INLINE void combine_rows(bool is_max, float *line, const float *x, int64_t width, int64_t count, int64_t gap)
{
    for (int64_t i = 0; i < width - LANES; i += LANES)
        store_f32(line + i, down(is_max, x + i, count, gap));
    store_f32(line + width - LANES, down(is_max, x + width - LANES, count, gap));
}

/* The lanes beyond a narrow row hold the next one, and become padding. */
NDE_INLINE void combine_narrow_rows(bool is_max, float *line, const float *x, int64_t width, int64_t count, int64_t gap)
{
    static const int32_t first_lanes[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
    vector_bits is_inside;
    memcpy(&is_inside, first_lanes + 8 - width, sizeof is_inside);
    const vector_bits padding = (vector_bits)spread_f32(is_max ? -INFINITY : 0);
    store_f32(line, (vector_f32)(((vector_bits)down(is_max, x, count, gap) & is_inside) | (padding & ~is_inside)));
}

/* For rows in several slices of a volume, and the last narrow ones. */
NDE_INLINE void combine_any_rows(bool is_max, float *line, const float *x, const nde_window_axis *axes, int64_t slices,
                                 int64_t rows)
{
    const int64_t width = axes[2].in, gap = axes[1].dilation * width;
    const int64_t slice_gap = axes[0].dilation * axes[1].in * width;
    int64_t i = 0;
    for (; i + LANES <= width; i += LANES) {
        vector_f32 v = down(is_max, x + i, rows, gap);
        for (int64_t slice = 1; slice < slices; slice++)
            v = combine(is_max, v, down(is_max, x + slice * slice_gap + i, rows, gap));
        store_f32(line + i, v);
    }
    for (; i < width; i++) {
        float value = is_max ? -INFINITY : 0;
        for (int64_t slice = 0; slice < slices; slice++)
            for (int64_t row = 0; row < rows; row++) {
                NDE_STAY_SCALAR();
                value = combine_one(is_max, value, x[slice * slice_gap + row * gap + i]);
            }
        line[i] = value;
    }
}

NDE_INLINE void fill_line(bool is_max, float *line, const float *x, const float *x_end, const nde_window_axis *axes,
                          int64_t slices, int64_t rows)
{
    const int64_t width = axes[2].in, gap = axes[1].dilation * width;
    if (slices == 1 && width < LANES && x_end - x >= (rows - 1) * gap + LANES)
        combine_narrow_rows(is_max, line, x, width, rows, gap);
    else if (slices > 1 || width < LANES)
        combine_any_rows(is_max, line, x, axes, slices, rows);
    else if (rows == 3 && !NDE_IS_FALLBACK)
        combine_rows(is_max, line, x, width, 3, gap);
    else if (rows == 2 && !NDE_IS_FALLBACK)
        combine_rows(is_max, line, x, width, 2, gap);
    else
        combine_rows(is_max, line, x, width, rows, gap);
}

/* ---- Along the lines ---- */

NDE_INLINE vector_f32 along(bool is_max, const float *x, int64_t kernel, int64_t stride, int64_t dilation)
{
    vector_f32 v = load_every(x, stride);
    for (int64_t j = 1; j < kernel; j++)
        v = combine(is_max, v, load_every(x + j * dilation, stride));
    return in_order(v, stride);
}

/* A row's last vector runs on into the rows after it, which are written later, as far as `end`. */
NDE_INLINE void slide(bool is_max, const nde_pool_band *band, float *out, const float *end, const float *divisors,
                      int64_t n_lines, int64_t kernel, int64_t stride)
{
    const int64_t width = band->pooling->window.axes[2].out, dilation = band->pooling->window.axes[2].dilation;
    const float *line = band->lines, *column_divisors = band->column_divisors;
    for (int64_t row = 0, pitch = band->pitch; row < n_lines; row++, line += pitch, out += width)
        for (int64_t i = 0; i < width; i += LANES) {
            vector_f32 v = along(is_max, line + i * stride, kernel, stride, dilation);
            if (!is_max)
                v /= load_f32(column_divisors + i) * divisors[row];
            if (__builtin_expect(end - out - i >= LANES, true)) {
                store_f32(out + i, v);
            } else {
                const vector_f32 last = v;
                memcpy(out + i, &last, (size_t)(end - out - i) * sizeof(float));
            }
        }
}

NDE_INLINE void slide_far(bool is_max, const nde_pool_band *band, float *out, const float *divisors, int64_t n_lines)
{
    const nde_window_axis axis = band->pooling->window.axes[2];
    for (int64_t row = 0; row < n_lines; row++)
        for (int64_t i = 0; i < axis.out; i++) {
            const float *x = band->lines + row * band->pitch + i * axis.stride;
            float value = x[0];
            for (int64_t j = 1; j < axis.kernel; j++) {
                NDE_STAY_SCALAR();
                value = combine_one(is_max, value, x[j * axis.dilation]);
            }
            *out++ = is_max ? value : value / (band->column_divisors[i] * divisors[row]);
        }
}

NDE_INLINE void finish_band(bool is_max, const nde_pool_band *band, float *out, const float *end, const float *divisors,
                            int64_t n_lines)
{
    const int64_t kernel = band->pooling->window.axes[2].kernel, stride = band->pooling->window.axes[2].stride;
    if (stride > 2)
        slide_far(is_max, band, out, divisors, n_lines);
    else if (stride == 1 && kernel == 3 && !NDE_IS_FALLBACK)
        slide(is_max, band, out, end, divisors, n_lines, 3, 1);
    else if (stride == 1)
        slide(is_max, band, out, end, divisors, n_lines, kernel, 1);
    else if (kernel == 3 && !NDE_IS_FALLBACK)
        slide(is_max, band, out, end, divisors, n_lines, 3, 2);
    else if (kernel == 2 && !NDE_IS_FALLBACK)
        slide(is_max, band, out, end, divisors, n_lines, 2, 2);
    else
        slide(is_max, band, out, end, divisors, n_lines, kernel, 2);
}

/* A whole band is filled before any of it is read, since a load that straddles two fresh stores stalls. */
NDE_INLINE void pool_rows(bool is_max, const nde_pool_band *band, float *out, const float *x, int64_t first,
                          int64_t end)
{
    const nde_pooling pooling = *band->pooling;
    const nde_window_axis *axes = pooling.window.axes;
    int64_t row = first % axes[1].out, slice = first / axes[1].out % axes[0].out;
    int64_t plane = first / axes[1].out / axes[0].out;
    nde_cover slices = nde_window_cover(&axes[0], slice, pooling.counts_padding);
    float divisors[NDE_POOL_MOST_LINES];
    for (int64_t at = first; at < end; at += band->n_lines) {
        const int64_t n_lines = nde_lesser(band->n_lines, end - at);
        for (int64_t i = 0; i < n_lines; i++) {
            const nde_cover rows = nde_window_cover(&axes[1], row, pooling.counts_padding);
            const float *corner = x + ((plane * axes[0].in + slices.first) * axes[1].in + rows.first) * axes[2].in;
            fill_line(is_max, band->lines + i * band->pitch + axes[2].before, corner, band->x_end, axes, slices.count,
                      rows.count);
            divisors[i] = (float)(slices.divisor * rows.divisor);
            if (++row < axes[1].out)
                continue;
            row = 0;
            slice = slice + 1 < axes[0].out ? slice + 1 : 0;
            plane += slice == 0;
            slices = nde_window_cover(&axes[0], slice, pooling.counts_padding);
        }
        finish_band(is_max, band, out + at * axes[2].out, out + end * axes[2].out, divisors, n_lines);
    }
}

/* ---- Whole planes ---- */

NDE_INLINE float combine_lanes(bool is_max, vector_f32 v)
{
#ifdef __AVX2__
    v = combine(is_max, v, _mm256_permute2f128_ps(v, v, 1));
    v = combine(is_max, v, _mm256_permute_ps(v, 0x4e));
    return combine(is_max, v, _mm256_permute_ps(v, 0xb1))[0];
#else
    return combine_one(is_max, combine_one(is_max, v[0], v[2]), combine_one(is_max, v[1], v[3]));
#endif
}

NDE_INLINE void pool_planes(bool is_max, float *out, const float *x, int64_t count, int64_t size)
{
    const int64_t whole = (size - 1) / LANES * LANES;
    vector_bits is_new = {0}; /* in the last vector, which overlaps the one before it */
    for (int lane = 0; lane < LANES; lane++)
        is_new[lane] = is_max || size - LANES + lane >= whole ? -1 : 0;
    for (int64_t plane = 0; plane < count; plane++, x += size) {
        vector_f32 even = load_f32(x), odd = (vector_f32)((vector_bits)load_f32(x + size - LANES) & is_new);
        int64_t i = LANES;
        for (; i + LANES < whole; i += 2 * LANES) {
            odd = combine(is_max, odd, load_f32(x + i));
            even = combine(is_max, even, load_f32(x + i + LANES));
        }
        if (i < whole)
            odd = combine(is_max, odd, load_f32(x + i));
        const float value = combine_lanes(is_max, combine(is_max, even, odd));
        out[plane] = is_max ? value : value / (float)size;
    }
}

static void max_rows(const nde_pool_band *band, float *out, const float *x, int64_t first, int64_t end)
{
    pool_rows(true, band, out, x, first, end);
}

static void average_rows(const nde_pool_band *band, float *out, const float *x, int64_t first, int64_t end)
{
    pool_rows(false, band, out, x, first, end);
}

static void max_planes(float *out, const float *x, int64_t count, int64_t size)
{
    pool_planes(true, out, x, count, size);
}

static void average_planes(float *out, const float *x, int64_t count, int64_t size)
{
    pool_planes(false, out, x, count, size);
}

const nde_pool_loops NDE_FOR_THIS_ISA(nde_pool_loops) = {{max_rows, max_planes}, {average_rows, average_planes}};

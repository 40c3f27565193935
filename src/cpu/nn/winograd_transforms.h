/* The transforms of F(4 x 4, 3 x 3), at the points 0, 1, -1, 2, -2 and infinity. A vector has one number of several
 * channels. */
#ifndef NDE_CPU_NN_WINOGRAD_TRANSFORMS_H
#define NDE_CPU_NN_WINOGRAD_TRANSFORMS_H

#include "cpu/nn/convolution.h"
#include "cpu/simd/vectors.h"

#define EACH_OF(i, end) _Pragma("GCC unroll 6") for (int i = 0; i < (end); i++)

NDE_INLINE vector_f32 plus_times(vector_f32 sum, float factor, vector_f32 x)
{
    return multiply_add_f32(spread_f32(factor), x, sum);
}

/* For a sum of results times zero. */
NDE_INLINE bool is_unspoilt(vector_f32 spoilt)
{
    float sum = 0;
    for (int lane = 0; lane < LANES_f32; lane++)
        sum += spoilt[lane];
    return sum == 0;
}

NDE_INLINE void transform_pixels(float *to, int64_t step, const float *from, int64_t from_step)
{
    vector_f32 d[NDE_TILE_SPAN];
    EACH_OF(i, NDE_TILE_SPAN) d[i] = load_f32(from + i * from_step);
    const vector_f32 even = plus_times(d[4], -4, d[2]), odd = plus_times(d[3], -4, d[1]), near = d[4] - d[2],
                     far = d[3] - d[1];
    const vector_f32 points[] = {
        plus_times(near, 4, d[0] - d[2]), even + odd, even - odd, plus_times(near, 2, far), plus_times(near, -2, far),
        plus_times(d[5] - d[3], -4, far)};
    EACH_OF(i, NDE_TILE_SPAN) store_f32(to + i * step, points[i]);
}

/* The factors of 1/4, -1/6 and 1/24 are left to transform_points, which sees fewer numbers. */
NDE_INLINE void transform_taps(vector_f32 *points, vector_f32 a, vector_f32 b, vector_f32 c)
{
    const vector_f32 ends = a + c, weighted = plus_times(a, 4, c);
    const vector_f32 all[] = {a, ends + b, ends - b, plus_times(weighted, 2, b), plus_times(weighted, -2, b), c};
    EACH_OF(i, NDE_TILE_SPAN) points[i] = all[i];
}

NDE_INLINE void transform_points(vector_f32 *results, const float *from, int64_t step)
{
    vector_f32 m[NDE_TILE_SPAN];
    EACH_OF(i, NDE_TILE_SPAN) m[i] = load_f32(from + i * step);
    const vector_f32 sum = (m[1] + m[2]) * (-1.0F / 6), gap = (m[1] - m[2]) * (-1.0F / 6), far_sum = m[3] + m[4],
                     far_gap = m[3] - m[4];
    results[0] = plus_times(plus_times(sum, 1.0F / 24, far_sum), 0.25F, m[0]);
    results[1] = plus_times(gap, 1.0F / 12, far_gap);
    results[2] = plus_times(sum, 1.0F / 6, far_sum);
    results[3] = plus_times(gap, 1.0F / 3, far_gap) + m[5];
}

static void transform_tiles(float *points, const float *pixels, int64_t count, int64_t step, int64_t gap)
{
    const int64_t row = (count * NDE_TILE + 2) * LANES_f32;
    for (int64_t tile = 0; tile < count; tile++, points += step, pixels += NDE_TILE * LANES_f32) {
        _Alignas(NDE_CACHE_LINE) float half[NDE_POINTS * LANES_f32];
        NDE_ROLLED for (int64_t x = 0; x < NDE_TILE_SPAN; x++)
            transform_pixels(half + x * LANES_f32, NDE_TILE_SPAN * LANES_f32, pixels + x * LANES_f32, row);
        NDE_ROLLED for (int64_t y = 0; y < NDE_TILE_SPAN; y++)
            transform_pixels(points + y * NDE_TILE_SPAN * gap, gap, half + y * NDE_TILE_SPAN * LANES_f32, LANES_f32);
    }
}

static void transform_kernels(float *points, const float *taps, int64_t count, int64_t step, int64_t gap)
{
    for (int64_t kernel = 0; kernel < count; kernel++, points += step, taps += 9 * LANES_f32) {
        vector_f32 half[3][NDE_TILE_SPAN], line[NDE_TILE_SPAN];
        EACH_OF(x, 3)
        transform_taps(half[x], load_f32(taps + x * LANES_f32), load_f32(taps + (3 + x) * LANES_f32),
                       load_f32(taps + (6 + x) * LANES_f32));
        float *to = points;
        EACH_OF(y, NDE_TILE_SPAN)
        {
            transform_taps(line, half[0][y], half[1][y], half[2][y]);
            EACH_OF(x, NDE_TILE_SPAN) store_f32(to + x * gap, line[x]);
            to += NDE_TILE_SPAN * gap;
            /* Or all 36 addresses would be worked out ahead, and spilt. */
            __asm__("" : "+r"(to));
        }
    }
}

static bool transform_back(float *pixels, const float *points, const float *bias, int64_t count, int64_t step,
                           int64_t gap)
{
    const int64_t row = count * NDE_TILE * LANES_f32;
    vector_f32 spoilt = {0};
    for (int64_t tile = 0; tile < count; tile++, points += step, pixels += NDE_TILE * LANES_f32) {
        vector_f32 half[NDE_TILE_SPAN][NDE_TILE], line[NDE_TILE];
        NDE_ROLLED for (int64_t x = 0; x < NDE_TILE_SPAN; x++)
            transform_points(half[x], points + x * gap, NDE_TILE_SPAN * gap);
        NDE_ROLLED for (int64_t y = 0; y < NDE_TILE; y++)
        {
            transform_points(line, (const float *)&half[0][y], NDE_TILE * LANES_f32);
            spoilt = plus_times(spoilt, 0, (line[0] + line[1]) + (line[2] + line[3]));
            EACH_OF(x, NDE_TILE) store_f32(pixels + y * row + x * LANES_f32, line[x] + load_f32(bias));
        }
    }
    return is_unspoilt(spoilt);
}

#endif

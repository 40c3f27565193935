/* Rows of a resampling. When enlarging, 8 columns read neighbours, which one load and a shuffle fetch. */
#include "cpu/nn/resample.h"
#include "cpu/simd/vectors.h"

typedef int32_t mask __attribute__((vector_size(NDE_VECTOR_BYTES)));

NDE_INLINE vector_f32 fetch(const float *row, const nde_tap_block *block, int first)
{
    row += block->base;
#ifdef __AVX2__
    if (block->is_near)
        return _mm256_permutevar8x32_ps(load_f32(row), _mm256_loadu_si256((const __m256i *)block->offsets));
#endif
    vector_f32 values = {0};
    _Pragma("GCC unroll 8") for (int lane = 0; lane < LANES_f32; lane++) values[lane] =
        row[block->offsets[first + lane]];
    return values;
}

NDE_INLINE int64_t start_of(int64_t column, int64_t width)
{
    return column > 0 && column + NDE_TAP_LANES > width ? width - NDE_TAP_LANES : column;
}

static void pick(float *out, const float *row, const nde_tap_block *blocks, int64_t width)
{
    for (int64_t column = 0; column < width; column += NDE_TAP_LANES, blocks++)
        for (int lane = 0; lane < NDE_TAP_LANES; lane += LANES_f32)
            store_f32(out + start_of(column, width) + lane, fetch(row, blocks, lane));
}

NDE_INLINE vector_f32 weighted(const float *row, const nde_tap_block *block, int first)
{
    const vector_f32 weights = load_f32(block->weights + first);
    return (vector_f32)((mask)(fetch(row, block, first) * weights) & (weights != 0));
}

static void weigh(float *out, const float *row, const nde_tap_block *blocks, int64_t width, int64_t n_taps)
{
    for (int64_t column = 0; column < width; column += NDE_TAP_LANES, blocks += n_taps)
        for (int lane = 0; lane < NDE_TAP_LANES; lane += LANES_f32) {
            vector_f32 sum = weighted(row, blocks, lane);
            NDE_ROLLED for (int64_t tap = 1; tap < n_taps; tap++) sum += weighted(row, blocks + tap, lane);
            store_f32(out + start_of(column, width) + lane, sum);
        }
}

static void mix(float *out, const float *a, float wa, const float *b, float wb, int64_t width)
{
    int64_t i = 0;
    for (; i + LANES_f32 <= width; i += LANES_f32)
        store_f32(out + i, load_f32(a + i) * wa + load_f32(b + i) * wb);
    NDE_ROLLED for (; i < width; i++)
    {
        out[i] = a[i] * wa + b[i] * wb;
        NDE_STAY_SCALAR();
    }
}

const nde_resample_loops NDE_FOR_THIS_ISA(nde_resample_loops) = {pick, weigh, mix};

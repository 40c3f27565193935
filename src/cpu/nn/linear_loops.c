/* Reading weights where they lie. A strip's rows are a vector's lanes, so no sum has to cross lanes. */
#include "cpu/nn/linear_loops.h"

#include "backend/casts.h"
#include "cpu/simd/vectors.h"

#define EACH(i, end) _Pragma("GCC unroll 16") for (int i = 0; i < (end); i++)

enum { ACROSS = NDE_STRIP_ROWS / LANES_f32, SUMS = NDE_STREAMS * ACROSS };

NDE_INLINE float widened(uint16_t x, nde_encoding encoding)
{
    return encoding == NDE_IN_FLOAT16 ? nde_widen_float16(x) : nde_f32_of_bits((uint32_t)x << 16);
}

NDE_INLINE vector_f32 load_floats(const void *from, int64_t at, nde_encoding encoding)
{
    if (encoding == NDE_IN_FLOAT32)
        return load_f32((const float *)from + at);
    const uint16_t *halves = (const uint16_t *)from + at;
#ifdef __AVX2__
    const __m128i bits = _mm_loadu_si128((const __m128i *)halves);
    return encoding == NDE_IN_FLOAT16 ? (vector_f32)_mm256_cvtph_ps(bits)
                                      : (vector_f32)_mm256_slli_epi32(_mm256_cvtepu16_epi32(bits), 16);
#else
    vector_f32 wide;
    EACH(lane, LANES_f32) wide[lane] = widened(halves[lane], encoding);
    return wide;
#endif
}

NDE_INLINE void widen_halves(float *to, const uint16_t *from, int64_t count, nde_encoding encoding)
{
    int64_t i = 0;
    for (; i + NDE_STRIP_ROWS <= count; i += NDE_STRIP_ROWS) {
        nde_fetch(from + i, NDE_FETCH_AHEAD);
        EACH(v, ACROSS) store_f32(to + i + v * LANES_f32, load_floats(from, i + v * LANES_f32, encoding));
    }
    NDE_ROLLED for (; i < count; i++)
    {
        to[i] = widened(from[i], encoding);
        NDE_STAY_SCALAR();
    }
}

NDE_INLINE void times_floats(float *out, const float *x, const nde_strip *strips, int64_t depth, nde_encoding encoding)
{
    const int64_t line = NDE_STRIP_ROWS * (encoding == NDE_IN_FLOAT32 ? 4 : 2);
    vector_f32 sums[SUMS] = {0};
    NDE_ROLLED for (int64_t p = 0; p < depth; p++)
    {
        const vector_f32 factor = spread_f32(x[p]);
        EACH(s, NDE_STREAMS) nde_fetch(strips[s].weights, p * line + NDE_FETCH_AHEAD_TOGETHER);
        EACH(v, SUMS)
        sums[v] = multiply_add_f32(
            load_floats(strips[v / ACROSS].weights, p * NDE_STRIP_ROWS + v % ACROSS * LANES_f32, encoding), factor,
            sums[v]);
    }
    EACH(v, SUMS) store_f32(out + v * LANES_f32, sums[v]);
}

#define OF_FLOATS(name, encoding)                                                                                      \
    static void times_##name(float *sums, const float *x, const nde_strip *strips, int64_t depth)                      \
    {                                                                                                                  \
        times_floats(sums, x, strips, depth, encoding);                                                                \
    }
#define OF_HALVES(name, encoding)                                                                                      \
    OF_FLOATS(name, encoding)                                                                                          \
    static void widen_##name(float *to, nde_strip from, int64_t count)                                                 \
    {                                                                                                                  \
        widen_halves(to, from.weights, count, encoding);                                                               \
    }

OF_FLOATS(float32, NDE_IN_FLOAT32)
OF_HALVES(float16, NDE_IN_FLOAT16)
OF_HALVES(bfloat16, NDE_IN_BFLOAT16)

const nde_linear_loops NDE_FOR_THIS_ISA(nde_linear_loops) = {
    .of = {[NDE_IN_FLOAT32] = {NULL, times_float32},
           [NDE_IN_FLOAT16] = {widen_float16, times_float16},
           [NDE_IN_BFLOAT16] = {widen_bfloat16, times_bfloat16}},
};

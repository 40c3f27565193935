/* Reading weights where they lie. A strip's rows are a vector's lanes, so no sum has to cross lanes. */
#include "cpu/nn/linear_loops.h"

#include "backend/casts.h"
#include "cpu/simd/vectors.h"

#define EACH(i, end) _Pragma("GCC unroll 8") for (int i = 0; i < (end); i++)

enum { ACROSS = NDE_STRIP_ROWS / LANES_f32, BOTH = 2 * ACROSS };

typedef uint32_t words __attribute__((vector_size(NDE_VECTOR_BYTES), aligned(4), may_alias));
typedef int32_t integers __attribute__((vector_size(NDE_VECTOR_BYTES)));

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

NDE_INLINE void widen_blocks(float *to, nde_strip from, int64_t count, int bits)
{
    const int a_word = 32 / bits;
    const words *word = from.weights;
    for (const float *end = to + count; to < end; from.scales += NDE_STRIP_ROWS) {
        vector_f32 scales[ACROSS], offsets[ACROSS];
        EACH(v, ACROSS)
        {
            scales[v] = load_floats(from.scales, v * LANES_f32, NDE_IN_BFLOAT16);
            offsets[v] = scales[v] * (float)-(1 << (bits - 1));
        }
        NDE_ROLLED for (int w = 0; w < bits; w++, word += ACROSS, to += a_word * NDE_STRIP_ROWS)
        {
            nde_fetch(word, NDE_FETCH_AHEAD);
            EACH(v, ACROSS) EACH(i, a_word)
            {
                const vector_f32 level =
                    __builtin_convertvector((integers)(word[v] >> i * bits & ((1U << bits) - 1)), vector_f32);
                store_f32(to + i * NDE_STRIP_ROWS + v * LANES_f32, multiply_add_f32(level, scales[v], offsets[v]));
            }
        }
    }
}

NDE_INLINE void times_floats(float *out, const float *x, const void *const *strips, int64_t depth,
                             nde_encoding encoding)
{
    const int64_t line = NDE_STRIP_ROWS * (encoding == NDE_IN_FLOAT32 ? 4 : 2);
    vector_f32 sums[BOTH] = {0};
#pragma GCC unroll 2
    for (int64_t p = 0; p < depth; p++) {
        const vector_f32 factor = spread_f32(x[p]);
        EACH(s, 2) nde_fetch(strips[s], p * line + NDE_FETCH_AHEAD);
        EACH(v, BOTH)
        sums[v] = multiply_add_f32(
            load_floats(strips[v / ACROSS], p * NDE_STRIP_ROWS + v % ACROSS * LANES_f32, encoding), factor, sums[v]);
    }
    EACH(v, BOTH) store_f32(out + v * LANES_f32, sums[v]);
}

/* A level is masked where it lies in its half of a word, and x has been divided by that place's value. After each
 * block's elements comes their sum times the middle level. */
static void prepare(float *to, const float *x, int64_t depth, int bits)
{
    float places[NDE_BLOCK_WEIGHTS];
    for (int i = 0; i < NDE_BLOCK_WEIGHTS; i++)
        places[i] = 1.0F / (float)(1 << i * bits % 16);
    for (int64_t p = 0; p < depth; p += NDE_BLOCK_WEIGHTS, to += NDE_PREPARED_BLOCK) {
        float block[NDE_BLOCK_WEIGHTS] = {0}, sum = 0;
        const float *from =
            p + NDE_BLOCK_WEIGHTS <= depth ? x + p : memcpy(block, x + p, (size_t)(depth - p) * sizeof *x);
        vector_f32 sums = {0};
        EACH(v, NDE_BLOCK_WEIGHTS / LANES_f32)
        {
            sums += load_f32(from + v * LANES_f32);
            store_f32(to + v * LANES_f32, load_f32(from + v * LANES_f32) * load_f32(places + v * LANES_f32));
        }
        EACH(lane, LANES_f32) sum += sums[lane];
        to[NDE_BLOCK_WEIGHTS] = sum * (float)-(1 << (bits - 1));
    }
}

NDE_INLINE void times_blocks(float *out, const float *x, const nde_strip *strips, int64_t depth, int bits)
{
    const int a_half = 16 / bits;
    const words *word[] = {strips[0].weights, strips[1].weights};
    EACH(v, BOTH) store_f32(out + v * LANES_f32, (vector_f32){0});
    for (int64_t block = 0; block * NDE_BLOCK_WEIGHTS < depth; block++, x++) {
        vector_f32 sums[BOTH];
        EACH(v, BOTH) sums[v] = spread_f32(x[NDE_BLOCK_WEIGHTS]);
        NDE_ROLLED for (int w = 0; w < bits; w++, word[0] += ACROSS, word[1] += ACROSS)
        {
            words halves[BOTH];
            EACH(s, 2) nde_fetch(word[s], NDE_FETCH_AHEAD);
            EACH(v, BOTH) halves[v] = word[v / ACROSS][v % ACROSS];
            EACH(i, 2 * a_half)
            {
                const vector_f32 factor = spread_f32(*x++);
                EACH(v, BOTH)
                {
                    halves[v] >>= i == a_half ? 16 : 0;
                    const vector_f32 level = __builtin_convertvector(
                        (integers)(halves[v] & ((1U << bits) - 1) << i % a_half * bits), vector_f32);
                    NDE_ADD_PRODUCT("ps", sums[v], level, factor);
                }
            }
        }
        EACH(s, 2) nde_fetch(strips[s].scales + block * NDE_STRIP_ROWS, NDE_FETCH_AHEAD / 4);
        EACH(v, BOTH)
        {
            const vector_f32 scale = load_floats(strips[v / ACROSS].scales,
                                                 block * NDE_STRIP_ROWS + v % ACROSS * LANES_f32, NDE_IN_BFLOAT16);
            store_f32(out + v * LANES_f32, multiply_add_f32(sums[v], scale, load_f32(out + v * LANES_f32)));
        }
    }
}

#define TIMES(name, body)                                                                                              \
    static void times_##name(float *sums, const float *x, nde_strip first, nde_strip second, int64_t depth)            \
    {                                                                                                                  \
        body;                                                                                                          \
    }
#define OF_FLOATS(name, encoding)                                                                                      \
    TIMES(name, times_floats(sums, x, (const void *[]){first.weights, second.weights}, depth, encoding))
#define OF_HALVES(name, encoding)                                                                                      \
    OF_FLOATS(name, encoding)                                                                                          \
    static void widen_##name(float *to, nde_strip from, int64_t count)                                                 \
    {                                                                                                                  \
        widen_halves(to, from.weights, count, encoding);                                                               \
    }
#define OF_BLOCKS(name, bits)                                                                                          \
    TIMES(name, times_blocks(sums, x, (nde_strip[]){first, second}, depth, bits))                                      \
    static void widen_##name(float *to, nde_strip from, int64_t count)                                                 \
    {                                                                                                                  \
        widen_blocks(to, from, count, bits);                                                                           \
    }

OF_FLOATS(float32, NDE_IN_FLOAT32)
OF_HALVES(float16, NDE_IN_FLOAT16)
OF_HALVES(bfloat16, NDE_IN_BFLOAT16)
OF_BLOCKS(8_bits, 8)
OF_BLOCKS(4_bits, 4)

const nde_linear_loops NDE_FOR_THIS_ISA(nde_linear_loops) = {
    .of = {[NDE_IN_FLOAT32] = {NULL, times_float32},
           [NDE_IN_FLOAT16] = {widen_float16, times_float16},
           [NDE_IN_BFLOAT16] = {widen_bfloat16, times_bfloat16},
           [NDE_IN_8_BITS] = {widen_8_bits, times_8_bits},
           [NDE_IN_4_BITS] = {widen_4_bits, times_4_bits}},
    .prepare = prepare,
};

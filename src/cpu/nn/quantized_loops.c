/* Integer dot products within a block, which are exact, and floats between blocks. A vector's lanes are a strip's rows.
 * Each word of weights is used twice: its even levels meet one word of x, and its odd levels the next. */
#include "cpu/nn/quantized_loops.h"

#include "backend/casts.h"
#include "cpu/simd/vectors.h"

#define EACH(i, end) _Pragma("GCC unroll 16") for (int i = 0; i < (end); i++)

enum { ACROSS = NDE_STRIP_ROWS / LANES_f32, MOST_SUMS = NDE_QUANTIZED_TILE_ROWS * ACROSS };
_Static_assert((int)NDE_STREAMS <= (int)NDE_QUANTIZED_TILE_ROWS, "a row has no more sums than a tile");

typedef uint32_t words __attribute__((vector_size(NDE_VECTOR_BYTES), aligned(4), may_alias));
typedef int32_t integers __attribute__((vector_size(NDE_VECTOR_BYTES)));
typedef uint16_t halves __attribute__((vector_size(NDE_VECTOR_BYTES)));
typedef int16_t signed_halves __attribute__((vector_size(NDE_VECTOR_BYTES)));

/* ---- Rounding x ---- */

/* By their bits, so that a NaN is the largest. */
NDE_INLINE float largest_size(const float *x)
{
    int32_t bits[NDE_BLOCK_WEIGHTS], largest = 0;
    memcpy(bits, x, sizeof bits);
    NDE_ROLLED for (int i = 0; i < NDE_BLOCK_WEIGHTS; i++) largest =
        (bits[i] & INT32_MAX) > largest ? bits[i] & INT32_MAX : largest;
    return nde_f32_of_bits((uint32_t)largest);
}

/* Adding the rounder leaves the nearest integer in a float's low bits. */
NDE_INLINE words rounded(const float *x, float size, float top)
{
    const vector_f32 rounder = spread_f32(0x1.8p23F);
    return (words)(load_f32(x) / size * top + rounder) - (words)rounder;
}

/* `sums` gains the elements that meet the lower and the upper halves of the words of 4-bit weights. */
NDE_INLINE void place_levels(uint32_t *to, uint32_t sums[2], const words *levels, int bits)
{
#ifdef __AVX2__
    const __m256i *from = (const __m256i *)levels;
    const __m256i first = _mm256_packs_epi32(from[0], from[1]), second = _mm256_packs_epi32(from[2], from[3]);
    if (bits == 4) {
        const __m256i bytes =
            _mm256_permutevar8x32_epi32(_mm256_packs_epi16(first, second), (__m256i)(words){0, 4, 1, 5, 2, 6, 3, 7});
        const words order = {0x06040200, 0x07050301, 0x0E0C0A08, 0x0F0D0B09,
                             0x06040200, 0x07050301, 0x0E0C0A08, 0x0F0D0B09};
        *(words *)to = (words)_mm256_shuffle_epi8(bytes, (__m256i)order);
    } else {
        EACH(i, 2)
        ((words *)to)[i] = (words)_mm256_shufflehi_epi16(
            _mm256_shufflelo_epi16(_mm256_permute4x64_epi64(i ? second : first, 0xD8), 0xD8), 0xD8);
    }
    const words total = levels[0] + levels[1] + levels[2] + levels[3];
    EACH(lane, LANES_f32) sums[lane / 4] += total[lane];
#else
    const int a_word = 32 / bits, width = 2 * bits;
    memset(to, 0, (size_t)width * sizeof *to);
    NDE_ROLLED for (int i = 0; i < NDE_BLOCK_WEIGHTS; i++)
    {
        const uint32_t level = levels[i / LANES_f32][i % LANES_f32];
        to[i / a_word * 2 + i % 2] |= (level & ((1U << width) - 1)) << i % a_word / 2 * width;
        sums[i / 4 % 2] += level;
    }
#endif
}

NDE_INLINE void round_row(char *to, const float *x, int64_t depth, int bits)
{
    const float top = bits == 4 ? INT8_MAX : INT16_MAX;
    for (int64_t p = 0; p < depth; p += NDE_BLOCK_WEIGHTS, to += nde_rounded_block_bytes(bits)) {
        float padded[NDE_BLOCK_WEIGHTS];
        const float *from = p + NDE_BLOCK_WEIGHTS <= depth
                                ? x + p
                                : memcpy(memset(padded, 0, sizeof padded), x + p, (size_t)(depth - p) * sizeof *x);
        const float size = largest_size(from);
        words levels[NDE_BLOCK_WEIGHTS / LANES_f32];
        EACH(v, NDE_BLOCK_WEIGHTS / LANES_f32) levels[v] = rounded(from + v * LANES_f32, size > 0 ? size : 1, top);
        nde_rounded_block *block = (nde_rounded_block *)to;
        uint32_t sums[2] = {0};
        place_levels(block->words, sums, levels, bits);
        block->scale = size / top + size * 0; /* an infinity has no sign left, and so becomes NaN */
        block->start = bits == 4 ? (-8 * sums[0] & UINT16_MAX) | -8 * sums[1] << 16 : -128 * (sums[0] + sums[1]);
    }
}

/* ---- Products ---- */

/* In each word, the sum of the products of its two signed halves. */
NDE_INLINE words dot_halves(words a, words b)
{
#ifdef __AVX2__
    return (words)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(__SSE2__)
    return (words)_mm_madd_epi16((__m128i)a, (__m128i)b);
#else
    return (words)(((integers)(a << 16) >> 16) * ((integers)(b << 16) >> 16) +
                   ((integers)a >> 16) * ((integers)b >> 16));
#endif
}

/* With 4 bits, each half of a word has a sum of its own, which is at most 8 * 127 * 16 in the end. */
NDE_INLINE words add_products(words sum, words levels, words x, int bits)
{
#ifdef __AVX2__
    /* Given intrinsics, gcc turns the chain of sums into a tree, and spills it. */
    words products;
    if (bits == 4)
        __asm__ volatile("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
                         : "+x"(sum), "=&x"(products)
                         : "x"(levels), "x"(x));
    else
        __asm__ volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sum), "=&x"(products) : "x"(levels), "x"(x));
    return sum;
#else
    if (bits == 8)
        return sum + dot_halves(levels, x);
    const halves low = (halves)((signed_halves)((halves)x << 8) >> 8), high = (halves)((signed_halves)x >> 8);
    return (words)((halves)sum + ((halves)levels & UINT8_MAX) * low + ((halves)levels >> 8) * high);
#endif
}

NDE_INLINE vector_f32 load_scales(const uint16_t *scales)
{
#ifdef __AVX2__
    return (vector_f32)_mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)scales)), 16);
#else
    words wide;
    EACH(lane, LANES_f32) wide[lane] = (uint32_t)scales[lane] << 16;
    return (vector_f32)wide;
#endif
}

NDE_INLINE void multiply(float *out, const char *x, const nde_strip *strips, int64_t blocks, int rows, int n_strips,
                         int bits)
{
    const int across = n_strips * ACROSS;
    const int64_t row_bytes = blocks * nde_rounded_block_bytes(bits);
    const uint32_t even = bits == 4 ? 0x0F0F0F0F : 0x00FF00FF;
    const words *word[NDE_STREAMS];
    const uint16_t *scales[NDE_STREAMS];
    EACH(s, n_strips) word[s] = strips[s].weights;
    EACH(s, n_strips) scales[s] = strips[s].scales;
    vector_f32 zero = {0};
#ifdef __AVX2__
    __asm__("" : "+x"(zero)); /* or gcc clears them with a string instruction, which is slow to start */
#endif
    EACH(i, rows * across) store_f32(out + i * LANES_f32, zero);
    for (const char *end = x + row_bytes; x < end; x += nde_rounded_block_bytes(bits)) {
        const nde_rounded_block *block[NDE_QUANTIZED_TILE_ROWS];
        words sums[MOST_SUMS];
        EACH(r, rows) block[r] = (const nde_rounded_block *)(x + r * row_bytes);
        EACH(r, rows) EACH(v, across) sums[r * across + v] = (words){0} + block[r]->start;
        NDE_ROLLED for (int64_t w = 0; w < bits; w++)
        {
            EACH(s, n_strips) nde_fetch(word[s], NDE_FETCH_AHEAD_TOGETHER);
            EACH(odd, 2)
            {
                words levels[MOST_SUMS];
                EACH(v, across) levels[v] = word[v / ACROSS][v % ACROSS] >> odd * bits & even;
                EACH(r, rows)
                {
                    const words factors = (words){0} + block[r]->words[2 * w + odd];
                    EACH(v, across) sums[r * across + v] = add_products(sums[r * across + v], levels[v], factors, bits);
                }
            }
            EACH(s, n_strips) word[s] += ACROSS;
        }
        EACH(v, across)
        {
            const vector_f32 scale = load_scales(scales[v / ACROSS] + v % ACROSS * LANES_f32);
            EACH(r, rows)
            {
                const words sum = sums[r * across + v];
                const integers whole = (integers)(bits == 4 ? dot_halves(sum, (words){0} + 0x00010001) : sum);
                float *total = out + (r * across + v) * LANES_f32;
                store_f32(total, multiply_add_f32(__builtin_convertvector(whole, vector_f32), scale * block[r]->scale,
                                                  load_f32(total)));
            }
        }
        EACH(s, n_strips)
        {
            nde_fetch(scales[s], NDE_FETCH_AHEAD_TOGETHER / 2);
            scales[s] += NDE_STRIP_ROWS;
        }
    }
}

#define LOOPS_OF(bits)                                                                                                 \
    static void round_row_##bits(char *to, const float *x, int64_t depth)                                              \
    {                                                                                                                  \
        round_row(to, x, depth, bits);                                                                                 \
    }                                                                                                                  \
    static void row_times_strips_##bits(float *sums, const char *x, const nde_strip *strips, int64_t blocks)           \
    {                                                                                                                  \
        multiply(sums, x, strips, blocks, 1, NDE_STREAMS, bits);                                                       \
    }                                                                                                                  \
    static void tile_times_strip_##bits(float *sums, const char *x, const nde_strip *strip, int64_t blocks)            \
    {                                                                                                                  \
        multiply(sums, x, strip, blocks, NDE_QUANTIZED_TILE_ROWS, 1, bits);                                            \
    }

LOOPS_OF(8)
LOOPS_OF(4)

const nde_quantized_loops NDE_FOR_THIS_ISA(nde_quantized_loops) = {
    {round_row_8, row_times_strips_8, tile_times_strip_8}, {round_row_4, row_times_strips_4, tile_times_strip_4}};

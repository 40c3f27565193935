/* The loops that make and use indices: selection, and the check and the rows of a scatter. */
#include "backend/scalar.h"
#include "cpu/index/loops.h"
#include "cpu/simd/vectors.h"

#ifdef __AVX2__
#include "cpu/simd/compaction.h"
#endif

static int64_t count_true(const uint8_t *mask, int64_t count)
{
    enum { WITHIN_A_BYTE = 224 };
    int64_t total = 0, i = 0;
    for (; i + WITHIN_A_BYTE <= count; i += WITHIN_A_BYTE) {
        uint8_t some = 0;
        for (int at = 0; at < WITHIN_A_BYTE; at++)
            some += mask[i + at] != 0;
        total += some;
    }
    for (; i < count; i++)
        total += mask[i] != 0;
    return total;
}

static void select_true(int64_t *out, int64_t wanted, const uint8_t *mask, int64_t first, int64_t end)
{
    int64_t i = first, found = 0;
#ifdef __AVX2__
    /* The first loop writes some positions too many, which the next ones cover. */
    const bool is_sparse = wanted * 16 < end - first, is_rare = wanted * 256 < end - first;
    for (; !is_rare && i + 32 <= end && found + 32 <= wanted; i += 32) {
        __m256i is_false = _mm256_cmpeq_epi8(_mm256_loadu_si256((const __m256i *)(mask + i)), _mm256_setzero_si256());
        uint64_t bits = ~(uint32_t)_mm256_movemask_epi8(is_false);
        if (is_sparse) {
            int64_t *to = out + found;
            found += __builtin_popcountll(bits);
            do {
                for (int k = 0; k < 2; k++, bits &= bits - 1)
                    *to++ = i + __builtin_ctzll(bits | UINT64_C(1) << 32);
            } while (bits);
            continue;
        }
        for (int at = 0; at < 32; at += 8, bits >>= 8) {
            const char *lanes = (const char *)&set_lanes_first[bits & 0xff];
            __m256i base = _mm256_set1_epi64x(i + at);
            _mm256_storeu_si256((__m256i *)(out + found), base + _mm256_cvtepu8_epi64(_mm_loadu_si32(lanes)));
            _mm256_storeu_si256((__m256i *)(out + found + 4), base + _mm256_cvtepu8_epi64(_mm_loadu_si32(lanes + 4)));
            found += __builtin_popcountll(bits & 0xff);
        }
    }
    for (; i + 32 <= end && found < wanted; i += 32) {
        __m256i is_false = _mm256_cmpeq_epi8(_mm256_loadu_si256((const __m256i *)(mask + i)), _mm256_setzero_si256());
        for (uint32_t bits = ~(uint32_t)_mm256_movemask_epi8(is_false); bits && found < wanted; bits &= bits - 1)
            out[found++] = i + __builtin_ctz(bits);
    }
#endif
    for (; i < end && found < wanted; i++) {
        out[found] = i;
        found += mask[i] != 0;
    }
}

/* One of the two differences is negative if an index is outside. */
static bool are_within(const int64_t *indices, int64_t count, int64_t step, int64_t low, int64_t high)
{
    uint64_t signs = 0;
    NDE_ROLLED for (int64_t i = 0; i < count; i++)
    {
        uint64_t index = (uint64_t)indices[i * step];
        signs |= (index - (uint64_t)low) | ((uint64_t)high - index);
    }
    return signs >> 63 == 0;
}

#define COMBINE_ROW(name, T, combine)                                                                                  \
    static void name(void *restrict out, const void *restrict values, int64_t count)                                   \
    {                                                                                                                  \
        NDE_ROLLED for (int64_t i = 0; i < count; i++)((T *)out)[i] =                                                  \
            (T)combine(NDE_ITEM(T, out), NDE_ITEM(T, values));                                                         \
    }
#define ENTRY(name, T, combine) name,

NDE_FOR_COMBINATIONS(COMBINE_ROW)

typedef float narrow_vector __attribute__((vector_size(NDE_VECTOR_BYTES / 2), aligned(4), may_alias));

enum { MOST_SUMS = 8 };

/* The sums stay in registers while the group's slices pass. */
NDE_INLINE void sum_vectors(float *out, const float *values, const nde_slice_pick *picks, int64_t count, int vectors)
{
    vector_f64 sums[MOST_SUMS];
    _Pragma("GCC unroll 8") for (int v = 0; v < vectors; v++) sums[v] = load_wide_f32(out + v * LANES_f64);
    for (int64_t i = 0; i < count; i++)
        _Pragma("GCC unroll 8") for (int v = 0; v < vectors; v++) sums[v] +=
            load_wide_f32(values + picks[i].value_offset + v * LANES_f64);
    _Pragma("GCC unroll 8") for (int v = 0; v < vectors; v++)((narrow_vector *)out)[v] =
        __builtin_convertvector(sums[v], narrow_vector);
}

static void sum_group(float *out, const float *values, const nde_slice_pick *picks, int64_t count, int64_t width)
{
    int64_t col = 0;
    for (; col + MOST_SUMS * LANES_f64 <= width; col += MOST_SUMS * LANES_f64)
        sum_vectors(out + col, values + col, picks, count, MOST_SUMS);
    NDE_ROLLED for (; col + LANES_f64 <= width; col += LANES_f64) sum_vectors(out + col, values + col, picks, count, 1);
    NDE_ROLLED for (; col < width; col++)
    {
        double sum = out[col];
        for (int64_t i = 0; i < count; i++) {
            sum += values[picks[i].value_offset + col];
            NDE_STAY_SCALAR();
        }
        out[col] = (float)sum;
    }
}

const nde_pick_loops NDE_FOR_THIS_ISA(nde_pick_loops) = {
    count_true, select_true, are_within, {NDE_FOR_COMBINATIONS(ENTRY)}, sum_group};

/* From elements to sort keys and back. */
#include "cpu/sort/keys.h"

#include "base/integers.h"
#include "cpu/simd/isa.h"
#include "cpu/sort/loops.h"

#define ENCODE(function, name, T, K, Stored)                                                                           \
    static nde_key_range function(void *restrict keys, const void *restrict x, int64_t count, int64_t flip)            \
    {                                                                                                                  \
        K low = (K)(nde_key_of_##name(*(const T *)x) ^ flip), high = low, lost = 0;                                    \
        NDE_ROLLED for (int64_t i = 0; i < count; i++)                                                                 \
        {                                                                                                              \
            K key = nde_key_of_##name(NDE_ITEM(T, x));                                                                 \
            lost |= nde_lost_of_##name(NDE_ITEM(T, x));                                                                \
            key ^= (K)flip;                                                                                            \
            low = key < low ? key : low;                                                                               \
            high = key > high ? key : high;                                                                            \
            ((Stored *)keys)[i] = key;                                                                                 \
        }                                                                                                              \
        return (nde_key_range){low, high, lost != 0};                                                                  \
    }

#define CONVERSIONS(constant, name, T, K)                                                                              \
    ENCODE(encode_##name, name, T, K, K)                                                                               \
    ENCODE(encode_wide_##name, name, T, K, int64_t)                                                                    \
    static void decode_##name(void *out, const void *keys, int64_t count, int64_t flip)                                \
    {                                                                                                                  \
        NDE_INDEPENDENT NDE_ROLLED for (int64_t i = 0; i < count; i++)((T *)out)[i] =                                  \
            (T)nde_##name##_of_key(NDE_ITEM(K, keys) ^ (K)flip);                                                       \
    }

NDE_FOR_KEYS(CONVERSIONS)

static void pack(int64_t *keys, int64_t rows, int64_t cols, int64_t first, const nde_packing *packing)
{
    const nde_packing p = *packing;
    for (int64_t row = 0; row < rows; row++, keys += cols)
        for (int64_t i = 0; i < cols; i++)
            keys[i] = nde_pack_key(&p, keys[i], first + i);
}

static void unpack(int64_t *positions, const int64_t *words, int64_t count, int position_bits)
{
    NDE_INDEPENDENT
    for (int64_t i = 0; i < count; i++)
        positions[i] = words[i] & ((INT64_C(1) << position_bits) - 1);
}

/* The first i below `count` that passes, or `count`. Whole groups are tested without a branch. */
#define FIND(count, T, passes)                                                                                         \
    int64_t first = 0;                                                                                                 \
    for (T any = 0; first + NDE_LANES <= (count); first += NDE_LANES) {                                                \
        _Pragma("GCC unroll 4") for (int64_t i = first; i < first + NDE_LANES; i++) any |= -(T)(passes);               \
        if (any)                                                                                                       \
            break;                                                                                                     \
    }                                                                                                                  \
    for (int64_t i = first; i < (count); i++)                                                                          \
        if (passes)                                                                                                    \
            return i;                                                                                                  \
    return count;

static int64_t find_tie(const int64_t *words, int64_t pairs, int position_bits){
    FIND(pairs, int64_t, (uint64_t)(words[i] ^ words[i + 1]) >> position_bits == 0)}

#define SWEEPS(bits, K)                                                                                                \
    static int64_t find_descent_##bits(const void *keys, int64_t pairs)                                                \
    {                                                                                                                  \
        FIND(pairs, K, NDE_ITEM(K, keys) > ((const K *)keys)[i + 1])                                                   \
    }                                                                                                                  \
    static int64_t find_at_most_##bits(const void *keys, int64_t count, int64_t limit)                                 \
    {                                                                                                                  \
        FIND(count, K, NDE_ITEM(K, keys) <= (K)limit)                                                                  \
    }                                                                                                                  \
    static void lower_##bits(void *restrict least, const void *restrict keys, int64_t count)                           \
    {                                                                                                                  \
        NDE_ROLLED for (int64_t i = 0; i < count; i++)((K *)least)[i] =                                                \
            NDE_ITEM(K, keys) < NDE_ITEM(K, least) ? NDE_ITEM(K, keys) : NDE_ITEM(K, least);                           \
    }

SWEEPS(32, int32_t) SWEEPS(64, int64_t)

#define ENTRY(constant, name, T, K)                                                                                    \
    [constant] = {{encode_##name, sizeof(K) == 8 ? encode_##name : encode_wide_##name}, decode_##name},

    const nde_key_loops NDE_FOR_THIS_ISA(nde_key_loops) = {
        .of = {NDE_FOR_KEYS(ENTRY)},
        .pack = pack,
        .unpack = unpack,
        .find_tie = find_tie,
        .find_descent = {find_descent_32, find_descent_64},
        .find_at_most = {find_at_most_32, find_at_most_64},
        .lower = {lower_32, lower_64},
};

/* Preparing the packed inputs of a step loop. */
#ifndef NDE_CPU_SIMD_TILES_H
#define NDE_CPU_SIMD_TILES_H

#include "cpu/simd/loops.h"

#include <string.h>

static inline int64_t nde_whole_lanes(int64_t count)
{
    return (count + NDE_LANES - 1) & -(int64_t)NDE_LANES;
}

/* The fewest rows that make a multiple of `count` elements, which is a power of two. */
static inline int64_t nde_rows_filling(int64_t count, int64_t cols)
{
    return count >> __builtin_ctzll((uint64_t)(cols | count));
}

/* Fills one group of lanes with what is an ordinary number in every dtype, so that no loop takes a slow path. */
static inline void nde_pad_lanes(char *lanes, int64_t itemsize)
{
    for (int64_t i = 0; i < itemsize; i++)
        memset(lanes + i * NDE_LANES, 0x3f, NDE_LANES);
}

/* `count` is whole lanes. */
static inline void nde_spread_constant(char *tile, nde_scalar constant, int64_t itemsize, int64_t count)
{
    uint64_t word = itemsize == 1   ? constant.uint8 * UINT64_C(0x0101010101010101)
                    : itemsize == 2 ? constant.uint16 * UINT64_C(0x0001000100010001)
                    : itemsize == 4 ? constant.uint32 * UINT64_C(0x0000000100000001)
                                    : constant.uint64;
    const uint64_t pair[2] = {word, word};
    for (int64_t at = 0; at < count * itemsize; at += (int64_t)sizeof pair)
        memcpy(tile + at, pair, sizeof pair);
}

#endif

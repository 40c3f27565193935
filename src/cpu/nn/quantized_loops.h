/* The innermost loops for weights in 8- and 4-bit blocks. */
#ifndef NDE_CPU_NN_QUANTIZED_LOOPS_H
#define NDE_CPU_NN_QUANTIZED_LOOPS_H

#include "cpu/nn/linear_loops.h"

/* A block of x, rounded to integers that are twice as wide as the weights' levels. They follow it, as 2 * bits words.
 */
typedef struct nde_rounded_block {
    float scale;
    uint32_t start; /* of a sum: it makes up for the levels' offset */
    uint32_t words[];
} nde_rounded_block;

static inline int64_t nde_rounded_block_bytes(int64_t bits)
{
    return (int64_t)sizeof(nde_rounded_block) + 2 * bits * (int64_t)sizeof(uint32_t);
}

enum { NDE_QUANTIZED_TILE_ROWS = 4 };

typedef struct nde_quantized_loops {
    struct nde_quantized_width {
        void (*round_row)(char *to, const float *x, int64_t depth);
        /* One row times NDE_STREAMS strips, or a tile of rows that lie end to end times one strip: 16 sums for each. */
        void (*row_times_strips)(float *sums, const char *x, const nde_strip *strips, int64_t blocks);
        void (*tile_times_strip)(float *sums, const char *x, const nde_strip *strip, int64_t blocks);
    } of_8_bits, of_4_bits;
} nde_quantized_loops;

NDE_DECLARE_LOOPS(nde_quantized_loops, nde_quantized_loops);

#endif

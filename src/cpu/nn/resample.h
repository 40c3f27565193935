/* The innermost loops of resampling. */
#ifndef NDE_CPU_NN_RESAMPLE_H
#define NDE_CPU_NN_RESAMPLE_H

#include "cpu/simd/loops.h"

enum { NDE_TAP_LANES = 8 };

/* One tap of 8 neighbouring columns. If `is_near`, the offsets are below 8, and 8 elements lie from `base` on. */
typedef struct nde_tap_block {
    int32_t offsets[NDE_TAP_LANES];
    float weights[NDE_TAP_LANES];
    int32_t base;
    bool is_near;
} nde_tap_block;

/* A row has a block for each tap of each 8 columns. The last ones end with the row, and so may overlap others. A
 * shorter row is written as 8. */
typedef struct nde_resample_loops {
    void (*pick)(float *out, const float *row, const nde_tap_block *blocks, int64_t width);
    void (*weigh)(float *out, const float *row, const nde_tap_block *blocks, int64_t width, int64_t n_taps);
    /* out = a * wa + b * wb, where a may be out. */
    void (*mix)(float *out, const float *a, float wa, const float *b, float wb, int64_t width);
} nde_resample_loops;

NDE_DECLARE_LOOPS(nde_resample_loops, nde_resample_loops);

#endif

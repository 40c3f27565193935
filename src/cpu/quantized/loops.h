/* The innermost loops of 8-bit products.
 *
 * Without VNNI, the one instruction that multiplies bytes is vpmaddubsw: unsigned times signed, with two neighbouring
 * products added in 16 bits, where they may saturate. That takes large weights of one sign, which packing can see. So
 * each step of a strip is marked with the fastest method that is exact for any x. */
#ifndef NDE_CPU_QUANTIZED_LOOPS_H
#define NDE_CPU_QUANTIZED_LOOPS_H

#include "backend/primitives/quantized.h"
#include "cpu/simd/loops.h"

enum {
    NDE_BY_FOURS = 0, /* four products fit 16 bits, so two results are added before they are widened */
    NDE_BY_TWOS = 1,  /* two do, except where the next bits say: one for each half of the step */
    /* |w| is the unsigned side, and x - 128 takes w's sign. Two such products always fit. */
    NDE_BY_MAGNITUDES = 2
};

typedef struct nde_strip_header {
    uint32_t sums[NDE_LEVEL_COLS];       /* of the weights */
    uint32_t shortfalls[NDE_LEVEL_COLS]; /* what the steps by magnitudes leave out, which does not depend on x */
    uint8_t methods[];
} nde_strip_header;

/* Loops may touch this far past the end of a row of patches, and read whole tiles of rows. */
enum { NDE_PATCH_SLACK = 32, NDE_LEVEL_TILE_ROWS = 4 };

/* The rows whose sums are finished together. */
enum { NDE_LEVEL_BAND_ROWS = 16 };

/* sums = starts + x @ w, for one strip, and the rows rounded up to whole tiles. */
typedef struct nde_level_band {
    void *sums;
    const void *starts;
    const uint8_t *x;
    const int8_t *w;
    int64_t x_stride, rows, quads;
} nde_level_band;

typedef void (*nde_level_band_loop)(const nde_level_band *band);

/* For AVX-512 VNNI, or NULL. */
extern const nde_level_band_loop nde_wide_level_band;

/* One call of the product. All sums wrap, and so are unsigned. */
typedef struct nde_level_plan {
    const nde_call *call;
    const nde_level_product *given;
    const nde_view *bias; /* or NULL */
    const uint8_t *x, *x_end;
    uint8_t x_flip, x_zero;        /* x is made unsigned by flipping its top bit, and its zero likewise */
    bool needs_row_sums;           /* some weights' zero is not 0 */
    int64_t depth;                 /* of the weights */
    int64_t patch_bytes;           /* from one row of patches to the next */
    nde_level_band_loop wide_band; /* NULL unless the processor has it */
} nde_level_plan;

/* Some rows of one group's patches. */
typedef struct nde_patches {
    int64_t group, first, count;
    uint8_t *rows;
    uint32_t *sums;
    int32_t *widened; /* room for a strip of depthwise weights */
} nde_patches;

typedef struct nde_level_product_loops {
    /* One strip, from up to 16 columns. `flip` makes the weights signed. */
    void (*pack)(char *strip, const nde_panel *from, int64_t depth, int64_t cols, uint8_t flip);
    /* Writes the results of the patches and the strip that begins at a column. */
    void (*multiply)(const nde_level_plan *plan, const nde_patches *patches, int64_t col);
} nde_level_product_loops;

typedef struct nde_level_loops {
    void (*gather)(const nde_level_plan *plan, const nde_patches *patches);
    /* Widens range[0] to range[1] so that it holds x. A NaN makes both NaN. */
    void (*widen_range)(float *range, const float *x, int64_t count);
    /* `zero` is counted from the lowest level, and `flip` makes the result signed. */
    void (*quantize)(uint8_t *out, const float *x, int64_t count, float scale, uint8_t zero, uint8_t flip);
} nde_level_loops;

NDE_DECLARE_LOOPS(nde_level_product_loops, nde_level_product_loops);
NDE_DECLARE_LOOPS(nde_level_loops, nde_level_loops);

/* What turns an int8 into a uint8 that is 128 more, and back. */
static inline uint8_t nde_flip_of(nde_dtype dtype)
{
    return dtype == NDE_INT8 ? 0x80 : 0;
}

/* What does the same for weights, which are wanted signed. */
static inline uint8_t nde_weight_flip_of(nde_dtype dtype)
{
    return nde_flip_of(dtype) ^ 0x80;
}

#endif

/* The innermost loops of matrix products. */
#ifndef NDE_CPU_GEMM_LOOPS_H
#define NDE_CPU_GEMM_LOOPS_H

#include "backend/primitives/epilogue.h"
#include "backend/primitives/matmul.h"
#include "cpu/simd/loops.h"

typedef struct nde_space {
    char *data;
    int64_t bytes;
} nde_space;

/* A product packs this many rows of b at a time, in strips that are a cache line wide. */
enum {
    NDE_PRODUCT_DEPTH = 384,
    NDE_STRIP_BYTES = NDE_CACHE_LINE,
    NDE_LEAST_PRODUCT_SPACE = NDE_PRODUCT_DEPTH * NDE_STRIP_BYTES
};

/* c = a @ b, where b is in strips that may be read to their ends. Strides are in bytes. */
typedef struct nde_block {
    char *c;
    const char *a, *b;
    int64_t c_stride, a_row_stride, a_depth_stride, b_depth_stride, b_strip_stride;
    int64_t rows, depth, cols;
    const void *row_bias, *col_bias; /* added if not NULL; the second not with `adds` */
    const char *residual;            /* for float32 alone, and NULL if there is none: added too, with c's stride */
    const nde_bounds *bounds;        /* likewise: applied last */
    nde_curve_loop curve;            /* likewise */
    const char *next_b;              /* strips like b's, to be fetched meanwhile; may be NULL */
    int64_t fetch_step;              /* the loop's own: each band of rows fetches a part of those */
    bool adds;                       /* to what c has */
    bool may_spill;                  /* c is packed, so a row of one tile may be stored as whole vectors */
    bool fetches_rows;               /* of a, ahead of their use */
} nde_block;

typedef void (*nde_block_loop)(const nde_block *block);

/* For AVX-512: the floats', or NULL. */
extern const nde_block_loop nde_wide_blocks[NDE_N_DTYPES];

/* The loops of dot products need a whole vector along the inner axis. */
enum { NDE_LEAST_DOT_DEPTH = 8 };

enum { NDE_DEEPEST_TINY = 8, NDE_WIDEST_TINY_BYTES = 32 };

typedef struct nde_tiny_batch {
    int64_t m, n, k, count, a_step, b_step;
} nde_tiny_batch;

typedef struct nde_product_loops {
    nde_block_loop of[NDE_N_DTYPES];
    /* Whole strips, from rows with unit stride. */
    void (*pack_rows)(char *to, const char *from, int64_t row_bytes, int64_t depth, int64_t strips);
    /* For float32 and float64, or NULL. The results are packed, and b has unit column stride. */
    void (*tiny[2])(void *c, const nde_panel *a, const nde_panel *b, const nde_tiny_batch *batch);
    /* out = vector @ matrix, for float32 and float64. The k x n matrix has unit column stride. */
    void (*weighted_rows[2])(void *out, const nde_panel *vector, const nde_panel *matrix, int64_t n, int64_t k);
} nde_product_loops;

NDE_DECLARE_LOOPS(nde_product_loops, nde_product_loops);

/* c = a @ b, for a and b that both have unit stride along k, which is at least NDE_LEAST_DOT_DEPTH. c has any strides.
 */
typedef void (*nde_dot_loop)(const nde_panel *c, const nde_panel *a, const nde_panel *b, int64_t m, int64_t n,
                             int64_t k);

typedef struct nde_dot_loops {
    nde_dot_loop of[NDE_N_DTYPES]; /* floats alone */
} nde_dot_loops;

NDE_DECLARE_LOOPS(nde_dot_loops, nde_dot_loops);

#endif

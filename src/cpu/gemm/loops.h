/* The innermost loops of matrix products. */
#ifndef NDE_CPU_GEMM_LOOPS_H
#define NDE_CPU_GEMM_LOOPS_H

#include "backend/primitives/matmul.h"
#include "cpu/simd/loops.h"

typedef struct nde_space {
    char *data;
    int64_t bytes;
} nde_space;

/* A product packs this many rows of b at a time, and at least a cache line of each. */
enum { NDE_PRODUCT_DEPTH = 256, NDE_LEAST_PRODUCT_SPACE = NDE_PRODUCT_DEPTH * NDE_CACHE_LINE };

/* c = a @ b, for an m x k and a k x n matrix with any strides. c has unit column stride. */
typedef void (*nde_product_loop)(const nde_panel *c, const nde_panel *a, const nde_panel *b, int64_t m, int64_t n,
                                 int64_t k, nde_space space);

/* The loops of dot products need a whole vector along the inner axis. */
enum { NDE_LEAST_DOT_DEPTH = 8 };

enum { NDE_DEEPEST_TINY = 8, NDE_WIDEST_TINY_BYTES = 32 };

typedef struct nde_tiny_batch {
    int64_t m, n, k, count, a_step, b_step;
} nde_tiny_batch;

typedef struct nde_product_loops {
    nde_product_loop of[NDE_N_DTYPES];
    /* For float32 and float64, or NULL. The results are packed, and b has unit column stride. */
    void (*tiny[2])(void *c, const nde_panel *a, const nde_panel *b, const nde_tiny_batch *batch);
    /* out = vector @ matrix, for float32 and float64. The k x n matrix has unit column stride. */
    void (*weighted_rows[2])(void *out, const nde_panel *vector, const nde_panel *matrix, int64_t n, int64_t k);
} nde_product_loops;

NDE_DECLARE_LOOPS(nde_product_loops, nde_product_loops);

/* Floats alone, for a and b that both have unit stride along k, which is at least NDE_LEAST_DOT_DEPTH. c has any
 * strides. */
NDE_DECLARE_LOOPS(nde_product_loops, nde_dot_loops);

#endif

/* The one matrix product, on the calling thread. A block of b is packed into strips, which the micro-kernel multiplies
 * by rows of a. Matmuls, linear layers and convolutions differ only in how they pack. */
#ifndef NDE_CPU_GEMM_GEMM_H
#define NDE_CPU_GEMM_GEMM_H

#include "cpu/gemm/loops.h"
#include "cpu/runtime/cpu.h"

/* Under half of a small second-level cache. */
enum { NDE_MOST_PACKED_BYTES = 192 << 10 };

/* About this many multiply-adds take as long as one element of a plain add. */
enum { NDE_PRODUCTS_AN_ELEMENT = 4 };

typedef struct nde_gemm nde_gemm;

/* Gives block->depth rows of b from `first`, and block->cols columns from `col`. It fills the strips at `to`, which the
 * block describes, up to their ends; or it points the block at strips that exist already. */
typedef void (*nde_packer)(const nde_gemm *gemm, nde_block *block, char *to, int64_t first, int64_t col);

/* c = clip(a @ b + bias + residual), for an m x k and a k x n matrix. c has unit column stride. */
struct nde_gemm {
    const nde_cpu *cpu;
    nde_dtype dtype;
    int64_t m, n, k;
    nde_panel c, a;
    const void *row_bias, *col_bias; /* a number for each row, or for each column; either may be NULL */
    const float *residual;           /* with c's strides; for float32 alone, and NULL if there is none */
    const nde_bounds *bounds;        /* likewise */
    nde_curve_loop curve;            /* likewise */

    /* b has any strides, or else a packer, whose blocks start on multiples of `depth_unit`. */
    nde_panel b;
    nde_packer pack;
    const void *source;
    int64_t first_col, depth_unit; /* the first is added to the packer's `col` */
};

/* The space needs room for one strip of the deepest block, and more makes the blocks wider. */
void nde_run_gemm(const nde_gemm *gemm, nde_space space);

/* That of each block but the last, which may be a little less. */
int64_t nde_block_depth(int64_t k, int64_t unit);

/* The space that is worth having for a b of k x n. */
int64_t nde_gemm_space(nde_dtype dtype, int64_t k, int64_t n, int64_t depth_unit);

/* The packer of a plain matrix, for others to build on. */
void nde_pack_matrix(const nde_cpu *cpu, char *to, nde_panel b, int64_t depth, int64_t cols, int64_t itemsize);

static inline nde_block_loop nde_block_loop_of(const nde_cpu *cpu, nde_dtype dtype)
{
    return cpu->has_wide_tiles && nde_wide_blocks[dtype] ? nde_wide_blocks[dtype]
                                                         : NDE_LOOPS(cpu->loops, nde_product_loops)->of[dtype];
}

#endif

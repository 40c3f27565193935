/* What the host and the kernels must agree on, as C11 and NVRTC source. */
#ifndef NDE_CUDA_JIT_GEOMETRY_H
#define NDE_CUDA_JIT_GEOMETRY_H

#include "backend/portable.h"

enum { NDE_WARP_SHIFT = 5, NDE_BLOCK_SHIFT = 8, NDE_BLOCK_THREADS = 1 << NDE_BLOCK_SHIFT };

/* A thread loads at least this many packs before it uses any, to keep enough of memory in flight. */
enum { NDE_PACKS_IN_FLIGHT = 2 };

/* How much of a line a thread keeps in registers while it is normalised. */
enum { NDE_HELD_BYTES = 128 };

enum { NDE_PRODUCT_TILE = 32 };

/* The record of a bad index. Each word has its position above some of its bits, so that the least of each word comes
 * from the same index: the first in memory. With none, all bits are set. */
enum { NDE_FAULT_WORDS = 3, NDE_FAULT_BITS = 22 };

/* A launch's own numbers. A block's threads form rows of 2^row_shift. */
typedef struct nde_launch_numbers {
    int64_t row_shift;
    int64_t block_rows, block_cols; /* elements of a panel that one block covers */
    int64_t first_block, ndim;
    int64_t packs_run_down, pack_shift; /* a pack's elements lie along a row, or down a column, 2^pack_shift apart */
    int64_t thread_step;                /* columns from a thread's first pack to its neighbour's */
    int64_t row_step, col_step;         /* from one of a thread's packs to its next */
    int64_t vector_views;               /* a bit for each view whose whole packs are aligned vectors */
    union {
        struct {
            uint64_t identity; /* its bits, in the accumulator's type */
            double divisor;
            int64_t is_last; /* writes results, and not partial ones */
            int64_t takes_root;
        } reduce;
        struct {
            int64_t is_across;     /* a line's threads are a column of the block's, and not a row */
            double epsilon, share; /* the second is 1 over a line's length */
        } normalize;
        struct {
            int64_t extent, wrap, stride;
            uint64_t first_fault, flag; /* the addresses of a bad index's record, and of the host's flag */
            uint64_t lowest_index;      /* the address that positions in a record count from */
            /* For a scatter that has sorted its indices: a line's length, and where each index was in it. */
            int64_t length, value_stride;
            uint64_t order;
        } gather;
        struct {
            int64_t depth, left_stride, right_stride;
        } product;
    };
} nde_launch_numbers;

/* A scatter's views. The last counts along the axis on which elements can meet. */
enum { NDE_SCATTERED = 1, NDE_TARGETS, NDE_PLACES };

/* A run of one index that holds two multiples of this is left to a whole block. */
enum { NDE_LONG_RUN = 1024 };

#endif

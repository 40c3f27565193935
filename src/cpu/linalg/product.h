/* Our matrix product, for the methods that work in blocks. */
#ifndef NDE_CPU_LINALG_PRODUCT_H
#define NDE_CPU_LINALG_PRODUCT_H

#include "cpu/linalg/method.h"

/* The most of the inner axis that one pass takes. */
enum { NDE_BLOCK_DEPTH = 128 };

/* c += a @ b, for real matrices of m x k and k x n, on the calling thread. c and b have unit column stride. */
void nde_add_product(const nde_solver *solver, nde_panel c, nde_panel a, nde_panel b, int64_t m, int64_t n, int64_t k);

/* How many of so many columns to give each part of some work. */
int64_t nde_columns_a_part(const nde_solver *solver, int64_t cols);

/* Calls body(context, i) for each i below `count`, in order, on the threads that one matrix may use. */
void nde_for_parts(const nde_solver *solver, int64_t count, void (*body)(void *context, int64_t i), void *context);

/* An odd number of cache lines, so that rows do not compete for cache sets. */
static inline int64_t nde_stride_for(const nde_solver *solver, int64_t cols)
{
    return (nde_pieces(cols * solver->size, NDE_CACHE_LINE) | 1) * NDE_CACHE_LINE / solver->size;
}

#endif

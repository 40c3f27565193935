/* Integer matmul, in unsigned arithmetic so that it wraps. A block makes one tile of the result. */
#ifndef NDE_CUDA_KERNELS_MATMUL_CUH
#define NDE_CUDA_KERNELS_MATMUL_CUH

#include "cuda/jit/grid.cuh"

enum { LEFT = 1, RIGHT = 2, ROWS_OF_THREADS = NDE_BLOCK_THREADS / NDE_PRODUCT_TILE };
enum { ROWS_A_THREAD = NDE_PRODUCT_TILE / ROWS_OF_THREADS };

template <class P> NDE_KERNEL_FN void product(const arguments<P> &args)
{
    typedef typename P::out_type T;
    __shared__ T left[NDE_PRODUCT_TILE][NDE_PRODUCT_TILE], right[NDE_PRODUCT_TILE][NDE_PRODUCT_TILE];
    const panel<P> p(args);
    const int col = threadIdx.x % NDE_PRODUCT_TILE, first_row = threadIdx.x / NDE_PRODUCT_TILE;
    const int64_t depth = args.numbers.product.depth;
    T sums[ROWS_A_THREAD] = {};

    for (int64_t k = 0; k < depth; k += NDE_PRODUCT_TILE) {
#pragma unroll
        for (int i = 0, row = first_row; i < ROWS_A_THREAD; i++, row += ROWS_OF_THREADS) {
            left[row][col] = row < p.rows && k + col < depth
                                 ? p.template address<T>(LEFT, row, 0)[(k + col) * args.numbers.product.left_stride]
                                 : 0;
            right[row][col] = col < p.cols && k + row < depth
                                  ? p.template address<T>(RIGHT, 0, col)[(k + row) * args.numbers.product.right_stride]
                                  : 0;
        }
        __syncthreads();
        for (int j = 0; j < NDE_PRODUCT_TILE && k + j < depth && first_row < p.rows && col < p.cols; j++) {
            T factor = right[j][col];
#pragma unroll
            for (int i = 0; i < ROWS_A_THREAD; i++)
                sums[i] += left[first_row + i * ROWS_OF_THREADS][j] * factor;
        }
        __syncthreads();
    }
#pragma unroll
    for (int i = 0, row = first_row; i < ROWS_A_THREAD; i++, row += ROWS_OF_THREADS)
        if (row < p.rows && col < p.cols)
            *p.template address<T>(0, row, col) = sums[i];
}

#endif

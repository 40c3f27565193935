/* A CSR matrix times a dense one. A block makes a few rows of up to a warp's width of columns. Threads that share a
 * row merge as in a reduction, and a row far longer than the average gets the whole block, after the others. */
#ifndef NDE_CUDA_KERNELS_SPARSE_CUH
#define NDE_CUDA_KERNELS_SPARSE_CUH

#include "cuda/jit/geometry.h"

/* 2^col_shift threads lie across the result's columns, and 2^share_shift such sets share a row's entries. */
typedef struct nde_sparse_numbers {
    int64_t first_block, col_shift, share_shift;
    int64_t rows, cols, col_blocks, has_wide_columns;
    uint64_t starts, columns, values, dense, out;
} nde_sparse_numbers;

#ifdef __cplusplus

#include "cuda/kernels/reduce.cuh"

enum { MOST_ENTRIES_A_THREAD = 256 };

template <class T> struct plain_sum {
    typedef T wide, out_type;

    static NDE_METHOD T combine(T a, T b)
    {
        return a + b;
    }
};

template <class T, class Column>
NDE_KERNEL_FN T sum_entries(const nde_sparse_numbers &numbers, int64_t first, int64_t end, int step, int64_t col)
{
    const Column *columns = (const Column *)numbers.columns;
    const T *values = (const T *)numbers.values, *dense = (const T *)numbers.dense + col;
    T sum = 0;
#pragma unroll 4
    for (int64_t entry = first; entry < end; entry += step)
        sum += values[entry] * dense[columns[entry] * numbers.cols];
    return sum;
}

/* All of a block's threads call this, and 2^share_shift sets of them have each row. */
template <class T>
NDE_KERNEL_FN void multiply_row(const nde_sparse_numbers &numbers, int64_t row, int64_t col, int share_shift,
                                bool takes_part)
{
    const int sharing = 1 << share_shift, part = (threadIdx.x >> (int)numbers.col_shift) & (sharing - 1);
    total<plain_sum<T>> sums[1] = {{0}};
    takes_part &= col < numbers.cols;
    if (takes_part) {
        const int64_t *starts = (const int64_t *)numbers.starts + row;
        sums[0].value = numbers.has_wide_columns
                            ? sum_entries<T, int64_t>(numbers, starts[0] + part, starts[1], sharing, col)
                            : sum_entries<T, int32_t>(numbers, starts[0] + part, starts[1], sharing, col);
    }
    if (merge_threads(sums, (sharing - 1) << (int)numbers.col_shift) && takes_part)
        ((T *)numbers.out)[row * numbers.cols + col] = settled(sums[0].value);
}

NDE_KERNEL_FN bool is_long_row(const nde_sparse_numbers &numbers, int64_t row)
{
    const int64_t *starts = (const int64_t *)numbers.starts + row;
    return row < numbers.rows && starts[1] - starts[0] > MOST_ENTRIES_A_THREAD << (int)numbers.share_shift;
}

template <class P> NDE_KERNEL_FN void sparse_product(const nde_sparse_numbers &numbers)
{
    typedef typename P::out_type T;
    __shared__ unsigned has_long_rows;
    const int col_shift = (int)numbers.col_shift, row_shift = col_shift + (int)numbers.share_shift;
    const int64_t block = numbers.first_block + blockIdx.x, row_block = block / numbers.col_blocks;
    const int64_t first_row = row_block << (NDE_BLOCK_SHIFT - row_shift), row = first_row + (threadIdx.x >> row_shift);
    const int64_t col =
        ((block - row_block * numbers.col_blocks) << col_shift) + (threadIdx.x & ((1 << col_shift) - 1));

    if (threadIdx.x == 0)
        has_long_rows = 0;
    __syncthreads();
    const bool is_long = is_long_row(numbers, row);
    if (is_long)
        atomicOr(&has_long_rows, 1U);
    multiply_row<T>(numbers, row, col, (int)numbers.share_shift, row < numbers.rows && !is_long);
    __syncthreads();
    if (!has_long_rows)
        return;
    for (int i = 0; i < NDE_BLOCK_THREADS >> row_shift; i++) {
        if (is_long_row(numbers, first_row + i)) {
            multiply_row<T>(numbers, first_row + i, col, NDE_BLOCK_SHIFT - col_shift, true);
            __syncthreads();
        }
    }
}

#endif
#endif

#ifndef NDE_CUDA_KERNELS_SEARCH_CUH
#define NDE_CUDA_KERNELS_SEARCH_CUH

#include "cuda/kernels/ordering.cuh"

typedef struct nde_search_numbers {
    int64_t first_block, count, extent, after_equals;
    nde_ordering ordering;
    uint64_t sought, sorted, out;
} nde_search_numbers;

#ifdef __cplusplus

template <class P> NDE_KERNEL_FN void search(const nde_search_numbers &numbers)
{
    const int64_t i = (numbers.first_block + blockIdx.x) * NDE_BLOCK_THREADS + threadIdx.x;
    if (i >= numbers.count)
        return;
    with_elements(numbers.sorted, numbers.ordering.size, [&](auto *sorted) {
        const uint64_t sought = key_of(((decltype(sorted))numbers.sought)[i], numbers.ordering);
        int64_t low = 0, high = numbers.extent;
        while (low < high) {
            const int64_t middle = low + (high - low) / 2;
            const uint64_t key = key_of(sorted[middle], numbers.ordering);
            if (key < sought || (key == sought && numbers.after_equals))
                low = middle + 1;
            else
                high = middle;
        }
        ((int64_t *)numbers.out)[i] = low;
    });
}

#endif
#endif

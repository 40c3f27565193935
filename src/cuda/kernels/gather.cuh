#ifndef NDE_CUDA_KERNELS_GATHER_CUH
#define NDE_CUDA_KERNELS_GATHER_CUH

#include "cuda/jit/grid.cuh"

enum { SOURCE = 1, INDICES = 2 };

NDE_KERNEL_FN void record_fault(const int64_t *index, const nde_launch_numbers &numbers)
{
    const uint64_t position = ((uint64_t)index - numbers.gather.lowest_index) / sizeof *index;
#pragma unroll 1
    for (int i = 0; i < NDE_FAULT_WORDS; i++) {
        const uint64_t bits = (uint64_t)*index >> (i * NDE_FAULT_BITS) & ((1 << NDE_FAULT_BITS) - 1);
        if (atomicMin((uint64_t *)numbers.gather.first_fault + i, position << NDE_FAULT_BITS | bits) == ~0ULL)
            *(uint64_t *)numbers.gather.flag = true;
    }
}

/* The position that an index names; -1 if it is out of range, which is noted for the host. */
NDE_KERNEL_FN int64_t checked_index(const int64_t *index, const nde_launch_numbers &numbers)
{
    uint64_t wrapped = (uint64_t)*index + (*index < 0 ? numbers.gather.wrap : 0);
    if (wrapped < (uint64_t)numbers.gather.extent)
        return (int64_t)wrapped;
    record_fault(index, numbers);
    return -1;
}

/* Where an index points, or NULL. */
template <class P> NDE_KERNEL_FN const typename P::out_type *picked(const panel<P> &p, int row, int col)
{
    int64_t position = checked_index(p.template address<const int64_t>(INDICES, row, col), p.args.numbers);
    if (position < 0)
        return nullptr;
    return p.template address<const typename P::out_type>(SOURCE, row, col) + position * p.args.numbers.gather.stride;
}

template <class P> NDE_KERNEL_FN void gather(const arguments<P> &args)
{
    const panel<P> p(args);
    const int row = p.thread_row(), col = p.thread_col() * P::WIDTH;
    const run<P> at(p, row, col);
    if (!at.count)
        return;
    pack<typename P::out_type, P::WIDTH> results = {};
    if (args.cols.strides[INDICES] == 0) {
        const typename P::out_type *slice = picked(p, row, col);
        if (slice)
            at.load_from(results, slice, SOURCE,
                         at.is_vector(SOURCE) && (uint64_t)slice % alignof(decltype(results)) == 0);
    } else {
#pragma unroll
        for (int i = 0; i < P::WIDTH; i++) {
            const typename P::out_type *element = i < at.count ? picked(p, row, col + i) : nullptr;
            results.set(i, element ? *element : 0);
        }
    }
    at.store(results);
}

#endif

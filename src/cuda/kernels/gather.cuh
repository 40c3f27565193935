#ifndef NDE_CUDA_KERNELS_GATHER_CUH
#define NDE_CUDA_KERNELS_GATHER_CUH

#include "cuda/kernels/grid.cuh"

enum { SOURCE = 1, INDICES = 2 };

/* The position that an index names; -1 if it is out of range, which is noted for the host. */
NDE_KERNEL_FN int64_t checked_index(const int64_t *index, const nde_launch_numbers &numbers)
{
    uint64_t wrapped = (uint64_t)*index + (*index < 0 ? numbers.gather.wrap : 0);
    if (wrapped < (uint64_t)numbers.gather.extent)
        return (int64_t)wrapped;
    atomicMin((unsigned long long *)numbers.gather.first_fault, (unsigned long long)index);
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
    const run<P> at(p, p.thread_row(), p.thread_col() * P::WIDTH);
    if (!at.count)
        return;
    pack<typename P::out_type, P::WIDTH> results = {};
    if (at.stride(INDICES) == 0) {
        const typename P::out_type *slice = picked(p, at.row, at.col);
        if (slice)
            at.load_from(results, slice, SOURCE);
    } else {
#pragma unroll
        for (int i = 0; i < P::WIDTH; i++) {
            const typename P::out_type *element = i < at.count ? picked(p, at.row, at.col + i) : nullptr;
            if (element)
                results.at[i] = *element;
        }
    }
    at.store(results);
}

#endif

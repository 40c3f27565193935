#ifndef NDE_CUDA_KERNELS_MAP_CUH
#define NDE_CUDA_KERNELS_MAP_CUH

#include "cuda/jit/grid.cuh"

template <class P> NDE_KERNEL_FN void map(const arguments<P> &args)
{
    const panel<P> p(args);
    run<P> at(p, p.thread_row(), p.thread_col() * (int)args.numbers.thread_step);
    typename P::inputs inputs[NDE_PACKS_IN_FLIGHT];
    load_packs(inputs, at);
#pragma unroll
    for (int k = 0; k < NDE_PACKS_IN_FLIGHT; k++, at.advance()) {
        if (!at.count)
            return;
        pack<typename P::out_type, P::WIDTH> results;
#pragma unroll
        for (int i = 0; i < P::WIDTH; i++)
            results.set(i, P::evaluate(inputs[k], i, args.constants));
        at.store(results);
    }
}

#endif

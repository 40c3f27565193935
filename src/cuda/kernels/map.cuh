#ifndef NDE_CUDA_KERNELS_MAP_CUH
#define NDE_CUDA_KERNELS_MAP_CUH

#include "cuda/kernels/grid.cuh"

template <class P> NDE_KERNEL_FN run<P> pack_of_thread(const panel<P> &p, int number)
{
    const nde_launch_numbers &numbers = p.args.numbers;
    return run<P>(p, p.thread_row() + number * (int)numbers.map.row_step,
                  p.thread_col() * (int)numbers.map.thread_step + number * (int)numbers.map.col_step);
}

template <class P> NDE_KERNEL_FN void map(const arguments<P> &args)
{
    const panel<P> p(args);
    typename P::inputs inputs[NDE_PACKS_IN_FLIGHT];
#pragma unroll
    for (int k = 0; k < NDE_PACKS_IN_FLIGHT; k++) {
        const run<P> at = pack_of_thread(p, k);
        if (at.count)
            P::load(inputs[k], at);
    }
#pragma unroll
    for (int k = 0; k < NDE_PACKS_IN_FLIGHT; k++) {
        const run<P> at = pack_of_thread(p, k);
        if (!at.count)
            continue;
        pack<typename P::out_type, P::WIDTH> results;
#pragma unroll
        for (int i = 0; i < P::WIDTH; i++)
            results.at[i] = P::evaluate(inputs[k], i, args.constants);
        at.store(results);
    }
}

#endif

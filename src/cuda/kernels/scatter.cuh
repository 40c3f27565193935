/* Scatters. Integer atomics give the same bits in any order. Everything else has its indices sorted, and one thread
 * folds each run of equal ones, since floats must be added one by one. */
#ifndef NDE_CUDA_KERNELS_SCATTER_CUH
#define NDE_CUDA_KERNELS_SCATTER_CUH

#include "cuda/kernels/gather.cuh"

/* Also leaves the positions in view 0, for sorting. */
template <class P> NDE_KERNEL_FN void scatter_check(const arguments<P> &args)
{
    const panel<P> p(args);
    const int row = p.thread_row(), col = p.thread_col();
    if (row >= p.rows || col >= p.cols)
        return;
    const int64_t target = checked_index(p.template address<const int64_t>(NDE_TARGETS, row, col), args.numbers);
    if (!P::IN_ANY_ORDER)
        *p.template address<int64_t>(0, row, col) = target;
}

NDE_KERNEL_FN bool found_a_fault(const nde_launch_numbers &numbers)
{
    return *(const uint64_t *)numbers.gather.first_fault != ~0ULL;
}

template <class P> NDE_KERNEL_FN void combine_in_any_order(const panel<P> &p, int row, int col)
{
    typedef typename P::out_type T;
    const int64_t target = checked_index(p.template address<const int64_t>(NDE_TARGETS, row, col), p.args.numbers);
    const T value = *p.template address<const T>(NDE_SCATTERED, row, col);
    T *out = p.template address<T>(0, row, col) + target * p.args.numbers.gather.stride;
    if constexpr (P::ADDS)
        atomicAdd(out, value);
    else if constexpr (sizeof(T) > 1)
        atomicMax(out, value);
    else if (value)
        *out = 1;
}

/* The sorted line through an element of a panel, and that element's place in it. */
template <class P> struct sorted_line {
    typedef typename P::out_type T;
    int64_t place, length, value_stride;
    const int64_t *targets, *order;
    const T *values;
    int64_t target;
    T *out;

    NDE_METHOD sorted_line(const panel<P> &p, int row, int col)
    {
        const nde_launch_numbers &numbers = p.args.numbers;
        place = p.offset(NDE_PLACES, row, col);
        length = numbers.gather.length;
        value_stride = numbers.gather.value_stride;
        targets = p.template address<const int64_t>(NDE_TARGETS, row, col) - place;
        order = (const int64_t *)numbers.gather.order + (p.offset(NDE_TARGETS, row, col) - place);
        values = p.template address<const T>(NDE_SCATTERED, row, col);
        target = targets[place];
        out = p.template address<T>(0, row, col) + target * numbers.gather.stride;
    }

    NDE_METHOD bool run_holds(int64_t other) const
    {
        return other >= 0 && other < length && targets[other] == target;
    }

    /* The place of the run that is nearest to `outside`. */
    NDE_METHOD int64_t edge_towards(int64_t outside) const
    {
        int64_t inside = place;
        while (outside - inside > 1 || inside - outside > 1) {
            const int64_t middle = inside + (outside - inside) / 2;
            if (run_holds(middle))
                inside = middle;
            else
                outside = middle;
        }
        return inside;
    }

    NDE_METHOD T value(int64_t at) const
    {
        return values[order[at] * value_stride];
    }
};

/* What a run is folded in. Sums of float32 are taken in float64, and rounded once. */
template <class P, class T = typename P::out_type, bool ADDS = P::ADDS != 0> struct scatter_fold {
    typedef T type;

    static NDE_METHOD T combine(T total, T value)
    {
        return P::combine(total, value);
    }
};

template <class P> struct scatter_fold<P, float, true> {
    typedef double type;

    static NDE_METHOD double combine(double total, float value)
    {
        return total + value;
    }
};

/* In batches, so that the loads of one overlap. */
template <class P> NDE_KERNEL_FN void fold_short_run(const sorted_line<P> &line)
{
    enum { BATCH = 8 };
    typename scatter_fold<P>::type total = scatter_fold<P>::combine(*line.out, line.value(line.place));
    for (int64_t first = line.place + 1; line.run_holds(first); first += BATCH) {
        typename P::out_type values[BATCH];
        bool belongs[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            const int64_t at = lesser(first + i, line.length - 1);
            belongs[i] = (line.targets[at] == line.target) & (at == first + i);
            values[i] = line.value(at);
        }
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            total = belongs[i] ? scatter_fold<P>::combine(total, values[i]) : total;
    }
    *line.out = settled((typename P::out_type)total);
}

template <class P> NDE_KERNEL_FN void scatter_elements(const arguments<P> &args)
{
    const panel<P> p(args);
    const int row = p.thread_row(), col = p.thread_col();
    if (row >= p.rows || col >= p.cols || found_a_fault(args.numbers))
        return;
    if constexpr (P::IN_ANY_ORDER) {
        combine_in_any_order(p, row, col);
    } else if constexpr (P::REPLACES) {
        const sorted_line<P> line(p, row, col);
        if (!line.run_holds(line.place + 1))
            *line.out = line.value(line.place);
    } else {
        const sorted_line<P> line(p, row, col);
        const int64_t next_multiple = (line.place + NDE_LONG_RUN - 1) / NDE_LONG_RUN * NDE_LONG_RUN;
        if (!line.run_holds(line.place - 1) && !line.run_holds(next_multiple + NDE_LONG_RUN))
            fold_short_run(line);
    }
}

/* A block stands at each multiple of NDE_LONG_RUN. The first in a long run fetches its values for one thread to fold.
 */
template <class P> NDE_KERNEL_FN void scatter_long_runs(const arguments<P> &args)
{
    if constexpr (!P::IN_ANY_ORDER && !P::REPLACES) {
        __shared__ typename P::out_type values[NDE_LONG_RUN];
        if (found_a_fault(args.numbers))
            return;
        const panel<P> p(args);
        const sorted_line<P> line(p, 0, 0);
        if (!line.run_holds(line.place + NDE_LONG_RUN) || line.run_holds(line.place - NDE_LONG_RUN))
            return;
        const int64_t end = line.edge_towards(line.length) + 1;
        typename scatter_fold<P>::type total = *line.out;
        for (int64_t first = line.edge_towards(line.place - NDE_LONG_RUN); first < end; first += NDE_LONG_RUN) {
#pragma unroll
            for (int k = 0, i = threadIdx.x; k < NDE_LONG_RUN / NDE_BLOCK_THREADS; k++, i += NDE_BLOCK_THREADS)
                values[i] = line.value(lesser(first + i, end - 1));
            __syncthreads();
            const int count = threadIdx.x == 0 ? (int)lesser<int64_t>(end - first, NDE_LONG_RUN) : 0;
#pragma unroll 16
            for (int i = 0; i < count; i++)
                total = scatter_fold<P>::combine(total, values[i]);
            __syncthreads();
        }
        if (threadIdx.x == 0)
            *line.out = settled((typename P::out_type)total);
    }
}

#endif

/* Reductions. A panel's rows are the side axis, and its columns one block of the main axis. Each thread
 * folds its share in order, and the threads that share a result then merge: by shuffles within a warp,
 * and through shared memory across warps. Nothing depends on timing. */
#ifndef NDE_CUDA_KERNELS_REDUCE_CUH
#define NDE_CUDA_KERNELS_REDUCE_CUH

#include "cuda/jit/grid.cuh"

/* An accumulator starts empty. A thread adds its elements and closes it, and closed ones absorb each other. */

/* That of a sum, a product or an extreme. */
template <class P> struct total {
    typename P::wide value;

    static NDE_METHOD total empty(const nde_launch_numbers &numbers)
    {
        return {from_word<typename P::wide>(numbers.reduce.identity)};
    }
    NDE_METHOD void add(typename P::wide x, int64_t)
    {
        value = P::combine(x, value);
    }
    NDE_METHOD void close()
    {
    }
    NDE_METHOD void absorb(const total &other)
    {
        add(other.value, 0);
    }
    NDE_METHOD total of_lane(int flipped_bit) const
    {
        return {__shfl_xor_sync(~0U, value, flipped_bit)};
    }
    NDE_METHOD typename P::out_type result(const nde_launch_numbers &numbers) const
    {
        return P::finish(divided(value, numbers.reduce.divisor));
    }

    template <class T> static NDE_METHOD T divided(T x, double)
    {
        return x;
    }
    static NDE_METHOD double divided(double x, double divisor)
    {
        return divisor == 1 ? x : x / divisor;
    }
};

/* That of argmin and argmax. */
template <class P> struct candidate {
    typename P::wide value;
    int64_t position;

    static NDE_METHOD candidate empty(const nde_launch_numbers &numbers)
    {
        return {from_word<typename P::wide>(numbers.reduce.identity), -1};
    }
    /* A thread's positions ascend, so of equals it keeps the first. */
    NDE_METHOD void add(typename P::wide x, int64_t at)
    {
        const bool wins = P::combine(x, value) | (position < 0);
        value = wins ? x : value;
        position = wins ? at : position;
    }
    NDE_METHOD void close()
    {
    }
    NDE_METHOD void absorb(const candidate &other)
    {
        const bool wins = P::combine(other.value, value) |
                          (!P::combine(value, other.value) & ((uint64_t)other.position < (uint64_t)position));
        value = wins ? other.value : value;
        position = wins ? other.position : position;
    }
    NDE_METHOD candidate of_lane(int flipped_bit) const
    {
        return {__shfl_xor_sync(~0U, value, flipped_bit), __shfl_xor_sync(~0U, position, flipped_bit)};
    }
    NDE_METHOD int64_t result(const nde_launch_numbers &) const
    {
        return position;
    }
};

/* That of a variance. Deviations are from one of its own elements, so little cancels however large the mean is.
 * Until it is closed, `mean` and `squares` are their sum and the sum of their squares. */
template <class P> struct spread {
    double origin, mean, squares;
    int64_t count;

    static NDE_METHOD spread empty(const nde_launch_numbers &)
    {
        return {0, 0, 0, 0};
    }
    NDE_METHOD void add(double x, int64_t)
    {
        origin = (int)count++ ? origin : x;
        mean += x - origin;
        squares = fma(x - origin, x - origin, squares);
    }
    /* Squares that overflow stay infinite, and an infinite element gives NaN. */
    NDE_METHOD void close()
    {
        const double sum = mean;
        mean = count ? sum / (double)count : 0;
        squares -= isinf(squares) ? sum - sum : sum * mean;
    }
    NDE_METHOD void absorb(const spread &other)
    {
        if (count == 0) {
            *this = other;
        } else if (other.count != 0) {
            const double gap = (other.origin - origin) + (other.mean - mean);
            const double shift = gap * ((double)other.count / (double)(count + other.count));
            mean += shift;
            squares += other.squares + gap * shift * (double)count;
            count += other.count;
        }
    }
    NDE_METHOD spread of_lane(int flipped_bit) const
    {
        return {__shfl_xor_sync(~0U, origin, flipped_bit), __shfl_xor_sync(~0U, mean, flipped_bit),
                __shfl_xor_sync(~0U, squares, flipped_bit), __shfl_xor_sync(~0U, count, flipped_bit)};
    }
    NDE_METHOD typename P::out_type result(const nde_launch_numbers &numbers) const
    {
        const double variance = squares / numbers.reduce.divisor;
        return P::finish(numbers.reduce.takes_root ? sqrt(variance) : variance);
    }
};

/* Merges the threads whose numbers differ only in `bits`, which are consecutive. True for the one that gets the result.
 */
template <class A, int N> NDE_KERNEL_FN bool merge_threads(A (&mine)[N], int bits)
{
    __shared__ A shared[N][NDE_BLOCK_THREADS];
    const int across_warps = bits & -WARP, thread = threadIdx.x;
#pragma unroll 1
    for (int bit = bits & -bits; bit & bits & (WARP - 1); bit *= 2)
#pragma unroll
        for (int i = 0; i < N; i++)
            mine[i].absorb(mine[i].of_lane(bit));
    const bool leads = (thread & bits) == 0;
    if (!across_warps)
        return leads;

    if ((thread & bits & (WARP - 1)) == 0)
#pragma unroll
        for (int i = 0; i < N; i++)
            shared[i][thread] = mine[i];
    __syncthreads();
    const int step = across_warps & -across_warps;
#pragma unroll 1
    for (int other = step; leads && other <= across_warps; other += step)
#pragma unroll
        for (int i = 0; i < N; i++)
            mine[i].absorb(shared[i][thread + other]);
    return leads;
}

template <class P> NDE_KERNEL_FN void write_row(const panel<P> &p, int row, const typename P::accumulator &merged)
{
    if (row >= p.rows)
        return;
    if (p.args.numbers.reduce.is_last)
        *p.template address<typename P::out_type>(0, row, 0) = merged.result(p.args.numbers);
    else
        *p.template address<typename P::accumulator>(0, row, 0) = merged;
}

template <int PACKS, bool ARE_WHOLE, class P, int N>
NDE_KERNEL_FN void fold_packs(typename P::accumulator (&totals)[N], run<P> &at)
{
    typename P::inputs inputs[PACKS];
    if (ARE_WHOLE)
        at.count = P::WIDTH;
    load_packs(inputs, at, ARE_WHOLE);
#pragma unroll
    for (int k = 0; k < PACKS; k++, at.advance(ARE_WHOLE)) {
        if (!at.count)
            return;
#pragma unroll
        for (int i = 0; i < P::WIDTH; i++)
            if (i < at.count)
                totals[i % N].add(P::evaluate(inputs[k], i, at.args.constants), at.offset(P::VIEWS - 1, i));
    }
}

/* Folds a thread's packs: into one accumulator if they run along the main axis, and else into one for each row. */
template <class P, int N> NDE_KERNEL_FN void fold(typename P::accumulator (&totals)[N], run<P> at)
{
    enum { IS_LIGHT = P::LOADED_BYTES <= 16, AT_ONCE = NDE_PACKS_IN_FLIGHT << IS_LIGHT };
#pragma unroll
    for (int i = 0; i < N; i++)
        totals[i] = P::accumulator::empty(at.args.numbers);
#pragma unroll 1
    while (at.has_whole_packs(AT_ONCE))
        fold_packs<AT_ONCE, true>(totals, at);
#pragma unroll 1
    for (at.recount(); at.count;)
        fold_packs<AT_ONCE / 2, false>(totals, at);
#pragma unroll
    for (int i = 0; i < N; i++)
        totals[i].close();
}

/* For a main axis that is the last: each row of threads takes rows of the panel in turn. There is
 * a second turn only for short rows, whose threads merge within a warp. */
template <class P> NDE_KERNEL_FN void reduce_along(const arguments<P> &args)
{
    const panel<P> p(args);
    const int sharing = 1 << (int)args.numbers.row_shift;
    for (int first = 0; first < p.rows; first += NDE_BLOCK_THREADS >> (int)args.numbers.row_shift) {
        typename P::accumulator totals[1];
        fold(totals, run<P>(p, first + p.thread_row(), p.thread_col() * (int)args.numbers.thread_step));
        if (merge_threads(totals, sharing - 1))
            write_row(p, first + p.thread_row(), totals[0]);
    }
}

/* For any other: each row of threads lies across the panel's rows, so that neighbours read neighbours. */
template <class P> NDE_KERNEL_FN void reduce_across(const arguments<P> &args)
{
    const panel<P> p(args);
    const int across = 1 << (int)args.numbers.row_shift, row = p.thread_col() * P::WIDTH;
    typename P::accumulator totals[P::WIDTH];
    fold(totals, run<P>(p, row, p.thread_row()));
    if (merge_threads(totals, NDE_BLOCK_THREADS - across))
#pragma unroll
        for (int i = 0; i < P::WIDTH; i++)
            write_row(p, row + i, totals[i]);
}

/* The same for partial results, which are view 1. */
template <class P> NDE_KERNEL_FN void reduce_partials(const arguments<P> &args)
{
    const panel<P> p(args);
    const int across = 1 << (int)args.numbers.row_shift, row = p.thread_col();
    const int step = NDE_BLOCK_THREADS >> (int)args.numbers.row_shift;
    typename P::accumulator totals[1] = {P::accumulator::empty(args.numbers)};
#pragma unroll 4
    for (int col = p.thread_row(); row < p.rows && col < p.cols; col += step)
        totals[0].absorb(*p.template address<const typename P::accumulator>(1, row, col));
    if (merge_threads(totals, NDE_BLOCK_THREADS - across))
        write_row(p, row, totals[0]);
}

#endif

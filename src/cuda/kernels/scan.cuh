/* Running totals, in double or uint64_t. A block takes one chunk of each of several lines. Elements pass through
 * shared memory, so that neighbouring threads move neighbouring elements, while each adds up consecutive ones. */
#ifndef NDE_CUDA_KERNELS_SCAN_CUH
#define NDE_CUDA_KERNELS_SCAN_CUH

#include "cuda/jit/geometry.h"

enum { NDE_SCAN_SHIFT = 3, NDE_SCAN_ITEMS = 1 << NDE_SCAN_SHIFT };

/* A line is scanned in chunks, each by 2^shift threads. */
typedef struct nde_scan_numbers {
    int64_t first_block, shift;
    int64_t lines, length, inner, chunks;
    int64_t in_size, out_size, multiplies;
    int64_t selected; /* if not 0, `out` gets the positions of so many true elements */
    uint64_t in, out;
    uint64_t totals; /* of the chunks, laid out like `in` */
} nde_scan_numbers;

#ifdef __cplusplus

#include "cuda/jit/grid.cuh"

/* A gap follows each thread's share and each line, to spread them over the banks. */
enum { SCAN_SLOTS = (NDE_SCAN_ITEMS + 2) * NDE_BLOCK_THREADS };

/* What has 4 bytes, in a scan that totals in T. */
template <class T> struct narrower {
    typedef int32_t type;
};
template <> struct narrower<double> {
    typedef float type;
};

template <class T> struct chunks {
    const nde_scan_numbers &numbers;
    int shift;
    int64_t number, first_line, first_step;
    int lines, steps;
    int64_t start; /* with an inner axis, a thread moves elements of one line, which starts here */

    NDE_METHOD explicit chunks(const nde_scan_numbers &given) : numbers(given), shift((int)given.shift)
    {
        const int64_t block = numbers.first_block + blockIdx.x, group = block / numbers.chunks;
        number = block - group * numbers.chunks;
        first_line = group << (NDE_BLOCK_SHIFT - shift);
        first_step = number << (NDE_SCAN_SHIFT + shift);
        lines = (int)lesser<int64_t>(numbers.lines - first_line, NDE_BLOCK_THREADS >> shift);
        steps = (int)lesser<int64_t>(numbers.length - first_step, NDE_SCAN_ITEMS << shift);
        start = numbers.inner > 1 ? start_of(moved_line(0), numbers.length) : 0;
    }

    NDE_METHOD int64_t start_of(int line, int64_t length) const
    {
        const int64_t outer = numbers.inner > 1 ? (first_line + line) / numbers.inner : first_line + line;
        return first_line + line + outer * (length - 1) * numbers.inner;
    }

    /* The i-th element that this thread moves. */
    NDE_METHOD int moved_line(int i) const
    {
        const int at = threadIdx.x + i * NDE_BLOCK_THREADS;
        return numbers.inner > 1 ? at & ((NDE_BLOCK_THREADS >> shift) - 1) : at >> (NDE_SCAN_SHIFT + shift);
    }
    NDE_METHOD int moved_step(int i) const
    {
        const int at = threadIdx.x + i * NDE_BLOCK_THREADS;
        return numbers.inner > 1 ? at >> (NDE_BLOCK_SHIFT - shift) : at & ((NDE_SCAN_ITEMS << shift) - 1);
    }

    /* -1 if there is no such element. */
    NDE_METHOD int64_t offset(int line, int step) const
    {
        if (line >= lines || step >= steps)
            return -1;
        return (numbers.inner > 1 ? start : (first_line + line) * numbers.length) + (first_step + step) * numbers.inner;
    }

    NDE_METHOD int slot(int line, int step) const
    {
        return line * (((NDE_SCAN_ITEMS + 1) << shift) + 1) + step + (step >> NDE_SCAN_SHIFT);
    }

    /* The share that this thread adds up. */
    NDE_METHOD int own_line() const
    {
        return threadIdx.x >> shift;
    }
    NDE_METHOD int own_part() const
    {
        return threadIdx.x & ((1 << shift) - 1);
    }
    NDE_METHOD int own_count() const
    {
        return own_line() < lines ? lesser<int>(steps - own_part() * NDE_SCAN_ITEMS, NDE_SCAN_ITEMS) : 0;
    }
    NDE_METHOD T *own_total(int64_t chunk) const
    {
        return (T *)numbers.totals + start_of(own_line(), numbers.chunks) + chunk * numbers.inner;
    }

    /* Only -0 leaves both zeros as they are. */
    NDE_METHOD T identity() const
    {
        return numbers.multiplies ? T(1) : T(0) * T(-1);
    }
    NDE_METHOD T combine(T a, T b) const
    {
        return numbers.multiplies ? a * b : a + b;
    }
};

template <class In, class T> NDE_KERNEL_FN void load_chunks_of(const chunks<T> &c, T *shared)
{
    In loaded[NDE_SCAN_ITEMS];
    int slots[NDE_SCAN_ITEMS];
#pragma unroll
    for (int i = 0; i < NDE_SCAN_ITEMS; i++) {
        const int line = c.moved_line(i), step = c.moved_step(i);
        const int64_t offset = c.offset(line, step);
        slots[i] = c.slot(line, step);
        loaded[i] = offset < 0 ? In() : ((const In *)c.numbers.in)[offset];
    }
#pragma unroll
    for (int i = 0; i < NDE_SCAN_ITEMS; i++)
        shared[slots[i]] = (T)loaded[i];
}

/* Fills shared memory, and returns this thread's share of it. */
template <class T> NDE_KERNEL_FN T *load_chunks(const chunks<T> &c, T *shared)
{
    if (c.numbers.in_size == 8)
        load_chunks_of<T>(c, shared);
    else if (c.numbers.in_size == 4)
        load_chunks_of<typename narrower<T>::type>(c, shared);
    else
        load_chunks_of<uint8_t>(c, shared);
    __syncthreads();
    return shared + c.slot(c.own_line(), c.own_part() * NDE_SCAN_ITEMS);
}

/* The total of `share`, as it goes on from `total`. With STORES, each element becomes the total so far. */
template <bool STORES, class T> NDE_KERNEL_FN T add_up(const chunks<T> &c, T *share, T total)
{
    const int count = c.own_count();
#pragma unroll
    for (int i = 0; i < NDE_SCAN_ITEMS; i++) {
        if (i < count) {
            total = c.combine(total, share[i]);
            if (STORES)
                share[i] = total;
        }
    }
    return total;
}

/* The total of the shares that come before this thread's in its chunk. */
template <class T> NDE_KERNEL_FN T total_before(const chunks<T> &c, T mine)
{
    __shared__ T of_warps[NDE_BLOCK_THREADS / WARP];
    const int part = c.own_part(), lane = part % WARP, warp = threadIdx.x / WARP;
    T before = c.identity();
    if (c.shift == 0)
        return before;
    for (int distance = 1; distance < lesser<int>(1 << c.shift, WARP); distance *= 2) {
        const T earlier = __shfl_up_sync(~0U, mine, distance);
        if (lane >= distance)
            mine = c.combine(earlier, mine);
    }
    const T in_warp = __shfl_up_sync(~0U, mine, 1);
    if (c.shift > NDE_WARP_SHIFT) {
        if (lane == WARP - 1)
            of_warps[warp] = mine;
        __syncthreads();
        for (int earlier = warp - part / WARP; earlier < warp; earlier++)
            before = c.combine(before, of_warps[earlier]);
    }
    return lane ? c.combine(before, in_warp) : before;
}

template <class P> NDE_KERNEL_FN void scan_totals(const nde_scan_numbers &numbers)
{
    typedef typename P::out_type T;
    __shared__ T shared[SCAN_SLOTS];
    const chunks<T> c(numbers);
    const T mine = add_up<false>(c, load_chunks(c, shared), c.identity()), before = total_before(c, mine);
    if (c.own_line() < c.lines && c.own_part() == (1 << c.shift) - 1)
        *c.own_total(c.number) = c.combine(before, mine);
}

/* May work in place. */
template <class P> NDE_KERNEL_FN void scan_chunks(const nde_scan_numbers &numbers)
{
    typedef typename P::out_type T;
    typedef typename narrower<T>::type Narrow;
    __shared__ T shared[SCAN_SLOTS];
    const chunks<T> c(numbers);
    const T carried = c.number > 0 && c.own_line() < c.lines ? *c.own_total(c.number - 1) : c.identity();
    T *share = load_chunks(c, shared);
    add_up<true>(c, share, c.combine(carried, total_before(c, add_up<false>(c, share, c.identity()))));
    __syncthreads();
#pragma unroll
    for (int i = 0; i < NDE_SCAN_ITEMS; i++) {
        const int line = c.moved_line(i), step = c.moved_step(i);
        const int64_t offset = c.offset(line, step);
        if (offset < 0)
            continue;
        const T total = shared[c.slot(line, step)];
        if (numbers.selected) {
            if (((const uint8_t *)numbers.in)[offset] && (int64_t)total <= numbers.selected)
                ((int64_t *)numbers.out)[(int64_t)total - 1] = offset;
        } else if (numbers.out_size == 8) {
            ((T *)numbers.out)[offset] = settled(total);
        } else {
            ((Narrow *)numbers.out)[offset] = settled((Narrow)total);
        }
    }
}

#endif
#endif

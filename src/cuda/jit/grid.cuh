/* A kernel's arguments, and how a block finds its panel. */
#ifndef NDE_CUDA_JIT_GRID_CUH
#define NDE_CUDA_JIT_GRID_CUH

#include "cuda/jit/geometry.h"

#define NDE_METHOD __device__ __forceinline__

/* Keeps a kernel from copying its arguments to take their address. Pascal lacks it. */
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700
#define NDE_BY_ADDRESS __grid_constant__
#else
#define NDE_BY_ADDRESS
#endif

enum { WARP = 1 << NDE_WARP_SHIFT };

template <class T> NDE_KERNEL_FN T lesser(T a, T b)
{
    return a < b ? a : b;
}

template <int VIEWS> struct line {
    int64_t extent, strides[VIEWS];
};

/* Division is slow, so n / extent is (high(n * magic) + n) >> shift. */
template <int VIEWS> struct block_axis {
    line<VIEWS> axis;
    uint64_t magic, shift;
};

/* launch.c writes these words, in this order. P is a generated program. */
template <class P> struct arguments {
    nde_launch_numbers numbers;
    uint64_t starts[P::VIEWS]; /* an address, or a counter's first value */
    line<P::VIEWS> rows, cols;
    int64_t within_packs[P::VIEWS], between_packs[P::VIEWS]; /* strides */
    block_axis<P::VIEWS> blocks[P::RANK]; /* innermost first: blocks of columns, of rows, then the other axes */
    uint64_t constants[P::CONSTANTS];
};

template <class T> struct alignas(2 * sizeof(T)) complex_of {
    T re, im;
};

template <class T, bool IS_NARROW> struct word_of {
    typedef T type;
};
template <class T> struct word_of<T, true> {
    typedef uint32_t type;
};

/* What a thread loads at once, aligned for vector loads. Narrow elements stay together in words until they are used,
 * since taking them apart would wait for the load. */
template <class T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) pack {
    typedef typename word_of<T, (sizeof(T) < 4 && sizeof(T) * N >= 4)>::type word;
    enum { A_WORD = sizeof(word) / sizeof(T), BITS = 8 * sizeof(T) };
    word words[N / A_WORD];

    NDE_METHOD T get(int i) const
    {
        if constexpr (A_WORD == 1)
            return words[i];
        else
            return (T)(words[i / A_WORD] >> i % A_WORD * BITS);
    }

    /* In ascending order of i. */
    NDE_METHOD void set(int i, T x)
    {
        if constexpr (A_WORD == 1)
            words[i] = x;
        else
            words[i / A_WORD] = (i % A_WORD ? words[i / A_WORD] : 0) | ((word)x & ((1U << BITS) - 1))
                                                                           << i % A_WORD * BITS;
    }
};

template <class P> struct panel {
    const arguments<P> &args;
    int64_t offsets[P::VIEWS];
    int rows, cols;

    NDE_METHOD explicit panel(const arguments<P> &given) : args(given)
    {
        uint64_t block = blockIdx.x + args.numbers.first_block;
#pragma unroll
        for (int view = 0; view < P::VIEWS; view++)
            offsets[view] = 0;
        cols = extent_left(args.cols.extent, args.numbers.block_cols, step(block, 0));
        rows = extent_left(args.rows.extent, args.numbers.block_rows, step(block, 1));
#pragma unroll 1
        for (int axis = 2; axis < (int)args.numbers.ndim; axis++)
            step(block, axis);
    }

    /* Takes one axis off a block's number, and returns the position on it. */
    NDE_METHOD int64_t step(uint64_t &block, int number)
    {
        const block_axis<P::VIEWS> &b = args.blocks[number];
        if (b.axis.extent == 1)
            return 0;
        int64_t index = block;
        uint64_t rest = 0;
        if (block >= (uint64_t)b.axis.extent) {
            rest = (__umul64hi(block, b.magic) + block) >> (int)b.shift;
            index = block - rest * b.axis.extent;
        }
        block = rest;
#pragma unroll
        for (int view = 0; view < P::VIEWS; view++)
            offsets[view] += index * b.axis.strides[view];
        return index;
    }

    static NDE_METHOD int extent_left(int64_t extent, int64_t block, int64_t index)
    {
        return (int)(extent - index * block < block ? extent - index * block : block);
    }

    NDE_METHOD int thread_row() const
    {
        return threadIdx.x >> (int)args.numbers.row_shift;
    }

    NDE_METHOD int thread_col() const
    {
        return threadIdx.x & ((1 << (int)args.numbers.row_shift) - 1);
    }

    NDE_METHOD int64_t offset(int view, int row, int col) const
    {
        return offsets[view] + row * args.rows.strides[view] + col * args.cols.strides[view];
    }

    template <class T> NDE_METHOD T *address(int view, int row, int col) const
    {
        return (T *)args.starts[view] + offset(view, row, col);
    }
};

/* A thread's place in a panel: the elements of one pack, which are WIDTH, or fewer at an edge. */
template <class P> struct run {
    const arguments<P> &args;
    int64_t offsets[P::VIEWS];
    int rows_left, cols_left, count;

    NDE_METHOD run(const panel<P> &p, int row, int col) : args(p.args), rows_left(p.rows - row), cols_left(p.cols - col)
    {
#pragma unroll
        for (int view = 0; view < P::VIEWS; view++)
            offsets[view] = p.offset(view, row, col);
        recount();
    }

    NDE_METHOD void recount()
    {
        const int beyond =
            (((int)args.numbers.packs_run_down ? rows_left : cols_left) - 1) >> (int)args.numbers.pack_shift;
        count = rows_left <= 0 || cols_left <= 0 ? 0 : lesser<int>(beyond + 1, P::WIDTH);
    }

    /* Whether this pack and the n - 1 after it all have WIDTH elements. */
    NDE_METHOD bool has_whole_packs(int n) const
    {
        const int reach = (P::WIDTH - 1) << (int)args.numbers.pack_shift, down = (int)args.numbers.packs_run_down;
        return rows_left > (n - 1) * (int)args.numbers.row_step + (down ? reach : 0) &&
               cols_left > (n - 1) * (int)args.numbers.col_step + (down ? 0 : reach);
    }

    /* To the thread's next pack. Where that is known to be whole, the compiler drops every test of the count. */
    NDE_METHOD void advance(bool is_whole = false)
    {
        rows_left -= (int)args.numbers.row_step;
        cols_left -= (int)args.numbers.col_step;
#pragma unroll
        for (int view = 0; view < P::VIEWS; view++)
            offsets[view] += args.between_packs[view];
        if (is_whole)
            count = P::WIDTH;
        else
            recount();
    }

    NDE_METHOD int64_t offset(int view, int i) const
    {
        return offsets[view] + i * args.within_packs[view];
    }

    NDE_METHOD bool is_vector(int view) const
    {
        return count == P::WIDTH && ((int)args.numbers.vector_views >> view & 1);
    }

    /* The elements past `count` are zeros. No load waits for another. */
    template <class T> NDE_METHOD void load_from(pack<T, P::WIDTH> &x, const T *next, int view, bool as_vector) const
    {
        if (as_vector) {
            x = *(const pack<T, P::WIDTH> *)next;
            return;
        }
#pragma unroll
        for (int i = 0; i < P::WIDTH; i++, next += args.within_packs[view])
            x.set(i, i < count ? *next : T());
    }

    template <class T> NDE_METHOD void load(pack<T, P::WIDTH> &x, int view) const
    {
        load_from(x, (const T *)args.starts[view] + offsets[view], view, is_vector(view));
    }

    NDE_METHOD void load_counter(pack<int64_t, P::WIDTH> &x, int view) const
    {
#pragma unroll
        for (int i = 0; i < P::WIDTH; i++)
            x.set(i, args.starts[view] + offset(view, i));
    }

    template <class T> NDE_METHOD void store(const pack<T, P::WIDTH> &x) const
    {
        T *next = (T *)args.starts[0] + offsets[0];
        if (is_vector(0)) {
            *(pack<T, P::WIDTH> *)next = x;
            return;
        }
#pragma unroll
        for (int i = 0; i < P::WIDTH; i++, next += args.within_packs[0])
            if (i < count)
                *next = x.get(i);
    }
};

/* Loads a thread's next N packs. */
template <class P, int N>
NDE_KERNEL_FN void load_packs(typename P::inputs (&inputs)[N], run<P> at, bool are_whole = false)
{
#pragma unroll
    for (int k = 0; k < N; k++, at.advance(are_whole))
        if (at.count)
            P::load(inputs[k], at);
}

/* Makes every NaN the same one; see program_source.c. */
template <class Integer> NDE_KERNEL_FN Integer settled(Integer x)
{
    return x;
}

NDE_KERNEL_FN float settled(float x)
{
    return x != x ? nde_f32_of_bits(0x7fc00000U) : x;
}

NDE_KERNEL_FN double settled(double x)
{
    return x != x ? (double)nde_f32_of_bits(0x7fc00000U) : x;
}

template <class T> NDE_KERNEL_FN complex_of<T> settled(complex_of<T> z)
{
    return {settled(z.re), settled(z.im)};
}

NDE_KERNEL_FN bool has_sign(uint16_t half)
{
    return half >> 15;
}

NDE_KERNEL_FN bool has_sign(float x)
{
    return nde_bits_of_f32(x) >> 31;
}

NDE_KERNEL_FN bool has_sign(double x)
{
    return __double_as_longlong(x) < 0;
}

/* A scalar, from the low bytes of its word. */
template <class T> NDE_KERNEL_FN T from_word(uint64_t word)
{
    T value;
    memcpy(&value, &word, sizeof value);
    return value;
}

/* For the steps that must keep a NaN's sign, which the GPU's conversions and negation do not promise. */
template <class T> NDE_KERNEL_FN T signed_nan(uint64_t positive, bool sign)
{
    return from_word<T>(positive | (uint64_t)sign << (8 * sizeof(T) - 1));
}

#endif

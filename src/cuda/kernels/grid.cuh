/* A kernel's arguments, and how a block finds its panel. */
#ifndef NDE_CUDA_KERNELS_GRID_CUH
#define NDE_CUDA_KERNELS_GRID_CUH

#include "cuda/kernels/geometry.h"

#define NDE_METHOD __device__ __forceinline__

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
    int64_t pack_strides[P::VIEWS];
    block_axis<P::VIEWS> blocks[P::RANK]; /* innermost first: blocks of columns, of rows, then the other axes */
    uint64_t constants[P::CONSTANTS];
};

/* What a thread loads at once, aligned for vector loads. */
template <class T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) pack {
    T at[N];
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
        for (int axis = 2; axis < (int)args.numbers.ndim; axis++)
            step(block, axis);
    }

    /* Takes one axis off a block's number, and returns the position on it. */
    NDE_METHOD int64_t step(uint64_t &block, int number)
    {
        const block_axis<P::VIEWS> &b = args.blocks[number];
        if (b.axis.extent == 1)
            return 0;
        uint64_t rest = (__umul64hi(block, b.magic) + block) >> (int)b.shift;
        int64_t index = block - rest * b.axis.extent;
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

/* The elements of a panel that make one pack, from (row, col) on: WIDTH of them, or fewer at an edge. */
template <class P> struct run {
    const panel<P> &in;
    int row, col, count;

    NDE_METHOD run(const panel<P> &p, int first_row, int first_col) : in(p), row(first_row), col(first_col)
    {
        const nde_launch_numbers &numbers = p.args.numbers;
        const int beyond = (((int)numbers.packs_run_down ? p.rows - row : p.cols - col) - 1) >> (int)numbers.pack_shift;
        count = row >= p.rows || col >= p.cols ? 0 : lesser<int>(beyond + 1, P::WIDTH);
    }

    NDE_METHOD int64_t stride(int view) const
    {
        return in.args.pack_strides[view];
    }

    template <class T> NDE_METHOD bool is_vector(const T *first, int view) const
    {
        return count == P::WIDTH && stride(view) == 1 && (uint64_t)first % alignof(pack<T, P::WIDTH>) == 0;
    }

    /* The elements past `count` repeat the last, so that computing on them is harmless. */
    template <class T> NDE_METHOD void load_from(pack<T, P::WIDTH> &x, const T *next, int view) const
    {
        if (is_vector(next, view)) {
            x = *(const pack<T, P::WIDTH> *)next;
            return;
        }
#pragma unroll
        for (int i = 0; i < P::WIDTH; i++) {
            x.at[i] = *next;
            if (i + 1 < count)
                next += stride(view);
        }
    }

    template <class T> NDE_METHOD void load(pack<T, P::WIDTH> &x, int view) const
    {
        load_from(x, in.template address<const T>(view, row, col), view);
    }

    NDE_METHOD void load_counter(pack<int64_t, P::WIDTH> &x, int view) const
    {
#pragma unroll
        for (int i = 0; i < P::WIDTH; i++)
            x.at[i] = in.args.starts[view] + in.offset(view, row, col) + i * stride(view);
    }

    template <class T> NDE_METHOD void store(const pack<T, P::WIDTH> &x) const
    {
        T *first = in.template address<T>(0, row, col);
        if (is_vector(first, 0)) {
            *(pack<T, P::WIDTH> *)first = x;
            return;
        }
#pragma unroll
        for (int i = 0; i < P::WIDTH; i++)
            if (i < count)
                first[i * stride(0)] = x.at[i];
    }
};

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

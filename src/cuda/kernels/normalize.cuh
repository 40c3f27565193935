/* Softmax and layer normalisation. A panel's rows are whole lines, and each has three passes: for a centre, for sums
 * about that, and to write. A line that fits its threads' registers is read once. */
#ifndef NDE_CUDA_KERNELS_NORMALIZE_CUH
#define NDE_CUDA_KERNELS_NORMALIZE_CUH

#include "cuda/kernels/grid.cuh"

/* Combines the threads whose numbers differ only in `bits`, which are consecutive. All get the same result.
 * Each SLOT serves one call of a kernel, so no barrier need follow. */
template <int SLOT, bool ADDS, class T> NDE_KERNEL_FN T combine_threads(T mine, int bits)
{
    __shared__ T shared[NDE_BLOCK_THREADS];
#pragma unroll
    for (int bit = WARP / 2; bit; bit /= 2) {
        if (bits & bit) {
            const T other = __shfl_xor_sync(~0U, mine, bit);
            mine = ADDS ? mine + other : fmax(mine, other);
        }
    }
    const int across_warps = bits & -WARP, first = threadIdx.x & ~bits;
    if (!across_warps)
        return mine;
    shared[threadIdx.x] = mine;
    __syncthreads();
    const int step = across_warps & -across_warps;
    mine = shared[first];
    for (int other = step; other <= across_warps; other += step)
        mine = ADDS ? mine + shared[first + other] : fmax(mine, shared[first + other]);
    return mine;
}

/* One thread's share of a line, a chunk at a time. Its packs are `step` columns apart. */
template <class P> struct line_share {
    typedef typename P::real T;
    enum { PACKS = NDE_HELD_BYTES / sizeof(T) / P::WIDTH, AT_ONCE = sizeof(typename P::inputs) > 48 ? 2 : 4 };
    const panel<P> &p;
    int bits, row, first, step;
    T held[PACKS][P::WIDTH];

    NDE_METHOD explicit line_share(const panel<P> &given) : p(given)
    {
        const int row_threads = 1 << (int)p.args.numbers.row_shift;
        const bool across = p.args.numbers.normalize.is_across;
        bits = across ? NDE_BLOCK_THREADS - row_threads : row_threads - 1;
        row = across ? p.thread_col() : p.thread_row();
        first = (across ? p.thread_row() : p.thread_col()) * P::WIDTH;
        step = (across ? NDE_BLOCK_THREADS >> (int)p.args.numbers.row_shift : row_threads) * P::WIDTH;
    }

    NDE_METHOD bool is_one_chunk() const
    {
        return p.cols <= PACKS * step;
    }

    /* Of the pack at a column, the elements that exist; not limited to WIDTH. */
    NDE_METHOD int left_at(int col) const
    {
        return p.cols - col;
    }

    NDE_METHOD T first_of_line() const
    {
        run<P> at(p, lesser(row, p.rows - 1), 0);
        at.count = 1;
        typename P::inputs inputs;
        P::load(inputs, at);
        return P::evaluate(inputs, 0, p.args.constants);
    }

    /* Elements past the end repeat the last. */
    NDE_METHOD void load(int col)
    {
#pragma unroll
        for (int group = 0; group < PACKS; group += AT_ONCE) {
            typename P::inputs inputs[AT_ONCE];
#pragma unroll
            for (int k = 0; k < AT_ONCE; k++)
                if (left_at(col + (group + k) * step) > 0)
                    P::load(inputs[k], run<P>(p, row, col + (group + k) * step));
#pragma unroll
            for (int k = 0; k < AT_ONCE; k++)
                if (left_at(col + (group + k) * step) > 0)
#pragma unroll
                    for (int i = 0; i < P::WIDTH; i++)
                        held[group + k][i] = P::evaluate(inputs[k], i, p.args.constants);
        }
    }

    /* Calls visit(values, column, how many exist) for each pack of a chunk. */
    template <class Visit> NDE_METHOD void each_pack(int col, Visit visit)
    {
#pragma unroll
        for (int k = 0; k < PACKS; k++)
            if (left_at(col + k * step) > 0)
                visit(held[k], col + k * step, left_at(col + k * step));
    }
};

/* The arithmetic of softmax. Its centre is the largest element, and a NaN spreads through the sum. */
template <class P> struct softmax_line {
    typedef typename P::real T;
    enum { KEEPS_MEASURED = !P::GIVES_LOGARITHM, SURVEYS = true };
    T centre = nde_f32_of_bits(0xff800000U), factor = 0;
    double sum = 0;

    NDE_METHOD explicit softmax_line(const line_share<P> &)
    {
    }
    NDE_METHOD void survey(const T *x, int)
    {
#pragma unroll
        for (int i = 0; i < P::WIDTH; i++)
            centre = fmax(centre, x[i]);
    }
    NDE_METHOD void share_centre(int bits, const nde_launch_numbers &)
    {
        centre = combine_threads<0, false>(centre, bits);
    }
    /* Leaves in x what `normalized` takes. */
    NDE_METHOD void measure(T *x, int count)
    {
        T part = 0;
#pragma unroll
        for (int i = 0; i < P::WIDTH; i++) {
            const T power = exp(x[i] - centre);
            part += i < count ? power : 0;
            x[i] = P::GIVES_LOGARITHM ? x[i] : power;
        }
        sum += part;
    }
    NDE_METHOD void share_sums(int bits, const nde_launch_numbers &)
    {
        sum = combine_threads<1, true>(sum, bits);
        factor = (T)(P::GIVES_LOGARITHM ? log(sum) : 1 / sum);
    }
    NDE_METHOD T normalized(T x) const
    {
        return P::GIVES_LOGARITHM ? x - centre - factor : x * factor;
    }
};

/* That of layer normalisation. float64 has digits to spare for the variance of float32 about any element, and needs the
 * mean for its own. The mean is taken off in two parts, so that float32 does not lose what its rounding would. */
template <class P> struct standard_line {
    typedef typename P::real T;
    enum { KEEPS_MEASURED = false, IS_WIDE = sizeof(T) == 8, SURVEYS = IS_WIDE };
    T centre, scale = 0, low = 0, before = 1;
    double sum = 0, squares = 0;

    NDE_METHOD explicit standard_line(const line_share<P> &own) : centre(own.first_of_line())
    {
    }
    NDE_METHOD void survey(const T *x, int count)
    {
#pragma unroll
        for (int i = 0; i < P::WIDTH; i++)
            sum += i < count ? x[i] - centre : 0;
    }
    NDE_METHOD void share_centre(int bits, const nde_launch_numbers &numbers)
    {
        centre += combine_threads<0, true>(sum, bits) * numbers.normalize.share;
        sum = 0;
    }
    NDE_METHOD void measure(T *x, int count)
    {
#pragma unroll
        for (int i = 0; i < P::WIDTH; i++) {
            const double deviation = i < count ? (double)x[i] - centre : 0;
            sum += deviation;
            squares = fma(deviation, deviation, squares);
        }
    }
    NDE_METHOD void share_sums(int bits, const nde_launch_numbers &numbers)
    {
        const double shift = combine_threads<1, true>(sum, bits) * numbers.normalize.share;
        const double variance = combine_threads<2, true>(squares, bits) * numbers.normalize.share - shift * shift;
        const double wide_scale = 1 / sqrt((variance < 0 ? 0 : variance) + numbers.normalize.epsilon);
        /* A power of two first brings a line whose spread is near the ends of float32 to the middle. */
        const bool is_tiny = !IS_WIDE && variance > 0 && wide_scale > 0x1p90;
        before = is_tiny ? 0x1p40F : !IS_WIDE && wide_scale < 0x1p-90 ? 0x1p-40F : 1;
        const double origin = (double)centre * before, offset = shift * before;
        centre = (T)(origin + offset);
        low = (T)(origin - centre + offset);
        scale = (T)(wide_scale * (1 / before));
        /* Such a line is constant, and has an epsilon that only float64 can tell from 0. */
        scale = isinf(scale) && !isinf(wide_scale) ? 1 : scale;
    }
    NDE_METHOD T normalized(T x) const
    {
        return (fma(x, before, -centre) - low) * scale;
    }
};

template <class P, class Line> NDE_KERNEL_FN void normalize_with(const arguments<P> &args)
{
    typedef typename P::real T;
    enum { SURVEYING, MEASURING, WRITING, FIRST_PASS = Line::SURVEYS ? SURVEYING : MEASURING };
    const panel<P> p(args);
    line_share<P> own(p);
    Line line(own);
    /* A loop, so that the loads are compiled once. */
#pragma unroll 1
    for (int pass = FIRST_PASS; pass <= WRITING; pass++) {
        for (int col = own.first; col < p.cols && own.row < p.rows; col += own.PACKS * own.step) {
            if (pass == FIRST_PASS || !own.is_one_chunk())
                own.load(col);
            if (pass == SURVEYING)
                own.each_pack(col, [&](T *x, int, int count) { line.survey(x, count); });
            else if (pass == MEASURING || (Line::KEEPS_MEASURED && !own.is_one_chunk()))
                own.each_pack(col, [&](T *x, int, int count) { line.measure(x, count); });
            if (pass == WRITING)
                own.each_pack(col, [&](T *x, int at_col, int) {
                    const run<P> at(p, own.row, at_col);
                    typename P::inputs inputs;
                    pack<typename P::out_type, P::WIDTH> results;
                    P::load(inputs, at);
#pragma unroll
                    for (int i = 0; i < P::WIDTH; i++)
                        results.at[i] = P::conclude(inputs, i, args.constants, line.normalized(x[i]));
                    at.store(results);
                });
        }
        if (pass == SURVEYING)
            line.share_centre(own.bits, args.numbers);
        else if (pass == MEASURING)
            line.share_sums(own.bits, args.numbers);
    }
}

template <class P> NDE_KERNEL_FN void normalize(const arguments<P> &args)
{
    if constexpr (P::STANDARDIZES)
        normalize_with<P, standard_line<P>>(args);
    else
        normalize_with<P, softmax_line<P>>(args);
}

#endif

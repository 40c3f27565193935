/* Softmax, layer and RMS norms. A panel's rows are whole lines, and each has three passes: for a centre, for sums
 * about that, and to write. A line that fits its threads' registers is read once. */
#ifndef NDE_CUDA_KERNELS_NORMALIZE_CUH
#define NDE_CUDA_KERNELS_NORMALIZE_CUH

#include "cuda/jit/grid.cuh"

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
#pragma unroll 1
    for (int other = step; other <= across_warps; other += step)
        mine = ADDS ? mine + shared[first + other] : fmax(mine, shared[first + other]);
    return mine;
}

/* The packs of a line that one thread has in its registers. */
template <class P> struct chunk {
    typedef typename P::real T;
    enum {
        PACKS = NDE_HELD_BYTES / sizeof(T) / P::WIDTH,
        AT_ONCE = P::LOADED_BYTES > 16 ? NDE_PACKS_IN_FLIGHT : PACKS
    };
    T held[PACKS][P::WIDTH];

    NDE_METHOD void load(run<P> at)
    {
#pragma unroll
        for (int first = 0; first < PACKS; first += AT_ONCE) {
            typename P::inputs inputs[AT_ONCE];
#pragma unroll
            for (int k = 0; k < AT_ONCE; k++, at.advance()) {
                inputs[k] = {};
                if (at.count)
                    P::load(inputs[k], at);
            }
#pragma unroll
            for (int k = 0; k < AT_ONCE; k++)
#pragma unroll
                for (int i = 0; i < P::WIDTH; i++)
                    held[first + k][i] = P::evaluate(inputs[k], i, at.args.constants);
        }
    }

    /* Calls visit(values, place) for each pack that exists. */
    template <class Visit> NDE_METHOD void each_pack(run<P> at, Visit visit)
    {
#pragma unroll
        for (int k = 0; k < PACKS; k++, at.advance()) {
            if (!at.count)
                return;
            visit(held[k], at);
        }
    }
};

template <class P> NDE_KERNEL_FN typename P::real first_of_line(const panel<P> &p, int row)
{
    run<P> at(p, lesser(row, p.rows - 1), 0);
    at.count = 1;
    typename P::inputs inputs;
    P::load(inputs, at);
    return P::evaluate(inputs, 0, p.args.constants);
}

/* The arithmetic of softmax. Its centre is the largest element, and a NaN spreads through the sum. */
template <class P> struct softmax_line {
    typedef typename P::real T;
    enum { KEEPS_MEASURED = !P::GIVES_LOGARITHM, SURVEYS = true };
    T centre = nde_f32_of_bits(0xff800000U), factor = 0;
    double sum = 0;
    int n_largest = 0; /* kept out of the sum for a logarithm, where their 1 would drown small terms */

    NDE_METHOD softmax_line(const panel<P> &, int)
    {
    }
    NDE_METHOD void survey(const T *x, int count)
    {
#pragma unroll
        for (int i = 0; i < P::WIDTH; i++)
            centre = i < count ? fmax(centre, x[i]) : centre;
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
            const bool is_apart = P::GIVES_LOGARITHM && x[i] - centre == 0;
            part += i < count && !is_apart ? power : 0;
            n_largest += i < count && is_apart;
            x[i] = P::GIVES_LOGARITHM ? x[i] : power;
        }
        sum += part;
    }
    NDE_METHOD void share_sums(int bits, const nde_launch_numbers &)
    {
        sum = combine_threads<1, true>(sum, bits);
        if constexpr (P::GIVES_LOGARITHM)
            factor = (T)log1p(sum + (combine_threads<2, true>((double)n_largest, bits) - 1));
        else
            factor = (T)(1 / sum);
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

    NDE_METHOD standard_line(const panel<P> &p, int row) : centre(first_of_line(p, row))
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

/* That of RMS normalisation, which needs no centre. */
template <class P> struct rms_line {
    typedef typename P::real T;
    enum { KEEPS_MEASURED = false, IS_WIDE = sizeof(T) == 8, SURVEYS = false };
    T scale = 0, before = 1;
    double squares = 0;

    NDE_METHOD rms_line(const panel<P> &, int)
    {
    }
    NDE_METHOD void survey(const T *, int)
    {
    }
    NDE_METHOD void share_centre(int, const nde_launch_numbers &)
    {
    }
    NDE_METHOD void measure(T *x, int count)
    {
#pragma unroll
        for (int i = 0; i < P::WIDTH; i++) {
            const double value = i < count ? (double)x[i] : 0;
            squares = fma(value, value, squares);
        }
    }
    NDE_METHOD void share_sums(int bits, const nde_launch_numbers &numbers)
    {
        const double mean = combine_threads<1, true>(squares, bits) * numbers.normalize.share;
        const double wide_scale = 1 / sqrt(mean + numbers.normalize.epsilon);
        /* Both as in layer normalisation. */
        before = IS_WIDE ? 1 : wide_scale > 0x1p90 ? 0x1p40F : wide_scale < 0x1p-90 ? 0x1p-40F : 1;
        scale = (T)(wide_scale * (1 / before));
        scale = isinf(scale) && !isinf(wide_scale) ? 1 : scale;
    }
    NDE_METHOD T normalized(T x) const
    {
        return x * before * scale;
    }
};

template <class P, class Line> NDE_KERNEL_FN void normalize_with(const arguments<P> &args)
{
    typedef typename P::real T;
    enum { SURVEYING, MEASURING, WRITING, FIRST_PASS = Line::SURVEYS ? SURVEYING : MEASURING };
    const panel<P> p(args);
    const int row_threads = 1 << (int)args.numbers.row_shift;
    const bool across = args.numbers.normalize.is_across;
    const int bits = across ? NDE_BLOCK_THREADS - row_threads : row_threads - 1;
    const int row = across ? p.thread_col() : p.thread_row();
    const int first = (across ? p.thread_row() : p.thread_col()) * (int)args.numbers.thread_step;
    const int chunk_cols = chunk<P>::PACKS * (int)args.numbers.col_step;
    const bool reloads = p.cols > chunk_cols;
    chunk<P> own;
    Line line(p, row);
    /* A loop, so that the loads are compiled once. */
#pragma unroll 1
    for (int pass = FIRST_PASS; pass <= WRITING; pass++) {
#pragma unroll 1
        for (int col = first; col < p.cols && row < p.rows; col += chunk_cols) {
            const run<P> start(p, row, col);
            if (pass == FIRST_PASS || reloads)
                own.load(start);
            if (Line::SURVEYS && pass == SURVEYING)
                own.each_pack(start, [&](T *x, const run<P> &at) { line.survey(x, at.count); });
            else if (pass == MEASURING || (Line::KEEPS_MEASURED && reloads))
                own.each_pack(start, [&](T *x, const run<P> &at) { line.measure(x, at.count); });
            if (pass == WRITING)
                own.each_pack(start, [&](T *x, const run<P> &at) {
                    typename P::inputs inputs;
                    pack<typename P::out_type, P::WIDTH> results;
                    P::load(inputs, at);
#pragma unroll
                    for (int i = 0; i < P::WIDTH; i++)
                        results.set(i, P::conclude(inputs, i, args.constants, line.normalized(x[i])));
                    at.store(results);
                });
        }
        if (Line::SURVEYS && pass == SURVEYING)
            line.share_centre(bits, args.numbers);
        else if (pass == MEASURING)
            line.share_sums(bits, args.numbers);
    }
}

template <class P> NDE_KERNEL_FN void normalize(const arguments<P> &args)
{
    if constexpr (P::STANDARDIZES)
        normalize_with<P, standard_line<P>>(args);
    else if constexpr (P::SCALES)
        normalize_with<P, rms_line<P>>(args);
    else
        normalize_with<P, softmax_line<P>>(args);
}

#endif

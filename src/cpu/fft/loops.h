/* The innermost loops of Fourier transforms.
 *
 * They work on one transform in each lane of a vector, so that no butterfly needs a shuffle. A `point` is a vector of
 * real parts and then one of imaginary parts. A `block` is the points of as many transforms as there are lanes. Only
 * the forward transform exists: the backward one conjugates on the way in and out.
 *
 * An `order` gives each point's place in a block, and NULL keeps it. Factors are complex numbers in memory's format. */
#ifndef NDE_CPU_FFT_LOOPS_H
#define NDE_CPU_FFT_LOOPS_H

#include "cpu/simd/loops.h"

/* A larger prime is cheaper as a convolution. */
enum { NDE_LARGEST_RADIX = 73 };

/* Joins each `radix` neighbouring transforms of `span` points into one, in place. */
typedef struct nde_fft_pass {
    int64_t radix, span;
    const void *twiddles; /* radix - 1 for each point of the span but the first */
    const void *roots;    /* of an odd radix */
} nde_fft_pass;

typedef struct nde_blocks {
    char *data;
    int64_t pitch; /* in points */
} nde_blocks;

typedef enum {
    NDE_POINTS_COMPLEX,
    NDE_POINTS_REAL,
    NDE_POINTS_PAIRED, /* two reals of a line in turn make a point */
} nde_point_format;

/* Lines in memory, to be moved to or from blocks. They are rows, each contiguous, or columns, which lie side by side.
 * All distances are in reals. */
typedef struct nde_lines {
    char *data;
    nde_point_format format;
    int64_t count, points;
    int64_t stride;  /* between the rows of memory */
    int64_t limit;   /* from here on, in a row or in all the columns, loads give zeros and nothing is stored */
    double scale[2]; /* of the real and imaginary parts, next to memory. Loads apply only the second */
    bool is_far;     /* they are not in the cache */

    /* For columns. */
    const char *factors; /* NULL, or one for each point, laid out alike. A store applies them to the conjugates */
} nde_lines;

/* The step between the two halves of a split transform, for `count` columns from `first`. */
typedef struct nde_turning {
    int64_t rows, first, count;
    const void *lane_twiddles;  /* a point for each row */
    const void *block_twiddles; /* for each block of columns, a factor for each row */
    const int32_t *order;       /* of the columns */
    bool is_far;
} nde_turning;

/* The step between the transform of `points` pairs of reals and twice the reals' spectrum. It combines each point but
 * the first with its mirror image. The same step leads back, between conjugates. */
typedef struct nde_mirroring {
    int64_t points;
    const void *twiddles;
    double sign_in, sign_out; /* of the imaginary parts */
    bool to_spectrum;
} nde_mirroring;

typedef struct nde_fft_loops {
    int64_t lanes, real_bytes, point_bytes;
    void (*pass)(void *x, const nde_fft_pass *pass, int64_t points);
    /* to[order[i]] = from[i] * factors[i], where the factors may be NULL. */
    void (*place)(void *to, const int32_t *order, const void *from, const void *factors, int64_t points);
    /* The same with a point for each factor, and conjugating the product. */
    void (*filter)(void *to, const int32_t *order, const void *from, const void *factors, int64_t points);
    void (*add)(void *to, const void *a, const void *b);

    void (*load_rows)(nde_blocks to, const int32_t *order, const nde_lines *from);
    void (*store_rows)(const nde_lines *to, nde_blocks from);
    void (*load_columns)(nde_blocks to, const int32_t *order, const nde_lines *from);
    void (*store_columns)(const nde_lines *to, nde_blocks from);
    /* Applies the twiddles, and makes rows of the lanes. */
    void (*turn)(nde_blocks to, nde_blocks from, const nde_turning *turning);

    /* Either may work in place, if there is no order. A line's work is in groups of `lanes` points, from its second. */
    void (*mirror_block)(void *to, const int32_t *order, const void *from, const nde_mirroring *how);
    void (*mirror_line)(void *to, const void *from, const nde_mirroring *how, int64_t first, int64_t end);
    /* Row `rows - k` of a complex matrix becomes the conjugate of row k, for each k from `first` up to `end`. */
    void (*reflect)(void *matrix, int64_t rows, int64_t columns, int64_t first, int64_t end);
} nde_fft_loops;

NDE_DECLARE_LOOPS(nde_fft_loops, nde_fft32_loops);
NDE_DECLARE_LOOPS(nde_fft_loops, nde_fft64_loops);

#endif

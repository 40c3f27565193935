/* The innermost loops of reductions and scans. */
#ifndef NDE_CPU_REDUCE_LOOPS_H
#define NDE_CPU_REDUCE_LOOPS_H

#include "backend/primitives/scan.h"
#include "cpu/simd/loops.h"

/* The accumulator of argmin and argmax. */
typedef struct nde_candidate {
    nde_scalar value;
    int64_t position;
} nde_candidate;

/* One reduction of one dtype, on arrays of accumulators. */
typedef struct nde_fold {
    int64_t accumulator_size;
    void (*start)(void *accumulators, int64_t count);
    /* Folds each row, in order, into the accumulators of its columns. Row r is at position first + r * step.
     * `is_far` says that they come from memory. */
    void (*columns)(void *accumulators, const void *x, int64_t rows, int64_t cols, int64_t row_stride, int64_t first,
                    int64_t step, bool is_far);
    /* Sets one accumulator from each row: column c goes to lane c % NDE_LANES, and the lanes merge by halves. */
    void (*rows)(void *accumulators, const void *x, int64_t rows, int64_t cols, int64_t row_stride);
    /* The same through one lane, in order. May be NULL. */
    void (*rows_in_order)(void *accumulators, const void *x, int64_t rows, int64_t cols, int64_t row_stride);
    /* Folds whole groups into NDE_LANES accumulators. NULL if the order makes no difference. */
    void (*extend)(void *lanes, const void *x, int64_t count);
    /* `columns`, on NDE_MOST_WAYS panels side by side. They, and their accumulators, lie some elements apart.
     * May be NULL. */
    void (*together)(void *accumulators, int64_t accumulator_gap, const void *x, int64_t gap, int64_t rows,
                     int64_t cols, int64_t row_stride);
    /* Folds `others`, whose positions are `shift` further on, into the accumulators. */
    void (*merge)(void *accumulators, const void *others, int64_t count, int64_t shift);
    /* Turns accumulators into packed values of nde_reduced_dtype, in place. */
    void (*finish)(void *accumulators, int64_t count, double divisor);
} nde_fold;

typedef struct nde_fold_loops {
    nde_fold of[NDE_N_REDUCTIONS][NDE_N_DTYPES];
    nde_fold squares[2]; /* sums of the squares of float32 and float64; may be all zeros */
} nde_fold_loops;

typedef struct nde_scanner {
    /* Writes `base` combined with the running totals of each packed row. Gives the last total, without `base`.
     * Unless `next_bytes` is 0, it may fetch that far ahead, and store past the cache. */
    nde_scalar (*line)(void *out, const void *x, int64_t rows, int64_t cols, nde_scalar base, int64_t next_bytes);
    /* What `line` would give; NULL for products. */
    nde_scalar (*total)(const void *x, int64_t count);
    /* `room` has eight bytes for each column. */
    void (*columns)(void *out, const void *x, int64_t rows, int64_t cols, int64_t stride, void *room);
} nde_scanner;

typedef struct nde_scan_loops {
    nde_scanner of[NDE_PROD + 1][NDE_N_DTYPES];
} nde_scan_loops;

/* The sum of squared deviations from the mean, for each of NDE_MOST_WAYS rows. */
typedef void (*nde_variance_loop)(double *out, const void *const *rows, int64_t n);

/* For float32 and float64. */
typedef struct nde_variance_loops {
    nde_variance_loop of[2];
} nde_variance_loops;

NDE_DECLARE_LOOPS(nde_fold_loops, nde_fold_loops);
NDE_DECLARE_LOOPS(nde_scan_loops, nde_scan_loops);
NDE_DECLARE_LOOPS(nde_variance_loops, nde_variance_loops);

#endif

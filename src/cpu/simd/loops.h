/* The innermost loops. Those in isa/ are compiled once for each instruction set. */
#ifndef NDE_CPU_SIMD_LOOPS_H
#define NDE_CPU_SIMD_LOOPS_H

#include "backend/call.h"
#include "cpu/index/combinations.h"

/* Step loops have no tails: they take whole groups of this many elements. So every element goes through
 * the same instructions, and its bits cannot depend on where it lies. A fold has this many lanes. */
enum { NDE_LANES = 16 };

/* `out` overlaps no input. */
typedef void (*nde_step_loop)(void *out, const void *a, const void *b, const void *c, int64_t count);

typedef struct nde_step_loops {
    nde_step_loop arithmetic[NDE_N_STEP_KINDS][NDE_N_DTYPES]; /* by the inputs' dtype */
    nde_step_loop where[9];                                   /* by element size */
} nde_step_loops;

/* For some steps, a loop whose `b` is a single element. */
typedef struct nde_constant_loops {
    nde_step_loop arithmetic[NDE_N_STEP_KINDS][NDE_N_DTYPES];
} nde_constant_loops;

/* second(first(a, b), c), or with c on the left. Indexed by: float32 or float64; add, subtract or multiply first; those
 * or divide second; c's side; whether c is a single element; whether b is. NULL if there are none. */
typedef struct nde_pair_loops {
    const nde_step_loop *all;
    /* One of the four steps, whose a is a single element. By dtype, step, and whether b is one too. */
    const nde_step_loop *from_single;
} nde_pair_loops;

typedef struct nde_cast_loops {
    nde_step_loop from_to[NDE_N_DTYPES][NDE_N_DTYPES];
} nde_cast_loops;

/* Elements in rows and columns, with strides in elements. */
typedef struct nde_panel {
    char *data;
    int64_t row_stride, col_stride;
} nde_panel;

typedef void (*nde_copy_loop)(const nde_panel *to, const nde_panel *from, int64_t rows, int64_t cols);

typedef void (*nde_pack_loop)(void *to, const void *from, int64_t stride, int64_t count);

enum { NDE_CACHE_LINE = 64, NDE_MOST_INTERLEAVED = 4 };

typedef struct nde_move_loops {
    nde_copy_loop copy[9]; /* by element size */
    nde_pack_loop pack[9];
    /* Takes an element from each of 2 to NDE_MOST_INTERLEAVED packed lines in turn. */
    void (*interleave[9])(void *to, const char *const *from, int n_lines, int64_t count);
    /* Packs the offsets of a panel's elements, counting from `first`. */
    void (*count)(int64_t *to, int64_t first, const nde_panel *from, int64_t rows, int64_t cols);
    /* Writes whole, aligned cache lines without reading them first. Needs `fence` before others may look. */
    void (*stream)(void *to, const void *from, int64_t bytes);
    void (*fence)(void);
} nde_move_loops;

/* How many parts of an operand are read side by side from memory: see traffic.h. */
enum { NDE_MOST_WAYS = 4 };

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

typedef struct nde_space {
    char *data;
    int64_t bytes;
} nde_space;

/* A product packs this many rows of b at a time, and at least a cache line of each. */
enum { NDE_PRODUCT_DEPTH = 256, NDE_LEAST_PRODUCT_SPACE = NDE_PRODUCT_DEPTH * NDE_CACHE_LINE };

/* c = a @ b, for an m x k and a k x n matrix with any strides. c has unit column stride. */
typedef void (*nde_product_loop)(const nde_panel *c, const nde_panel *a, const nde_panel *b, int64_t m, int64_t n,
                                 int64_t k, nde_space space);

/* The loops of dot products need a whole vector along the inner axis. */
enum { NDE_LEAST_DOT_DEPTH = 8 };

enum { NDE_DEEPEST_TINY = 8, NDE_WIDEST_TINY_BYTES = 32 };

typedef struct nde_tiny_batch {
    int64_t m, n, k, count, a_step, b_step;
} nde_tiny_batch;

typedef struct nde_product_loops {
    nde_product_loop of[NDE_N_DTYPES];
    /* For float32 and float64, or NULL. The results are packed, and b has unit column stride. */
    void (*tiny[2])(void *c, const nde_panel *a, const nde_panel *b, const nde_tiny_batch *batch);
    /* out = vector @ matrix, for float32 and float64. The k x n matrix has unit column stride. */
    void (*weighted_rows[2])(void *out, const nde_panel *vector, const nde_panel *matrix, int64_t n, int64_t k);
} nde_product_loops;

/* Of some sort keys (keys.h). */
typedef struct nde_key_range {
    int64_t low, high;
    bool loses_bits;
} nde_key_range;

/* How a key and a position share a word. */
typedef struct nde_packing {
    int64_t low;
    int lost_bits, position_bits;
} nde_packing;

static inline int64_t nde_pack(const nde_packing *p, int64_t key, int64_t position)
{
    return (int64_t)(((uint64_t)key - (uint64_t)p->low) >> p->lost_bits << p->position_bits) | position;
}

/* Pairs are for keys of 32 and 64 bits. Keys are XORed with `flip`. A search that finds nothing gives its count. */
typedef struct nde_key_loops {
    struct {
        /* To keys of the dtype's own width, or widened. */
        nde_key_range (*encode[2])(void *keys, const void *x, int64_t count, int64_t flip);
        void (*decode)(void *out, const void *keys, int64_t count, int64_t flip); /* perhaps in place */
    } of[NDE_N_DTYPES];
    /* Each row's positions count from `first`. */
    void (*pack)(int64_t *keys, int64_t rows, int64_t cols, int64_t first, const nde_packing *packing);
    void (*unpack)(int64_t *positions, const int64_t *words, int64_t count, int position_bits);
    int64_t (*find_tie)(const int64_t *words, int64_t pairs, int position_bits);
    int64_t (*find_descent[2])(const void *keys, int64_t pairs);
    int64_t (*find_at_most[2])(const void *keys, int64_t count, int64_t limit);
    void (*lower[2])(void *least, const void *keys, int64_t count);
} nde_key_loops;

enum { NDE_LARGEST_LEAF = 256 };

typedef struct nde_sorter {
    /* Sorts a few keys within those bounds. False if they are too many, as more than NDE_LARGEST_LEAF always are. */
    bool (*leaf)(void *keys, int64_t count, int64_t low, int64_t high);
    /* For more than a leaf: moves the keys below the pivot to the front, and counts them. */
    int64_t (*partition)(void *keys, int64_t count, int64_t pivot);
} nde_sorter;

typedef struct nde_sort_loops {
    nde_sorter of[2];
} nde_sort_loops;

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

/* A slice of the values, and the one of the target that it is added to. */
typedef struct nde_slice_pick {
    int64_t index, value_offset;
} nde_slice_pick;

typedef struct nde_pick_loops {
    int64_t (*count_true)(const uint8_t *mask, int64_t count);
    void (*select_true)(int64_t *out, int64_t wanted, const uint8_t *mask, int64_t first, int64_t end);
    bool (*are_within)(const int64_t *indices, int64_t count, int64_t step, int64_t low, int64_t high);
    void (*combine_row[NDE_N_COMBINERS])(void *out, const void *values, int64_t count);
    /* Adds the picks' slices to one of the target, in float64, and rounds once. */
    void (*sum_group)(float *out, const float *values, const nde_slice_pick *picks, int64_t count, int64_t width);
} nde_pick_loops;

typedef struct nde_sparse_product {
    const int64_t *starts;
    const void *columns, *values, *dense;
    void *out;
    int64_t n, last_entry; /* there is at least one */
    bool wide;             /* whether the columns are int64 */
} nde_sparse_product;

typedef void (*nde_sparse_loop)(const nde_sparse_product *product, int64_t first_row, int64_t end_row);

typedef struct nde_sparse_loops {
    nde_sparse_loop of[NDE_N_DTYPES];
} nde_sparse_loops;

typedef struct nde_norm {
    nde_normalization kind;
    int64_t n;
    double epsilon;
    const void *weights, *biases;
    /* For NDE_LOG_SOFTMAX: the output begins with each row's logsumexp, and the rest is working space. A row whose
     * largest element is not finite gives NaN. */
    bool gives_shift;
} nde_norm;

enum { NDE_TURNED_ROWS = 64 };

typedef struct nde_normalizer {
    /* At most NDE_LANES rows, of at least as many elements. */
    void (*rows)(const nde_norm *norm, void *out, const void *x, int64_t rows);
    /* In place, on NDE_TURNED_ROWS rows that have been turned into columns. */
    void (*turned)(const nde_norm *norm, void *tile);
} nde_normalizer;

/* For float32 and float64. */
typedef struct nde_norm_loops {
    nde_normalizer softmax[2], layer_norm[2];
} nde_norm_loops;

/* The sum of squared deviations from the mean, for each of NDE_MOST_WAYS rows. */
typedef void (*nde_variance_loop)(double *out, const void *const *rows, int64_t n);

/* For float32 and float64. */
typedef struct nde_variance_loops {
    nde_variance_loop of[2];
} nde_variance_loops;

typedef struct nde_loops {
    const char *isa;
    const nde_step_loops *steps;
    const nde_cast_loops *casts;
    const nde_move_loops *moves;
    const nde_fold_loops *folds;
    const nde_product_loops *products;
    /* Floats alone, for a and b that both have unit stride along k, which is at least NDE_LEAST_DOT_DEPTH. c has any
     * strides. */
    const nde_product_loops *dots;
    const nde_key_loops *keys;
    const nde_sort_loops *sorts;
    const nde_scan_loops *scans;
    const nde_pick_loops *picks;
    const nde_sparse_loops *sparse;
    const nde_norm_loops *norms;
    const nde_constant_loops *by_constant;
    const nde_pair_loops *pairs;
    const nde_variance_loops *variances;
} nde_loops;

#define NDE_DECLARE_LOOPS(isa)                                                                                         \
    extern const nde_step_loops nde_step_loops_##isa;                                                                  \
    extern const nde_cast_loops nde_cast_loops_##isa;                                                                  \
    extern const nde_move_loops nde_move_loops_##isa;                                                                  \
    extern const nde_fold_loops nde_fold_loops_##isa;                                                                  \
    extern const nde_product_loops nde_product_loops_##isa, nde_dot_loops_##isa;                                       \
    extern const nde_key_loops nde_key_loops_##isa;                                                                    \
    extern const nde_sort_loops nde_sort_loops_##isa;                                                                  \
    extern const nde_scan_loops nde_scan_loops_##isa;                                                                  \
    extern const nde_pick_loops nde_pick_loops_##isa;                                                                  \
    extern const nde_sparse_loops nde_sparse_loops_##isa;                                                              \
    extern const nde_norm_loops nde_norm_loops_##isa;                                                                  \
    extern const nde_constant_loops nde_constant_loops_##isa;                                                          \
    extern const nde_pair_loops nde_pair_loops_##isa;                                                                  \
    extern const nde_variance_loops nde_variance_loops_##isa;

NDE_DECLARE_LOOPS(baseline)
NDE_DECLARE_LOOPS(avx2)

/* In bytes. The processor's own prefetcher runs too little ahead, above all of a single stream. */
enum { NDE_FETCH_AHEAD = 1536, NDE_FETCH_AHEAD_TOGETHER = 384 };

/* Starts loading a cache line, which need not exist. */
static inline void nde_fetch(const void *base, int64_t bytes_on)
{
    __builtin_prefetch((const void *)((uintptr_t)base + (uintptr_t)bytes_on)); /* NOLINT(performance-no-int-to-ptr) */
}

/* Bools are 0 or 1, and so can use the loops of uint8. */
static inline nde_dtype nde_loop_dtype(nde_dtype dtype)
{
    return dtype == NDE_BOOL ? NDE_UINT8 : dtype;
}

#endif

/* The rows of the benchmark: what each computes, on which operands, and what bounds its speed. */
#ifndef BENCH_ROWS_H
#define BENCH_ROWS_H

#include <ndengine/ndengine.h>

enum { MAX_OPERANDS = 3, MAX_RANK = 3 };

typedef enum { SCALE_CPU, SCALE_GPU, SCALE_CHECK } bench_scale;

/* Decides a row's limit, and whether a GPU runs it. */
typedef enum {
    KIND_CACHED,    /* fits in cache, or is not bound by memory: no limit, CPU only */
    KIND_STREAMING, /* reads and writes main memory */
    KIND_REDUCTION, /* reads main memory and writes next to nothing */
    KIND_GATHER,    /* streaming, but in random order, so no target applies */
    KIND_MATH,      /* bound by arithmetic on a CPU, by memory on a GPU */
    KIND_MATMUL,    /* one float32 product */
    KIND_QUEUEING   /* the host's time alone, GPU only */
} bench_kind;

/* Uniform in [low, high), rounded down for an integer dtype. */
typedef struct {
    nde_dtype dtype;
    double low, high;
    int64_t shape[MAX_RANK]; /* ends at the first 0 */
    bool indexes_first;      /* `high` is the first operand's first extent */
} bench_operand;

typedef struct {
    const char *name;
    bench_kind kind;
    nde_array *(*expression)(nde_scope *s, nde_array *const *operands);
    bench_operand operands[MAX_OPERANDS]; /* ends at the first without a shape */
    double tolerance;                     /* of |expected| + the results' root mean square; 0 is exact */
    nde_device_type only_on;              /* 0 leaves it to the kind */
    bool transposes_first;                /* for the BLAS call that matches a matmul */
    bool allocates_only_result;
} bench_row;

extern const int row_count;

/* The row with its extents at `scale`. */
bench_row row_at(int index, bench_scale scale);

bool row_runs_on(const bench_row *row, nde_device_type device);
int row_operand_count(const bench_row *row);
int32_t operand_rank(const bench_operand *operand);
int64_t operand_size(const bench_operand *operand);

/* The name, with the first operand's dtype and shape: "add_large (float32 16M)". */
void row_label(const bench_row *row, char *label, size_t capacity);

#endif

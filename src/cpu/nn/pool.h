/* The innermost loops of pooling. */
#ifndef NDE_CPU_NN_POOL_H
#define NDE_CPU_NN_POOL_H

#include "backend/primitives/pool.h"
#include "cpu/simd/loops.h"

/* The floats after a line of a band, or after the divisors, that may be read. */
enum { NDE_POOL_SLACK = 16, NDE_POOL_MOST_LINES = 64 };

/* A band has a line for each of some rows of the result: the input's rows under it, combined and padded. */
typedef struct nde_pool_band {
    const nde_pooling *pooling;
    float *lines; /* their padding already holds what changes no result */
    int64_t pitch, n_lines;
    const float *column_divisors;
    const float *x_end; /* a narrow row is read as a whole vector, unless that would pass this */
} nde_pool_band;

typedef struct nde_pooler {
    /* Rows `first` to `end` of the result, counted through all planes. */
    void (*rows)(const nde_pool_band *band, float *out, const float *x, int64_t first, int64_t end);
    /* One result from each `size` elements, which are at least NDE_POOL_SLACK. */
    void (*planes)(float *out, const float *x, int64_t count, int64_t size);
} nde_pooler;

typedef struct nde_pool_loops {
    nde_pooler max, average;
} nde_pool_loops;

NDE_DECLARE_LOOPS(nde_pool_loops, nde_pool_loops);

#endif

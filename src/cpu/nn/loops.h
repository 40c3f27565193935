/* The innermost loops of softmax, and of layer and RMS norms. */
#ifndef NDE_CPU_NN_LOOPS_H
#define NDE_CPU_NN_LOOPS_H

#include "backend/primitives/normalize.h"
#include "cpu/simd/loops.h"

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
    nde_normalizer softmax[2], layer_norm[2], rms_norm[2];
} nde_norm_loops;

NDE_DECLARE_LOOPS(nde_norm_loops, nde_norm_loops);

#endif

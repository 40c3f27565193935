/* The softmax of attention, which sees its scores a tile at a time. */
#ifndef NDE_CPU_NN_ATTENTION_LOOPS_H
#define NDE_CPU_NN_ATTENTION_LOOPS_H

#include "cpu/simd/loops.h"

/* What is known of each query so far: its largest score, and the sum of its weights relative to that. */
typedef struct nde_running_softmax {
    float *largest, *total;
} nde_running_softmax;

typedef struct nde_attention_loops {
    /* Turns scores of (keys, queries) into weights, and scales the sums of (depth, queries) to match. `queries` is
     * whole groups of NDE_LANES. */
    void (*weigh_columns)(float *scores, int64_t keys, int64_t queries, nde_running_softmax so_far, float *sums,
                          int64_t depth);
    /* The same for one query, whose scores are whole groups. It returns the factor for the sums. */
    float (*weigh_row)(float *scores, int64_t keys, nde_running_softmax so_far);
    /* Sets the first `count` scores to -infinity. */
    void (*hide)(float *scores, int64_t count);
    void (*scale)(float *x, int64_t count, float factor);
    void (*add_to_each)(float *x, float number, int64_t count);
    void (*add)(float *x, const float *more, int64_t count); /* whole vectors */
} nde_attention_loops;

NDE_DECLARE_LOOPS(nde_attention_loops, nde_attention_loops);

#endif

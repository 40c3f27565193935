/* The innermost loops of recurrent layers. */
#ifndef NDE_CPU_NN_RECUR_H
#define NDE_CPU_NN_RECUR_H

#include "backend/primitives/recur.h"
#include "cpu/simd/loops.h"

/* Some units of one sequence at one step. The gates are in the order of recurrent.h. */
typedef struct nde_cells {
    const float *from_input[NDE_LSTM_GATES];
    float *from_hidden[NDE_LSTM_GATES];              /* which are overwritten */
    const float *bias[NDE_LSTM_GATES], *last_hidden; /* a GRU's */
    float *cell;                                     /* an LSTM's, which is updated */
    float *hidden;
    int64_t count;
} nde_cells;

enum { NDE_WHOLE_ROW = 16 };

typedef struct nde_recur_loops {
    void (*lstm)(const nde_cells *cells);
    void (*gru)(const nde_cells *cells);
    /* One state times `count` packed rows of `size`. Both are multiples of NDE_WHOLE_ROW. */
    void (*times_rows)(float *sums, const float *hidden, const float *rows, int64_t count, int64_t size);
} nde_recur_loops;

NDE_DECLARE_LOOPS(nde_recur_loops, nde_recur_loops);

#endif

/* All the steps of one direction of an LSTM or a GRU, in float32. */
#ifndef NDE_BACKEND_PRIMITIVES_RECUR_H
#define NDE_BACKEND_PRIMITIVES_RECUR_H

#include "backend/primitive.h"

enum { NDE_LSTM_GATES = 4, NDE_GRU_GATES = 3 };

typedef struct nde_recurring {
    int32_t n_gates;
    int32_t places[NDE_LSTM_GATES]; /* in the weights, of each gate in the order of recurrent.h */
    bool reverse, has_lengths;
} nde_recurring;

/* The operands, which are packed. */
enum {
    NDE_RECUR_PROJECTED, /* (steps, batch, gates * hidden): what the inputs and the biases give the gates */
    NDE_RECUR_WEIGHTS,   /* (gates * hidden, hidden) */
    NDE_RECUR_HIDDEN,    /* (batch, hidden) */
    NDE_RECUR_CELL,      /* the same; for a GRU, the hidden bias of (gates * hidden), which is not in the first */
    NDE_RECUR_LENGTHS    /* (batch) int64, if there are any */
};

/* The shape is the result's: (steps, batch, hidden), of which none is 0. The last hidden state is a further result, and
 * an LSTM's last cell another. */
extern const nde_primitive nde_recur_primitive;
nde_kernel nde_cpu_recur;

#endif

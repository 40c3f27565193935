/* Recurrent layers, with PyTorch's formulas and order of gates. The 16-bit floats are computed in float32.
 *
 * A graph has nodes for each step. If the steps or the hidden size are open, or there are over 65,536 steps, it has one
 * node instead, through which a second gradient is NDE_ERROR_UNSUPPORTED. */
#ifndef NDENGINE_RECURRENT_H
#define NDENGINE_RECURRENT_H

#include <ndengine/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t nde_direction;
enum { NDE_FORWARD = 0, NDE_REVERSE = 1, NDE_BIDIRECTIONAL = 2 };

/* With NDE_BIDIRECTIONAL, these and the states have a first axis of 2: forward, and then reverse. */
typedef struct nde_recurrent_layer {
    nde_array *input_weights;            /* (gates * hidden, features) */
    nde_array *hidden_weights;           /* (gates * hidden, hidden) */
    nde_array *input_bias, *hidden_bias; /* (gates * hidden), or NULL */
    nde_direction direction;
} nde_recurrent_layer;

/* Each is (batch, hidden), or NULL for zeros. A GRU has no cell. */
typedef struct nde_recurrent_state {
    nde_array *hidden, *cell;
} nde_recurrent_state;

/* The hidden state at each step of x, which is (steps, batch, features), as (steps, batch, directions * hidden), in the
 * promoted dtype of x and the weights. The four gates are input, forget, candidate and output.
 *
 * `state` is NULL, or has the first states and gets the last ones; after an error, NULLs. `lengths` is NULL, or
 * (batch) integers: a sequence's steps from its length on give zeros, and leave its states alone. */
nde_array *nde_lstm(nde_scope *s, nde_array *x, const nde_recurrent_layer *weights, nde_array *lengths,
                    nde_recurrent_state *state);

/* The same with three gates: reset, update and candidate. The reset gate scales the product with the hidden weights
 * and its bias, which ONNX calls linear_before_reset. */
nde_array *nde_gru(nde_scope *s, nde_array *x, const nde_recurrent_layer *weights, nde_array *lengths,
                   nde_recurrent_state *state);

#ifdef __cplusplus
}
#endif

#endif

/* LSTM and GRU on weights as ONNX stores them, which saves a copy on each run. */
#ifndef NDE_OPS_NN_ONNX_GATES_H
#define NDE_OPS_NN_ONNX_GATES_H

#include <ndengine/recurrent.h>

/* nde_lstm with gates of input, output, forget and candidate, or nde_gru with update, reset and candidate. */
nde_array *nde_recur_with_onnx_gates(nde_scope *s, bool is_lstm, nde_array *x, const nde_recurrent_layer *weights,
                                     nde_array *lengths, nde_recurrent_state *state);

#endif

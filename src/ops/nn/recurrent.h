/* What LSTM and GRU share with their gradients. */
#ifndef NDE_OPS_NN_RECURRENT_H
#define NDE_OPS_NN_RECURRENT_H

#include "backend/primitives/recur.h"
#include "ops/core/op.h"

#include <ndengine/ndengine.h>

enum { X, INPUT_WEIGHTS, HIDDEN_WEIGHTS, INPUT_BIAS, HIDDEN_BIAS, LENGTHS, HIDDEN, CELL, N_ROLES };
enum { LSTM_GATES = NDE_LSTM_GATES, GRU_GATES = NDE_GRU_GATES };

typedef struct recurrent_attributes {
    bool has[N_ROLES]; /* of the optional inputs, which follow the others in this order */
    bool reverse;
    bool bidirectional;
    bool onnx_gates; /* in that order, and not PyTorch's */
    bool lstm;       /* for the adjoint, which serves both */
} recurrent_attributes;

#define HAS(role, label) NDE_OPTIONAL(recurrent_attributes, has[role], label, BOOL, .integer = false)
#define SHARED_FLAGS                                                                                                   \
    NDE_A_FLAG(recurrent_attributes, reverse), NDE_A_FLAG(recurrent_attributes, bidirectional),                        \
        HAS(INPUT_BIAS, "input_bias"), HAS(HIDDEN_BIAS, "hidden_bias"), HAS(LENGTHS, "lengths"),                       \
        HAS(HIDDEN, "hidden"), NDE_A_FLAG(recurrent_attributes, onnx_gates)

typedef struct layer {
    const nde_application *call;
    nde_array *in[N_ROLES]; /* NULL where there is none */
    bool is_lstm;
    int64_t size; /* of the hidden state */
} layer;

/* One direction, with its own weights and states. */
typedef struct pass {
    layer own;
    nde_array *projected; /* what the inputs and biases give the gates, for all steps */
    nde_array *recurrent; /* the hidden weights, transposed */
} pass;

layer nde_recurrent_layer_of(const nde_application *call);

/* With that direction's weights and states, in the dtype of the arithmetic. */
layer nde_one_direction(const layer *l, int64_t direction);

/* The second gives the outputs and the last states. */
bool nde_suits_recurrent_kernel(const layer *l);
void nde_run_recurrent_kernel(const layer *l, int64_t direction, nde_array **results);

pass nde_begin_pass(const layer *l, int64_t direction);

/* Moves the states on, and returns the step's output. */
nde_array *nde_take_step(pass *p, int64_t step);

/* Room for so many arrays a step, for nde_free. NULL with an error. */
nde_array **nde_list_for_steps(const layer *l, int lists);

static inline int64_t steps_to_take(const layer *l)
{
    return l->size == 0 || l->call->shape[1] == 0 ? 0 : l->call->shape[0];
}

/* The step that a direction takes after `taken` others. */
static inline int64_t step_at(const layer *l, int64_t direction, int64_t taken)
{
    const recurrent_attributes *given = l->call->attributes;
    return given->reverse || direction == 1 ? l->call->shape[0] - 1 - taken : taken;
}

static inline nde_array *at(nde_scope *s, nde_array *x, int64_t position)
{
    return nde_getitem(s, x, (nde_index[]){NDE_AT(position)}, 1);
}

/* Where the weights have a gate, which is counted in PyTorch's order. */
static inline int32_t place_of(const layer *l, int32_t number)
{
    static const int32_t in_onnx[2][LSTM_GATES] = {{1, 0, 2}, {0, 2, 3, 1}};
    return ((const recurrent_attributes *)l->call->attributes)->onnx_gates ? in_onnx[l->is_lstm][number] : number;
}

static inline nde_array *gate(const pass *p, nde_array *gates, int32_t number)
{
    const int64_t first = place_of(&p->own, number) * p->own.size;
    return nde_slice(p->own.call->scope, gates, -1, first, first + p->own.size, 1);
}

extern const nde_op nde_dynamic_lstm_op, nde_dynamic_gru_op;

/* Takes the inputs of one of those, and then the gradients of its results. Gives these gradients, each with a first
 * axis of the directions: of `projected`, of the hidden weights, of the hidden bias, and of the first states, stacked.
 */
extern const nde_op nde_recurrent_adjoint_op;
enum { OF_PROJECTED, OF_WEIGHTS, OF_BIAS, OF_STATES, N_ADJOINTS };

#endif

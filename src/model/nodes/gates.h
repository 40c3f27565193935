/* The activations that a recurrent node may name. */
#ifndef NDE_MODEL_NODES_GATES_H
#define NDE_MODEL_NODES_GATES_H

#include "model/form/node_type.h"

/* Three in each direction. */
enum { NDE_MOST_GATE_FUNCTIONS = 6 };

typedef struct nde_gate_function {
    int32_t kind;
    double alpha, beta;
} nde_gate_function;

/* Reads `each` for each direction. False if a name is unknown, or there are too few. */
bool nde_read_gate_functions(const nde_model_node *node, int32_t each, int32_t directions,
                             nde_gate_function *functions);

/* Whether they are the defaults: tanh, with a sigmoid first if there are several. */
bool nde_are_usual_gates(const nde_gate_function *functions, int32_t each, int32_t directions);

nde_array *nde_apply_gate(nde_scope *s, const nde_gate_function *function, nde_array *x);

#endif

/* Activations and softmax. */
#include "model/nodes/families.h"

const nde_node_type nde_activations_nodes[] = {{0}};

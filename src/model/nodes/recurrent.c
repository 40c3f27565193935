/* Recurrent layers. */
#include "model/nodes/families.h"

const nde_node_type nde_recurrent_nodes[] = {{0}};

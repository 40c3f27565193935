/* Reductions and sorting. */
#include "model/nodes/families.h"

const nde_node_type nde_reductions_nodes[] = {{0}};

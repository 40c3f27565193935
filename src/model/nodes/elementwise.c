/* Arithmetic, comparisons and casts. */
#include "model/nodes/families.h"

const nde_node_type nde_elementwise_nodes[] = {{0}};

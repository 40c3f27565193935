/* Pooling. */
#include "model/nodes/families.h"

const nde_node_type nde_pooling_nodes[] = {{0}};

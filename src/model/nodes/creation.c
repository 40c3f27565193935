/* Constants, ranges and random numbers. */
#include "model/nodes/families.h"

const nde_node_type nde_creation_nodes[] = {{0}};

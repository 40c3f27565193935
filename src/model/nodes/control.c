/* Branches and loops. */
#include "model/nodes/families.h"

const nde_node_type nde_control_nodes[] = {{0}};

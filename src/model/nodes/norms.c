/* Norms. */
#include "model/nodes/families.h"

const nde_node_type nde_norms_nodes[] = {{0}};

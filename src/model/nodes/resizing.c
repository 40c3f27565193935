/* Padding, resizing and sampling. */
#include "model/nodes/families.h"

const nde_node_type nde_resizing_nodes[] = {{0}};

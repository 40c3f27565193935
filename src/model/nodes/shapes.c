/* Shapes and views. */
#include "model/nodes/families.h"

const nde_node_type nde_shapes_nodes[] = {{0}};

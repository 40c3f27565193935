/* Convolutions. */
#include "model/nodes/families.h"

const nde_node_type nde_convolutions_nodes[] = {{0}};

/* Matrix products. */
#include "model/nodes/families.h"

const nde_node_type nde_products_nodes[] = {{0}};

/* Losses. */
#include "model/nodes/families.h"

const nde_node_type nde_losses_nodes[] = {{0}};

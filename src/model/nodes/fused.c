/* What the passes put together. */
#include "model/nodes/families.h"

const nde_node_type nde_fused_nodes[] = {{0}};

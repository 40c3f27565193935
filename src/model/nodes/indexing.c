/* Gathers, scatters and slices. */
#include "model/nodes/families.h"

const nde_node_type nde_indexing_nodes[] = {{0}};

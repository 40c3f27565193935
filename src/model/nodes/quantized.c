/* Quantised operators. */
#include "model/nodes/families.h"

const nde_node_type nde_quantized_nodes[] = {{0}};

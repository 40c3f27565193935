/* Attention. */
#include "model/nodes/families.h"

const nde_node_type nde_attention_nodes[] = {{0}};

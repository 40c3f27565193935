/* Boxes and regions. */
#include "model/nodes/families.h"

const nde_node_type nde_detection_nodes[] = {{0}};

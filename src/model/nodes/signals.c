/* Windows and spectra. */
#include "model/nodes/families.h"

const nde_node_type nde_signals_nodes[] = {{0}};

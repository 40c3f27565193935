/* Views that were taken more than once, as in x.T[0] + x.T[1]. As one node, they get one gradient for all their uses,
 * rather than each an array of its own. */
#ifndef NDE_AUTOGRAD_TWINS_H
#define NDE_AUTOGRAD_TWINS_H

#include "graph/graph.h"

/* For each node, the position of the first that moves the same input's elements in the same way; most often its own.
 * One whose entry in `first` is not 0 at the call stays apart. False if memory has run out. */
bool nde_find_twins(const nde_graph *graph, int64_t *first);

#endif

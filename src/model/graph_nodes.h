/* The recorded operators that have a type in ONNX's vocabulary, and so are known to the passes. */
#ifndef NDE_MODEL_GRAPH_NODES_H
#define NDE_MODEL_GRAPH_NODES_H

#include "model/form/form.h"

/* Adds nodes that compute `symbol` into `output`, if any have exactly its meaning; otherwise returns false. `inputs`
 * are those of the symbol's node, and a weak scalar is a constant. */
bool nde_add_equivalent_nodes(nde_scope *s, nde_form *form, const nde_array *symbol, nde_tensor *const *inputs,
                              nde_tensor *output);

#endif

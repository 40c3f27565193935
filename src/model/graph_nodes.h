/* The recorded operators that have a type in ONNX's vocabulary, and so are known to the passes. */
#ifndef NDE_MODEL_GRAPH_NODES_H
#define NDE_MODEL_GRAPH_NODES_H

#include "model/form/node_type.h"

/* The type of one node that the passes do not know: it applies the recorded operator. Its inputs may be sparse arrays
 * and weak scalars too. */
typedef struct nde_recorded_call {
    nde_node_type type;
    const nde_op *op;
    int64_t attributes[];
} nde_recorded_call;

/* Zeros if the operator has none of that name. */
nde_attribute nde_attribute_named(const nde_op *op, const void *attributes, const char *name);

/* Whether ONNX's nodes could stand for a symbol's call, as far as its dtypes and layouts go. */
bool nde_is_plain_call(const nde_array *symbol);

/* Adds nodes that compute a call's output, if any have exactly the operator's meaning; otherwise returns false. The
 * call's tensors have their shapes, and all have one dtype but for weak scalars, which are constants. */
bool nde_add_equivalent_nodes(nde_scope *s, nde_form *form, const nde_op *op, const void *attributes,
                              const nde_model_node *call);

#endif

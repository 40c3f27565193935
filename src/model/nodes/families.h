/* The types of node, by family. Each list ends with one that has no name. */
#ifndef NDE_MODEL_NODES_FAMILIES_H
#define NDE_MODEL_NODES_FAMILIES_H

#include "model/form/node_type.h"

#include <ndengine/ndengine.h>

#define NDE_NODE_FAMILIES(X)                                                                                           \
    X(nde_elementwise_nodes)                                                                                           \
    X(nde_casts_nodes)                                                                                                 \
    X(nde_shapes_nodes)                                                                                                \
    X(nde_rearranging_nodes)                                                                                           \
    X(nde_searching_nodes)                                                                                             \
    X(nde_indexing_nodes)                                                                                              \
    X(nde_creation_nodes)                                                                                              \
    X(nde_reductions_nodes)                                                                                            \
    X(nde_activations_nodes)                                                                                           \
    X(nde_products_nodes)                                                                                              \
    X(nde_convolutions_nodes)                                                                                          \
    X(nde_pooling_nodes)                                                                                               \
    X(nde_resizing_nodes)                                                                                              \
    X(nde_padding_nodes)                                                                                               \
    X(nde_sampling_nodes)                                                                                              \
    X(nde_linear_attention_nodes)                                                                                      \
    X(nde_norms_nodes)                                                                                                 \
    X(nde_attention_nodes)                                                                                             \
    X(nde_recurrent_nodes)                                                                                             \
    X(nde_losses_nodes)                                                                                                \
    X(nde_detection_nodes)                                                                                             \
    X(nde_signals_nodes)                                                                                               \
    X(nde_training_nodes)                                                                                              \
    X(nde_quantized_nodes)                                                                                             \
    X(nde_quantized_products_nodes)                                                                                    \
    X(nde_quantized_layers_nodes)                                                                                      \
    X(nde_lists_nodes)                                                                                                 \
    X(nde_mxnet_arithmetic_nodes)                                                                                      \
    X(nde_mxnet_shapes_nodes)                                                                                          \
    X(nde_mxnet_pooling_nodes)                                                                                         \
    X(nde_mxnet_sequences_nodes)                                                                                       \
    X(nde_control_nodes)                                                                                               \
    X(nde_fused_nodes)

#define NDE_DECLARE_NODES(list) extern const nde_node_type list[];
NDE_NODE_FAMILIES(NDE_DECLARE_NODES)

/* The type that serves that operator set, or with NDE_OWN_TYPE one of ours. NULL if there is none. */
const nde_node_type *nde_find_node_type(const char *name, int32_t opset);

#endif

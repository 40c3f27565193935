/* A symbol file as it is written: nodes whose attributes are all strings. */
#ifndef NDE_IO_MXNET_SYMBOL_H
#define NDE_IO_MXNET_SYMBOL_H

#include "model/form/form.h"

/* One output of one node. */
typedef struct nde_mxnet_entry {
    int32_t node, output;
} nde_mxnet_entry;

typedef struct nde_mxnet_attribute {
    const char *key, *value;
    bool was_read;
} nde_mxnet_attribute;

typedef struct nde_mxnet_node {
    const char *op; /* NULL for a variable, which is an input or a weight */
    const char *name;
    nde_mxnet_entry *inputs; /* each is a variable, or an earlier node */
    nde_mxnet_attribute *attributes;
    int32_t n_inputs, n_attributes;
} nde_mxnet_node;

typedef struct nde_mxnet_symbol {
    nde_mxnet_node *nodes;
    nde_mxnet_entry *heads; /* the outputs */
    int32_t n_nodes, n_heads;
    bool has_numpy_shapes;
} nde_mxnet_symbol;

/* The symbol lasts as long as `memory`. Files of older versions come out as those of the last. */
bool nde_read_mxnet_symbol(nde_scope *s, nde_form *memory, const char *text, size_t size, nde_mxnet_symbol *symbol);

/* The two strings end to end, in the form's memory. */
const char *nde_mxnet_join(nde_scope *s, nde_form *memory, const char *first, const char *second);

#endif

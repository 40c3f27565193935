/* The state of one import, which goes over the symbol's nodes several times. */
#ifndef NDE_IO_MXNET_IMPORT_H
#define NDE_IO_MXNET_IMPORT_H

#include "io/mxnet/translation.h"

/* What is known of one node. */
typedef struct nde_mxnet_state {
    const nde_mxnet_operator *op; /* NULL for a variable, and for an operator that we lack */
    bool is_needed;               /* by an output */
    bool is_weight;               /* by the look of it */
    bool is_refused;              /* then its one tensor stands for every output */
    bool guesses_batch;
    nde_tensor **outputs;
    int32_t n_outputs;

    /* Nodes that must have one dtype form a set. Its root, which is its own parent, has these. */
    int32_t parent;
    nde_dtype dtype;
    bool needs_floats;
} nde_mxnet_state;

typedef struct nde_mxnet_import {
    nde_scope *scope;
    nde_form *form;
    nde_form *memory; /* for what only the import needs */
    nde_refusals *refusals;
    nde_mxnet_symbol symbol;
    nde_mxnet_state *states;
} nde_mxnet_import;

static inline nde_translation nde_mxnet_translation_of(const nde_mxnet_import *m, int32_t position)
{
    return (nde_translation){m->scope, m->form, m->refusals, m->states[position].op,
                             .node = &m->symbol.nodes[position]};
}

static inline bool nde_mxnet_is_label(const nde_mxnet_operator *op, int32_t input)
{
    return op && (op->flags & NDE_MXNET_HAS_LABEL) && input == 1;
}

static inline bool nde_mxnet_has_bit(uint32_t mask, int32_t input)
{
    return input < 32 && (mask >> input & 1);
}

/* Once the variables have their tensors: sets each needed node's dtype, and declares the inputs'. */
void nde_infer_mxnet_dtypes(nde_mxnet_import *m);

#endif

/* A symbol is a handle whose object records where its value will come from. */
#ifndef NDE_OPS_CORE_SYMBOL_H
#define NDE_OPS_CORE_SYMBOL_H

#include "ops/core/op.h"

#include <ndengine/graph.h>

typedef struct nde_node {
    /* The parts are an operator's inputs, each a symbol or a weak scalar; or the value of a parameter or constant. */
    nde_object object;
    nde_node_kind kind;
    const char *name;
    const nde_op *op;
    const void *attributes;
    int64_t room[]; /* for the attributes, and then the name */
} nde_node;

/* NULL for anything but a symbol. */
static inline const nde_node *nde_node_of(const nde_array *a)
{
    return nde_is_object(a, NDE_SYMBOL) ? (const nde_node *)a->object : NULL;
}

static inline bool nde_holds_value(const nde_node *node)
{
    return node->kind == NDE_NODE_PARAMETER || node->kind == NDE_NODE_CONSTANT;
}

/* The symbol for a call that has been checked. */
nde_array *nde_record(const nde_application *call);
nde_array *nde_record_named(const nde_application *call, const char *name);

/* The node of a call with several results stands for the first. Each later one is a node of nde_result_op, whose input
 * is that. This stores a symbol for each, and passes NULL on. */
void nde_record_results(nde_scope *s, nde_array *first, nde_array **results);

typedef struct nde_result_attributes {
    int64_t index;
} nde_result_attributes;

/* Only a graph has it, so it is not in the listing. */
extern const nde_op nde_result_op;

static inline int32_t nde_result_index(const nde_node *node)
{
    return (int32_t)((const nde_result_attributes *)node->attributes)->index;
}

/* Expands a call with a symbol among its inputs. Its arrays become constants first, so that nothing reads them yet. */
void nde_record_expansion(nde_application *call, nde_array **outputs);

/* A node without inputs. A parameter or constant has a dense or sparse `value`, and an input NULL. */
nde_array *nde_leaf(nde_scope *s, const char *call, nde_node_kind kind, const char *name, nde_array *value,
                    nde_dtype dtype, const int64_t *shape, int32_t ndim);

extern const nde_op nde_alias_op;

#endif

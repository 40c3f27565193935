/* A graph: the nodes that some outputs depend on, each after its inputs. */
#ifndef NDE_GRAPH_GRAPH_H
#define NDE_GRAPH_GRAPH_H

#include "ops/core/symbol.h"

/* An output's last use, and the position of a weak scalar. */
enum { NDE_NOWHERE = -1 };

/* As graph files and DOT spell them. */
extern const char *const nde_kind_words[NDE_NODE_OPERATOR + 1];

typedef struct nde_graph_entry {
    nde_array *symbol;
    int64_t first_input; /* in the graph's `inputs` */
    int64_t last_use;    /* the position of the last node that reads it */
    int64_t n_uses;
    int64_t next_named; /* the position of the next node of the same name, or NDE_NOWHERE */
} nde_graph_entry;

struct nde_graph {
    nde_object object; /* its parts are the outputs, which keep the other nodes alive */
    int64_t n_nodes, most_inputs;
    int64_t n_listed_results; /* of all the calls with several */
    nde_graph_entry *nodes;
    int64_t *inputs; /* the position of each input of each node */

    /* From a symbol, and from a name, to the first such node's position plus 1, by open addressing. */
    int64_t *table, *by_name;
    uint64_t table_mask;
};

static inline const nde_node *nde_node_at(const nde_graph *graph, int64_t position)
{
    return nde_node_of(graph->nodes[position].symbol);
}

/* A loop's nodes lie at even distances, which one multiplication may leave in long runs. */
static inline uint64_t nde_hash_of_address(const void *address)
{
    uint64_t hash = (uintptr_t)address;
    for (int round = 0; round < 2; round++) {
        hash *= UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return hash;
}

/* The position of the first node of that name, or NDE_NOWHERE. A node without a name is never found. */
int64_t nde_first_named(const nde_graph *graph, const char *name);

/* The first check of a call on a graph. */
bool nde_check_graph(nde_scope *s, const char *call, const nde_graph *graph);

#endif

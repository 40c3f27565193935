#include "autograd/twins.h"

#include "autograd/rules/rule.h"
#include "base/hash.h"

#include <string.h>

typedef struct search {
    const nde_graph *graph;
    const int64_t *first;
    int64_t *table; /* positions plus 1, by open addressing */
} search;

static int64_t input_of(const search *in, int64_t position)
{
    return in->first[in->graph->inputs[in->graph->nodes[position].first_input]];
}

static uint64_t mixed(uint64_t hash, int64_t word)
{
    hash = (hash + (uint64_t)word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static uint64_t hash_of(const search *in, int64_t position)
{
    const nde_node *node = nde_node_at(in->graph, position);
    uint64_t hash = mixed(nde_hash_of_address(node->op), input_of(in, position));
    for (const nde_attribute_spec *spec = node->op->attributes; spec && spec->described.name; spec++) {
        const nde_attribute given = nde_get_attribute(node->attributes, spec);
        hash = mixed(hash, given.integer);
        hash = nde_hash(hash, given.string, nde_attribute_bytes(&given));
    }
    return mixed(hash, 0);
}

static bool are_twins(const search *in, int64_t one, int64_t other)
{
    const nde_node *a = nde_node_at(in->graph, one), *b = nde_node_at(in->graph, other);
    if (a->op != b->op || input_of(in, one) != input_of(in, other))
        return false;
    for (const nde_attribute_spec *spec = a->op->attributes; spec && spec->described.name; spec++) {
        const nde_attribute x = nde_get_attribute(a->attributes, spec), y = nde_get_attribute(b->attributes, spec);
        const size_t bytes = nde_attribute_bytes(&x);
        if (x.integer != y.integer || x.real != y.real || x.count != y.count || bytes != nde_attribute_bytes(&y) ||
            (bytes > 0 && memcmp(x.string, y.string, bytes) != 0))
            return false;
    }
    return true;
}

bool nde_find_twins(const nde_graph *graph, int64_t *first)
{
    const search in = {graph, first, nde_calloc((graph->table_mask + 1) * sizeof(int64_t))};
    for (int64_t i = 0; in.table && i < graph->n_nodes; i++) {
        const nde_node *node = nde_node_at(graph, i);
        const nde_gradient_rule *rule =
            !first[i] && node->op && node->object.n_parts == 1 ? nde_gradient_rule_of(node->op) : NULL;
        const bool may_join = rule && (rule->flow == NDE_FLOW_LINEAR || rule->flow == NDE_FLOW_SELECTIVE);
        first[i] = i;
        if (!may_join)
            continue;
        uint64_t at = hash_of(&in, i) & graph->table_mask;
        while (in.table[at] && !are_twins(&in, in.table[at] - 1, i))
            at = (at + 1) & graph->table_mask;
        if (!in.table[at])
            in.table[at] = i + 1;
        first[i] = in.table[at] - 1;
    }
    const bool had_room = in.table != NULL;
    nde_free(in.table);
    return had_room;
}

/* Collecting a graph's nodes, and finding them. */
#include "graph/graph.h"

#include "base/integers.h"

#include <inttypes.h>
#include <string.h>

const char *const nde_kind_words[] = {[NDE_NODE_INPUT] = "input",
                                      [NDE_NODE_PARAMETER] = "parameter",
                                      [NDE_NODE_CONSTANT] = "constant",
                                      [NDE_NODE_OPERATOR] = "operator"};

static int64_t *slot_for(const nde_graph *graph, const nde_array *symbol)
{
    uint64_t at = nde_hash_of_address(symbol);
    while (graph->table[at & graph->table_mask] &&
           graph->nodes[graph->table[at & graph->table_mask] - 1].symbol != symbol)
        at++;
    return &graph->table[at & graph->table_mask];
}

int64_t nde_graph_position(const nde_graph *graph, const nde_array *symbol)
{
    return graph ? *slot_for(graph, symbol) - 1 : NDE_NOWHERE;
}

static void fill_table(nde_graph *graph)
{
    for (int64_t i = 0; i < graph->n_nodes; i++)
        *slot_for(graph, graph->nodes[i].symbol) = i + 1;
}

static int64_t *slot_for_name(const nde_graph *graph, const char *name)
{
    uint64_t at = 0;
    for (const char *c = name; *c; c++) {
        at = (at + (unsigned char)*c) * UINT64_C(0x9e3779b97f4a7c15);
        at ^= at >> 32;
    }
    while (graph->by_name[at & graph->table_mask] &&
           strcmp(nde_node_at(graph, graph->by_name[at & graph->table_mask] - 1)->name, name) != 0)
        at++;
    return &graph->by_name[at & graph->table_mask];
}

int64_t nde_first_named(const nde_graph *graph, const char *name)
{
    return *slot_for_name(graph, name) - 1;
}

static void index_names(nde_graph *graph)
{
    for (int64_t i = graph->n_nodes - 1; i >= 0; i--) {
        const char *name = nde_node_at(graph, i)->name;
        if (!name[0])
            continue;
        int64_t *slot = slot_for_name(graph, name);
        graph->nodes[i].next_named = *slot - 1;
        *slot = i + 1;
    }
}

/* A node whose inputs are being visited. */
typedef struct visit {
    nde_array *symbol;
    int32_t next_input;
} visit;

/* A graph of unknown size, and the path to the node in hand. */
typedef struct walk {
    nde_graph found;
    int64_t n_inputs, depth, capacity;
    visit *path;
} walk;

/* Keeps room for every node on the path, and for one more. */
static bool make_room(walk *w)
{
    enum { FIRST_CAPACITY = 32 };
    if (w->found.n_nodes + w->depth < w->capacity)
        return true;
    w->capacity = nde_larger(2 * w->capacity, FIRST_CAPACITY);
    visit *path = nde_realloc(w->path, (size_t)w->capacity * sizeof *path);
    w->path = path ? path : w->path;
    nde_graph_entry *nodes = nde_realloc(w->found.nodes, (size_t)w->capacity * sizeof *nodes);
    w->found.nodes = nodes ? nodes : w->found.nodes;
    nde_free(w->found.table);
    w->found.table = nde_calloc(2 * (size_t)w->capacity * sizeof(int64_t));
    w->found.table_mask = 2 * (uint64_t)w->capacity - 1;
    if (!path || !nodes || !w->found.table)
        return false;
    fill_table(&w->found);
    return true;
}

static bool enter(walk *w, nde_array *symbol)
{
    if (!make_room(w))
        return false;
    if (nde_node_of(symbol) && !*slot_for(&w->found, symbol))
        w->path[w->depth++] = (visit){symbol, 0};
    return true;
}

static bool collect(walk *w, nde_array *output)
{
    bool ok = enter(w, output);
    while (ok && w->depth > 0) {
        visit *top = &w->path[w->depth - 1];
        if (top->next_input < nde_node_input_count(top->symbol)) {
            ok = enter(w, top->symbol->object->parts[top->next_input++]);
            continue;
        }
        w->found.nodes[w->found.n_nodes++] = (nde_graph_entry){top->symbol, w->n_inputs, NDE_NOWHERE, 0, NDE_NOWHERE};
        *slot_for(&w->found, top->symbol) = w->found.n_nodes;
        w->n_inputs += top->next_input;
        w->depth--;
    }
    return ok;
}

static void link_nodes(nde_graph *graph)
{
    for (int64_t i = 0; i < graph->n_nodes; i++) {
        const nde_graph_entry *entry = &graph->nodes[i];
        const int32_t count = nde_node_input_count(entry->symbol);
        graph->most_inputs = nde_larger(graph->most_inputs, count);
        const nde_op *op = nde_node_at(graph, i)->op;
        graph->n_listed_results += op && op->run_several ? op->n_outputs : 0;
        for (int32_t k = 0; k < count; k++) {
            int64_t input = graph->inputs[entry->first_input + k] =
                nde_graph_position(graph, entry->symbol->object->parts[k]);
            if (input == NDE_NOWHERE)
                continue;
            graph->nodes[input].last_use = i;
            graph->nodes[input].n_uses++;
        }
    }
    for (int64_t i = 0; i < graph->object.n_parts; i++)
        graph->nodes[nde_graph_position(graph, graph->object.parts[i])].last_use = NDE_NOWHERE;
}

static nde_graph *settle(nde_scope *s, const walk *w, nde_array *const *outputs, int32_t n_outputs)
{
    const size_t nodes_size = (size_t)w->found.n_nodes * sizeof(nde_graph_entry),
                 table_size = (w->found.table_mask + 1) * sizeof(int64_t);
    const size_t size = sizeof(nde_graph) + nodes_size + 2 * table_size + (size_t)w->n_inputs * sizeof(int64_t);
    nde_array *handle = nde_object_new(s, "graph_create", NDE_GRAPH, size, n_outputs, NDE_BOOL, NDE_SCALAR);
    if (!handle)
        return NULL;
    nde_graph *graph = (nde_graph *)handle->object;
    graph->n_nodes = w->found.n_nodes;
    graph->table_mask = w->found.table_mask;
    graph->nodes = memcpy(graph + 1, w->found.nodes, nodes_size);
    graph->table = memcpy(graph->nodes + graph->n_nodes, w->found.table, table_size);
    graph->by_name = graph->table + graph->table_mask + 1;
    graph->inputs = graph->by_name + graph->table_mask + 1;
    for (int32_t i = 0; i < n_outputs; i++)
        graph->object.parts[i] = nde_retain(outputs[i]);
    link_nodes(graph);
    index_names(graph);
    return graph;
}

nde_graph *nde_graph_create(nde_scope *s, nde_array *const *outputs, int32_t n_outputs)
{
    if (!nde_scope_is_ok(s))
        return NULL;
    if (!outputs || n_outputs < 1)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "graph_create: there are no outputs");
    for (int32_t i = 0; i < n_outputs; i++)
        if (!nde_node_of(outputs[i]))
            return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "graph_create: output %d is %s", i,
                                  outputs[i] ? "not a symbol" : "NULL");
    walk w = {0};
    bool collected = true;
    for (int32_t i = 0; collected && i < n_outputs; i++)
        collected = collect(&w, outputs[i]);
    nde_graph *graph = collected ? settle(s, &w, outputs, n_outputs)
                                 : nde_scope_fail(s, NDE_ERROR_MEMORY, "graph_create: out of memory for the nodes");
    nde_free(w.path);
    nde_free(w.found.nodes);
    nde_free(w.found.table);
    return graph;
}

nde_graph *nde_graph_retain(nde_graph *graph)
{
    if (graph)
        nde_retain(graph->object.handle);
    return graph;
}

void nde_graph_release(nde_graph *graph)
{
    if (graph)
        nde_release(graph->object.handle);
}

bool nde_check_graph(nde_scope *s, const char *call, const nde_graph *graph)
{
    if (!graph)
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "%s: the graph is NULL", call);
    return graph && nde_scope_is_ok(s);
}

int64_t nde_graph_node_count(const nde_graph *graph)
{
    return graph ? graph->n_nodes : -1;
}

int32_t nde_graph_output_count(const nde_graph *graph)
{
    return graph ? (int32_t)graph->object.n_parts : -1;
}

static bool check_position(nde_scope *s, const char *call, int64_t position, int64_t count)
{
    return (position >= 0 && position < count) ||
           nde_scope_fail(s, NDE_ERROR_INDEX, "%s: position %" PRId64 " is out of range for %" PRId64, call, position,
                          count);
}

nde_array *nde_graph_node(nde_scope *s, nde_graph *graph, int64_t position)
{
    bool exists = nde_check_graph(s, "graph_node", graph) && check_position(s, "graph_node", position, graph->n_nodes);
    return exists ? nde_scope_hold(s, graph->nodes[position].symbol) : NULL;
}

nde_array *nde_graph_output(nde_scope *s, nde_graph *graph, int32_t position)
{
    bool exists =
        nde_check_graph(s, "graph_output", graph) && check_position(s, "graph_output", position, graph->object.n_parts);
    return exists ? nde_scope_hold(s, graph->object.parts[position]) : NULL;
}

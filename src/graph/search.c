/* Finding a graph's nodes by name. */
#include "graph/graph.h"

#include <inttypes.h>

static int64_t find(nde_scope *s, const char *call, const nde_graph *graph, const char *name, bool only_inputs,
                    nde_array **found, int64_t capacity)
{
    if (!name || capacity < 0 || (capacity > 0 && !found))
        nde_scope_fail(s, NDE_ERROR_ARGUMENT,
                       "%s: the name or the room for what is found is NULL, or its capacity negative", call);
    int64_t count = 0;
    const int64_t first = nde_check_graph(s, call, graph) && name ? nde_first_named(graph, name) : NDE_NOWHERE;
    for (int64_t i = first; i != NDE_NOWHERE; i = graph->nodes[i].next_named) {
        const nde_node *node = nde_node_at(graph, i);
        if ((!only_inputs || node->kind == NDE_NODE_INPUT) && count++ < capacity && found)
            found[count - 1] = nde_scope_hold(s, node->object.handle);
    }
    for (int64_t i = 0; !nde_scope_is_ok(s) && found && i < capacity; i++)
        found[i] = NULL;
    return nde_scope_is_ok(s) ? count : -1;
}

int64_t nde_graph_find_all(nde_scope *s, nde_graph *graph, const char *name, nde_array **found, int64_t capacity)
{
    return find(s, "graph_find_all", graph, name, false, found, capacity);
}

static nde_array *find_one(nde_scope *s, const char *call, const nde_graph *graph, const char *name, bool only_inputs)
{
    const char *what = only_inputs ? "input" : "node";
    nde_array *found = NULL;
    int64_t count = find(s, call, graph, name, only_inputs, &found, 1);
    if (count == 0)
        return nde_scope_fail(s, NDE_ERROR_NOT_FOUND, "%s: no %s is named \"%.200s\"", call, what, name);
    if (count <= 1)
        return found;
    nde_drop(s, found);
    return nde_scope_fail(s, NDE_ERROR_AMBIGUOUS, "%s: %" PRId64 " %ss are named \"%.200s\"", call, count, what, name);
}

nde_array *nde_graph_find(nde_scope *s, nde_graph *graph, const char *name)
{
    return find_one(s, "graph_find", graph, name, false);
}

nde_array *nde_graph_find_input(nde_scope *s, nde_graph *graph, const char *name)
{
    return find_one(s, "graph_find_input", graph, name, true);
}

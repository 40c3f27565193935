/* Running a graph: its nodes are replayed through nde_apply. */
#include "graph/graph.h"
#include "ops/core/shapes.h"

#include <ndengine/ndengine.h>

typedef struct node_state {
    nde_array *value;
    nde_array **results; /* of a call with several, until its last use */
    bool is_outside;     /* it has the storage of an input, parameter or constant, or has been given out already */
} node_state;

typedef struct run {
    nde_scope *scope;
    const nde_graph *graph;
    bool is_symbolic;
    nde_array *const *values;
    int32_t n_values;
    nde_device *weak_device; /* once it has been looked for */
    nde_array **arguments, **spare_results;

    /* The storages of the outputs so far, by open addressing. */
    const nde_storage **given;
    uint64_t given_mask;

    node_state states[];
} run;

static nde_device *device_of(const nde_scope *s, const nde_array *a)
{
    const nde_storage *storage = a ? nde_storage_of(a) : NULL;
    return storage && storage->engine == s->engine ? storage->device : NULL;
}

/* It has no device of its own, so it joins the other values, or else the parameters and constants. */
static nde_array *store_weak(run *r, nde_array *value, nde_dtype dtype)
{
    nde_scope *s = r->scope;
    nde_device *device = r->weak_device, *outside = s->device;
    for (int32_t i = 0; !device && i < r->n_values; i++)
        device = device_of(s, r->values[i]);
    for (int64_t i = 0; !device && i < r->graph->n_nodes; i++) {
        const nde_node *node = nde_node_at(r->graph, i);
        if (nde_holds_value(node))
            device = device_of(s, node->object.parts[0]);
    }
    s->device = r->weak_device = device ? device : outside;
    nde_array *stored = nde_full(s, value, dtype, NDE_SCALAR);
    s->device = outside;
    return stored;
}

/* As a call on arrays would, but a weak scalar takes the input's dtype if its kind allows. */
static nde_array *check_value(run *r, const nde_array *input, nde_array *value)
{
    nde_scope *s = r->scope;
    const char *name = nde_node_name(input);
    if (!value)
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT, "graph_run: the value of input \"%.200s\" is NULL", name);
    if (nde_is_weak(value) && nde_result_type(s, &value, 1, &input->dtype, 1) == input->dtype)
        value = store_weak(r, value, input->dtype);
    if (!value)
        return NULL;
    if (value->dtype != input->dtype)
        return nde_scope_fail(s, NDE_ERROR_DTYPE, "graph_run: input \"%.200s\" is %s, but its value is %s", name,
                              nde_dtype_name(input->dtype), nde_dtype_name(value->dtype));
    bool suits = nde_shapes_agree(input->shape, input->ndim, value->shape, value->ndim);
    return suits ? value
                 : nde_scope_fail(s, NDE_ERROR_SHAPE, "graph_run: input \"%.200s\" has shape %s, but its value %s",
                                  name, NDE_SHAPE_TEXT(input), NDE_SHAPE_TEXT(value));
}

static void bind(run *r, int32_t number, const nde_array *input, nde_array *value)
{
    nde_scope *s = r->scope;
    const int64_t position = nde_graph_position(r->graph, input);
    if (nde_node_kind_of(input) != NDE_NODE_INPUT) {
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "graph_run: symbol %d, \"%.200s\", is not an input", number,
                       nde_node_of(input) ? nde_node_name(input) : "");
    } else if (position != NDE_NOWHERE && r->states[position].value) {
        nde_scope_fail(s, NDE_ERROR_ARGUMENT, "graph_run: input \"%.200s\" is given twice", nde_node_name(input));
    } else if (position != NDE_NOWHERE) {
        r->states[position] = (node_state){check_value(r, input, value), .is_outside = true};
        r->is_symbolic |= nde_node_of(value) != NULL;
    }
}

/* All of them before any work, so that a bad call queues none. */
static void bind_leaves(run *r)
{
    for (int64_t i = 0; i < r->graph->n_nodes; i++) {
        const nde_node *node = nde_node_at(r->graph, i);
        if (node->kind == NDE_NODE_INPUT && !r->states[i].value)
            nde_scope_fail(r->scope, NDE_ERROR_ARGUMENT, "graph_run: input \"%.200s\" is missing", node->name);
        else if (nde_holds_value(node))
            r->states[i] =
                (node_state){r->is_symbolic ? node->object.handle : node->object.parts[0], .is_outside = true};
    }
}

/* Whether the first input is an earlier result of the same operator, and so a whole new array, that has no other use.
 */
static bool may_overwrite(const run *r, const nde_op *op, int64_t input, int64_t position)
{
    return op->in_place && !r->is_symbolic && input != NDE_NOWHERE && nde_node_at(r->graph, input)->op == op &&
           r->graph->nodes[input].n_uses == 1 && r->graph->nodes[input].last_use == position;
}

static void replay_several(run *r, const nde_node *node, node_state *state)
{
    state->results = r->spare_results;
    r->spare_results += node->op->n_outputs;
    nde_expand(r->scope, node->op, r->arguments, (int32_t)node->object.n_parts, node->attributes, state->results,
               node->op->n_outputs);
    state->value = state->results[0];
}

static void replay(run *r, int64_t position)
{
    nde_scope *s = r->scope;
    const nde_node *node = nde_node_at(r->graph, position);
    const int64_t *inputs = r->graph->inputs + r->graph->nodes[position].first_input;
    const int32_t count = (int32_t)node->object.n_parts;
    for (int32_t i = 0; i < count; i++)
        r->arguments[i] = inputs[i] == NDE_NOWHERE ? node->object.parts[i] : r->states[inputs[i]].value;
    node_state *state = &r->states[position];
    if (may_overwrite(r, node->op, inputs[0], position)) {
        nde_apply_to(s, node->op->in_place, r->arguments, count, node->attributes);
        state->value = r->arguments[0];
        r->states[inputs[0]].value = NULL;
    } else if (r->is_symbolic && node->name[0]) {
        state->value = nde_named(s, node->name, r->arguments[0]);
    } else if (node->op == &nde_result_op) {
        state->value = nde_scope_hold(s, r->states[inputs[0]].results[nde_result_index(node)]);
    } else if (node->op->run_several) {
        replay_several(r, node, state);
    } else {
        state->value = nde_apply_to(s, node->op, r->arguments, count, node->attributes);
    }
    for (int32_t i = 0; state->value && i < count; i++) {
        node_state *input = inputs[i] == NDE_NOWHERE ? NULL : &r->states[inputs[i]];
        if (!input || !input->value)
            continue;
        state->is_outside |= input->is_outside && nde_storage_of(input->value) == nde_storage_of(state->value);
        if (r->graph->nodes[inputs[i]].last_use == position && nde_node_at(r->graph, inputs[i])->op) {
            nde_drop(s, input->value);
            input->value = NULL;
            for (int32_t k = 1; input->results && k < nde_node_at(r->graph, inputs[i])->op->n_outputs; k++)
                nde_drop(s, input->results[k]);
        }
    }
}

/* Notes that an output has the storage. Returns whether an earlier one had. */
static bool note_given(run *r, const nde_storage *storage)
{
    uint64_t at = nde_hash_of_address(storage);
    while (r->given[at & r->given_mask] && r->given[at & r->given_mask] != storage)
        at++;
    const bool was_there = r->given[at & r->given_mask] != NULL;
    r->given[at & r->given_mask] = storage;
    return was_there;
}

/* Outputs share their storage with nothing, each other included. */
static void give_outputs(run *r, nde_array **outputs)
{
    const nde_object *graph = &r->graph->object;
    for (int64_t i = 0; i < graph->n_parts && nde_scope_is_ok(r->scope); i++) {
        node_state *state = &r->states[nde_graph_position(r->graph, graph->parts[i])];
        const nde_storage *storage = state->value ? nde_storage_of(state->value) : NULL;
        const bool is_shared = state->is_outside || (storage && (state->value->read_only || note_given(r, storage)));
        outputs[i] = !is_shared ? state->value
                     : storage  ? nde_copy(r->scope, state->value)
                                : nde_alias(r->scope, state->value);
        state->is_outside = true;
    }
}

static bool check_run(nde_scope *s, const nde_graph *graph, const void *inputs, const void *values, int32_t n_inputs,
                      nde_array **outputs, int32_t n_outputs)
{
    if (!nde_scope_enter(s, "graph_run") || !nde_check_graph(s, "graph_run", graph))
        return false;
    if (n_inputs < 0 || (n_inputs > 0 && (!inputs || !values)))
        return nde_scope_fail(s, NDE_ERROR_ARGUMENT,
                              "graph_run: the inputs or values are NULL, or their count of %d is negative", n_inputs);
    return (outputs && n_outputs == graph->object.n_parts) ||
           nde_scope_fail(s, NDE_ERROR_ARGUMENT, "graph_run: the graph has %d outputs, but there is room for %d",
                          (int)graph->object.n_parts, outputs ? n_outputs : 0);
}

static nde_status run_graph(nde_scope *s, nde_graph *graph, nde_array *const *inputs, const char *const *names,
                            nde_array *const *values, int32_t n_inputs, nde_array **outputs, int32_t n_outputs)
{
    run *r = NULL;
    uint64_t n_slots = 2;
    while ((int64_t)n_slots < 2 * (int64_t)n_outputs)
        n_slots *= 2;
    if (check_run(s, graph, inputs ? (const void *)inputs : (const void *)names, (const void *)values, n_inputs,
                  outputs, n_outputs))
        r = nde_calloc(sizeof *r + (size_t)graph->n_nodes * sizeof(node_state) +
                       (size_t)(graph->most_inputs + graph->n_listed_results) * sizeof(nde_array *) +
                       n_slots * sizeof(nde_storage *));
    if (!r) {
        for (int32_t i = 0; outputs && i < n_outputs; i++)
            outputs[i] = NULL;
        nde_scope_fail(s, NDE_ERROR_MEMORY, "graph_run: out of memory for the nodes");
        return nde_scope_status(s);
    }
    const int64_t mark = s->n_handles;
    *r = (run){.scope = s,
               .graph = graph,
               .values = values,
               .n_values = n_inputs,
               .arguments = (nde_array **)(r->states + graph->n_nodes),
               .given_mask = n_slots - 1};
    r->spare_results = r->arguments + graph->most_inputs;
    r->given = (const nde_storage **)(r->spare_results + graph->n_listed_results);
    for (int32_t i = 0; i < n_inputs && nde_scope_is_ok(s); i++)
        bind(r, i, inputs ? inputs[i] : nde_graph_find_input(s, graph, names[i]), values[i]);
    bind_leaves(r);
    for (int64_t i = 0; i < graph->n_nodes && nde_scope_is_ok(s); i++)
        if (nde_node_at(graph, i)->op)
            replay(r, i);
    give_outputs(r, outputs);
    nde_scope_keep_these(s, mark, outputs, n_outputs);
    nde_free(r);
    return s->error.status;
}

nde_status nde_graph_run(nde_scope *s, nde_graph *graph, nde_array *const *inputs, nde_array *const *values,
                         int32_t n_inputs, nde_array **outputs, int32_t n_outputs)
{
    return run_graph(s, graph, inputs, NULL, values, n_inputs, outputs, n_outputs);
}

nde_status nde_graph_run_named(nde_scope *s, nde_graph *graph, const char *const *names, nde_array *const *values,
                               int32_t n_inputs, nde_array **outputs, int32_t n_outputs)
{
    return run_graph(s, graph, NULL, names, values, n_inputs, outputs, n_outputs);
}

/* A model from one of our own graphs. It has copies of the graph's arrays, and does not keep the graph alive. */
#include "graph/graph.h"
#include "model/form/node_type.h"
#include "model/graph_nodes.h"
#include "model/import.h"
#include "ops/random/seeds.h"

#include <ndengine/ndengine.h>
#include <stdio.h>
#include <string.h>

static nde_array *replay(const nde_node_call *call)
{
    const nde_recorded_call *recorded = (const nde_recorded_call *)call->node->type;
    const nde_op *op = recorded->op;
    if (!op->run_several)
        return nde_apply_to(call->scope, op, call->inputs, call->n_inputs, recorded->attributes);
    nde_expand(call->scope, op, call->inputs, call->n_inputs, recorded->attributes, call->outputs, op->n_outputs);
    return call->outputs[0];
}

/* Each use of an array beside a symbol is a constant of its own, and all of them should share one copy. */
typedef struct snapshot {
    const nde_array *original;
    nde_tensor *tensor;
} snapshot;

typedef struct conversion {
    nde_scope *scope;
    const nde_graph *graph;
    nde_form *form;
    nde_device *device;
    nde_tensor **tensors; /* by the position of their nodes */
    nde_tensor **inputs;  /* of the node in hand */
    snapshot *snapshots;  /* by open addressing, in as many places as the graph's own tables have */
} conversion;

static bool are_one_view(const nde_array *a, const nde_array *b)
{
    const size_t size = (size_t)a->ndim * sizeof(int64_t);
    return a == b || (a->storage && a->storage == b->storage && a->offset == b->offset && a->dtype == b->dtype &&
                      a->ndim == b->ndim && memcmp(a->shape, b->shape, size) == 0 &&
                      (size == 0 || memcmp(a->strides, b->strides, size) == 0));
}

static snapshot *snapshot_of(const conversion *c, const nde_array *value)
{
    const uint64_t mask = c->graph->table_mask;
    uint64_t at = nde_hash_of_address(nde_storage_of(value)) + (uint64_t)value->offset * 31 + (uint64_t)value->size * 7;
    while (c->snapshots[at & mask].original && !are_one_view(c->snapshots[at & mask].original, value))
        at++;
    return &c->snapshots[at & mask];
}

static nde_tensor *add_tensor(conversion *c, const nde_array *symbol, nde_array *constant)
{
    nde_tensor *tensor = nde_form_add_tensor(c->scope, c->form, nde_node_of(symbol)->name, constant);
    int64_t *shape = nde_form_allocate(c->scope, c->form, symbol->ndim, sizeof *shape);
    if (!shape)
        return NULL;
    tensor->shape = memcpy(shape, symbol->shape, (size_t)symbol->ndim * sizeof *shape);
    tensor->ndim = symbol->ndim;
    tensor->dtype = symbol->dtype;
    tensor->is_sparse = symbol->object->sparse_rules != NULL;
    return tensor;
}

static nde_tensor *add_value(conversion *c, const nde_array *symbol)
{
    const nde_node *node = nde_node_of(symbol);
    const bool is_parameter = node->kind == NDE_NODE_PARAMETER;
    nde_array *value = node->object.parts[0];
    snapshot *taken = snapshot_of(c, value);
    if (taken->tensor && taken->tensor->is_parameter == is_parameter && strcmp(taken->tensor->name, node->name) == 0)
        return taken->tensor;
    nde_array *copy =
        taken->tensor ? taken->tensor->constant : nde_to_device(c->scope, value, c->device->type, c->device->id);
    nde_start(c->scope, copy);
    nde_tensor *tensor = add_tensor(c, symbol, copy);
    if (tensor) {
        tensor->is_parameter = is_parameter;
        *taken = (snapshot){value, tensor};
    }
    return tensor;
}

static void add_recorded_call(conversion *c, const nde_node *node, nde_tensor *first)
{
    nde_scope *s = c->scope;
    const nde_op *op = node->op;
    const int32_t n_inputs = (int32_t)node->object.n_parts, n_outputs = op->run_several ? op->n_outputs : 1;
    const size_t size = node->attributes ? nde_copy_attributes(NULL, op, node->attributes) : 0;
    nde_recorded_call *recorded = nde_form_allocate(s, c->form, 1, sizeof *recorded + size);
    nde_tensor **outputs = (nde_tensor **)nde_form_allocate(s, c->form, n_outputs, sizeof(nde_tensor *));
    if (!outputs)
        return;
    recorded->type = (nde_node_type){
        op->name, NDE_OWN_TYPE, n_inputs, n_inputs, n_outputs, .run = replay, .is_random = op == &nde_random_seed_op};
    recorded->op = op;
    if (size)
        nde_copy_attributes(recorded->attributes, op, node->attributes);
    for (int32_t i = 0; i < n_outputs; i++)
        outputs[i] = i == 0 ? first : nde_form_add_tensor(s, c->form, "", NULL);
    nde_form_add_node(s, c->form, NULL,
                      &(nde_model_node){&recorded->type, node->name, NDE_OWN_TYPE, c->inputs, outputs, n_inputs,
                                        .n_outputs = n_outputs});
}

static nde_tensor *add_operator(conversion *c, int64_t position)
{
    const nde_array *symbol = c->graph->nodes[position].symbol;
    const nde_node *node = nde_node_of(symbol);
    const int64_t *inputs = c->graph->inputs + c->graph->nodes[position].first_input;
    for (int64_t i = 0; i < node->object.n_parts; i++)
        c->inputs[i] = inputs[i] == NDE_NOWHERE ? nde_form_add_tensor(c->scope, c->form, "", node->object.parts[i])
                                                : c->tensors[inputs[i]];
    nde_tensor *output = add_tensor(c, symbol, NULL);
    if (!output)
        return NULL;
    if (node->op == &nde_result_op) {
        nde_tensor *result = c->inputs[0]->producer->outputs[nde_result_index(node)];
        result->dtype = output->dtype;
        result->shape = output->shape;
        result->ndim = output->ndim;
        return result;
    }
    const nde_model_node call = {
        .name = node->name, .inputs = c->inputs, .outputs = &output, .n_inputs = (int32_t)node->object.n_parts};
    if (!nde_is_plain_call(symbol) || !nde_add_equivalent_nodes(c->scope, c->form, node->op, node->attributes, &call))
        add_recorded_call(c, node, output);
    return output;
}

static nde_tensor **list_of_tensors(nde_scope *s, nde_form *owner, int64_t count)
{
    return (nde_tensor **)nde_form_allocate(s, owner, count, sizeof(nde_tensor *));
}

static void add_outputs(conversion *c)
{
    const nde_object *graph = &c->graph->object;
    c->form->outputs = list_of_tensors(c->scope, c->form, graph->n_parts);
    for (int32_t i = 0; i < graph->n_parts && nde_scope_is_ok(c->scope); i++) {
        nde_tensor *output = c->tensors[nde_graph_position(c->graph, graph->parts[i])];
        char name[sizeof "output" + 12];
        snprintf(name, sizeof name, "output%d", i);
        if (!output->name[0] && output->producer && nde_first_named(c->graph, name) == NDE_NOWHERE)
            output->name = nde_form_copy_string(c->scope, c->form, name);
        c->form->outputs[c->form->n_outputs++] = output;
    }
}

static void convert(conversion *c, nde_form *memory)
{
    nde_scope *s = c->scope;
    const nde_graph *graph = c->graph;
    c->tensors = list_of_tensors(s, memory, graph->n_nodes);
    c->inputs = list_of_tensors(s, memory, graph->most_inputs);
    c->snapshots = nde_form_allocate(s, memory, (int64_t)graph->table_mask + 1, sizeof(snapshot));
    nde_tensor **inputs = list_of_tensors(s, c->form, graph->n_nodes);
    if (!inputs)
        return;
    c->form->inputs = inputs;
    const int64_t mark = s->n_handles;
    for (int64_t i = 0; i < graph->n_nodes && nde_scope_is_ok(s); i++) {
        const nde_node *node = nde_node_at(graph, i);
        if (node->kind == NDE_NODE_INPUT)
            c->tensors[i] = inputs[c->form->n_inputs++] = add_tensor(c, graph->nodes[i].symbol, NULL);
        else
            c->tensors[i] = node->op ? add_operator(c, i) : add_value(c, graph->nodes[i].symbol);
        nde_scope_keep_only(s, mark, NULL);
    }
    add_outputs(c);
}

nde_model *nde_model_from_graph(nde_scope *s, nde_graph *graph, const nde_model_options *options)
{
    static const char call[] = "model_from_graph";
    if (!nde_scope_enter(s, call) || !nde_check_graph(s, call, graph))
        return NULL;
    if (graph->n_nodes > NDE_MAX_MODEL_NODES)
        return nde_scope_fail(s, NDE_ERROR_UNSUPPORTED, "%s: the graph's nodes are over the limit of %d", call,
                              NDE_MAX_MODEL_NODES);
    conversion c = {s, graph, nde_form_new(s, NULL), .device = s->device};
    nde_form *memory = nde_form_new(s, NULL);
    s->device = &s->engine->cpu;
    convert(&c, memory);
    s->device = c.device;
    nde_form_free(memory);
    nde_model *model = nde_model_from_form(s, c.form, NULL, options);
    return model ? model : nde_scope_blame(s, call);
}

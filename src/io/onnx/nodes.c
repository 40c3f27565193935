/* Nodes, and the calls of functions, which are replaced by their bodies. */
#include "io/onnx/importer.h"
#include "model/nodes/families.h"

#include <inttypes.h>
#include <string.h>

typedef struct pending_node {
    nde_onnx_NodeProto proto;
    nde_tensor **outputs;
} pending_node;

/* 0 if the model does not say. */
static int64_t opset_of(const nde_onnx_importer *in, const nde_onnx_place *place, const char *domain)
{
    const int64_t *version = place->call ? nde_look_up(&place->call->function->opsets, domain) : NULL;
    version = version ? version : nde_look_up(&in->opsets, domain);
    return version ? *version : 0;
}

static bool count_nodes(nde_onnx_importer *in, int32_t count)
{
    if (count > NDE_MAX_MODEL_NODES - in->n_nodes)
        return nde_scope_fail(in->scope, NDE_ERROR_UNSUPPORTED, "it has over %d nodes, with its functions expanded",
                              NDE_MAX_MODEL_NODES);
    in->n_nodes += count;
    return true;
}

/* Each of the call's outputs is an Identity, which keeps the names that the caller gave. */
static void return_from(nde_onnx_importer *in, const nde_onnx_place *body, const nde_model_node *call)
{
    const nde_onnx_function *function = body->call->function;
    const nde_wire_span *name = function->proto.output.first;
    for (int32_t i = 0; i < call->n_outputs && count_nodes(in, 1); i++, name = name->next) {
        if (!call->outputs[i])
            continue;
        nde_tensor *result = nde_onnx_find(in, body, nde_wire_string(&in->wire, name));
        nde_onnx_check_width(in, result, "a function's output");
        nde_form_add_node(in->scope, body->form, NULL,
                          &(nde_model_node){.type = nde_find_node_type("Identity", NDE_NEWEST_OPSET),
                                            .name = i == 0 ? call->name : "",
                                            .opset = NDE_NEWEST_OPSET,
                                            .inputs = &result,
                                            .n_inputs = 1,
                                            .outputs = &call->outputs[i],
                                            .n_outputs = 1});
    }
}

static void expand_call(nde_onnx_importer *in, nde_onnx_place *place, const nde_onnx_function *function,
                        const nde_model_node *node, const nde_wire_spans *attributes)
{
    for (const nde_onnx_call *outer = place->call; outer; outer = outer->caller->call)
        if (outer->function == function)
            nde_scope_fail(in->scope, NDE_ERROR_FORMAT, "function \"%s\" calls itself",
                           nde_excerpt_of_name(function->name).text);
    if (node->n_inputs > function->proto.input.count || node->n_outputs > function->proto.output.count)
        nde_scope_fail(in->scope, NDE_ERROR_FORMAT, "a call of function \"%s\" has too many inputs or outputs",
                       nde_excerpt_of_name(function->name).text);
    if (!nde_scope_is_ok(in->scope))
        return;
    nde_onnx_call call = {function, place, .prefix = *node->name ? node->name : function->name};
    nde_onnx_place body = {.form = place->form, .call = &call};
    nde_onnx_list_attributes(in, attributes, &call.attributes);
    int32_t position = 0;
    for (const nde_wire_span *name = function->proto.input.first; name && nde_scope_is_ok(in->scope);
         name = name->next, position++)
        nde_onnx_bind(in, &body, nde_wire_string(&in->wire, name),
                      position < node->n_inputs ? node->inputs[position] : NULL);
    nde_onnx_read_nodes(in, &body, &function->proto.node);
    return_from(in, &body, node);
}

/* A type of another domain has that before its name, as in "com.microsoft.Gelu". */
static const nde_node_type *find_type(nde_onnx_importer *in, const char *domain, const char *name, int64_t opset)
{
    if (!*domain && (opset < NDE_OLDEST_OPSET || opset > NDE_NEWEST_OPSET)) {
        nde_add_refusal(&in->refusals, "operator set %" PRId64 " (only %d to %d)", opset, NDE_OLDEST_OPSET,
                        NDE_NEWEST_OPSET);
        return NULL;
    }
    name = *domain ? nde_onnx_join(in, domain, ".", name) : name;
    const nde_node_type *type = nde_find_node_type(name, (int32_t)nde_clamp(opset, 0, INT32_MAX));
    if (!type && !*domain && nde_find_node_type(name, NDE_NEWEST_OPSET))
        nde_add_refusal(&in->refusals, "operator %s in operator set %" PRId64, name, opset);
    else if (!type)
        nde_add_refusal(&in->refusals, "operator %s", nde_excerpt_of_name(name).text);
    return type;
}

static void add_operator(nde_onnx_importer *in, nde_onnx_place *place, nde_model_node *node,
                         const nde_wire_spans *attributes)
{
    const nde_node_type *type = node->type;
    while (node->n_outputs > 1 && !node->outputs[node->n_outputs - 1] && type->most_outputs != NDE_ANY_NUMBER)
        node->n_outputs--;
    /* Only this reads narrow integers as the values that they are, whatever their width. */
    const bool takes_narrow = strcmp(type->name, "DequantizeLinear") == 0;
    for (int32_t i = 0; i < node->n_inputs && !takes_narrow; i++)
        nde_onnx_check_width(in, node->inputs[i], type->name);
    if (nde_onnx_read_attributes(in, place, attributes, node))
        nde_form_add_node(in->scope, place->form, NULL, node);
}

static void read_node(nde_onnx_importer *in, nde_onnx_place *place, const pending_node *pending)
{
    nde_wire *wire = &in->wire;
    const nde_onnx_NodeProto *proto = &pending->proto;
    nde_model_node node = {
        .name = nde_wire_string(wire, proto->name.last), .outputs = pending->outputs, .n_outputs = proto->output.count};
    if (place->call && *node.name)
        node.name = nde_onnx_join(in, place->call->prefix, "/", node.name);
    node.inputs = (nde_tensor **)nde_wire_allocate(wire, proto->input.count, sizeof(nde_tensor *));
    for (const nde_wire_span *span = proto->input.first; span && nde_scope_is_ok(in->scope); span = span->next)
        node.inputs[node.n_inputs++] = span->size ? nde_onnx_find(in, place, nde_wire_string(wire, span)) : NULL;
    while (node.n_inputs > 0 && !node.inputs[node.n_inputs - 1])
        node.n_inputs--;

    const char *domain = nde_onnx_domain(in, &proto->domain), *name = nde_wire_string(wire, proto->op_type.last);
    const nde_onnx_function *function = nde_onnx_find_function(in, domain, name, &proto->overload);
    const int64_t opset = opset_of(in, place, domain);
    if (!nde_scope_is_ok(in->scope))
        return;
    node.opset = (int32_t)nde_clamp(opset, 0, INT32_MAX);
    if (function)
        expand_call(in, place, function, &node, &proto->attribute);
    else if ((node.type = find_type(in, domain, name, opset)))
        add_operator(in, place, &node, &proto->attribute);
}

static void define_outputs(nde_onnx_importer *in, nde_onnx_place *place, pending_node *pending)
{
    const nde_wire_spans *names = &pending->proto.output;
    nde_tensor **output = pending->outputs =
        (nde_tensor **)nde_wire_allocate(&in->wire, names->count, sizeof(nde_tensor *));
    for (const nde_wire_span *span = names->first; span && nde_scope_is_ok(in->scope); span = span->next)
        *output++ = span->size ? nde_onnx_define(in, place, nde_wire_string(&in->wire, span), NULL) : NULL;
}

/* All outputs are defined first, since the nodes may be in any order. */
void nde_onnx_read_nodes(nde_onnx_importer *in, nde_onnx_place *place, const nde_wire_spans *nodes)
{
    if (in->depth > NDE_MAX_MODEL_NESTING)
        nde_scope_fail(in->scope, NDE_ERROR_UNSUPPORTED, "its branches, loops and functions nest over %d deep",
                       NDE_MAX_MODEL_NESTING);
    pending_node *pending =
        count_nodes(in, nodes->count) ? nde_wire_allocate(&in->wire, nodes->count, sizeof *pending) : NULL;
    if (!pending)
        return;
    pending_node *next = pending;
    for (const nde_wire_span *span = nodes->first; span && NDE_DECODE(&in->wire, span, NodeProto, &next->proto);
         span = span->next)
        define_outputs(in, place, next++);
    in->depth++;
    const int64_t mark = in->scope->n_handles;
    for (int32_t i = 0; i < nodes->count && nde_scope_is_ok(in->scope); i++) {
        read_node(in, place, &pending[i]);
        nde_scope_keep_only(in->scope, mark, NULL);
    }
    in->depth--;
}

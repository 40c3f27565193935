#include "ops/core/symbol.h"

#include "ops/core/shapes.h"

#include <string.h>

/* `result` gives the dtype and shape, and any operator and attributes. */
static nde_node *new_node(const nde_application *result, const char *call, nde_node_kind kind, const char *name,
                          int32_t n_parts)
{
    const size_t name_size = strlen(name) + 1;
    const size_t attributes_size = result->op ? nde_copy_attributes(NULL, result->op, result->attributes) : 0;
    nde_array *symbol = nde_object_new(result->scope, call, NDE_SYMBOL, sizeof(nde_node) + attributes_size + name_size,
                                       n_parts, result->dtype, result->shape, result->ndim);
    if (!symbol)
        return NULL;
    nde_node *node = (nde_node *)symbol->object;
    symbol->read_only = true;
    node->object.sparse_rules = result->gives_sparse ? result->sparse_rules : NULL;
    node->kind = kind;
    node->op = result->op;
    if (attributes_size) {
        nde_copy_attributes(node->room, result->op, result->attributes);
        node->attributes = node->room;
    }
    node->name = memcpy((char *)node->room + attributes_size, name, name_size);
    return node;
}

nde_array *nde_leaf(nde_scope *s, const char *call, nde_node_kind kind, const char *name, nde_array *value,
                    nde_dtype dtype, const int64_t *shape, int32_t ndim)
{
    nde_application result = {
        .scope = s, .dtype = dtype, .ndim = ndim, .gives_sparse = nde_is_object(value, NDE_SPARSE_ARRAY)};
    result.sparse_rules = result.gives_sparse ? value->object->sparse_rules : NULL;
    for (int32_t axis = 0; axis < ndim; axis++)
        result.shape[axis] = shape[axis];
    nde_node *node = new_node(&result, call, kind, name, value != NULL);
    if (node && value)
        node->object.parts[0] = nde_retain(value);
    return node ? node->object.handle : NULL;
}

static nde_array *as_node_input(const nde_application *call, nde_array *x)
{
    return nde_is_weak(x) || nde_node_of(x)
               ? x
               : nde_leaf(call->scope, call->op->name, NDE_NODE_CONSTANT, "", x, x->dtype, x->shape, x->ndim);
}

nde_array *nde_record_named(const nde_application *call, const char *name)
{
    nde_node *node = new_node(call, call->op->name, NDE_NODE_OPERATOR, name, call->n_inputs);
    if (!node)
        return NULL;
    for (int32_t i = 0; i < call->n_inputs; i++)
        node->object.parts[i] = nde_retain(as_node_input(call, call->inputs[i]));
    return node->object.handle;
}

nde_array *nde_record(const nde_application *call)
{
    return nde_record_named(call, "");
}

void nde_record_expansion(nde_application *call, nde_array **outputs)
{
    nde_array **inputs = nde_inputs_with(call->scope, call->inputs, call->n_inputs, call->n_inputs, NULL);
    for (int32_t i = 0; inputs && i < call->n_inputs; i++)
        inputs[i] = as_node_input(call, inputs[i]);
    call->inputs = inputs;
    if (inputs && nde_scope_is_ok(call->scope))
        call->op->expand(call, outputs);
    nde_free((void *)inputs);
}

static bool infer_result(nde_application *call)
{
    const int64_t index = ((const nde_result_attributes *)call->attributes)->index;
    const nde_node *node = nde_node_of(call->inputs[0]);
    if (!node || !node->op || !node->op->run_several || index < 1 || index >= node->op->n_outputs)
        return nde_refuse(call, NDE_ERROR_ARGUMENT, "its input is not a call with a later result of that number");
    nde_application whole;
    if (!nde_describe(&whole, call->scope, node->op, node->object.parts, (int32_t)node->object.n_parts,
                      node->attributes))
        return false;
    node->op->infer_result(&whole, (int32_t)index);
    call->dtype = whole.dtype;
    nde_set_shape(call, whole.shape, whole.ndim);
    return true;
}

const nde_op nde_result_op = {
    NDE_OPERATOR("result", 1, "call", "A later result of a call with several."),
    NDE_TAKES(nde_result_attributes, NDE_REQUIRED(nde_result_attributes, index, "index", INT)), .infer = infer_result,
    .takes_complex = true};

void nde_record_results(nde_scope *s, nde_array *first, nde_array **results)
{
    results[0] = first;
    for (int32_t i = 1; first && i < nde_node_of(first)->op->n_outputs; i++)
        results[i] = nde_apply(s, &nde_result_op, &first, &(nde_result_attributes){i});
}

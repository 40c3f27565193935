#include "ops/symbol.h"

#include "base/integers.h"

#include <string.h>

static int64_t *copy_list(int64_t *to, const int64_t **list, int32_t count)
{
    if (count > 0)
        memcpy(to, *list, (size_t)count * sizeof *to);
    *list = count > 0 ? to : NULL;
    return to + nde_larger(count, 0);
}

/* `result` gives the dtype and shape, and the attributes if it has any. */
static nde_node *new_node(const nde_application *result, const char *call, nde_node_kind kind, const char *name,
                          int32_t n_parts)
{
    const nde_attributes attributes = result->attributes ? *result->attributes : (nde_attributes){0};
    const size_t name_size = strlen(name) + 1;
    const size_t lists_size =
        (size_t)(nde_larger(attributes.count, 0) + nde_larger(attributes.other_count, 0)) * sizeof(int64_t);
    nde_array *symbol = nde_object_new(result->scope, call, NDE_SYMBOL, sizeof(nde_node) + lists_size + name_size,
                                       n_parts, result->dtype, result->shape, result->ndim);
    if (!symbol)
        return NULL;
    nde_node *node = (nde_node *)symbol->object;
    symbol->read_only = true;
    node->object.is_sparse = result->gives_sparse;
    node->kind = kind;
    node->attributes = attributes;
    int64_t *end = copy_list(node->lists, &node->attributes.list, attributes.count);
    node->name = memcpy(copy_list(end, &node->attributes.other_list, attributes.other_count), name, name_size);
    return node;
}

nde_array *nde_leaf(nde_scope *s, const char *call, nde_node_kind kind, const char *name, nde_array *value,
                    nde_dtype dtype, const int64_t *shape, int32_t ndim)
{
    nde_application result = {
        .scope = s, .dtype = dtype, .ndim = ndim, .gives_sparse = nde_is_object(value, NDE_SPARSE_ARRAY)};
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
    node->op = call->op;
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
